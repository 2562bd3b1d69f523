//! Running a checked call for Python: its output, its random draws, the GIL and Ctrl-C.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;

use crate::error::{refuse, reserve};
use crate::frame::Array;
use crate::pipeline::{Call, Place, Plans, Progress, Settings};
use crate::python::active_backend;
use crate::python::arguments::{Optional, shown};
use crate::python::array::{self, NdArray};
use crate::python::time_slices::Clock;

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

/// Returns `options.out` with the result in it, or else a new array. `call` was made from the
/// outlines of `inputs`, whose memory is touched only once all of the caller's code has run.
#[inline]
pub fn run<'py, const N: usize>(
    call: &Call,
    inputs: [&NdArray<'py>; N],
    plans: &Plans,
    options: Options<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, shape, dtype) = (inputs[0].py(), call.output_shape(), call.output_dtype());
    let target = match options.out {
        Some(out) => array::output(out)?,
        None => array::empty(py, shape, dtype)?,
    };
    if call.has_noise_step() {
        // A refused call must leave the caller's generator where it was.
        array::lend_views([], (&target, dtype), false, |[], out| call.check_output(&out))??;
    }
    let line_starts = &draw_lines(py, call, options.rng)?;
    let settings =
        Settings { backend: active_backend(), plans, threads: options.threads, line_starts };
    if !fill(call, inputs, &target, settings)? {
        fill_by_a_copy(call, inputs, &target, settings)?;
    }
    Ok(options.out.map_or(target.into_any(), Bound::clone))
}

/// Runs `call` in time slices. It is false if `out` overlaps the inputs and cannot be written yet.
#[inline(always)]
fn fill<const N: usize>(
    call: &Call,
    inputs: [&NdArray; N],
    out: &NdArray,
    settings: Settings,
) -> PyResult<bool> {
    let (mut place, mut detach) = (Place::default(), call.bytes() >= DETACH_BYTES);
    loop {
        let clock = Clock::default();
        let progress =
            array::lend_views(inputs, (out, call.output_dtype()), detach, |inputs, out| {
                call.resume(inputs, out, settings, place, &|| clock.is_up())
            })??;
        match progress {
            Progress::Done => return Ok(true),
            Progress::Overlapping => return Ok(false),
            // Long after all. If another thread is the main one, it needs the GIL for Ctrl-C.
            Progress::Paused(next) => (place, detach) = (next, true),
        }
        out.py().check_signals()?;
    }
}

/// Finishes reading before `out` is touched.
#[cold]
fn fill_by_a_copy<const N: usize>(
    call: &Call,
    inputs: [&NdArray; N],
    out: &NdArray,
    settings: Settings,
) -> PyResult<()> {
    let (shape, dtype) = (call.output_shape(), call.output_dtype());
    let aside = array::empty(out.py(), shape, dtype)?;
    fill(call, inputs, &aside, settings)?;
    fill(&Call::copy(&[Array::blank(shape, dtype)])?, [&aside], out, settings)?;
    Ok(())
}

/// For each noise line, where it starts in each frame.
#[inline]
pub fn draw_lines(py: Python, call: &Call, rng: Optional) -> PyResult<Vec<Vec<u16>>> {
    let groups = call.line_choices();
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    let (draw, frames) = (integer_source(py, rng)?, call.frame_count());
    let mut starts = vec![Vec::new(); groups.iter().map(Vec::len).sum()];
    for line in &mut starts {
        reserve(line, frames, "the places of the noise lines")?;
    }
    let mut undrawn = &mut starts[..];
    for choices in &groups {
        let lines = undrawn.split_off_mut(..choices.len()).expect("counted above");
        if frames == 1 {
            // NumPy takes several times as long over an array of bounds.
            for (line, count) in lines.iter_mut().zip(choices) {
                line.push(draw.call1((0, count))?.extract()?);
            }
            continue;
        }
        for done in (0..frames).step_by(FRAMES_PER_DRAW) {
            py.check_signals()?;
            // NumPy fills this in C order, with the numbers that single draws would give.
            let size = (FRAMES_PER_DRAW.min(frames - done), choices.len());
            let drawn = draw.call1((0, choices, size, "int64"))?;
            let drawn = drawn.call_method1(intern!(py, "astype"), (numpy::dtype::<u16>(py),))?;
            let drawn = drawn.call_method0(intern!(py, "tobytes"))?;
            let (drawn, _) = drawn.extract::<&[u8]>()?.as_chunks();
            if drawn.len() != size.0 * size.1 {
                refuse!(Value, "rng gave {} numbers for the size {size:?}", drawn.len());
            }
            for (first, line) in lines.iter_mut().enumerate() {
                line.extend(drawn[first..].iter().step_by(size.1).copied().map(u16::from_ne_bytes));
            }
        }
    }
    for (line, &count) in starts.iter().zip(groups.iter().flatten()) {
        if let Some(start) = line.iter().find(|&&start| usize::from(start) >= count) {
            refuse!(Value, "rng gave {start}, where a number below {count} was asked for");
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
        && rng.is_instance(&random.getattr(intern!(py, "RandomState"))?)?
    {
        return rng.getattr(intern!(py, "randint"));
    }
    let generator = random.call_method1(intern!(py, "default_rng"), (rng,)).map_err(|cause| {
        let given = rng.map_or_else(String::new, shown);
        let message =
            format!("rng is {given}; it must be a RandomState, a Generator or a seed ({cause})");
        if cause.is_instance_of::<PyValueError>(py) {
            PyValueError::new_err(message)
        } else {
            PyTypeError::new_err(message)
        }
    })?;
    generator.getattr(intern!(py, "integers"))
}
