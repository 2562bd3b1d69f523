//! Steps back to Python: as their stored form, and as the source that makes them.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use super::steps::{CAMERA_METHOD, LINE_COLOR, LINE_WIDTH};
use crate::error::tuple;
use crate::pipeline::{Border, Step};
use crate::python::arguments::Choice;
use crate::resize::{Method, Pillow};

fn number(py: Python, value: Border) -> PyResult<Py<PyAny>> {
    value.as_integer().map_or_else(|| value.value().into_py_any(py), |whole| whole.into_py_any(py))
}

fn release(method: Method) -> usize {
    if matches!(method, Method::Pillow(_, Pillow::V12)) { 12 } else { 13 }
}

/// Every argument of the method that makes `step`, as values that JSON can hold. This is the
/// stored form of a pipeline: a later release must still accept it.
pub fn arguments<'py>(py: Python<'py>, step: &Step) -> PyResult<Bound<'py, PyDict>> {
    let arguments = PyDict::new(py);
    macro_rules! set {
        ($($name:ident = $value:expr),*) => {{ $(arguments.set_item(stringify!($name), $value)?;)* }};
    }
    match *step {
        Step::MaxPool | Step::ChannelsFirst | Step::ToFloat(None) => {}
        Step::ToFloat(Some(ref normalization)) => {
            let (means, deviations): (Vec<_>, Vec<_>) =
                normalization.pairs().map(<(f32, f32)>::from).unzip();
            set!(mean = means, std = deviations)
        }
        Step::ResizeShorterSide { length, method } => {
            set!(length = length, method = method.spelling(), pillow = release(method))
        }
        Step::ResizeWithPad { height, width, method, value } => {
            set!(size = (height, width), method = method.spelling());
            set!(pillow = release(method), value = number(py, value)?)
        }
        Step::CenterCrop { height, width } | Step::RandomCrop { height, width } => {
            set!(size = (height, width))
        }
        Step::RandomShift { pad } => set!(pad = pad),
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
            set!(top = top, bottom = bottom, left = left, right = right, value = number(py, value)?)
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
    let border = |value| (value != Border::default()).then(|| format!("value={value}"));
    let camera = |method: Method| {
        let name = method.spelling();
        (name != CAMERA_METHOD.spelling()).then(|| format!("method='{name}'"))
    };
    let pillow = |method| number("pillow", release(method), 13);
    let arguments = match *step {
        Step::MaxPool | Step::ChannelsFirst | Step::ToFloat(None) => vec![],
        Step::ToFloat(Some(ref normalization)) => {
            let option = |(which, name): (usize, &str)| {
                let all = normalization.pairs().map(|pair| format!("{:?}", pair[which]));
                let all = all.collect::<Vec<_>>().join(", ");
                Some(match normalization.channels() {
                    Some(_) => format!("{name}=({all})"),
                    None => format!("{name}={all}"),
                })
            };
            ["mean", "std"].into_iter().enumerate().map(option).collect()
        }
        Step::ResizeShorterSide { length, method } => {
            vec![Some(length.to_string()), camera(method), pillow(method)]
        }
        Step::ResizeWithPad { height, width, method, value } => {
            vec![Some(tuple(&[height, width])), camera(method), pillow(method), border(value)]
        }
        Step::CenterCrop { height, width } | Step::RandomCrop { height, width } => {
            vec![Some(tuple(&[height, width]))]
        }
        Step::RandomShift { pad } => vec![Some(pad.to_string())],
        Step::Grayscale { formula, order, keep_dim } => {
            vec![option(formula), option(order), keep_dim.then(|| "keep_dim=True".into())]
        }
        Step::Resize { height, width, method } => {
            vec![Some(tuple(&[height, width])), option(method), pillow(method)]
        }
        Step::Crop { top, left, height, width } => {
            vec![Some(format!("{top}, {left}, {height}, {width}"))]
        }
        Step::Downsample { rows, columns } if rows == columns => vec![Some(rows.to_string())],
        Step::Downsample { rows, columns } => vec![Some(tuple(&[rows, columns]))],
        Step::Pad { top, bottom, left, right, value } => {
            let sides = [("top", top), ("bottom", bottom), ("left", left), ("right", right)];
            let sides = sides.map(|(name, amount)| number(name, amount, 0));
            sides.into_iter().chain([border(value)]).collect()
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
