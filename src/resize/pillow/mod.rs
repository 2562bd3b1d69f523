//! Pillow's filters: a pass along one axis, rounded to bytes, and the same along the other.

mod portable;
mod weights;

use super::Resampler;
use super::separable::{self, Arithmetic, MAX_TAPS};
use super::taps::Grid;
use crate::simd::{Backend, Simd, dispatch};
use portable::Portable;
pub use weights::Filter;
use weights::{BITS, HALF};

/// The release of Pillow whose order of passes is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pillow {
    V12,
    V13,
}

impl Pillow {
    /// Each of `from` and `to` is a height and a width.
    pub(super) fn goes_down_first(self, from: [usize; 2], to: [usize; 2]) -> bool {
        let [rows_lost, columns_lost] = [0, 1].map(|axis| from[axis] as isize - to[axis] as isize);
        self == Self::V13 && rows_lost > 0 && rows_lost > 2 * columns_lost
    }
}

pub fn plan(backend: Backend, grid: Grid<i32>, down_first: bool) -> Box<dyn Resampler> {
    let clips = grid.rows.iter().chain(grid.columns.iter()).flatten().any(|tap| tap.weight < 0);
    let is_plain = down_first || clips || grid.columns.longest() > MAX_TAPS;
    dispatch!(
        if is_plain { Backend::Portable } else { backend },
        simd => separable::plan::<_, FixedPoint>(simd, grid),
        portable => Box::new(Portable::new(grid, down_first)),
    )
}

struct FixedPoint;

impl Arithmetic for FixedPoint {
    type Weight = i32;
    const START: u32 = HALF as u32;

    #[inline(always)]
    fn bits(weight: i32) -> u32 {
        weight as u32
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
        simd.shift_u32(sum, BITS)
    }
}
