//! Shrinking by area: each output is the mean of the pixels that it covers.

pub mod block;
mod float;
pub mod fractions;
pub mod halve;
mod integer;
pub mod portable;
mod rounding_ties;
mod single_bytes;
mod sum_down;
mod sums_u16;
mod sums_u32;
pub mod tiles;
