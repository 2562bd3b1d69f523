//! One step of a frame stack. Straight after an emulator, NumPy's own code takes twice as long.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::active_backend;
use super::array::{self, NdArray, plain};
use crate::error::{refuse, tuple};
use crate::frame::Dtype;
use crate::kernel;

/// Store `frame` as `ring[slot]`, and return the ring's frames from the next one round to it.
///
/// It does nothing and returns None unless both are C-contiguous uint8 arrays that fit.
#[pyfunction]
#[pyo3(signature = (ring, slot, frame, /))]
pub fn push_frame<'py>(
    ring: &NdArray<'py>,
    slot: usize,
    frame: &Bound<'py, PyAny>,
) -> PyResult<Option<NdArray<'py>>> {
    push(ring, 0, slot, frame)
}

/// `push_frame` for a batch: both arrays have one more axis in front.
#[pyfunction]
#[pyo3(signature = (rings, slot, frames, /))]
pub fn push_frames<'py>(
    rings: &NdArray<'py>,
    slot: usize,
    frames: &Bound<'py, PyAny>,
) -> PyResult<Option<NdArray<'py>>> {
    push(rings, 1, slot, frames)
}

/// [`push_frame`] of bytes, for a ring that [`fits`] them.
#[inline]
pub fn push_bytes<'py>(ring: &NdArray<'py>, slot: usize, frame: &[u8]) -> PyResult<NdArray<'py>> {
    let size = ring.shape().first().copied().unwrap_or(0);
    if slot >= size || ring.len() != size * frame.len() {
        refuse!(
            Value,
            "ring has shape {}, which has no slot {slot} of {} bytes",
            tuple(ring.shape()),
            frame.len()
        );
    }
    turn(ring, [size, frame.len()], slot, |stack| {
        array::lend([], [plain("stack", stack)], |[], [stack]| {
            copy(frame, &mut stack[(size - 1) * frame.len()..])
        })
    })
}

/// Whether `rings`, which turn along `axis`, are plain bytes and have a `slot` for frames of `shape`.
#[inline]
pub fn fits(rings: &NdArray, axis: usize, slot: usize, shape: &[usize]) -> bool {
    let Some((batch, &[size, ref frame @ ..])) = rings.shape().split_at_checked(axis) else {
        return false;
    };
    slot < size
        && shape.split_at_checked(axis) == Some((batch, frame))
        && array::is_plain_bytes(rings)
}

#[inline(always)]
fn push<'py>(
    rings: &NdArray<'py>,
    axis: usize,
    slot: usize,
    frames: &Bound<'py, PyAny>,
) -> PyResult<Option<NdArray<'py>>> {
    let Ok(frames) = frames.cast::<PyUntypedArray>() else { return Ok(None) };
    if !(fits(rings, axis, slot, frames.shape()) && array::is_plain_bytes(frames)) {
        return Ok(None);
    }
    // `chunks` refuses a length of 0, and empty arrays have no chunks of any length.
    let (size, len) =
        (rings.shape()[axis], frames.shape()[axis..].iter().product::<usize>().max(1));
    let write_newest = |stacks: &NdArray| {
        array::lend([plain("frame", frames)], [plain("stack", stacks)], |[frames], [stacks]| {
            for (frame, stack) in frames.chunks(len).zip(stacks.chunks_mut(size * len)) {
                copy(frame, &mut stack[(size - 1) * len..]);
            }
        })
    };
    turn(rings, [size, len], slot, write_newest).map(Some)
}

/// New stacks of `size` frames of `len` bytes, the last of which `write_newest` fills in.
#[inline(always)]
fn turn<'py>(
    rings: &NdArray<'py>,
    [size, len]: [usize; 2],
    slot: usize,
    write_newest: impl FnOnce(&NdArray) -> PyResult<()>,
) -> PyResult<NdArray<'py>> {
    let stacks = array::zeros(rings.py(), rings.shape(), Dtype::U8)?;
    // One borrow after the other, in case the frames are a view of the rings.
    write_newest(&stacks)?;
    array::lend([], [plain("ring", rings), plain("stack", &stacks)], |[], [rings, stacks]| {
        for (ring, stack) in rings.chunks_mut(size * len).zip(stacks.chunks_mut(size * len)) {
            let (older, newest) = stack.split_at_mut((size - 1) * len);
            let (recent, oldest) = ring.split_at_mut((slot + 1) * len);
            let (recent, replaced) = recent.split_at_mut(slot * len);
            copy(oldest, &mut older[..oldest.len()]);
            copy(recent, &mut older[oldest.len()..]);
            copy(newest, replaced);
        }
    })?;
    Ok(stacks)
}

#[inline(never)]
fn copy(bytes: &[u8], out: &mut [u8]) {
    kernel::copy(active_backend(), bytes, out);
}
