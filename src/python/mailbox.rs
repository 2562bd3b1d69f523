//! A one-way slot in shared memory that carries short messages without a system call.
//!
//! It stands in front of a pipe. While it is open the reader will look here before it sleeps on
//! the pipe; once either side shuts it, the next message takes the pipe and the reader reopens it.
//! The two sides take turns, so there is never a second message on its way.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::array::{self, NdArray};
use crate::error::refuse;
use crate::frame::Dtype;

/// Zero, so that fresh memory is shut.
const SHUT: u8 = 0;
const OPEN: u8 = 1;
const FULL: u8 = 2;

/// The state, then the message's length as a u16.
const HEADER: usize = 3;
const LOOKS_PER_YIELD: usize = 256;

#[pyclass(frozen, module = "framewarp._native")]
pub struct Mailbox {
    memory: Py<PyUntypedArray>,
}

impl Mailbox {
    fn bytes<'a>(&'a self, py: Python<'a>) -> &'a [AtomicU8] {
        let array = self.memory.bind(py);
        // SAFETY: `new` saw that this is a writable run of bytes, our reference keeps it alive,
        // and both processes touch it only through these atomics.
        unsafe {
            std::slice::from_raw_parts((*array.as_array_ptr()).fields.data.cast(), array.len())
        }
    }
}

#[pymethods]
impl Mailbox {
    #[new]
    fn new(memory: NdArray) -> PyResult<Self> {
        array::check_writable(&memory, Dtype::U8)?;
        let (len, most) = (memory.len(), usize::from(u16::MAX));
        if !memory.is_c_contiguous() || !(HEADER..=most).contains(&len) {
            refuse!(Value, "memory must be {HEADER} to {most} contiguous bytes; got {len}");
        }
        Ok(Self { memory: memory.unbind() })
    }

    /// Leaves `message` for the reader. If False, the writer must send it through the pipe.
    fn post(&self, py: Python, message: &[u8]) -> bool {
        let (header, body) = self.bytes(py).split_at(HEADER);
        if header[0].load(Acquire) != OPEN {
            return false;
        }
        if message.len() > body.len() {
            header[0].store(SHUT, Release);
            return false;
        }
        let len = (message.len() as u16).to_le_bytes();
        for (cell, &byte) in header[1..].iter().zip(&len).chain(body.iter().zip(message)) {
            cell.store(byte, Relaxed);
        }
        header[0].compare_exchange(OPEN, FULL, AcqRel, Acquire).is_ok()
    }

    /// Polls for up to `microseconds`. If False, the message will come through the pipe.
    fn wait(&self, py: Python, microseconds: u64) -> bool {
        let state = &self.bytes(py)[0];
        if microseconds > 0 && state.load(Relaxed) == OPEN {
            py.detach(|| spin_while_open(state, Duration::from_micros(microseconds)));
        }
        state.compare_exchange(OPEN, SHUT, AcqRel, Acquire) == Err(FULL)
    }

    /// The message, if there is one. The reader calls `reopen` once it has one from either source.
    fn read<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyBytes>> {
        let (header, body) = self.bytes(py).split_at(HEADER);
        (header[0].load(Acquire) == FULL).then(|| {
            let len = u16::from_le_bytes([header[1].load(Relaxed), header[2].load(Relaxed)]);
            let cells = body.iter().take(len.into());
            PyBytes::new(py, &cells.map(|cell| cell.load(Relaxed)).collect::<Vec<_>>())
        })
    }

    fn reopen(&self, py: Python) {
        self.bytes(py)[0].store(OPEN, Release);
    }
}

fn spin_while_open(state: &AtomicU8, patience: Duration) {
    let start = Instant::now();
    while start.elapsed() < patience {
        for _ in 0..LOOKS_PER_YIELD {
            if state.load(Relaxed) != OPEN {
                return;
            }
            std::hint::spin_loop();
        }
        // The writer may be waiting for this very core.
        std::thread::yield_now();
    }
}
