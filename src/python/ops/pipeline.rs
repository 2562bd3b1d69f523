//! The class `framewarp.Pipeline`.

use std::hash::{Hash, Hasher};

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::run::{Options, run};
use super::{steps, stored};
use crate::error::refuse;
use crate::frame::Dtype;
use crate::pipeline::{Call, Effect, Outcome, Plans, Step, check_next};
use crate::python::arguments::{self, Optional, integer, integer_or};
use crate::python::array;

type Object<'py> = Bound<'py, PyAny>;

pub const MAX_THREADS: usize = 1024;
/// NumPy's own limit.
const MAX_AXES: usize = 64;

/// A chain of steps that runs in one native call, with the result of the functions one by one.
///
/// It is immutable: each method returns a new Pipeline with one more step. Call it as
/// `pipeline(frames, layout=None, out=None, rng=None, threads=1)`, or with two arrays of frames
/// if it has `max_pool()`. Many threads may call it at once.
#[pyclass(frozen, eq, hash, module = "framewarp")]
#[derive(Default)]
pub struct Pipeline {
    pub steps: Vec<Step>,
    pub plans: Plans,
}

impl PartialEq for Pipeline {
    fn eq(&self, other: &Self) -> bool {
        self.steps == other.steps
    }
}

impl Hash for Pipeline {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.steps.hash(state);
    }
}

impl Pipeline {
    fn then(&self, step: Step) -> PyResult<Self> {
        check_next(&self.steps, &step)?;
        Ok(Self { steps: [&self.steps[..], &[step]].concat(), plans: Plans::new() })
    }

    fn takes(&self, dtype: Dtype) -> bool {
        self.steps.iter().all(|step| step.takes(dtype))
    }
}

