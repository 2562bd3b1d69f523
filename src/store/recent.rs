//! The pixels of the last few patched planes that a write has met. A stack's next write meets
//! them again, and would otherwise follow their chains to compare them.

use super::memory;
use super::planes::{Id, NONE};
use crate::error::Result;

const MOST_PLANES: usize = 16;
const MOST_BYTES: usize = 1 << 20;

pub struct Recent {
    ids: Vec<Id>,
    pixels: Vec<u8>,
    plane_len: usize,
    oldest: usize,
}

impl Recent {
    pub fn new(plane_len: usize) -> Result<Self> {
        let count = (MOST_BYTES / plane_len).clamp(1, MOST_PLANES);
        let pixels = memory::zeros(count * plane_len)?;
        Ok(Self { ids: vec![NONE; count], pixels, plane_len, oldest: 0 })
    }

    pub fn memory(&self) -> usize {
        self.pixels.len()
    }

    pub fn place(&self, id: Id) -> Option<usize> {
        self.ids.iter().position(|&other| other == id)
    }

    pub fn at(&self, place: usize) -> &[u8] {
        &self.pixels[place * self.plane_len..][..self.plane_len]
    }

    /// The oldest plane's room, for the caller to fill. It starts as the plane at `copy`, if any.
    pub fn claim(&mut self, id: Id, copy: Option<usize>) -> &mut [u8] {
        let (place, len) = (self.oldest, self.plane_len);
        (self.ids[place], self.oldest) = (id, (place + 1) % self.ids.len());
        if let Some(from) = copy {
            self.pixels.copy_within(from * len..(from + 1) * len, place * len);
        }
        &mut self.pixels[place * len..][..len]
    }

    pub fn forget(&mut self, id: Id) {
        if let Some(place) = self.place(id) {
            self.ids[place] = NONE;
        }
    }
}
