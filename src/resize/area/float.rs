//! Area resize in OpenCV's float32 order, on vectors: of whole frames, and of single tiles.
//!
//! Each 32-bit lane sums one output's taps in their order. A lane with no tap in a term adds zero,
//! which changes no sum.

use std::ops::Range;

use super::portable;
use crate::frame::{Rows, RowsMut};
use crate::resize::taps::{Grid, Tap, Taps};
use crate::resize::{Resampler, RowSource};
use crate::simd::{Block, Format, MAX_BYTES, Simd, Windows, block_starts};

/// With more taps than this, so many lanes are idle that plain loops are quicker.
const MAX_TAPS: usize = 64;
/// Keeps a strip of the source in the first-level cache while each column passes over it.
const STRIP_BYTES: usize = 24 << 10;
/// Source rows summed across together, so that each term is fetched once for all of them.
const GROUP: usize = 4;
/// The same for a single tile: the usual count of taps down.
const TILE_GROUP: usize = 3;
/// What a sum starts from. Unlike adding 0.0, adding this can be left out by the compiler.
const START: f32 = -0.0;

pub fn plan<S: Simd>(simd: S, grid: Grid<f32>) -> Box<dyn Resampler> {
    if grid.columns.longest().max(grid.rows.longest()) > MAX_TAPS {
        return portable::plan(grid);
    }
    let windows = windows(simd, &grid, tile_starts::<S>(grid.output_bytes));
    let strip_rows = grid.strip_rows(STRIP_BYTES);
    let column = vec![[simd.splat_u32(0); 4]; strip_rows.next_multiple_of(GROUP)];
    Box::new(Area { simd, rows: grid.rows, windows, column })
}

/// The taps across of the tiles at `starts`. A tile is a vector's lanes: a quarter of its bytes.
pub fn windows<S: Simd>(
    simd: S,
    grid: &Grid<f32>,
    starts: impl Iterator<Item = usize>,
) -> Windows<S, 1> {
    let format = Format { sample_bytes: 1, tap_bytes: 4, taps_per_lane: 1 };
    let tap = |output, k| grid.byte_tap(output, k).map(|tap| (tap.index, tap.weight.to_bits()));
    Windows::plan(simd, format, grid.source_bytes, starts, tap)
}

/// Where the four tiles of each vector of an output row start.
fn tile_starts<S: Simd>(output_bytes: usize) -> impl Iterator<Item = usize> {
    block_starts(output_bytes, S::BYTES).flat_map(|x| (x..x + S::BYTES).step_by(S::BYTES / 4))
}

/// Writes one tile to the start of `out`. `rows` are those of the taps `down`.
#[inline(always)]
pub fn write_tile<S: Simd>(
    simd: S,
    tile: Block<S, 1>,
    down: &[Tap<f32>],
    rows: Rows,
    out: &mut [u8],
) {
    let mut sum = simd.splat_f32(START);
    for (i, taps) in down.chunks(TILE_GROUP).enumerate() {
        let sums = across::<S, TILE_GROUP>(simd, tile, rows.group(i * TILE_GROUP));
        for (across, tap) in sums.into_iter().zip(taps) {
            sum = add_weighed(simd, sum, across, simd.splat_f32(tap.weight));
        }
    }
    let mut bytes = [0; MAX_BYTES];
    simd.store(simd.bytes_of_u32([simd.round_f32(sum); 4]), &mut bytes);
    out[..S::BYTES / 4].copy_from_slice(&bytes[..S::BYTES / 4]);
}

struct Area<S: Simd> {
    simd: S,
    rows: Taps<f32>,
    windows: Windows<S, 1>,
    /// Four tiles of each source row of a strip, summed across.
    column: Vec<[S::Vector; 4]>,
}

impl<S: Simd> Resampler for Area<S> {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let Self { simd, ref rows, ref windows, ref mut column, .. } = *self;
        for (strip, sources) in rows.strips(wanted.clone(), column.len()) {
            let mut out = out.strip(strip.start - wanted.start..strip.end - wanted.start);
            let held = source.rows(sources.clone());
            simd.run(
                #[inline(always)]
                || {
                    for first in (0..windows.block_count()).step_by(4) {
                        for quarter in 0..4 {
                            let (_, tile) = windows.block(first + quarter);
                            fill_quarter(simd, tile, held, column, quarter);
                        }
                        let mut out = out.columns(windows.block(first).0, S::BYTES);
                        for y in strip.clone() {
                            let taps = rows.of(y);
                            let column = &column[taps[0].index - sources.start..];
                            simd.store(down(simd, taps, column), out.row(y - strip.start));
                        }
                    }
                },
            );
        }
    }
}

#[inline(always)]
fn fill_quarter<S: Simd>(
    simd: S,
    tile: Block<S, 1>,
    rows: Rows,
    column: &mut [[S::Vector; 4]],
    quarter: usize,
) {
    let groups = &mut column.as_chunks_mut::<GROUP>().0[..rows.count().div_ceil(GROUP)];
    for (i, group) in groups.iter_mut().enumerate() {
        let sums = across::<S, GROUP>(simd, tile, rows.group(i * GROUP));
        for (tiles, sum) in group.iter_mut().zip(sums) {
            tiles[quarter] = sum;
        }
    }
}

/// One vector of output bytes. `column` starts at the first of `taps`, which are consecutive.
#[inline(always)]
fn down<S: Simd>(simd: S, taps: &[Tap<f32>], column: &[[S::Vector; 4]]) -> S::Vector {
    let mut sums = [simd.splat_f32(START); 4];
    for (tap, tiles) in taps.iter().zip(column) {
        for (sum, &tile) in sums.iter_mut().zip(tiles) {
            *sum = add_weighed(simd, *sum, tile, simd.splat_f32(tap.weight));
        }
    }
    for sum in &mut sums {
        *sum = simd.round_f32(*sum);
    }
    simd.bytes_of_u32(sums)
}

/// One tile of each of `rows`, summed across.
#[inline(always)]
fn across<S: Simd, const R: usize>(simd: S, tile: Block<S, 1>, rows: [&[u8]; R]) -> [S::Vector; R] {
    tile.fold_rows(
        rows,
        simd.splat_f32(START),
        #[inline(always)]
        |sum, pixels, weights| add_weighed(simd, sum, simd.i32_to_f32(pixels), weights),
    )
}

/// Rounds twice, as OpenCV does on x86-64.
#[inline(always)]
fn add_weighed<S: Simd>(simd: S, sum: S::Vector, v: S::Vector, weights: S::Vector) -> S::Vector {
    simd.add_f32(sum, simd.mul_f32(v, weights))
}
