//! Area resize by exact integer sums: the fast path.
//!
//! Integers can be summed in any order, so rows are combined first, which needs no shuffling and
//! leaves fewer rows to sum across. The few bytes that [`super::rounding`] doubts are then redone
//! in OpenCV's own order.

use std::ops::Range;

use super::area_float::FloatArea;
use super::rounding::{Bounds, Product, Quotient, Rounding};
use super::taps::{Grid, Taps};
use super::{Resampler, RowSource, area};
use crate::frame::{Rows, RowsMut, Scratch};
use crate::simd::{Format, Simd, Term, Windows, block_starts, unrolled};

/// The most that an output row's weights may add up to, so that its sums fit in i16.
pub const MAX_ROW_WEIGHT: usize = 128;
/// Keeps a strip's sums in the first-level cache.
const STRIP_BYTES: usize = 14 << 10;
/// A strip with one doubtful byte in this many is quicker to redo whole.
const CROWDED: usize = 10;

/// The best resampler for a fractional shrink, given the axes' [`super::Scale::denominator`]s.
pub fn for_fractions<S: Simd>(
    simd: S,
    grid: Grid<f32>,
    denominators: [usize; 2],
) -> Box<dyn Resampler> {
    let weights = (denominators[0] <= MAX_ROW_WEIGHT).then(|| {
        numerators(&grid.rows, denominators[0]).zip(numerators(&grid.columns, denominators[1]))
    });
    let Some((rows, columns)) = weights.flatten() else {
        return Box::new(FloatArea::new(simd, grid));
    };
    let Grid { channels, source_bytes, output_bytes, .. } = grid;
    let whole = Grid { rows, columns, channels, source_bytes, output_bytes };
    let divisor = denominators[0] * denominators[1];
    if divisor.is_power_of_two() && divisor <= 1 << 16 && is_dyadic(&grid, denominators) {
        // No product or sum of OpenCV's needs more than 24 bits, so its mean is the true one.
        return new(simd, whole, Product(1.0 / divisor as f32), None);
    }
    // No term is negative, so the sum is off by no greater a share than its worst term. A term
    // carries two weights (an epsilon each, as checked), and half an epsilon per tap on each axis.
    let error =
        (3 + (grid.rows.longest() + grid.columns.longest()).div_ceil(2)) as f32 * f32::EPSILON;
    match Quotient::new(divisor, error) {
        Some(quotient) => new(simd, whole, quotient, Some(grid)),
        None => new(simd, whole, Bounds::new(divisor, error), Some(grid)),
    }
}

/// The weights as whole numbers over `denominator`; `None` if a dropped sliver spoils that.
fn numerators(taps: &Taps<f32>, denominator: usize) -> Option<Taps<u16>> {
    let whole = taps.reweighed(|weight| {
        let scaled = f64::from(weight) * denominator as f64;
        let numerator = scaled.round_ties_even();
        ((scaled - numerator).abs() <= numerator * f64::from(f32::EPSILON))
            .then_some(numerator as u16)
    })?;
    let total = |taps: &[super::taps::Tap<u16>]| {
        taps.iter().map(|tap| usize::from(tap.weight)).sum::<usize>()
    };
    let complete = whole.iter().all(|taps| total(taps) == denominator);
    complete.then_some(whole)
}

fn is_dyadic(grid: &Grid<f32>, denominators: [usize; 2]) -> bool {
    [&grid.rows, &grid.columns].into_iter().zip(denominators).all(|(taps, denominator)| {
        taps.iter().flatten().all(|tap| (tap.weight * denominator as f32).fract() == 0.0)
    })
}

