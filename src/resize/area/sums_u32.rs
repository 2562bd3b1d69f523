//! Area resize by 32-bit integer sums.
//!
//! Integers can be summed in any order, so rows are combined first, which needs no shuffling and
//! leaves fewer rows to sum across.

use std::ops::Range;

use super::doubts::Doubts;
use super::sum_down::SumDown;
use crate::frame::{Rows, RowsMut, Scratch, strips};
use crate::resize::across::{Across, Pair};
use crate::resize::taps::{Grid, Taps};
use crate::resize::{Held, Resampler, RowSource};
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
    rows: Taps<u16>,
    source_bytes: usize,
    down: SumDown,
    /// A row of u16 for each output row of a strip.
    sums: Scratch,
    sums_bytes: usize,
    across: Across<S, 4>,
    strip_rows: usize,
    doubts: Option<Doubts<S>>,
    /// The doubtful bytes in one vector of each output row of a strip.
    noted: Vec<u64>,
}

fn plan<S: Simd, const F: usize>(
    simd: S,
    grid: Grid<u16>,
    factors: [f32; F],
    exact: Option<Grid<f32>>,
) -> Box<dyn Resampler> {
    let sums_bytes = (2 * grid.source_bytes).next_multiple_of(S::BYTES);
    let strip_rows = (STRIP_BYTES / sums_bytes).max(8).min(grid.rows.outputs());
    Box::new(Area {
        simd,
        factors,
        source_bytes: grid.source_bytes,
        down: SumDown::new(&grid.rows),
        sums: Scratch::default(),
        sums_bytes,
        across: Across::new(simd, &grid, 2, strip_rows),
        strip_rows,
        doubts: exact.map(|exact| Doubts::new(simd, exact, 4)),
        noted: vec![0; strip_rows],
        rows: grid.rows,
    })
}

impl<S: Simd, const F: usize> Resampler for Area<S, F> {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let Self {
            simd, factors, sums_bytes, ref mut across, ref mut doubts, ref mut noted, ..
        } = *self;
        for (outputs, sources) in self.rows.strips(wanted.clone(), source.strip_rows()) {
            let rows = source.rows(sources.clone()).columns(0, self.source_bytes);
            let held = Held { rows, first: sources.start };
            for (strip, _) in strips(outputs, self.strip_rows) {
                let mut out = out.strip(strip.start - wanted.start..strip.end - wanted.start);
                let sums = self.sums.bytes(strip.len() * sums_bytes);
                self.down.sum(simd, held, strip.clone(), RowsMut::packed(sums, sums_bytes));
                simd.run(
                    #[inline(always)]
                    || {
                        across.run(
                            Rows::packed(sums, sums_bytes),
                            #[inline(always)]
                            move |block, row| {
                                let [a, b, c, d] = block.dot(row);
                                [means(simd, factors, [a, b]), means(simd, factors, [c, d])]
                            },
                            #[inline(always)]
                            |x, column| {
                                let any =
                                    write::<S, F>(simd, column, out.columns(x, S::BYTES), noted);
                                if let Some(doubts) = doubts.as_mut().filter(|_| any) {
                                    doubts.settle(
                                        held,
                                        x,
                                        strip.clone(),
                                        noted,
                                        out.columns(x, S::BYTES),
                                    );
                                }
                            },
                        )
                    },
                );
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

/// Returns whether any doubt was noted.
#[inline(always)]
fn write<S: Simd, const F: usize>(
    simd: S,
    column: &[Pair<S>],
    out: RowsMut,
    noted: &mut [u64],
) -> bool {
    let (noted, mut anywhere) = (&mut noted[..out.count()], 0);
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
            noted[y] = simd.zeros_of_packed(simd.and(a, odd), simd.and(b, odd)) ^ S::EVERY_BYTE;
            anywhere |= noted[y];
        },
    );
    anywhere != 0
}
