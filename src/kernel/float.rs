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
                    // Long rows start with a few floats, after which no store spans two cache lines.
                    let to_line = out.as_ptr().addr().wrapping_neg() % 64;
                    let head = if row.len() < 256 { 0 } else { to_line / 4 };
                    convert(&row[..head], out);
                    convert(&row[head..], &mut out[4 * head..]);
                },
            )
        },
    );
}

#[inline(always)]
fn convert(row: &[u8], out: &mut [u8]) {
    for (out, &value) in out.as_chunks_mut().0.iter_mut().zip(row) {
        *out = over_255(value).to_ne_bytes();
    }
}

/// Equal to dividing by 255, and faster. One multiply by 1/255 would change 126 of the 256
/// results; here the first product is exact, and the second too small to err.
#[inline(always)]
pub fn over_255(value: u8) -> f32 {
    let value = f32::from(value);
    value * (257.0 / 65536.0) + value * (1.0 / (255.0 * 65536.0))
}
