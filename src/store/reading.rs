//! A read in two parts: finding its patches, which is brief and needs the store, and applying them,
//! which needs only the blocks that they lie in. So no write waits for a read, or tears one.

use std::sync::Mutex;
use std::thread;

use super::blocks::{Block, damaged, require};
use super::codec::Decoder;
use super::colours;
use super::contents::{Contents, Id, Key, MAX_DEPTH, Slot, ZEROS, patch_of, record};
use super::memory::{self, LINE, Lines};
use super::samples::Frames;
use crate::error::{Result, refuse};
use crate::frame::MAX_CHANNELS;
use crate::simd::{Backend, prefetch};

/// In place of a step: the plane of zeros.
const NONE: u32 = u32::MAX;
/// How many planes later in a read a plane is still worth keeping for. Keys are kept for longer.
const NEAR: u32 = 12;
/// The most planes that a reader keeps.
const KEPT: usize = 12;
/// How many steps ahead a patch is fetched, and how many its first line, which has its length.
const AHEAD: [usize; 2] = [4, 12];
/// The CPU fetches the rest of a longer patch by itself.
const MOST_LINES_AHEAD: usize = 64;

/// A patch to apply.
struct Step {
    id: Id,
    slab: u32,
    offset: u32,
    base: u32,
    depth: u32,
    /// The last of the read's planes that is this one, or starts from it.
    wanted_until: u32,
}

/// Some frames, as they were when this was made.
pub struct Reading {
    backend: Backend,
    frames: Frames,
    plane_len: usize,
    slots: Vec<Slot>,
    /// For each slot, the step that gives its plane.
    ends: Vec<u32>,
    steps: Vec<Step>,
    /// They have been checked.
    slabs: Vec<Block>,
}

impl Reading {
    pub fn new(
        backend: Backend,
        contents: &Contents,
        key: Key,
        frames: Frames,
        places: &[usize],
    ) -> Result<Self> {
        // Looking all up first lets the cache misses overlap.
        let slots = contents.slots(key, frames, places)?;
        if slots.len() > NONE as usize / MAX_DEPTH {
            refuse!(Value, "{} frames are too many for one read", places.len());
        }
        let (mut ends, mut slabs) = (memory::room_for(slots.len())?, Vec::new());
        let mut steps: Vec<Step> = memory::room_for(2 * slots.len())?;
        // For some planes, their step, and the last plane of the read that met it.
        let mut met = [(NONE, 0); 256];
        let (mut route, mut last_slab) = (memory::room_for(MAX_DEPTH)?, None);
        for (now, slot) in (0..).zip(&slots) {
            if let Some(later) = slots.get(now as usize + 16) {
                contents.entries.prefetch(later.id() as usize);
            }
            let (mut id, mut base, mut depth) = (slot.id(), NONE, 0);
            while id != ZEROS {
                let (at, last_met) = &mut met[id as usize % 256];
                if let Some(step) = steps.get_mut(*at as usize).filter(|step| step.id == id) {
                    if step.base == NONE || now - *last_met <= NEAR {
                        step.wanted_until = now;
                    }
                    (base, depth, *last_met) = (*at, step.depth, now);
                    break;
                }
                require(route.len() < MAX_DEPTH, "a chain is too long")?;
                let entry = contents.entry(id)?;
                route.push((id, entry));
                id = entry.base;
            }
            while let Some((id, entry)) = route.pop() {
                if last_slab.replace(entry.slab) != Some(entry.slab) {
                    let slab = contents.slab(entry)?;
                    slab.bytes()?;
                    memory::push(&mut slabs, slab.clone())?;
                }
                depth += 1;
                require(depth as usize <= MAX_DEPTH, "a chain is too long")?;
                let (slab, offset) = (slabs.len() as u32 - 1, entry.offset);
                memory::push(
                    &mut steps,
                    Step { id, slab, offset, base, depth, wanted_until: now },
                )?;
                base = steps.len() as u32 - 1;
                met[id as usize % 256] = (base, now);
            }
            ends.push(base);
        }
        Ok(Self { backend, frames, plane_len: contents.plane_len, slots, ends, steps, slabs })
    }

    pub fn frame_bytes(&self) -> usize {
        self.frames.planes() * self.plane_len
    }

    /// Each thread needs its own.
    pub fn reader(&self) -> Result<Reader<'_>> {
        let mut slabs = memory::room_for(self.slabs.len())?;
        slabs.extend(self.slabs.iter().map(Block::unchecked));
        Ok(Reader {
            reading: self,
            slabs,
            decoder: Decoder::new(self.backend, self.plane_len)?,
            kept: memory::room_for(KEPT)?,
            planes: memory::zeros(if self.frames.is_planar() { 0 } else { self.frame_bytes() })?,
        })
    }
}

struct Kept {
    step: u32,
    last_used: u32,
    pixels: Lines,
}

pub struct Reader<'a> {
    reading: &'a Reading,
    slabs: Vec<&'a [u8]>,
    decoder: Decoder,
    kept: Vec<Kept>,
    planes: Vec<u8>,
}

