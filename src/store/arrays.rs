//! Arrays of frames that keep their planes in one pool.

use std::collections::BTreeMap;

use twox_hash::XxHash3_64;

use super::packer::Packer;
use super::planes::{Id, Planes};
use super::{channels, memory};
use crate::error::{Result, refuse};
use crate::frame::{MAX_CHANNELS, MAX_SIDE};
use crate::simd::Backend;

/// Names an array in its store.
pub type Key = u64;

/// How the frames of one read or write lie in memory.
#[derive(Clone, Copy, Debug)]
pub struct Frames {
    pub channels: usize,
    /// Whether they are HWC rather than CHW.
    pub interleaved: bool,
}

/// An array: the plane of each channel of each frame, in order.
pub(super) struct Slots {
    pub ids: Vec<Id>,
    /// Those from here on have never been written, and their pages may not exist.
    pub written: usize,
}

pub struct Store {
    pub(super) planes: Planes,
    pub(super) arrays: BTreeMap<Key, Slots>,
    pub(super) hash: fn(&[u8]) -> u32,
    pub(super) next_key: Key,
    packer: Packer,
    backend: Backend,
}

impl Store {
    /// A store without arrays, for planes of `plane_len` bytes.
    pub fn new(backend: Backend, plane_len: usize) -> Result<Self> {
        Self::with_hash(backend, plane_len, |pixels| XxHash3_64::oneshot(pixels) as u32)
    }

    /// As [`Self::new`]. A poor hash costs memory, and never a byte of what is read.
    pub fn with_hash(backend: Backend, plane_len: usize, hash: fn(&[u8]) -> u32) -> Result<Self> {
        if !(1..=MAX_SIDE * MAX_SIDE).contains(&plane_len) {
            refuse!(Value, "a plane has {plane_len} bytes; it must have 1 to {MAX_SIDE} squared");
        }
        memory::keep_spare();
        let (planes, packer) = (Planes::new(plane_len, hash)?, Packer::new(backend, plane_len)?);
        Ok(Self { planes, arrays: BTreeMap::new(), hash, next_key: 0, packer, backend })
    }

    pub fn plane_len(&self) -> usize {
        self.planes.plane_len()
    }

    /// The bytes that the store holds, in planes, slots and tables.
    pub fn memory(&self) -> usize {
        let slots: usize = self.arrays.values().map(|array| size_of_val(&*array.ids)).sum();
        self.planes.memory() + self.packer.memory() + slots
    }

    /// Each array's key, and its count of planes.
    pub fn arrays(&self) -> impl Iterator<Item = (Key, usize)> {
        self.arrays.iter().map(|(&key, array)| (key, array.ids.len()))
    }

    /// Adds an array of `planes` planes of zeros.
    pub fn add_array(&mut self, planes: usize) -> Result<Key> {
        self.arrays.insert(self.next_key, Slots { ids: memory::zeros(planes)?, written: 0 });
        self.next_key += 1;
        Ok(self.next_key - 1)
    }

    pub fn remove_array(&mut self, key: Key) {
        if let Some(Slots { ids, written }) = self.arrays.remove(&key) {
            ids[..written].iter().for_each(|&id| self.planes.release(id));
        }
    }

    /// Fills `out` with the frames at `places`.
    pub fn read(&self, key: Key, frames: Frames, places: &[usize], out: &mut [u8]) -> Result<()> {
        let Frames { channels, interleaved } = frames;
        let frame_len = self.check(key, channels, places)?;
        if places.len().checked_mul(frame_len) != Some(out.len()) {
            refuse!(Value, "out has {} bytes, which is not {} frames", out.len(), places.len());
        }
        // Looking all up first lets the cache misses overlap.
        let mut ids = memory::room_for(places.len() * channels)?;
        let slots = &self.arrays[&key].ids;
        places.iter().for_each(|place| ids.extend(&slots[place * channels..][..channels]));
        if !interleaved || channels == 1 {
            self.planes.read(&ids, out);
            return Ok(());
        }
        let mut planes = memory::zeros(frame_len)?;
        for (ids, out) in ids.chunks(channels).zip(out.chunks_mut(frame_len)) {
            self.planes.read(ids, &mut planes);
            channels::join(self.backend, channels, &planes, out);
        }
        Ok(())
    }

