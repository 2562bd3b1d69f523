//! The larger of two frames, byte by byte.

use super::RowKernel;
use crate::frame::Rows;
use crate::simd::Backend;

/// More than this at once is a whole frame, which comes from beyond the first-level cache.
const LARGE_BYTES: usize = 64 << 10;

pub fn max(backend: Backend) -> RowKernel<2> {
    let narrow = backend.narrow();
    Box::new(move |sources, out| {
        let is_large = sources[0].count() * sources[0].row_bytes() > LARGE_BYTES;
        let backend = if is_large { narrow } else { backend };
        backend.run(
            #[inline(always)]
            || {
                Rows::zip_into(
                    sources,
                    out,
                    #[inline(always)]
                    |[a, b], out| {
                        // After a head, no store spans two cache lines.
                        let head =
                            if is_large { out.as_ptr().addr().wrapping_neg() % 64 } else { 0 };
                        let head = head.min(out.len());
                        max_row(&a[..head], &b[..head], out);
                        max_row(&a[head..], &b[head..], &mut out[head..]);
                    },
                )
            },
        );
    })
}

#[inline(always)]
fn max_row(a: &[u8], b: &[u8], out: &mut [u8]) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = a.max(b);
    }
}
