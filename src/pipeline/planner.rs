//! Turns steps into stages, from the last step back to the first.
//!
//! Each step is told which of its pixels are needed, and passes on which it needs in turn. Crop
//! and downsample only change that region, so what they discard is not computed. (A resize takes
//! its columns as one run, so steps before it also compute any that lie between its taps.)
//! `channels_first` is left to the sink, and so is `to_float` if it commutes with all that follows.

use super::border::Border;
use super::draws::{choices, draws_of};
use super::lines::{Brush, Line};
use super::plan_key::PlanKey;
use super::region::{Columns, Region};
use super::shape::FrameShape;
use super::stage::{Fill, Input, Map, Pad, Resize, Source, Stage, ToFloat};
use super::step::{Effect, Step};
use super::window::{Travel, Window};
use crate::frame::{Dtype, Geometry, RowNumbers};
use crate::kernel::{self, Floats, RowKernel};
use crate::resize;
use crate::simd::Backend;

pub struct Planner<'a> {
    backend: Backend,
    steps: &'a [Step],
    /// The frame's shape before each step, and after the last.
    shapes: &'a [FrameShape],
    inputs: &'a [Geometry],
    /// Whether frames come one channel at a time.
    by_plane: bool,
    /// The `to_float` that is left to the sink, so that the steps after it move bytes.
    deferred: Option<&'a Step>,
}

impl<'a> Planner<'a> {
    pub fn new(key: &'a PlanKey, steps: &'a [Step], shapes: &'a [FrameShape]) -> Self {
        let commutes = |at: usize| {
            let Step::ToFloat(normalization) = &steps[at] else { return false };
            steps[at + 1..].iter().map(Step::effect).all(|effect| {
                effect == Effect::Moves || effect == Effect::Paints && normalization.is_none()
            })
        };
        let deferred = (0..steps.len()).find(|&at| commutes(at)).map(|at| &steps[at]);
        let PlanKey { backend, by_plane, ref geometries, .. } = *key;
        Self { backend, steps, shapes, inputs: &geometries[..2], by_plane, deferred }
    }

    /// What the sink is to do to the last stage's values.
    pub fn final_conversion(&self) -> Option<Floats> {
        let Some(Step::ToFloat(normalization)) = self.deferred else { return None };
        Some(Floats::new(self.backend, normalization.as_ref()))
    }

    /// The stage that makes `region` of the result of the first `done` steps. Before
    /// `max_pool`, `input` says of which frame.
    pub fn stage(&self, done: usize, input: usize, region: Region) -> Box<dyn Stage> {
        let Some(at) = done.checked_sub(1) else {
            return self.input(input, region);
        };
        let (before, after) = (&self.shapes[at], &self.shapes[done]);
        let row_bytes = region.columns.count * self.pixel_bytes(at);
        let source =
            |done, input| Source::new(self.stage(done, input, region.clone()), row_bytes, 0);
        match self.steps[at] {
            Step::ToFloat(ref normalization) if self.deferred.is_none() => Box::new(ToFloat {
                source: source(at, input),
                floats: Floats::new(self.backend, normalization.as_ref()),
            }),
            Step::ChannelsFirst | Step::ToFloat(_) => self.stage(at, input, region),
            Step::Crop { top, left, .. } => {
                self.stage(at, input, region.before_slice([top, left], [1, 1]))
            }
            Step::CenterCrop { .. } => {
                self.stage(at, input, region.before_slice(before.center(after.size()), [1, 1]))
            }
            Step::RandomCrop { .. } => self.window(at, input, &region, 0),
            Step::RandomShift { pad } => self.window(at, input, &region, pad),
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
            Step::Resize { method, .. } | Step::ResizeShorterSide { method, .. } => {
                self.resize(at, input, region, method, after.size())
            }
            Step::ResizeWithPad { method, value, .. } => {
                let size = before.fitted_into(after.size());
                let corner = [0, 1].map(|axis| (after.size()[axis] - size[axis]) / 2);
                let inner = |needed| self.resize(at, input, needed, method, size);
                self.pad(at, &region, [corner, size], value, inner)
            }
            Step::Pad { top, left, value, .. } => {
                let inner = |needed| self.stage(at, input, needed);
                self.pad(at, &region, [[top, left], before.size()], value, inner)
            }
            Step::NoiseLines { width, color, .. } => {
                let inner = self.stage(at, input, region.clone());
                self.draws(at, input).fold(inner, |inner, (number, axis)| {
                    let brush = Brush::new(color, before.channels, self.dtype(at));
                    let (region, vertical) = (region.clone(), axis == 1);
                    Box::new(Line { inner, region, number, vertical, width, brush })
                })
            }
        }
    }

    /// The dtype that flows between stages, after the first `done` steps.
    fn dtype(&self, done: usize) -> Dtype {
        self.shapes[if self.deferred.is_some() { 0 } else { done }].dtype
    }

    /// The bytes of a pixel as it flows between stages, after the first `done` steps.
    pub fn pixel_bytes(&self, done: usize) -> usize {
        self.dtype(done).bytes() * if self.by_plane { 1 } else { self.shapes[done].channels }
    }

    /// For each draw of step `at`, its place among all of the pipeline's, and its axis.
    fn draws(&self, at: usize, input: usize) -> impl Iterator<Item = (usize, usize)> {
        let numbered = draws_of(self.steps).enumerate();
        let ours = numbered.filter(move |(_, draw)| (draw.step, draw.input) == (at, input));
        ours.map(|(number, draw)| (number, draw.axis))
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

    fn window(&self, at: usize, input: usize, region: &Region, pad: usize) -> Box<dyn Stage> {
        let (before, pixel_bytes) = (&self.shapes[at], self.pixel_bytes(at));
        let travel =
            Travel { pad, choices: choices(&self.steps[at], before), frame: before.size() };
        let (first_draw, _) = self.draws(at, input).next().expect("a window draws its place");
        let Columns { first, step, count } = region.columns;
        let run = first..first + (count - 1) * step + 1;
        let run_bytes = run.len() * pixel_bytes;
        let source = |needed| self.stage(at, input, needed);
        let window = Box::new(Window::new(
            self.backend,
            travel,
            first_draw,
            (&region.rows, run),
            pixel_bytes,
            source,
        ));
        if step == 1 {
            return window;
        }
        let offsets = (0..run_bytes).step_by(step * pixel_bytes).collect();
        let kernel = kernel::gather(self.backend, offsets, pixel_bytes, run_bytes);
        Box::new(Map { sources: [Source::buffered(window, run_bytes, 0)], kernel })
    }

    fn resize(
        &self,
        at: usize,
        input: usize,
        region: Region,
        method: resize::Method,
        to: [usize; 2],
    ) -> Box<dyn Stage> {
        let (before, channels) = (&self.shapes[at], self.pixel_bytes(at));
        if to == before.size() {
            return self.stage(at, input, region);
        }
        let request = resize::Request {
            method,
            from: before.size(),
            to,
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

    /// A border around what `inner` makes, which has this corner and this size.
    fn pad(
        &self,
        at: usize,
        region: &Region,
        [[top, left], [height, width]]: [[usize; 2]; 2],
        value: Border,
        inner: impl FnOnce(Region) -> Box<dyn Stage>,
    ) -> Box<dyn Stage> {
        let (value, pixel_bytes) = (value.as_dtype(self.dtype(at)), self.pixel_bytes(at));
        let rows = region.rows_within(top..top + height);
        let columns = region.columns_within(left..left + width);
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
        Box::new(Pad { inner: inner(needed), value, rows, bytes, row_bytes: count * pixel_bytes })
    }
}
