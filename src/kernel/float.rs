//! Bytes to float32 in 0..=1.

use crate::frame::{Rows, RowsMut};
use crate::simd::Backend;

pub fn to_float(backend: Backend, rows: Rows, out: RowsMut) {
    backend.run(
        #[inline(always)]
        || rows.map_into(out, to_float_row),
    );
}

#[inline(always)]
fn to_float_row(row: &[u8], out: &mut [u8]) {
    for (out, &value) in out.as_chunks_mut().0.iter_mut().zip(row) {
        // Multiplying by 1/255 instead would change 126 of the 256 results.
        *out = (f32::from(value) / 255.0).to_ne_bytes();
    }
}
