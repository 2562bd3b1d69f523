//! Weights of 22 bits as two digits of 16, and the sums that both passes make with them.
//!
//! A lane holds two neighbouring pixels as i16, so one multiply-add serves two taps. The high
//! digits are the top 15 bits of an output's weights. They place its sum within a small margin,
//! which settles the byte unless a rounding boundary lies inside. Only then are the low digits
//! needed.

use std::ops::Range;

use super::weights::{BITS, HALF};
use crate::resize::taps::{Tap, Taps};
use crate::simd::Simd;

/// With fewer taps, using both digits every time is quicker than finding out when to.
const FEWEST_TAPS_TO_SHORTEN: usize = 6;

pub struct Digits {
    outputs: Vec<Output>,
    /// The high and the low digits of each pair of taps, as the two halves of a lane.
    pairs: Vec<[u32; 2]>,
    is_shortened: bool,
}

struct Output {
    first_tap: usize,
    pairs: Range<usize>,
    low_bits: u32,
    /// The bits of fraction in a sum of high digits, and their mask.
    fraction_bits: u32,
    fraction: u32,
    /// An estimate starts with the most that the low digits can add, and their sum takes it back.
    starts: [i32; 2],
    /// How far an estimate can be above its sum.
    margin: u32,
}

/// The weights of one output.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    output: &'a Output,
    pairs: &'a [[u32; 2]],
}

/// What is weighed: for each pair of taps, `K` vectors of pairs of pixels.
pub trait Pixels<S: Simd, const K: usize>: Copy {
    /// Calls `visit` with each of `digits` and its pixels.
    fn zip_each(self, digits: &[[u32; 2]], visit: impl FnMut(&[u32; 2], &[S::Vector; K]));
}

impl Digits {
    /// Each output's first pair starts at a multiple of `alignment`, 1 or 2. Spare taps weigh 0.
    pub fn new(taps: &Taps<i32>, alignment: usize) -> Self {
        let mut pairs = Vec::new();
        let outputs = taps.iter().map(|taps| split(taps, alignment, &mut pairs)).collect();
        Self { outputs, pairs, is_shortened: taps.longest() >= FEWEST_TAPS_TO_SHORTEN }
    }

    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    #[inline(always)]
    pub fn of(&self, output: usize) -> Weights<'_> {
        let output = &self.outputs[output];
        Weights { output, pairs: &self.pairs[output.pairs.clone()] }
    }

    #[inline(always)]
    pub fn each(&self, outputs: Range<usize>) -> impl Iterator<Item = Weights<'_>> {
        let outputs = self.outputs[outputs].iter();
        outputs.map(|output| Weights { output, pairs: &self.pairs[output.pairs.clone()] })
    }

    #[inline(always)]
    pub fn is_shortened(&self) -> bool {
        self.is_shortened
    }

    /// The pairs of pixels that `outputs` read, if they are aligned.
    pub fn pairs_read(&self, outputs: Range<usize>) -> Range<usize> {
        let (first, last) = (&self.outputs[outputs.start], &self.outputs[outputs.end - 1]);
        first.first_tap / 2..last.first_tap / 2 + last.pairs.len()
    }
}

fn split(taps: &[Tap<i32>], alignment: usize, pairs: &mut Vec<[u32; 2]>) -> Output {
    let high = |weight: i32, bits: u32| (weight + (1 << bits >> 1)) >> bits;
    let fits = |&bits: &u32| taps.iter().all(|tap| i16::try_from(high(tap.weight, bits)).is_ok());
    let low_bits = (0..16).find(fits).expect("no weight is near 2^31");
    let low = |weight: i32| weight - (high(weight, low_bits) << low_bits);

    let (start, spare) = (pairs.len(), taps[0].index % alignment);
    pairs.resize(start + (spare + taps.len()).div_ceil(2), [0; 2]);
    for (k, tap) in (spare..).zip(taps) {
        let digits = [high(tap.weight, low_bits), low(tap.weight)];
        for (lane, digit) in pairs[start + k / 2].iter_mut().zip(digits) {
            *lane |= u32::from(digit as u16) << (k % 2 * 16);
        }
    }
    let [least_added, most_added] = [i32::min, i32::max]
        .map(|side| taps.iter().map(|tap| 255 * side(low(tap.weight), 0)).sum::<i32>() >> low_bits);
    let fraction_bits = BITS as u32 - low_bits;
    Output {
        first_tap: taps[0].index - spare,
        pairs: start..pairs.len(),
        low_bits,
        fraction_bits,
        fraction: (1 << fraction_bits) - 1,
        starts: [(HALF >> low_bits) + most_added, -most_added << low_bits],
        margin: most_added.abs_diff(least_added),
    }
}

