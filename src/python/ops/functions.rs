//! The functions of `framewarp`. Each is one step.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;
use pyo3::types::{PySlice, PyTuple};

use super::run::{Options, run};
use super::steps;
use crate::frame::{Array, Dtype, Layout};
use crate::pipeline::{Call, FrameShape, Plans, Step};
use crate::python::arguments::{self, Optional};
use crate::python::array;

type Object<'py> = Bound<'py, PyAny>;

static PLANS: Plans = Plans::new();

#[inline]
fn on_frames<'py>(
    step: Step,
    frames: &Object<'py>,
    layout: Optional,
    options: Options<'_, 'py>,
) -> PyResult<Object<'py>> {
    let (layout, frames) = (arguments::layout(layout)?, array::ndarray("frames", frames)?);
    let (inputs, steps) = ([array::outline("frames", &frames, |dtype| step.takes(dtype))?], [step]);
    run(&Call::new(&steps, &inputs, layout)?, [&frames], &PLANS, options)
}

#[inline]
fn on_elements<'py>(
    step: &Step,
    frames: &Object<'py>,
    out: Optional<'_, 'py>,
) -> PyResult<Object<'py>> {
    let frames = array::ndarray("frames", frames)?;
    let inputs = [array::outline("frames", &frames, |dtype| step.takes(dtype))?];
    run(&Call::elementwise(step, &inputs)?, [&frames], &PLANS, into(out))
}

fn into<'a, 'py>(out: Optional<'a, 'py>) -> Options<'a, 'py> {
    Options { out, ..Options::default() }
}

/// The NumPy view that a crop or a downsample amounts to.
fn sliced<'py>(step: &Step, frames: &Object<'py>, layout: Optional) -> PyResult<Object<'py>> {
    let (py, layout) = (frames.py(), arguments::layout(layout)?);
    let frames = array::ndarray("frames", frames)?;
    let (_, before) = FrameShape::of(frames.shape(), layout, Dtype::U8)?;
    let after = before.after(step)?;
    let (starts, steps) = match *step {
        Step::Crop { top, left, .. } => ([top, left], [1, 1]),
        Step::CenterCrop { .. } => (before.center(after.size()), [1, 1]),
        Step::Downsample { rows, columns } => ([0, 0], [rows, columns]),
        _ => unreachable!("only these are views"),
    };
    let mut index = vec![py.Ellipsis().into_bound(py)];
    for ((start, step), count) in starts.into_iter().zip(steps).zip([after.height, after.width]) {
        index.push(
            PySlice::new(py, start as isize, (start + count * step) as isize, step as isize)
                .into_any(),
        );
    }
    if before.layout == Layout::Hwc {
        index.push(PySlice::full(py).into_any());
    }
    frames.get_item(PyTuple::new(py, index)?)
}

/// Turn RGB or RGBA frames gray. The default is `cv2.cvtColor`'s formula; alpha is ignored.
///
/// `formula="gymnasium"` is that of Gymnasium's `GrayscaleObservation`. `"float32"` truncates
/// 0.299 R + 0.587 G + 0.114 B, and `"dreamer"` does so in float64, as DreamerV3 does. The channel
/// axis is dropped unless `keep_dim` is set.
#[pyfunction]
#[pyo3(
    signature = (frames, *, formula=None, order=None, keep_dim=None, layout=None, out=None),
    text_signature = "(frames, *, formula='opencv', order='rgb', keep_dim=False, layout=None, out=None)"
)]
pub fn grayscale<'py>(
    frames: &Object<'py>,
    formula: Optional,
    order: Optional,
    keep_dim: Optional,
    layout: Optional,
    out: Optional<'_, 'py>,
) -> PyResult<Object<'py>> {
    on_frames(steps::grayscale(formula, order, keep_dim)?, frames, layout, into(out))
}

/// The larger of each pair of bytes in two arrays of the same shape, as `np.maximum` gives.
#[pyfunction]
#[pyo3(signature = (a, b, *, out=None))]
pub fn max_pool<'py>(
    a: &Object<'py>,
    b: &Object<'py>,
    out: Optional<'_, 'py>,
) -> PyResult<Object<'py>> {
    let (a, b) = (array::ndarray("a", a)?, array::ndarray("b", b)?);
    array::check_bytes("a", &a)?;
    array::check_bytes("b", &b)?;
    let inputs = [Array::blank(a.shape(), Dtype::U8), Array::blank(b.shape(), Dtype::U8)];
    run(&Call::elementwise(&Step::MaxPool, &inputs)?, [&a, &b], &PLANS, into(out))
}

