//! An emulator's last two screens, from palette indices to an observation.
//!
//! Little of a game's screen changes from one step to the next. So we keep both screens in colour,
//! their maximum and its resized image, and redo only the blocks of pixels that have changed.

mod palette;
mod resized;
#[cfg(test)]
mod tests;

use crate::error::Result;
use crate::simd::Backend;
use palette::Palette;
use resized::Resized;

/// The pixels in a block: as many as a mask has bits. A screen is a whole number of blocks.
pub const BLOCK: usize = 64;

struct Slot {
    colours: Vec<u8>,
    /// What `colours` were painted from, unless they were put there.
    indices: Vec<u8>,
    is_painted: bool,
}

pub struct Screens {
    backend: Backend,
    /// Height, width and channels.
    shape: [usize; 3],
    palette: Palette,
    slots: [Slot; 2],
    /// The maximum of the two slots, or slot 0 alone, as last observed.
    pooled: Vec<u8>,
    pooled_both: bool,
    /// For each block, the pixels of `pooled` that may be out of date.
    stale: Vec<u64>,
    /// The slot that each maximum replaces, as in Gymnasium's and Dopamine's buffers.
    pools_into: Option<usize>,
    /// Whether that is still to be done. Mostly the slot is painted before anyone looks.
    owes_pooled: bool,
    resized: Option<Resized>,
}

impl Screens {
    /// Two black screens of this height and width, with 1 or 3 channels.
    pub fn new(backend: Backend, shape: [usize; 3], pools_into: Option<usize>) -> Self {
        let (pixels, channels) = (shape[0] * shape[1], shape[2]);
        assert!(pixels.is_multiple_of(BLOCK) && matches!(channels, 1 | 3));
        let black = || vec![0; pixels * channels];
        let slot = || Slot { colours: black(), indices: vec![0; pixels], is_painted: false };
        Self {
            backend,
            shape,
            palette: Palette::new(backend, channels),
            slots: [slot(), slot()],
            pooled: black(),
            pooled_both: true,
            stale: vec![0; pixels / BLOCK],
            pools_into,
            owes_pooled: false,
            resized: None,
        }
    }

    /// Stores a screen of indices. If this is false, some are new: call [`Self::learn`].
    pub fn paint(&mut self, slot: usize, indices: &[u8]) -> bool {
        self.owes_pooled &= self.pools_into != Some(slot);
        self.palette.paint(indices, &mut self.slots[slot], &mut self.stale)
    }

    /// Stores the screen that [`Self::paint`] could not, and learns from its colours.
    pub fn learn(&mut self, slot: usize, indices: &[u8], colours: &[u8]) {
        while self.palette.learn(indices, colours) && !self.paint(slot, indices) {}
        if self.slots[slot].colours != colours {
            self.palette.give_up();
            self.put(slot, colours);
        }
    }

    /// Stores a screen of colours.
    pub fn put(&mut self, slot: usize, colours: &[u8]) {
        self.owes_pooled &= self.pools_into != Some(slot);
        self.slots[slot].colours.copy_from_slice(colours);
        self.slots[slot].is_painted = false;
        self.stale.fill(u64::MAX);
    }

    pub fn image(&self, slot: usize) -> &[u8] {
        let is_owed = self.owes_pooled && self.pools_into == Some(slot);
        if is_owed { &self.pooled } else { &self.slots[slot].colours }
    }

    /// The area resize of the maximum of `both` slots, or else of slot 0. If `shape` has fewer
    /// channels than the screens, OpenCV's gray comes between.
    pub fn observe(&mut self, shape: [usize; 3], both: bool) -> Result<&[u8]> {
        assert!(shape[2] == 1 || shape[2] == self.shape[2]);
        if let Some(slot) = self.pools_into.filter(|_| self.owes_pooled) {
            self.put(slot, &self.pooled.clone());
        }
        if both != self.pooled_both {
            self.stale.fill(u64::MAX);
        }
        (self.pooled_both, self.owes_pooled) = (both, both && self.pools_into.is_some());
        self.pool();
        if self.resized.as_ref().map_or(self.shape, Resized::shape) != shape {
            let resized = || Resized::new(self.backend, self.shape, shape);
            self.resized = (shape != self.shape).then(resized);
            self.stale.fill(u64::MAX);
        }
        let observation = match &mut self.resized {
            Some(resized) => resized.refresh(&self.pooled, &self.stale)?,
            None => &self.pooled,
        };
        self.stale.fill(0);
        Ok(observation)
    }

    fn pool(&mut self) {
        let [a, b] = [0, usize::from(self.pooled_both)].map(|slot| &self.slots[slot].colours);
        let [a, b] = [a, b].map(|colours| colours.as_chunks::<BLOCK>().0);
        let pooled = self.pooled.as_chunks_mut::<BLOCK>().0;
        for (block, _) in self.stale.iter().enumerate().filter(|(_, pixels)| **pixels != 0) {
            for at in block * self.shape[2]..(block + 1) * self.shape[2] {
                let (a, b) = (a[at], b[at]);
                pooled[at] = std::array::from_fn(|byte| a[byte].max(b[byte]));
            }
        }
    }
}
