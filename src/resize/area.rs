//! Area resize by fractional factors: the arithmetic itself, in OpenCV's float32 order.

use std::ops::Range;

use super::taps::{Grid, Tap};
use super::{Held, Resampler, RowSource};
use crate::frame::RowsMut;

/// The weighted sum across one row, for one channel of one output column.
#[inline(always)]
fn across(row: &[u8], taps: &[Tap<f32>], channels: usize, channel: usize) -> f32 {
    taps.iter()
        .fold(0.0, |sum, tap| sum + f32::from(row[tap.index * channels + channel]) * tap.weight)
}

#[inline(always)]
fn to_byte(sum: f32) -> u8 {
    sum.round_ties_even() as u8
}

/// One channel of one output pixel.
#[inline(always)]
pub fn one_byte(grid: &Grid<f32>, source: &Held, y: usize, x: usize, channel: usize) -> u8 {
    let (taps, mut sum) = (grid.columns.of(x), 0.0);
    for tap in grid.rows.of(y) {
        sum += across(source.row(tap.index), taps, grid.channels, channel) * tap.weight;
    }
    to_byte(sum)
}

pub fn plan(grid: Grid<f32>) -> Box<dyn Resampler> {
    Box::new(Area { sums: vec![0.0; grid.output_bytes], grid })
}

struct Area {
    grid: Grid<f32>,
    sums: Vec<f32>,
}

impl Resampler for Area {
    fn run(&mut self, source: &mut dyn RowSource, strip: Range<usize>, mut out: RowsMut) {
        let Grid { rows, columns, channels, .. } = &self.grid;
        for y in strip.clone() {
            self.sums.fill(0.0);
            for tap in rows.of(y) {
                let row = source.rows(tap.index..tap.index + 1).row(0);
                for (sums, taps) in self.sums.chunks_exact_mut(*channels).zip(columns.iter()) {
                    for (channel, sum) in sums.iter_mut().enumerate() {
                        *sum += across(row, taps, *channels, channel) * tap.weight;
                    }
                }
            }
            for (out, &sum) in out.row(y - strip.start).iter_mut().zip(&self.sums) {
                *out = to_byte(sum);
            }
        }
    }
}
