//! Python arguments to numbers and options, with messages that name the argument.

use std::ops::RangeInclusive;

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyDict, PyString, PyTuple};

use crate::error::refuse;
use crate::frame::Layout;
use crate::kernel::{Formula, Order};
use crate::pipeline::Lines;
use crate::resize::{Filter, Method, Pillow};

/// An argument that may have been left out.
pub type Optional<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// The start of a value's `repr`, for a message.
pub fn shown(value: &Bound<PyAny>) -> String {
    let text = format!("{value:?}");
    text.char_indices()
        .nth(80)
        .map_or_else(|| text.clone(), |(end, _)| format!("{}...", &text[..end]))
}

/// An option that Python spells as one of a few strings.
pub trait Choice: Copy + PartialEq + 'static {
    const ARGUMENT: &str;
    /// The first is the default.
    const NAMES: &[(&str, Self)];

    #[inline(always)]
    fn parse(value: Optional) -> PyResult<Self> {
        let Some(value) = value else { return Ok(Self::NAMES[0].1) };
        let text = value.cast::<PyString>().ok().and_then(|text| text.to_str().ok());
        if let Some(&(_, choice)) = Self::NAMES.iter().find(|&&(name, _)| Some(name) == text) {
            return Ok(choice);
        }
        let names: Vec<_> = Self::NAMES.iter().map(|(name, _)| format!("'{name}'")).collect();
        refuse!(
            Value,
            "{} is {}; it must be one of {}",
            Self::ARGUMENT,
            shown(value),
            names.join(", ")
        )
    }

    fn spelling(self) -> &'static str {
        Self::NAMES.iter().find(|(_, choice)| *choice == self).expect("every choice has a name").0
    }
}

impl Choice for Formula {
    const ARGUMENT: &str = "formula";
    const NAMES: &[(&str, Self)] = &[
        ("opencv", Self::OpenCv),
        ("gymnasium", Self::Gymnasium),
        ("float32", Self::Float32),
        ("dreamer", Self::Dreamer),
    ];
}

impl Choice for Order {
    const ARGUMENT: &str = "order";
    const NAMES: &[(&str, Self)] = &[("rgb", Self::Rgb), ("bgr", Self::Bgr)];
}

impl Choice for Method {
    const ARGUMENT: &str = "method";
    const NAMES: &[(&str, Self)] = &[
        ("area", Self::Area),
        ("linear", Self::Linear),
        ("nearest", Self::Nearest),
        ("pillow_bilinear", Self::Pillow(Filter::Bilinear, Pillow::V13)),
        ("pillow_bicubic", Self::Pillow(Filter::Bicubic, Pillow::V13)),
        ("pillow_lanczos", Self::Pillow(Filter::Lanczos, Pillow::V13)),
    ];

    fn spelling(self) -> &'static str {
        let named = self.following(Pillow::V13);
        Self::NAMES.iter().find(|(_, method)| *method == named).expect("every method has a name").0
    }
}

impl Choice for Lines {
    const ARGUMENT: &str = "kind";
    const NAMES: &[(&str, Self)] = &[
        ("vertical", Self::Vertical),
        ("horizontal", Self::Horizontal),
        ("both", Self::Both),
        ("none", Self::None),
    ];
}

impl Choice for Layout {
    const ARGUMENT: &str = "layout";
    const NAMES: &[(&str, Self)] = &[("HW", Self::Hw), ("HWC", Self::Hwc), ("CHW", Self::Chw)];
}

#[inline(always)]
pub fn layout(value: Optional) -> PyResult<Option<Layout>> {
    value.map(|value| Layout::parse(Some(value))).transpose()
}

pub fn flag(name: &str, value: Optional) -> PyResult<bool> {
    let Some(value) = value else { return Ok(false) };
    match value.extract() {
        Ok(flag) => Ok(flag),
        Err(_) => refuse!(Type, "{name} is {}; it must be True or False", shown(value)),
    }
}

enum Fault {
    NotInteger,
    OutOfRange,
}

#[inline(always)]
fn bounded(value: &Bound<PyAny>, range: &RangeInclusive<usize>) -> Result<usize, Fault> {
    match value.extract::<isize>() {
        _ if value.is_exact_instance_of::<PyBool>() => Err(Fault::NotInteger),
        Ok(number) => {
            usize::try_from(number).ok().filter(|n| range.contains(n)).ok_or(Fault::OutOfRange)
        }
        Err(error) if error.is_instance_of::<PyOverflowError>(value.py()) => Err(Fault::OutOfRange),
        Err(_) => Err(Fault::NotInteger),
    }
}

#[cold]
fn complain<T>(
    fault: Fault,
    name: &str,
    value: &Bound<PyAny>,
    wanted: &str,
    range: &RangeInclusive<usize>,
) -> PyResult<T> {
    let limits = match (range.start(), range.end()) {
        (low, &usize::MAX) => format!("of at least {low}"),
        (low, high) => format!("from {low} to {high}"),
    };
    let message = format!("{name} is {}; it must be {wanted} {limits}", shown(value));
    match fault {
        Fault::NotInteger => refuse!(Type, "{message}"),
        Fault::OutOfRange => refuse!(Value, "{message}"),
    }
}

#[inline(always)]
pub fn integer(name: &str, value: &Bound<PyAny>, range: RangeInclusive<usize>) -> PyResult<usize> {
    bounded(value, &range).or_else(|fault| complain(fault, name, value, "an integer", &range))
}

#[inline(always)]
pub fn integer_or(
    default: usize,
    name: &str,
    value: Optional,
    range: RangeInclusive<usize>,
) -> PyResult<usize> {
    value.map_or(Ok(default), |value| integer(name, value, range))
}

/// Whether `value` has a length and items, yet cannot be meant as numbers up to `most`.
/// Bytes can be a colour, but not a size.
#[inline(always)]
pub fn is_false_sequence(value: &Bound<PyAny>, most: usize) -> bool {
    let is_bytes = || value.is_instance_of::<PyBytes>() || value.is_instance_of::<PyByteArray>();
    !value.is_exact_instance_of::<PyTuple>()
        && (value.is_instance_of::<PyString>()
            || value.is_instance_of::<PyDict>()
            || most > u8::MAX.into() && is_bytes())
}

/// A sequence of exactly `N` integers. `wanted` describes it, for the message.
#[inline(always)]
pub fn integers<const N: usize>(
    name: &str,
    value: &Bound<PyAny>,
    wanted: &str,
    range: RangeInclusive<usize>,
) -> PyResult<[usize; N]> {
    let read = || {
        if is_false_sequence(value, *range.end()) {
            return Err(Fault::NotInteger);
        }
        if value.len().map_err(|_| Fault::NotInteger)? != N {
            return Err(Fault::OutOfRange);
        }
        let mut numbers = [0; N];
        for (i, number) in numbers.iter_mut().enumerate() {
            let item = value
                .cast::<PyTuple>()
                .map_or_else(|_| value.get_item(i), |tuple| tuple.get_item(i));
            *number = bounded(&item.map_err(|_| Fault::NotInteger)?, &range)?;
        }
        Ok(numbers)
    };
    read().or_else(|fault| complain(fault, name, value, wanted, &range))
}
