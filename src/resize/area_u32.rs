//! Area resize by 32-bit integer sums.
//!
//! Integers can be summed in any order, so rows are combined first, which needs no shuffling and
//! leaves fewer rows to sum across.

use std::ops::Range;

use super::across::{Across, Pair};
use super::doubts::{Doubts, Notes};
use super::sum_down::SumDown;
use super::taps::{Grid, Taps};
use super::{Held, Resampler, RowSource};
use crate::frame::{Rows, RowsMut, Scratch, strips};
use crate::simd::Simd;

/// Keeps a strip's sums in the first-level cache.
const STRIP_BYTES: usize = 14 << 10;

/// A mean is its sum times the one factor, rounded to even.
pub fn with_factor<S: Simd>(simd: S, grid: Grid<u16>, factor: f32) -> Box<dyn Resampler> {
    Box::new(Area::new(simd, grid, [factor], None))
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
    Box::new(Area::new(simd, grid, factors, Some(exact)))
}

struct Area<S: Simd, const F: usize> {
    simd: S,
    factors: [f32; F],
    rows: Taps<u16>,
    down: SumDown,
    /// A row of u16 for each output row of a strip.
    sums: Scratch,
    across: Across<S, 2>,
    source_bytes: usize,
    strip_rows: usize,
    doubts: Doubts<S>,
}

fn sums_bytes<S: Simd>(source_bytes: usize) -> usize {
    (2 * source_bytes).next_multiple_of(S::BYTES)
}

impl<S: Simd, const F: usize> Area<S, F> {
    fn new(simd: S, grid: Grid<u16>, factors: [f32; F], exact: Option<Grid<f32>>) -> Self {
        let strip_rows =
            (STRIP_BYTES / sums_bytes::<S>(grid.source_bytes)).max(8).min(grid.rows.outputs());
        let (down, across) = (SumDown::new(&grid.rows), Across::new(simd, &grid, 2, strip_rows));
        let (Grid { rows, source_bytes, .. }, doubts) = (grid, Doubts::new(simd, exact, 4));
        Self {
            simd,
            factors,
            rows,
            down,
            sums: Scratch::default(),
            across,
            source_bytes,
            strip_rows,
            doubts,
        }
    }
}

impl<S: Simd, const F: usize> Resampler for Area<S, F> {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let (simd, factors, sums_bytes) =
            (self.simd, self.factors, sums_bytes::<S>(self.source_bytes));
        for (fetched, sources) in self.rows.strips(wanted.clone(), source.strip_rows()) {
            let held = Held {
                rows: source.rows(sources.clone()).columns(0, self.source_bytes),
                first: sources.start,
            };
            for (strip, _) in strips(fetched, self.strip_rows) {
                let sums = self.sums.bytes(strip.len() * sums_bytes);
                self.down.sum(simd, held, strip.clone(), RowsMut::packed(sums, sums_bytes));
                let mut out = out.strip(strip.start - wanted.start..strip.end - wanted.start);
                self.across.run(
                    Rows::packed(sums, sums_bytes),
                    #[inline(always)]
                    move |block, row| means(simd, factors, block.dot(row)),
                    |x, column| {
                        let out = out.columns(x, S::BYTES);
                        self.doubts.note_column(
                            x,
                            out.count(),
                            #[inline(always)]
                            move |notes| write::<S, F>(simd, column, out, notes),
                        );
                    },
                );
                self.doubts.settle(held, strip, out);
            }
        }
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
            simd.store(
                simd.bytes_of_packed(simd.round_shift_u16(a, 1), simd.round_shift_u16(b, 1)),
                out,
            );
            let top = simd.splat_u16(1 << 15);
            notes.add(
                y,
                simd.zeros_of_packed(simd.mul_low_u16(a, top), simd.mul_low_u16(b, top))
                    ^ S::EVERY_BYTE,
            );
        },
    );
}
