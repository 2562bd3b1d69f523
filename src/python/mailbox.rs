//! `Mailbox`: a [`mailbox::Mailbox`] in a NumPy array.

use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::array::{NdArray, SharedBytes};
use crate::mailbox;

#[pyclass(frozen, module = "framewarp._native")]
pub struct Mailbox(mailbox::Mailbox<SharedBytes>);

#[pymethods]
impl Mailbox {
    #[new]
    fn new(memory: NdArray) -> PyResult<Self> {
        Ok(Self(mailbox::Mailbox::new(SharedBytes::new("memory", memory)?)?))
    }

    /// Leaves `message` for the reader. If False, the writer must send it through the pipe.
    fn post(&self, message: &[u8]) -> bool {
        self.0.post(message)
    }

    /// Polls for up to `microseconds`. If False, the message will come through the pipe.
    fn wait(&self, py: Python, microseconds: u64) -> bool {
        if microseconds > 0 && self.0.is_open() {
            py.detach(|| self.0.watch(Duration::from_micros(microseconds)));
        }
        self.0.settle()
    }

    /// The message, if there is one. The reader calls `reopen` once it has one from either source.
    fn read<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        let Some(message) = self.0.read() else { return Ok(None) };
        let bytes = PyBytes::new_with(py, message.len(), |bytes| {
            bytes.iter_mut().zip(message).for_each(|(place, byte)| *place = byte);
            Ok(())
        })?;
        Ok(Some(bytes))
    }

    fn reopen(&self) {
        self.0.reopen();
    }
}
