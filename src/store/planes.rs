//! The planes of a store, each held whole or as a patch on another, and freed with its last user.

use std::iter;

use hashbrown::HashTable;
use smallvec::SmallVec;

use super::memory;
use super::patch::Patch;
use super::recent::Recent;
use crate::error::{Result, refuse};

pub type Id = u32;

/// The plane of zeros, which is always there. Zeroed memory is full of its id.
pub const ZEROS: Id = 0;
/// The most patches that may lie between a plane and a whole one.
pub const MAX_DEPTH: usize = 32;
pub const NONE: Id = Id::MAX;
/// A count of users that has stopped counting: such a plane is never freed.
const FOR_EVER: u32 = u32::MAX;
/// About what the allocator adds to each block.
const BLOCK_OVERHEAD: usize = 16;
/// How many planes back in a read to look for a head start. It reaches the same colour in RGB.
const LOOK_BACK: usize = 3;

/// How a plane is held.
#[derive(Clone, Copy)]
pub enum Form<'a> {
    Whole(&'a [u8]),
    Patched(Id, Patch<'a>),
}

struct Entry {
    bytes: Box<[u8]>,
    /// [`NONE`] for a whole plane. For a vacant entry, the next vacant one.
    base: Id,
    runs: u32,
    /// The slots of arrays that hold the plane, and the patches on it.
    users: u32,
    hash: u32,
}

impl Entry {
    fn form(&self) -> Form<'_> {
        match self.base {
            NONE => Form::Whole(&self.bytes),
            base => Form::Patched(base, Patch { bytes: &self.bytes, runs: self.runs as usize }),
        }
    }
}

pub struct Planes {
    entries: Vec<Entry>,
    vacant: Id,
    /// The latest plane with each hash.
    by_hash: HashTable<Id>,
    held: usize,
    recent: Recent,
}

impl Planes {
    pub fn new(len: usize, hash: impl Fn(&[u8]) -> u32) -> Result<Self> {
        let (bytes, recent) = (memory::zeros(len)?.into_boxed_slice(), Recent::new(len)?);
        let zeros = Entry { hash: hash(&bytes), bytes, base: NONE, runs: 0, users: FOR_EVER };
        let mut by_hash = HashTable::new();
        by_hash.insert_unique(spread(zeros.hash), ZEROS, |_| spread(zeros.hash));
        Ok(Self { entries: vec![zeros], vacant: NONE, by_hash, held: len, recent })
    }

    pub fn plane_len(&self) -> usize {
        self.bytes(ZEROS).len()
    }

    /// One more than the highest id so far.
    pub fn id_limit(&self) -> usize {
        self.entries.len()
    }

    pub fn is_used(&self, id: Id) -> bool {
        self.entries[id as usize].users > 0
    }

    pub fn memory(&self) -> usize {
        let entries = self.entries.capacity() * size_of::<Entry>();
        self.held + entries + self.by_hash.allocation_size() + self.recent.memory()
    }

