//! Steps from Python's arguments, for functions and `Pipeline` methods alike.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt};

use crate::error::{refuse, tuple};
use crate::frame::{MAX_CHANNELS, MAX_SIDE};
use crate::kernel::{Normalization, Table};
use crate::pipeline::{Border, Step};
use crate::python::arguments::{
    Choice, Optional, flag, integer, integer_or, integers, is_false_sequence, shown,
};
use crate::python::array;
use crate::resize::{Filter, Method, Pillow};

pub const LINE_WIDTH: usize = 5;
pub const LINE_COLOR: [u8; 3] = [128, 0, 255];
/// The default of the resizes that follow torchvision and openpi.
pub const CAMERA_METHOD: Method = Method::Pillow(Filter::Bilinear, Pillow::V13);

#[inline]
pub fn grayscale(formula: Optional, order: Optional, keep_dim: Optional) -> PyResult<Step> {
    Ok(Step::Grayscale {
        formula: Choice::parse(formula)?,
        order: Choice::parse(order)?,
        keep_dim: flag("keep_dim", keep_dim)?,
    })
}

/// `method`, with the order of passes that the argument `pillow` asks for.
#[inline]
fn in_release(method: Method, pillow: Optional) -> PyResult<Method> {
    let is_old = integer_or(13, "pillow", pillow, 12..=13)? == 12;
    Ok(method.following(if is_old { Pillow::V12 } else { Pillow::V13 }))
}

#[inline]
pub fn resize(size: &Bound<PyAny>, method: Optional, pillow: Optional) -> PyResult<Step> {
    let [height, width] = height_and_width(size)?;
    Ok(Step::Resize { height, width, method: in_release(Choice::parse(method)?, pillow)? })
}

#[inline]
fn height_and_width(size: &Bound<PyAny>) -> PyResult<[usize; 2]> {
    integers("size", size, "(height, width), two integers", 1..=MAX_SIDE)
}

fn camera_method(method: Optional, pillow: Optional) -> PyResult<Method> {
    in_release(method.map_or(Ok(CAMERA_METHOD), |_| Choice::parse(method))?, pillow)
}

pub fn resize_shorter_side(
    length: &Bound<PyAny>,
    method: Optional,
    pillow: Optional,
) -> PyResult<Step> {
    let length = integer("length", length, 1..=MAX_SIDE)?;
    Ok(Step::ResizeShorterSide { length, method: camera_method(method, pillow)? })
}

pub fn resize_with_pad(
    size: &Bound<PyAny>,
    method: Optional,
    pillow: Optional,
    value: Optional,
) -> PyResult<Step> {
    let ([height, width], method) = (height_and_width(size)?, camera_method(method, pillow)?);
    Ok(Step::ResizeWithPad { height, width, method, value: border(value)? })
}

/// Two lengths, or one for both. `wanted` describes them, for the message.
fn one_or_two(name: &str, value: &Bound<PyAny>, wanted: &str) -> PyResult<[usize; 2]> {
    match value.len() {
        Ok(_) => integers(name, value, wanted, 1..=MAX_SIDE),
        Err(_) => Ok([integer(name, value, 1..=MAX_SIDE)?; 2]),
    }
}

const CROP_SIZE: &str = "an integer or (height, width), each";

pub fn center_crop(size: &Bound<PyAny>) -> PyResult<Step> {
    let [height, width] = one_or_two("size", size, CROP_SIZE)?;
    Ok(Step::CenterCrop { height, width })
}

pub fn random_crop(size: &Bound<PyAny>) -> PyResult<Step> {
    let [height, width] = one_or_two("size", size, CROP_SIZE)?;
    Ok(Step::RandomCrop { height, width })
}

pub fn random_shift(pad: &Bound<PyAny>) -> PyResult<Step> {
    Ok(Step::RandomShift { pad: integer("pad", pad, 0..=MAX_SIDE)? })
}

pub fn crop([top, left, height, width]: [&Bound<PyAny>; 4]) -> PyResult<Step> {
    Ok(Step::Crop {
        top: integer("top", top, 0..=MAX_SIDE)?,
        left: integer("left", left, 0..=MAX_SIDE)?,
        height: integer("height", height, 1..=MAX_SIDE)?,
        width: integer("width", width, 1..=MAX_SIDE)?,
    })
}

pub fn downsample(step: &Bound<PyAny>) -> PyResult<Step> {
    let [rows, columns] = one_or_two("step", step, "an integer or (rows, columns), each")?;
    Ok(Step::Downsample { rows, columns })
}

