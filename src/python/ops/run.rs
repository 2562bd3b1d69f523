//! Running a checked call for Python: its output, its random draws, the GIL and Ctrl-C.

use pyo3::prelude::*;

use super::draws::draw_for;
use crate::frame::Array;
use crate::pipeline::{Call, Place, Plans, Progress, Settings};
use crate::python::active_backend;
use crate::python::arguments::Optional;
use crate::python::array::{self, NdArray};
use crate::python::time_slices::Clock;

/// Smaller calls keep the GIL: beside a busy thread, getting it back takes longer than they do.
const DETACH_BYTES: usize = 512 << 10;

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
    if call.is_random() {
        // A refused call must leave the caller's generator where it was.
        array::lend_views([], (&target, dtype), false, |[], out| call.check_output(&out))??;
    }
    let draws = &draw_for(py, call, options.rng)?;
    let settings = Settings { backend: active_backend(), plans, threads: options.threads, draws };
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
