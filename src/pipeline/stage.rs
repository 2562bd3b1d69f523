//! The parts of a plan. Each makes strips of rows on demand, pulling from the part before it.

use std::ops::Range;

use super::border::Filler;
use crate::frame::{Frame, MAX_SIDE, RowNumbers, Rows, RowsMut, Scratch, strips};
use crate::kernel::{Floats, RowKernel};
use crate::resize::{Resampler, RowSource};

/// Keeps a strip in the first-level cache between the stage that writes it and the next.
const STRIP_BYTES: usize = 12 << 10;
/// With fewer rows, kernels would spend their time fetching their plans.
const MIN_STRIP_ROWS: usize = 8;

/// The rows that make a strip, if each is `row_bytes` long.
pub fn strip_rows(row_bytes: usize) -> usize {
    (STRIP_BYTES / row_bytes).clamp(MIN_STRIP_ROWS, MAX_SIDE)
}

/// What is particular to the frame being made.
pub struct Context<'a> {
    pub inputs: [Frame<'a>; 2],
    /// Differs from one frame to the next, so that held rows are known to be stale.
    pub serial: u64,
    /// For each draw of the pipeline, what it gave each frame of the batch, and which frame this is.
    pub draws: &'a [Vec<u16>],
    pub frame: usize,
    /// The channel, if they come one at a time.
    pub plane: Option<usize>,
}

impl Context<'_> {
    /// What draw `number` gave this frame.
    pub fn drawn(&self, number: usize) -> usize {
        self.draws[number][self.frame].into()
    }
}

pub trait Stage: Send {
    fn write(&mut self, context: &Context, rows: Range<usize>, out: RowsMut);

    /// The input that this stage merely copies, if that is all it does.
    fn as_input(&self) -> Option<&Input> {
        None
    }
}

/// Rows of one of the caller's frames.
#[derive(Clone)]
pub struct Input {
    pub which: usize,
    pub rows: RowNumbers,
    /// The bytes of each row that are needed, counted from its first element.
    pub span: Range<isize>,
}

impl Input {
    #[inline]
    fn rows<'a>(&'a self, context: &Context<'a>, rows: Range<usize>) -> Rows<'a> {
        context.inputs[self.which].rows(&self.rows, rows, &self.span)
    }
}

impl Stage for Input {
    fn write(&mut self, context: &Context, rows: Range<usize>, out: RowsMut) {
        self.rows(context, rows).copy_into(out);
    }

    fn as_input(&self) -> Option<&Input> {
        Some(self)
    }
}

/// A stage's rows, ready to read: in the caller's memory if they exist there, else in a buffer.
pub enum Source {
    Borrowed(Input),
    Buffered(Buffer),
}

pub struct Buffer {
    stage: Box<dyn Stage>,
    row_bytes: usize,
    /// The rows are packed, so that they are written in one go. Each one's padding is what follows.
    padding: usize,
    memory: Scratch,
    /// The frame and the rows that `memory` holds.
    held: (u64, Range<usize>),
}

impl Source {
    /// Rows shorter than `min_row_bytes` come padded, with arbitrary bytes.
    pub fn new(stage: Box<dyn Stage>, row_bytes: usize, min_row_bytes: usize) -> Self {
        match stage.as_input() {
            Some(input) if row_bytes >= min_row_bytes => Self::Borrowed(input.clone()),
            _ => Self::buffered(stage, row_bytes, min_row_bytes),
        }
    }

    pub fn buffered(stage: Box<dyn Stage>, row_bytes: usize, min_row_bytes: usize) -> Self {
        Self::Buffered(Buffer {
            stage,
            row_bytes,
            padding: min_row_bytes.saturating_sub(row_bytes),
            memory: Scratch::default(),
            held: (0, 0..0),
        })
    }

    pub fn strip_rows(&self) -> usize {
        match self {
            Self::Borrowed(_) => MAX_SIDE,
            Self::Buffered(buffer) => strip_rows(buffer.row_bytes),
        }
    }

    #[inline]
    pub fn rows<'a>(&'a mut self, context: &Context<'a>, rows: Range<usize>) -> Rows<'a> {
        match self {
            Self::Borrowed(input) => input.rows(context, rows),
            Self::Buffered(buffer) => buffer.rows(context, rows),
        }
    }
}