pub fn pad([top, bottom, left, right, value]: [Optional; 5]) -> PyResult<Step> {
    let side = |name, amount| integer_or(0, name, amount, 0..=MAX_SIDE);
    Ok(Step::Pad {
        top: side("top", top)?,
        bottom: side("bottom", bottom)?,
        left: side("left", left)?,
        right: side("right", right)?,
        value: border(value)?,
    })
}

#[inline]
fn number(value: &Bound<PyAny>) -> Option<f64> {
    // Python would first make a float object of it.
    if let Ok(Ok(whole)) = value.cast_exact::<PyInt>().map(|value| value.extract::<i32>()) {
        return Some(whole.into());
    }
    value.extract().ok().filter(|_| !value.is_exact_instance_of::<PyBool>())
}

#[inline]
fn border(value: Optional) -> PyResult<Border> {
    let Some(value) = value else { return Ok(Border::default()) };
    match number(value) {
        Some(number) => Ok(Border::new(number)),
        None => refuse!(Type, "value is {}; it must be a number", shown(value)),
    }
}

/// A number, or one for each channel.
fn per_channel(name: &str, value: &Bound<PyAny>) -> PyResult<Vec<f32>> {
    let complaint = |wanted: &str| format!("{name} is {}; it must be {wanted}", shown(value));
    let numbers = match value.len() {
        Err(_) => number(value).map(|number| vec![number]),
        Ok(_) if is_false_sequence(value, usize::MAX) => None,
        Ok(len @ 1..=MAX_CHANNELS) => (0..len).map(|i| number(&value.get_item(i).ok()?)).collect(),
        Ok(_) => refuse!(Value, "{}", complaint(&format!("1 to {MAX_CHANNELS} numbers"))),
    };
    let Some(numbers) = numbers else {
        refuse!(Type, "{}", complaint("a number, or a sequence of one for each channel"));
    };
    let numbers: Vec<_> = numbers.into_iter().map(|number| number as f32).collect();
    if !numbers.iter().all(|number| number.is_finite()) {
        refuse!(Value, "{}", complaint("finite as float32"));
    }
    Ok(numbers)
}

#[inline(always)]
pub fn to_float(mean: Optional, std: Optional) -> PyResult<Step> {
    let is_plain = mean.is_none() && std.is_none();
    Ok(Step::ToFloat(if is_plain { None } else { Some(normalization(mean, std)?) }))
}

fn normalization(mean: Optional, std: Optional) -> PyResult<Normalization> {
    let means = mean.map_or(Ok(vec![0.0]), |mean| per_channel("mean", mean))?;
    let deviations = std.map_or(Ok(vec![1.0]), |std| per_channel("std", std))?;
    if let Some(std) = std.filter(|_| deviations.contains(&0.0)) {
        refuse!(Value, "std is {}; it must not be 0 as float32", shown(std));
    }
    let lens = [means.len(), deviations.len()];
    if lens[0] != lens[1] && !lens.contains(&1) {
        refuse!(
            Value,
            "mean has {} numbers and std has {}; each must have one, or one for each channel",
            lens[0],
            lens[1]
        );
    }
    let pair = |channel: usize| [means[channel % lens[0]], deviations[channel % lens[1]]];
    Ok(Normalization::new((0..lens[0].max(lens[1])).map(pair)))
}

pub fn lookup(table: &Bound<PyAny>) -> PyResult<Step> {
    let table = array::ndarray("table", table)?;
    let channels = match *table.shape() {
        [256] => None,
        [256, channels @ 1..=MAX_CHANNELS] => Some(channels),
        ref shape => refuse!(
            Value,
            "table has shape {}; it must be (256,), or (256, C) with C from 1 to {MAX_CHANNELS}",
            tuple(shape)
        ),
    };
    Ok(Step::Lookup(Table::new(array::to_bytes("table", &table)?, channels)))
}

pub fn noise_lines(kind: &Bound<PyAny>, width: Optional, color: Optional) -> PyResult<Step> {
    let rgb = |color| integers("color", color, "(red, green, blue), three integers", 0..=255);
    Ok(Step::NoiseLines {
        kind: Choice::parse(Some(kind))?,
        width: integer_or(LINE_WIDTH, "width", width, 1..=MAX_SIDE)?,
        color: color.map(rgb).transpose()?.map_or(LINE_COLOR, |rgb| rgb.map(|value| value as u8)),
    })
}
