//! The pass across, with a row to each lane.
//!
//! A strip of rows is transposed, so that a vector holds the same two pixels of one channel for
//! several rows. All its lanes then share their weights, and no sum crosses lanes. The results are
//! transposed back.

use std::ops::Range;

use super::digits::{Digits, Pixels, Weights};
use crate::frame::{Rows, RowsMut, strips};
use crate::resize::taps::Taps;
use crate::simd::{LaneRows, MAX_BYTES, PIECE, Simd, block_starts};

/// Keeps the transposed pixels in the first-level cache.
const SPAN_BYTES: usize = 12 << 10;

/// Filters a strip of rows across.
pub struct Across {
    /// The most rows in a strip. Fewer take as long.
    pub strip_rows: usize,
    pub write: Box<dyn FnMut(Rows, RowsMut) + Send>,
}

pub fn plan<S: Simd>(simd: S, columns: &Taps<i32>, channels: usize) -> Across {
    match channels {
        1 => Transposing::<S, 1, 4, 2>::plan(simd, columns),
        2 => Transposing::<S, 2, 4, 2>::plan(simd, columns),
        3 => Transposing::<S, 3, 6, 3>::plan(simd, columns),
        4 => Transposing::<S, 4, 4, 2>::plan(simd, columns),
        _ => four_at_a_time(plan(simd, columns, 4), columns, channels),
    }
}

/// Serves more channels with a pass for four.
fn four_at_a_time(mut four: Across, columns: &Taps<i32>, channels: usize) -> Across {
    let (strip_rows, outputs) = (four.strip_rows, columns.outputs());
    let from_bytes = (4 * columns.sources(0..outputs).end).max(PIECE);
    let (mut from, mut to) = (vec![0; strip_rows * from_bytes], vec![0; strip_rows * 4 * outputs]);
    let write = move |rows: Rows, mut out: RowsMut| {
        for first in block_starts(channels, 4) {
            let from = &mut from[..rows.count() * from_bytes];
            for (y, fours) in from.chunks_exact_mut(from_bytes).enumerate() {
                let pixels = rows.row(y).chunks_exact(channels);
                for (four, pixel) in fours.chunks_exact_mut(4).zip(pixels) {
                    four.copy_from_slice(&pixel[first..first + 4]);
                }
            }
            let to = &mut to[..rows.count() * 4 * outputs];
            (four.write)(Rows::packed(from, from_bytes), RowsMut::packed(to, 4 * outputs));
            for (y, fours) in to.chunks_exact(4 * outputs).enumerate() {
                let pixels = out.row(y).chunks_exact_mut(channels);
                for (four, pixel) in fours.chunks_exact(4).zip(pixels) {
                    pixel[first..first + 4].copy_from_slice(four);
                }
            }
        }
    };
    Across { strip_rows, write: Box::new(write) }
}

/// For pixels of `C` channels. A pair of them fills `K` vectors: `C` for each group of rows.
/// `HALF` is half of `K`.
struct Transposing<S: Simd, const C: usize, const K: usize, const HALF: usize> {
    simd: S,
    digits: Digits,
    /// The outputs whose pixels are transposed in one go.
    span: usize,
    /// The pixels of a span, two at a time, as i16.
    pairs: Vec<[S::Vector; K]>,
    /// For the outputs that are transposed back together.
    estimates: [[S::Vector; K]; PIECE],
    results: [[S::Vector; K]; PIECE],
    /// Sorts a piece of a row into lanes of four pixels of one channel, in the order 0, 2, 1, 3.
    sorting: S::Vector,
    /// Transposes each piece as a square of bytes.
    flipping: S::Vector,
}

impl<S: Simd, const C: usize, const K: usize, const HALF: usize> Transposing<S, C, K, HALF> {
    /// The rows in a group.
    const LANES: usize = S::BYTES / 4;
    /// The pairs of pixels that are taken from a piece of a row.
    const PAIRS: usize = 4 / C * 2;

