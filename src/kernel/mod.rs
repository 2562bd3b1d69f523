//! Operations on rows of pixels. Once built, they neither allocate nor fail.

mod float;
mod gather;
mod gray;
mod lookup;
mod max;
mod shift;
mod split;

pub use float::Normalization;
pub(crate) use float::{Floats, over_255};
pub(crate) use gather::gather;
pub(crate) use gray::gray;
pub use gray::{Formula, Order};
pub use lookup::Table;
pub(crate) use lookup::lookup;
pub(crate) use max::max;
pub(crate) use shift::shift;
pub(crate) use split::split;

use crate::frame::{Rows, RowsMut};

/// Turns each row of `N` sources into one row of the output.
pub(crate) type RowKernel<const N: usize = 1> = Box<dyn Fn([Rows; N], RowsMut) + Send>;
