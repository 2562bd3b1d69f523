//! The mean of 2x2 blocks, with halves going up. Its shuffles repeat along a row, so one short
//! plan stays in registers and memory is read in order.

use std::ops::Range;

use crate::frame::{Rows, RowsMut, strips};
use crate::resize::taps::Grid;
use crate::resize::{Resampler, RowSource};
use crate::simd::{Format, Simd, Windows, for_blocks};

/// Keeps a strip in the first-level cache while each block of the period passes over it.
const STRIP_BYTES: usize = 16 << 10;

/// After this many output bytes, pixels and vectors line up again.
pub fn period(vector_bytes: usize, channels: usize) -> usize {
    vector_bytes * if channels.is_power_of_two() { 1 } else { channels }
}

/// `None` if the rows are shorter than the period, or columns are skipped.
pub fn plan<S: Simd>(simd: S, grid: &Grid<u16>) -> Option<Box<dyn Resampler>> {
    let period = period(S::BYTES, grid.channels);
    let row_bytes = grid.columns.outputs() * grid.channels;
    if row_bytes < period || grid.source_bytes != 2 * row_bytes {
        return None;
    }
    let format = Format { sample_bytes: 1, tap_bytes: 1, taps_per_lane: 2 };
    let tap = |output, k| grid.byte_tap(output, k).map(|tap| (tap.index, 1));
    let windows = Windows::plan(simd, format, 2 * period, (0..period).step_by(S::BYTES), tap);
    Some(Box::new(Halve { simd, windows, period, strip_rows: STRIP_BYTES / grid.source_bytes }))
}

struct Halve<S: Simd> {
    simd: S,
    windows: Windows<S, 2>,
    period: usize,
    strip_rows: usize,
}

impl<S: Simd> Halve<S> {
    #[inline(always)]
    fn halve(&self, rows: Rows, mut out: RowsMut) {
        let (simd, period) = (self.simd, self.period);
        for (offset, block) in self.windows.blocks() {
            block.unrolled(
                #[inline(always)]
                |block| {
                    for y in 0..out.count() {
                        let (upper, lower, out) =
                            (rows.row(2 * y), rows.row(2 * y + 1), out.row(y));
                        for_blocks(
                            out.len(),
                            period,
                            #[inline(always)]
                            |x| {
                                let ([a, b], [c, d]) = (
                                    block.dot_bytes(&upper[2 * x..]),
                                    block.dot_bytes(&lower[2 * x..]),
                                );
                                let (first, second) = (simd.add_u16(a, c), simd.add_u16(b, d));
                                let means = simd.bytes_of_u16(
                                    simd.round_shift_u16(first, 2),
                                    simd.round_shift_u16(second, 2),
                                );
                                simd.store(means, &mut out[x + offset..]);
                            },
                        );
                    }
                },
            );
        }
    }
}

impl<S: Simd> Resampler for Halve<S> {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let longest = (self.strip_rows.min(source.strip_rows()) / 2).max(1);
        for (strip, place) in strips(wanted, longest) {
            let (rows, out) = (source.rows(2 * strip.start..2 * strip.end), out.strip(place));
            self.simd.run(
                #[inline(always)]
                || self.halve(rows, out),
            );
        }
    }
}
