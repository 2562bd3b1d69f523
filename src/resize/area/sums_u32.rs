//! Area resize by 32-bit integer sums.
//!
//! Integers can be summed in any order, so rows are combined first, which needs no shuffling and
//! leaves fewer rows to sum across.

use std::ops::Range;

use super::integer::{self, Sums};
use super::rounding_ties::{Notes, RoundingTies};
use super::sum_down::SumDown;
use crate::frame::{Rows, RowsMut, Scratch};
use crate::resize::across::{Across, Pair};
use crate::resize::taps::{Grid, Taps};
use crate::resize::{Held, Resampler};
use crate::simd::Simd;

/// Keeps a strip's sums in the first-level cache.
const STRIP_BYTES: usize = 14 << 10;

/// A mean is its sum times the one factor, rounded to even.
pub fn with_factor<S: Simd>(simd: S, grid: Grid<u16>, factor: f32) -> Box<dyn Resampler> {
    plan(simd, grid, [factor], None)
}

/// Rounds a bound below OpenCV's mean and one above, given its `error` as a share of the mean.
/// Where they agree, so does OpenCV; `exact` redoes the rest.
pub fn with_bounds<S: Simd>(
    simd: S,
    grid: Grid<u16>,
    divisor: usize,
    error: f32,
    exact: Grid<f32>,
) -> Box<dyn Resampler> {
    // We round three times ourselves: the sum, the factor and their product.
    let margin = f64::from(error + 2.0 * f32::EPSILON);
    let factors = [-margin, margin].map(|margin| ((1.0 + margin) / divisor as f64) as f32);
    plan(simd, grid, factors, Some(exact))
}

struct Area<S: Simd, const F: usize> {
    simd: S,
    factors: [f32; F],
    down: SumDown,
    /// A row of u16 for each output row of a strip.
    sums: Scratch,
    sums_bytes: usize,
    across: Across<S, 4>,
    most_rows: usize,
}

fn plan<S: Simd, const F: usize>(
    simd: S,
    grid: Grid<u16>,
    factors: [f32; F],
    exact: Option<Grid<f32>>,
) -> Box<dyn Resampler> {
    let sums_bytes = (2 * grid.source_bytes).next_multiple_of(S::BYTES);
    let most_rows = (STRIP_BYTES / sums_bytes).max(8).min(grid.rows.outputs());
    let (down, across) = (SumDown::new(&grid.rows), Across::new(simd, &grid, 2, most_rows));
    let area =
        Area { simd, factors, down, sums: Scratch::default(), sums_bytes, across, most_rows };
    integer::plan(simd, grid, area, exact)
}

impl<S: Simd, const F: usize> Sums<S> for Area<S, F> {
    const VECTORS: usize = 4;

    fn most_rows(&self) -> usize {
        self.most_rows
    }

    #[inline(always)]
    fn write(
        &mut self,
        _: &Taps<u16>,
        source: Held,
        strip: Range<usize>,
        mut out: RowsMut,
        ties: &mut RoundingTies<S>,
    ) {
        let (simd, factors, sums_bytes) = (self.simd, self.factors, self.sums_bytes);
        let sums = self.sums.bytes(strip.len() * sums_bytes);
        self.down.sum(simd, source, strip.clone(), RowsMut::packed(sums, sums_bytes));
        self.across.run(
            Rows::packed(sums, sums_bytes),
            #[inline(always)]
            move |sums| means(simd, factors, sums),
            #[inline(always)]
            |x, column| {
                let out = out.columns(x, S::BYTES);
                ties.note_column(
                    x,
                    strip.clone(),
                    #[inline(always)]
                    move |notes| write::<S, F>(simd, column, out, notes),
                );
            },
        );
    }
}

/// The total of the rounded products with each factor, as packed u16.
#[inline(always)]
fn means<S: Simd, const F: usize>(simd: S, factors: [f32; F], [a, b]: [S::Vector; 2]) -> S::Vector {
    let (a, b, mut total) = (simd.i32_to_f32(a), simd.i32_to_f32(b), simd.splat_u32(0));
    for factor in factors {
        let factor = simd.splat_f32(factor);
        let (a, b) =
            (simd.round_f32(simd.mul_f32(a, factor)), simd.round_f32(simd.mul_f32(b, factor)));
        total = simd.add_u16(total, simd.pack_u32(a, b));
    }
    total
}

#[inline(always)]
fn write<S: Simd, const F: usize>(simd: S, column: &[Pair<S>], out: RowsMut, notes: &mut Notes) {
    out.zip_each(
        column,
        #[inline(always)]
        |y, out, &[a, b]| {
            if F == 1 {
                return simd.store(simd.bytes_of_packed(a, b), out);
            }
            // Two bounds differ by 1 at most, so their total is even just where they agree.
            simd.store(simd.bytes_of_packed(simd.shift_u16(a, 1), simd.shift_u16(b, 1)), out);
            let odd = simd.splat_u16(1);
            notes.add(y, simd.zeros_of_packed(simd.and(a, odd), simd.and(b, odd)) ^ S::EVERY_BYTE);
        },
    );
}
