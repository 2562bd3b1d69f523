//! The area resize of an image that changes in a few places at a time.

use super::BLOCK;
use crate::error::Result;
use crate::frame::{Array, ArrayMut, Dtype, Layout, Rows, RowsMut};
use crate::pipeline::{Call, Plans, Settings, Step};
use crate::resize::{Method, Tiles};
use crate::simd::Backend;

pub struct Resized {
    backend: Backend,
    from: [usize; 2],
    to: [usize; 2],
    channels: usize,
    /// Without them, a pipeline redoes the whole image each time.
    tiles: Option<Tiles>,
    plans: Plans,
    image: Vec<u8>,
}

impl Resized {
    pub fn new(backend: Backend, from: [usize; 2], to: [usize; 2], channels: usize) -> Self {
        let (tiles, image) =
            (Tiles::new(backend, from, to, channels), vec![0; to[0] * to[1] * channels]);
        Self { backend, from, to, channels, tiles, plans: Plans::new(), image }
    }

    pub fn size(&self) -> [usize; 2] {
        self.to
    }

    /// `changes` has a mask for each block, of the pixels that may differ from the last time.
    pub fn refresh(&mut self, source: &[u8], changes: &[u64]) -> Result<&[u8]> {
        if let (Some(tiles), width) = (&mut self.tiles, self.from[1]) {
            for (block, pixels) in changes.iter().enumerate().filter(|(_, pixels)| **pixels != 0) {
                let (first, last) = (pixels.trailing_zeros() as usize, pixels.ilog2() as usize);
                let (start, mut left) = (block * BLOCK + first, last + 1 - first);
                let (mut y, mut x) = (start / width, start % width);
                while left > 0 {
                    let len = left.min(width - x);
                    tiles.mark(y, x..=x + len - 1);
                    (y, x, left) = (y + 1, 0, left - len);
                }
            }
        }
        let rows = Rows::packed(source, self.from[1] * self.channels);
        let out = RowsMut::packed(&mut self.image, self.to[1] * self.channels);
        if !self.tiles.as_mut().is_some_and(|tiles| tiles.redo_if_few(rows, out)) {
            self.redo_all(source)?;
        }
        Ok(&self.image)
    }

    #[inline(never)]
    fn redo_all(&mut self, source: &[u8]) -> Result<()> {
        let [from, to] = [self.from, self.to].map(|[height, width]| [height, width, self.channels]);
        let steps = [Step::Resize { height: to[0], width: to[1], method: Method::Area }];
        let settings =
            Settings { backend: self.backend, plans: &self.plans, threads: 1, line_starts: &[] };
        Call::new(&steps, &[Array::packed(source, &from, Dtype::U8)], Some(Layout::Hwc))?
            .run(ArrayMut::packed(&mut self.image, &to, Dtype::U8), settings)
    }
}
