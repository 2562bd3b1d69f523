//! What the integer area resizes share: skipping repeated rows, and settling ties.
//!
//! Game screens have tall bands of equal rows. Output rows that lie inside one have equal sums,
//! because every row's weights add up alike, so one is computed and the rest are copies.

use std::ops::Range;

use super::rounding_ties::RoundingTies;
use crate::frame::{Rows, RowsMut, strips};
use crate::resize::taps::{Grid, Taps};
use crate::resize::{Held, Resampler, RowSource};
use crate::simd::{Simd, for_blocks};

/// Fewer output rows than this do not repay the break in the work.
const SHORTEST_BAND: usize = 6;
/// A band is looked for at one output row in this many.
const PROBE_STEP: usize = 5;

pub trait Sums<S: Simd>: Send + 'static {
    /// How many vectors are narrowed into one of bytes; see [`Simd::packed_place`].
    const VECTORS: usize;

    /// The most output rows that [`Self::write`] takes at once.
    fn most_rows(&self) -> usize;

    /// Writes output rows `wanted` to `out`, and notes the bytes that it cannot decide.
    /// It is called within [`Simd::run`].
    fn write(
        &mut self,
        rows: &Taps<u16>,
        source: Held,
        wanted: Range<usize>,
        out: RowsMut,
        ties: &mut RoundingTies<S>,
    );
}

/// `exact` redoes the ties. Without it, the result of `sums` is final.
pub fn plan<S: Simd, K: Sums<S>>(
    simd: S,
    grid: Grid<u16>,
    sums: K,
    exact: Option<Grid<f32>>,
) -> Box<dyn Resampler> {
    let Grid { rows, source_bytes, .. } = grid;
    Box::new(Integer {
        simd,
        rows,
        source_bytes,
        sums,
        ties: RoundingTies::new(simd, exact, K::VECTORS),
    })
}

struct Integer<S: Simd, K> {
    simd: S,
    rows: Taps<u16>,
    source_bytes: usize,
    sums: K,
    ties: RoundingTies<S>,
}

impl<S: Simd, K: Sums<S>> Resampler for Integer<S, K> {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let (simd, rows) = (self.simd, &self.rows);
        let place = |rows: Range<usize>| rows.start - wanted.start..rows.end - wanted.start;
        // A frame that is full of ties in one part is likely so in the rest.
        let (most_rows, mut is_crowded) = (self.sums.most_rows(), false);
        for (mut strip, sources) in rows.strips(wanted.clone(), source.strip_rows()) {
            let held = Held {
                rows: source.rows(sources.clone()).columns(0, self.source_bytes),
                first: sources.start,
            };
            // Returns whether the last row is free of ties. A tie cannot be copied:
            // the next row's float weights may come in another order.
            let mut compute = |strip: Range<usize>, mut out: RowsMut| {
                let mut is_sure = true;
                for (part, place) in strips(strip, most_rows) {
                    if !is_crowded {
                        let out = out.strip(place.clone());
                        simd.run(
                            #[inline(always)]
                            || self.sums.write(rows, held, part.clone(), out, &mut self.ties),
                        );
                    }
                    if !is_crowded && self.ties.is_empty() {
                        is_sure = true;
                    } else if is_crowded || self.ties.crowd(part.len()) {
                        is_crowded |= part.len() == most_rows;
                        is_sure = false;
                        self.ties.redo_all(held, part, out.strip(place));
                    } else {
                        is_sure = self.ties.redo_noted(held, part, out.strip(place));
                    }
                }
                is_sure
            };
            while !strip.is_empty() {
                let repeats = simd.run(
                    #[inline(always)]
                    || next_repeats(simd, rows, held, strip.clone()),
                );
                let sure = compute(
                    strip.start..repeats.start,
                    out.strip(place(strip.start..repeats.start)),
                );
                if sure {
                    let out = out.strip(place(repeats.start - 1..repeats.end));
                    simd.run(
                        #[inline(always)]
                        move || repeat_first_row(simd, out),
                    );
                } else if !repeats.is_empty() {
                    compute(repeats.clone(), out.strip(place(repeats.clone())));
                }
                strip.start = repeats.end;
            }
        }
    }
}

/// The first run of output rows in `strip` that repeat the one above, or an empty one at its end.
#[inline(always)]
fn next_repeats<S: Simd>(
    simd: S,
    rows: &Taps<u16>,
    source: Held,
    strip: Range<usize>,
) -> Range<usize> {
    let (mut y, end) = (strip.start, rows.sources(strip.clone()).end);
    while y + SHORTEST_BAND <= strip.end {
        let (band, mut next) = (rows.sources(y..y + SHORTEST_BAND), y + 1);
        if resemble(simd, source.row(band.start), source.row(band.end - 1)) {
            let equal_end = band.start + equal_rows(simd, source.strip(band.start..end));
            next = rows.first_past(equal_end, next..strip.end);
            if equal_end >= band.end {
                return y + 1..next;
            }
        }
        y = next.max(y + PROBE_STEP);
    }
    strip.end..strip.end
}

/// A glance at the middle, which tells nearly all unequal rows apart.
#[inline(always)]
fn resemble<S: Simd>(simd: S, a: &[u8], b: &[u8]) -> bool {
    let middle = (a.len() - S::BYTES) / 2;
    simd.equal_bytes(simd.load(&a[middle..]), simd.load(&b[middle..])) == S::EVERY_BYTE
}

/// How many rows, from the first on, are sure to be equal.
#[inline(always)]
fn equal_rows<S: Simd>(simd: S, rows: Rows) -> usize {
    match rows.joined() {
        Some(bytes) => {
            1 + common_prefix(simd, &bytes[rows.row_bytes()..], bytes) / rows.row_bytes()
        }
        None => (1..rows.count()).find(|&y| rows.row(y) != rows.row(0)).unwrap_or(rows.count()),
    }
}

/// How many bytes of `a` match those at the start of `b`; fewer, if they do not all match.
#[inline(always)]
fn common_prefix<S: Simd>(simd: S, a: &[u8], b: &[u8]) -> usize {
    const STRIDE: usize = 128;
    let (chunks, rest) = a.as_chunks::<STRIDE>();
    for (i, (a, b)) in chunks.iter().zip(b.as_chunks::<STRIDE>().0).enumerate() {
        let mut differences = simd.splat_u32(0);
        for x in (0..STRIDE).step_by(S::BYTES) {
            differences = simd.or(differences, simd.xor(simd.load(&a[x..]), simd.load(&b[x..])));
        }
        if simd.equal_bytes(differences, simd.splat_u32(0)) != S::EVERY_BYTE {
            return i * STRIDE;
        }
    }
    let whole = chunks.len() * STRIDE;
    if b[whole..].starts_with(rest) { a.len() } else { whole }
}

#[inline(always)]
fn repeat_first_row<S: Simd>(simd: S, mut out: RowsMut) {
    for_blocks(
        out.row(0).len(),
        S::BYTES,
        #[inline(always)]
        |x| {
            let mut column = out.columns(x, S::BYTES);
            let bytes = simd.load(column.row(0));
            for y in 1..column.count() {
                simd.store(bytes, column.row(y));
            }
        },
    );
}