/// `exact` redoes doubtful bytes. Without it, `rounding` is final.
pub fn new<S: Simd, R: Rounding>(
    simd: S,
    grid: Grid<u16>,
    rounding: R,
    exact: Option<Grid<f32>>,
) -> Box<dyn Resampler> {
    let format = Format { sample_bytes: 2, tap_bytes: 2, taps_per_lane: 2 };
    let tap = |output, k| grid.byte_tap(output, k).map(|tap| (tap.index, u32::from(tap.weight)));
    let sums_bytes = (2 * grid.source_bytes).next_multiple_of(S::BYTES);
    let windows =
        Windows::plan(simd, format, sums_bytes, block_starts(grid.output_bytes, S::BYTES / 2), tap);
    let strip_rows = (STRIP_BYTES / sums_bytes).max(4).min(grid.rows.outputs()).next_multiple_of(2);
    Box::new(IntegerArea {
        simd,
        rounding,
        pairs: RowPairs::new(&grid.rows),
        rows: grid.rows,
        source_bytes: grid.source_bytes,
        sums_bytes,
        strip_rows,
        sums: Scratch::default(),
        doubts: vec![Doubt::default(); strip_rows / 2 * windows.block_count() + 1],
        windows,
        exact: exact.map(|grid| Exact { grid, whole_strips: None }),
    })
}

struct IntegerArea<S: Simd, R> {
    simd: S,
    rounding: R,
    rows: Taps<u16>,
    pairs: RowPairs,
    windows: Windows<S, 2>,
    source_bytes: usize,
    /// The bytes of one row of sums.
    sums_bytes: usize,
    strip_rows: usize,
    sums: Scratch,
    doubts: Vec<Doubt>,
    exact: Option<Exact<S>>,
}

impl<S: Simd, R: Rounding> Resampler for IntegerArea<S, R> {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let simd = self.simd;
        for (strip, sources) in
            self.rows.strips(wanted.clone(), self.strip_rows, source.strip_rows())
        {
            let rows = source.rows(sources.clone()).columns(0, self.source_bytes);
            let mut out = out.strip(strip.start - wanted.start..strip.end - wanted.start);
            let sums = self.sums.bytes(strip.len().next_multiple_of(2) * self.sums_bytes);
            simd.run(
                #[inline(always)]
                || {
                    self.pairs.sum_down(
                        simd,
                        strip.clone(),
                        rows,
                        sources.start,
                        RowsMut::packed(sums, self.sums_bytes),
                    )
                },
            );
            let doubts = simd.run(
                #[inline(always)]
                || {
                    sum_across(
                        simd,
                        self.rounding,
                        &self.windows,
                        sums,
                        self.sums_bytes,
                        out.strip(0..strip.len()),
                        &mut self.doubts,
                    )
                },
            );
            if let Some(exact) = self.exact.as_mut().filter(|_| doubts > 0) {
                exact.redo(
                    simd,
                    &self.doubts[..doubts],
                    Held { rows, first: sources.start },
                    strip,
                    out,
                );
            }
        }
    }
}

/// Each output row's taps, two at a time. All rows have equally many pairs; spare taps weigh 0.
struct RowPairs {
    pairs: Vec<Pair>,
    per_row: usize,
}

#[derive(Clone, Copy)]
struct Pair {
    rows: [u16; 2],
    weights: [u8; 2],
}

