//! Which source pixels make each output, and with what weights.
//!
//! Every expression here rounds where OpenCV's does. Rearranging one changes pixels.

use std::ops::Range;

use super::{MinBytes, Request};
use crate::frame::RowNumbers;

#[derive(Clone, Copy)]
pub struct Tap<W> {
    pub index: usize,
    pub weight: W,
}

/// One axis going from `from` pixels to `to`.
#[derive(Clone, Copy)]
pub struct Scale {
    from: usize,
    to: usize,
    /// Outputs per source pixel.
    ratio: f64,
    /// Source pixels per output. Its last bit can differ from that of `from / to`.
    step: f64,
}

/// A source pixel, which may be just outside the frame, and how far it is toward the next.
type Position = (isize, f32);

impl Scale {
    pub fn new(from: usize, to: usize) -> Self {
        let ratio = to as f64 / from as f64;
        Self { from, to, ratio, step: 1.0 / ratio }
    }

    pub fn grows(self) -> bool {
        self.to > self.from
    }

    /// Some whole factors, such as 49, fail this test and are treated as fractions.
    pub fn whole_factor(self) -> Option<usize> {
        let factor = self.step.round_ties_even();
        (!self.grows() && (self.step - factor).abs() < f64::EPSILON).then_some(factor as usize)
    }

    /// In exact arithmetic, every area weight is a whole number over this.
    pub fn denominator(self) -> usize {
        let (mut a, mut b) = (self.from, self.to);
        while b != 0 {
            (a, b) = (b, a % b);
        }
        self.from / a
    }

    pub fn nearest(self, output: usize) -> [Tap<()>; 1] {
        let index = ((output as f64 * self.step) as usize).min(self.from - 1);
        [Tap { index, weight: () }]
    }

    /// The pixels that an output covers when shrinking. Slivers are dropped.
    pub fn area(self, output: usize) -> impl Iterator<Item = Tap<f32>> {
        const SLIVER: f64 = 1e-3;
        let low = output as f64 * self.step;
        let high = low + self.step;
        let width = self.step.min(self.from as f64 - low);
        let last = (high as usize).min(self.from - 1);
        let first = (low.ceil() as usize).min(last);
        let (before, after) = (first as f64 - low, high - last as f64);
        let head = (before > SLIVER).then(|| (first - 1, before));
        let tail = (after > SLIVER).then(|| (last, after.min(1.0).min(width)));
        let covered = head.into_iter().chain((first..last).map(|index| (index, 1.0))).chain(tail);
        covered.map(move |(index, coverage)| Tap { index, weight: (coverage / width) as f32 })
    }

    pub fn linear_position(self, output: usize) -> Position {
        let centre = ((output as f64 + 0.5) * self.step - 0.5) as f32;
        (centre.floor() as isize, centre - centre.floor())
    }

    /// If either axis grows, "area" interpolates on both, between these positions.
    pub fn growing_area_position(self, output: usize) -> Position {
        let index = (output as f64 * self.step).floor();
        let excess = ((output + 1) as f64 - (index + 1.0) * self.ratio) as f32;
        (index as isize, if excess <= 0.0 { 0.0 } else { excess - excess.floor() })
    }

    /// OpenCV does this to columns alone: a border row is used twice, and truncated twice.
    pub fn snap_to_border(self, (index, fraction): Position) -> Position {
        let inside = (0..self.from as isize - 1).contains(&index);
        (index, if inside { fraction } else { 0.0 })
    }

    /// Weights are out of 2048.
    pub fn two_taps(self, (index, fraction): Position) -> [Tap<u16>; 2] {
        [(index, 1.0 - fraction), (index + 1, fraction)].map(|(index, share)| Tap {
            index: index.clamp(0, self.from as isize - 1) as usize,
            weight: (share * 2048.0).round_ties_even() as u16,
        })
    }
}

pub fn block(factor: usize, output: usize) -> impl Iterator<Item = Tap<u16>> {
    (output * factor..(output + 1) * factor).map(|index| Tap { index, weight: 1 })
}

/// The taps of each output along one axis. Indices never fall within an output, and neither its
/// first nor its last falls from one output to the next.
#[derive(Clone)]
pub struct Taps<W> {
    taps: Vec<Tap<W>>,
    /// Where each output's taps start, and where the last one's end.
    bounds: Vec<usize>,
    /// For each source index, the first output that reads it or beyond. Kept for rows alone.
    first_readers: Vec<u32>,
}

impl<W: Copy> Taps<W> {
    fn collect<I: IntoIterator<Item = Tap<W>>>(
        outputs: impl ExactSizeIterator<Item = usize>,
        taps_of: impl Fn(usize) -> I,
    ) -> Self {
        let (mut taps, mut bounds) =
            (Vec::with_capacity(2 * outputs.len()), Vec::with_capacity(outputs.len() + 1));
        bounds.push(0);
        for output in outputs {
            taps.extend(taps_of(output));
            bounds.push(taps.len());
        }
        Self { taps, bounds, first_readers: Vec::new() }
    }

