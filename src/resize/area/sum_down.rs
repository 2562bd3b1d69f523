//! The first pass of the 32-bit area resize: each output row's weighted sum of source rows.

use std::ops::Range;

use crate::frame::RowsMut;
use crate::resize::Held;
use crate::resize::taps::Taps;
use crate::simd::{Simd, for_blocks};

/// The most that an output row's weights may add up to, so that its sums fit in i16.
pub const MAX_ROW_WEIGHT: usize = 128;

pub struct SumDown {
    /// Each output row's taps, two at a time. All rows have as many pairs; spare taps weigh 0.
    pairs: Vec<Pair<u16>>,
    per_row: usize,
}

#[derive(Clone, Copy, Default)]
struct Pair<Row> {
    rows: [Row; 2],
    weights: [u8; 2],
}

impl SumDown {
    pub fn new(rows: &Taps<u16>) -> Self {
        let per_row = rows.longest().div_ceil(2);
        let mut pairs = Vec::with_capacity(per_row * rows.outputs());
        for taps in rows.iter() {
            pairs.extend((0..per_row).map(|pair| [2 * pair, 2 * pair + 1]).map(|both| Pair {
                rows: both.map(|k| taps[k.min(taps.len() - 1)].index as u16),
                weights: both.map(|k| taps.get(k).map_or(0, |tap| tap.weight as u8)),
            }));
        }
        Self { pairs, per_row }
    }

    /// Writes a row of u16 to `sums` for each of the output rows `wanted`.
    pub fn sum<S: Simd>(&self, simd: S, source: Held, wanted: Range<usize>, sums: RowsMut) {
        simd.run(
            #[inline(always)]
            move || match self.per_row {
                // An array this short stays in registers.
                1 => self.sum_rows(simd, source, wanted, sums, &mut [Pair::default(); 1]),
                2 => self.sum_rows(simd, source, wanted, sums, &mut [Pair::default(); 2]),
                n => self.sum_rows(
                    simd,
                    source,
                    wanted,
                    sums,
                    &mut [Pair::default(); MAX_ROW_WEIGHT / 2][..n],
                ),
            },
        );
    }

    /// `found` has room for one output row's pairs.
    #[inline(always)]
    fn sum_rows<'a, S: Simd>(
        &self,
        simd: S,
        source: Held<'a>,
        wanted: Range<usize>,
        mut sums: RowsMut,
        found: &mut [Pair<&'a [u8]>],
    ) {
        let pairs = &self.pairs[wanted.start * found.len()..wanted.end * found.len()];
        for (i, pairs) in pairs.chunks_exact(found.len()).enumerate() {
            for (found, &Pair { rows: [a, b], weights }) in found.iter_mut().zip(pairs) {
                *found = Pair { rows: [source.row(a.into()), source.row(b.into())], weights };
            }
            sum_row(simd, found, sums.row(i));
        }
    }
}

#[inline(always)]
fn sum_row<S: Simd>(simd: S, pairs: &[Pair<&[u8]>], sums: &mut [u8]) {
    // Rows and weights that are not in registers are fetched once for several vectors.
    if pairs.len() > 2 && pairs[0].rows[0].len() >= 4 * S::BYTES {
        sum_blocks::<S, 4>(simd, pairs, sums);
    } else {
        sum_blocks::<S, 1>(simd, pairs, sums);
    }
}

#[inline(always)]
fn sum_blocks<S: Simd, const VECTORS: usize>(simd: S, pairs: &[Pair<&[u8]>], sums: &mut [u8]) {
    let (len, size) = (pairs[0].rows[0].len(), VECTORS * S::BYTES);
    let sums = &mut sums[..2 * len];
    for_blocks(
        len,
        size,
        #[inline(always)]
        |x| {
            let mut totals = [[simd.splat_u32(0); 2]; VECTORS];
            for &Pair { rows: [a, b], weights } in pairs {
                let (a, b) = (&a[x..x + size], &b[x..x + size]);
                for (i, total) in totals.iter_mut().enumerate() {
                    let (a, b) = (simd.load(&a[i * S::BYTES..]), simd.load(&b[i * S::BYTES..]));
                    let [low, high] = simd.weigh_u8(a, b, weights);
                    *total = [simd.add_u16(total[0], low), simd.add_u16(total[1], high)];
                }
            }
            let sums = &mut sums[2 * x..][..2 * size];
            for (i, &total) in totals.iter().enumerate() {
                let [first, second] = simd.order_weighed(total);
                simd.store(first, &mut sums[2 * i * S::BYTES..]);
                simd.store(second, &mut sums[(2 * i + 1) * S::BYTES..]);
            }
        },
    );
}
