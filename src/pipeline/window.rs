//! The stage of `random_crop` and `random_shift`: a window whose place is drawn for each frame.

use std::ops::Range;

use super::region::{Columns, Region};
use super::stage::{Context, Source, Stage, strip_rows};
use crate::frame::{RowNumbers, RowsMut};
use crate::kernel;
use crate::simd::Backend;

/// Where a window can lie in a frame. Outside the frame it sees the nearest pixel.
#[derive(Clone, Copy)]
pub struct Travel {
    /// How far above and left of the frame a draw of 0 puts it.
    pub pad: usize,
    /// How many places there are, down and across.
    pub choices: [usize; 2],
    /// The frame's height and width.
    pub frame: [usize; 2],
}

impl Travel {
    /// The frame's rows (`axis` 0) or columns that the window's `wanted` ones can come from.
    fn reach(&self, axis: usize, wanted: &Range<usize>) -> Range<usize> {
        let end = wanted.end + self.choices[axis] - 1 - self.pad;
        wanted.start.saturating_sub(self.pad)..end.min(self.frame[axis])
    }
}

pub struct Window {
    backend: Backend,
    source: Source,
    /// The place of its draw for the top among all of the pipeline's. That for the left follows.
    first_draw: usize,
    /// With draws of 0, the source's row for each of ours, and its column for our first.
    rows: Vec<isize>,
    left: isize,
    has_gaps: bool,
    last_source_row: isize,
    pixel_bytes: usize,
    strip_rows: usize,
}

impl Window {
    /// The stage for some `rows` and `columns` of the window. `source` plans a region of the frame.
    pub fn new(
        backend: Backend,
        travel: Travel,
        first_draw: usize,
        (rows, columns): (&RowNumbers, Range<usize>),
        pixel_bytes: usize,
        source: impl FnOnce(Region) -> Box<dyn Stage>,
    ) -> Self {
        let numbers = rows.as_slice();
        let spanned = usize::from(numbers[0])..usize::from(numbers[numbers.len() - 1]) + 1;
        let (down, across) = (travel.reach(0, &spanned), travel.reach(1, &columns));
        let within = |reach: &Range<usize>, at| at as isize - (reach.start + travel.pad) as isize;
        let needed =
            Region { rows: RowNumbers::new(down.clone()), columns: Columns::run(across.clone()) };
        Self {
            backend,
            source: Source::new(source(needed), across.len() * pixel_bytes, 0),
            first_draw,
            rows: rows.iter().map(|y| within(&down, y)).collect(),
            left: within(&across, columns.start),
            has_gaps: spanned.len() > numbers.len(),
            last_source_row: down.len() as isize - 1,
            pixel_bytes,
            strip_rows: strip_rows(across.len() * pixel_bytes),
        }
    }
}

impl Stage for Window {
    fn write(&mut self, context: &Context, rows: Range<usize>, mut out: RowsMut) {
        let [top, left] = [0, 1].map(|axis| context.drawn(self.first_draw + axis) as isize);
        let mut done = 0;
        while done < rows.len() {
            let rest = &self.rows[rows.start + done..rows.end];
            let mut count = rest.len().min(self.strip_rows);
            if self.has_gaps {
                let consecutive = rest.iter().zip(rest[0]..).take_while(|&(&y, next)| y == next);
                count = consecutive.take(count).count();
            }
            let first = rest[0] + top;
            let [start, last] =
                [first, first + count as isize - 1].map(|y| y.clamp(0, self.last_source_row));
            let source = self.source.rows(context, start as usize..last as usize + 1);
            let (corner, out) = ([first - start, self.left + left], out.strip(done..done + count));
            kernel::shift(self.backend, source, corner, self.pixel_bytes, out);
            done += count;
        }
    }
}
