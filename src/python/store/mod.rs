//! The native half of `FrameArray`, whose Python half turns indices into places.
//!
//! A store is locked only with the GIL, and no Python code runs meanwhile. So each write, and the
//! first part of each read, is one step to other threads, to signal handlers and to `fork`.

pub mod read;
pub mod saved;

use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::PyArrayDescr;
use pyo3::prelude::*;

use super::active_backend;
use super::arguments::Optional;
use super::array::{self, NdArray, Plain};
use crate::error::{Result, refuse};
use crate::store::{Contents, Frames, Key, Slot, Store, room_for};

type Object<'py> = Bound<'py, PyAny>;

enum Pool {
    InMemory(Box<Mutex<Store>>),
    /// Nothing writes it, so it needs no lock.
    Mapped(Contents),
}

/// The planes of all the arrays that share them.
#[pyclass(frozen, module = "framewarp._native")]
pub struct PlanePool(Pool);

fn lock(store: &Mutex<Store>) -> MutexGuard<'_, Store> {
    store.lock().unwrap_or_else(PoisonError::into_inner)
}

impl PlanePool {
    fn of(store: Store) -> Self {
        Self(Pool::InMemory(Box::new(Mutex::new(store))))
    }

    fn store(&self) -> Result<MutexGuard<'_, Store>> {
        match &self.0 {
            Pool::InMemory(store) => Ok(lock(store)),
            Pool::Mapped(_) => {
                refuse!(Value, "the FrameArray is read-only; load it without mmap_mode")
            }
        }
    }

    fn with_contents<T>(&self, look: impl FnOnce(&Contents) -> T) -> T {
        match &self.0 {
            Pool::InMemory(store) => look(lock(store).contents()),
            Pool::Mapped(contents) => look(contents),
        }
    }
}

#[pymethods]
impl PlanePool {
    #[new]
    fn new(plane_size: usize) -> PyResult<Self> {
        Ok(Self::of(Store::new(active_backend(), plane_size)?))
    }

    #[getter]
    fn plane_size(&self) -> usize {
        self.with_contents(Contents::plane_len)
    }

    #[getter]
    fn is_mapped(&self) -> bool {
        matches!(self.0, Pool::Mapped(_))
    }

    #[getter]
    fn nbytes(&self) -> usize {
        match &self.0 {
            Pool::InMemory(store) => lock(store).memory(),
            Pool::Mapped(contents) => contents.memory(),
        }
    }

    fn add_array(this: Py<Self>, planes: usize) -> PyResult<PlaneArray> {
        let key = this.get().store()?.add_array(planes)?;
        Ok(PlaneArray { pool: this, key, planes })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        saved::reduce(py, self)
    }
}

/// The channels, whether they come last, and the dtype.
type Format<'py> = (usize, bool, Bound<'py, PyArrayDescr>);

