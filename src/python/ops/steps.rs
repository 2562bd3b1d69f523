//! Steps from Python's arguments and back, for functions and `Pipeline` methods alike.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::error::{refuse, tuple};
use crate::frame::{MAX_CHANNELS, MAX_SIDE};
use crate::kernel::Table;
use crate::pipeline::Step;
use crate::python::arguments::{Choice, Optional, flag, integer, integer_or, integers};
use crate::python::array;
use crate::resize::{Method, Pillow};

const LINE_WIDTH: usize = 5;
const LINE_COLOR: [u8; 3] = [128, 0, 255];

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
    let [height, width] = integers("size", size, "(height, width), two integers", 1..=MAX_SIDE)?;
    Ok(Step::Resize { height, width, method: in_release(Choice::parse(method)?, pillow)? })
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
    let [rows, columns] = match step.len() {
        Ok(_) => integers("step", step, "an integer or (rows, columns), each", 1..=MAX_SIDE)?,
        Err(_) => [integer("step", step, 1..=MAX_SIDE)?; 2],
    };
    Ok(Step::Downsample { rows, columns })
}

pub fn pad([top, bottom, left, right, value]: [Optional; 5]) -> PyResult<Step> {
    let side = |name, amount| integer_or(0, name, amount, 0..=MAX_SIDE);
    Ok(Step::Pad {
        top: side("top", top)?,
        bottom: side("bottom", bottom)?,
        left: side("left", left)?,
        right: side("right", right)?,
        value: integer_or(0, "value", value, 0..=255)? as u8,
    })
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

/// Every argument of the method that makes `step`, as values that JSON can hold. This is the
/// stored form of a pipeline: a later release must still accept it.
pub fn arguments<'py>(py: Python<'py>, step: &Step) -> PyResult<Bound<'py, PyDict>> {
    let arguments = PyDict::new(py);
    macro_rules! set {
        ($($name:ident = $value:expr),*) => {{ $(arguments.set_item(stringify!($name), $value)?;)* }};
    }
    match *step {
        Step::MaxPool | Step::ChannelsFirst | Step::ToFloat => {}
        Step::Grayscale { formula, order, keep_dim } => {
            set!(formula = formula.spelling(), order = order.spelling(), keep_dim = keep_dim)
        }
        Step::Resize { height, width, method } => {
            set!(size = (height, width), method = method.spelling());
            // A stored step without it means 12, and prepared folders hold a digest of that form.
            if let Method::Pillow(_, Pillow::V13) = method {
                set!(pillow = 13)
            }
        }
        Step::Crop { top, left, height, width } => {
            set!(top = top, left = left, height = height, width = width)
        }
        Step::Downsample { rows, columns } => set!(step = (rows, columns)),
        Step::Pad { top, bottom, left, right, value } => {
            set!(top = top, bottom = bottom, left = left, right = right, value = value)
        }
        Step::NoiseLines { kind, width, color: [r, g, b] } => {
            set!(kind = kind.spelling(), width = width, color = (r, g, b))
        }
        Step::Lookup(ref table) => match table.channels() {
            None => set!(table = PyList::new(py, table.entries())?),
            Some(channels) => {
                let entries = table.entries().chunks(channels).map(|entry| PyList::new(py, entry));
                set!(table = entries.collect::<PyResult<Vec<_>>>()?);
            }
        },
    }
    Ok(arguments)
}

/// The method call that makes `step`, without the options that are at their defaults.
pub fn source(step: &Step) -> String {
    fn option<T: Choice>(choice: T) -> Option<String> {
        (choice != T::NAMES[0].1).then(|| format!("{}='{}'", T::ARGUMENT, choice.spelling()))
    }
    let number =
        |name, value: usize, default| (value != default).then(|| format!("{name}={value}"));
    let arguments = match *step {
        Step::MaxPool | Step::ChannelsFirst | Step::ToFloat => vec![],
        Step::Grayscale { formula, order, keep_dim } => {
            vec![option(formula), option(order), keep_dim.then(|| "keep_dim=True".into())]
        }
        Step::Resize { height, width, method } => {
            let old = matches!(method, Method::Pillow(_, Pillow::V12));
            vec![Some(tuple(&[height, width])), option(method), old.then(|| "pillow=12".into())]
        }
        Step::Crop { top, left, height, width } => {
            vec![Some(format!("{top}, {left}, {height}, {width}"))]
        }
        Step::Downsample { rows, columns } if rows == columns => vec![Some(rows.to_string())],
        Step::Downsample { rows, columns } => vec![Some(tuple(&[rows, columns]))],
        Step::Pad { top, bottom, left, right, value } => {
            let sides = [
                ("top", top),
                ("bottom", bottom),
                ("left", left),
                ("right", right),
                ("value", value.into()),
            ];
            sides.map(|(name, amount)| number(name, amount, 0)).into()
        }
        Step::NoiseLines { kind, width, color } => vec![
            Some(format!("'{}'", kind.spelling())),
            number("width", width, LINE_WIDTH),
            (color != LINE_COLOR).then(|| format!("color={}", tuple(&color.map(usize::from)))),
        ],
        Step::Lookup(ref table) => {
            let shape: Vec<_> = [256].into_iter().chain(table.channels()).collect();
            vec![Some(format!("<table of shape {}>", tuple(&shape)))]
        }
    };
    format!(".{}({})", step.name(), arguments.into_iter().flatten().collect::<Vec<_>>().join(", "))
}
