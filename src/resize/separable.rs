//! A filter across and then down, with one output to each 32-bit lane. It serves every shape.
//!
//! Taps are summed in their order. A lane with no tap in a term adds zero, which changes no sum.

use std::marker::PhantomData;
use std::ops::Range;

use super::taps::{Grid, Tap, Taps};
use super::{Resampler, RowSource};
use crate::frame::{Rows, RowsMut};
use crate::simd::{Block, Format, Simd, Windows, block_starts};

/// With more taps across than this, so many lanes are idle that plain loops are quicker.
pub const MAX_TAPS: usize = 64;
/// Keeps a strip of the source in the first-level cache while each column passes over it.
const STRIP_BYTES: usize = 24 << 10;
/// Source rows summed across together, so that each term is fetched once for all of them.
const GROUP: usize = 4;

/// How a filter computes. Weights and sums are the bits of a lane.
pub trait Arithmetic: Send + 'static {
    type Weight: Copy + Send;
    /// What a sum starts from.
    const START: u32;

    fn bits(weight: Self::Weight) -> u32;
    /// Pixels, given as u32, in the form that [`Self::add_weighed`] takes.
    fn samples<S: Simd>(simd: S, pixels: S::Vector) -> S::Vector;
    fn add_weighed<S: Simd>(simd: S, sum: S::Vector, v: S::Vector, weights: S::Vector)
    -> S::Vector;
    /// Sums across, as the samples of the pass down.
    fn between<S: Simd>(simd: S, sum: S::Vector) -> S::Vector;
    /// Sums down, as pixels in u32.
    fn pixels<S: Simd>(simd: S, sum: S::Vector) -> S::Vector;
}

/// The taps across of the tiles at `starts`. A tile is a vector's lanes: a quarter of its bytes.
pub fn windows<S: Simd, A: Arithmetic>(
    simd: S,
    grid: &Grid<A::Weight>,
    starts: impl Iterator<Item = usize>,
) -> Windows<S, 1> {
    let format = Format { sample_bytes: 1, tap_bytes: 4, taps_per_lane: 1 };
    let tap = |output, k| grid.byte_tap(output, k).map(|tap| (tap.index, A::bits(tap.weight)));
    Windows::plan(simd, format, grid.source_bytes, starts, tap)
}

/// Where the four tiles of each vector of an output row start.
pub fn tile_starts<S: Simd>(output_bytes: usize) -> impl Iterator<Item = usize> {
    block_starts(output_bytes, S::BYTES).flat_map(|x| (x..x + S::BYTES).step_by(S::BYTES / 4))
}

/// One tile of each of `rows`, filtered across.
#[inline(always)]
pub fn across<S: Simd, A: Arithmetic, const R: usize>(
    simd: S,
    tile: Block<S, 1>,
    rows: [&[u8]; R],
) -> [S::Vector; R] {
    let mut sums = tile.fold_rows(
        rows,
        simd.splat_u32(A::START),
        #[inline(always)]
        |sum, pixels, weights| A::add_weighed(simd, sum, A::samples(simd, pixels), weights),
    );
    for sum in &mut sums {
        *sum = A::between(simd, *sum);
    }
    sums
}

pub fn plan<S: Simd, A: Arithmetic>(simd: S, grid: Grid<A::Weight>) -> Box<dyn Resampler> {
    let windows = windows::<S, A>(simd, &grid, tile_starts::<S>(grid.output_bytes));
    let strip_rows = grid.strip_rows(STRIP_BYTES);
    let column = vec![[simd.splat_u32(0); 4]; strip_rows.next_multiple_of(GROUP)];
    Box::new(Separable::<S, A> { simd, rows: grid.rows, windows, column, arithmetic: PhantomData })
}

struct Separable<S: Simd, A: Arithmetic> {
    simd: S,
    rows: Taps<A::Weight>,
    windows: Windows<S, 1>,
    /// Four tiles of each source row of a strip, filtered across.
    column: Vec<[S::Vector; 4]>,
    arithmetic: PhantomData<A>,
}

impl<S: Simd, A: Arithmetic> Resampler for Separable<S, A> {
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
                            fill_quarter::<S, A>(simd, tile, held, column, quarter);
                        }
                        let mut out = out.columns(windows.block(first).0, S::BYTES);
                        for y in strip.clone() {
                            let taps = rows.of(y);
                            let column = &column[taps[0].index - sources.start..];
                            simd.store(down::<S, A>(simd, taps, column), out.row(y - strip.start));
                        }
                    }
                },
            );
        }
    }
}

#[inline(always)]
fn fill_quarter<S: Simd, A: Arithmetic>(
    simd: S,
    tile: Block<S, 1>,
    rows: Rows,
    column: &mut [[S::Vector; 4]],
    quarter: usize,
) {
    let groups = &mut column.as_chunks_mut::<GROUP>().0[..rows.count().div_ceil(GROUP)];
    for (i, group) in groups.iter_mut().enumerate() {
        let sums = across::<S, A, GROUP>(simd, tile, rows.group(i * GROUP));
        for (tiles, sum) in group.iter_mut().zip(sums) {
            tiles[quarter] = sum;
        }
    }
}

/// One vector of output bytes. `column` starts at the first of `taps`, which are consecutive.
#[inline(always)]
fn down<S: Simd, A: Arithmetic>(
    simd: S,
    taps: &[Tap<A::Weight>],
    column: &[[S::Vector; 4]],
) -> S::Vector {
    let mut sums = [simd.splat_u32(A::START); 4];
    for (tap, tiles) in taps.iter().zip(column) {
        for (sum, &tile) in sums.iter_mut().zip(tiles) {
            *sum = A::add_weighed(simd, *sum, tile, simd.splat_u32(A::bits(tap.weight)));
        }
    }
    for sum in &mut sums {
        *sum = A::pixels(simd, *sum);
    }
    simd.bytes_of_u32(sums)
}
