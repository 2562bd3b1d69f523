//! Bytes to float32 in 0..=1.

use crate::frame::{Rows, RowsMut};
use crate::simd::Backend;

pub fn to_float(backend: Backend, rows: Rows, out: RowsMut) {
    backend.run(
        #[inline(always)]
        || {
            rows.map_into(
                out,
                #[inline(always)]
                |row, out| {
                    for (out, &value) in out.as_chunks_mut().0.iter_mut().zip(row) {
                        *out = over_255(value).to_ne_bytes();
                    }
                },
            )
        },
    );
}

/// Equal to dividing by 255, and faster. One multiply by 1/255 would change 126 of the 256
/// results; here the first product is exact, and the second too small to err.
#[inline(always)]
pub fn over_255(value: u8) -> f32 {
    let value = f32::from(value);
    value * (257.0 / 65536.0) + value * (1.0 / (255.0 * 65536.0))
}
