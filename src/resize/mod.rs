//! `cv2.resize`, byte for byte. This file chooses the algorithm, as OpenCV does.

mod across;
mod area;
mod linear;
mod nearest;
mod taps;

use std::ops::Range;

use crate::frame::{RowNumbers, Rows, RowsMut};
use crate::simd::{Backend, dispatch};
use area::sum_down::MAX_ROW_WEIGHT;
pub(crate) use area::tiles::Tiles;
use area::{block, folded, fractions, halve, portable, thin_blocks, wide_blocks};
use taps::{Grid, Scale};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Area,
    Linear,
    Nearest,
}

/// Supplies the source rows that a resize asked for, numbered from 0.
pub(crate) trait RowSource {
    /// How many rows can be asked for at once and still be in the cache when they are read.
    fn strip_rows(&self) -> usize;
    /// Within a frame, a strip never starts before the previous one.
    fn rows(&mut self, strip: Range<usize>) -> Rows<'_>;
}

/// Source rows that are already in hand, from row `first` on.
#[derive(Clone, Copy)]
struct Held<'a> {
    rows: Rows<'a>,
    first: usize,
}

impl<'a> Held<'a> {
    #[inline(always)]
    fn row(&self, y: usize) -> &'a [u8] {
        self.rows.row(y.wrapping_sub(self.first))
    }

    #[inline(always)]
    fn strip(&self, strip: Range<usize>) -> Rows<'a> {
        self.rows.strip(strip.start - self.first..strip.end - self.first)
    }
}

impl RowSource for Held<'_> {
    fn strip_rows(&self) -> usize {
        self.rows.count()
    }

    fn rows(&mut self, strip: Range<usize>) -> Rows<'_> {
        self.strip(strip)
    }
}

pub(crate) trait Resampler: Send {
    /// Writes output rows `strip` to `out`.
    fn run(&mut self, source: &mut dyn RowSource, strip: Range<usize>, out: RowsMut);
}

/// A resize, of which only some output rows and columns may be wanted.
pub(crate) struct Request<'a> {
    pub method: Method,
    /// Height and width.
    pub from: [usize; 2],
    pub to: [usize; 2],
    pub rows: &'a [usize],
    pub columns: &'a [usize],
    /// The channels in the rows that are handed over.
    pub channels: usize,
    /// The channels of the whole frame, which are more if its planes come one at a time.
    pub frame_channels: usize,
}

pub(crate) struct Resize {
    pub resampler: Box<dyn Resampler>,
    /// The part of the source that the wanted outputs depend on.
    pub source_rows: RowNumbers,
    pub source_columns: Range<usize>,
    pub min_bytes: MinBytes,
}

/// Shorter rows must be padded to this many bytes.
#[derive(Clone, Copy)]
pub(crate) struct MinBytes {
    pub source: usize,
    pub output: usize,
}

/// Wide vectors pay only if an output row fills them, and each holds the sources of several outputs.
fn fitting(backend: Backend, request: &Request) -> Backend {
    let Request { method, from, to, columns, channels, .. } = *request;
    let (narrow, spacing) = (backend.narrow(), from[1] * channels / to[1]);
    let is_halved = method != Method::Nearest && from == to.map(|side| 2 * side);
    let longest_short = if is_halved {
        halve::period(backend.vector_bytes(), channels) - 1
    } else {
        narrow.vector_bytes()
    };
    let is_short = columns.len() * channels <= longest_short;
    // An area's sums are wider than bytes, so they spread sooner.
    if is_short || method == Method::Area && spacing >= 16 {
        narrow
    } else {
        backend.for_spacing(spacing)
    }
}

pub(crate) fn plan(backend: Backend, request: &Request) -> Resize {
    let [y, x] = [0, 1].map(|axis| Scale::new(request.from[axis], request.to[axis]));
    let factors = y.whole_factor().zip(x.whole_factor());
    let Request { columns, channels, .. } = *request;
    let backend = fitting(backend, request);
    let vector_bytes = backend.vector_bytes();
    let output_bytes = columns.len() * channels;
    let padded_source = |source| MinBytes { source, output: 1 };
    let (unpadded, padded) =
        (padded_source(1), MinBytes { source: vector_bytes, output: vector_bytes });
    macro_rules! resize {
        ($min_bytes:expr, $row_taps:expr, $column_taps:expr, $build:expr) => {{
            let min_bytes = $min_bytes;
            let (grid, source_rows, source_columns) =
                Grid::new(request, min_bytes, $row_taps, $column_taps);
            Resize { resampler: $build(grid), source_rows, source_columns, min_bytes }
        }};
    }
    match (request.method, factors) {
        (Method::Nearest, _) => {
            // Only an output row that fills a vector is shuffled.
            let min_bytes = if output_bytes < vector_bytes { unpadded } else { padded };
            resize!(min_bytes, |d| y.nearest(d), |d| x.nearest(d), |grid| nearest::plan(
                backend, grid
            ))
        }
        (Method::Area, Some((tall, wide))) | (Method::Linear, Some((tall @ 2, wide @ 2))) => {
            let block = block::Block::new(tall, wide, request.frame_channels);
            let (down, across) = (|d| taps::block(tall, d), |d| taps::block(wide, d));
            if let Some(fold) = folded::rows_per_fold(backend, request, tall) {
                resize!(unpadded, down, across, |grid| folded::plan(backend, block, grid, fold))
            } else if wide_blocks::suits(request, [tall, wide]) {
                let min_bytes = padded_source(vector_bytes);
                resize!(min_bytes, down, across, |grid| wide_blocks::plan(backend, block, grid))
            } else if thin_blocks::suits(request, tall) {
                let min_bytes = padded_source(thin_blocks::LANES);
                resize!(min_bytes, down, across, |grid| thin_blocks::plan(backend, block, grid))
            } else if tall > MAX_ROW_WEIGHT {
                resize!(unpadded, down, across, |grid| block::plain(backend, block, grid))
            } else {
                resize!(padded, down, across, |grid| block::plan(backend, block, grid))
            }
        }
        (Method::Area, None) if !y.grows() && !x.grows() => {
            resize!(padded, |d| y.area(d), |d| x.area(d), |grid| dispatch!(
                backend,
                simd => fractions::plan(simd, grid, [y.denominator(), x.denominator()]),
                portable => portable::plan(grid),
            ))
        }
        (Method::Area, None) => resize!(
            padded,
            |d| y.two_taps(y.growing_area_position(d)),
            |d| x.two_taps(x.snap_to_border(x.growing_area_position(d))),
            |grid| linear::plan(backend, grid)
        ),
        (Method::Linear, _) => resize!(
            padded,
            |d| y.two_taps(y.linear_position(d)),
            |d| x.two_taps(x.snap_to_border(x.linear_position(d))),
            |grid| linear::plan(backend, grid)
        ),
    }
}
