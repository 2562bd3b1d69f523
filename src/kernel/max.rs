//! The larger of two frames, byte by byte.

use crate::frame::{Rows, RowsMut};
use crate::simd::Backend;

pub fn max(backend: Backend, a: Rows, b: Rows, mut out: RowsMut) {
    backend.run(
        #[inline(always)]
        || {
            if let (Some(a), Some(b), Some(out)) = (a.joined(), b.joined(), out.joined()) {
                return max_row(a, b, out);
            }
            for y in 0..out.count() {
                max_row(a.row(y), b.row(y), out.row(y));
            }
        },
    );
}

#[inline(always)]
fn max_row(a: &[u8], b: &[u8], out: &mut [u8]) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = a.max(b);
    }
}
