//! The planes of a store: found by their hash, and freed with their last user.

use std::iter;

use hashbrown::HashTable;

use super::blocks::{PAGE_BYTES, require};
use super::codec::SLACK;
use super::contents::{Contents, Entry, HEADER, Id, MAX_DEPTH, MAX_ID, ZEROS, record};
use super::memory;
use super::slabs::Slabs;
use crate::error::{Error, Result, refuse};

/// In place of a count of users: the plane is free, and the other bits name the next that is.
const VACANT: u32 = 1 << 31;
/// A count of users that has stopped counting: such a plane is never freed.
const FOR_EVER: u32 = VACANT - 1;

/// Every plane that is in use has been checked to have a patch and a short chain.
pub struct Planes {
    pub contents: Contents,
    slabs: Slabs,
    /// For each plane, the slots that hold it and the patches on it.
    users: Vec<u32>,
    /// [`ZEROS`] if no plane is.
    vacant: Id,
    /// The latest plane with each hash.
    by_hash: HashTable<Id>,
}

fn entry(contents: &Contents, id: Id) -> Entry {
    contents.entry(id).expect("blocks in memory have been checked")
}

impl Planes {
    /// Takes over `contents`, which may be anything but mapped. It calls `pause` now and then, and
    /// gives up if that fails.
    pub fn adopt<E: From<Error>>(
        mut contents: Contents,
        mut pause: impl FnMut() -> std::result::Result<(), E>,
    ) -> std::result::Result<Self, E> {
        let pages = contents.entries.pages.iter().map(|page| page.unchecked().len());
        require(pages.clone().rev().skip(1).all(|len| len == PAGE_BYTES), "its planes have gaps")?;
        let count = (pages.sum::<usize>() / size_of::<Entry>()).max(1);
        require(count <= MAX_ID as usize + 1, "it has too many planes")?;
        let (slabs, users) =
            (Slabs::new(contents.plane_len, &contents.slabs)?, memory::zeros(count)?);
        let arrays = std::mem::take(&mut contents.arrays);
        let mut planes = Self { contents, slabs, users, vacant: ZEROS, by_hash: HashTable::new() };
        planes.users[0] = FOR_EVER;
        for (at, slot) in arrays.values().flat_map(|array| array.written()).enumerate() {
            if at % 4096 == 0 {
                pause()?;
            }
            planes.adopt_plane(slot.id())?;
        }
        planes.contents.arrays = arrays;

        let used = planes.users.iter().filter(|&&users| users > 0).count();
        planes.by_hash.try_reserve(used, |_| 0).map_err(memory::lacking)?;
        for id in (1..count as Id).rev() {
            if id % 4096 == 0 {
                pause()?;
            }
            if planes.users[id as usize] == 0 {
                planes.vacate(id);
            } else {
                require(planes.lineage(id).nth(MAX_DEPTH).is_none(), "a chain is too long")?;
                planes.index(id);
            }
        }
        for slab in 0..planes.contents.slabs.len() {
            planes.slabs.free_if_unused(&mut planes.contents.slabs, slab);
        }
        Ok(planes)
    }

    fn adopt_plane(&mut self, mut id: Id) -> Result<()> {
        loop {
            require((id as usize) < self.users.len(), "a plane is missing")?;
            self.retain(id);
            if self.users[id as usize] > 1 {
                return Ok(());
            }
            let Entry { slab, base, .. } = self.entry(id);
            self.slabs.take(slab, self.contents.patch(id)?.len() - SLACK);
            id = base;
        }
    }

    pub fn memory(&self) -> usize {
        let tables = 4 * self.users.capacity() + self.by_hash.allocation_size();
        self.contents.memory() + self.slabs.memory() + tables
    }

    pub fn is_used(&self, id: Id) -> bool {
        self.users[id as usize] < VACANT
    }

    pub fn entry(&self, id: Id) -> Entry {
        entry(&self.contents, id)
    }

    /// A plane's patch, followed by its slack.
    pub fn patch(&self, id: Id) -> &[u8] {
        self.contents.patch(id).expect("a plane in use has one")
    }

    /// The plane, its base, and so on to its key, which is a patch on zeros.
    pub fn lineage(&self, id: Id) -> impl Iterator<Item = Id> {
        iter::successors(Some(id), |&id| Some(self.entry(id).base)).take_while(|&id| id != ZEROS)
    }