    fn plan(simd: S, columns: &Taps<i32>) -> Across {
        let picks = |source: fn(usize, usize) -> usize| {
            let pick = |i| source(i % PIECE / 4, i % 4) + i / PIECE * PIECE % S::WINDOW;
            simd.load(&std::array::from_fn::<_, MAX_BYTES, _>(|i| pick(i) as u8))
        };
        let (outputs, zeros) = (columns.outputs(), [simd.splat_u32(0); K]);
        let pixels_per_span = 2 * SPAN_BYTES / size_of_val(&zeros);
        let span =
            (pixels_per_span * outputs / columns.sources(0..outputs).end / PIECE).max(1) * PIECE;
        let digits = Digits::new(columns, 2);
        let most_pairs =
            strips(0..outputs, span).map(|(span, _)| digits.pairs_read(span).len()).max();
        let mut pass = Box::new(Self {
            simd,
            span,
            digits,
            pairs: vec![zeros; most_pairs.unwrap_or(0).next_multiple_of(Self::PAIRS)],
            estimates: [zeros; PIECE],
            results: [zeros; PIECE],
            sorting: picks(|lane, i| {
                (lane / C * 4 + [0, 2, 1, 3][i]) % (2 * Self::PAIRS) * C + lane % C
            }),
            flipping: picks(|lane, i| 4 * i + lane),
        });
        let write = move |rows: Rows, out: RowsMut| pass.write(rows, out);
        Across { strip_rows: K / C * Self::LANES, write: Box::new(write) }
    }

    /// Each step is compiled by itself, which leaves it all the registers.
    fn write(&mut self, rows: Rows, mut out: RowsMut) {
        let simd = self.simd;
        for (span, _) in strips(0..self.digits.outputs(), self.span) {
            let pairs = self.digits.pairs_read(span.clone());
            for group in 0..rows.count().div_ceil(Self::LANES) {
                simd.run(
                    #[inline(always)]
                    || self.transpose(rows, group, pairs.clone()),
                );
            }
            for (outputs, _) in strips(span, PIECE) {
                simd.run(
                    #[inline(always)]
                    || self.weigh(outputs.clone(), pairs.start),
                );
                self.write_results(
                    outputs.len(),
                    out.columns(outputs.start * C, outputs.len() * C),
                );
            }
        }
    }

    /// Writes the first `count` results to `out`, as bytes.
    fn write_results(&self, count: usize, out: RowsMut) {
        if count == PIECE {
            return self.transpose_back(out);
        }
        let mut room = [0; MAX_BYTES * 4 * PIECE];
        let whole = &mut room[..out.count() * C * PIECE];
        self.transpose_back(RowsMut::packed(whole, C * PIECE));
        Rows::packed(whole, C * PIECE).columns(0, count * C).copy_into(out);
    }

    /// Lays out `pairs` of one group of `rows`. Pixels past the end of a row are arbitrary.
    #[inline(always)]
    fn transpose(&mut self, rows: Rows, group: usize, pairs: Range<usize>) {
        let (simd, sorting) = (self.simd, self.sorting);
        assert!(group < K / C);
        let lanes = LaneRows::new(
            simd,
            #[inline(always)]
            |lane| rows.row((group * Self::LANES + lane).min(rows.count() - 1)),
        );
        let room = &mut self.pairs[..pairs.len().next_multiple_of(Self::PAIRS)];
        let (mut start, last) = (2 * C * pairs.start, lanes.last_start());
        for pairs in room.chunks_exact_mut(Self::PAIRS) {
            if start <= last {
                Self::transpose_pieces(simd, lanes.load(start), sorting, pairs, group);
            } else {
                // The row's last piece holds these pixels further on.
                let sorting = simd.add_u32(sorting, simd.splat_u8((start - last) as u8));
                Self::transpose_pieces(simd, lanes.load(last), sorting, pairs, group);
            }
            start += 2 * C * Self::PAIRS;
        }
    }

