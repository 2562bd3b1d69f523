//! The area resize, gray if need be, of an image that changes in a few places at a time.

use super::BLOCK;
use crate::error::Result;
use crate::frame::{Array, ArrayMut, Dtype, Layout, Rows, RowsMut};
use crate::kernel::{self, Formula, Order, RowKernel};
use crate::pipeline::{Call, Plans, Settings, Step};
use crate::resize::{Method, Tiles};
use crate::simd::Backend;

pub struct Resized {
    backend: Backend,
    from: [usize; 2],
    to: [usize; 2],
    channels: usize,
    /// OpenCV's gray and its result, if the source has more channels.
    gray: Option<(RowKernel, Vec<u8>)>,
    /// Without them, a pipeline redoes the whole image each time.
    tiles: Option<Tiles>,
    plans: Plans,
    image: Vec<u8>,
}

impl Resized {
    /// Each shape is a height, a width, and 1 or 3 channels.
    pub fn new(backend: Backend, source: [usize; 3], shape: [usize; 3]) -> Self {
        let (from, to, channels) = ([source[0], source[1]], [shape[0], shape[1]], shape[2]);
        let gray = (source[2] != channels).then(|| {
            (kernel::gray(backend, Formula::OpenCv, Order::Rgb, 3), vec![0; from[0] * from[1]])
        });
        let (tiles, image) =
            (Tiles::new(backend, from, to, channels), vec![0; to[0] * to[1] * channels]);
        Self { backend, from, to, channels, gray, tiles, plans: Plans::new(), image }
    }

    pub fn shape(&self) -> [usize; 3] {
        [self.to[0], self.to[1], self.channels]
    }

    /// `changes` has a mask for each block, of the pixels that may differ from the last time.
    pub fn refresh(&mut self, source: &[u8], changes: &[u64]) -> Result<&[u8]> {
        let width = self.from[1];
        for (block, pixels) in changes.iter().enumerate().filter(|(_, pixels)| **pixels != 0) {
            if let Some((kernel, gray)) = &mut self.gray {
                let rgb = Rows::packed(&source[3 * block * BLOCK..][..3 * BLOCK], 3 * BLOCK);
                kernel([rgb], RowsMut::packed(&mut gray[block * BLOCK..][..BLOCK], BLOCK));
            }
            let Some(tiles) = &mut self.tiles else { continue };
            let (first, last) = (pixels.trailing_zeros() as usize, pixels.ilog2() as usize);
            // A screen has far fewer than 2^32 pixels, and a narrow division is the quicker.
            let (start, mut left) = ((block * BLOCK + first) as u32, last + 1 - first);
            let (mut y, mut x) = ((start / width as u32) as usize, (start % width as u32) as usize);
            while left > 0 {
                let len = left.min(width - x);
                tiles.mark(y, x..=x + len - 1);
                (y, x, left) = (y + 1, 0, left - len);
            }
        }
        let source = self.gray.as_ref().map_or(source, |(_, gray)| gray);
        let rows = Rows::packed(source, width * self.channels);
        let out = RowsMut::packed(&mut self.image, self.to[1] * self.channels);
        if !self.tiles.as_mut().is_some_and(|tiles| tiles.redo_if_few(rows, out)) {
            let [from, to] =
                [self.from, self.to].map(|[height, width]| [height, width, self.channels]);
            let steps = [Step::Resize { height: to[0], width: to[1], method: Method::Area }];
            let settings =
                Settings { backend: self.backend, plans: &self.plans, threads: 1, draws: &[] };
            Call::new(&steps, &[Array::packed(source, &from, Dtype::U8)], Some(Layout::Hwc))?
                .run(ArrayMut::packed(&mut self.image, &to, Dtype::U8), settings)?;
        }
        Ok(&self.image)
    }
}
