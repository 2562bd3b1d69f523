//! Two taps on each axis, in OpenCV's fixed point: "linear", and "area" where an axis grows.

use std::ops::Range;

use super::across::{Across, Pair};
use super::taps::{Grid, Tap, Taps};
use super::{Resampler, RowSource};
use crate::frame::RowsMut;
use crate::simd::{Backend, Simd, dispatch};

/// Keeps a strip of the source in the first-level cache while each column passes over it.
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
    rows: Taps<u16>,
    across: Across<S, 4>,
    /// Each output row's two source rows, and their weights, ready to fill a vector of u16.
    down: Vec<[(u32, u32); 2]>,
    strip_rows: usize,
}

impl<S: Simd> Vectorised<S> {
    fn new(simd: S, grid: Grid<u16>) -> Self {
        let strip_rows = grid.strip_rows(STRIP_BYTES);
        let ready = |tap: Tap<u16>| (tap.index as u32, u32::from(tap.weight) * 0x1_0001);
        let down = grid.rows.iter().map(|taps| [ready(taps[0]), ready(taps[1])]).collect();
        Self {
            simd,
            across: Across::new(simd, &grid, 1, strip_rows),
            rows: grid.rows,
            down,
            strip_rows,
        }
    }
}

impl<S: Simd> Resampler for Vectorised<S> {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let (simd, most_sources) = (self.simd, self.strip_rows.min(source.strip_rows()));
        for (strip, sources) in self.rows.strips(wanted.clone(), most_sources) {
            let (down, first_row) = (&self.down[strip.clone()], sources.start);
            let mut out = out.strip(strip.start - wanted.start..strip.end - wanted.start);
            let rows = source.rows(sources);
            simd.run(
                #[inline(always)]
                || {
                    self.across.run(
                        rows,
                        #[inline(always)]
                        move |[a, b]| simd.pack_u32(simd.shift_u32(a, 4), simd.shift_u32(b, 4)),
                        #[inline(always)]
                        |x, column| {
                            interpolate_down(
                                simd,
                                down,
                                column,
                                first_row,
                                out.columns(x, S::BYTES),
                            )
                        },
                    )
                },
            );
        }
    }
}

/// `column` holds the source rows from `first_row` on, interpolated across.
#[inline(always)]
fn interpolate_down<S: Simd>(
    simd: S,
    down: &[[(u32, u32); 2]],
    column: &[Pair<S>],
    first_row: usize,
    out: RowsMut,
) {
    out.zip_each(
        down,
        #[inline(always)]
        |_, out, taps| {
            let mut sums = [simd.splat_u32(0); 2];
            for &(row, weight) in taps {
                for (sum, &across) in
                    sums.iter_mut().zip(&column[(row as usize).wrapping_sub(first_row)])
                {
                    *sum = simd.add_u16(*sum, simd.mul_high_u16(across, simd.splat_u32(weight)));
                }
            }
            simd.store(
                simd.bytes_of_packed(
                    simd.round_shift_u16(sums[0], 2),
                    simd.round_shift_u16(sums[1], 2),
                ),
                out,
            );
        },
    );
}
