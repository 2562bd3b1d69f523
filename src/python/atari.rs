//! The private class `Screens`, behind `PaletteFrames`.

use std::sync::{Mutex, PoisonError};

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use super::active_backend;
use super::array::{self, NdArray, plain};
use crate::atari::{self, BLOCK};
use crate::error::{refuse, tuple};
use crate::frame::{Dtype, MAX_SIDE};

/// Two screens of `shape`, gray or RGB, that are painted from palette indices.
///
/// Each maximum of the two replaces the slot `pools_into`, unless that is None.
#[pyclass(module = "framewarp._native")]
pub struct Screens {
    shape: Vec<usize>,
    /// Never locked, since every method borrows us mutably. It makes the class `Sync`.
    core: Mutex<atari::Screens>,
}

#[pymethods]
impl Screens {
    #[new]
    fn new(shape: Vec<usize>, pools_into: Option<usize>) -> PyResult<Self> {
        let image = image_shape(&shape)?;
        if !(image[0] * image[1]).is_multiple_of(BLOCK) {
            refuse!(Value, "shape is {}; its pixels must fill blocks of {BLOCK}", tuple(&shape));
        }
        pools_into.map(check_slot).transpose()?;
        let core = atari::Screens::new(active_backend(), image, pools_into);
        Ok(Self { shape, core: Mutex::new(core) })
    }

    /// Store a screen of indices. If this is false, some are new: call `learn`.
    #[pyo3(signature = (slot, indices, /))]
    fn paint(&mut self, slot: usize, indices: &NdArray) -> PyResult<bool> {
        check_slot(slot)?;
        check_shape("indices", indices, &self.shape[..2])?;
        let core = self.core();
        array::with_bytes("indices", indices, |indices| core.paint(slot, indices))
    }

    /// Store the screen that `paint` could not, and learn from its colours.
    #[pyo3(signature = (slot, indices, colours, /))]
    fn learn(&mut self, slot: usize, indices: &NdArray, colours: &NdArray) -> PyResult<()> {
        check_slot(slot)?;
        check_shape("indices", indices, &self.shape[..2])?;
        check_shape("colours", colours, &self.shape)?;
        let core = self.core();
        let arrays = [plain("indices", indices), plain("colours", colours)];
        array::lend(arrays, [], |[indices, colours], []| core.learn(slot, indices, colours))
    }

    /// Store a screen of colours.
    #[pyo3(signature = (slot, colours, /))]
    fn put(&mut self, slot: usize, colours: &NdArray) -> PyResult<()> {
        check_slot(slot)?;
        check_shape("colours", colours, &self.shape)?;
        let core = self.core();
        array::with_bytes("colours", colours, |colours| core.put(slot, colours))
    }

    /// A copy of a slot's colours.
    #[pyo3(signature = (slot, /))]
    fn image<'py>(&mut self, py: Python<'py>, slot: usize) -> PyResult<NdArray<'py>> {
        check_slot(slot)?;
        to_array(py, &self.shape.clone(), self.core().image(slot))
    }

    /// The maximum of `both` slots, or else slot 0, area-resized to `shape`, gray if that is.
    #[pyo3(signature = (shape, both, /))]
    fn observe<'py>(
        &mut self,
        py: Python<'py>,
        shape: Vec<usize>,
        both: bool,
    ) -> PyResult<NdArray<'py>> {
        let image = image_shape(&shape)?;
        if image[2] > self.shape.get(2).copied().unwrap_or(1) {
            refuse!(Value, "shape is {}, but screens are {}", tuple(&shape), tuple(&self.shape));
        }
        to_array(py, &shape, self.core().observe(image, both)?)
    }
}

impl Screens {
    fn core(&mut self) -> &mut atari::Screens {
        self.core.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

fn image_shape(shape: &[usize]) -> PyResult<[usize; 3]> {
    match *shape {
        [height @ 1..=MAX_SIDE, width @ 1..=MAX_SIDE] => Ok([height, width, 1]),
        [height @ 1..=MAX_SIDE, width @ 1..=MAX_SIDE, channels @ (1 | 3)] => {
            Ok([height, width, channels])
        }
        _ => refuse!(
            Value,
            "shape is {}; it must be a gray or RGB image's, with sides from 1 to {MAX_SIDE}",
            tuple(shape)
        ),
    }
}

fn check_slot(slot: usize) -> PyResult<()> {
    if slot > 1 {
        refuse!(Value, "slot is {slot}; it must be 0 or 1");
    }
    Ok(())
}

fn check_shape(name: &str, array: &NdArray, shape: &[usize]) -> PyResult<()> {
    if array.shape() != shape {
        refuse!(Value, "{name} has shape {}; it must be {}", tuple(array.shape()), tuple(shape));
    }
    Ok(())
}

fn to_array<'py>(py: Python<'py>, shape: &[usize], bytes: &[u8]) -> PyResult<NdArray<'py>> {
    let array = array::empty(py, shape, Dtype::U8)?;
    array::lend([], [plain("the result", &array)], |[], [out]| out.copy_from_slice(bytes))?;
    Ok(array)
}
