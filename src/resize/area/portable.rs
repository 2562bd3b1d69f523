//! Area resize by fractional factors: the arithmetic itself, in OpenCV's float32 order.

use std::ops::Range;

use crate::frame::RowsMut;
use crate::resize::taps::{Grid, Tap};
use crate::resize::{Resampler, RowSource};

/// Source rows summed across together. One sum alone would wait for each of its additions.
const HELD_ROWS: usize = 4;

/// The weighted sum across each row, for one channel of one output column.
#[inline(always)]
fn across(
    rows: [&[u8]; HELD_ROWS],
    taps: &[Tap<f32>],
    channels: usize,
    channel: usize,
) -> [f32; HELD_ROWS] {
    let mut sums = [0.0; HELD_ROWS];
    for tap in taps {
        for (sum, row) in sums.iter_mut().zip(rows) {
            *sum += f32::from(row[tap.index * channels + channel]) * tap.weight;
        }
    }
    sums
}

/// The same for a whole pixel of four channels, which the compiler makes one vector.
#[inline(always)]
fn across_four(rows: [&[u8]; HELD_ROWS], taps: &[Tap<f32>]) -> [[f32; 4]; HELD_ROWS] {
    let mut sums = [[0.0; 4]; HELD_ROWS];
    for tap in taps {
        for (sums, row) in sums.iter_mut().zip(rows) {
            for (sum, sample) in sums.iter_mut().zip(row.as_chunks::<4>().0[tap.index]) {
                *sum += f32::from(sample) * tap.weight;
            }
        }
    }
    sums
}

/// Fills `out` with each output byte's sums across `rows`.
fn sum_across(rows: [&[u8]; HELD_ROWS], grid: &Grid<f32>, out: &mut [[f32; HELD_ROWS]]) {
    for (pixel, taps) in out.chunks_exact_mut(grid.channels).zip(grid.columns.iter()) {
        let whole = (grid.channels == 4).then(|| across_four(rows, taps));
        for (channel, sums) in pixel.iter_mut().enumerate() {
            *sums = match &whole {
                Some(whole) => std::array::from_fn(|y| whole[y][channel]),
                None => across(rows, taps, grid.channels, channel),
            };
        }
    }
}

/// Rounds to even: from 2^23 up a float32 has no fraction, and its low bits count units.
#[inline(always)]
pub fn to_byte(sum: f32) -> u8 {
    ((sum + 8_388_608.0).to_bits() & 0xffff).min(255) as u8
}

pub fn plan(grid: Grid<f32>) -> Box<dyn Resampler> {
    let len = grid.columns.outputs() * grid.channels;
    Box::new(Area { grid, across: vec![[0.0; HELD_ROWS]; len], down: vec![0.0; len] })
}

struct Area {
    grid: Grid<f32>,
    /// For each byte of an output row: its sums across the rows in hand, and its sum down so far.
    across: Vec<[f32; HELD_ROWS]>,
    down: Vec<f32>,
}

impl Resampler for Area {
    fn run(&mut self, source: &mut dyn RowSource, strip: Range<usize>, mut out: RowsMut) {
        let rows = &self.grid.rows;
        let (end, mut held) = (rows.sources(strip.clone()).end, 0..0);
        for y in strip.clone() {
            for tap in rows.of(y) {
                if !held.contains(&tap.index) {
                    held = tap.index..end.min(tap.index + HELD_ROWS);
                    let fetched = source.rows(held.clone());
                    let fetched = std::array::from_fn(|i| fetched.row(i.min(held.len() - 1)));
                    sum_across(fetched, &self.grid, &mut self.across);
                }
                for (sum, across) in self.down.iter_mut().zip(&self.across) {
                    *sum += across[tap.index - held.start] * tap.weight;
                }
            }
            for (out, sum) in out.row(y - strip.start).iter_mut().zip(&mut self.down) {
                *out = to_byte(std::mem::take(sum));
            }
        }
    }
}
