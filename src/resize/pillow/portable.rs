//! Pillow's two passes in plain loops.

use std::ops::Range;

use super::weights::{BITS, HALF};
use crate::frame::{Rows, RowsMut};
use crate::resize::taps::{Grid, Tap, Taps};
use crate::resize::{Resampler, RowSource};

/// Keeps a strip of the source in the first-level cache.
const STRIP_BYTES: usize = 24 << 10;

pub struct Portable {
    grid: Grid<i32>,
    down_first: bool,
    strip_rows: usize,
    /// What the first pass made of a strip.
    between: Vec<u8>,
    /// One row's sums down.
    sums: Vec<i32>,
}

impl Portable {
    pub fn new(grid: Grid<i32>, down_first: bool) -> Self {
        let strip_rows = grid.strip_rows(STRIP_BYTES);
        let (rows, len) =
            if down_first { (1, grid.source_bytes) } else { (strip_rows, grid.output_bytes) };
        Self { grid, down_first, strip_rows, between: vec![0; rows * len], sums: vec![0; len] }
    }
}

impl Resampler for Portable {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let Grid { ref rows, ref columns, channels, output_bytes: len, .. } = self.grid;
        for (strip, sources) in rows.strips(wanted.clone(), self.strip_rows) {
            let mut held = source.rows(sources.clone());
            if !self.down_first {
                for (y, narrowed) in (0..held.count()).zip(self.between.chunks_exact_mut(len)) {
                    across(columns, channels, held.row(y), narrowed);
                }
                held = Rows::packed(&self.between, len);
                for y in strip {
                    down(
                        rows.of(y),
                        held,
                        sources.start,
                        &mut self.sums,
                        out.row(y - wanted.start),
                    );
                }
                continue;
            }
            for y in strip {
                down(rows.of(y), held, sources.start, &mut self.sums, &mut self.between);
                across(columns, channels, &self.between, out.row(y - wanted.start));
            }
        }
    }
}

fn pixel(sum: i32) -> u8 {
    (sum >> BITS).clamp(0, 255) as u8
}

fn across(columns: &Taps<i32>, channels: usize, row: &[u8], out: &mut [u8]) {
    for (bytes, taps) in out.chunks_exact_mut(channels).zip(columns.iter()) {
        for (channel, byte) in bytes.iter_mut().enumerate() {
            let term = |tap: &Tap<i32>| i32::from(row[tap.index * channels + channel]) * tap.weight;
            *byte = pixel(HALF + taps.iter().map(term).sum::<i32>());
        }
    }
}

/// `rows` start at row `first`.
fn down(taps: &[Tap<i32>], rows: Rows, first: usize, sums: &mut [i32], out: &mut [u8]) {
    sums.fill(HALF);
    for tap in taps {
        for (sum, &byte) in sums.iter_mut().zip(rows.row(tap.index - first)) {
            *sum += i32::from(byte) * tap.weight;
        }
    }
    for (byte, &sum) in out.iter_mut().zip(&*sums) {
        *byte = pixel(sum);
    }
}
