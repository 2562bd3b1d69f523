//! Pixels of four bytes to a plane for each, in one pass over the source.

use crate::frame::{Rows, RowsMut};
use crate::simd::Backend;

pub fn split(backend: Backend, rows: Rows, mut planes: [RowsMut; 4]) {
    backend.run(
        #[inline(always)]
        || {
            let [a, b, c, d] = &mut planes;
            for y in 0..rows.count() {
                let outs = a.row(y).iter_mut().zip(b.row(y)).zip(c.row(y)).zip(d.row(y));
                for ((((a, b), c), d), pixel) in outs.zip(rows.row(y).as_chunks().0) {
                    [*a, *b, *c, *d] = *pixel;
                }
            }
        },
    );
}
