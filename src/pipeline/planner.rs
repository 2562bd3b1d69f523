//! Turns steps into stages, from the last step back to the first.
//!
//! Each step is told which of its pixels are needed, and passes on which it needs in turn. Crop
//! and downsample only change that region, so what they discard is not computed. (A resize takes
//! its columns as one run, so steps before it also compute any that lie between its taps.)
//! `to_float` and `channels_first` commute with whatever may follow them, and are left to the sink.

use super::lines::{Brush, Line};
use super::region::{Columns, Region};
use super::shape::FrameShape;
use super::stage::{Fill, Input, Map, Pad, Resize, Source, Stage};
use super::step::Step;
use crate::frame::{Geometry, RowNumbers};
use crate::kernel::{self, RowKernel};
use crate::resize;
use crate::simd::Backend;

pub struct Planner<'a> {
    pub backend: Backend,
    pub steps: &'a [Step],
    /// The frame's shape before each step, and after the last.
    pub shapes: &'a [FrameShape],
    pub inputs: &'a [Geometry],
    /// Whether frames come one channel at a time.
    pub by_plane: bool,
}

impl Planner<'_> {
    /// The stage that makes `region` of the result of the first `done` steps. Before
    /// `max_pool`, `input` says of which frame.
    pub fn stage(&self, done: usize, input: usize, region: Region) -> Box<dyn Stage> {
        let Some(at) = done.checked_sub(1) else {
            return self.input(input, region);
        };
        let before = &self.shapes[at];
        let row_bytes = region.columns.count * self.pixel_bytes(at);
        let source =
            |done, input| Source::new(self.stage(done, input, region.clone()), row_bytes, 0);
        match self.steps[at] {
            Step::ChannelsFirst | Step::ToFloat => self.stage(at, input, region),
            Step::Crop { top, left, .. } => {
                self.stage(at, input, region.before_slice([top, left], [1, 1]))
            }
            Step::Downsample { rows, columns } => {
                self.stage(at, input, region.before_slice([0, 0], [rows, columns]))
            }
            // Pooling inside the gray kernel saves writing and reading a colour frame.
            Step::Grayscale { formula, order, .. }
                if self.steps[..at].ends_with(&[Step::MaxPool]) =>
            {
                let kernel = kernel::gray(self.backend, formula, order, before.channels);
                Box::new(Map { sources: [source(at - 1, 0), source(at - 1, 1)], kernel })
            }
            Step::Grayscale { formula, order, .. } => {
                let kernel = kernel::gray(self.backend, formula, order, before.channels);
                Box::new(Map { sources: [source(at, input)], kernel })
            }
            Step::Lookup(ref table) => Box::new(Map {
                sources: [source(at, input)],
                kernel: kernel::lookup(self.backend, table),
            }),
            Step::MaxPool => Box::new(Map {
                sources: [source(at, 0), source(at, 1)],
                kernel: kernel::max(self.backend),
            }),
            Step::Resize { height, width, .. }
                if (height, width) == (before.height, before.width) =>
            {
                self.stage(at, input, region)
            }
            Step::Resize { method, .. } => self.resize(at, input, &region, method),
            Step::Pad { top, left, value, .. } => self.pad(at, input, &region, [top, left], value),
            Step::NoiseLines { width, color, .. } => {
                let inner = self.stage(at, input, region.clone());
                let lines = super::lines_of(self.steps).enumerate();
                lines.filter(|(_, line)| (line.step, line.input) == (at, input)).fold(
                    inner,
                    |inner, (number, line)| {
                        let brush = Brush::new(color, before.channels, self.shapes[0].dtype);
                        Box::new(Line {
                            inner,
                            region: region.clone(),
                            number,
                            vertical: line.vertical,
                            width,
                            brush,
                        })
                    },
                )
            }
        }
    }

    /// The bytes of a pixel as it flows between stages, after the first `done` steps.
    pub fn pixel_bytes(&self, done: usize) -> usize {
        self.shapes[0].dtype.bytes() * if self.by_plane { 1 } else { self.shapes[done].channels }
    }

    fn input(&self, which: usize, Region { rows, columns }: Region) -> Box<dyn Stage> {
        let geometry = &self.inputs[which];
        let (stride, pixel_bytes) = (geometry.columns.stride, geometry.pixel_bytes());
        if geometry.has_packed_pixels()
            && (columns.count == 1 || columns.step as isize * stride == pixel_bytes as isize)
        {
            let start = columns.first as isize * stride;
            return Box::new(Input {
                which,
                rows,
                span: start..start + (columns.count * pixel_bytes) as isize,
            });
        }
        let (pieces, piece_bytes) = if geometry.has_packed_pixels() {
            (1, pixel_bytes)
        } else {
            (geometry.channels.len, geometry.dtype.bytes())
        };
        let offsets = || {
            let pixels = columns.iter().map(|x| x as isize * stride);
            pixels.flat_map(|pixel| {
                (0..pieces as isize).map(move |piece| pixel + piece * geometry.channels.stride)
            })
        };
        let (low, high) =
            offsets().fold((isize::MAX, isize::MIN), |(low, high), at| (low.min(at), high.max(at)));
        let span = low..high + piece_bytes as isize;
        let kernel = kernel::gather(
            self.backend,
            offsets().map(|at| at.abs_diff(low)).collect(),
            piece_bytes,
            span.len(),
        );
        Box::new(Map { sources: [Source::Borrowed(Input { which, rows, span })], kernel })
    }

    fn resize(
        &self,
        at: usize,
        input: usize,
        region: &Region,
        method: resize::Method,
    ) -> Box<dyn Stage> {
        let (before, after, channels) =
            (&self.shapes[at], &self.shapes[at + 1], self.pixel_bytes(at));
        let request = resize::Request {
            method,
            from: [before.height, before.width],
            to: [after.height, after.width],
            rows: &region.rows.iter().collect::<Vec<_>>(),
            columns: &region.columns.iter().collect::<Vec<_>>(),
            channels,
            frame_channels: before.channels,
        };
        let resize::Resize { resampler, source_rows, source_columns, min_bytes } =
            resize::plan(self.backend, &request);
        let source_bytes = source_columns.len() * channels;
        let needed = Region { rows: source_rows, columns: Columns::run(source_columns) };
        let source = Source::new(self.stage(at, input, needed), source_bytes, min_bytes.source);
        let (stage, row_bytes) =
            (Box::new(Resize { source, resampler }), region.columns.count * channels);
        if row_bytes >= min_bytes.output {
            return stage;
        }
        let trim: RowKernel =
            Box::new(move |[rows], out| rows.columns(0, row_bytes).copy_into(out));
        Box::new(Map { sources: [Source::buffered(stage, min_bytes.output, 0)], kernel: trim })
    }

    fn pad(
        &self,
        at: usize,
        input: usize,
        region: &Region,
        [top, left]: [usize; 2],
        value: u8,
    ) -> Box<dyn Stage> {
        let (before, pixel_bytes) = (&self.shapes[at], self.pixel_bytes(at));
        let rows = region.rows_within(top..top + before.height);
        let columns = region.columns_within(left..left + before.width);
        if rows.is_empty() || columns.is_empty() {
            return Box::new(Fill(value));
        }
        let Columns { first, step, count } = region.columns;
        let needed = Region {
            rows: RowNumbers::new(
                region.rows.iter().take(rows.end).skip(rows.start).map(|y| y - top),
            ),
            columns: Columns {
                first: first + columns.start * step - left,
                step,
                count: columns.len(),
            },
        };
        let bytes = columns.start * pixel_bytes..columns.end * pixel_bytes;
        Box::new(Pad {
            inner: self.stage(at, input, needed),
            value,
            rows,
            bytes,
            row_bytes: count * pixel_bytes,
        })
    }
}
