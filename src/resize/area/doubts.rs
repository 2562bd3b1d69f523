//! The bytes that integer sums cannot decide, redone in OpenCV's own float32 order.
//!
//! A whole tile is redone for each, which costs less than one byte does in scalar code.

use std::ops::Range;

use super::float::{self, Float};
use crate::frame::RowsMut;
use crate::resize::taps::Grid;
use crate::resize::{Held, separable};
use crate::simd::{Simd, Windows};

pub struct Doubts<S: Simd> {
    simd: S,
    grid: Grid<f32>,
    /// For each of a vector's four tiles, its bits in a result of [`Simd::zeros_of_packed`].
    tile_bits: [u64; 4],
    /// Planned when first needed, which for many inputs is never.
    windows: Option<Windows<S, 1>>,
}

impl<S: Simd> Doubts<S> {
    /// `vectors` are narrowed into one of bytes, which sets the order of the bits.
    pub fn new(simd: S, grid: Grid<f32>, vectors: usize) -> Self {
        let mut tile_bits = [0; 4];
        for bit in 0..S::BYTES {
            tile_bits[4 * S::packed_place(bit, vectors) / S::BYTES] |= 1 << bit;
        }
        Self { simd, grid, tile_bits, windows: None }
    }

    /// `out` is the vector at byte `x` of output rows `strip`, and `noted` has the doubtful bytes
    /// of each row.
    pub fn settle(
        &mut self,
        source: Held,
        x: usize,
        strip: Range<usize>,
        noted: &[u64],
        mut out: RowsMut,
    ) {
        let Self { simd, ref grid, tile_bits, .. } = *self;
        let windows = self.windows.get_or_insert_with(|| {
            let starts = separable::tile_starts::<S>(grid.output_bytes);
            separable::windows::<S, Float>(simd, grid, starts)
        });
        simd.run(
            #[inline(always)]
            || {
                let anywhere = noted[..strip.len()].iter().fold(0, |all, bits| all | bits);
                for quarter in (0..4).filter(|&quarter| anywhere & tile_bits[quarter] != 0) {
                    let (start, tile) = windows.block(4 * x.div_ceil(S::BYTES) + quarter);
                    let mut out = out.columns(start - x, S::BYTES / 4);
                    tile.unrolled(
                        #[inline(always)]
                        |tile| {
                            for (y, bits) in strip.clone().zip(noted) {
                                if bits & tile_bits[quarter] != 0 {
                                    let (down, out) = (grid.rows.of(y), out.row(y - strip.start));
                                    let rows =
                                        source.strip(down[0].index..down[0].index + down.len());
                                    float::write_tile(simd, tile, down, rows, out);
                                }
                            }
                        },
                    );
                }
            },
        );
    }
}
