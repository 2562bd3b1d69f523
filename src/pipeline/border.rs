//! The value of a border, which is known before the dtype that it will have.

use std::fmt;

use crate::error::{Result, refuse};
use crate::frame::{Dtype, RowsMut};

/// Any number. It is kept as the bits of an f64, which can be compared and hashed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Border(u64);

impl Border {
    pub fn new(value: f64) -> Self {
        Self(if value.is_nan() { f64::NAN } else { value }.to_bits())
    }

    pub fn value(self) -> f64 {
        f64::from_bits(self.0)
    }

    /// The value as an integer, if that loses nothing, not even the sign of a zero.
    pub fn as_integer(self) -> Option<i32> {
        Some(self.value() as i32).filter(|&whole| Self::new(whole.into()) == self)
    }

    /// Refuses a value that `dtype` cannot hold. A float may be rounded.
    #[inline(always)]
    pub(super) fn check(self, dtype: Dtype) -> Result<()> {
        let is_byte = f64::from(self.value() as u8) == self.value();
        if is_byte { Ok(()) } else { self.check_range(dtype) }
    }

    fn check_range(self, dtype: Dtype) -> Result<()> {
        let (value, name) = (self.value(), dtype.name());
        let (low, high, is_float): (f64, f64, _) = match dtype {
            Dtype::U8 => (0.0, u8::MAX.into(), false),
            Dtype::U16 => (0.0, u16::MAX.into(), false),
            Dtype::I16 => (i16::MIN.into(), i16::MAX.into(), false),
            Dtype::F16 => (-65504.0, 65504.0, true),
            Dtype::F32 => (f32::MIN.into(), f32::MAX.into(), true),
        };
        if !is_float && value as i64 as f64 != value {
            refuse!(Type, "value is {self}; for {name} it must be an integer from {low} to {high}");
        }
        if value.is_finite() && !(low..=high).contains(&value) {
            let [low, high] = [low, high].map(Self::new);
            refuse!(Value, "value is {self}; for {name} it must be from {low} to {high}");
        }
        Ok(())
    }

    /// The value must have passed [`Self::check`].
    pub(super) fn as_dtype(self, dtype: Dtype) -> Filler {
        let value = self.value();
        let twice = |[a, b]: [u8; 2]| [a, b, a, b];
        Filler(match dtype {
            Dtype::U8 => [value as u8; 4],
            Dtype::U16 => twice((value as u16).to_ne_bytes()),
            Dtype::I16 => twice((value as i16).to_ne_bytes()),
            Dtype::F16 => twice(float16_bits(value).to_ne_bytes()),
            Dtype::F32 => (value as f32).to_ne_bytes(),
        })
    }
}

/// As Python would need it written.
impl fmt::Display for Border {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.as_integer(), self.value()) {
            (Some(whole), _) => write!(f, "{whole}"),
            (None, value) if value.is_finite() => write!(f, "{value:?}"),
            (None, value) => write!(f, "float('{}')", value.to_string().to_lowercase()),
        }
    }
}

/// The nearest float16, with ties to even, to a value that does not overflow it.
fn float16_bits(value: f64) -> u16 {
    let sign = u16::from(value.is_sign_negative()) << 15;
    if !value.is_finite() {
        return sign | if value.is_nan() { 0x7e00 } else { 0x7c00 };
    }
    let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(-14);
    // In units of the last place. The leading 1 carries into the exponent, as rounding may.
    let units = value.abs() * f64::from(1 << (15 - exponent)) / 32.0;
    sign | ((((exponent + 14) as u16) << 10) + units.round_ties_even() as u16)
}

/// One value's bytes, repeated to make four.
#[derive(Clone, Copy)]
pub struct Filler([u8; 4]);

impl Filler {
    #[inline(always)]
    pub fn fill(self, mut out: RowsMut) {
        if self.0 == [self.0[0]; 4] { out.fill(self.0[0]) } else { self.fill_words(out) }
    }

    #[inline(never)]
    fn fill_words(self, mut out: RowsMut) {
        for y in 0..out.count() {
            let (words, rest) = out.row(y).as_chunks_mut();
            words.fill(self.0);
            rest.copy_from_slice(&self.0[..rest.len()]);
        }
    }
}
