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

const HIGH: usize = 0;
const LOW: usize = 1;

pub struct Digits {
    outputs: Vec<Output>,
    /// The high and the low digits of each pair of taps, as the two halves of a lane.
    pairs: Vec<[u32; 2]>,
}

struct Output {
    /// Its first tap, over the alignment.
    first: u32,
    /// The place of its pairs among all outputs', and their count.
    place: u32,
    pairs: u32,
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
        Self { outputs, pairs }
    }

    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    #[inline(always)]
    pub fn of(&self, output: usize) -> Weights<'_> {
        let output = &self.outputs[output];
        Weights { output, pairs: &self.pairs[output.place as usize..][..output.pairs as usize] }
    }

    #[inline(always)]
    pub fn each(&self, outputs: Range<usize>) -> impl Iterator<Item = Weights<'_>> {
        let outputs = &self.outputs[outputs];
        let mut later = &self.pairs[outputs[0].place as usize..];
        outputs.iter().map(move |output| {
            let pairs;
            (pairs, later) = later.split_at(output.pairs as usize);
            Weights { output, pairs }
        })
    }

    /// The pairs of pixels that `outputs` read, if they are aligned.
    pub fn pairs_read(&self, outputs: Range<usize>) -> Range<usize> {
        let (first, last) = (&self.outputs[outputs.start], &self.outputs[outputs.end - 1]);
        first.first as usize..(last.first + last.pairs) as usize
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
        first: (taps[0].index / alignment) as u32,
        place: start as u32,
        pairs: (pairs.len() - start) as u32,
        low_bits,
        fraction_bits,
        fraction: (1 << fraction_bits) - 1,
        starts: [(HALF >> low_bits) + most_added, -most_added << low_bits],
        margin: most_added.abs_diff(least_added),
    }
}

impl Weights<'_> {
    /// The first tap, or the first pair of pixels if they are aligned.
    #[inline(always)]
    pub fn first(self) -> usize {
        self.output.first as usize
    }

    /// Pillow's results as i32, still to be clamped to bytes.
    #[inline(always)]
    pub fn results<S: Simd, const K: usize>(
        self,
        simd: S,
        pixels: impl Pixels<S, K>,
    ) -> [S::Vector; K] {
        let Output { low_bits, fraction_bits, .. } = *self.output;
        let mut sums = self.sums(simd, pixels, HIGH);
        if !self.is_settled(simd, &sums) {
            // The bits that this drops would be dropped from the total too.
            let lows = self.sums(simd, pixels, LOW);
            for k in 0..K {
                sums[k] = simd.add_u32(sums[k], simd.shift_i32(lows[k], low_bits));
            }
        }
        for sum in &mut sums {
            *sum = simd.shift_i32(*sum, fraction_bits);
        }
        sums
    }

    /// Whether the true sums are sure to give the results that these estimates give. An estimate is
    /// the most that a sum can be, given the high digits.
    #[inline(always)]
    fn is_settled<S: Simd>(self, simd: S, estimates: &[S::Vector]) -> bool {
        let (margin, fraction) =
            (simd.splat_u32(self.output.margin), simd.splat_u32(self.output.fraction));
        let mut nearest = margin;
        for &sum in estimates {
            nearest = simd.min_u32(nearest, simd.and(sum, fraction));
        }
        simd.equal_bytes(nearest, margin) == S::EVERY_BYTE
    }

    /// The sums with one `digit` of each weight, from its start.
    #[inline(always)]
    fn sums<S: Simd, const K: usize>(
        self,
        simd: S,
        pixels: impl Pixels<S, K>,
        digit: usize,
    ) -> [S::Vector; K] {
        let mut sums = [simd.splat_u32(self.output.starts[digit] as u32); K];
        pixels.zip_each(
            self.pairs,
            #[inline(always)]
            |digits, pixels| {
                for k in 0..K {
                    sums[k] = simd.add_dot_i16(sums[k], pixels[k], simd.splat_u32(digits[digit]));
                }
            },
        );
        sums
    }
}
