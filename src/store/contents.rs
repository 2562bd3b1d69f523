//! All that a read needs, and all that is saved: arrays of slots, which name planes, whose entries
//! point to patches in slabs. Here they may be damaged, so each step is checked.

use std::collections::BTreeMap;

use super::blocks::{Block, Table, damaged};
use super::codec::SLACK;
use super::memory;
use super::samples::Frames;
use crate::error::{Result, refuse};
use crate::frame::{MAX_CHANNELS, MAX_SIDE};

/// Names an array in its store.
pub type Key = u64;
/// Names a plane in its store.
pub type Id = u32;

/// The plane of zeros, which is always there, and on which every chain of patches ends.
pub const ZEROS: Id = 0;
pub const MAX_ID: Id = (1 << 29) - 1;
/// The most patches that may lead to a plane.
pub const MAX_DEPTH: usize = 33;
/// The most slots in an array. They alone would fill 256 GiB.
pub const MAX_SLOTS: u64 = 1 << 36;
/// What comes before a patch in a slab: its plane's id, and its length.
pub const HEADER: usize = 8;

/// A plane of a frame: its id, and above that how to read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slot(pub(super) u32);

impl Slot {
    pub(super) fn new(id: Id, relative: bool, scale: u8) -> Self {
        Self(id | u32::from(relative) << 29 | u32::from(scale) << 30)
    }

    pub(super) fn id(self) -> Id {
        self.0 & MAX_ID
    }

    /// Whether the first of its three colours is to be added to it.
    pub(super) fn is_relative(self) -> bool {
        self.0 >> 29 & 1 == 1
    }

    /// Not 0 for floats that were bytes; see [`super::samples`].
    pub(super) fn scale(self) -> u8 {
        (self.0 >> 30) as u8
    }
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub slab: u32,
    pub offset: u32,
    pub base: Id,
    pub hash: u32,
}

impl Entry {
    pub fn to_bytes(self) -> [u8; 16] {
        bytemuck::cast([self.slab, self.offset, self.base, self.hash].map(u32::to_le))
    }
}

pub struct Array {
    pub len: usize,
    pub slots: Table<4>,
}

impl Array {
    #[inline]
    pub fn slot(&self, at: usize) -> Result<Slot> {
        Ok(Slot(u32::from_le_bytes(self.slots.get(at)?)))
    }

    pub fn written(&self) -> impl Iterator<Item = Slot> {
        self.slots.items().map(|bytes| Slot(u32::from_le_bytes(bytes)))
    }
}

pub struct Contents {
    pub(super) plane_len: usize,
    pub(super) entries: Table<16>,
    pub(super) slabs: Vec<Block>,
    pub(super) arrays: BTreeMap<Key, Array>,
}

impl Contents {
    pub(super) fn new(plane_len: usize) -> Result<Self> {
        if !(1..=MAX_SIDE * MAX_SIDE).contains(&plane_len) {
            refuse!(Value, "a plane has {plane_len} bytes; it must have 1 to {MAX_SIDE} squared");
        }
        Ok(Self {
            plane_len,
            entries: Table::default(),
            slabs: Vec::new(),
            arrays: BTreeMap::new(),
        })
    }

    /// The contents as they are now, whatever is written later. It shares their blocks.
    pub fn snapshot(&self) -> Result<Self> {
        let (entries, slabs) = (self.entries.copy()?, memory::copied(&self.slabs)?);
        let copy = |(&key, Array { len, slots }): (_, &Array)| {
            Ok((key, Array { len: *len, slots: slots.copy()? }))
        };
        let arrays = self.arrays.iter().map(copy).collect::<Result<_>>()?;
        Ok(Self { plane_len: self.plane_len, entries, slabs, arrays })
    }

    pub fn plane_len(&self) -> usize {
        self.plane_len
    }

    /// Each array's key, and its count of slots.
    pub fn arrays(&self) -> impl Iterator<Item = (Key, usize)> {
        self.arrays.iter().map(|(&key, array)| (key, array.len))
    }

    /// Every block, in the order in which they are saved.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let slots = self.arrays.values().flat_map(|array| &array.slots.pages);
        self.entries.pages.iter().chain(&self.slabs).chain(slots)
    }

    /// As [`Self::blocks`]. A block may only be replaced by one with the same bytes.
    pub(super) fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let slots = self.arrays.values_mut().flat_map(|array| &mut array.slots.pages);
        self.entries.pages.iter_mut().chain(&mut self.slabs).chain(slots)
    }

    pub fn memory(&self) -> usize {
        self.blocks().map(|block| size_of::<Block>() + block.unchecked().len()).sum()
    }

    /// The array, if it has all of `places`.
    pub(super) fn array(&self, key: Key, frames: Frames, places: &[usize]) -> Result<&Array> {
        let channels = frames.channels;
        let (Some(array), 1..=MAX_CHANNELS) = (self.arrays.get(&key), channels) else {
            refuse!(Value, "there is no array {key} with frames of {channels} channels");
        };
        let count = array.len / frames.planes();
        if let Some(place) = places.iter().find(|&&place| place >= count) {
            refuse!(Value, "there is no frame {place} among {count}");
        }
        Ok(array)
    }

    /// The slots of the frames at `places`.
    pub fn slots(&self, key: Key, frames: Frames, places: &[usize]) -> Result<Vec<Slot>> {
        let (array, planes) = (self.array(key, frames, places)?, frames.planes());
        let mut slots = memory::room_for(places.len().saturating_mul(planes))?;
        for at in places.iter().flat_map(|place| place * planes..(place + 1) * planes) {
            slots.push(array.slot(at)?);
        }
        Ok(slots)
    }

    #[inline]
    pub(super) fn entry(&self, id: Id) -> Result<Entry> {
        let words: [u32; 4] = bytemuck::cast(self.entries.get(id as usize)?);
        let [slab, offset, base, hash] = words.map(u32::from_le);
        Ok(Entry { slab, offset, base, hash })
    }

    #[inline]
    pub(super) fn slab(&self, entry: Entry) -> Result<&Block> {
        self.slabs.get(entry.slab as usize).ok_or_else(|| damaged("a plane's slab is missing"))
    }

    /// A plane's patch, followed by its slack.
    pub(super) fn patch(&self, id: Id) -> Result<&[u8]> {
        let entry = self.entry(id)?;
        patch_of(id, self.slab(entry)?.bytes()?, entry.offset)
    }
}

/// The plane whose record starts at `offset`, and its patch, followed by its slack.
#[inline]
pub fn record(slab: &[u8], offset: usize) -> Option<(Id, &[u8])> {
    let (&header, rest) = slab.get(offset..)?.split_first_chunk::<HEADER>()?;
    let [id, len] = bytemuck::cast::<_, [u32; 2]>(header).map(u32::from_le);
    Some((id, rest.get(..(len as usize).checked_add(SLACK)?)?))
}

#[inline]
pub fn patch_of(id: Id, slab: &[u8], offset: u32) -> Result<&[u8]> {
    match record(slab, offset as usize) {
        Some((owner, patch)) if owner == id => Ok(patch),
        _ => Err(damaged("a plane's patch is missing")),
    }
}
