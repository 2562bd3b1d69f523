//! Writing an output that is too large to stay in the cache.

/// Fills `out` with `make` of each source, past the cache, which spares reading what it replaces.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn stream<T>(sources: &[T], out: &mut [[u8; 64]], make: impl Fn(&T) -> [u8; 64]) {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};

    struct Fence;
    impl Drop for Fence {
        fn drop(&mut self) {
            // SAFETY: every x86-64 has SSE.
            unsafe { _mm_sfence() }
        }
    }

    assert!(out.as_ptr().addr().is_multiple_of(64));
    let _fence = Fence;
    for (source, out) in sources.iter().zip(out) {
        let line = make(source);
        for x in [0, 16, 32, 48] {
            // SAFETY: both have 16 bytes from `x` on, and `out` is aligned. Nothing can touch it
            // again before the fence.
            unsafe {
                _mm_stream_si128(
                    out[x..].as_mut_ptr().cast(),
                    _mm_loadu_si128(line[x..].as_ptr().cast()),
                )
            }
        }
    }
}

/// ARM cores notice such a run of stores by themselves.
#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
pub(crate) fn stream<T>(sources: &[T], out: &mut [[u8; 64]], make: impl Fn(&T) -> [u8; 64]) {
    sources.iter().zip(out).for_each(|(source, out)| *out = make(source));
}
