//! The pixels of a frame that later steps need.

use std::ops::Range;

use super::shape::FrameShape;
use crate::frame::RowNumbers;

/// Never empty.
#[derive(Clone)]
pub struct Region {
    pub rows: RowNumbers,
    pub columns: Columns,
}

/// `count` evenly spaced columns.
#[derive(Clone, Copy)]
pub struct Columns {
    pub first: usize,
    pub step: usize,
    pub count: usize,
}

impl Columns {
    pub fn run(columns: Range<usize>) -> Self {
        Self { first: columns.start, step: 1, count: columns.len() }
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..self.count).map(move |i| self.first + i * self.step)
    }
}

impl Region {
    pub fn whole(shape: &FrameShape) -> Self {
        Self { rows: RowNumbers::new(0..shape.height), columns: Columns::run(0..shape.width) }
    }

    /// The same pixels before a step that skipped `[top, left]` and then took every `steps`th.
    pub fn before_slice(&self, [top, left]: [usize; 2], steps: [usize; 2]) -> Self {
        let Columns { first, step, count } = self.columns;
        // A lone column's step could otherwise grow without bound.
        let step = if count == 1 { 1 } else { step * steps[1] };
        Self {
            rows: RowNumbers::new(self.rows.iter().map(|y| top + y * steps[0])),
            columns: Columns { first: left + first * steps[1], step, count },
        }
    }

    /// Which of our rows lie among the frame's `rows`.
    pub fn rows_within(&self, rows: Range<usize>) -> Range<usize> {
        let before = |limit| self.rows.as_slice().partition_point(|&y| usize::from(y) < limit);
        before(rows.start)..before(rows.end)
    }

    /// Which of our columns lie among the frame's `columns`.
    pub fn columns_within(&self, columns: Range<usize>) -> Range<usize> {
        let Columns { first, step, count } = self.columns;
        let before = |limit: usize| limit.saturating_sub(first).div_ceil(step).min(count);
        before(columns.start)..before(columns.end)
    }
}
