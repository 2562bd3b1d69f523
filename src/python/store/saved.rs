//! Pools in pickles and in files.
//!
//! A pool comes back as a dict of its arrays by key. Each `FrameArray` takes its own from there,
//! and any that is left over is freed with the dict.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyList};

use super::{Object, PlaneArray, PlanePool, Pool};
use crate::python::active_backend;
use crate::python::array::{self, FrozenBytes, NdArray};
use crate::python::time_slices::{Clock, in_time_slices};
use crate::store::saved::{self, File};
use crate::store::{Block, Bytes, Contents, Store, room_for, shared};

type Arrays<'py> = Bound<'py, PyDict>;
/// A file's description, its fingerprint, and its pools.
type Opened<'py> = (Bound<'py, PyBytes>, u64, Vec<Arrays<'py>>);

/// Unlike `PyBytes::new`, it may fail. It never starts the garbage collector.
fn copy<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |out| {
        out.copy_from_slice(bytes);
        Ok(())
    })
}

fn adopt(bytes: Bound<PyBytes>) -> PyResult<Bytes> {
    Ok(shared(PyBackedBytes::from(bytes))?)
}

fn as_object<'py>(py: Python<'py>, block: &Block) -> PyResult<Bound<'py, PyBytes>> {
    match block.lender::<PyBackedBytes>() {
        Some(bytes) => Ok(bytes.into_pyobject(py)?),
        None => copy(py, block.bytes()?),
    }
}

fn index(py: Python, contents: &Contents) -> PyResult<Vec<u8>> {
    let (count, mut blocks) = (contents.blocks().count(), contents.blocks());
    let mut checksums = room_for(count)?;
    in_time_slices(py, count, |slice| {
        let mut sums = slice.zip(&mut blocks).map(|(_, block)| saved::checksum(block));
        Ok(py.detach(|| sums.try_for_each(|sum| sum.map(|sum| checksums.push(sum))))?)
    })?;
    Ok(saved::index(contents, &checksums)?)
}

/// Pickle keeps all that it has written or read. So each block moves into a `bytes` object that
/// the pool shares with it, and neither side has a second copy.
pub fn reduce<'py>(py: Python<'py>, pool: &PlanePool) -> PyResult<Object<'py>> {
    let mut store = pool.store()?;
    for block in store.blocks_mut().filter(|block| block.lender::<PyBackedBytes>().is_none()) {
        *block = Block::Lent(adopt(copy(py, block.bytes()?)?)?);
    }
    let contents = store.contents().snapshot()?;
    drop(store);
    let blocks = PyList::empty(py);
    contents.blocks().try_for_each(|block| blocks.append(as_object(py, block)?))?;
    let load = py.import("framewarp._native")?.getattr("load_pool")?;
    (load, (copy(py, &index(py, &contents)?)?, blocks)).into_bound_py_any(py)
}

/// What a long call without the GIL does now and then.
fn answering_signals() -> impl FnMut() -> PyResult<()> + Send {
    let mut clock = Clock::default();
    move || {
        if !clock.is_up() {
            return Ok(());
        }
        clock = Clock::default();
        Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()))
    }
}

fn arrays_of(py: Python, pool: PlanePool) -> PyResult<Arrays> {
    let sizes: Vec<_> = pool.with_contents(|contents| contents.arrays().collect());
    let (pool, arrays) = (Py::new(py, pool)?, PyDict::new(py));
    for (key, planes) in sizes {
        arrays.set_item(key, PlaneArray { pool: pool.clone_ref(py), key, planes })?;
    }
    Ok(arrays)
}

fn in_memory(py: Python, contents: Contents) -> PyResult<Arrays> {
    let store = py.detach(|| Store::adopt(active_backend(), contents, answering_signals()))?;
    arrays_of(py, PlanePool::of(store))
}

/// The arrays of a pickled pool. Pickles name this function.
#[pyfunction]
pub fn load_pool<'py>(index: &[u8], blocks: &Bound<'py, PyList>) -> PyResult<Arrays<'py>> {
    let (py, mut blocks) = (blocks.py(), blocks.iter());
    let next = || {
        py.check_signals()?;
        blocks.next().map(|block| adopt(block.cast_into()?)).transpose()
    };
    in_memory(py, saved::from_blocks::<PyErr>(index, next)?)
}

/// As [`load_pool`], for version 1.
#[pyfunction]
pub fn load_planes<'py>(py: Python<'py>, saved: &[u8]) -> PyResult<Arrays<'py>> {
    let store =
        py.detach(|| saved::load_version_1(active_backend(), saved, answering_signals()))?;
    arrays_of(py, PlanePool::of(store))
}

/// The file of some pools as they are now, in pieces to write one after another.
#[pyclass(frozen, sequence, module = "framewarp._native")]
pub struct FilePieces(Vec<Block>);

#[pymethods]
impl FilePieces {
    #[new]
    fn new(py: Python, description: &[u8], pools: Vec<Py<PlanePool>>) -> PyResult<Self> {
        let snapshot = |pool: &Py<PlanePool>| pool.get().with_contents(Contents::snapshot);
        let stores = pools.iter().map(snapshot).collect::<Result<Vec<_>, _>>()?;
        let indexes = stores.iter().map(|store| index(py, store)).collect::<PyResult<Vec<_>>>()?;
        let blocks = || stores.iter().flat_map(Contents::blocks);
        let mut pieces = room_for(1 + blocks().count())?;
        pieces.push(Block::Own(shared(saved::file_head(description, &indexes)?)?));
        pieces.extend(blocks().cloned());
        Ok(Self(pieces))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __getitem__<'py>(&self, py: Python<'py>, at: usize) -> PyResult<Bound<'py, PyBytes>> {
        as_object(py, self.0.get(at).ok_or_else(|| PyIndexError::new_err(at))?)
    }
}

fn opened<'py>(
    py: Python<'py>,
    file: File,
    arrays: impl FnMut(Contents) -> PyResult<Arrays<'py>>,
) -> PyResult<Opened<'py>> {
    let pools = file.stores.into_iter().map(arrays).collect::<PyResult<_>>()?;
    Ok((copy(py, &file.description)?, file.fingerprint, pools))
}

/// Loads a file of `size` bytes through its method `read`.
#[pyfunction]
pub fn read_file<'py>(read: &Object<'py>, size: usize) -> PyResult<Opened<'py>> {
    let py = read.py();
    let file = File::read(size, |len| {
        py.check_signals()?;
        adopt(array::call(read, (len,))?.cast_into()?)
    })?;
    opened(py, file, |contents| in_memory(py, contents))
}

/// Opens a file whose bytes stay where they are, in a read-only array.
#[pyfunction]
pub fn map_file(bytes: NdArray) -> PyResult<Opened> {
    let py = bytes.py();
    let bytes: Bytes = shared(FrozenBytes::new("the file", bytes)?)?;
    opened(py, File::map(&bytes)?, |contents| arrays_of(py, PlanePool(Pool::Mapped(contents))))
}
