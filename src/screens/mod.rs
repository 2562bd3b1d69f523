//! An emulator's last two screens, from palette indices to an observation.
//!
//! Little of a game's screen changes from one step to the next, and the emulator has just pushed
//! everything else out of the cache. So we keep the pooled and the resized image, and redo only
//! the pixels that have changed.

mod pixel_set;
mod pooled;
mod resized;
#[cfg(test)]
mod tests;

use crate::error::Result;
use crate::simd::Backend;
use pixel_set::PixelSet;
use pooled::Pooled;
use resized::Resized;

/// The caller holds two screens of indices, rewrites one at a time, and reports each write.
pub struct Screens {
    backend: Backend,
    /// 1 for gray or 3 for RGB.
    channels: usize,
    colours: [[u8; 3]; 256],
    known: [bool; 256],
    /// False once an index has been seen in two colours.
    has_palette: bool,
    /// Whether the palette explains each screen.
    readable: [bool; 2],
    /// Where the two screens differed after the last write.
    differing: PixelSet,
    /// Where `pooled` may be out of date.
    stale: PixelSet,
    pooled: Pooled,
    resized: Option<Resized>,
}

impl Screens {
    /// For screens of height and width `from`, and observations of height and width `to`.
    pub fn new(backend: Backend, from: [usize; 2], to: [usize; 2], rgb: bool) -> Self {
        let (pixels, channels) = (from[0] * from[1], if rgb { 3 } else { 1 });
        Self {
            backend,
            channels,
            colours: [[0; 3]; 256],
            known: [false; 256],
            has_palette: true,
            readable: [false; 2],
            differing: PixelSet::new(pixels),
            stale: PixelSet::new(pixels),
            pooled: Pooled::new(backend, pixels, channels),
            resized: (from != to).then(|| Resized::new(backend, from, to, channels)),
        }
    }

    /// Notes that `screens[slot]` was rewritten. If this is false, call [`Self::learn`].
    pub fn notice(&mut self, screens: [&[u8]; 2], slot: usize) -> bool {
        // A pixel that was equal in both screens, and is so again, has not changed.
        self.stale.add(&self.differing);
        if self.readable[1 - slot] {
            self.differing.set_to_differences(self.backend, screens);
        } else {
            self.differing.fill();
        }
        let (screen, mut all_known) = (screens[slot], self.has_palette);
        self.differing.for_each(|at| all_known &= self.known[usize::from(screen[at])]);
        self.readable[slot] = all_known;
        all_known
    }

    /// Extends the palette from a screen and its colours. If none can, it stays unreadable.
    pub fn learn(&mut self, slot: usize, screen: &[u8], colours: &[u8]) {
        self.has_palette = self.has_palette
            && match self.channels {
                1 => self.learn_colours::<1>(screen, colours.as_chunks().0),
                _ => self.learn_colours::<3>(screen, colours.as_chunks().0),
            };
        self.readable[slot] = self.has_palette;
        self.pooled.set_colours(self.colours);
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

    pub fn is_readable(&self, slot: usize) -> bool {
        self.readable[slot]
    }

    /// Writes the colours of a readable screen.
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

    /// Look-up, max and area resize of two readable screens.
    pub fn observe(&mut self, screens: [&[u8]; 2]) -> Result<&[u8]> {
        self.stale.add(&self.differing);
        self.pooled.refresh(screens, &mut self.stale);
        let observation = match &mut self.resized {
            Some(resized) => resized.refresh(self.pooled.image(), self.stale.spans()),
            None => Ok(self.pooled.image()),
        };
        self.stale.clear();
        observation
    }

    /// The image that the last observation was resized from.
    pub fn pooled(&self) -> &[u8] {
        self.pooled.image()
    }
}
