//! The colours of an emulator's palette indices, learnt as they show.

use super::pixel_set::{BLOCK, Bits, PixelSet};
use crate::simd::{Backend, Simd, dispatch};

pub struct Palette {
    /// Portable unless one vector is a block. With narrower ones, looking up a whole block costs
    /// more than going through the few pixels of it that matter.
    backend: Backend,
    /// 1 for gray or 3 for RGB.
    channels: usize,
    colours: [[u8; 3]; 256],
    known: [bool; 256],
    /// The first channel of `colours`, and `known`, ready for [`Simd::look_up`].
    tables: [[u8; 256]; 2],
    /// False once an index has been seen in two colours.
    is_consistent: bool,
}

impl Palette {
    pub fn new(backend: Backend, channels: usize) -> Self {
        Self {
            backend: if backend.vector_bytes() == BLOCK { backend } else { Backend::Portable },
            channels,
            colours: [[0; 3]; 256],
            known: [false; 256],
            tables: [[0; 256]; 2],
            is_consistent: true,
        }
    }

    /// Takes in a screen and its colours, and returns whether one palette explains all so far.
    pub fn learn(&mut self, screen: &[u8], colours: &[u8]) -> bool {
        self.is_consistent = self.is_consistent
            && match self.channels {
                1 => self.learn_colours::<1>(screen, colours.as_chunks().0),
                _ => self.learn_colours::<3>(screen, colours.as_chunks().0),
            };
        self.tables = [self.colours.map(|[gray, ..]| gray), self.known.map(u8::from)].map(
            |table| dispatch!(self.backend, simd => simd.prepare_table(&table), portable => table),
        );
        self.is_consistent
    }

    fn learn_colours<const C: usize>(&mut self, screen: &[u8], colours: &[[u8; C]]) -> bool {
        screen.iter().zip(colours).all(|(&index, colour)| {
            let (index, colour) = (usize::from(index), colour.as_slice());
            if !self.known[index] {
                self.known[index] = true;
                self.colours[index][..C].copy_from_slice(colour);
            }
            self.colours[index][..C] == *colour
        })
    }

    /// Whether we know the colours of a screen, of which only `pixels` are in doubt.
    pub fn explains(&self, screen: &[u8], pixels: &PixelSet) -> bool {
        self.is_consistent
            && dispatch!(
                self.backend,
                simd => simd.run(#[inline(always)] || self.knows_blocks(simd, screen, pixels)),
                portable => pixels.blocks().all(|(_, pixels)| self.knows(screen, pixels)),
            )
    }

    #[inline]
    fn knows(&self, screen: &[u8], pixels: Bits) -> bool {
        pixels.fold(true, |all, at| all & self.known[usize::from(screen[at])])
    }

    #[inline(always)]
    fn knows_blocks<S: Simd>(&self, simd: S, screen: &[u8], pixels: &PixelSet) -> bool {
        let mut known = simd.splat_u8(1);
        for (start, pixels) in pixels.blocks() {
            let here = match screen.get(start..start + BLOCK) {
                Some(block) => simd.look_up(&self.tables[1], simd.load(block)),
                None => simd.splat_u8(self.knows(screen, pixels).into()),
            };
            known = simd.and(known, here);
        }
        simd.equal_bytes(known, simd.splat_u8(0)) == 0
    }

    /// Writes the colours of a screen.
    pub fn paint(&self, screen: &[u8], out: &mut [u8]) {
        match self.channels {
            1 => self.paint_pixels::<1>(screen, out.as_chunks_mut().0),
            _ => self.paint_pixels::<3>(screen, out.as_chunks_mut().0),
        }
    }

    fn paint_pixels<const C: usize>(&self, screen: &[u8], out: &mut [[u8; C]]) {
        for (pixel, &index) in out.iter_mut().zip(screen) {
            pixel.copy_from_slice(&self.colours[usize::from(index)][..C]);
        }
    }

    /// Redoes the `stale` pixels of `pooled`, the maximum of two screens in colour, and leaves in
    /// that set those that this changed.
    pub fn pool(&self, screens: [&[u8]; 2], stale: &mut PixelSet, pooled: &mut [u8]) {
        if self.channels == 3 {
            return stale.narrow(|_, pixels| self.pool_pixels::<3>(screens, pixels, pooled));
        }
        dispatch!(
            self.backend,
            simd => simd.run(#[inline(always)] || self.pool_blocks(simd, screens, stale, pooled)),
            portable => stale.narrow(|_, pixels| self.pool_pixels::<1>(screens, pixels, pooled)),
        );
    }

    /// Returns a mask of those `pixels` of a block that changed.
    #[inline]
    fn pool_pixels<const C: usize>(
        &self,
        [a, b]: [&[u8]; 2],
        pixels: Bits,
        pooled: &mut [u8],
    ) -> u64 {
        let (pooled, mut changed) = (pooled.as_chunks_mut::<C>().0, 0);
        for at in pixels {
            let [a, b] = [a[at], b[at]].map(|index| self.colours[usize::from(index)]);
            let brighter = std::array::from_fn(|c| a[c].max(b[c]));
            changed |=
                u64::from(std::mem::replace(&mut pooled[at], brighter) != brighter) << (at % BLOCK);
        }
        changed
    }

    #[inline(always)]
    fn pool_blocks<S: Simd>(
        &self,
        simd: S,
        [a, b]: [&[u8]; 2],
        stale: &mut PixelSet,
        pooled: &mut [u8],
    ) {
        stale.narrow(
            #[inline(always)]
            |start, pixels| {
                let Some(block) = pooled.get_mut(start..start + BLOCK) else {
                    return self.pool_pixels::<1>([a, b], pixels, pooled);
                };
                let (grays, a, b) =
                    (&self.tables[0], simd.load(&a[start..]), simd.load(&b[start..]));
                let brighter = simd.max_u8(simd.look_up(grays, a), simd.look_up(grays, b));
                let changed = !simd.equal_bytes(brighter, simd.load(block));
                simd.store(brighter, block);
                changed
            },
        );
    }
}
