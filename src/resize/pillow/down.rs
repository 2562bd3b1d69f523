//! The pass down, with a column to each lane.

use smallvec::SmallVec;

use super::digits::{Digits, Pixels, Weights};
use crate::resize::taps::Taps;
use crate::simd::{Simd, for_blocks};

pub struct Down<S: Simd> {
    simd: S,
    pub taps: Taps<i32>,
    digits: Digits,
}

impl<S: Simd> Down<S> {
    pub fn new(simd: S, taps: Taps<i32>) -> Self {
        Self { simd, digits: Digits::new(&taps, 1), taps }
    }

    /// Writes output row `y`. `row` gives the source rows, which are as long as `out`.
    pub fn write<'a>(&self, y: usize, row: impl Fn(usize) -> &'a [u8], out: &mut [u8]) {
        let (simd, weights) = (self.simd, self.digits.of(y));
        let last = self.taps.sources(y..y + 1).end - 1;
        let uppers = (weights.first()..last + 1).step_by(2);
        let mut rows = SmallVec::<[_; 32]>::new();
        rows.extend(uppers.map(|y| [row(y), row(last.min(y + 1))]));
        let rows = rows.as_slice();
        simd.run(
            #[inline(always)]
            move || match *rows {
                // So few rows stay in registers.
                [a] => write_row(simd, weights, &[a], out),
                [a, b] => write_row(simd, weights, &[a, b], out),
                [a, b, c] => write_row(simd, weights, &[a, b, c], out),
                _ => write_row(simd, weights, rows, out),
            },
        );
    }
}

#[inline(always)]
fn write_row<S: Simd>(simd: S, weights: Weights, rows: &[[&[u8]; 2]], out: &mut [u8]) {
    for_blocks(
        out.len(),
        S::BYTES,
        #[inline(always)]
        |x| {
            let results = weights.results(simd, Column { simd, rows, x });
            simd.store(simd.clamp_to_bytes(results), &mut out[x..]);
        },
    )
}

/// One vector's bytes of some pairs of rows.
#[derive(Clone, Copy)]
struct Column<'a, S> {
    simd: S,
    rows: &'a [[&'a [u8]; 2]],
    x: usize,
}

impl<S: Simd> Pixels<S, 4> for Column<'_, S> {
    #[inline(always)]
    fn zip_each(self, digits: &[[u32; 2]], mut visit: impl FnMut(&[u32; 2], &[S::Vector; 4])) {
        let Self { simd, rows, x } = self;
        let bytes = x..x + S::BYTES;
        for (digits, [upper, lower]) in digits[..rows.len()].iter().zip(rows) {
            let (upper, lower) =
                (simd.load(&upper[bytes.clone()]), simd.load(&lower[bytes.clone()]));
            visit(digits, &simd.pair_up(upper, lower));
        }
    }
}
