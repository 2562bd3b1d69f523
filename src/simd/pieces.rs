//! Reading the same piece of several rows, with one check of the bounds for all.

use super::{MAX_BYTES, PIECE, Simd};

/// As many rows as a vector has lanes of 32 bits.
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

    /// The pieces at `start`: piece `p` of vector `v` comes from row `4 * p + v`.
    #[inline(always)]
    pub fn load(&self, start: usize) -> [S::Vector; 4] {
        assert!(start <= self.last_start);
        let mut vectors = [self.simd.splat_u32(0); 4];
        for (v, vector) in vectors.iter_mut().enumerate() {
            let mut pieces = [&[0; PIECE]; 4];
            for (p, piece) in pieces[..S::BYTES / PIECE].iter_mut().enumerate() {
                // SAFETY: this is one of the rows that `new` measured, and `start` was just checked.
                *piece = unsafe { &*self.rows[4 * p + v].as_ptr().add(start).cast() };
            }
            *vector = self.simd.load_pieces(pieces);
        }
        vectors
    }
}
