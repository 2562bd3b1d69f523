//! A read in two parts: finding its patches, which is brief and needs the store, and applying them,
//! which needs only the blocks that they lie in. So no write waits for a read, or tears one.

use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use super::blocks::{Block, require};
use super::codec::{Decoder, Onto};
use super::colours;
use super::contents::{Contents, Id, Key, MAX_DEPTH, Slot, ZEROS, patch_of, record};
use super::memory;
use super::samples::Frames;
use crate::error::{Result, refuse};
use crate::frame::MAX_CHANNELS;
use crate::simd::{Backend, LINE, prefetch};

/// In place of one of the read's planes: the plane of zeros.
const NONE: u32 = u32::MAX;
/// How many steps ahead a whole patch is fetched, and how many its first lines.
const AHEAD: [usize; 2] = [2, 12];
const LINES_AHEAD: usize = 4;

/// A patch to apply.
#[derive(Clone, Copy)]
struct Step {
    id: Id,
    slab: u32,
    offset: u32,
}

/// How to make one of the read's planes: from an earlier one, by some steps.
struct Recipe {
    from: u32,
    steps: Range<u32>,
    /// How many planes back its first colour is, or 0 if none is added.
    colour_back: u8,
    /// The patches that lead to it from zeros.
    depth: u8,
}

/// Some frames, as they were when this was made.
pub struct Reading {
    backend: Backend,
    frames: Frames,
    plane_len: usize,
    slots: Vec<Slot>,
    recipes: Vec<Recipe>,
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
        let mut recipes: Vec<Recipe> = memory::room_for(slots.len())?;
        let (mut steps, mut slabs) = (memory::room_for(3 * slots.len())?, Vec::new());
        // Some of the planes so far, and where they are in the read.
        let (mut made, mut last_slab) = ([(ZEROS, NONE); 256], None);
        for (now, (slot, at)) in slots.iter().zip((0..frames.planes()).cycle()).enumerate() {
            if let Some(later) = slots.get(now + 16) {
                contents.entries.prefetch(later.id() as usize);
            }
            let (mut id, first) = (slot.id(), steps.len());
            while id != ZEROS && made[id as usize % 256].0 != id {
                require(steps.len() - first < MAX_DEPTH, "a chain is too long")?;
                let entry = contents.entry(id)?;
                if last_slab.replace(entry.slab) != Some(entry.slab) {
                    let slab = contents.slab(entry)?;
                    slab.bytes()?;
                    memory::push(&mut slabs, slab.clone())?;
                }
                let slab = slabs.len() as u32 - 1;
                memory::push(&mut steps, Step { id, slab, offset: entry.offset })?;
                id = entry.base;
            }
            steps[first..].reverse();
            let from = if id == ZEROS { NONE } else { made[id as usize % 256].1 };
            let own = (steps.len() - first) as u8;
            let depth = own + recipes.get(from as usize).map_or(0, |recipe| recipe.depth);
            require(usize::from(depth) <= MAX_DEPTH, "a chain is too long")?;
            if own > 0 {
                made[slot.id() as usize % 256] = (slot.id(), now as u32);
            }
            let colour_back = if slot.is_relative() { (at % 3) as u8 } else { 0 };
            recipes.push(Recipe {
                from,
                steps: first as u32..steps.len() as u32,
                colour_back,
                depth,
            });
        }
        Ok(Self { backend, frames, plane_len: contents.plane_len, slots, recipes, steps, slabs })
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
            decoder: Decoder::new(self.backend),
            planes: memory::zeros(if self.frames.is_planar() { 0 } else { self.frame_bytes() })?,
        })
    }
}

pub struct Reader<'a> {
    reading: &'a Reading,
    slabs: Vec<&'a [u8]>,
    decoder: Decoder,
    planes: Vec<u8>,
}

impl<'a> Reader<'a> {
    /// Fills `out` with the frames from `first` on.
    pub fn read(&mut self, first: usize, out: &mut [u8]) -> Result<()> {
        let Reading { backend, frames, ref slots, .. } = *self.reading;
        if frames.is_planar() {
            return self.read_planes(first * frames.planes(), out);
        }
        for (index, out) in (first..).zip(out.chunks_exact_mut(self.reading.frame_bytes())) {
            let first = index * frames.planes();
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

    /// Each plane is made where it is to lie, and starts from an earlier one there if it can.
    fn read_planes(&mut self, first: usize, planes: &mut [u8]) -> Result<()> {
        let len = self.reading.plane_len;
        for at in 0..planes.len() / len {
            let (planes, rest) = planes.split_at_mut(at * len);
            let (done, out) = (Done { reading: self.reading, first, planes }, &mut rest[..len]);
            self.make(first + at, done, done.first_colour(first + at), out)?.write(out);
        }
        Ok(())
    }

    /// Makes a plane of the read, with `colour` added. The last copy may be left to the caller.
    fn make<'d>(
        &mut self,
        plane: usize,
        done: Done<'d>,
        colour: Option<&'d [u8]>,
        out: &mut [u8],
    ) -> Result<Onto<'d>> {
        let Reading { backend, ref recipes, ref steps, .. } = *self.reading;
        let (recipe, from) = (&recipes[plane], recipes[plane].from as usize);
        let mut onto = if recipe.from == NONE {
            colour.map_or(Onto::Zeros, Onto::Plane)
        } else if from < done.first {
            self.make(from, done, colour, out)?
        } else {
            colours::rebase(backend, done.plane(from), [done.first_colour(from), colour], out)
        };
        for at in recipe.steps.clone().map(|at| at as usize) {
            let Step { id, slab, offset } = steps[at];
            let patch = patch_of(id, self.slabs[slab as usize], offset)?;
            let soon = self.fetch_ahead_of(at);
            self.decoder.apply(patch, onto, out, soon)?;
            onto = Onto::Itself;
        }
        Ok(onto)
    }

    /// Fetches the start of a later patch, and gives a nearer one, for a long pass to fetch.
    #[inline(always)]
    fn fetch_ahead_of(&self, at: usize) -> &'a [u8] {
        let [near, far] = AHEAD.map(|ahead| {
            let step = self.reading.steps.get(at + ahead)?;
            self.slabs[step.slab as usize].get(step.offset as usize..)
        });
        if let Some(far) = far {
            (0..LINES_AHEAD).for_each(|line| prefetch(far.as_ptr().wrapping_add(line * LINE)));
        }
        near.and_then(|near| record(near, 0)).map_or(&[], |(_, patch)| patch)
    }
}

/// The planes of a read that are at hand: those from number `first` on.
#[derive(Clone, Copy)]
struct Done<'a> {
    reading: &'a Reading,
    first: usize,
    planes: &'a [u8],
}

impl<'a> Done<'a> {
    fn plane(self, plane: usize) -> &'a [u8] {
        let len = self.reading.plane_len;
        &self.planes[(plane - self.first) * len..][..len]
    }

    fn first_colour(self, plane: usize) -> Option<&'a [u8]> {
        let back = usize::from(self.reading.recipes[plane].colour_back);
        (back > 0).then(|| self.plane(plane - back))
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
