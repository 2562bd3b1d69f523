//! The random steps' numbers, from the caller's NumPy generator.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;

use crate::error::{refuse, reserve};
use crate::pipeline::Call;
use crate::python::arguments::{Optional, shown};
use crate::python::array;

/// NumPy's draws take four times the room that we keep them in.
const FRAMES_PER_DRAW: usize = 8192;

/// For each of the call's choices, what each frame got.
#[inline]
pub fn draw_for(py: Python, call: &Call, rng: Optional) -> PyResult<Vec<Vec<u16>>> {
    if call.is_random() {
        draw(py, &call.choices(), call.frame_count(), rng)
    } else {
        Ok(Vec::new())
    }
}

/// The same from [`Call::choices`] and the number of frames.
pub fn draw(
    py: Python,
    groups: &[Vec<usize>],
    frames: usize,
    rng: Optional,
) -> PyResult<Vec<Vec<u16>>> {
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    let draw = integer_source(py, rng)?;
    let mut draws = vec![Vec::new(); groups.iter().map(Vec::len).sum()];
    for numbers in &mut draws {
        reserve(numbers, frames, "the random draws")?;
    }
    let mut undrawn = &mut draws[..];
    for choices in groups {
        let group = undrawn.split_off_mut(..choices.len()).expect("counted above");
        // NumPy takes several times as long over an array of bounds as over one.
        if frames == 1 {
            for (numbers, count) in group.iter_mut().zip(choices) {
                numbers.push(array::call(&draw, (0, count))?.extract()?);
            }
            continue;
        }
        for done in (0..frames).step_by(FRAMES_PER_DRAW) {
            py.check_signals()?;
            // NumPy fills this in C order, with the numbers that single draws would give.
            let size = (FRAMES_PER_DRAW.min(frames - done), choices.len());
            let drawn = if choices.iter().all(|&count| count == choices[0]) {
                array::call(&draw, (0, choices[0], size, "int64"))?
            } else {
                array::call(&draw, (0, choices, size, "int64"))?
            };
            let astype = drawn.getattr(intern!(py, "astype"))?;
            let drawn = array::call(&astype, (numpy::dtype::<u16>(py),))?;
            let drawn = drawn.call_method0(intern!(py, "tobytes"))?;
            let (drawn, _) = drawn.extract::<&[u8]>()?.as_chunks();
            if drawn.len() != size.0 * size.1 {
                refuse!(Value, "rng gave {} numbers for the size {size:?}", drawn.len());
            }
            for (first, numbers) in group.iter_mut().enumerate() {
                numbers
                    .extend(drawn[first..].iter().step_by(size.1).copied().map(u16::from_ne_bytes));
            }
        }
    }
    for (numbers, &count) in draws.iter().zip(groups.iter().flatten()) {
        if let Some(number) = numbers.iter().find(|&&number| usize::from(number) >= count) {
            refuse!(Value, "rng gave {number}, where a number below {count} was asked for");
        }
    }
    Ok(draws)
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
    let default_rng = random.getattr(intern!(py, "default_rng"))?;
    let generator = array::call(&default_rng, (rng,)).map_err(|cause| {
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
