//! Area resize in OpenCV's float32 order, on vectors: of whole frames, and of single tiles.

use super::portable;
use crate::frame::Rows;
use crate::resize::Resampler;
use crate::resize::separable::{self, Arithmetic, MAX_TAPS};
use crate::resize::taps::{Grid, Tap};
use crate::simd::{Block, MAX_BYTES, Simd};

/// A tile's source rows are summed across this many at a time: the usual count of taps down.
const GROUP: usize = 3;

pub fn plan<S: Simd>(simd: S, grid: Grid<f32>) -> Box<dyn Resampler> {
    let is_steep = grid.columns.longest().max(grid.rows.longest()) > MAX_TAPS;
    if is_steep { portable::plan(grid) } else { separable::plan::<S, Float>(simd, grid) }
}

/// Writes one tile to the start of `out`. `rows` are those of the taps `down`.
#[inline(always)]
pub fn write_tile<S: Simd>(
    simd: S,
    tile: Block<S, 1>,
    down: &[Tap<f32>],
    rows: Rows,
    out: &mut [u8],
) {
    let mut sum = simd.splat_u32(Float::START);
    for (i, taps) in down.chunks(GROUP).enumerate() {
        let sums = separable::across::<S, Float, GROUP>(simd, tile, rows.group(i * GROUP));
        for (across, tap) in sums.into_iter().zip(taps) {
            sum = Float::add_weighed(simd, sum, across, simd.splat_f32(tap.weight));
        }
    }
    let mut bytes = [0; MAX_BYTES];
    simd.store(simd.bytes_of_u32([Float::pixels(simd, sum); 4]), &mut bytes);
    out[..S::BYTES / 4].copy_from_slice(&bytes[..S::BYTES / 4]);
}

pub struct Float;

impl Arithmetic for Float {
    type Weight = f32;
    /// Unlike adding 0.0, adding this can be left out by the compiler.
    const START: u32 = (-0.0_f32).to_bits();

    #[inline(always)]
    fn bits(weight: f32) -> u32 {
        weight.to_bits()
    }

    #[inline(always)]
    fn samples<S: Simd>(simd: S, pixels: S::Vector) -> S::Vector {
        simd.i32_to_f32(pixels)
    }

    #[inline(always)]
    fn add_weighed<S: Simd>(
        simd: S,
        sum: S::Vector,
        v: S::Vector,
        weights: S::Vector,
    ) -> S::Vector {
        simd.add_f32(sum, simd.mul_f32(v, weights))
    }

    #[inline(always)]
    fn between<S: Simd>(_: S, sum: S::Vector) -> S::Vector {
        sum
    }

    #[inline(always)]
    fn pixels<S: Simd>(simd: S, sum: S::Vector) -> S::Vector {
        simd.round_f32(sum)
    }
}
