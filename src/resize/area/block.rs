//! Area resize by whole factors: the mean of each block.

use std::ops::Range;

use super::sum_down::MAX_ROW_WEIGHT;
use super::sums_u16::{self, Quotient};
use super::{halve, portable, sums_u32};
use crate::frame::{RowsMut, strips};
use crate::resize::taps::Grid;
use crate::resize::{Resampler, RowSource};
use crate::simd::{Backend, Simd, dispatch};

#[derive(Clone, Copy)]
pub enum Block {
    /// 2x2 with 1, 3 or 4 channels, for which OpenCV has an integer loop that rounds halves up.
    Quarter,
    /// All others multiply by this reciprocal of their area.
    Other(f32),
}

impl Block {
    pub fn new(height: usize, width: usize, channels: usize) -> Self {
        match (height, width, channels) {
            (2, 2, 1 | 3 | 4) => Self::Quarter,
            _ => Self::Other(1.0 / (height * width) as f32),
        }
    }

    #[inline(always)]
    fn mean(self, sum: i32) -> u8 {
        match self {
            Self::Quarter => ((sum + 2) >> 2) as u8,
            Self::Other(reciprocal) => portable::to_byte(sum.max(0) as f32 * reciprocal),
        }
    }
}

pub fn plan(backend: Backend, block: Block, grid: Grid<u16>) -> Box<dyn Resampler> {
    let plain = |grid: Grid<u16>| -> Box<dyn Resampler> {
        Box::new(Blocks { backend, block, sums: vec![0; grid.source_bytes], grid })
    };
    if grid.rows.longest() > MAX_ROW_WEIGHT {
        return plain(grid);
    }
    dispatch!(backend, simd => vectorised(simd, block, grid), portable => plain(grid))
}

fn vectorised<S: Simd>(simd: S, block: Block, grid: Grid<u16>) -> Box<dyn Resampler> {
    match block {
        Block::Quarter => halve::plan(simd, &grid).unwrap_or_else(|| {
            sums_u16::plan(simd, grid, Quotient::new(4, 0.0).expect("4 is small"), None)
        }),
        Block::Other(reciprocal) => sums_u32::with_factor(simd, grid, reciprocal),
    }
}

struct Blocks {
    backend: Backend,
    block: Block,
    grid: Grid<u16>,
    /// Each source column's sum over one block's rows.
    sums: Vec<i32>,
}

impl Blocks {
    #[inline(always)]
    fn resample(&mut self, source: &mut dyn RowSource, strip: Range<usize>, mut out: RowsMut) {
        let Grid { rows, columns, channels, .. } = &self.grid;
        for y in strip.clone() {
            self.sums.fill(0);
            for (sources, _) in strips(rows.sources(y..y + 1), source.strip_rows()) {
                let held = source.rows(sources);
                for row in 0..held.count() {
                    for (sum, &value) in self.sums.iter_mut().zip(held.row(row)) {
                        *sum += i32::from(value);
                    }
                }
            }
            for (pixel, taps) in
                out.row(y - strip.start).chunks_exact_mut(*channels).zip(columns.iter())
            {
                for (channel, out) in pixel.iter_mut().enumerate() {
                    // OpenCV's sum, too, wraps in blocks of more than 8 million pixels.
                    let sums = taps.iter().map(|tap| self.sums[tap.index * channels + channel]);
                    *out = self.block.mean(sums.fold(0, i32::wrapping_add));
                }
            }
        }
    }
}

impl Resampler for Blocks {
    fn run(&mut self, source: &mut dyn RowSource, strip: Range<usize>, out: RowsMut) {
        self.backend.run(
            #[inline(always)]
            || self.resample(source, strip, out),
        );
    }
}
