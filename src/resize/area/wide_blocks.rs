//! Area resize by whole factors, for blocks so wide that a shuffle would serve few outputs.
//!
//! Each channel of each block is summed on its own, straight from the source.

use std::ops::Range;

use super::block::{self, Block};
use crate::frame::{Rows, RowsMut, strips};
use crate::resize::taps::Grid;
use crate::resize::{Request, Resampler, RowSource};
use crate::simd::{Backend, MAX_BYTES, Simd, dispatch};

/// Keeps a strip in the first-level cache while each block passes over it.
const STRIP_BYTES: usize = 16 << 10;

/// Shuffles take all channels at once and sum down first, so they win where many bytes share that.
pub fn suits(request: &Request, [tall, wide]: [usize; 2]) -> bool {
    let (channels, outputs) = (request.channels, request.columns.len());
    match (channels, wide) {
        (5.., _) | (_, ..16) => false,
        (1, 32..) => true,
        _ => tall * outputs * channels <= 8 || tall == 1 && wide >= 24 * channels,
    }
}

pub fn plan(backend: Backend, block: Block, grid: Grid<u16>) -> Box<dyn Resampler> {
    dispatch!(backend, simd => vectorised(simd, block, grid), portable => block::plain(backend, block, grid))
}

fn vectorised<S: Simd>(simd: S, block: Block, grid: Grid<u16>) -> Box<dyn Resampler> {
    let (channels, wide) = (grid.channels, grid.columns.of(0).len());
    // The weights for a load at `load` that count one channel's values within `bytes`.
    let counting = |load: usize, bytes: Range<usize>| {
        let counts = |at| bytes.contains(&at) && (at - bytes.start).is_multiple_of(channels);
        simd.load(&std::array::from_fn::<_, MAX_BYTES, _>(|x| u8::from(counts(load + x))))
    };
    let step = S::BYTES - S::BYTES % channels;
    let sums = (0..).map_while(|x| grid.byte_tap(x, 0)).map(|tap| {
        let (start, end) = (tap.index, tap.index + (wide - 1) * channels + 1);
        let last = end.saturating_sub(S::BYTES);
        let rest = start + last.saturating_sub(start).next_multiple_of(step);
        Sum { start, last, in_last: counting(last, rest..end), total: 0 }
    });
    let (steps, sums) = (Steps { simd, step, in_step: counting(0, 0..step) }, sums.collect());
    Box::new(WideBlocks { block, grid, steps, sums })
}

struct WideBlocks<S: Simd> {
    block: Block,
    grid: Grid<u16>,
    steps: Steps<S>,
    sums: Vec<Sum<S>>,
}

/// One byte of an output row. Its sources are read in steps from `start`, and once more at `last`.
struct Sum<S: Simd> {
    start: usize,
    last: usize,
    in_last: S::Vector,
    total: i32,
}

impl<S: Simd> WideBlocks<S> {
    #[inline(always)]
    fn resample(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let (block, steps, tall) = (self.block, self.steps, self.grid.rows.of(0).len());
        let strip_rows = source.strip_rows().min((STRIP_BYTES / self.grid.source_bytes).max(4));
        let (mut y, mut missing) = (0, tall);
        for (strip, _) in strips(self.grid.rows.sources(wanted), strip_rows) {
            let mut held = source.rows(strip);
            while held.count() > 0 {
                let rows = held.strip(0..missing.min(held.count()));
                let is_complete = rows.count() == missing;
                for (sum, out) in self.sums.iter_mut().zip(out.row(y)) {
                    steps.add_rows(sum, rows);
                    if is_complete {
                        *out = block.mean(std::mem::take(&mut sum.total));
                    }
                }
                held = held.strip(rows.count()..held.count());
                (y, missing) =
                    if is_complete { (y + 1, tall) } else { (y, missing - rows.count()) };
            }
        }
    }
}

impl<S: Simd> Resampler for WideBlocks<S> {
    fn run(&mut self, source: &mut dyn RowSource, strip: Range<usize>, out: RowsMut) {
        self.steps.simd.run(
            #[inline(always)]
            || self.resample(source, strip, out),
        );
    }
}

/// Loads that each advance by the whole pixels in a vector.
#[derive(Clone, Copy)]
struct Steps<S: Simd> {
    simd: S,
    step: usize,
    in_step: S::Vector,
}

impl<S: Simd> Steps<S> {
    #[inline(always)]
    fn add_rows(self, sum: &mut Sum<S>, rows: Rows) {
        let mut lanes = self.simd.splat_u32(0);
        for y in 0..rows.count() {
            let (row, mut x) = (rows.row(y), sum.start);
            while x < sum.last {
                lanes = self.add(lanes, &row[x..], self.in_step);
                x += self.step;
            }
            lanes = self.add(lanes, &row[sum.last..], sum.in_last);
        }
        let mut bytes = [0; MAX_BYTES];
        self.simd.store(lanes, &mut bytes);
        let lanes = bytes[..S::BYTES].as_chunks().0.iter().map(|&lane| i32::from_ne_bytes(lane));
        // OpenCV's sum, too, wraps in blocks of more than 8 million pixels.
        sum.total = lanes.fold(sum.total, i32::wrapping_add);
    }

    #[inline(always)]
    fn add(self, lanes: S::Vector, bytes: &[u8], weights: S::Vector) -> S::Vector {
        let simd = self.simd;
        simd.add_u32(lanes, simd.dot_i16(simd.dot_u8(simd.load(bytes), weights), simd.splat_u16(1)))
    }
}
