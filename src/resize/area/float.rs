//! Area resize in OpenCV's float32 order, one output to a lane. It serves every shape.
//!
//! A lane with no tap in a term adds zero, which changes no sum.

use std::ops::Range;

use super::portable;
use crate::frame::{Rows, RowsMut};
use crate::resize::taps::{Grid, Tap};
use crate::resize::{Resampler, RowSource};
use crate::simd::{Block, Format, Simd, Windows, block_starts};

/// Source rows are summed across together, so that each block's terms are fetched once for all.
/// Their sums take about this much of the first-level cache.
const HELD_BYTES: usize = 8 << 10;
/// With more taps across than this, so many lanes are idle that plain loops are quicker.
const MAX_TAPS: usize = 64;

pub fn plan<S: Simd>(simd: S, grid: Grid<f32>) -> Box<dyn Resampler> {
    let sparse = grid.columns.longest() > MAX_TAPS;
    if sparse { portable::plan(grid) } else { Box::new(FloatArea::new(simd, grid)) }
}

/// The taps across of the blocks of output bytes at `starts`.
pub fn windows<S: Simd, const N: usize>(
    simd: S,
    grid: &Grid<f32>,
    starts: impl Iterator<Item = usize>,
) -> Windows<S, N> {
    let format = Format { sample_bytes: 1, tap_bytes: 4, taps_per_lane: 1 };
    let tap = |output, k| grid.byte_tap(output, k).map(|tap| (tap.index, tap.weight.to_bits()));
    Windows::plan(simd, format, grid.source_bytes, starts, tap)
}

/// One block's weighted sums across `row`.
#[inline(always)]
pub fn across<S: Simd, const N: usize>(simd: S, block: Block<S, N>, row: &[u8]) -> [S::Vector; N] {
    block.fold(
        row,
        #[inline(always)]
        |sum, taps, weights| simd.add_f32(sum, simd.mul_f32(simd.i32_to_f32(taps), weights)),
    )
}

struct FloatArea<S: Simd> {
    simd: S,
    grid: Grid<f32>,
    windows: Windows<S, 4>,
    held_rows: usize,
    /// For each block, the sums across each of the source rows in hand.
    across: Vec<[S::Vector; 4]>,
    /// The running sums down, for one output row.
    down: Vec<[S::Vector; 4]>,
}

impl<S: Simd> FloatArea<S> {
    fn new(simd: S, grid: Grid<f32>) -> Self {
        let windows = windows(simd, &grid, block_starts(grid.output_bytes, S::BYTES));
        let zeros = |rows| vec![[simd.splat_u32(0); 4]; rows * windows.block_count()];
        let held_rows = (HELD_BYTES / (4 * grid.output_bytes)).max(8);
        Self { simd, grid, held_rows, across: zeros(held_rows), down: zeros(1), windows }
    }

    #[inline(always)]
    fn resample(&mut self, source: &mut dyn RowSource, strip: Range<usize>, mut out: RowsMut) {
        let (simd, held_rows) = (self.simd, self.held_rows.min(source.strip_rows()));
        let (end, mut held) = (self.grid.rows.sources(strip.clone()).end, 0..0);
        for y in strip.clone() {
            let mut taps = self.grid.rows.of(y);
            while let Some(first) = taps.first() {
                if !held.contains(&first.index) {
                    held = first.index..end.min(first.index + held_rows);
                    sum_across(simd, &self.windows, source.rows(held.clone()), &mut self.across);
                }
                let in_hand;
                (in_hand, taps) = taps.split_at(taps.len().min(held.end - first.index));
                let columns = self.across.chunks_exact(self.held_rows);
                for (sums, column) in self.down.iter_mut().zip(columns) {
                    *sums = sum_down(simd, *sums, in_hand, &column[first.index - held.start..]);
                }
            }
            let out = out.row(y - strip.start);
            for ((x, _), sums) in self.windows.blocks().zip(&mut self.down) {
                let mut sums = std::mem::replace(sums, [simd.splat_u32(0); 4]);
                for sum in &mut sums {
                    *sum = simd.round_f32(*sum);
                }
                simd.store(simd.bytes_of_u32(sums), &mut out[x..]);
            }
        }
    }
}

#[inline(always)]
fn sum_across<S: Simd>(simd: S, windows: &Windows<S, 4>, rows: Rows, sums: &mut [[S::Vector; 4]]) {
    let columns = sums.chunks_exact_mut(sums.len() / windows.block_count());
    for ((_, block), column) in windows.blocks().zip(columns) {
        rows.zip_each(
            column,
            #[inline(always)]
            |row, sums| *sums = across(simd, block, row),
        );
    }
}

/// Adds to `sums` each of `column`, weighed by its tap.
#[inline(always)]
fn sum_down<S: Simd>(
    simd: S,
    mut sums: [S::Vector; 4],
    taps: &[Tap<f32>],
    column: &[[S::Vector; 4]],
) -> [S::Vector; 4] {
    for (tap, across) in taps.iter().zip(column) {
        for (sum, &term) in sums.iter_mut().zip(across) {
            *sum = simd.add_f32(*sum, simd.mul_f32(term, simd.splat_f32(tap.weight)));
        }
    }
    sums
}

impl<S: Simd> Resampler for FloatArea<S> {
    fn run(&mut self, source: &mut dyn RowSource, strip: Range<usize>, out: RowsMut) {
        self.simd.run(
            #[inline(always)]
            || self.resample(source, strip, out),
        );
    }
}
