//! Reading the same piece of several rows, with one check of the bounds for all.

use super::{MAX_BYTES, PIECE, Simd};

/// As many rows as a vector has lanes of 32 bits.
#[derive(Clone, Copy)]
pub struct LaneRows<'a, S: Simd> {
    simd: S,
    rows: [&'a [u8]; MAX_BYTES / 4],
    last_start: usize,
}

impl<'a, S: Simd> LaneRows<'a, S> {
    /// Each row is at least a piece long.
    #[inline(always)]
    pub fn new(simd: S, row: impl Fn(usize) -> &'a [u8]) -> Self {
        let (mut rows, mut shortest) = ([&[][..]; MAX_BYTES / 4], usize::MAX);
        for (lane, slot) in rows[..S::BYTES / 4].iter_mut().enumerate() {
            *slot = row(lane);
            shortest = shortest.min(slot.len());
        }
        Self { simd, rows, last_start: shortest.checked_sub(PIECE).expect("rows are padded") }
    }

    /// Where the last whole piece of a row starts.
    #[inline(always)]
    pub fn last_start(&self) -> usize {
        self.last_start
    }

    /// Calls `visit` with each of `items` and its pieces, which lie `step` apart from `start` on.
    /// Piece `p` of vector `v` comes from row `4 * p + v`.
    #[inline(always)]
    pub fn zip_each<T>(
        &self,
        mut start: usize,
        step: usize,
        items: &mut [T],
        mut visit: impl FnMut([S::Vector; 4], &mut T),
    ) {
        let Some(steps) = items.len().checked_sub(1) else { return };
        assert!(start.saturating_add(steps.saturating_mul(step)) <= self.last_start);
        let Self { simd, rows, .. } = *self;
        for item in items {
            let mut vectors = [simd.splat_u32(0); 4];
            for (v, vector) in vectors.iter_mut().enumerate() {
                let mut pieces = [&[0; PIECE]; 4];
                for (p, piece) in pieces[..S::BYTES / PIECE].iter_mut().enumerate() {
                    // SAFETY: `new` measured this row, and the last item's start was just checked.
                    *piece = unsafe { &*rows[4 * p + v].as_ptr().add(start).cast() };
                }
                *vector = simd.load_pieces(pieces);
            }
            visit(vectors, item);
            start = opaque(start + step);
        }
    }
}

/// Left to itself, the compiler would step the address of every row instead of one `offset`.
#[inline(always)]
fn opaque(offset: usize) -> usize {
    // SAFETY: this is no instruction at all.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    let offset = unsafe {
        let mut offset = offset;
        std::arch::asm!("/* {} */", inout(reg) offset, options(pure, nomem, nostack, preserves_flags));
        offset
    };
    offset
}
