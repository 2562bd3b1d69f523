//! The native half of `framewarp.datasets`. Its Python half checks the arguments.

use std::path::PathBuf;

use numpy::PyUntypedArrayMethods;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::active_backend;
use super::array::{self, NdArray, Plain, plain};
use super::ops::pipeline::Pipeline;
use super::ops::run::draw_lines;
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
            Fault::File(path, error) => (path.display(), error),
            Fault::Pipeline(error) => return error.into(),
        };
        match error {
            PngError::Io(io) => std::io::Error::new(io.kind(), format!("{path}: {io}")).into(),
            PngError::Invalid(fault) => PyValueError::new_err(format!("{path} {fault}")),
            PngError::Memory(error) => PyMemoryError::new_err(format!("{path}: {error}")),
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
    let (shape, dtype, lines) = warp.with_model(|model| {
        let lines: PyResult<Vec<_>> = paths.iter().map(|_| draw_lines(py, model, None)).collect();
        ([&[paths.len()], model.output_shape()].concat(), model.output_dtype(), lines)
    })?;
    let (batch, lines) = (array::zeros(py, &shape, dtype)?, lines?);
    let (backend, plans) = (active_backend(), &pipeline.plans);
    in_time_slices(py, paths.len(), |slice| {
        let batch = Plain { name: "the batch", array: &batch, dtype };
        Ok(array::lend_detached(py, [], [batch], |[], [batch]| {
            let frame_bytes = batch.len() / paths.len();
            slice.try_for_each(|index| {
                let previous = previous.as_ref().map(|all| all[index].as_path());
                let settings = Settings { backend, plans, threads: 1, line_starts: &lines[index] };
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

/// The `size` bytes that the deflate stream at `start` in a file holds, with the CRC-32 `crc`.
#[pyclass(module = "framewarp._native")]
pub struct Inflater(Entry);

#[pymethods]
impl Inflater {
    #[new]
    fn new(path: PathBuf, start: u64, size: usize, crc: u32) -> PyResult<Self> {
        Ok(Self(Entry::open(&path, start, size, crc)?))
    }

    /// The next `count` bytes, or all that remain. The checksum is tested with the last of them.
    #[pyo3(signature = (count, /))]
    fn read<'py>(&mut self, py: Python<'py>, count: usize) -> PyResult<Bound<'py, PyBytes>> {
        let count = count.min(self.0.remaining());
        PyBytes::new_with(py, count, |out| Ok(py.detach(|| self.0.fill(out))?))
    }
}
