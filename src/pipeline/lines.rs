//! The stage that paints one distractor line. Where it goes is drawn by the caller.

use std::ops::Range;

use super::region::Region;
use super::stage::{Context, Stage};
use crate::frame::{Dtype, RowsMut};
use crate::kernel::{Formula, over_255};

pub struct Line {
    pub inner: Box<dyn Stage>,
    pub region: Region,
    /// The place of its draw among all of the pipeline's.
    pub number: usize,
    pub vertical: bool,
    pub width: usize,
    pub brush: Brush,
}

pub struct Brush {
    /// The colour's bytes. They leave an alpha channel out.
    color: Vec<u8>,
    pixel_bytes: usize,
}

impl Brush {
    pub fn new(color: [u8; 3], channels: usize, dtype: Dtype) -> Self {
        let values = if channels == 1 { vec![Formula::OpenCv.gray(color)] } else { color.to_vec() };
        let color = match dtype {
            Dtype::U8 => values,
            Dtype::F32 => values.iter().flat_map(|&value| over_255(value).to_ne_bytes()).collect(),
            Dtype::U16 | Dtype::I16 | Dtype::F16 => unreachable!("lines are not drawn on depth"),
        };
        Self { color, pixel_bytes: channels * dtype.bytes() }
    }

    fn paint(&self, out: RowsMut) {
        match self.color.len() {
            1 => self.paint_bytes::<1>(out),
            3 => self.paint_bytes::<3>(out),
            4 => self.paint_bytes::<4>(out),
            _ => self.paint_bytes::<12>(out),
        }
    }

    fn paint_bytes<const N: usize>(&self, mut out: RowsMut) {
        let color: [u8; N] = self.color[..].try_into().expect("chosen by length");
        for y in 0..out.count() {
            out.row(y)
                .chunks_exact_mut(self.pixel_bytes)
                .for_each(|pixel| pixel[..N].copy_from_slice(&color));
        }
    }
}

impl Stage for Line {
    fn write(&mut self, context: &Context, rows: Range<usize>, mut out: RowsMut) {
        self.inner.write(context, rows.clone(), out.strip(0..rows.len()));
        let start = context.drawn(self.number);
        let (line, pixel_bytes) = (start..start + self.width, self.brush.pixel_bytes);
        if self.vertical {
            let columns = self.region.columns_within(line);
            self.brush.paint(out.columns(columns.start * pixel_bytes, columns.len() * pixel_bytes));
        } else {
            let covered = self.region.rows_within(line);
            let [start, end] =
                [covered.start, covered.end].map(|y| y.clamp(rows.start, rows.end) - rows.start);
            self.brush.paint(out.strip(start..end));
        }
    }
}