/// Resize to `size`, which is (height, width), with the bytes of `cv2.resize` on x86-64.
///
/// `method` is `"area"`, `"linear"` or `"nearest"`; or `"pillow_bilinear"`, `"pillow_bicubic"` or
/// `"pillow_lanczos"`, which give the bytes of Pillow 13 instead. With `pillow=12` they give those
/// of earlier releases, which differ where a frame loses far more rows than columns.
#[pyfunction]
#[pyo3(
    signature = (frames, size, *, method=None, pillow=None, layout=None, out=None),
    text_signature = "(frames, size, *, method='area', pillow=13, layout=None, out=None)"
)]
pub fn resize<'py>(
    frames: &Object<'py>,
    size: &Object<'py>,
    method: Optional,
    pillow: Optional,
    layout: Optional,
    out: Optional<'_, 'py>,
) -> PyResult<Object<'py>> {
    on_frames(steps::resize(size, method, pillow)?, frames, layout, into(out))
}

/// Resize so that the shorter side is `length`, as torchvision's `Resize(length)` of a Pillow image.
///
/// The longer side keeps the proportion, rounded down. `method` and `pillow` are those of `resize`.
#[pyfunction]
#[pyo3(
    signature = (frames, length, *, method=None, pillow=None, layout=None, out=None),
    text_signature = "(frames, length, *, method='pillow_bilinear', pillow=13, layout=None, out=None)"
)]
pub fn resize_shorter_side<'py>(
    frames: &Object<'py>,
    length: &Object<'py>,
    method: Optional,
    pillow: Optional,
    layout: Optional,
    out: Optional<'_, 'py>,
) -> PyResult<Object<'py>> {
    on_frames(steps::resize_shorter_side(length, method, pillow)?, frames, layout, into(out))
}

/// Fit each frame into `size` without distortion, amid a border of `value`, as openpi's client does.
///
/// An odd row or column of border goes below or to the right. `method` and `pillow` are those of
/// `resize`.
#[pyfunction]
#[pyo3(
    signature = (frames, size, *, method=None, pillow=None, value=None, layout=None, out=None),
    text_signature = "(frames, size, *, method='pillow_bilinear', pillow=13, value=0, layout=None, out=None)"
)]
pub fn resize_with_pad<'py>(
    frames: &Object<'py>,
    size: &Object<'py>,
    method: Optional,
    pillow: Optional,
    value: Optional,
    layout: Optional,
    out: Optional<'_, 'py>,
) -> PyResult<Object<'py>> {
    on_frames(steps::resize_with_pad(size, method, pillow, value)?, frames, layout, into(out))
}

/// A view of a rectangle of each frame. It must lie inside the frame.
#[pyfunction]
#[pyo3(signature = (frames, top, left, height, width, *, layout=None))]
pub fn crop<'py>(
    frames: &Object<'py>,
    top: &Object<'py>,
    left: &Object<'py>,
    height: &Object<'py>,
    width: &Object<'py>,
    layout: Optional,
) -> PyResult<Object<'py>> {
    sliced(&steps::crop([top, left, height, width])?, frames, layout)
}

/// A view of the middle of each frame, as torchvision's `CenterCrop`. It must fit into the frame.
///
/// `size` is (height, width), or one integer for both.
#[pyfunction]
#[pyo3(signature = (frames, size, *, layout=None))]
pub fn center_crop<'py>(
    frames: &Object<'py>,
    size: &Object<'py>,
    layout: Optional,
) -> PyResult<Object<'py>> {
    sliced(&steps::center_crop(size)?, frames, layout)
}

/// A copy of a rectangle of `size`, whose place is drawn for each frame.
///
/// `size` is (height, width), or one integer for both. `rng` is a `RandomState`, or whatever
/// `np.random.default_rng` takes.
#[pyfunction]
#[pyo3(signature = (frames, size, *, rng=None, layout=None, out=None))]
pub fn random_crop<'py>(
    frames: &Object<'py>,
    size: &Object<'py>,
    rng: Optional<'_, 'py>,
    layout: Optional,
    out: Optional<'_, 'py>,
) -> PyResult<Object<'py>> {
    on_frames(steps::random_crop(size)?, frames, layout, Options { rng, ..into(out) })
}

