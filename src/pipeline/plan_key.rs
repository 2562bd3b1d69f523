//! What a plan is made for.

use super::shape::FrameShape;
use crate::frame::Geometry;
use crate::simd::Backend;

/// All that a plan depends on, beside the steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PlanKey {
    pub backend: Backend,
    pub input: FrameShape,
    /// Those of the two inputs, then that of the output.
    pub geometries: [Geometry; 3],
    pub by_plane: bool,
    /// The output is also an input, so a strip must be read before it is written.
    pub in_place: bool,
}
