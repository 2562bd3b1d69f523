//! The array boundary: strided memory, narrowed from arrays to frames to rows.
//!
//! All pointer arithmetic lives here. Kernels see only the slices that [`Rows`] hands out.
#![allow(unsafe_code)]

mod array;
mod batch;
mod copy;
mod layout;
mod rows;
mod view;

pub(crate) use array::filled;
pub use array::{Array, ArrayMut, Axis, Dtype, Shape};
pub(crate) use batch::{Batch, Overlap};
pub use layout::Layout;
pub(crate) use rows::{RowNumbers, Rows, RowsMut, Scratch, strips};
pub(crate) use view::{Frame, FrameMut, Geometry};

/// The most pixels on either side of a frame.
pub const MAX_SIDE: usize = 16_384;
/// The most channels in a frame.
pub const MAX_CHANNELS: usize = 64;
