//! From exact integer sums to OpenCV's bytes.
//!
//! OpenCV's float32 mean differs from the true one by a tiny share of itself, so both round alike
//! unless the true mean is that close to a half. Such bytes are reported as doubtful.

use crate::simd::Simd;

pub trait Rounding: Copy + Send + 'static {
    /// The bytes of four vectors of sums, and a bit for each that is doubtful.
    fn apply<S: Simd>(self, simd: S, sums: [S::Vector; 4]) -> (S::Vector, u64);
}

/// Integer division in 16 bits, with halves going up. Only exact halves can be doubtful.
#[derive(Clone, Copy)]
pub struct Quotient {
    divisor: u16,
    bias: u16,
    /// Two multiply-highs: by the reciprocal, then by a power of two that completes the shift.
    factors: [u16; 2],
    /// The remainder that marks a half.
    doubtful: u8,
}

impl Quotient {
    /// `None` unless the sums fit 16 bits and an `error`, relative to the mean, can only move halves.
    pub fn new(divisor: usize, error: f32) -> Option<Self> {
        if !(3..=256).contains(&divisor) || 255.0 * error >= 0.5 / divisor as f32 {
            return None;
        }
        let shift = (divisor - 1).ilog2();
        let scale = 1 << (16 + shift);
        // Rounding the reciprocal up, or rounding it down and adding 1 to the sum: whichever
        // errs by at most 2^shift is exact for every 16-bit sum, and one of them always does.
        let up = usize::div_ceil(scale, divisor);
        let (reciprocal, extra) =
            if up * divisor - scale <= 1 << shift { (up, 0) } else { (up - 1, 1) };
        let has_halves = error > 0.0 && divisor.is_multiple_of(2);
        Some(Self {
            divisor: divisor as u16,
            bias: (divisor / 2 + extra) as u16,
            factors: [reciprocal as u16, 1 << (16 - shift)],
            doubtful: if has_halves { extra as u8 } else { u8::MAX },
        })
    }

    #[inline(always)]
    fn divide<S: Simd>(self, simd: S, sums: S::Vector) -> [S::Vector; 2] {
        let biased = simd.add_u16(sums, simd.splat_u16(self.bias));
        let scaled = simd.mul_high_u16(biased, simd.splat_u16(self.factors[0]));
        let quotient = simd.mul_high_u16(scaled, simd.splat_u16(self.factors[1]));
        [quotient, simd.sub_u16(biased, simd.mul_low_u16(quotient, simd.splat_u16(self.divisor)))]
    }
}

impl Rounding for Quotient {
    #[inline(always)]
    fn apply<S: Simd>(self, simd: S, [a, b, c, d]: [S::Vector; 4]) -> (S::Vector, u64) {
        let (first, second) =
            (self.divide(simd, simd.pack_u32(a, b)), self.divide(simd, simd.pack_u32(c, d)));
        let remainders = simd.bytes_of_packed(first[1], second[1]);
        (
            simd.bytes_of_packed(first[0], second[0]),
            simd.equal_bytes(remainders, simd.splat_u8(self.doubtful)),
        )
    }
}

/// One float32 product, rounded to even. Nothing is doubtful.
#[derive(Clone, Copy)]
pub struct Product(pub f32);

impl Rounding for Product {
    #[inline(always)]
    fn apply<S: Simd>(self, simd: S, mut sums: [S::Vector; 4]) -> (S::Vector, u64) {
        for sum in &mut sums {
            *sum = simd.round_f32(simd.mul_f32(simd.i32_to_f32(*sum), simd.splat_f32(self.0)));
        }
        (simd.bytes_of_u32(sums), 0)
    }
}

/// Rounds a bound below OpenCV's mean and one above. Where they agree, so does OpenCV.
#[derive(Clone, Copy)]
pub struct Bounds([Product; 2]);

impl Bounds {
    pub fn new(divisor: usize, error: f32) -> Self {
        // Our own three roundings: of the sum, of the factor and of their product.
        let margin = f64::from(error + 2.0 * f32::EPSILON);
        Self([-margin, margin].map(|margin| Product(((1.0 + margin) / divisor as f64) as f32)))
    }
}

impl Rounding for Bounds {
    #[inline(always)]
    fn apply<S: Simd>(self, simd: S, sums: [S::Vector; 4]) -> (S::Vector, u64) {
        let (low, high) = (self.0[0].apply(simd, sums).0, self.0[1].apply(simd, sums).0);
        (low, simd.equal_bytes(low, high) ^ u64::MAX >> (64 - S::BYTES))
    }
}
