//! `cv2.resize` and Pillow's filters, byte for byte.
//!
//! This file chooses the algorithm, as OpenCV does.

mod across;
mod area;
mod linear;
mod nearest;
mod pillow;
mod taps;

use std::ops::Range;

use crate::frame::{RowNumbers, Rows, RowsMut};
use crate::simd::{Backend, dispatch};
pub(crate) use area::tiles::Tiles;
use area::{block, fractions, halve, portable};
pub use pillow::{Filter, Pillow};
use taps::{Grid, Scale};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Area,
    Linear,
    Nearest,
    Pillow(Filter, Pillow),
}

impl Method {
    /// The same filter in another release of Pillow. OpenCV's methods stay as they are.
    pub fn following(self, release: Pillow) -> Self {
        match self {
            Self::Pillow(filter, _) => Self::Pillow(filter, release),
            _ => self,
        }
    }
}

/// Supplies the source rows that a resize asked for, numbered from 0.
pub(crate) trait RowSource {
    /// How many rows can be asked for at once and still be in the cache when they are read.
    fn strip_rows(&self) -> usize;
    /// Differs from one frame to the next, so that rows kept from before are known to be stale.
    fn frame(&self) -> u64;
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

    fn frame(&self) -> u64 {
        unreachable!("only the area resize reads held rows, and it keeps none")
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

/// The height and width of the blocks whose means are the result, if OpenCV works that way.
fn blocks(method: Method, [y, x]: [Scale; 2]) -> Option<[usize; 2]> {
    let factors = [y.whole_factor()?, x.whole_factor()?];
    match method {
        Method::Area => Some(factors),
        Method::Linear => (factors == [2, 2]).then_some(factors),
        Method::Nearest | Method::Pillow(..) => None,
    }
}

/// Wide vectors pay only if an output row fills them, and each holds the sources of several outputs.
fn fitting(backend: Backend, request: &Request, is_halved: bool) -> Backend {
    let Request { method, from, to, columns, channels, .. } = *request;
    let (narrow, spacing) = (backend.narrow(), from[1] * channels / to[1]);
    let longest_short = if is_halved {
        halve::period(backend.vector_bytes(), channels) - 1
    } else {
        narrow.vector_bytes()
    };
    let is_spread = match method {
        // An area's sums are wider than bytes, so they spread sooner.
        Method::Area => spacing >= 16,
        Method::Linear | Method::Nearest => backend.for_spacing(spacing) == narrow,
        // Their lanes hold rows, so the spacing of columns is no matter.
        Method::Pillow(..) => false,
    };
    if is_spread || columns.len() * channels <= longest_short { narrow } else { backend }
}

pub(crate) fn plan(backend: Backend, request: &Request) -> Resize {
    let [y, x] = [0, 1].map(|axis| Scale::new(request.from[axis], request.to[axis]));
    let blocks = blocks(request.method, [y, x]);
    let backend = fitting(backend, request, blocks == Some([2, 2]));
    let vector_bytes = backend.vector_bytes();
    let output_bytes = request.columns.len() * request.channels;
    let [unpadded, padded] = [1, vector_bytes].map(|len| MinBytes { source: len, output: len });
    macro_rules! resize {
        ($min_bytes:expr, $row_taps:expr, $column_taps:expr, $build:expr) => {{
            let min_bytes = $min_bytes;
            let (grid, source_rows, source_columns) =
                Grid::new(request, min_bytes, $row_taps, $column_taps);
            Resize { resampler: $build(grid), source_rows, source_columns, min_bytes }
        }};
    }
    if let Some([tall, wide]) = blocks {
        let block = block::Block::new(tall, wide, request.frame_channels);
        let (down, across) = (|d| taps::block(tall, d), |d| taps::block(wide, d));
        return resize!(padded, down, across, |grid| block::plan(backend, block, grid));
    }
    match request.method {
        Method::Nearest => {
            // Only an output row that fills a vector is shuffled.
            let min_bytes = if output_bytes < vector_bytes { unpadded } else { padded };
            resize!(min_bytes, |d| y.nearest(d), |d| x.nearest(d), |grid| nearest::plan(
                backend, grid
            ))
        }
        Method::Area if !y.grows() && !x.grows() => {
            resize!(padded, |d| y.area(d), |d| x.area(d), |grid| dispatch!(
                backend,
                simd => fractions::plan(simd, grid, [y.denominator(), x.denominator()]),
                portable => portable::plan(grid),
            ))
        }
        Method::Area => resize!(
            padded,
            |d| y.two_taps(y.growing_area_position(d)),
            |d| x.two_taps(x.snap_to_border(x.growing_area_position(d))),
            |grid| linear::plan(backend, grid)
        ),
        Method::Pillow(filter, release) => {
            let Request { from, to, .. } = *request;
            let [down, across] = [0, 1].map(|axis| move |d| filter.taps(from[axis], to[axis], d));
            let down_first = release.goes_down_first(from, to);
            resize!(padded, down, across, |grid| pillow::plan(backend, grid, down_first))
        }
        Method::Linear => resize!(
            padded,
            |d| y.two_taps(y.linear_position(d)),
            |d| x.two_taps(x.snap_to_border(x.linear_position(d))),
            |grid| linear::plan(backend, grid)
        ),
    }
}
