//! The native half of `FrameArray`, whose Python half turns indices into places.
//!
//! Calls keep the GIL, and run no Python code while they hold a store's lock. Each is therefore
//! one step to other threads, to signal handlers and to `fork`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use super::active_backend;
use super::array::{self, NdArray, plain};
use super::time_slices::Clock;
use crate::error::{Result, refuse, tuple};
use crate::frame::Dtype;
use crate::store::{Frames, Key, Store, room_for};

type Object<'py> = Bound<'py, PyAny>;

/// The planes of all the arrays that share them.
#[pyclass(frozen, module = "framewarp._native")]
pub struct PlanePool(Mutex<Store>);

impl PlanePool {
    fn lock(&self) -> MutexGuard<'_, Store> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl PlanePool {
    #[new]
    fn new(plane_size: usize) -> PyResult<Self> {
        Ok(Self(Mutex::new(Store::new(active_backend(), plane_size)?)))
    }

    #[getter]
    fn plane_size(&self) -> usize {
        self.lock().plane_len()
    }

    #[getter]
    fn nbytes(&self) -> usize {
        self.lock().memory()
    }

    fn add_array(this: Py<Self>, planes: usize) -> PyResult<PlaneArray> {
        let key = this.get().lock().add_array(planes)?;
        Ok(PlaneArray { pool: this, key, planes })
    }

    /// A pool is saved once for all its arrays, and comes back as a dict of them by key. Each
    /// `FrameArray` takes its own from there, and any that is left over is freed with the dict.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Object<'py>, (Bound<'py, PyBytes>,))> {
        let load = py.import("framewarp._native")?.getattr("load_planes")?;
        let store = self.lock();
        // Making a bytes object never starts the garbage collector, which might drop an array.
        let mut outcome = Ok(());
        let bytes = PyBytes::new_with(py, store.saved_len(), |out| {
            outcome = store.save(out);
            Ok(())
        });
        drop(store);
        outcome?;
        Ok((load, (bytes?,)))
    }
}

/// The arrays of a saved pool, by key. Pickles name this function.
#[pyfunction]
pub fn load_planes<'py>(py: Python<'py>, saved: &[u8]) -> PyResult<Bound<'py, PyDict>> {
    let mut clock = Clock::default();
    let answer_signals = || {
        if !clock.is_up() {
            return Ok(());
        }
        clock = Clock::default();
        Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()))
    };
    let store = py.detach(|| Store::load_pausing(active_backend(), saved, answer_signals))?;
    let sizes: Vec<_> = store.arrays().collect();
    let (pool, arrays) = (Py::new(py, PlanePool(Mutex::new(store)))?, PyDict::new(py));
    for (key, planes) in sizes {
        arrays.set_item(key, PlaneArray { pool: pool.clone_ref(py), key, planes })?;
    }
    Ok(arrays)
}

/// One array of a pool. Places and sources are the bytes of arrays of `intp`.
#[pyclass(frozen, module = "framewarp._native")]
pub struct PlaneArray {
    #[pyo3(get)]
    pool: Py<PlanePool>,
    #[pyo3(get)]
    key: Key,
    #[pyo3(get)]
    planes: usize,
}

#[pymethods]
impl PlaneArray {
    /// Fills `out`, which must have `shape`, with the frames at `places`.
    fn read(
        &self,
        places: &[u8],
        channels: usize,
        interleaved: bool,
        shape: Vec<usize>,
        out: &Object,
    ) -> PyResult<()> {
        let (py, out) = (out.py(), array::output(out)?);
        array::check_writable(&out, Dtype::U8)?;
        if out.shape() != shape {
            let (given, wanted) = (tuple(out.shape()), tuple(&shape));
            refuse!(Value, "out has shape {given}, but the result has shape {wanted}");
        }
        let (places, frames) = (numbers(places)?, Frames { channels, interleaved });
        let (pool, key) = (self.pool.get(), self.key);
        let read = |bytes: &mut [u8]| Ok(pool.lock().read(key, frames, &places, bytes)?);
        if array::is_plain_bytes(&out) {
            return array::lend([], [plain("out", &out)], |[], [bytes]| read(bytes))?;
        }
        out.set_item(py.Ellipsis(), array::create_bytes(py, &shape, Dtype::U8, read)?)
    }

    /// Puts frame `sources[i]` of `pixels` at `places[i]`. Places are `row` to a row.
    fn write(
        &self,
        places: &[u8],
        sources: &[u8],
        row: usize,
        channels: usize,
        interleaved: bool,
        pixels: &NdArray,
    ) -> PyResult<()> {
        let (places, sources) = (numbers(places)?, numbers(sources)?);
        self.put((&places, &sources), row, Frames { channels, interleaved }, pixels)
    }

    /// As `write`, for all `len` places of one row. This is how a buffer adds a step.
    fn write_row(
        &self,
        row: usize,
        len: usize,
        channels: usize,
        interleaved: bool,
        pixels: &NdArray,
    ) -> PyResult<()> {
        let (mut places, mut sources) = (room_for(len)?, room_for(len)?);
        places.extend((0..len).map(|i| row.saturating_mul(len).saturating_add(i)));
        sources.extend(0..len);
        self.put((&places, &sources), len, Frames { channels, interleaved }, pixels)
    }
}

impl PlaneArray {
    fn put(
        &self,
        moves: (&[usize], &[usize]),
        row: usize,
        frames: Frames,
        pixels: &NdArray,
    ) -> PyResult<()> {
        let (pool, key) = (self.pool.get(), self.key);
        let write = |pixels: &[u8]| pool.lock().write(key, frames, row, moves, pixels);
        Ok(array::with_bytes("value", pixels, write)??)
    }
}

impl Drop for PlaneArray {
    fn drop(&mut self) {
        self.pool.get().lock().remove_array(self.key);
    }
}

fn numbers(bytes: &[u8]) -> Result<Vec<usize>> {
    let words = bytes.as_chunks().0;
    let mut numbers = room_for(words.len())?;
    numbers.extend(words.iter().map(|&word| usize::from_ne_bytes(word)));
    Ok(numbers)
}
