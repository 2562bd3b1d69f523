//! An emulator's last two screens, from palette indices to an observation.
//!
//! Little of a game's screen changes from one step to the next, and the emulator has just pushed
//! everything else out of the cache. So we keep the pooled and the resized image, and redo only
//! the pixels that have changed.

mod palette;
mod pixel_set;
mod resized;
#[cfg(test)]
mod tests;

use crate::error::Result;
use crate::simd::Backend;
use palette::Palette;
use pixel_set::PixelSet;
use resized::Resized;

/// The caller holds two screens of indices, rewrites one at a time, and reports each write.
pub struct Screens {
    backend: Backend,
    palette: Palette,
    /// Whether the palette explains each screen.
    readable: [bool; 2],
    /// Where the two screens differed after the last write.
    differing: PixelSet,
    /// Where `pooled` may be out of date.
    stale: PixelSet,
    pooled: Vec<u8>,
    resized: Option<Resized>,
}

impl Screens {
    /// For screens of height and width `from`, and observations of height and width `to`.
    pub fn new(backend: Backend, from: [usize; 2], to: [usize; 2], rgb: bool) -> Self {
        let (pixels, channels) = (from[0] * from[1], if rgb { 3 } else { 1 });
        Self {
            backend,
            palette: Palette::new(backend, channels),
            readable: [false; 2],
            differing: PixelSet::new(pixels),
            stale: PixelSet::new(pixels),
            pooled: vec![0; pixels * channels],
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
        self.readable[slot] = self.palette.explains(screens[slot], &self.differing);
        self.readable[slot]
    }

    /// Extends the palette from a screen and its colours. If none can, it stays unreadable.
    pub fn learn(&mut self, slot: usize, screen: &[u8], colours: &[u8]) {
        self.readable[slot] = self.palette.learn(screen, colours);
    }

    pub fn is_readable(&self, slot: usize) -> bool {
        self.readable[slot]
    }

    /// Writes the colours of a readable screen.
    pub fn paint(&self, screen: &[u8], out: &mut [u8]) {
        self.palette.paint(screen, out);
    }

    /// Look-up, max and area resize of two readable screens.
    pub fn observe(&mut self, screens: [&[u8]; 2]) -> Result<&[u8]> {
        self.stale.add(&self.differing);
        self.palette.pool(screens, &mut self.stale, &mut self.pooled);
        let observation = match &mut self.resized {
            Some(resized) => resized.refresh(&self.pooled, self.stale.spans()),
            None => Ok(self.pooled.as_slice()),
        };
        self.stale.clear();
        observation
    }

    /// The image that the last observation was resized from.
    pub fn pooled(&self) -> &[u8] {
        &self.pooled
    }
}
