//! Area resize in OpenCV's float32 order, one output to a lane. It serves every shape.
//!
//! A lane with no tap in a term adds zero, which changes no sum.

use std::ops::Range;

use super::taps::Grid;
use super::{Resampler, RowSource, area};
use crate::frame::{Rows, RowsMut};
use crate::simd::{Format, Simd, Windows, block_starts};

/// Source rows summed across together, so that each block's terms are fetched once for all.
const HELD_ROWS: usize = 8;

/// Plain loops serve where an output has so many taps that most lanes would be idle.
pub fn plan<S: Simd>(simd: S, grid: Grid<f32>) -> Box<dyn Resampler> {
    let outputs = grid.columns.outputs() * grid.channels;
    let sparse = outputs < S::BYTES / 2 || grid.columns.longest() > S::WINDOW;
    if sparse { area::plan(grid) } else { Box::new(FloatArea::new(simd, grid)) }
}

struct FloatArea<S: Simd> {
    simd: S,
    grid: Grid<f32>,
    windows: Windows<S, 4>,
    /// The sums across each of the source rows in hand, block by block.
    across: Vec<[S::Vector; 4]>,
    /// The running sums down, for one output row.
    down: Vec<[S::Vector; 4]>,
}

impl<S: Simd> FloatArea<S> {
    fn new(simd: S, grid: Grid<f32>) -> Self {
        let format = Format { sample_bytes: 1, tap_bytes: 4, taps_per_lane: 1 };
        let tap = |output, k| grid.byte_tap(output, k).map(|tap| (tap.index, tap.weight.to_bits()));
        let windows = Windows::plan(
            simd,
            format,
            grid.source_bytes,
            block_starts(grid.output_bytes, S::BYTES),
            tap,
        );
        let zeros = |rows| vec![[simd.splat_u32(0); 4]; rows * windows.block_count()];
        Self { simd, grid, across: zeros(HELD_ROWS), down: zeros(1), windows }
    }

    #[inline(always)]
    fn resample(&mut self, source: &mut dyn RowSource, strip: Range<usize>, mut out: RowsMut) {
        let (simd, blocks) = (self.simd, self.down.len());
        let (end, mut held) = (self.grid.rows.sources(strip.clone()).end, 0..0);
        for y in strip.clone() {
            for tap in self.grid.rows.of(y) {
                if !held.contains(&tap.index) {
                    held = tap.index..end.min(tap.index + HELD_ROWS);
                    sum_across(simd, &self.windows, source.rows(held.clone()), &mut self.across);
                }
                let (across, weight) =
                    (&self.across[(tap.index - held.start) * blocks..], simd.splat_f32(tap.weight));
                for (sum, &term) in
                    self.down.as_flattened_mut().iter_mut().zip(across.as_flattened())
                {
                    *sum = simd.add_f32(*sum, simd.mul_f32(term, weight));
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
fn sum_across<S: Simd>(
    simd: S,
    windows: &Windows<S, 4>,
    rows: Rows,
    across: &mut [[S::Vector; 4]],
) {
    for (at, (_, block)) in windows.blocks().enumerate() {
        for y in 0..rows.count() {
            across[y * windows.block_count() + at] = block.fold(
                rows.row(y),
                #[inline(always)]
                |sum, taps, weights| {
                    simd.add_f32(sum, simd.mul_f32(simd.i32_to_f32(taps), weights))
                },
            );
        }
    }
}

impl<S: Simd> Resampler for FloatArea<S> {
    fn run(&mut self, source: &mut dyn RowSource, strip: Range<usize>, out: RowsMut) {
        self.simd.run(
            #[inline(always)]
            || self.resample(source, strip, out),
        );
    }
}