    fn find_first_readers(&mut self) {
        for output in 0..self.outputs() {
            self.first_readers.resize(self.sources(output..output + 1).end, output as u32);
        }
    }

    #[inline(always)]
    pub fn of(&self, output: usize) -> &[Tap<W>] {
        &self.taps[self.bounds[output]..self.bounds[output + 1]]
    }

    pub fn outputs(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Tap<W>]> {
        self.bounds.windows(2).map(|bounds| &self.taps[bounds[0]..bounds[1]])
    }

    pub fn longest(&self) -> usize {
        self.iter().map(<[_]>::len).max().unwrap_or(0)
    }

    /// The same taps with other weights, unless `convert` refuses one.
    pub fn reweighed<V>(&self, convert: impl Fn(W) -> Option<V>) -> Option<Taps<V>> {
        let tap = |tap: &Tap<W>| Some(Tap { index: tap.index, weight: convert(tap.weight)? });
        Some(Taps {
            taps: self.taps.iter().map(tap).collect::<Option<_>>()?,
            bounds: self.bounds.clone(),
            first_readers: self.first_readers.clone(),
        })
    }

    /// The source indices that `outputs` read.
    #[inline(always)]
    pub fn sources(&self, outputs: Range<usize>) -> Range<usize> {
        self.taps[self.bounds[outputs.start]].index
            ..self.taps[self.bounds[outputs.end] - 1].index + 1
    }

    /// The first of `outputs` that reads index `limit` or beyond, or else their end.
    #[inline(always)]
    pub fn first_past(&self, limit: usize, outputs: Range<usize>) -> usize {
        self.first_readers
            .get(limit)
            .map_or(outputs.end, |&first| (first as usize).max(outputs.start).min(outputs.end))
    }

    /// Cuts `outputs` into runs, each with the sources that it reads. A run has no more than
    /// `most_sources` of them, unless a single output needs more.
    #[inline(always)]
    pub fn strips(
        &self,
        outputs: Range<usize>,
        most_sources: usize,
    ) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let mut start = outputs.start;
        std::iter::from_fn(
            #[inline(always)]
            move || {
                if start >= outputs.end {
                    return None;
                }
                let limit = self.sources(start..start + 1).start + most_sources;
                let end = self.first_past(limit, start + 1..outputs.end);
                let strip = std::mem::replace(&mut start, end)..end;
                Some((strip.clone(), self.sources(strip)))
            },
        )
    }
}

/// The taps of both axes, with indices that count within the part of the source that is used.
#[derive(Clone)]
pub struct Grid<W> {
    pub rows: Taps<W>,
    pub columns: Taps<W>,
    pub channels: usize,
    /// The bytes of a source row and of an output row, with any padding.
    pub source_bytes: usize,
    pub output_bytes: usize,
}

impl<W: Copy> Grid<W> {
    /// Also returns the source rows and columns that are used.
    pub fn new<R, C>(
        request: &Request,
        min_bytes: MinBytes,
        row_taps: impl Fn(usize) -> R,
        column_taps: impl Fn(usize) -> C,
    ) -> (Self, RowNumbers, Range<usize>)
    where
        R: IntoIterator<Item = Tap<W>>,
        C: IntoIterator<Item = Tap<W>>,
    {
        let mut rows = Taps::collect(request.rows.iter().copied(), row_taps);
        let mut used_rows: Vec<usize> = Vec::with_capacity(request.from[0]);
        for tap in &mut rows.taps {
            if used_rows.last().is_none_or(|&last| last < tap.index) {
                used_rows.push(tap.index);
            }
            tap.index = used_rows.binary_search(&tap.index).expect("taps rise");
        }
        rows.find_first_readers();
        let mut columns = Taps::collect(request.columns.iter().copied(), column_taps);
        let used_columns = columns.sources(0..columns.outputs());
        columns.taps.iter_mut().for_each(|tap| tap.index -= used_columns.start);
        let channels = request.channels;
        let source_bytes = (used_columns.len() * channels).max(min_bytes.source);
        let output_bytes = (columns.outputs() * channels).max(min_bytes.output);
        let grid = Self { rows, columns, channels, source_bytes, output_bytes };
        (grid, RowNumbers::new(used_rows.into_iter()), used_columns)
    }

    /// The source rows in a strip of about `bytes`. It has room for several outputs, because the
    /// rows that two strips share are read twice.
    pub fn strip_rows(&self, bytes: usize) -> usize {
        let fewest = (3 * self.rows.longest()).max(16);
        (bytes / self.source_bytes).max(fewest).min(self.rows.sources(0..self.rows.outputs()).len())
    }

    /// Tap `k` of one byte of an output row, as the byte of the source row that it reads.
    #[inline]
    pub fn byte_tap(&self, output: usize, k: usize) -> Option<Tap<W>> {
        let (x, channel) = (output / self.channels, output % self.channels);
        let tap = (x < self.columns.outputs()).then(|| self.columns.of(x).get(k))??;
        Some(Tap { index: tap.index * self.channels + channel, weight: tap.weight })
    }
}
