//! The native half of `framewarp.datasets`. Its Python half checks the arguments.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use numpy::PyUntypedArrayMethods;
use pyo3::exceptions::{PyMemoryError, PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::active_backend;
use super::array::{self, NdArray, Plain, plain};
use super::ops::draws::draw_for;
use super::ops::pipeline::Pipeline;
use super::time_slices::in_time_slices;
use crate::datasets::blur_sample::BlurSample;
use crate::datasets::inflate::Entry;
use crate::datasets::png::{self, PngError, Size};
use crate::datasets::screens::{Fault, ScreenWarp};
use crate::error::refuse;
use crate::frame::Dtype;
use crate::pipeline::Settings;

impl From<Fault<'_>> for PyErr {
    fn from(fault: Fault) -> Self {
        let (path, error) = match fault {
            Fault::File(path, error) => (path, error),
            Fault::Pipeline(error) => return error.into(),
        };
        let name = path.display();
        match error {
            PngError::Io(error) => os_error(path, error),
            PngError::Invalid(fault) => PyValueError::new_err(format!("{name} {fault}")),
            PngError::Memory(error) => PyMemoryError::new_err(format!("{name}: {error}")),
        }
    }
}

/// The height and width of a PNG file, from its header.
#[pyfunction]
pub fn png_size(path: PathBuf) -> PyResult<Size> {
    Ok(png::size(&path).map_err(|error| Fault::File(&path, error))?)
}

/// `pipeline` applied to each file's RGB pixels, which must have this `size`.
///
/// If it pools, `previous` has the other file of each frame.
#[pyfunction]
pub fn warp_pngs<'py>(
    py: Python<'py>,
    pipeline: &Pipeline,
    paths: Vec<PathBuf>,
    previous: Option<Vec<PathBuf>>,
    size: Size,
) -> PyResult<NdArray<'py>> {
    if previous.as_ref().is_some_and(|previous| previous.len() != paths.len()) {
        refuse!(Value, "previous must be as long as paths");
    }
    let mut warp = ScreenWarp::new(&pipeline.steps, size);
    let (shape, dtype, draws) = warp.with_model(|model| {
        let draws: PyResult<Vec<_>> = paths.iter().map(|_| draw_for(py, model, None)).collect();
        ([&[paths.len()], model.output_shape()].concat(), model.output_dtype(), draws)
    })?;
    let (batch, draws) = (array::zeros(py, &shape, dtype)?, draws?);
    let (backend, plans) = (active_backend(), &pipeline.plans);
    in_time_slices(py, paths.len(), |slice| {
        let batch = Plain { name: "the batch", array: &batch, dtype };
        Ok(array::lend_detached(py, [], [batch], |[], [batch]| {
            let frame_bytes = batch.len() / paths.len();
            slice.try_for_each(|index| {
                let previous = previous.as_ref().map(|all| all[index].as_path());
                let settings = Settings { backend, plans, threads: 1, draws: &draws[index] };
                let out = &mut batch[index * frame_bytes..][..frame_bytes];
                warp.run(&paths[index], previous, out, settings)
            })
        })??)
    })?;
    Ok(batch)
}

/// Fills `out` with scikit-image's `resize(frame / 255, order=0)` of each RGB frame.
#[pyfunction]
pub fn blur_sample(py: Python, frames: NdArray, out: NdArray) -> PyResult<()> {
    let (&[count, height, width, 3], &[out_count, rows, columns, 3]) =
        (frames.shape(), out.shape())
    else {
        refuse!(Value, "frames and out must have 3 channels");
    };
    if count != out_count || [height, width, rows, columns].contains(&0) {
        refuse!(Value, "frames and out must have as many frames, none empty");
    }
    let out = Plain { name: "out", array: &out, dtype: Dtype::F32 };
    array::lend_detached(py, [plain("frames", &frames)], [out], |[frames], [out]| {
        let out = array::floats("out", out)?;
        BlurSample::new((height, width), (rows, columns))?.run(active_backend(), frames, out);
        Ok(())
    })?
}

/// The `size` bytes that the deflate stream in a Python file holds, with the CRC-32 `crc`.
#[pyclass(module = "framewarp._native")]
pub struct Inflater(Entry<PythonFile>);

#[pymethods]
impl Inflater {
    #[new]
    fn new(deflated: Py<PyAny>, size: usize, crc: u32) -> Self {
        Self(Entry::new(PythonFile(deflated), size, crc))
    }

    /// The next `count` bytes, or all that remain. The checksum is tested with the last of them.
    #[pyo3(signature = (count, /))]
    fn read<'py>(&mut self, py: Python<'py>, count: usize) -> PyResult<Bound<'py, PyBytes>> {
        let count = count.min(self.0.remaining());
        PyBytes::new_with(py, count, |out| Ok(py.detach(|| self.0.fill(out))?))
    }
}

/// Its exceptions pass through `io::Error` unchanged.
struct PythonFile(Py<PyAny>);

impl io::Read for PythonFile {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let read = |py: Python| {
            let bytes = array::call(&self.0.bind(py).getattr("read")?, (out.len(),))?;
            bytes.extract::<&[u8]>().map_err(PyErr::from)?.read(out)
        };
        // A prefetch thread may get here while Python ends.
        Python::try_attach(read).unwrap_or_else(|| Err(io::ErrorKind::BrokenPipe.into()))
    }
}

/// The system's exclusive lock on a file, which is made if it is missing.
#[pyclass(frozen, module = "framewarp._native")]
pub struct FileLock(File, PathBuf);

#[pymethods]
impl FileLock {
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        // NFS locks only files that are open for writing.
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        Ok(Self(file.map_err(|error| os_error(&path, error))?, path))
    }

    fn try_lock(&self) -> PyResult<bool> {
        match self.0.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(os_error(&self.1, error)),
        }
    }

    /// Gives the lock up, also for processes that were forked meanwhile.
    fn close(&self) {
        self.0.unlock().ok(); // It was not held, or goes with the file anyway.
    }
}

/// PyO3's own conversion has neither `errno` nor the file's name.
fn os_error(path: &Path, error: io::Error) -> PyErr {
    let (text, name) = (error.to_string(), path.as_os_str().to_owned());
    // Windows reads the number from the last place, and other systems from the first.
    PyOSError::new_err((error.raw_os_error(), text, name, error.raw_os_error()))
}
