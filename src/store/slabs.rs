//! Room for patches. They are appended to one slab at a time, and a slab is freed with its last.
//!
//! A ring frees whole slabs. Writes in another order leave holes, so when those pass a 32nd of
//! all, what is left in some slab is moved out of it.

use super::blocks::{Block, PAGE_BYTES};
use super::codec::SLACK;
use super::contents::{HEADER, Id};
use super::memory;
use crate::error::Result;

const HOLES_ONE_IN: usize = 32;

pub struct Slabs {
    /// The size of a new slab, unless one patch needs more.
    capacity: usize,
    /// For each slab, the bytes of the records that are in use.
    live: Vec<usize>,
    /// The slabs that are empty. It has room for all, so that freeing never allocates.
    vacant: Vec<u32>,
    open: Option<usize>,
    total_live: usize,
    total_filled: usize,
    /// Where the search for holes goes on.
    hand: usize,
}

fn filled(slab: &Block) -> usize {
    slab.unchecked().len().saturating_sub(SLACK)
}

impl Slabs {
    /// None of the records in `slabs` is in use yet.
    pub fn new(plane_len: usize, slabs: &[Block]) -> Result<Self> {
        Ok(Self {
            capacity: (16 * plane_len).clamp(PAGE_BYTES, 1 << 24),
            live: memory::zeros(slabs.len())?,
            vacant: memory::room_for(slabs.len())?,
            open: None,
            total_live: 0,
            total_filled: slabs.iter().map(filled).sum(),
            hand: 0,
        })
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.live) + 4 * self.vacant.capacity()
    }

    /// Adds a record, which is in use. Returns its slab and offset.
    pub fn append(&mut self, slabs: &mut Vec<Block>, id: Id, patch: &[u8]) -> Result<(u32, u32)> {
        let len = HEADER + patch.len();
        let has_room = |&open: &usize| filled(&slabs[open]) + len + SLACK <= self.capacity;
        let slab = match self.open.filter(has_room) {
            Some(open) => open,
            None => self.open_another(slabs)?,
        };
        let offset = filled(&slabs[slab]);
        let bytes = slabs[slab].edit(self.capacity.max(len + SLACK))?;
        bytes.truncate(offset);
        bytes.extend([id, patch.len() as u32].map(u32::to_le_bytes).as_flattened());
        bytes.extend(patch);
        bytes.extend(&[0; SLACK]);
        self.total_filled += len;
        self.take(slab as u32, patch.len());
        Ok((slab as u32, offset as u32))
    }

    fn open_another(&mut self, slabs: &mut Vec<Block>) -> Result<usize> {
        if let Some(closed) = self.open.take() {
            self.free_if_unused(slabs, closed);
        }
        if self.vacant.is_empty() {
            self.vacant.try_reserve(slabs.len() + 1).map_err(memory::lacking)?;
            self.live.try_reserve(1).map_err(memory::lacking)?;
            memory::push(slabs, Block::Empty)?;
            self.live.push(0);
        }
        Ok(*self.open.insert(self.vacant.pop().map_or(slabs.len() - 1, |slab| slab as usize)))
    }

    /// Counts a record as in use.
    pub fn take(&mut self, slab: u32, patch_len: usize) {
        self.live[slab as usize] += HEADER + patch_len;
        self.total_live += HEADER + patch_len;
    }

    pub fn give_up(&mut self, slabs: &mut [Block], slab: u32, patch_len: usize) {
        self.live[slab as usize] -= HEADER + patch_len;
        self.total_live -= HEADER + patch_len;
        self.free_if_unused(slabs, slab as usize);
    }

    pub fn free_if_unused(&mut self, slabs: &mut [Block], slab: usize) {
        if self.live[slab] == 0 {
            self.total_filled -= filled(&std::mem::take(&mut slabs[slab]));
            self.open.take_if(|open| *open == slab);
            self.vacant.push(slab as u32);
        }
    }

    /// A slab that is worth emptying, if there are too many holes.
    pub fn next_to_empty(&mut self, slabs: &[Block]) -> Option<usize> {
        let allowed = self.total_filled / HOLES_ONE_IN + self.capacity;
        if self.total_filled <= self.total_live + allowed {
            return None;
        }
        let has_holes = |&slab: &usize| {
            let filled = filled(&slabs[slab]);
            self.open != Some(slab) && self.live[slab] + filled / HOLES_ONE_IN < filled
        };
        self.hand =
            (1..=slabs.len()).map(|step| (self.hand + step) % slabs.len()).find(has_holes)?;
        Some(self.hand)
    }
}
