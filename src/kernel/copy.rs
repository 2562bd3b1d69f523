//! Copying at a steady speed. For some kilobytes glibc uses `rep movsb`, which on AMD Zen 3 and 4
//! is several times slower at some pairs of addresses.

use crate::frame::{Rows, RowsMut};
use crate::simd::{Backend, MAX_BYTES, Simd, dispatch};

pub fn copy_rows(backend: Backend, rows: Rows, out: RowsMut) {
    if rows.row_bytes() < MAX_BYTES {
        return rows.copy_into(out);
    }
    dispatch!(
        backend.narrow(),
        simd => simd.run(
            #[inline(always)]
            || rows.map_into(out, #[inline(always)] |row, out| vectorised(simd, row, out)),
        ),
        portable => rows.copy_into(out),
    );
}

/// `out.copy_from_slice(bytes)`.
pub fn copy(backend: Backend, bytes: &[u8], out: &mut [u8]) {
    if bytes.len() < MAX_BYTES {
        return out.copy_from_slice(bytes);
    }
    dispatch!(
        backend,
        simd => simd.run(#[inline(always)] || vectorised(simd, bytes, out)),
        portable => out.copy_from_slice(bytes),
    );
}

/// No store but the first and the last spans two cache lines.
#[inline(always)]
fn vectorised<S: Simd>(simd: S, bytes: &[u8], out: &mut [u8]) {
    assert_eq!(bytes.len(), out.len());
    let (head, last) = (S::BYTES - out.as_ptr().addr() % S::BYTES, bytes.len() - S::BYTES);
    simd.store(simd.load(bytes), out);
    for (bytes, out) in
        bytes[head..].chunks_exact(S::BYTES).zip(out[head..].chunks_exact_mut(S::BYTES))
    {
        simd.store(simd.load(bytes), out);
        // Without this, the compiler turns the loop back into `memcpy`.
        std::hint::black_box(());
    }
    simd.store(simd.load(&bytes[last..]), &mut out[last..]);
}
