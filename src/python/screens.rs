//! The private class `Screens`, which the wrappers that skip frames use over an emulator.

use std::sync::{Mutex, PoisonError};

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyMemoryView, PyTuple};

use super::active_backend;
use super::array::{self, NdArray};
use crate::error::{refuse, tuple};
use crate::frame::{Dtype, MAX_SIDE, Shape};
use crate::kernel;
use crate::screens;

/// Turns `indices`, two screens of palette indices, into observations of `shape`.
///
/// `read_indices(buffer)` fills one of them, and `read_colours(slot)` returns the same in colour.
#[pyclass(module = "framewarp._native")]
pub struct Screens {
    indices: Py<PyUntypedArray>,
    /// For each screen, the arguments of `read_indices`.
    buffers: [Py<PyTuple>; 2],
    read_indices: Py<PyAny>,
    read_colours: Py<PyAny>,
    pixels: usize,
    screen_shape: Vec<usize>,
    shape: Vec<usize>,
    /// Never locked, since every method borrows us mutably. It makes the class `Sync`.
    core: Mutex<screens::Screens>,
}

impl Screens {
    #[inline]
    fn with<'a, R>(
        &'a mut self,
        py: Python,
        work: impl FnOnce(&'a mut screens::Screens, [&[u8]; 2]) -> PyResult<R> + Send,
    ) -> PyResult<R> {
        let core = self.core.get_mut().unwrap_or_else(PoisonError::into_inner);
        array::with_bytes("indices", self.indices.bind(py), |indices| {
            if indices.len() != 2 * self.pixels {
                refuse!(Value, "indices has been resized");
            }
            work(core, indices.split_at(self.pixels).into())
        })?
    }

    pub(super) fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Shows `take` the bytes of [`Self::observe`].
    #[inline]
    pub(super) fn with_observation<R>(
        &mut self,
        py: Python,
        take: impl FnOnce(&[u8]) -> PyResult<R>,
    ) -> PyResult<Option<R>> {
        let image = self.with(py, |core, screens| {
            let readable = core.is_readable(0) && core.is_readable(1);
            Ok(readable.then(|| core.observe(screens)).transpose()?)
        })?;
        image.map(take).transpose()
    }

    pub(super) fn keep(&mut self, py: Python, slot: usize) -> PyResult<()> {
        check_slot(slot)?;
        self.read_indices.call1(py, self.buffers[slot].bind(py))?;
        if self.with(py, |core, screens| Ok(core.notice(screens, slot)))? {
            return Ok(());
        }
        self.learn(slot, self.read_colours.bind(py).call1((slot,))?.cast_into()?)
    }

    #[cold]
    fn learn(&mut self, slot: usize, colours: NdArray) -> PyResult<()> {
        if colours.shape() != self.screen_shape {
            let [given, wanted] = [colours.shape(), &self.screen_shape].map(tuple);
            refuse!(Value, "read_colours gave the shape {given}; it must be {wanted}");
        }
        let bytes: Vec<u8> = array::to_bytes("colours", &colours)?;
        self.with(colours.py(), |core, screens| {
            core.learn(slot, screens[slot], &bytes);
            Ok(())
        })
    }
}

#[pymethods]
impl Screens {
    #[new]
    fn new(
        indices: NdArray,
        shape: Vec<usize>,
        read_indices: Py<PyAny>,
        read_colours: Py<PyAny>,
    ) -> PyResult<Self> {
        let (&[2, height, width], &([rows, columns] | [rows, columns, 1 | 3])) =
            (indices.shape(), shape.as_slice())
        else {
            refuse!(
                Value,
                "indices has shape {} and shape is {}; they must be two screens and an image's",
                tuple(indices.shape()),
                tuple(&shape)
            );
        };
        if ![height, width, rows, columns].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            refuse!(Value, "the sides of indices and shape must be from 1 to {MAX_SIDE}");
        }
        let rgb = shape[2..] == [3];
        let core = screens::Screens::new(active_backend(), [height, width], [rows, columns], rgb);
        // A memoryview is quicker than an array for an extension to take in.
        let buffer = |slot: usize| {
            let view = PyMemoryView::from(&indices.get_item(slot)?)?;
            PyTuple::new(indices.py(), [view]).map(Bound::unbind)
        };
        Ok(Self {
            buffers: [buffer(0)?, buffer(1)?],
            indices: indices.unbind(),
            read_indices,
            read_colours,
            pixels: height * width,
            screen_shape: if rgb { vec![height, width, 3] } else { vec![height, width] },
            shape,
            core: Mutex::new(core),
        })
    }

    /// Read the current screen into `indices[slot]`, and its colours too if any are new.
    #[pyo3(signature = (slot, _observation, /))]
    fn __call__(&mut self, slot: usize, _observation: &Bound<PyAny>) -> PyResult<()> {
        self.keep(_observation.py(), slot)
    }

    /// Look-up, max and area resize. None unless the palette explains both screens.
    fn observe<'py>(&mut self, py: Python<'py>) -> PyResult<Option<NdArray<'py>>> {
        let shape = Shape::from_slice(&self.shape);
        self.with_observation(py, |image| to_array(py, &shape, image))
    }

    /// The colours of `indices[slot]`, or None unless the palette explains it.
    #[pyo3(signature = (slot, /))]
    fn frame<'py>(&mut self, py: Python<'py>, slot: usize) -> PyResult<Option<NdArray<'py>>> {
        check_slot(slot)?;
        let mut colours = vec![0; self.screen_shape.iter().product()];
        let painted = self.with(py, |core, screens| {
            Ok(core.is_readable(slot).then(|| core.paint(screens[slot], &mut colours)))
        })?;
        painted.map(|()| to_array(py, &self.screen_shape, &colours)).transpose()
    }

    /// The image that the last observation was resized from.
    fn pooled<'py>(&mut self, py: Python<'py>) -> PyResult<NdArray<'py>> {
        let core = self.core.get_mut().unwrap_or_else(PoisonError::into_inner);
        to_array(py, &self.screen_shape, core.pooled())
    }
}

fn check_slot(slot: usize) -> PyResult<()> {
    if slot > 1 {
        refuse!(Value, "slot is {slot}; it must be 0 or 1");
    }
    Ok(())
}

#[inline]
pub(super) fn to_array<'py>(
    py: Python<'py>,
    shape: &[usize],
    bytes: &[u8],
) -> PyResult<NdArray<'py>> {
    array::create_bytes(py, shape, Dtype::U8, |out| {
        kernel::copy(active_backend(), bytes, out);
        Ok(())
    })
}
