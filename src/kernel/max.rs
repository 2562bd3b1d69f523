//! The larger of two frames, byte by byte.

use super::RowKernel;
use crate::frame::Rows;
use crate::simd::Backend;

pub fn max(backend: Backend) -> RowKernel<2> {
    Box::new(move |sources, out| {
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
