//! The pass across for up to four channels, with a row to each lane.
//!
//! A strip of rows is transposed, so that a vector holds the same two pixels of one channel for
//! several rows. The results are transposed back.

use std::ops::Range;

use super::across::Across;
use super::ahead::{Ahead, Block};
use super::digits::{Digits, Pixels};
use super::lanes::Lanes;
use crate::frame::{Rows, RowsMut, strips};
use crate::resize::taps::Taps;
use crate::simd::{LaneRows, MAX_BYTES, PIECE, Simd};

/// Keeps the transposed pixels in the first-level cache.
const SPAN_BYTES: usize = 12 << 10;

/// For pixels of `C` channels. A pair of them fills `K` vectors: `C` for each group of rows. A
/// piece of a row gives `PAIRS`.
pub struct Transposing<S: Simd, const C: usize, const K: usize, const PAIRS: usize> {
    simd: S,
    lanes: Lanes<S, C, K>,
    digits: Digits,
    /// The outputs whose pixels are transposed in one go.
    span: usize,
    /// The pixels of a span, two at a time, as i16.
    pairs: Vec<[S::Vector; K]>,
    /// Those of a block: the outputs that are transposed back together.
    results: [[S::Vector; K]; PIECE],
}

impl<S: Simd, const C: usize, const K: usize, const PAIRS: usize> Across
    for Transposing<S, C, K, PAIRS>
{
    fn strip_rows(&self) -> usize {
        Self::STRIP_ROWS
    }

    /// Each step is compiled by itself, which leaves it all the registers.
    fn write(&mut self, rows: Rows, mut out: RowsMut) {
        let (simd, outputs) = (self.simd, self.digits.outputs());
        let mut groups = [None; K];
        for (group, (ys, _)) in groups.iter_mut().zip(strips(0..rows.count(), Self::GROUP_ROWS)) {
            *group = Some(LaneRows::new(simd, |y| rows.row((ys.start + y).min(ys.end - 1))));
        }
        let first_span_bytes = 2 * C * self.digits.pairs_read(0..outputs.min(self.span)).end;
        let block_bytes = rows.row_bytes() * PIECE / outputs.max(PIECE);
        let mut ahead = Ahead::new(rows, first_span_bytes, block_bytes);
        for (span, _) in strips(0..outputs, self.span) {
            let pairs = self.digits.pairs_read(span.clone());
            let pieces = &mut self.pairs.as_chunks_mut().0[..pairs.len().div_ceil(PAIRS)];
            for (group, rows) in groups[..K / C].iter().flatten().enumerate() {
                simd.run(
                    #[inline(always)]
                    || self.lanes.read::<PAIRS>(rows, group, 2 * pairs.start, pieces),
                );
            }
            for (block, _) in strips(span, PIECE) {
                let ahead = ahead.next_block();
                simd.run(
                    #[inline(always)]
                    || self.weigh(block.clone(), pairs.start, ahead),
                );
                for (group, (ys, _)) in strips(0..out.count(), Self::GROUP_ROWS).enumerate() {
                    self.write_results(block.clone(), group, out.strip(ys));
                }
            }
        }
    }
}

impl<S: Simd, const C: usize, const K: usize, const PAIRS: usize> Transposing<S, C, K, PAIRS> {
    const GROUP_ROWS: usize = Lanes::<S, C, K>::GROUP_ROWS;
    const STRIP_ROWS: usize = K / C * Self::GROUP_ROWS;

    pub fn new(simd: S, columns: &Taps<i32>) -> Self {
        let (outputs, zeros) = (columns.outputs(), [simd.splat_u32(0); K]);
        let pixels_per_span = 2 * SPAN_BYTES / size_of_val(&zeros);
        let blocks = pixels_per_span * outputs / columns.sources(0..outputs).end / PIECE;
        let (span, digits) = (blocks.max(1) * PIECE, Digits::new(columns, 2));
        let most_pairs =
            strips(0..outputs, span).map(|(span, _)| digits.pairs_read(span).len()).max();
        let pairs = vec![zeros; most_pairs.unwrap_or(0).next_multiple_of(PAIRS)];
        Self { simd, lanes: Lanes::new(simd), span, digits, pairs, results: [zeros; PIECE] }
    }

    /// The pairs that are laid out start with number `first_pair`.
    #[inline(always)]
    fn weigh(&mut self, block: Range<usize>, first_pair: usize, mut ahead: Block) {
        let (simd, digits, pairs) = (self.simd, &self.digits, self.pairs.as_slice());
        for (weights, results) in digits.each(block).zip(&mut self.results) {
            for _ in 0..Self::STRIP_ROWS.div_ceil(PIECE) {
                ahead.fetch_row();
            }
            *results = weights.results(simd, &pairs[weights.first() - first_pair..]);
        }
    }

    /// A short block is written whole if `out` has room, and so spoils its padding.
    #[inline(always)]
    fn write_results(&self, block: Range<usize>, group: usize, mut out: RowsMut) {
        let write = |out: RowsMut| {
            self.simd.run(
                #[inline(always)]
                move || self.lanes.write(&self.results, group, out),
            )
        };
        let (start, len) = (block.start * C, C * PIECE);
        if out.count() == Self::GROUP_ROWS && start + len <= out.row(0).len() {
            return write(out.columns(start, len));
        }
        let mut room = [0; MAX_BYTES * PIECE];
        write(RowsMut::packed(&mut room[..Self::GROUP_ROWS * len], len));
        let (written, wanted) = (Rows::packed(&room[..out.count() * len], len), block.len() * C);
        written.columns(0, wanted).copy_into(out.columns(start, wanted));
    }
}

impl<S: Simd, const K: usize> Pixels<S, K> for &[[S::Vector; K]] {
    #[inline(always)]
    fn zip_each(self, digits: &[[u32; 2]], mut visit: impl FnMut(&[u32; 2], &[S::Vector; K])) {
        for (digits, pair) in digits.iter().zip(&self[..digits.len()]) {
            visit(digits, pair);
        }
    }
}
