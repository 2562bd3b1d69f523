//! Copying a frame into a new array.

use super::active_backend;
use crate::simd::{Simd, block_starts, dispatch};

/// `out.copy_from_slice(bytes)`, at a steady speed. For some kilobytes glibc uses `rep movsb`,
/// which on AMD Zen 3 and 4 is several times slower at some pairs of addresses.
pub fn copy(bytes: &[u8], out: &mut [u8]) {
    assert_eq!(bytes.len(), out.len());
    dispatch!(active_backend(), simd => vectorised(simd, bytes, out), portable => out.copy_from_slice(bytes));
}

fn vectorised<S: Simd>(simd: S, bytes: &[u8], out: &mut [u8]) {
    let block = 4 * S::BYTES;
    if bytes.len() < block {
        return out.copy_from_slice(bytes);
    }
    simd.run(
        #[inline(always)]
        || {
            for x in block_starts(bytes.len(), block) {
                let (bytes, out) = (&bytes[x..][..block], &mut out[x..][..block]);
                for at in [0, 1, 2, 3].map(|vector| vector * S::BYTES) {
                    simd.store(simd.load(&bytes[at..]), &mut out[at..]);
                }
            }
        },
    );
}
