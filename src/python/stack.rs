//! One step of frame stacks. NumPy needs three calls for it, and is slow with channels last.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use super::array::{self, NdArray, plain};
use crate::error::refuse;
use crate::store::stack;

/// Drop the oldest of each stack in `stacks`, and append the next `run` bytes of `frames`.
#[pyfunction]
#[pyo3(signature = (stacks, frames, run, /))]
pub fn push_frames(stacks: &NdArray, frames: &NdArray, run: usize) -> PyResult<()> {
    let (held, new) = (stacks.len(), frames.len());
    if held < new || !held.is_multiple_of(new) || !new.is_multiple_of(run) {
        refuse!(Value, "stacks of {held} bytes cannot take {new} bytes in runs of {run}");
    }
    let frames = array::contiguous("frames", frames)?;
    array::lend([plain("frames", &frames)], [plain("stacks", stacks)], |[frames], [stacks]| {
        stack::push(stacks, frames, run)
    })
}