    #[inline(always)]
    fn transpose_pieces(
        simd: S,
        mut pieces: [S::Vector; 4],
        sorting: S::Vector,
        pairs: &mut [[S::Vector; K]],
        group: usize,
    ) {
        for v in &mut pieces {
            *v = simd.pick(*v, sorting);
        }
        for (n, &four) in simd.transpose_u32(pieces)[..Self::PAIRS / 2 * C].iter().enumerate() {
            let (pair, k) = (n / C * 2, group * C + n % C);
            pairs[pair][k] = simd.and(four, simd.splat_u16(0xff));
            pairs[pair + 1][k] = simd.shift_u16(four, 8);
        }
    }

    /// The pairs that are laid out start with number `first_pair`.
    #[inline(always)]
    fn weigh(&mut self, outputs: Range<usize>, first_pair: usize) {
        let (simd, digits, pairs) = (self.simd, &self.digits, self.pairs.as_slice());
        let pixels = |weights: Weights| &pairs[weights.first_tap() / 2 - first_pair..];
        let each = digits.each(outputs.clone()).zip(&mut self.results);
        if !digits.is_shortened() {
            for (weights, results) in each {
                *results = weights
                    .results(simd, weights.exact(simd, Part { pairs: pixels(weights), first: 0 }));
            }
            return;
        }
        // A bit for each half of each output's vectors: a branch here could not be predicted.
        let mut unsettled = 0_u32;
        for ((weights, results), estimates) in each.zip(&mut self.estimates) {
            let sums = weights.estimate(simd, Part { pairs: pixels(weights), first: 0 });
            (*estimates, *results) = (sums, weights.results(simd, sums));
            for half in sums.as_chunks::<HALF>().0 {
                unsettled = 2 * unsettled + u32::from(!weights.is_settled(simd, half));
            }
        }
        while unsettled != 0 {
            let place = 2 * outputs.len() - 1 - unsettled.trailing_zeros() as usize;
            unsettled &= unsettled - 1;
            let (i, half) = (place / 2, place % 2);
            let (weights, estimates) =
                (digits.of(outputs.start + i), self.estimates[i].as_chunks::<HALF>().0[half]);
            let sums = weights.settle(
                simd,
                estimates,
                Part { pairs: pixels(weights), first: half * HALF },
            );
            self.results[i].as_chunks_mut().0[half] = weights.results(simd, sums);
        }
    }

    /// Writes all the results to `out`, as bytes.
    fn transpose_back(&self, mut out: RowsMut) {
        let (simd, flipping, results) = (self.simd, self.flipping, &self.results);
        simd.run(
            #[inline(always)]
            move || {
                let mut out = out.columns(0, C * PIECE);
                for group in 0..K / C {
                    for piece in 0..C {
                        let mut squares = [flipping; 4];
                        for (n, square) in squares.iter_mut().enumerate() {
                            let mut columns = [flipping; 4];
                            for (i, column) in columns.iter_mut().enumerate() {
                                let x = piece * PIECE + 4 * n + i;
                                *column = results[x / C][group * C + x % C];
                            }
                            *square = simd.pick(simd.clamp_to_bytes(columns), flipping);
                        }
                        let rows = simd.transpose_u32(squares);
                        for lane in 0..Self::LANES {
                            let y = group * Self::LANES + lane;
                            if y < out.count() {
                                let mut bytes = [0; MAX_BYTES];
                                simd.store(rows[lane % 4], &mut bytes);
                                out.row(y)[piece * PIECE..][..PIECE]
                                    .copy_from_slice(&bytes[lane / 4 * PIECE..][..PIECE]);
                            }
                        }
                    }
                }
            },
        );
    }
}

/// Some of each pair's vectors, from number `first` on.
#[derive(Clone, Copy)]
struct Part<'a, V, const K: usize> {
    pairs: &'a [[V; K]],
    first: usize,
}

impl<S: Simd, const K: usize, const N: usize> Pixels<S, N> for Part<'_, S::Vector, K> {
    #[inline(always)]
    fn zip_each(self, digits: &[[u32; 2]], mut visit: impl FnMut(&[u32; 2], &[S::Vector; N])) {
        for (digits, pair) in digits.iter().zip(&self.pairs[..digits.len()]) {
            visit(digits, pair[self.first..].first_chunk().expect("the part is inside"));
        }
    }
}
