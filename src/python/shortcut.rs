//! The private class `Shortcut`: a whole step of `AtariPreprocessing`, and of a stack over it.
//!
//! A step that ends no episode is made here, without the Python code that the emulator has just
//! pushed out of the caches.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::array::{self, NdArray};
use super::assumptions::Assumptions;
use super::repeater::Repeater;
use super::screens::{Screens, to_array};
use super::stack;

/// The stub says what each argument is.
#[pyclass(frozen, module = "framewarp._native")]
pub struct Shortcut {
    repeater: Py<Repeater>,
    screens: Py<Screens>,
    shape: Vec<usize>,
    frames: usize,
    assumptions: Assumptions,
    class: Py<PyAny>,
    step: Py<PyAny>,
    count_reward: Py<PyAny>,
    conclude: Py<PyAny>,
}

#[pymethods]
impl Shortcut {
    #[new]
    #[pyo3(signature = (*, repeater, screens, frames, assumptions, method, count_reward, conclude))]
    fn new(
        repeater: Py<Repeater>,
        screens: Bound<Screens>,
        frames: usize,
        assumptions: Assumptions,
        method: (Py<PyAny>, Py<PyAny>),
        count_reward: Py<PyAny>,
        conclude: Py<PyAny>,
    ) -> PyResult<Self> {
        let (shape, (class, step)) = (screens.try_borrow()?.shape().to_vec(), method);
        let screens = screens.unbind();
        Ok(Self {
            repeater,
            screens,
            shape,
            frames,
            assumptions,
            class,
            step,
            count_reward,
            conclude,
        })
    }

    /// What the wrapper's `step` returns; with a `ring`, its observation goes through `push_frame`.
    ///
    /// It does nothing and returns None unless the assumptions hold and the ring fits.
    #[pyo3(signature = (action, ring = None, slot = 0, /))]
    fn step<'py>(
        &self,
        action: &Bound<'py, PyAny>,
        ring: Option<&NdArray<'py>>,
        slot: usize,
    ) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let (py, repeater) = (action.py(), self.repeater.get());
        let applies = self.assumptions.hold(py)?
            && repeater.assumptions.hold(py)?
            && self.class.bind(py).getattr(intern!(py, "step"))?.is(&self.step)
            && ring.is_none_or(|ring| stack::fits(ring, 0, slot, &self.shape));
        if !applies {
            return Ok(None);
        }
        let (total, terminated, truncated, info, unplayed) =
            repeater.repeat(action, self.frames, 2, None)?;
        if !terminated && !truncated {
            let observation =
                self.screens.try_borrow_mut(py)?.with_observation(py, |image| match ring {
                    Some(ring) => stack::push_bytes(ring, slot, image),
                    None => to_array(py, &self.shape, image),
                })?;
            if let Some(observation) = observation {
                let mut reward = PyFloat::new(py, total).into_any();
                if total != 0.0 {
                    reward = self.count_reward.bind(py).call1((reward,))?;
                }
                return (observation, reward, false, false, info).into_pyobject(py).map(Some);
            }
        }
        let stepped =
            self.conclude.bind(py).call1((total, terminated, truncated, info, unplayed))?;
        let mut stepped: Vec<Bound<PyAny>> = stepped.extract()?;
        if let (Some(ring), Some(observation)) = (ring, stepped.first_mut()) {
            let image: Vec<u8> = array::to_bytes("observation", observation.cast()?)?;
            *observation = stack::push_bytes(ring, slot, &image)?.into_any();
        }
        PyTuple::new(py, stepped).map(Some)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        let Self { repeater, screens, class, step, count_reward, conclude, .. } = self;
        let objects = [repeater.as_any(), screens.as_any(), class, step, count_reward, conclude];
        objects
            .into_iter()
            .chain(self.assumptions.objects())
            .try_for_each(|object| visit.call(object))
    }
}
