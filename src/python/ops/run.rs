//! Running a checked call for Python: its output, its random draws and the GIL.

use numpy::PyReadonlyArray2;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::frame::ArrayMut;
use crate::pipeline::{Call, Plans, Settings};
use crate::python::arguments::{Optional, shown};
use crate::python::{active_backend, array};

/// Smaller calls keep the GIL: beside a busy thread, getting it back takes longer than they do.
const DETACH_BYTES: usize = 512 << 10;

/// NumPy's draws take four times the room that we keep them in.
const FRAMES_PER_DRAW: usize = 8192;

/// The arguments that say how to run, not what.
#[derive(Clone, Copy, Default)]
pub struct Options<'a, 'py> {
    pub out: Optional<'a, 'py>,
    pub rng: Optional<'a, 'py>,
    /// 0 counts as 1.
    pub threads: usize,
}

/// Returns `options.out` with the result in it, or else a new array.
#[inline]
pub fn run<'py>(
    py: Python<'py>,
    call: &Call,
    plans: &Plans,
    options: Options<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let fill = |out: ArrayMut| {
        let line_starts = &draw_lines(py, call, options.rng)?;
        let settings =
            Settings { backend: active_backend(), plans, threads: options.threads, line_starts };
        if call.bytes() < DETACH_BYTES {
            Ok(call.run(out, settings)?)
        } else {
            Ok(py.detach(|| call.run(out, settings))?)
        }
    };
    let Some(out) = options.out else {
        return Ok(array::create(py, call.output_shape(), call.output_dtype(), fill)?.into_any());
    };
    let target = array::output(out)?;
    let view = array::view_mut(&target, call.output_dtype())?;
    // A refused call must leave the caller's generator where it was.
    call.check_output(&view)?;
    fill(view)?;
    Ok(out.clone())
}

/// For each noise line, where it starts in each frame.
#[inline]
pub fn draw_lines(py: Python, call: &Call, rng: Optional) -> PyResult<Vec<Vec<u16>>> {
    let groups = call.line_choices();
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    let (draw, mut starts) = (integer_source(py, rng)?, Vec::new());
    for choices in groups {
        if call.frame_count() == 1 {
            // NumPy takes several times as long over an array of bounds.
            for count in choices {
                starts.push(vec![draw.call1((0, count))?.extract()?]);
            }
            continue;
        }
        let (frames, first) = (call.frame_count(), starts.len());
        starts.resize(first + choices.len(), Vec::new());
        for done in (0..frames).step_by(FRAMES_PER_DRAW) {
            // NumPy fills this in C order, with the numbers that single draws would give.
            let size = (FRAMES_PER_DRAW.min(frames - done), choices.len());
            let drawn: PyReadonlyArray2<i64> =
                draw.call1((0, &choices, size, "int64"))?.extract()?;
            for (starts, line) in starts[first..].iter_mut().zip(drawn.as_array().columns()) {
                starts.extend(line.iter().map(|&start| start as u16));
            }
        }
    }
    Ok(starts)
}

/// The method of `rng` that takes `(low, high, size, dtype)`.
fn integer_source<'py>(py: Python<'py>, rng: Optional<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
    static RANDOM: pyo3::sync::PyOnceLock<Py<PyModule>> = pyo3::sync::PyOnceLock::new();
    let random =
        RANDOM.get_or_try_init(py, || py.import("numpy.random").map(Bound::unbind))?.bind(py);
    if let Some(rng) = rng
        && rng.is_instance(&random.getattr(pyo3::intern!(py, "RandomState"))?)?
    {
        return rng.getattr(pyo3::intern!(py, "randint"));
    }
    let generator =
        random.call_method1(pyo3::intern!(py, "default_rng"), (rng,)).map_err(|cause| {
            let given = rng.map_or_else(String::new, shown);
            let message = format!(
                "rng is {given}; it must be a RandomState, a Generator or a seed ({cause})"
            );
            if cause.is_instance_of::<PyValueError>(py) {
                PyValueError::new_err(message)
            } else {
                PyTypeError::new_err(message)
            }
        })?;
    generator.getattr(pyo3::intern!(py, "integers"))
}
