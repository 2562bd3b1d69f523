//! The private class `Repeater`: a frame skip's loop, over an emulator that `_ale.py` describes.
//!
//! Each frame of the emulator leaves the interpreter's code cold, so that the same loop in Python
//! costs as much as all the work on the pixels.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::assumptions::Assumptions;
use super::screens::Screens;

type Object = Py<PyAny>;

/// Repeats an action on an emulator. The stub says what each argument is.
#[pyclass(frozen, module = "framewarp._native")]
pub struct Repeater {
    act: Object,
    actions: Object,
    ended: Object,
    flags: Object,
    lives: Object,
    info: Vec<(Object, Object)>,
    keep: Object,
    pub(super) assumptions: Assumptions,
    if_changed: Object,
}

#[pymethods]
impl Repeater {
    #[new]
    #[pyo3(signature = (*, act, actions, ended, flags, lives, info, keep, assumptions, if_changed))]
    #[expect(clippy::too_many_arguments, reason = "Python passes them by keyword")]
    fn new(
        act: Object,
        actions: Object,
        ended: Object,
        flags: Object,
        lives: Object,
        info: Vec<(Object, Object)>,
        keep: Object,
        assumptions: Assumptions,
        if_changed: Object,
    ) -> Self {
        Self { act, actions, ended, flags, lives, info, keep, assumptions, if_changed }
    }

    /// The `Play` of `_ale.py`.
    #[pyo3(signature = (action, frames, kept, lives, /))]
    fn play<'py>(
        &self,
        action: &Bound<'py, PyAny>,
        frames: usize,
        kept: usize,
        lives: Option<i64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = action.py();
        if !self.assumptions.hold(py)? {
            return self.if_changed.bind(py).call1((action, frames, kept, lives));
        }
        Ok(self.repeat(action, frames, kept, lives)?.into_pyobject(py)?.into_any())
    }

    /// One frame, as an env's `step` returns it, with None for the observation.
    #[pyo3(signature = (action, /))]
    fn step<'py>(&self, action: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyTuple>> {
        let (reward, terminated, truncated, info, _) = self.repeat(action, 1, 0, None)?;
        (action.py().None(), reward, terminated, truncated, info).into_pyobject(action.py())
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        let Self { act, actions, ended, flags, lives, info, keep, assumptions, if_changed } = self;
        let mut objects = [act, actions, ended, flags, lives, keep, if_changed]
            .into_iter()
            .chain(info.iter().flat_map(|(key, read)| [key, read]))
            .chain(assumptions.objects());
        objects.try_for_each(|object| visit.call(object))
    }
}

impl Repeater {
    #[inline]
    pub(super) fn repeat<'py>(
        &self,
        action: &Bound<'py, PyAny>,
        mut frames: usize,
        kept: usize,
        mut lives: Option<i64>,
    ) -> PyResult<(f64, bool, bool, Bound<'py, PyDict>, usize)> {
        let py = action.py();
        let arguments = self.actions.bind(py).get_item(action)?.cast_into::<PyTuple>()?;
        let (mut reward, mut terminated, mut truncated) = (0.0, false, false);
        while frames > 0 && !terminated && !truncated {
            frames -= 1;
            reward += self.act.bind(py).call1(&arguments)?.extract::<i64>()? as f64;
            if self.ended.bind(py).call0()?.is_truthy()? {
                (terminated, truncated) = self.flags.bind(py).call0()?.extract()?;
            }
            if let Some(before) = &mut lives {
                let now = self.lives.bind(py).call0()?.extract()?;
                terminated |= now < std::mem::replace(before, now);
            }
            if frames < kept {
                self.keep_frame(py, frames)?;
            }
        }
        let info = PyDict::new(py);
        for (key, read) in &self.info {
            info.set_item(key, read.bind(py).call0()?)?;
        }
        Ok((reward, terminated, truncated, info, frames))
    }

    fn keep_frame(&self, py: Python, slot: usize) -> PyResult<()> {
        match self.keep.bind(py).cast_exact::<Screens>() {
            Ok(screens) => screens.try_borrow_mut()?.keep(py, slot),
            Err(_) => self.keep.call1(py, (slot, py.None())).map(drop),
        }
    }
}