impl Buffer {
    /// Rows shared with the previous strip are kept, so that no stage makes a row twice.
    fn rows(&mut self, context: &Context, rows: Range<usize>) -> Rows<'_> {
        let (len, (serial, held)) = (self.row_bytes, self.held.clone());
        let memory = self.memory.bytes(rows.len().max(held.len()) * len + self.padding);
        let mut kept = 0;
        if serial == context.serial && held.contains(&rows.start) {
            kept = held.end - rows.start;
            memory.copy_within((rows.start - held.start) * len..held.len() * len, 0);
        }
        if kept < rows.len() {
            let fresh = RowsMut::packed(&mut memory[kept * len..rows.len() * len], len);
            self.stage.write(context, rows.start + kept..rows.end, fresh);
        }
        self.held = (context.serial, rows.start..rows.start + rows.len().max(kept));
        Rows::overlapping(&memory[..rows.len() * len + self.padding], len, self.padding)
    }
}

/// A kernel applied to each row of `N` sources.
pub struct Map<const N: usize> {
    pub sources: [Source; N],
    pub kernel: RowKernel<N>,
}

impl<const N: usize> Stage for Map<N> {
    fn write(&mut self, context: &Context, rows: Range<usize>, mut out: RowsMut) {
        let longest = self.sources.iter().map(Source::strip_rows).fold(MAX_SIDE, usize::min);
        for (strip, place) in strips(rows, longest) {
            let rows = self.sources.each_mut().map(|source| source.rows(context, strip.clone()));
            (self.kernel)(rows, out.strip(place));
        }
    }
}

/// `to_float`, where a later step needs the floats.
pub struct ToFloat {
    pub source: Source,
    pub floats: Floats,
}

impl Stage for ToFloat {
    fn write(&mut self, context: &Context, rows: Range<usize>, mut out: RowsMut) {
        for (strip, place) in strips(rows, self.source.strip_rows()) {
            self.floats.convert(context.plane, self.source.rows(context, strip), out.strip(place));
        }
    }
}

pub struct Resize {
    pub source: Source,
    pub resampler: Box<dyn Resampler>,
}

impl Stage for Resize {
    fn write(&mut self, context: &Context, rows: Range<usize>, out: RowsMut) {
        struct Pull<'a, 'b>(&'a mut Source, &'a Context<'b>);

        impl RowSource for Pull<'_, '_> {
            fn strip_rows(&self) -> usize {
                self.0.strip_rows()
            }

            fn frame(&self) -> u64 {
                self.1.serial
            }

            fn rows(&mut self, strip: Range<usize>) -> Rows<'_> {
                self.0.rows(self.1, strip)
            }
        }

        self.resampler.run(&mut Pull(&mut self.source, context), rows, out);
    }
}

/// A border of one value around another stage's rows.
pub struct Pad {
    pub inner: Box<dyn Stage>,
    pub value: Filler,
    /// Where the inner stage's rows, and the bytes of each, lie in ours.
    pub rows: Range<usize>,
    pub bytes: Range<usize>,
    pub row_bytes: usize,
}

impl Stage for Pad {
    fn write(&mut self, context: &Context, rows: Range<usize>, mut out: RowsMut) {
        let [start, end] = [self.rows.start, self.rows.end].map(|y| y.clamp(rows.start, rows.end));
        self.value.fill(out.strip(0..start - rows.start));
        if start < end {
            let inner = start - self.rows.start..end - self.rows.start;
            let mut out = out.strip(start - rows.start..end - rows.start);
            if self.bytes.len() == self.row_bytes {
                self.inner.write(context, inner, out);
            } else {
                for (strip, place) in strips(inner, strip_rows(self.row_bytes)) {
                    let (mut out, Range { start, end }) = (out.strip(place), self.bytes.clone());
                    self.inner.write(context, strip, out.columns(start, end - start));
                    self.value.fill(out.columns(0, start));
                    self.value.fill(out.columns(end, self.row_bytes - end));
                }
            }
        }
        self.value.fill(out.strip(end - rows.start..rows.len()));
    }
}

/// Rows of one value: what is left of a padded frame after a crop that takes only its border.
pub struct Fill(pub Filler);

impl Stage for Fill {
    fn write(&mut self, _: &Context, _: Range<usize>, out: RowsMut) {
        self.0.fill(out);
    }
}
