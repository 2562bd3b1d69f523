//! Pillow's `BILINEAR`: a triangle filter across, rounded to bytes, and the same down.
//!
//! The weights of an output add up to 2^22, give or take half a unit each. With at most 16,384 of
//! them no result passes 255, so Pillow's clamp has nothing to do.

use std::ops::Range;

use super::separable::{self, Arithmetic, MAX_TAPS};
use super::taps::{Grid, PILLOW_BITS};
use super::{Resampler, RowSource};
use crate::frame::RowsMut;
use crate::simd::{Backend, Simd, dispatch};

const HALF: u32 = 1 << (PILLOW_BITS - 1);
/// Keeps a strip of the source in the first-level cache.
const STRIP_BYTES: usize = 24 << 10;

pub fn plan(backend: Backend, grid: Grid<u32>) -> Box<dyn Resampler> {
    let backend = if grid.columns.longest() > MAX_TAPS { Backend::Portable } else { backend };
    dispatch!(
        backend,
        simd => separable::plan::<_, FixedPoint>(simd, grid),
        portable => Box::new(Portable::new(grid)),
    )
}

struct Portable {
    grid: Grid<u32>,
    strip_rows: usize,
    /// The source rows of a strip, filtered across.
    narrowed: Vec<u8>,
    /// One output row's sums down.
    sums: Vec<u32>,
}

impl Portable {
    fn new(grid: Grid<u32>) -> Self {
        let (strip_rows, len) = (grid.strip_rows(STRIP_BYTES), grid.output_bytes);
        Self { grid, strip_rows, narrowed: vec![0; strip_rows * len], sums: vec![0; len] }
    }
}

impl Resampler for Portable {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let Grid { ref rows, ref columns, channels, output_bytes: len, .. } = self.grid;
        for (strip, sources) in rows.strips(wanted.clone(), self.strip_rows) {
            let held = source.rows(sources.clone());
            for (y, narrowed) in self.narrowed.chunks_exact_mut(len).take(held.count()).enumerate()
            {
                let row = held.row(y);
                for (pixel, taps) in narrowed.chunks_exact_mut(channels).zip(columns.iter()) {
                    for (channel, byte) in pixel.iter_mut().enumerate() {
                        let sum = taps.iter().fold(HALF, |sum, tap| {
                            sum + u32::from(row[tap.index * channels + channel]) * tap.weight
                        });
                        *byte = (sum >> PILLOW_BITS) as u8;
                    }
                }
            }
            for y in strip {
                self.sums.fill(HALF);
                for tap in rows.of(y) {
                    let row = &self.narrowed[(tap.index - sources.start) * len..];
                    for (sum, &byte) in self.sums.iter_mut().zip(row) {
                        *sum += u32::from(byte) * tap.weight;
                    }
                }
                for (byte, sum) in out.row(y - wanted.start).iter_mut().zip(&self.sums) {
                    *byte = (sum >> PILLOW_BITS) as u8;
                }
            }
        }
    }
}

struct FixedPoint;

impl Arithmetic for FixedPoint {
    type Weight = u32;
    const START: u32 = HALF;

    #[inline(always)]
    fn bits(weight: u32) -> u32 {
        weight
    }

    #[inline(always)]
    fn samples<S: Simd>(_: S, pixels: S::Vector) -> S::Vector {
        pixels
    }

    #[inline(always)]
    fn add_weighed<S: Simd>(
        simd: S,
        sum: S::Vector,
        v: S::Vector,
        weights: S::Vector,
    ) -> S::Vector {
        simd.add_u32(sum, simd.mul_low_u32(v, weights))
    }

    #[inline(always)]
    fn between<S: Simd>(simd: S, sum: S::Vector) -> S::Vector {
        Self::pixels(simd, sum)
    }

    #[inline(always)]
    fn pixels<S: Simd>(simd: S, sum: S::Vector) -> S::Vector {
        simd.shift_u32(sum, PILLOW_BITS)
    }
}