    /// The plane that may have the pixels with this hash.
    pub fn with_hash(&self, hash: u32) -> Option<Id> {
        self.by_hash.find(spread(hash), |&id| self.entry(id).hash == hash).copied()
    }

    /// Adds a plane that has one user.
    pub fn insert(&mut self, hash: u32, base: Id, patch: &[u8]) -> Result<Id> {
        let count = self.users.len();
        if self.vacant == ZEROS {
            if count > MAX_ID as usize {
                refuse!(Memory, "the FrameArray holds {count} planes, and has no room for more");
            }
            if count == self.users.capacity() {
                // Doubling would leave up to half of a large table unused.
                self.users.try_reserve_exact(count / 8 + 16).map_err(memory::lacking)?;
            }
            self.users.push(0);
            self.vacate(count as Id);
        }
        let rehash = |&id: &Id| spread(entry(&self.contents, id).hash);
        self.by_hash.try_reserve(1, rehash).map_err(memory::lacking)?;
        let id = self.vacant;
        self.place(id, base, hash, patch)?;
        self.vacant = std::mem::replace(&mut self.users[id as usize], 1) & !VACANT;
        self.retain(base);
        self.index(id);
        Ok(id)
    }

    /// Gives a plane that is in use another patch, which has the same effect.
    pub fn rewrite(&mut self, id: Id, patch: &[u8]) -> Result<()> {
        let (old, old_len) = (self.entry(id), self.patch(id).len() - SLACK);
        self.place(id, old.base, old.hash, patch)?;
        self.slabs.give_up(&mut self.contents.slabs, old.slab, old_len);
        Ok(())
    }

    /// Appends a plane's patch, and points its entry there.
    fn place(&mut self, id: Id, base: Id, hash: u32, patch: &[u8]) -> Result<()> {
        let entry = self.contents.entries.edit(id as usize)?;
        let (slab, offset) = self.slabs.append(&mut self.contents.slabs, id, patch)?;
        *entry = Entry { slab, offset, base, hash }.to_bytes();
        Ok(())
    }

    fn index(&mut self, id: Id) {
        let hash_of = |&id: &Id| entry(&self.contents, id).hash;
        let hash = hash_of(&id);
        self.by_hash
            .entry(spread(hash), |other| hash_of(other) == hash, |id| spread(hash_of(id)))
            .insert(id);
    }

    fn vacate(&mut self, id: Id) {
        self.users[id as usize] = VACANT | std::mem::replace(&mut self.vacant, id);
    }

    pub fn retain(&mut self, id: Id) {
        let users = &mut self.users[id as usize];
        *users = FOR_EVER.min(*users + 1);
    }

    /// It never allocates.
    pub fn release(&mut self, mut id: Id) {
        loop {
            let users = &mut self.users[id as usize];
            *users -= u32::from(*users != FOR_EVER);
            if *users > 0 {
                return;
            }
            let (Entry { slab, base, hash, .. }, len) = (self.entry(id), self.patch(id).len());
            if let Ok(found) = self.by_hash.find_entry(spread(hash), |&other| other == id) {
                found.remove();
            }
            self.slabs.give_up(&mut self.contents.slabs, slab, len - SLACK);
            self.vacate(id);
            id = base;
        }
    }

    /// Moves patches out of slabs with holes. Short of memory, it leaves the rest for later.
    pub fn compact(&mut self) {
        for _ in 0..self.contents.slabs.len() {
            match self.slabs.next_to_empty(&self.contents.slabs) {
                Some(slab) if self.empty(slab).is_ok() => {}
                _ => return,
            }
        }
    }

    fn empty(&mut self, slab: usize) -> Result<()> {
        let (block, mut offset) = (self.contents.slabs[slab].clone(), 0);
        while let Some((id, patch)) = record(block.unchecked(), offset) {
            let (old, patch) = (self.entry(id), &patch[..patch.len() - SLACK]);
            let is_here = (old.slab as usize, old.offset as usize) == (slab, offset);
            if is_here && id != ZEROS && (id as usize) < self.users.len() && self.is_used(id) {
                self.rewrite(id, patch)?;
                if self.contents.slabs[slab].unchecked().is_empty() {
                    break;
                }
            }
            offset += HEADER + patch.len();
        }
        Ok(())
    }
}

/// The table takes bits from both ends of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
