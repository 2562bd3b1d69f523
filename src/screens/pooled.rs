//! The brighter of two screens of palette indices, in colour.

use super::pixel_set::{BLOCK, Bits, PixelSet};
use crate::simd::{Backend, Simd, dispatch};

pub struct Pooled {
    backend: Backend,
    channels: usize,
    colours: [[u8; 3]; 256],
    /// The first channel of `colours`, ready for [`Simd::look_up`].
    grays: [u8; 256],
    image: Vec<u8>,
}

impl Pooled {
    /// Every colour and every pixel starts black.
    pub fn new(backend: Backend, pixels: usize, channels: usize) -> Self {
        let image = vec![0; pixels * channels];
        Self { backend, channels, colours: [[0; 3]; 256], grays: [0; 256], image }
    }

    pub fn set_colours(&mut self, colours: [[u8; 3]; 256]) {
        let grays = colours.map(|[gray, ..]| gray);
        self.grays = dispatch!(self.backend, simd => simd.prepare_table(&grays), portable => grays);
        self.colours = colours;
    }

    pub fn image(&self) -> &[u8] {
        &self.image
    }

    /// Redoes the `stale` pixels, and leaves in that set those that this changed.
    pub fn refresh(&mut self, screens: [&[u8]; 2], stale: &mut PixelSet) {
        match self.channels {
            // With narrower vectors, a block's look-ups cost more than its few stale pixels.
            1 if self.backend.vector_bytes() == BLOCK => dispatch!(
                self.backend,
                simd => simd.run(#[inline(always)] || self.redo_blocks(simd, screens, stale)),
                portable => unreachable!("it has no vectors"),
            ),
            1 => stale.narrow(|start, mask| self.redo_pixels::<1>(screens, start, mask)),
            _ => stale.narrow(|start, mask| self.redo_pixels::<3>(screens, start, mask)),
        }
    }

    /// Takes a mask of the block at `start`, and returns one of the pixels that changed.
    #[inline]
    fn redo_pixels<const C: usize>(&mut self, [a, b]: [&[u8]; 2], start: usize, mask: u64) -> u64 {
        let (image, mut changed) = (self.image.as_chunks_mut::<C>().0, 0);
        for at in Bits::new(start / BLOCK, mask) {
            let [a, b] = [a[at], b[at]].map(|index| self.colours[usize::from(index)]);
            let brighter = std::array::from_fn(|c| a[c].max(b[c]));
            changed |=
                u64::from(std::mem::replace(&mut image[at], brighter) != brighter) << (at - start);
        }
        changed
    }

    #[inline(always)]
    fn redo_blocks<S: Simd>(&mut self, simd: S, [a, b]: [&[u8]; 2], stale: &mut PixelSet) {
        stale.narrow(
            #[inline(always)]
            |start, mask| {
                let Some(block) = self.image.get_mut(start..start + BLOCK) else {
                    return self.redo_pixels::<1>([a, b], start, mask);
                };
                let (a, b) = (simd.load(&a[start..]), simd.load(&b[start..]));
                let brighter =
                    simd.max_u8(simd.look_up(&self.grays, a), simd.look_up(&self.grays, b));
                let changed = !simd.equal_bytes(brighter, simd.load(block));
                simd.store(brighter, block);
                changed
            },
        );
    }
}