    /// Puts frame `sources[i]` of `pixels` at `places[i]`, for each `i` in turn, or else changes
    /// nothing. The frame that lies `row` places back is likely to be the one from a step earlier.
    pub fn write(
        &mut self,
        key: Key,
        frames: Frames,
        row: usize,
        (places, sources): (&[usize], &[usize]),
        pixels: &[u8],
    ) -> Result<()> {
        let Frames { channels, interleaved } = frames;
        let frame_len = self.check(key, channels, places)?;
        let count = pixels.len() / frame_len;
        if sources.len() != places.len() || sources.iter().any(|&source| source >= count) {
            refuse!(Value, "{count} frames are too few for what is to be written");
        }
        memory::keep_spare();
        let split = interleaved && channels > 1;
        let mut planes = memory::zeros(if split { frame_len } else { 0 })?;
        let mut packed: Vec<Option<Id>> = memory::room_for(count * channels)?;
        packed.resize(count * channels, None);
        let mut replaced = memory::room_for(places.len() * channels)?;

        let Self { planes: pool, packer, hash, backend, .. } = self;
        let array = self.arrays.get_mut(&key).expect("just checked");
        let outcome = places.iter().zip(sources).try_for_each(|(&place, &source)| {
            let mut frame = &pixels[source * frame_len..][..frame_len];
            let packed = &mut packed[source * channels..][..channels];
            if split && packed[0].is_none() {
                channels::split(*backend, channels, frame, &mut planes);
                frame = &planes;
            }
            for (channel, plane) in frame.chunks(frame_len / channels).enumerate() {
                let slot = place * channels + channel;
                let id = match packed[channel] {
                    Some(id) => id,
                    None => {
                        let hash = hash(plane);
                        pool.find(hash, plane).map(Ok).unwrap_or_else(|| {
                            let neighbours = array.neighbours(slot, channels, row);
                            let form = packer.pack(pool, plane, hash, &neighbours);
                            pool.insert(hash, plane, form)
                        })?
                    }
                };
                packed[channel] = Some(id);
                pool.retain(id);
                replaced.push((slot, std::mem::replace(&mut array.ids[slot], id)));
                array.written = array.written.max(slot + 1);
            }
            Ok(())
        });
        // What was replaced has been kept until now, so that a failure can put it back.
        for (slot, mut id) in replaced.into_iter().rev() {
            if outcome.is_err() {
                std::mem::swap(&mut array.ids[slot], &mut id);
            }
            pool.release(id);
        }
        outcome
    }

    /// The bytes in a frame, if the array has all of `places`.
    fn check(&self, key: Key, channels: usize, places: &[usize]) -> Result<usize> {
        let (Some(array), 1..=MAX_CHANNELS) = (self.arrays.get(&key), channels) else {
            refuse!(Value, "there is no array {key} with frames of {channels} channels");
        };
        let count = array.ids.len() / channels;
        if let Some(place) = places.iter().find(|&&place| place >= count) {
            refuse!(Value, "there is no frame {place} among {count}");
        }
        Ok(channels * self.plane_len())
    }
}

impl Slots {
    /// The planes that a new one at `slot` may resemble: the one before it; the same colour in the
    /// frame before, or the gray frame before last, as sprites flicker; and the one a row earlier,
    /// going round as a ring does.
    fn neighbours(&self, slot: usize, channels: usize, row: usize) -> [Id; 3] {
        let len = self.ids.len();
        let back = |slots: usize| self.ids[(slot + len - slots % len) % len];
        let period = if channels.is_multiple_of(3) { 3 } else { 2 };
        [back(1), back(period), back(row.wrapping_mul(channels))]
    }
}