impl Weights<'_> {
    #[inline(always)]
    pub fn first_tap(self) -> usize {
        self.output.first_tap
    }

    /// The sums, from both digits at once.
    #[inline(always)]
    pub fn exact<S: Simd, const K: usize>(
        self,
        simd: S,
        pixels: impl Pixels<S, K>,
    ) -> [S::Vector; K] {
        let [high, low] = self.sums(simd, pixels, [0, 1], [0, HALF]);
        self.join(simd, high, low)
    }

    /// The most that the sums can be, given the high digits.
    #[inline(always)]
    pub fn estimate<S: Simd, const K: usize>(
        self,
        simd: S,
        pixels: impl Pixels<S, K>,
    ) -> [S::Vector; K] {
        self.sums(simd, pixels, [0], [self.output.starts[0]])[0]
    }

    /// Whether the true sums are sure to give the results that these estimates give.
    #[inline(always)]
    pub fn is_settled<S: Simd>(self, simd: S, estimates: &[S::Vector]) -> bool {
        let (margin, fraction) =
            (simd.splat_u32(self.output.margin), simd.splat_u32(self.output.fraction));
        let mut nearest = margin;
        for &sum in estimates {
            nearest = simd.min_u32(nearest, simd.and(sum, fraction));
        }
        simd.equal_bytes(nearest, margin) == S::EVERY_BYTE
    }

    /// The sums, from their estimates and the low digits.
    #[inline(always)]
    pub fn settle<S: Simd, const K: usize>(
        self,
        simd: S,
        estimates: [S::Vector; K],
        pixels: impl Pixels<S, K>,
    ) -> [S::Vector; K] {
        let [low] = self.sums(simd, pixels, [1], [self.output.starts[1]]);
        self.join(simd, estimates, low)
    }

    /// Pillow's results as i32, still to be clamped to bytes.
    #[inline(always)]
    pub fn results<S: Simd, const K: usize>(
        self,
        simd: S,
        mut sums: [S::Vector; K],
    ) -> [S::Vector; K] {
        for sum in &mut sums {
            *sum = simd.shift_i32(*sum, self.output.fraction_bits);
        }
        sums
    }

    /// The bits that this drops from `low` would be dropped from the total too.
    #[inline(always)]
    fn join<S: Simd, const K: usize>(
        self,
        simd: S,
        mut high: [S::Vector; K],
        low: [S::Vector; K],
    ) -> [S::Vector; K] {
        for k in 0..K {
            high[k] = simd.add_u32(high[k], simd.shift_i32(low[k], self.output.low_bits));
        }
        high
    }

    /// The sums with each of the digits `which`, each from its start.
    #[inline(always)]
    fn sums<S: Simd, const K: usize, const D: usize>(
        self,
        simd: S,
        pixels: impl Pixels<S, K>,
        which: [usize; D],
        starts: [i32; D],
    ) -> [[S::Vector; K]; D] {
        let mut sums = [[simd.splat_u32(0); K]; D];
        for d in 0..D {
            sums[d] = [simd.splat_u32(starts[d] as u32); K];
        }
        pixels.zip_each(
            self.pairs,
            #[inline(always)]
            |digits, pixels| {
                for k in 0..K {
                    for d in 0..D {
                        let weights = simd.splat_u32(digits[which[d]]);
                        sums[d][k] = simd.add_dot_i16(sums[d][k], pixels[k], weights);
                    }
                }
            },
        );
        sums
    }
}
