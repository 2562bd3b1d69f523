//! Pillow's filters: a pass along one axis, rounded to bytes, and the same along the other.

mod across;
mod ahead;
mod digits;
mod down;
mod lanes;
mod many_channels;
mod passes;
mod portable;
mod transposing;
mod weights;

use super::Resampler;
use super::taps::Grid;
use crate::simd::{Backend, dispatch};
use portable::Portable;
pub use weights::Filter;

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
    dispatch!(
        backend,
        simd => passes::plan(simd, grid, down_first),
        portable => Box::new(Portable::new(grid, down_first)),
    )
}
