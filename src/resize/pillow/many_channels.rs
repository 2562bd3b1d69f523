//! The pass across for more than four channels, which fill lanes without being transposed.
//!
//! A piece of a vector holds up to 16 channels of one pixel, and each piece has a row of its own.

use super::across::Across;
use super::digits::{Digits, Pixels};
use crate::frame::{Rows, RowsMut};
use crate::resize::taps::Taps;
use crate::simd::{MAX_BYTES, PIECE, Simd, block_starts};

const MOST_ROWS: usize = 4 * MAX_BYTES / PIECE;

/// A column of a strip fills `V` vectors, and its sums `K`. Each of those has four channels.
pub struct ManyChannels<S: Simd, const V: usize, const K: usize> {
    simd: S,
    digits: Digits,
    channels: usize,
    /// One more than are read, for a spare tap.
    columns: Vec<[S::Vector; V]>,
}

impl<S: Simd, const V: usize, const K: usize> Across for ManyChannels<S, V, K> {
    fn strip_rows(&self) -> usize {
        V * Self::PIECES
    }

    fn write(&mut self, rows: Rows, mut out: RowsMut) {
        let simd = self.simd;
        for first_channel in block_starts(self.channels.max(PIECE), PIECE) {
            simd.run(
                #[inline(always)]
                || self.read(rows, first_channel),
            );
            simd.run(
                #[inline(always)]
                || self.weigh(first_channel, out.strip(0..rows.count())),
            );
        }
    }
}

impl<S: Simd, const V: usize, const K: usize> ManyChannels<S, V, K> {
    const PIECES: usize = S::BYTES / PIECE;

    pub fn new(simd: S, columns: &Taps<i32>, channels: usize) -> Self {
        let width = columns.sources(0..columns.outputs()).end;
        let (digits, columns) = (Digits::new(columns, 1), vec![[simd.splat_u32(0); V]; width + 1]);
        Self { simd, digits, channels, columns }
    }

    #[inline(always)]
    fn read(&mut self, rows: Rows, first_channel: usize) {
        let (simd, channels, len) = (self.simd, self.channels, rows.row_bytes());
        let rows = rows.group::<MOST_ROWS>(0);
        for (x, column) in self.columns.iter_mut().enumerate() {
            let start = first_channel + x * channels;
            // A row's last piece holds its last pixels further on.
            let inside = start.min(len - PIECE);
            for (vector, rows) in column.iter_mut().zip(rows.chunks_exact(Self::PIECES)) {
                let mut pieces = [&[0; PIECE]; 4];
                for (piece, row) in pieces.iter_mut().zip(rows) {
                    *piece = row[inside..].first_chunk().expect("rows are padded");
                }
                *vector = simd.load_pieces(pieces);
            }
            if start > inside {
                let picks: [_; MAX_BYTES] =
                    std::array::from_fn(|i| ((i + start - inside) % PIECE) as u8);
                for vector in column {
                    *vector = simd.pick_in_pieces(*vector, simd.load(&picks));
                }
            }
        }
    }

    /// What a piece has beyond its pixel is overwritten by the next.
    #[inline(always)]
    fn weigh(&self, first_channel: usize, mut out: RowsMut) {
        let Self { simd, ref digits, channels, ref columns } = *self;
        let (mut start, len) = (first_channel, out.row(0).len());
        for weights in digits.each(0..digits.outputs()) {
            let columns = Columns { simd, columns: &columns[weights.first()..] };
            let results = weights.results(simd, columns);
            if out.count() == V * Self::PIECES && len - start >= PIECE {
                let mut out = out.columns(start, PIECE);
                for (y, piece) in self.pieces(results)[..V * Self::PIECES].iter().enumerate() {
                    out.row(y).copy_from_slice(piece);
                }
            } else {
                let (pieces, wanted) = (self.pieces(results), PIECE.min(len - start));
                let pieces = Rows::packed(pieces[..out.count()].as_flattened(), PIECE);
                pieces.columns(0, wanted).copy_into(out.columns(start, wanted));
            }
            start += channels;
        }
    }

    /// Clamps `results` to a piece of bytes for each row.
    #[inline(always)]
    fn pieces(&self, results: [S::Vector; K]) -> [[u8; PIECE]; MOST_ROWS] {
        let mut pieces = [[0; PIECE]; MOST_ROWS];
        for v in 0..V {
            let mut four = [results[v * K / V]; 4];
            four[..K / V].copy_from_slice(&results[v * K / V..][..K / V]);
            let bytes = self.simd.clamp_to_bytes(four);
            self.simd.store(bytes, pieces[v * Self::PIECES..].as_flattened_mut());
        }
        pieces
    }
}

/// The columns from an output's first on.
#[derive(Clone, Copy)]
struct Columns<'a, S: Simd, const V: usize> {
    simd: S,
    columns: &'a [[S::Vector; V]],
}

impl<S: Simd, const V: usize, const K: usize> Pixels<S, K> for Columns<'_, S, V> {
    #[inline(always)]
    fn zip_each(self, digits: &[[u32; 2]], mut visit: impl FnMut(&[u32; 2], &[S::Vector; K])) {
        let Self { simd, columns } = self;
        for (digits, [left, right]) in digits.iter().zip(&columns.as_chunks().0[..digits.len()]) {
            let mut pixels = [left[0]; K];
            for v in 0..V {
                let lanes = simd.pair_up(left[v], right[v]);
                pixels[v * K / V..][..K / V].copy_from_slice(&lanes[..K / V]);
            }
            visit(digits, &pixels);
        }
    }
}