#[pymethods]
impl Pipeline {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Add `framewarp.grayscale`.
    #[pyo3(
        signature = (*, formula=None, order=None, keep_dim=None),
        text_signature = "($self, *, formula='opencv', order='rgb', keep_dim=False)"
    )]
    fn grayscale(&self, formula: Optional, order: Optional, keep_dim: Optional) -> PyResult<Self> {
        self.then(steps::grayscale(formula, order, keep_dim)?)
    }

    /// Add `framewarp.max_pool`. The Pipeline then takes two inputs; earlier steps apply to each.
    fn max_pool(&self) -> PyResult<Self> {
        self.then(Step::MaxPool)
    }

    /// Add `framewarp.resize`.
    #[pyo3(
        signature = (size, *, method=None, pillow=None),
        text_signature = "($self, size, *, method='area', pillow=13)"
    )]
    fn resize(&self, size: &Object, method: Optional, pillow: Optional) -> PyResult<Self> {
        self.then(steps::resize(size, method, pillow)?)
    }

    /// Add `framewarp.resize_shorter_side`.
    #[pyo3(
        signature = (length, *, method=None, pillow=None),
        text_signature = "($self, length, *, method='pillow_bilinear', pillow=13)"
    )]
    fn resize_shorter_side(
        &self,
        length: &Object,
        method: Optional,
        pillow: Optional,
    ) -> PyResult<Self> {
        self.then(steps::resize_shorter_side(length, method, pillow)?)
    }

    /// Add `framewarp.resize_with_pad`.
    #[pyo3(
        signature = (size, *, method=None, pillow=None, value=None),
        text_signature = "($self, size, *, method='pillow_bilinear', pillow=13, value=0)"
    )]
    fn resize_with_pad(
        &self,
        size: &Object,
        method: Optional,
        pillow: Optional,
        value: Optional,
    ) -> PyResult<Self> {
        self.then(steps::resize_with_pad(size, method, pillow, value)?)
    }

    /// Add `framewarp.crop`.
    fn crop<'py>(
        &self,
        top: &Object<'py>,
        left: &Object<'py>,
        height: &Object<'py>,
        width: &Object<'py>,
    ) -> PyResult<Self> {
        self.then(steps::crop([top, left, height, width])?)
    }

    /// Add `framewarp.center_crop`.
    fn center_crop(&self, size: &Object) -> PyResult<Self> {
        self.then(steps::center_crop(size)?)
    }

    /// Add `framewarp.random_crop`. The call's `rng` places the rectangles.
    fn random_crop(&self, size: &Object) -> PyResult<Self> {
        self.then(steps::random_crop(size)?)
    }

    /// Add `framewarp.random_shift`. The call's `rng` draws the shifts.
    fn random_shift(&self, pad: &Object) -> PyResult<Self> {
        self.then(steps::random_shift(pad)?)
    }

    /// Add `framewarp.downsample`.
    fn downsample(&self, step: &Object) -> PyResult<Self> {
        self.then(steps::downsample(step)?)
    }

    /// Add `framewarp.pad`.
    #[pyo3(
        signature = (*, top=None, bottom=None, left=None, right=None, value=None),
        text_signature = "($self, *, top=0, bottom=0, left=0, right=0, value=0)"
    )]
    fn pad<'py>(
        &self,
        top: Optional<'_, 'py>,
        bottom: Optional<'_, 'py>,
        left: Optional<'_, 'py>,
        right: Optional<'_, 'py>,
        value: Optional<'_, 'py>,
    ) -> PyResult<Self> {
        self.then(steps::pad([top, bottom, left, right, value])?)
    }

    /// Add `framewarp.lookup`, with a copy of `table`. A (256, C) table turns one channel into C.
    fn lookup(&self, table: &Object) -> PyResult<Self> {
        self.then(steps::lookup(table)?)
    }

    /// Add `framewarp.noise_lines`. The call's `rng` places the lines.
    #[pyo3(
        signature = (kind, *, width=None, color=None),
        text_signature = "($self, kind, *, width=5, color=(128, 0, 255))"
    )]
    fn noise_lines(&self, kind: &Object, width: Optional, color: Optional) -> PyResult<Self> {
        self.then(steps::noise_lines(kind, width, color)?)
    }

    /// Make the result CHW. A frame without a channel axis gets one of length 1.
    fn channels_first(&self) -> PyResult<Self> {
        self.then(Step::ChannelsFirst)
    }

    /// Add `framewarp.to_float`. Only noise lines and steps that move pixels may follow.
    #[pyo3(signature = (*, mean=None, std=None))]
    fn to_float(&self, mean: Optional, std: Optional) -> PyResult<Self> {
        self.then(steps::to_float(mean, std)?)
    }

    /// The shape of the result for an input of `shape` and `dtype`, which is uint8 unless given.
    /// It raises what such a call would.
    #[pyo3(signature = (shape, *, layout=None, dtype=None))]
    fn output_shape<'py>(
        &self,
        shape: &Object<'py>,
        layout: Optional,
        dtype: Optional<'_, 'py>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let few = !arguments::is_false_sequence(shape, usize::MAX)
            && shape.len().is_ok_and(|axes| axes <= MAX_AXES);
        let Some(Ok(lens)) = few.then(|| shape.extract::<Vec<Object>>()) else {
            refuse!(
                Type,
                "shape is {}; it must be a sequence of at most {MAX_AXES} integers",
                arguments::shown(shape)
            );
        };
        let lens = lens
            .iter()
            .map(|len| integer("a length in shape", len, 0..=usize::MAX))
            .collect::<PyResult<Vec<_>>>()?;
        let dtype = match dtype.map(|dtype| PyArrayDescr::new(shape.py(), dtype)).transpose()? {
            Some(given) => array::described(&given).ok_or_else(|| {
                array::wrong_dtype("the input", &given, &|dtype| self.takes(dtype))
            })?,
            None => Dtype::U8,
        };
        let result = Outcome::of(&self.steps, &lens, arguments::layout(layout)?, dtype)?;
        PyTuple::new(shape.py(), result.shape)
    }

    #[pyo3(signature = (frames, other=None, /, *, layout=None, out=None, rng=None, threads=None))]
    fn __call__<'py>(
        &self,
        frames: &Object<'py>,
        other: Optional<'_, 'py>,
        layout: Optional,
        out: Optional<'_, 'py>,
        rng: Optional<'_, 'py>,
        threads: Optional,
    ) -> PyResult<Object<'py>> {
        let options =
            Options { out, rng, threads: integer_or(1, "threads", threads, 1..=MAX_THREADS)? };
        let (layout, wanted) = (arguments::layout(layout)?, |dtype| self.takes(dtype));
        let first = array::ndarray("frames", frames)?;
        let outline = array::outline("frames", &first, wanted)?;
        let Some(other) = other else {
            return run(
                &Call::new(&self.steps, &[outline], layout)?,
                [&first],
                &self.plans,
                options,
            );
        };
        let second = array::ndarray("the second frames", other)?;
        let outlines = [outline, array::outline("the second frames", &second, wanted)?];
        run(&Call::new(&self.steps, &outlines, layout)?, [&first, &second], &self.plans, options)
    }

    fn __repr__(&self) -> String {
        self.steps.iter().fold("Pipeline()".into(), |text, step| text + &stored::source(step))
    }

    /// Whether a call takes two inputs.
    #[getter]
    fn _pools(&self) -> bool {
        self.steps.contains(&Step::MaxPool)
    }

    /// Whether a step takes an `rng`, even noise lines of the kind "none".
    #[getter]
    fn _has_random_step(&self) -> bool {
        self.steps.iter().any(Step::is_random)
    }

    /// Whether the result depends on `rng`.
    #[getter]
    fn _depends_on_rng(&self) -> bool {
        self.steps.iter().any(|step| !step.drawn_axes().is_empty())
    }

    /// Whether each value of the result is one of the input's, and always from the same place.
    #[getter]
    fn _only_moves_values(&self) -> bool {
        self.steps.iter().all(|step| step.effect() == Effect::Moves && !step.is_random())
    }

    /// Each step's method name and arguments; `framewarp._steps.rebuild` is the inverse.
    fn _steps<'py>(&self, py: Python<'py>) -> PyResult<Vec<(&'static str, Bound<'py, PyDict>)>> {
        self.steps.iter().map(|step| Ok((step.name(), stored::arguments(py, step)?))).collect()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        (py.import("framewarp._steps")?.getattr("rebuild")?, (self._steps(py)?,)).into_pyobject(py)
    }
}
