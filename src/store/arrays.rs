//! Arrays of frames that keep their planes in one pool, and can be written.

use twox_hash::XxHash3_64;

use super::blocks::{Block, Table};
use super::colours::{self, Colours};
use super::contents::{Array, Contents, Id, Key, MAX_SLOTS, Slot, ZEROS};
use super::memory;
use super::packer::{Hints, Packer};
use super::planes::Planes;
use super::samples::Frames;
use crate::error::{Error, Result, refuse};
use crate::frame::MAX_CHANNELS;
use crate::simd::Backend;

pub struct Store {
    pub(super) planes: Planes,
    backend: Backend,
    hash: fn(&[u8]) -> u32,
    /// Made by the first write, since it holds some dozens of planes.
    writer: Option<Writer>,
}

pub(super) fn usual_hash(pixels: &[u8]) -> u32 {
    XxHash3_64::oneshot(pixels) as u32
}

impl Store {
    /// A store without arrays, for planes of `plane_len` bytes.
    pub fn new(backend: Backend, plane_len: usize) -> Result<Self> {
        Self::adopt(backend, Contents::new(plane_len)?, || Ok(()))
    }

    /// A poor hash costs memory, and never a byte of what is read.
    pub fn with_hash(self, hash: fn(&[u8]) -> u32) -> Self {
        Self { hash, writer: None, ..self }
    }

    /// A store of `contents`, which are not mapped. It calls `pause` now and then, and gives up if
    /// that fails.
    pub fn adopt<E: From<Error>>(
        backend: Backend,
        contents: Contents,
        pause: impl FnMut() -> std::result::Result<(), E>,
    ) -> std::result::Result<Self, E> {
        memory::keep_spare();
        Ok(Self {
            planes: Planes::adopt(contents, pause)?,
            backend,
            hash: usual_hash,
            writer: None,
        })
    }

    pub fn contents(&self) -> &Contents {
        &self.planes.contents
    }