    pub fn form(&self, id: Id) -> Form<'_> {
        self.entries[id as usize].form()
    }

    /// What is held for a plane: its pixels, or its patch.
    pub fn bytes(&self, id: Id) -> &[u8] {
        &self.entries[id as usize].bytes
    }

    /// The plane, its base, and so on to a whole one.
    pub fn lineage(&self, id: Id) -> impl Iterator<Item = Id> {
        let base = |&id: &Id| Some(self.entries[id as usize].base).filter(|&base| base != NONE);
        iter::successors(Some(id), base)
    }

    /// The plane that has these pixels. The hash only proposes one; the bytes decide.
    pub fn find(&mut self, hash: u32, pixels: &[u8]) -> Option<Id> {
        let &id = self.by_hash.find(spread(hash), |&id| self.entries[id as usize].hash == hash)?;
        (self.show(id) == pixels).then_some(id)
    }

    /// Adds a plane that has no user yet.
    pub fn insert(&mut self, hash: u32, pixels: &[u8], form: Form) -> Result<Id> {
        let (base, runs, bytes) = match form {
            Form::Whole(bytes) => (NONE, 0, bytes),
            Form::Patched(base, patch) => (base, patch.runs as u32, patch.bytes),
        };
        self.make_room()?;
        let entry = Entry { bytes: memory::boxed(bytes)?, base, runs, users: 0, hash };
        self.held += bytes.len() + BLOCK_OVERHEAD;
        let id = match self.vacant {
            NONE => {
                self.entries.push(entry);
                self.entries.len() as Id - 1
            }
            id => {
                self.vacant = std::mem::replace(&mut self.entries[id as usize], entry).base;
                id
            }
        };
        if base != NONE {
            self.retain(base);
            self.recent.claim(id, None).copy_from_slice(pixels);
        }
        let hash_of = |&id: &Id| self.entries[id as usize].hash;
        let same = |other: &Id| hash_of(other) == hash;
        self.by_hash.entry(spread(hash), same, |id| spread(hash_of(id))).insert(id);
        Ok(id)
    }

    fn make_room(&mut self) -> Result<()> {
        let count = self.entries.len();
        if self.vacant == NONE && count == self.entries.capacity() {
            if count >= NONE as usize / 2 {
                refuse!(Memory, "the FrameArray holds {count} planes, and has no room for more");
            }
            // Doubling would leave up to half of a large table unused.
            self.entries.try_reserve_exact(count / 8 + 16).map_err(memory::lacking)?;
        }
        let rehash = |&id: &Id| spread(self.entries[id as usize].hash);
        self.by_hash.try_reserve(1, rehash).map_err(memory::lacking)
    }

    pub fn retain(&mut self, id: Id) {
        let users = &mut self.entries[id as usize].users;
        *users = users.saturating_add(1);
    }

    pub fn release(&mut self, mut id: Id) {
        while id != NONE {
            let entry = &mut self.entries[id as usize];
            if entry.users != FOR_EVER {
                entry.users -= 1;
            }
            if entry.users > 0 {
                return;
            }
            if let Ok(found) = self.by_hash.find_entry(spread(entry.hash), |&other| other == id) {
                found.remove();
            }
            self.recent.forget(id);
            self.held -= std::mem::take(&mut entry.bytes).len() + BLOCK_OVERHEAD;
            let base = std::mem::replace(&mut entry.base, self.vacant);
            (self.vacant, id) = (id, base);
        }
    }

    /// The pixels of a plane.
    pub fn show(&mut self, id: Id) -> &[u8] {
        if self.entries[id as usize].base == NONE {
            return self.bytes(id);
        }
        if let Some(place) = self.recent.place(id) {
            return self.recent.at(place);
        }
        let (start, route) = Route::to(id, &self.entries, |id| self.recent.place(id).is_some());
        let at_hand = self.recent.place(start);
        let pixels = self.recent.claim(id, at_hand);
        if at_hand.is_none() {
            pixels.copy_from_slice(&self.entries[start as usize].bytes);
        }
        route.apply(pixels);
        pixels
    }

    /// Writes the planes one after another. Each starts from an earlier one where it can.
    pub fn read(&self, ids: &[Id], out: &mut [u8]) {
        let len = self.plane_len();
        for (k, &id) in ids.iter().enumerate() {
            let (done, rest) = out.split_at_mut(k * len);
            let place = |id| (k.saturating_sub(LOOK_BACK)..k).find(|&j| ids[j] == id);
            let (start, route) = Route::to(id, &self.entries, |id| place(id).is_some());
            rest[..len].copy_from_slice(match place(start) {
                Some(j) => &done[j * len..][..len],
                None => self.bytes(start),
            });
            route.apply(&mut rest[..len]);
        }
    }
}

/// Patches, the last to be applied first.
struct Route<'a>(SmallVec<[Patch<'a>; MAX_DEPTH]>);

impl<'a> Route<'a> {
    /// The nearest plane in a lineage that is whole or `at_hand`, and the way on from there.
    #[inline(always)]
    fn to(mut id: Id, entries: &'a [Entry], at_hand: impl Fn(Id) -> bool) -> (Id, Self) {
        let mut route = Route(SmallVec::new());
        while !at_hand(id)
            && let Form::Patched(base, patch) = entries[id as usize].form()
        {
            route.0.push(patch);
            id = base;
        }
        (id, route)
    }

    #[inline(always)]
    fn apply(self, plane: &mut [u8]) {
        self.0.iter().rev().for_each(|patch| patch.apply(plane));
    }
}

/// The table takes bits from both ends of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
