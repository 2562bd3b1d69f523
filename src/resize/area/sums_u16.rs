//! Area resize whose integer sums fit 16 bits, as those of 210x160 to 84x84 do: the fastest path.
//!
//! Bytes are summed across, the results summed down, and the total divided by a multiplication.

use std::ops::Range;

use super::integer::{self, Sums};
use super::rounding_ties::{Notes, RoundingTies};
use crate::frame::RowsMut;
use crate::resize::across::{Across, Pair};
use crate::resize::taps::{Grid, Taps};
use crate::resize::{Held, Resampler};
use crate::simd::Simd;

/// With more taps down than this, summing down first is less work.
const MAX_ROW_TAPS: usize = 4;
/// Keeps a strip of the source in the first-level cache while each column passes over it.
const STRIP_BYTES: usize = 12 << 10;

/// Integer division with halves going up. Only exact halves can round otherwise in OpenCV.
#[derive(Clone, Copy)]
pub struct Quotient {
    bias: u16,
    /// A multiply-high by this gives the quotient and a few bits of fraction. Those are zero at
    /// every half, and at few other sums.
    reciprocal: u16,
    fraction_bits: u32,
}

impl Quotient {
    /// `None` unless the sums fit 16 bits and `error`, a share of the mean, can only move halves.
    pub fn new(divisor: usize, error: f32) -> Option<Self> {
        if !(3..=256).contains(&divisor) || 255.0 * error >= 0.5 / divisor as f32 {
            return None;
        }
        let fraction_bits = (divisor - 1).ilog2();
        let scale = 1 << (16 + fraction_bits);
        // Rounding the reciprocal up, or rounding it down and adding 1 to the sum: whichever errs
        // by at most 2^fraction_bits is exact for every 16-bit sum, and one of them always does.
        let up = usize::div_ceil(scale, divisor);
        let (reciprocal, extra) =
            if up * divisor - scale <= 1 << fraction_bits { (up, 0) } else { (up - 1, 1) };
        Some(Self {
            bias: (divisor / 2 + extra) as u16,
            reciprocal: reciprocal as u16,
            fraction_bits,
        })
    }
}

/// Whether the weights are within what [`Simd::dot_u8`] takes, and the taps down are few.
pub fn suits(grid: &Grid<u16>) -> bool {
    let total: u16 = grid.columns.of(0).iter().map(|tap| tap.weight).sum();
    total < 128 && grid.rows.longest() <= MAX_ROW_TAPS
}

/// `exact` redoes the halves. Without it, they go up.
pub fn plan<S: Simd>(
    simd: S,
    grid: Grid<u16>,
    quotient: Quotient,
    exact: Option<Grid<f32>>,
) -> Box<dyn Resampler> {
    match grid.rows.longest() {
        ..=2 => with_taps::<S, 2>(simd, grid, quotient, exact),
        3 => with_taps::<S, 3>(simd, grid, quotient, exact),
        _ => with_taps::<S, MAX_ROW_TAPS>(simd, grid, quotient, exact),
    }
}

/// One output row's `T` consecutive taps. Spare ones weigh 0.
struct Down<const T: usize> {
    first: u32,
    /// Each twice over, ready to fill a vector of u16.
    weights: [u32; T],
}

struct Area<S: Simd, const T: usize> {
    simd: S,
    quotient: Quotient,
    down: Vec<Down<T>>,
    across: Across<S, 2>,
    most_rows: usize,
}

fn with_taps<S: Simd, const T: usize>(
    simd: S,
    grid: Grid<u16>,
    quotient: Quotient,
    exact: Option<Grid<f32>>,
) -> Box<dyn Resampler> {
    let down = grid.rows.iter().map(|taps| Down::<T> {
        first: taps[0].index as u32,
        weights: std::array::from_fn(|k| {
            taps.get(k).map_or(0, |tap| u32::from(tap.weight) * 0x1_0001)
        }),
    });
    let (outputs, sources) = (grid.rows.outputs(), grid.rows.sources(0..grid.rows.outputs()).len());
    let most_rows = (grid.strip_rows(STRIP_BYTES) * outputs).div_ceil(sources);
    let (down, across) = (down.collect(), Across::new(simd, &grid, 1, (most_rows + 1) * T));
    integer::plan(simd, grid, Area { simd, quotient, down, across, most_rows }, exact)
}

impl<S: Simd, const T: usize> Sums<S> for Area<S, T> {
    const VECTORS: usize = 2;

    fn most_rows(&self) -> usize {
        self.most_rows
    }

    #[inline(always)]
    fn write(
        &mut self,
        rows: &Taps<u16>,
        source: Held,
        strip: Range<usize>,
        mut out: RowsMut,
        ties: &mut RoundingTies<S>,
    ) {
        let (simd, quotient) = (self.simd, self.quotient);
        let sources = rows.sources(strip.clone());
        let (down, first_row) = (&self.down[strip.clone()], sources.start);
        self.across.run(
            source.strip(sources),
            #[inline(always)]
            |x, column| {
                let out = out.columns(x, S::BYTES);
                ties.note_column(
                    x,
                    strip.clone(),
                    #[inline(always)]
                    move |notes| sum_down(simd, quotient, down, column, first_row, out, notes),
                );
            },
        );
    }
}

/// `column` holds the sums across the source rows from `first_row` on.
#[inline(always)]
fn sum_down<S: Simd, const T: usize>(
    simd: S,
    quotient: Quotient,
    down: &[Down<T>],
    column: &[Pair<S>],
    first_row: usize,
    out: RowsMut,
    notes: &mut Notes,
) {
    let (bias, reciprocal) = (simd.splat_u16(quotient.bias), simd.splat_u16(quotient.reciprocal));
    let (bits, fraction) =
        (quotient.fraction_bits as i32, simd.splat_u16((1 << quotient.fraction_bits) - 1));
    out.zip_each(
        down,
        #[inline(always)]
        |y, out, Down { first, weights }| {
            let (mut sums, start) = ([bias; 2], first.wrapping_sub(first_row as u32) as usize);
            for (pair, &weight) in column[start..start + T].iter().zip(weights) {
                for (sum, &across) in sums.iter_mut().zip(pair) {
                    *sum = simd.add_u16(*sum, simd.mul_low_u16(across, simd.splat_u32(weight)));
                }
            }
            let (a, b) =
                (simd.mul_high_u16(sums[0], reciprocal), simd.mul_high_u16(sums[1], reciprocal));
            simd.store(simd.bytes_of_u16(simd.shift_u16(a, bits), simd.shift_u16(b, bits)), out);
            notes.add(y, simd.zeros_of_packed(simd.and(a, fraction), simd.and(b, fraction)));
        },
    );
}

#[cfg(test)]
mod tests {
    use super::Quotient;

    #[test]
    fn every_quotient_is_exact_and_marks_its_halves() {
        for divisor in 3..=256 {
            let Quotient { bias, reciprocal, fraction_bits } = Quotient::new(divisor, 0.0).unwrap();
            for sum in 0..=255 * divisor {
                let biased = u16::try_from(sum + usize::from(bias)).unwrap();
                let fixed = (usize::from(biased) * usize::from(reciprocal)) >> 16;
                assert_eq!(fixed >> fraction_bits, (2 * sum + divisor) / (2 * divisor));
                assert!(2 * (sum % divisor) != divisor || fixed.trailing_zeros() >= fraction_bits);
            }
        }
    }
}
