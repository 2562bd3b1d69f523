//! The pass across: the choice of its kernel.
//!
//! In each kernel all lanes of a vector share their weights, and no sum crosses lanes.

use super::many_channels::ManyChannels;
use super::transposing::Transposing;
use crate::frame::{Rows, RowsMut};
use crate::resize::taps::Taps;
use crate::simd::Simd;

pub trait Across: Send {
    /// The most rows in a strip, which is a power of two. Fewer take about as long.
    fn strip_rows(&self) -> usize;
    /// Filters a strip of rows across. It may spoil the padding of `out`.
    fn write(&mut self, rows: Rows, out: RowsMut);
}

pub fn plan<S: Simd>(simd: S, columns: &Taps<i32>, channels: usize) -> Box<dyn Across> {
    match channels {
        1 => Box::new(Transposing::<S, 1, 4, 8>::new(simd, columns)),
        2 => Box::new(Transposing::<S, 2, 4, 4>::new(simd, columns)),
        3 => Box::new(Transposing::<S, 3, 6, 2>::new(simd, columns)),
        4 => Box::new(Transposing::<S, 4, 4, 2>::new(simd, columns)),
        5..=8 => Box::new(ManyChannels::<S, 4, 8>::new(simd, columns, channels)),
        9..=12 => Box::new(ManyChannels::<S, 2, 6>::new(simd, columns, channels)),
        _ => Box::new(ManyChannels::<S, 2, 8>::new(simd, columns, channels)),
    }
}
