//! Area resize whose integer sums fit 16 bits, as those of 210x160 to 84x84 do: the fastest path.
//!
//! Bytes are summed across, the results summed down, and the total divided by a multiplication.

use std::ops::Range;

use super::across::{Across, Pair};
use super::doubts::{Doubts, Notes};
use super::taps::{Grid, Taps};
use super::{Held, Resampler, RowSource};
use crate::frame::RowsMut;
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
        ..=2 => Box::new(Area::<S, 2>::new(simd, grid, quotient, exact)),
        3 => Box::new(Area::<S, 3>::new(simd, grid, quotient, exact)),
        _ => Box::new(Area::<S, MAX_ROW_TAPS>::new(simd, grid, quotient, exact)),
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
    rows: Taps<u16>,
    down: Vec<Down<T>>,
    across: Across<S, 1>,
    source_bytes: usize,
    strip_rows: usize,
    doubts: Doubts<S>,
}

impl<S: Simd, const T: usize> Area<S, T> {
    fn new(simd: S, grid: Grid<u16>, quotient: Quotient, exact: Option<Grid<f32>>) -> Self {
        let down = grid.rows.iter().map(|taps| Down {
            first: taps[0].index as u32,
            weights: std::array::from_fn(|k| {
                taps.get(k).map_or(0, |tap| u32::from(tap.weight) * 0x1_0001)
            }),
        });
        let strip_rows = (STRIP_BYTES / grid.source_bytes).max(16).min(grid.source_rows());
        let (down, across) = (down.collect(), Across::new(simd, &grid, 1, strip_rows + T));
        let Grid { rows, source_bytes, .. } = grid;
        Self {
            simd,
            quotient,
            rows,
            down,
            across,
            source_bytes,
            strip_rows,
            doubts: Doubts::new(simd, exact, 2),
        }
    }
}

impl<S: Simd, const T: usize> Resampler for Area<S, T> {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let (simd, quotient) = (self.simd, self.quotient);
        for (strip, sources) in
            self.rows.strips(wanted.clone(), self.strip_rows.min(source.strip_rows()))
        {
            let (rows, first) =
                (source.rows(sources.clone()).columns(0, self.source_bytes), sources.start);
            let (down, mut out) = (
                &self.down[strip.clone()],
                out.strip(strip.start - wanted.start..strip.end - wanted.start),
            );
            self.across.run(
                rows,
                #[inline(always)]
                |block, row| block.dot_bytes(row)[0],
                |x, column| {
                    let out = out.columns(x, S::BYTES);
                    self.doubts.note_column(
                        x,
                        down.len(),
                        #[inline(always)]
                        move |notes| sum_down(simd, quotient, down, column, first, out, notes),
                    );
                },
            );
            self.doubts.settle(Held { rows, first }, strip, out);
        }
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
    // Multiplying by this moves the quotient to the high half, and the fraction to the low.
    let split = simd.splat_u16(1 << (16 - quotient.fraction_bits));
    let starts = column.len().checked_sub(T).expect("the column has room for spare taps");
    out.zip_each(
        down,
        #[inline(always)]
        |y, out, Down { first, weights }| {
            let (start, mut sums) = ((*first as usize).wrapping_sub(first_row), [bias; 2]);
            assert!(start <= starts);
            for (pair, &weight) in column[start..start + T].iter().zip(weights) {
                for (sum, &across) in sums.iter_mut().zip(pair) {
                    *sum = simd.add_u16(*sum, simd.mul_low_u16(across, simd.splat_u32(weight)));
                }
            }
            let (a, b) =
                (simd.mul_high_u16(sums[0], reciprocal), simd.mul_high_u16(sums[1], reciprocal));
            simd.store(
                simd.bytes_of_u16(simd.mul_high_u16(a, split), simd.mul_high_u16(b, split)),
                out,
            );
            notes.add(
                y,
                simd.zeros_of_packed(simd.mul_low_u16(a, split), simd.mul_low_u16(b, split)),
            );
        },
    );
}