    /// Each block, in order. It may only be replaced by one with the same bytes.
    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        self.planes.contents.blocks_mut()
    }

    /// The bytes that the store holds, in patches, slots and tables.
    pub fn memory(&self) -> usize {
        self.planes.memory() + self.writer.as_ref().map_or(0, Writer::memory)
    }

    /// Adds an array of `len` slots, which hold zeros.
    pub fn add_array(&mut self, len: usize) -> Result<Key> {
        if len as u64 > MAX_SLOTS {
            return Err(memory::lacking(()));
        }
        let arrays = &mut self.planes.contents.arrays;
        let key = arrays.last_key_value().map_or(0, |(key, _)| key + 1);
        arrays.insert(key, Array { len, slots: Table::default() });
        Ok(key)
    }

    pub fn remove_array(&mut self, key: Key) {
        if let Some(array) = self.planes.contents.arrays.remove(&key) {
            self.let_go(array.written());
        }
    }

    /// The slots of the frames at `places`. Their planes stay until [`Self::let_go`].
    pub fn hold(&mut self, key: Key, frames: Frames, places: &[usize]) -> Result<Vec<Slot>> {
        let slots = self.contents().slots(key, frames, places)?;
        slots.iter().for_each(|slot| self.planes.retain(slot.id()));
        Ok(slots)
    }

    pub fn let_go(&mut self, slots: impl IntoIterator<Item = Slot>) {
        slots.into_iter().for_each(|slot| self.planes.release(slot.id()));
        self.planes.compact();
    }

    /// Puts frames that are held at `places`, each in turn, or else changes nothing.
    pub fn put(&mut self, key: Key, frames: Frames, places: &[usize], held: &[Slot]) -> Result<()> {
        self.contents().array(key, frames, places)?;
        let planes = frames.planes();
        if held.len() != places.len() * planes {
            refuse!(Value, "{} planes are not {} frames", held.len(), places.len());
        }
        self.all_or_nothing(key, held.len(), |store, replaced| {
            let mut frames = places.iter().zip(held.chunks(planes));
            frames.try_for_each(|(place, slots)| store.set(key, place * planes, slots, replaced))
        })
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
        self.contents().array(key, frames, places)?;
        let (plane_len, planes) = (self.contents().plane_len, frames.planes());
        let (frame_len, count) = (planes * plane_len, pixels.len() / (planes * plane_len));
        if sources.len() != places.len() || sources.iter().any(|&source| source >= count) {
            refuse!(Value, "{count} frames are too few for what is to be written");
        }
        memory::keep_spare();
        let mut split = memory::room_for(if frames.is_planar() { 0 } else { frame_len })?;
        split.resize(split.capacity().min(frame_len), 0);
        // Each frame is packed once, however often it is repeated.
        let (mut packed, mut starts) =
            (memory::room_for(count * planes)?, memory::room_for(count)?);
        starts.resize(count, None);
        let mut writer = match self.writer.take() {
            Some(writer) => writer,
            None => Writer::new(self.backend, plane_len, self.hash)?,
        };

        let outcome = self.all_or_nothing(key, places.len() * planes, |store, replaced| {
            for (&place, &source) in places.iter().zip(sources) {
                let start = *starts[source].get_or_insert(packed.len());
                if start == packed.len() {
                    let mut frame = &pixels[source * frame_len..][..frame_len];
                    let mut scales = [0; MAX_CHANNELS];
                    if !frames.is_planar() {
                        frames.split(store.backend, frame, &mut split, &mut scales);
                        frame = &split;
                    }
                    let target = Target { key, frames, place, row };
                    writer.pack(&mut store.planes, target, frame, &scales, &mut packed)?;
                }
                store.set(key, place * planes, &packed[start..][..planes], replaced)?;
            }
            Ok(())
        });
        self.writer = Some(writer);
        self.let_go(packed);
        outcome
    }

    /// Runs `change`, which sets up to `count` slots, and undoes them if it fails.
    fn all_or_nothing(
        &mut self,
        key: Key,
        count: usize,
        change: impl FnOnce(&mut Self, &mut Vec<(usize, Slot)>) -> Result<()>,
    ) -> Result<()> {
        let mut replaced = memory::room_for(count)?;
        let outcome = change(self, &mut replaced);
        if outcome.is_err() {
            for (at, slot) in replaced.iter_mut().rev() {
                *slot = self.swap(key, *at, *slot).expect("its page has just been written");
            }
        }
        self.let_go(replaced.into_iter().map(|(_, slot)| slot));
        outcome
    }

    fn set(
        &mut self,
        key: Key,
        first: usize,
        slots: &[Slot],
        replaced: &mut Vec<(usize, Slot)>,
    ) -> Result<()> {
        for (at, &slot) in (first..).zip(slots) {
            // A slot that stays needs no page, so that restoring what a failed write left is safe.
            if self.contents().arrays[&key].slot(at)? != slot {
                replaced.push((at, self.swap(key, at, slot)?));
                self.planes.retain(slot.id());
            }
        }
        Ok(())
    }

    fn swap(&mut self, key: Key, at: usize, slot: Slot) -> Result<Slot> {
        let array = self.planes.contents.arrays.get_mut(&key).expect("it has been checked");
        let old = std::mem::replace(array.slots.edit(at)?, slot.0.to_le_bytes());
        Ok(Slot(u32::from_le_bytes(old)))
    }
}

/// Where a frame is to go.
#[derive(Clone, Copy)]
struct Target {
    key: Key,
    frames: Frames,
    place: usize,
    row: usize,
}

impl Target {
    /// A plane's slot in the frame that lies `back` places earlier, going round as a ring does.
    fn earlier(self, contents: &Contents, back: usize, plane: usize) -> Result<Slot> {
        let (array, planes) = (&contents.arrays[&self.key], self.frames.planes());
        let place = self.place.checked_sub(back).unwrap_or_else(|| {
            let count = array.len / planes;
            (self.place + count - back % count) % count
        });
        array.slot(place * planes + plane)
    }

