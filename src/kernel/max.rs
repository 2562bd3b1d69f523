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
                        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
                            *out = a.max(b);
                        }
                    },
                )
            },
        );
    })
}