fn frames((channels, interleaved, dtype): &Format) -> PyResult<Frames> {
    let wrong = || array::wrong_dtype("the FrameArray", dtype, &|_| true);
    let dtype = array::described(dtype).ok_or_else(wrong)?;
    Ok(Frames { channels: *channels, interleaved: *interleaved, dtype })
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
    /// The frames at `places`, which together have `shape`, after the pipeline if there is one.
    fn read<'py>(
        &self,
        places: &[u8],
        format: Format<'py>,
        shape: Vec<usize>,
        out: Optional<'_, 'py>,
        then: Option<read::Then<'py>>,
        threads: Optional,
    ) -> PyResult<Object<'py>> {
        let (py, places) = (format.2.py(), &numbers(places)?);
        let request =
            read::Request { array: self, frames: frames(&format)?, places, shape: &shape };
        request.serve(py, out, then, threads)
    }

    /// Puts frame `sources[i]` of `pixels`, which is C-contiguous, at `places[i]`. Places are `row`
    /// to a row. It is false, and writes nothing, if the frames of `unless_changed` have changed.
    fn write(
        &self,
        places: &[u8],
        sources: &[u8],
        row: usize,
        format: Format,
        pixels: &NdArray,
        unless_changed: Option<&HeldFrames>,
    ) -> PyResult<bool> {
        if let Some(held) = unless_changed
            && !held.is_in_place()?
        {
            return Ok(false);
        }
        self.store((&numbers(places)?, &numbers(sources)?), row, frames(&format)?, pixels)?;
        Ok(true)
    }

    /// As `write`, for all `len` places of one row. This is how a buffer adds a step.
    fn write_row(&self, row: usize, len: usize, format: Format, pixels: &NdArray) -> PyResult<()> {
        self.store((&row_of(row, len)?, &row_of(0, len)?), len, frames(&format)?, pixels)
    }

    /// The frames at `places`, as they are now. Nothing is unpacked.
    fn hold(this: Py<Self>, places: &[u8], format: Format) -> PyResult<HeldFrames> {
        HeldFrames::new(this, numbers(places)?, frames(&format)?)
    }

    fn hold_row(this: Py<Self>, row: usize, len: usize, format: Format) -> PyResult<HeldFrames> {
        HeldFrames::new(this, row_of(row, len)?, frames(&format)?)
    }

    /// Puts frames that are held from this pool at `places`.
    fn put(&self, places: &[u8], held: &HeldFrames) -> PyResult<()> {
        if !self.pool.is(&held.array.get().pool) {
            refuse!(Value, "the frames are another pool's");
        }
        Ok(self.pool.get().store()?.put(self.key, held.frames, &numbers(places)?, &held.slots)?)
    }
}

impl PlaneArray {
    fn store(
        &self,
        moves: (&[usize], &[usize]),
        row: usize,
        frames: Frames,
        pixels: &NdArray,
    ) -> PyResult<()> {
        let (pool, key) = (self.pool.get(), self.key);
        let pixels = Plain { name: "value", array: pixels, dtype: frames.dtype };
        let write = |[pixels]: [&[u8]; 1], []: [&mut [u8]; 0]| {
            pool.store()?.write(key, frames, row, moves, pixels)
        };
        Ok(array::lend([pixels], [], write)??)
    }
}

impl Drop for PlaneArray {
    fn drop(&mut self) {
        if let Pool::InMemory(store) = &self.pool.get().0 {
            lock(store).remove_array(self.key);
        }
    }
}

/// Keeps the planes of some frames, whatever is written over them.
#[pyclass(frozen, module = "framewarp._native")]
pub struct HeldFrames {
    array: Py<PlaneArray>,
    frames: Frames,
    places: Vec<usize>,
    slots: Vec<Slot>,
}

impl HeldFrames {
    fn new(array: Py<PlaneArray>, places: Vec<usize>, frames: Frames) -> PyResult<Self> {
        let PlaneArray { pool, key, .. } = array.get();
        let slots = pool.get().store()?.hold(*key, frames, &places)?;
        Ok(Self { array, frames, places, slots })
    }

    fn is_in_place(&self) -> Result<bool> {
        let PlaneArray { pool, key, .. } = self.array.get();
        Ok(pool.get().store()?.contents().slots(*key, self.frames, &self.places)? == self.slots)
    }
}

#[pymethods]
impl HeldFrames {
    /// Puts the frames back where they were.
    fn restore(&self) -> PyResult<()> {
        let PlaneArray { pool, key, .. } = self.array.get();
        Ok(pool.get().store()?.put(*key, self.frames, &self.places, &self.slots)?)
    }
}

impl Drop for HeldFrames {
    fn drop(&mut self) {
        if let Ok(mut store) = self.array.get().pool.get().store() {
            store.let_go(self.slots.drain(..));
        }
    }
}

fn numbers(bytes: &[u8]) -> Result<Vec<usize>> {
    let words = bytes.as_chunks().0;
    let mut numbers = room_for(words.len())?;
    numbers.extend(words.iter().map(|&word| usize::from_ne_bytes(word)));
    Ok(numbers)
}

fn row_of(row: usize, len: usize) -> Result<Vec<usize>> {
    let mut places = room_for(len)?;
    places.extend((0..len).map(|i| row.saturating_mul(len).saturating_add(i)));
    Ok(places)
}