    /// The planes that the next one after `own` may resemble: the same colour in the frame before,
    /// or the last two gray frames, as sprites flicker; and those a row and two `distances` earlier.
    fn neighbours(
        self,
        contents: &Contents,
        own: &[Slot],
        colour: bool,
        distances: [usize; 2],
    ) -> Result<[Id; 5]> {
        let (channels, plane) = (self.frames.channels, own.len());
        let earlier = |frames, plane| self.earlier(contents, frames, plane).map(Slot::id);
        let back = |steps: usize| {
            if steps <= plane % channels {
                return Ok(own[plane - steps].id());
            }
            let frames = (steps - plane % channels).div_ceil(channels);
            earlier(frames, plane + frames * channels - steps)
        };
        let [first, second] = if colour { [back(3)?, ZEROS] } else { [back(1)?, back(2)?] };
        let [row, one, other] = [self.row, distances[0], distances[1]]
            .map(|frames| if frames == 0 { Ok(ZEROS) } else { earlier(frames, plane) });
        Ok([first, second, row?, one?, other?])
    }
}

/// Turns the planes of a frame into slots.
struct Writer {
    backend: Backend,
    packer: Packer,
    colours: Colours,
    difference: Vec<u8>,
    /// If the last frame was a stack, by how many planes it had moved on from a row earlier.
    shift: Option<usize>,
}

impl Writer {
    fn new(backend: Backend, plane_len: usize, hash: fn(&[u8]) -> u32) -> Result<Self> {
        let (packer, colours) = (Packer::new(backend, plane_len, hash)?, Colours::new()?);
        Ok(Self { backend, packer, colours, difference: memory::zeros(plane_len)?, shift: None })
    }

    fn memory(&self) -> usize {
        self.packer.memory() + self.colours.memory() + self.difference.len()
    }

    /// Appends the frame's slots to `packed`, each as a user of its plane.
    fn pack(
        &mut self,
        planes: &mut Planes,
        target: Target,
        frame: &[u8],
        scales: &[u8],
        packed: &mut Vec<Slot>,
    ) -> Result<()> {
        let (channels, len, start) = (target.frames.channels, self.difference.len(), packed.len());
        let plane = |at: usize| &frame[at * len..][..len];
        let (mut colour, mut after_new) = (false, false);
        for at in 0..target.frames.planes() {
            let (channel, relative) = (at % channels, colour && at % 3 != 0);
            let mut pixels = plane(at);
            if relative {
                colours::subtract(self.backend, pixels, plane(at - at % 3), &mut self.difference);
                pixels = &self.difference;
            }
            // A stack's older planes are known before they are hashed.
            let mut found = None;
            if let Some(shift) = self.shift.filter(|shift| channel + shift < channels) {
                let id = target.earlier(&planes.contents, target.row, at + shift)?.id();
                found = self.packer.confirm(planes, pixels, id)?;
            }
            let hash = match found {
                Some(id) => self.packer.hash_of(planes, id),
                None => self.packer.hash(pixels),
            };
            if channels.is_multiple_of(3) && at % 3 == 0 {
                colour = match (found, self.shift) {
                    (Some(_), Some(3)) => {
                        target.earlier(&planes.contents, target.row, at + 4)?.is_relative()
                    }
                    _ => {
                        let second = self.packer.hash(plane(at + 1));
                        self.colours.recognise([hash, second], planes.with_hash(second).is_some())
                    }
                };
            }
            if found.is_none() {
                found = self.packer.find(planes, pixels, hash)?;
                if at == 0 {
                    let shift = if colour { 3 } else { 1 };
                    let is_stack = shift < channels
                        && found == Some(target.earlier(&planes.contents, target.row, shift)?.id());
                    self.shift = is_stack.then_some(shift);
                }
            }
            let id = match found {
                Some(id) => id,
                None => {
                    // A stack holds the frame before, unless all of it is new.
                    let search = if colour { channel < 3 } else { channel == 0 || after_new };
                    let distances =
                        if search { self.packer.similar.usual_distances } else { [0; 2] };
                    let neighbours =
                        target.neighbours(&planes.contents, &packed[start..], colour, distances)?;
                    let hints = Hints { neighbours, place: target.place, search, relative };
                    self.packer.add(planes, pixels, hash, hints)?
                }
            };
            after_new = found.is_none();
            packed.push(Slot::new(id, relative, scales[..channels].get(at).copied().unwrap_or(0)));
        }
        Ok(())
    }
}
