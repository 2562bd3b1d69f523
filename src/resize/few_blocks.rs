//! Area resize by whole factors to rows of a few bytes, which would leave a vector's lanes idle.
//!
//! Each block's part of a source row is summed on its own, straight from the source.

use std::ops::Range;

use super::block::Block;
use super::taps::Grid;
use super::{Held, Resampler, RowSource};
use crate::frame::{Rows, RowsMut};
use crate::simd::Backend;

const MAX_OUTPUTS: usize = 32;
/// Pixels that are added at once.
const GROUP: usize = 16;

/// The vectorised resize sums down first, so the taller the blocks, the fewer lanes it needs to
/// win. Wide blocks favour the loop here, above all in gray, where the compiler vectorises it.
pub fn suits([tall, wide]: [usize; 2], outputs: usize, channels: usize) -> bool {
    let most = match (channels, wide) {
        (1, 16..) => MAX_OUTPUTS,
        (1, 8..) | (_, 64..) => 16,
        _ => 8,
    };
    channels <= 4 && tall * outputs * channels <= most
}

pub fn plan(backend: Backend, block: Block, grid: Grid<u16>) -> Box<dyn Resampler> {
    match grid.channels {
        1 => FewBlocks::<1>::boxed(backend, block, grid),
        2 => FewBlocks::<2>::boxed(backend, block, grid),
        3 => FewBlocks::<3>::boxed(backend, block, grid),
        _ => FewBlocks::<4>::boxed(backend, block, grid),
    }
}

struct FewBlocks<const CHANNELS: usize> {
    backend: Backend,
    block: Block,
    grid: Grid<u16>,
    /// The first source pixel of each output.
    starts: Vec<usize>,
}

impl<const CHANNELS: usize> FewBlocks<CHANNELS> {
    fn boxed(backend: Backend, block: Block, grid: Grid<u16>) -> Box<dyn Resampler> {
        let starts = grid.columns.iter().map(|taps| taps[0].index).collect();
        Box::new(Self { backend, block, grid, starts })
    }

    #[inline(always)]
    fn resample(&self, source: &mut dyn RowSource, strip: Range<usize>, mut out: RowsMut) {
        let (rows, width) = (&self.grid.rows, self.grid.columns.of(0).len());
        let (end, step) = (rows.sources(strip.clone()).end, source.strip_rows());
        let mut totals = [[0_i32; CHANNELS]; MAX_OUTPUTS];
        let mut held = Held { rows: Rows::packed(&[], 1), first: 0 };
        for y in strip.clone() {
            for tap in rows.of(y) {
                if tap.index.wrapping_sub(held.first) >= held.rows.count() {
                    let first = tap.index;
                    held = Held { rows: source.rows(first..end.min(first + step)), first };
                }
                let pixels = held.row(tap.index).as_chunks().0;
                for (total, &start) in totals.iter_mut().zip(&self.starts) {
                    add_pixels(total, &pixels[start..][..width]);
                }
            }
            let out = out.row(y - strip.start).as_chunks_mut::<CHANNELS>().0;
            for (out, total) in out.iter_mut().zip(&mut totals) {
                *out = std::mem::replace(total, [0; CHANNELS]).map(|sum| self.block.mean(sum));
            }
        }
    }
}

impl<const CHANNELS: usize> Resampler for FewBlocks<CHANNELS> {
    fn run(&mut self, source: &mut dyn RowSource, strip: Range<usize>, out: RowsMut) {
        self.backend.run(
            #[inline(always)]
            || self.resample(source, strip, out),
        );
    }
}

#[inline(always)]
fn add_pixels<const CHANNELS: usize>(total: &mut [i32; CHANNELS], mut pixels: &[[u8; CHANNELS]]) {
    // One pixel of two or three channels fills no vector, but a group of them does.
    if matches!(CHANNELS, 2 | 3) && pixels.len() >= 2 * GROUP {
        let (groups, mut lanes) = (pixels.as_chunks::<GROUP>(), [[0; CHANNELS]; GROUP]);
        for group in groups.0 {
            add(lanes.as_flattened_mut(), group.as_flattened());
        }
        lanes.iter().for_each(|lane| add(total, lane));
        pixels = groups.1;
    }
    let mut sums = *total;
    pixels.iter().for_each(|pixel| add(&mut sums, pixel));
    *total = sums;
}

#[inline(always)]
fn add<T: Copy + Into<i32>>(sums: &mut [i32], values: &[T]) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum += value.into();
    }
}
