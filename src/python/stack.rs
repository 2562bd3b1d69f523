//! One step of a frame stack. Straight after an emulator, NumPy's own code takes twice as long.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::array::{self, NdArray};
use super::copy::copy;
use crate::frame::Dtype;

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
    let Ok(frame) = frame.cast::<PyUntypedArray>() else { return Ok(None) };
    let fits = matches!(ring.shape(), [size, shape @ ..] if slot < *size && shape == frame.shape());
    if !(fits && array::is_plain_bytes(ring) && array::is_plain_bytes(frame)) {
        return Ok(None);
    }
    let fill = |stack: &mut [u8]| {
        let len = frame.len();
        let (older, newest) = stack.split_at_mut(stack.len() - len);
        // One borrow after the other, in case the frame is a view of the ring.
        array::with_bytes("frame", frame, |frame| copy(frame, newest))?;
        array::with_bytes_mut("ring", ring, |ring| {
            let (recent, oldest) = ring.split_at_mut((slot + 1) * len);
            let (recent, replaced) = recent.split_at_mut(slot * len);
            copy(oldest, &mut older[..oldest.len()]);
            copy(recent, &mut older[oldest.len()..]);
            copy(newest, replaced);
        })
    };
    array::create_bytes(ring.py(), ring.shape(), Dtype::U8, fill).map(Some)
}