impl RowPairs {
    fn new(rows: &Taps<u16>) -> Self {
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

    /// Writes a row of u16 sums for each output row in `strip`. `rows` starts at `first_row`.
    #[inline(always)]
    fn sum_down<S: Simd>(
        &self,
        simd: S,
        strip: Range<usize>,
        rows: Rows,
        first_row: usize,
        sums: RowsMut,
    ) {
        let pairs = &self.pairs[strip.start * self.per_row..strip.end * self.per_row];
        match self.per_row {
            1 => sum_down(simd, pairs, rows, first_row, sums, &mut [([&[][..]; 2], [0; 2]); 1]),
            2 => sum_down(simd, pairs, rows, first_row, sums, &mut [([&[][..]; 2], [0; 2]); 2]),
            n => sum_down(
                simd,
                pairs,
                rows,
                first_row,
                sums,
                &mut [([&[][..]; 2], [0; 2]); MAX_ROW_WEIGHT / 2][..n],
            ),
        }
    }
}

/// `found` has room for one output row's pairs; a short array stays in registers.
#[inline(always)]
fn sum_down<'a, S: Simd>(
    simd: S,
    pairs: &[Pair],
    rows: Rows<'a>,
    first_row: usize,
    mut sums: RowsMut,
    found: &mut [([&'a [u8]; 2], [u8; 2])],
) {
    for (y, pairs) in pairs.chunks_exact(found.len()).enumerate() {
        for (found, pair) in found.iter_mut().zip(pairs) {
            let [a, b] = pair.rows;
            *found = (
                [rows.row(usize::from(a) - first_row), rows.row(usize::from(b) - first_row)],
                pair.weights,
            );
        }
        let sums = sums.row(y);
        for x in block_starts(found[0].0[0].len(), S::BYTES) {
            let mut total = [simd.splat_u32(0); 2];
            for &([a, b], weights) in &*found {
                let [low, high] = simd.weigh_u8(simd.load(&a[x..]), simd.load(&b[x..]), weights);
                total = [simd.add_u16(total[0], low), simd.add_u16(total[1], high)];
            }
            let ([first, second], sums) =
                (simd.order_weighed(total), &mut sums[2 * x..][..2 * S::BYTES]);
            simd.store(first, sums);
            simd.store(second, &mut sums[S::BYTES..]);
        }
    }
}

/// The doubtful bytes of one block: half a vector in row `y` of a strip, and half in the next.
#[derive(Clone, Copy, Default)]
struct Doubt {
    bits: u64,
    x: u32,
    y: u32,
}

/// Sums two rows at a time across, and returns how many `doubts` it noted.
#[inline(always)]
fn sum_across<S: Simd>(
    simd: S,
    rounding: impl Rounding,
    windows: &Windows<S, 2>,
    sums: &[u8],
    row_bytes: usize,
    mut out: RowsMut,
    doubts: &mut [Doubt],
) -> usize {
    let mut noted = 0;
    for (x, terms) in windows.blocks() {
        let mut out = out.columns(x, S::BYTES / 2);
        unrolled(
            terms,
            #[inline(always)]
            |terms| {
                for (pair, rows) in sums.chunks_exact(2 * row_bytes).enumerate() {
                    let [a, b] = Term::dot(simd, terms, &rows[..row_bytes]);
                    let [c, d] = Term::dot(simd, terms, &rows[row_bytes..][..row_bytes]);
                    let ((bytes, bits), y) = (rounding.apply(simd, [a, b, c, d]), 2 * pair);
                    simd.store_first_half(bytes, out.row(y));
                    if y + 1 < out.count() {
                        simd.store_second_half(bytes, out.row(y + 1));
                    }
                    // Always written and sometimes kept: a branch here would be mispredicted.
                    doubts[noted] = Doubt { bits, x: x as u32, y: y as u32 };
                    noted += usize::from(bits != 0);
                }
            },
        );
    }
    noted
}

/// OpenCV's own arithmetic, for doubtful bytes.
struct Exact<S: Simd> {
    grid: Grid<f32>,
    /// Planned when first needed, which for most inputs is never.
    whole_strips: Option<FloatArea<S>>,
}

impl<S: Simd> Exact<S> {
    fn redo(
        &mut self,
        simd: S,
        doubts: &[Doubt],
        mut source: Held,
        strip: Range<usize>,
        mut out: RowsMut,
    ) {
        simd.run(
            #[inline(always)]
            || {
                let (grid, half) = (&self.grid, S::BYTES / 2);
                let count: u32 = doubts.iter().map(|doubt| doubt.bits.count_ones()).sum();
                if count as usize * CROWDED > strip.len() * grid.output_bytes {
                    let whole =
                        self.whole_strips.get_or_insert_with(|| FloatArea::new(simd, grid.clone()));
                    return whole.run(&mut source, strip, out);
                }
                for &Doubt { mut bits, x, y } in doubts {
                    while bits != 0 {
                        let bit = bits.trailing_zeros() as usize;
                        bits &= bits - 1;
                        let (x, y) = (x as usize + bit % half, y as usize + bit / half);
                        if y < strip.len() && x < grid.columns.outputs() * grid.channels {
                            out.row(y)[x] =
                                area::one_byte(grid, source.rows, source.first, strip.start + y, x);
                        }
                    }
                }
            },
        );
    }
}

/// Source rows that are already in hand, from row `first` on.
struct Held<'a> {
    rows: Rows<'a>,
    first: usize,
}

impl RowSource for Held<'_> {
    fn strip_rows(&self) -> usize {
        self.rows.count()
    }

    fn rows(&mut self, strip: Range<usize>) -> Rows<'_> {
        self.rows.strip(strip.start - self.first..strip.end - self.first)
    }
}
