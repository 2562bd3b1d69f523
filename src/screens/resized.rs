//! The area resize of an image that changes in a few rows at a time.

use std::ops::Range;

use crate::error::Result;
use crate::frame::{Array, ArrayMut, Dtype, Layout, Rows, RowsMut};
use crate::pipeline::{Call, Plans, Settings, Step};
use crate::resize::{self, Method, Request, Resampler, RowSource};
use crate::simd::Backend;

/// Changes closer than this many rows are redone together, as each run of rows has a fixed cost.
const NEAR_ROWS: usize = 8;

pub struct Resized {
    backend: Backend,
    from: [usize; 2],
    to: [usize; 2],
    channels: usize,
    /// `None` if it would need its rows padded or chosen. A pipeline then redoes the whole image.
    resampler: Option<Box<dyn Resampler>>,
    plans: Plans,
    /// The source's pixels that have changed, in rising order.
    changes: Vec<Range<usize>>,
    image: Vec<u8>,
}

impl Resized {
    /// The source starts black.
    pub fn new(backend: Backend, from: [usize; 2], to: [usize; 2], channels: usize) -> Self {
        let [rows, columns] = &to.map(|len| (0..len).collect::<Vec<_>>());
        let (method, frame_channels) = (Method::Area, channels);
        let request = Request { method, from, to, rows, columns, channels, frame_channels };
        let plan = resize::plan(backend, &request);
        let fits = [plan.source_rows.as_slice().len(), plan.source_columns.len()] == from
            && from[1] * channels >= plan.min_bytes.source
            && to[1] * channels >= plan.min_bytes.output;
        Self {
            backend,
            from,
            to,
            channels,
            resampler: fits.then_some(plan.resampler),
            plans: Plans::new(),
            changes: Vec::new(),
            image: vec![0; to[0] * to[1] * channels],
        }
    }

    /// Notes that these pixels, which follow all others noted since the last refresh, changed.
    #[inline]
    pub fn mark(&mut self, pixels: Range<usize>) {
        match self.changes.last_mut() {
            Some(last) if pixels.start < last.end + NEAR_ROWS * self.from[1] => {
                last.end = pixels.end;
            }
            _ => self.changes.push(pixels),
        }
    }

    pub fn refresh(&mut self, source: &[u8]) -> Result<&[u8]> {
        let Some(resampler) = &mut self.resampler else { return self.redo_all(source) };
        let ([height, width], [out_height, out_width]) = (self.from, self.to);
        let mut source = Whole(Rows::packed(source, width * self.channels));
        let mut out = RowsMut::packed(&mut self.image, out_width * self.channels);
        let reach = usize::from(out_height > height || out_width > width);
        for pixels in self.changes.drain(..) {
            // An output row reads the rows that it covers and, when enlarging, the next one too.
            let first = (pixels.start / width).saturating_sub(reach) * out_height / height;
            let last = pixels.end.div_ceil(width) * out_height / height;
            let strip = first..out_height.min(last + 1);
            resampler.run(&mut source, strip.clone(), out.strip(strip));
        }
        Ok(&self.image)
    }

    fn redo_all(&mut self, source: &[u8]) -> Result<&[u8]> {
        self.changes.clear();
        let [from, to] = [self.from, self.to].map(|[height, width]| [height, width, self.channels]);
        let steps = [Step::Resize { height: to[0], width: to[1], method: Method::Area }];
        let settings =
            Settings { backend: self.backend, plans: &self.plans, threads: 1, line_starts: &[] };
        Call::new(&steps, &[Array::packed(source, &from, Dtype::U8)], Some(Layout::Hwc))?
            .run(ArrayMut::packed(&mut self.image, &to, Dtype::U8), settings)?;
        Ok(&self.image)
    }
}

struct Whole<'a>(Rows<'a>);

impl RowSource for Whole<'_> {
    fn strip_rows(&self) -> usize {
        self.0.count()
    }

    fn rows(&mut self, strip: Range<usize>) -> Rows<'_> {
        self.0.strip(strip)
    }
}