/// Move each frame by up to `pad` pixels on each axis, and repeat its edge into the gap, as DrQ does.
///
/// A frame's channels move together, so pass a stack of frames with `layout="CHW"`. `rng` is a
/// `RandomState`, or whatever `np.random.default_rng` takes.
#[pyfunction]
#[pyo3(signature = (frames, pad, *, rng=None, layout=None, out=None))]
pub fn random_shift<'py>(
    frames: &Object<'py>,
    pad: &Object<'py>,
    rng: Optional<'_, 'py>,
    layout: Optional,
    out: Optional<'_, 'py>,
) -> PyResult<Object<'py>> {
    on_frames(steps::random_shift(pad)?, frames, layout, Options { rng, ..into(out) })
}

/// A view of every `step`th row and column, from the first. `step` may be (rows, columns).
#[pyfunction]
#[pyo3(signature = (frames, step, *, layout=None))]
pub fn downsample<'py>(
    frames: &Object<'py>,
    step: &Object<'py>,
    layout: Optional,
) -> PyResult<Object<'py>> {
    sliced(&steps::downsample(step)?, frames, layout)
}

/// Add a border in which every channel is `value`, which the frames' dtype must be able to hold.
#[pyfunction]
#[pyo3(
    signature = (frames, *, top=None, bottom=None, left=None, right=None, value=None, layout=None, out=None),
    text_signature = "(frames, *, top=0, bottom=0, left=0, right=0, value=0, layout=None, out=None)"
)]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub fn pad<'py>(
    frames: &Object<'py>,
    top: Optional<'_, 'py>,
    bottom: Optional<'_, 'py>,
    left: Optional<'_, 'py>,
    right: Optional<'_, 'py>,
    value: Optional<'_, 'py>,
    layout: Optional,
    out: Optional<'_, 'py>,
) -> PyResult<Object<'py>> {
    on_frames(steps::pad([top, bottom, left, right, value])?, frames, layout, into(out))
}

/// `table[frames]`, for a uint8 table of shape (256,) or (256, C).
#[pyfunction]
#[pyo3(signature = (frames, table, *, out=None))]
pub fn lookup<'py>(
    frames: &Object<'py>,
    table: &Object<'py>,
    out: Optional<'_, 'py>,
) -> PyResult<Object<'py>> {
    on_elements(&steps::lookup(table)?, frames, out)
}

/// Paint distractor lines on a copy of each uint8 or float32 frame, each frame with its own draws.
///
/// `kind` is `"vertical"`, `"horizontal"`, `"both"` or `"none"`. `rng` is a `RandomState`, or
/// whatever `np.random.default_rng` takes.
#[pyfunction]
#[pyo3(
    signature = (frames, kind, *, rng=None, width=None, color=None, layout=None, out=None),
    text_signature = "(frames, kind, *, rng=None, width=5, color=(128, 0, 255), layout=None, out=None)"
)]
pub fn noise_lines<'py>(
    frames: &Object<'py>,
    kind: &Object<'py>,
    rng: Optional<'_, 'py>,
    width: Optional,
    color: Optional,
    layout: Optional,
    out: Optional<'_, 'py>,
) -> PyResult<Object<'py>> {
    on_frames(steps::noise_lines(kind, width, color)?, frames, layout, Options { rng, ..into(out) })
}

/// The bytes as float32, divided by 255; then less `mean`, and divided by `std`.
///
/// Each of those is a number, or one for each channel. The floats are those of torchvision's
/// `ToTensor` and `Normalize`, but the layout stays.
#[pyfunction]
#[pyo3(signature = (frames, *, mean=None, std=None, layout=None, out=None))]
pub fn to_float<'py>(
    frames: &Object<'py>,
    mean: Optional,
    std: Optional,
    layout: Optional,
    out: Optional<'_, 'py>,
) -> PyResult<Object<'py>> {
    let step = steps::to_float(mean, std)?;
    if layout.is_none() && step.is_elementwise() {
        return on_elements(&step, frames, out);
    }
    on_frames(step, frames, layout, into(out))
}
