//! Moving pixels from rows into lanes, and results back.
//!
//! A vector holds one channel of a group of rows: as many as it has lanes.

use crate::frame::RowsMut;
use crate::simd::{LaneRows, MAX_BYTES, PIECE, Simd};

/// For pixels of `C` channels. One pixel of a strip fills `K` vectors: `C` for each group.
#[derive(Clone, Copy)]
pub struct Lanes<S: Simd, const C: usize, const K: usize> {
    simd: S,
    /// Sorts a piece of a row into lanes of four pixels of one channel, in the order 0, 2, 1, 3.
    sorting: S::Vector,
    /// Transposes each piece as a square of bytes.
    flipping: S::Vector,
}

impl<S: Simd, const C: usize, const K: usize> Lanes<S, C, K> {
    pub const GROUP_ROWS: usize = S::BYTES / 4;
    /// The pixels that are taken from a piece of a row: some fours.
    const PIXELS: usize = 4 / C * 4;

    pub fn new(simd: S) -> Self {
        let picks = |source: fn(usize, usize) -> usize| {
            simd.load(&std::array::from_fn::<_, MAX_BYTES, _>(|i| source(i / 4 % 4, i % 4) as u8))
        };
        let sorting =
            picks(|lane, i| (lane / C * 4 + [0, 2, 1, 3][i]) % Self::PIXELS * C + lane % C);
        Self { simd, sorting, flipping: picks(|lane, i| 4 * i + lane) }
    }

    /// Lays out one `group` of `rows` from pixel `first` on, two pixels to a lane as i16. Each of
    /// `pieces` takes the pairs from one piece. Pixels past the end of a row are arbitrary.
    #[inline(always)]
    pub fn read<const PAIRS: usize>(
        mut self,
        rows: &LaneRows<S>,
        group: usize,
        first: usize,
        pieces: &mut [[[S::Vector; K]; PAIRS]],
    ) {
        assert!(group < K / C && 2 * PAIRS == Self::PIXELS);
        let (start, step, last) = (first * C, Self::PIXELS * C, rows.last_start());
        let inside = ((last + step).saturating_sub(start) / step).min(pieces.len());
        let (pieces, rest) = pieces.split_at_mut(inside);
        rows.zip_each(
            start,
            step,
            pieces,
            #[inline(always)]
            |rows, pairs| self.lay_out(rows, group, pairs),
        );
        // The row's last piece holds these pixels further on.
        let mut further = (start + inside * step).wrapping_sub(last);
        rows.zip_each(
            last,
            0,
            rest,
            #[inline(always)]
            |rows, pairs| {
                self.sorting = self.simd.add_u8(self.sorting, self.simd.splat_u8(further as u8));
                self.lay_out(rows, group, pairs);
                further = step;
            },
        );
    }

    #[inline(always)]
    fn lay_out(&self, mut rows: [S::Vector; 4], group: usize, pairs: &mut [[S::Vector; K]]) {
        let simd = self.simd;
        for row in &mut rows {
            *row = simd.pick_in_pieces(*row, self.sorting);
        }
        for (n, &four) in simd.transpose_u32(rows)[..4 / C * C].iter().enumerate() {
            let (pair, k) = (n / C * 2, group * C + n % C);
            pairs[pair][k] = simd.and(four, simd.splat_u16(0xff));
            pairs[pair + 1][k] = simd.shift_u16(four, 8);
        }
    }

    /// Clamps one `group` of `results` to bytes, and writes them to the rows that they came from.
    #[inline(always)]
    pub fn write(self, results: &[[S::Vector; K]; PIECE], group: usize, mut out: RowsMut) {
        let simd = self.simd;
        assert!(group < K / C && out.count() == Self::GROUP_ROWS);
        let mut out = out.columns(0, C * PIECE);
        for piece in 0..C {
            let mut squares = [self.flipping; 4];
            for (n, square) in squares.iter_mut().enumerate() {
                let mut columns = [self.flipping; 4];
                for (i, column) in columns.iter_mut().enumerate() {
                    let x = piece * PIECE + 4 * n + i;
                    *column = results[x / C][group * C + x % C];
                }
                *square = simd.pick_in_pieces(simd.clamp_to_bytes(columns), self.flipping);
            }
            let rows = simd.transpose_u32(squares);
            for y in 0..Self::GROUP_ROWS {
                let mut bytes = [0; MAX_BYTES];
                simd.store(rows[y % 4], &mut bytes);
                out.row(y)[piece * PIECE..][..PIECE]
                    .copy_from_slice(&bytes[y / 4 * PIECE..][..PIECE]);
            }
        }
    }
}