impl Reader<'_> {
    /// Fills `out` with the frames from `first` on.
    pub fn read(&mut self, first: usize, out: &mut [u8]) -> Result<()> {
        let Reading { backend, frames, ref slots, .. } = *self.reading;
        for (index, out) in (first..).zip(out.chunks_exact_mut(self.reading.frame_bytes())) {
            let first = index * frames.planes();
            if frames.is_planar() {
                self.read_planes(first, out)?;
                continue;
            }
            let (mut planes, mut scales) = (std::mem::take(&mut self.planes), [0; MAX_CHANNELS]);
            let outcome = self.read_planes(first, &mut planes);
            self.planes = planes;
            outcome?;
            (0..frames.channels)
                .for_each(|channel| scales[channel] = slots[first + channel].scale());
            frames.join(backend, &self.planes, &scales, out);
        }
        Ok(())
    }

    fn read_planes(&mut self, first: usize, planes: &mut [u8]) -> Result<()> {
        let Reading { backend, plane_len: len, ref slots, ref ends, .. } = *self.reading;
        for at in 0..planes.len() / len {
            let (done, rest) = planes.split_at_mut(at * len);
            let (out, now) = (&mut rest[..len], first + at);
            let first_colour =
                (slots[now].is_relative() && at % 3 != 0).then(|| &done[(at - at % 3) * len..]);
            let pixels = match ends[now] {
                NONE => None,
                step => Some(self.produce(step, now as u32, out)?),
            };
            match (pixels.map(|place| &self.kept[place].pixels[..len]), first_colour) {
                (Some(pixels), Some(colour)) => colours::add(backend, pixels, colour, out),
                (Some(pixels), None) | (None, Some(pixels)) => out.copy_from_slice(&pixels[..len]),
                (None, None) => out.fill(0),
            }
        }
        Ok(())
    }

    /// Where the plane of a step is kept. A base that nothing else wants is patched where it lies.
    fn produce(&mut self, at: u32, now: u32, soon: &[u8]) -> Result<usize> {
        if let Some(place) = self.kept.iter().position(|kept| kept.step == at) {
            self.kept[place].last_used = now;
            return Ok(place);
        }
        let steps = &self.reading.steps;
        let step = &steps[at as usize];
        let place = if step.base == NONE {
            self.make_room(now, None)?
        } else {
            let base = self.produce(step.base, now, soon)?;
            if steps[step.base as usize].wanted_until > now {
                let place = self.make_room(now, Some(base))?;
                let [from, to] = self.kept.get_disjoint_mut([base, place]).expect("two places");
                to.pixels.copy_from_slice(&from.pixels);
                place
            } else {
                base
            }
        };
        self.fetch_ahead_of(at as usize);
        let patch = patch_of(step.id, self.slabs[step.slab as usize], step.offset)?;
        let kept = &mut self.kept[place];
        (kept.step, kept.last_used) = (NONE, now);
        let applied = self.decoder.apply(patch, &mut kept.pixels, step.base != NONE, soon);
        applied.ok_or_else(|| damaged("a patch does not fit its plane"))?;
        kept.step = at;
        Ok(place)
    }

    fn fetch_ahead_of(&self, at: usize) {
        let ahead = |steps: usize| {
            let step = self.reading.steps.get(at + steps)?;
            self.slabs[step.slab as usize].get(step.offset as usize..)
        };
        if let Some(rest) = ahead(AHEAD[1]) {
            prefetch(rest.as_ptr());
        }
        if let Some((_, patch)) = ahead(AHEAD[0]).and_then(|rest| record(rest, 0)) {
            let lines = patch[..patch.len() - LINE].chunks(LINE).take(MOST_LINES_AHEAD);
            lines.for_each(|line| prefetch(line.as_ptr()));
        }
    }

    fn make_room(&mut self, now: u32, spared: Option<usize>) -> Result<usize> {
        let is_done = |kept: &Kept| {
            self.reading.steps.get(kept.step as usize).is_none_or(|step| step.wanted_until < now)
        };
        let others = (0..self.kept.len()).filter(|&place| Some(place) != spared);
        // Of those that are done with, the latest is likeliest to be in the cache.
        let done = others.clone().filter(|&place| is_done(&self.kept[place]));
        if let Some(place) = done.max_by_key(|&place| self.kept[place].last_used) {
            return Ok(place);
        }
        if self.kept.len() == KEPT {
            return Ok(others.min_by_key(|&place| self.kept[place].last_used).expect("several"));
        }
        self.kept.push(Kept {
            step: NONE,
            last_used: now,
            pixels: Lines::new(self.reading.plane_len)?,
        });
        Ok(self.kept.len() - 1)
    }
}

/// Shares out `out`, which is items of `item_bytes`. `work` gets a part, and its first item's index.
pub fn in_threads(
    threads: usize,
    out: &mut [u8],
    item_bytes: usize,
    work: impl Fn(usize, &mut [u8]) -> Result<()> + Sync,
) -> Result<()> {
    if threads <= 1 || out.len() <= item_bytes {
        return work(0, out);
    }
    let items = (out.len() / item_bytes).div_ceil(threads);
    let parts = out.chunks_mut(items * item_bytes).enumerate();
    let (count, parts) = (parts.len(), Mutex::new(parts));
    let next = || parts.lock().ok()?.next();
    let run = || std::iter::from_fn(next).try_for_each(|(i, part)| work(i * items, part));
    thread::scope(|scope| {
        // If the system has no thread to give, the others do its part.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, run).ok();
        let helpers: Vec<_> = (1..count).filter_map(spawn).collect();
        let join = |helper: thread::ScopedJoinHandle<_>| helper.join().expect("no read panics");
        let own = run();
        helpers.into_iter().map(join).fold(own, Result::and)
    })
}
