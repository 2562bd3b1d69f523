//! The stage of `random_crop` and `random_shift`: a window whose place is drawn for each frame.

use std::ops::Range;

use super::region::{Columns, Region};
use super::stage::{Context, Source, Stage, strip_rows};
use crate::frame::{RowNumbers, RowsMut, strips};
use crate::kernel::Shift;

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
    source: Source,
    /// The place of its draw for the top among all of the pipeline's. That for the left follows.
    first_draw: usize,
    /// With draws of 0, the source's row for each of ours, and its column for our first.
    rows: Vec<isize>,
    left: isize,
    has_gaps: bool,
    source_height: usize,
    /// The source's width, then ours.
    widths: [usize; 2],
    pixel_bytes: usize,
    strip_rows: usize,
}

impl Window {
    /// The stage for some `rows` and `columns` of the window. `source` plans a region of the frame.
    pub fn new(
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
            source: Source::new(source(needed), across.len() * pixel_bytes, 0),
            first_draw,
            rows: rows.iter().map(|y| within(&down, y)).collect(),
            left: within(&across, columns.start),
            has_gaps: spanned.len() > numbers.len(),
            source_height: down.len(),
            widths: [across.len(), columns.len()],
            pixel_bytes,
            strip_rows: strip_rows(across.len() * pixel_bytes),
        }
    }
}

impl Stage for Window {
    fn write(&mut self, context: &Context, rows: Range<usize>, mut out: RowsMut) {
        let [top, left] = [0, 1].map(|axis| context.drawn(self.first_draw + axis) as isize);
        let shift = Shift::new(self.left + left, self.widths, self.pixel_bytes);
        let (rows, height) = (&self.rows[rows], self.source_height);
        let [inside, below] =
            [0, height as isize].map(|limit| rows.partition_point(|y| y + top < limit));

        if inside > 0 {
            let edge = self.source.rows(context, 0..1);
            shift.apply(edge.repeated(inside), out.strip(0..inside));
        }
        let mut done = inside;
        while done < below {
            let rest = &rows[done..below];
            let run = if self.has_gaps {
                rest.iter().zip(rest[0]..).take_while(|&(&y, next)| y == next).count()
            } else {
                rest.len()
            };
            let (first, mut out) = ((rest[0] + top) as usize, out.strip(done..done + run));
            for (strip, place) in strips(first..first + run, self.strip_rows) {
                shift.apply(self.source.rows(context, strip), out.strip(place));
            }
            done += run;
        }
        if below < rows.len() {
            let edge = self.source.rows(context, height - 1..height);
            shift.apply(edge.repeated(rows.len() - below), out.strip(below..rows.len()));
        }
    }
}
