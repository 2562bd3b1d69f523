//! Two taps on each axis, in OpenCV's fixed point: "linear", and "area" where an axis grows.

use std::ops::Range;

use super::taps::{Grid, Tap};
use super::{Resampler, RowSource};
use crate::frame::{MAX_SIDE, Rows, RowsMut};
use crate::simd::{Backend, Format, Simd, Term, Windows, block_starts, dispatch, unrolled};

/// Keeps a strip's interpolated rows in the first-level cache.
const STRIP_BYTES: usize = 12 << 10;

pub fn plan(backend: Backend, grid: Grid<u16>) -> Box<dyn Resampler> {
    dispatch!(backend, simd => Box::new(Vectorised::new(simd, grid)), portable => Box::new(Portable(grid)))
}

struct Portable(Grid<u16>);

impl Resampler for Portable {
    fn run(&mut self, source: &mut dyn RowSource, strip: Range<usize>, mut out: RowsMut) {
        let Grid { rows, columns, channels, .. } = &self.0;
        for y in strip.clone() {
            let (down, sources) = (rows.of(y), rows.sources(y..y + 1));
            let held = source.rows(sources.clone());
            let (upper, lower) = (held.row(0), held.row(sources.len() - 1));
            for (pixel, taps) in
                out.row(y - strip.start).chunks_exact_mut(*channels).zip(columns.iter())
            {
                for (channel, out) in pixel.iter_mut().enumerate() {
                    let term = |row: &[u8], tap: Tap<u16>| {
                        u32::from(row[tap.index * channels + channel]) * u32::from(tap.weight)
                    };
                    let across = |row| (term(row, taps[0]) + term(row, taps[1])) >> 4;
                    let share = |row, tap: Tap<u16>| (across(row) * u32::from(tap.weight)) >> 16;
                    *out = ((share(upper, down[0]) + share(lower, down[1]) + 2) >> 2) as u8;
                }
            }
        }
    }
}

struct Vectorised<S: Simd> {
    simd: S,
    grid: Grid<u16>,
    /// Two blocks make one vector of output bytes.
    windows: Windows<S, 2>,
    strip_rows: usize,
    /// A strip's source rows, interpolated across, block by block.
    across: Vec<S::Vector>,
}

impl<S: Simd> Vectorised<S> {
    fn new(simd: S, grid: Grid<u16>) -> Self {
        let format = Format { sample_bytes: 1, tap_bytes: 2, taps_per_lane: 2 };
        let tap =
            |output, k| grid.byte_tap(output, k).map(|tap| (tap.index, u32::from(tap.weight)));
        let starts = block_starts(grid.output_bytes, S::BYTES).flat_map(|x| [x, x + S::BYTES / 2]);
        let windows = Windows::plan(simd, format, grid.source_bytes, starts, tap);
        let source_rows = grid.rows.sources(0..grid.rows.outputs()).len();
        let strip_rows = (STRIP_BYTES / (windows.block_count() * S::BYTES)).max(8).min(source_rows);
        let across = vec![simd.splat_u32(0); strip_rows * windows.block_count()];
        Self { simd, grid, windows, strip_rows, across }
    }
}

impl<S: Simd> Resampler for Vectorised<S> {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let (simd, blocks) = (self.simd, self.windows.block_count());
        let most_sources = self.strip_rows.min(source.strip_rows());
        for (strip, sources) in self.grid.rows.strips(wanted.clone(), MAX_SIDE, most_sources) {
            let rows = source.rows(sources.clone());
            simd.run(
                #[inline(always)]
                || interpolate_across(simd, &self.windows, rows, &mut self.across),
            );
            simd.run(
                #[inline(always)]
                || {
                    for y in strip {
                        let taps = self.grid.rows.of(y);
                        let row = |k: usize| {
                            &self.across[(taps[k].index - sources.start) * blocks..][..blocks]
                        };
                        let weights = [taps[0].weight, taps[1].weight];
                        interpolate_down(
                            simd,
                            [row(0), row(1)],
                            weights,
                            out.row(y - wanted.start),
                        );
                    }
                },
            );
        }
    }
}

#[inline(always)]
fn interpolate_across<S: Simd>(
    simd: S,
    windows: &Windows<S, 2>,
    rows: Rows,
    across: &mut [S::Vector],
) {
    let blocks = windows.block_count();
    for (block, (_, terms)) in windows.blocks().enumerate() {
        unrolled(
            terms,
            #[inline(always)]
            |terms| {
                for y in 0..rows.count() {
                    let [a, b] = Term::dot(simd, terms, rows.row(y));
                    across[y * blocks + block] =
                        simd.pack_u32(simd.shift_u32(a, 4), simd.shift_u32(b, 4));
                }
            },
        );
    }
}

#[inline(always)]
fn interpolate_down<S: Simd>(
    simd: S,
    [upper, lower]: [&[S::Vector]; 2],
    weights: [u16; 2],
    out: &mut [u8],
) {
    let weights = [simd.splat_u16(weights[0]), simd.splat_u16(weights[1])];
    let pairs = upper.as_chunks::<2>().0.iter().zip(lower.as_chunks::<2>().0);
    for (x, (upper, lower)) in block_starts(out.len(), S::BYTES).zip(pairs) {
        let mut halves = *upper;
        for (half, &lower) in halves.iter_mut().zip(lower) {
            let sum = simd.add_u16(
                simd.mul_high_u16(*half, weights[0]),
                simd.mul_high_u16(lower, weights[1]),
            );
            *half = simd.round_shift_u16(sum, 2);
        }
        simd.store(simd.bytes_of_packed(halves[0], halves[1]), &mut out[x..]);
    }
}
