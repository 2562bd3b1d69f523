//! What a pool of workers needs: [`mailbox::Mailboxes`] in a NumPy array, and a count of cores.

use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::array::{NdArray, SharedBytes};
use crate::mailbox;

/// The cores in this process's affinity mask, or its CPU quota if that is less.
#[pyfunction]
pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[pyclass(frozen, module = "framewarp._native")]
pub struct Mailboxes(mailbox::Mailboxes<SharedBytes>);

#[pymethods]
impl Mailboxes {
    #[new]
    fn new(memory: NdArray, count: usize) -> PyResult<Self> {
        Ok(Self(mailbox::Mailboxes::new(SharedBytes::new("memory", memory)?, count)?))
    }

    fn capacity(&self) -> usize {
        self.0.capacity()
    }

    fn round(&self) -> u8 {
        self.0.round()
    }

    fn post(&self, requests: Vec<Bound<PyBytes>>, tag: u8) -> PyResult<()> {
        let requests: Vec<_> = requests.iter().map(|request| request.as_bytes()).collect();
        Ok(self.0.post(&requests, tag)?)
    }

    fn answer(&self, worker: usize, message: &[u8]) -> PyResult<bool> {
        Ok(self.0.answer(worker, message)?)
    }

    fn tag(&self, worker: usize) -> u8 {
        self.0.tag(worker)
    }

    fn all_answered(&self) -> bool {
        self.0.all_answered()
    }

    fn read<'py>(&self, py: Python<'py>, worker: usize) -> PyResult<Bound<'py, PyBytes>> {
        let message = self.0.read(worker)?;
        PyBytes::new_with(py, message.len(), |bytes| {
            bytes.iter_mut().zip(message).for_each(|(place, byte)| *place = byte);
            Ok(())
        })
    }

    /// Returns seconds.
    fn watch(&self, py: Python, worker: usize, microseconds: u64) -> f64 {
        py.detach(|| self.0.watch(worker, Duration::from_micros(microseconds))).as_secs_f64()
    }
}
