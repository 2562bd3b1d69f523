//! The native half of `framewarp.datasets`. Its Python half checks the arguments.

use std::path::{Path, PathBuf};

use numpy::{PyReadonlyArray4, PyReadwriteArray1, PyReadwriteArray4, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::active_backend;
use super::ops::pipeline::Pipeline;
use super::ops::run::draw_lines;
use crate::datasets::blur_sample::BlurSample;
use crate::datasets::png::{self, PngError, Size};
use crate::error::refuse;
use crate::frame::{Array, ArrayMut, Axis, Dtype, Layout};
use crate::pipeline::{Call, Settings};

/// The height and width of a PNG file, from its header.
#[pyfunction]
pub fn png_size(path: PathBuf) -> PyResult<Size> {
    png::size(&path).map_err(|error| naming(&path, error))
}

/// `pipeline` applied to each file's RGB pixels, which must have this `size`.
///
/// If it pools, `previous` has the other file of each frame. That is not decoded again where it
/// is the file just before in `paths`.
#[pyfunction]
pub fn warp_pngs<'py>(
    py: Python<'py>,
    pipeline: &Pipeline,
    paths: Vec<PathBuf>,
    previous: Option<Vec<PathBuf>>,
    size: Size,
) -> PyResult<Bound<'py, PyAny>> {
    if previous.as_ref().is_some_and(|previous| previous.len() != paths.len()) {
        refuse!(Value, "previous must be as long as paths");
    }
    let (shape, inputs) = ([size.0, size.1, 3], 1 + usize::from(previous.is_some()));
    let blank = Array::strided(&[0], 0, &shape.map(|len| Axis { len, stride: 0 }), Dtype::U8);
    let blanks = vec![blank; inputs];
    let model = Call::new(&pipeline.steps, &blanks, Some(Layout::Hwc))?;
    let (frame_shape, dtype) = (model.output_shape(), model.output_dtype());
    let lines = paths.iter().map(|_| draw_lines(py, &model, None)).collect::<PyResult<Vec<_>>>()?;

    let batch_shape = [&[paths.len()], frame_shape].concat();
    let batch = py.import("numpy")?.call_method1("empty", (batch_shape, dtype.name()))?;
    let mut bytes: PyReadwriteArray1<u8> =
        batch.call_method0("ravel")?.call_method1("view", ("uint8",))?.extract()?;
    let frame_bytes = frame_shape.iter().product::<usize>() * dtype.bytes();
    let outs = bytes.as_slice_mut()?.chunks_exact_mut(frame_bytes);

    py.detach(|| -> PyResult<()> {
        let (mut earlier, mut latest) = (Screen::default(), Screen::default());
        for (index, out) in outs.enumerate() {
            let path = &paths[index];
            let other = previous.as_ref().map(|all| &all[index]).filter(|&other| other != path);
            let first = match other {
                Some(other) => {
                    std::mem::swap(&mut earlier, &mut latest);
                    Some(earlier.load(other, size)?)
                }
                None => None,
            };
            let second = latest.load(path, size)?;
            let frames =
                [first.unwrap_or(second), second].map(|rgb| Array::packed(rgb, &shape, Dtype::U8));
            let settings = Settings {
                backend: active_backend(),
                plans: &pipeline.plans,
                threads: 1,
                line_starts: &lines[index],
            };
            Call::new(&pipeline.steps, &frames[..inputs], Some(Layout::Hwc))?
                .run(ArrayMut::packed(out, frame_shape, dtype), settings)?;
        }
        Ok(())
    })?;
    Ok(batch)
}

/// A buffer that remembers which file's pixels it holds.
#[derive(Default)]
struct Screen<'a> {
    path: Option<&'a Path>,
    rgb: Vec<u8>,
}

impl<'a> Screen<'a> {
    fn load(&mut self, path: &'a Path, size: Size) -> PyResult<&[u8]> {
        if self.path.replace(path) != Some(path) {
            png::read_rgb(path, size, &mut self.rgb).map_err(|error| naming(path, error))?;
        }
        Ok(&self.rgb)
    }
}

fn naming(path: &Path, error: PngError) -> PyErr {
    let path = path.display();
    match error {
        PngError::Io(error) => std::io::Error::new(error.kind(), format!("{path}: {error}")).into(),
        PngError::Invalid(fault) => PyValueError::new_err(format!("{path} {fault}")),
    }
}

/// Fills `out` with scikit-image's `resize(frame / 255, order=0)` of each RGB frame.
#[pyfunction]
pub fn blur_sample(
    py: Python,
    frames: PyReadonlyArray4<u8>,
    mut out: PyReadwriteArray4<f32>,
) -> PyResult<()> {
    let (&[count, height, width, 3], &[out_count, rows, columns, 3]) =
        (frames.shape(), out.shape())
    else {
        refuse!(Value, "frames and out must have 3 channels");
    };
    let packed = frames.is_c_contiguous() && out.is_c_contiguous();
    if !packed || count != out_count || [height, width, rows, columns].contains(&0) {
        refuse!(Value, "frames and out must be C-contiguous, with as many frames, none empty");
    }
    let (frames, out) = (frames.as_slice()?, out.as_slice_mut()?);
    py.detach(|| {
        BlurSample::new((height, width), (rows, columns)).run(active_backend(), frames, out)
    });
    Ok(())
}
