//! One step of a frame stack. Straight after an emulator, NumPy's own code takes twice as long.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::active_backend;
use super::array::{self, NdArray};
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

/// The rings turn along `axis`.
#[inline(always)]
fn push<'py>(
    rings: &NdArray<'py>,
    axis: usize,
    slot: usize,
    frames: &Bound<'py, PyAny>,
) -> PyResult<Option<NdArray<'py>>> {
    let Ok(frames) = frames.cast::<PyUntypedArray>() else { return Ok(None) };
    let Some((batch, &[size, ref frame @ ..])) = rings.shape().split_at_checked(axis) else {
        return Ok(None);
    };
    let fits = slot < size && frames.shape().split_at_checked(axis) == Some((batch, frame));
    if !(fits && array::is_plain_bytes(rings) && array::is_plain_bytes(frames)) {
        return Ok(None);
    }
    // `chunks` refuses a length of 0, and empty arrays have no chunks of any length.
    let len = frame.iter().product::<usize>().max(1);
    let backend = active_backend();
    let copy = |bytes: &[u8], out: &mut [u8]| kernel::copy(backend, bytes, out);
    let fill = |stacks: &mut [u8]| {
        // One borrow after the other, in case the frames are a view of the rings.
        array::with_bytes("frame", frames, |frames| {
            for (frame, stack) in frames.chunks(len).zip(stacks.chunks_mut(size * len)) {
                copy(frame, &mut stack[(size - 1) * len..]);
            }
        })?;
        array::with_bytes_mut("ring", rings, |rings| {
            for (ring, stack) in rings.chunks_mut(size * len).zip(stacks.chunks_mut(size * len)) {
                let (older, newest) = stack.split_at_mut((size - 1) * len);
                let (recent, oldest) = ring.split_at_mut((slot + 1) * len);
                let (recent, replaced) = recent.split_at_mut(slot * len);
                copy(oldest, &mut older[..oldest.len()]);
                copy(recent, &mut older[oldest.len()..]);
                copy(newest, replaced);
            }
        })
    };
    array::create_bytes(rings.py(), rings.shape(), Dtype::U8, fill).map(Some)
}
