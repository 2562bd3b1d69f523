//! Choosing how to hold a new plane. Nothing here binds the stored form, so all may be tuned.
//!
//! A plane is a patch on the likest of its neighbours, as a rule the frame before. That makes a
//! chain, which a read must follow, so chains are cut short: the next plane is then a patch on the
//! plane at the chain's start, its key, or becomes a key itself. A key is a patch on zeros, in which
//! each byte is guessed to be the one before it.

use super::codec::{self, Difference, Encoder, SLACK};
use super::contents::{Id, ZEROS};
use super::memory::Lines;
use super::planes::Planes;
use super::shelf::Shelf;
use super::similar::{self, Similar};
use crate::error::Result;
use crate::simd::Backend;

/// The most patches on a key that a read follows.
const LONGEST_CHAIN: usize = 10;
/// A chain is also cut once its patches take this many cycles for each 100 pixels.
const MOST_EFFORT: usize = 60;

/// Where to look for a new plane's base.
#[derive(Clone, Copy)]
pub struct Hints {
    pub neighbours: [Id; 3],
    /// Whether to look among the last new planes too.
    pub search: bool,
    /// Whether the plane is a difference of colours.
    pub relative: bool,
}

pub struct Packer {
    backend: Backend,
    len: usize,
    hash: fn(&[u8]) -> u32,
    hash_of_zeros: u32,
    pub shelf: Shelf,
    similar: Similar,
    encoder: Encoder,
    best: Difference,
    trial: Difference,
    new: Lines,
    guess: Lines,
}

impl Packer {
    pub fn new(backend: Backend, len: usize, hash: fn(&[u8]) -> u32) -> Result<Self> {
        let new = Lines::new(len)?;
        Ok(Self {
            backend,
            len,
            hash,
            hash_of_zeros: hash(&new[..len]),
            shelf: Shelf::new(backend, len)?,
            similar: Similar::default(),
            encoder: Encoder::new(backend, len)?,
            best: Difference::new(len)?,
            trial: Difference::new(len)?,
            new,
            guess: Lines::new(len)?,
        })
    }

    pub fn memory(&self) -> usize {
        let own = 2 * (self.best.memory() + self.new.len());
        own + self.shelf.memory() + self.similar.memory() + self.encoder.memory()
    }

    pub fn hash(&self, pixels: &[u8]) -> u32 {
        (self.hash)(pixels)
    }

    /// The plane that has these pixels, with one more user. The hash only proposes; the bytes decide.
    pub fn find(&mut self, planes: &mut Planes, pixels: &[u8], hash: u32) -> Result<Option<Id>> {
        let zeros = (hash == self.hash_of_zeros).then_some(ZEROS);
        for id in zeros.into_iter().chain(planes.with_hash(hash)) {
            if let Some(id) = self.confirm(planes, pixels, id)? {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    /// A plane that is in use, with one more user, if it has these pixels.
    pub fn confirm(&mut self, planes: &mut Planes, pixels: &[u8], id: Id) -> Result<Option<Id>> {
        let is_same = self.shelf.show(planes, id)?[..self.len] == *pixels;
        Ok(is_same.then_some(id).inspect(|&id| planes.retain(id)))
    }

    pub fn hash_of(&self, planes: &Planes, id: Id) -> u32 {
        if id == ZEROS { self.hash_of_zeros } else { planes.entry(id).hash }
    }

    /// Adds a plane, which has one user.
    pub fn add(
        &mut self,
        planes: &mut Planes,
        pixels: &[u8],
        hash: u32,
        hints: Hints,
    ) -> Result<Id> {
        self.load(pixels);
        let mut candidates = [ZEROS; 4];
        candidates[1..].copy_from_slice(&hints.neighbours);
        let sketch = hints.search.then(|| similar::sketch(self.backend, &self.new, hints.relative));
        if let Some(sketch) = &sketch {
            self.similar.make_room()?;
            candidates[0] = self.similar.nearest(self.backend, sketch);
        }
        let base = self.choose_base(planes, hash, &candidates)?;
        let id = self.insert(planes, hash, base)?;
        if let Some(sketch) = sketch {
            self.similar.remember(id, sketch);
        }
        Ok(id)
    }

    /// As [`Self::add`], on a given base.
    pub fn add_on(&mut self, planes: &mut Planes, pixels: &[u8], base: Id) -> Result<Id> {
        self.load(pixels);
        self.best.find(self.backend, self.shelf.show(planes, base)?, &self.new);
        self.insert(planes, self.hash(pixels), base)
    }

    fn load(&mut self, pixels: &[u8]) {
        self.new[..self.len].copy_from_slice(pixels);
        self.new[self.len..].fill(0);
    }

    /// Leaves in `best` how the new plane differs from its base.
    fn choose_base(&mut self, planes: &Planes, hash: u32, candidates: &[Id]) -> Result<Id> {
        let mut near = ZEROS;
        self.best.count = usize::MAX;
        for (i, &other) in candidates.iter().enumerate() {
            let is_fresh = other != ZEROS && !candidates[..i].contains(&other);
            if is_fresh && planes.is_used(other) && self.is_nearer(planes, other, 0)? {
                near = other;
            }
        }
        let Some(key) = planes.lineage(near).last() else { return self.start_chain(planes) };

        let (step, mut depth, mut effort) = (self.best.count, 0, 0);
        for patch in planes.lineage(near).take_while(|&id| id != key).map(|id| planes.patch(id)) {
            (depth, effort) =
                (depth + 1, effort + codec::effort(patch[0], patch.len() - SLACK, self.len));
        }
        let must_cut = depth >= LONGEST_CHAIN || effort > self.len * MOST_EFFORT / 100;
        if key != near && self.is_nearer(planes, key, if must_cut { usize::MAX } else { 0 })? {
            near = key;
        }

        let drift = self.best.count.saturating_sub(2 * step);
        if drift > 0 || self.best.count > self.len / 32 {
            let as_key = self.guess_from_left(planes, ZEROS)?;
            // A key that has drifted costs extra at each cut. Renewing it with odds that follow
            // that cost balances what is spent on new keys and on old ones, and keeps no count.
            // A key is also the quickest to read, so it may be somewhat larger.
            if as_key <= self.best.count + self.best.count / 8 || hash as usize % as_key < 2 * drift
            {
                return self.start_chain(planes);
            }
        }
        Ok(near)
    }

    fn start_chain(&mut self, planes: &Planes) -> Result<Id> {
        self.is_nearer(planes, ZEROS, usize::MAX).map(|_| ZEROS)
    }

    /// Takes `base` as the best so far, unless it differs in over `slack` more bytes.
    fn is_nearer(&mut self, planes: &Planes, base: Id, slack: usize) -> Result<bool> {
        self.trial.find(self.backend, self.shelf.show(planes, base)?, &self.new);
        let nearer = self.trial.count <= self.best.count.saturating_add(slack);
        if nearer {
            std::mem::swap(&mut self.best, &mut self.trial);
        }
        Ok(nearer)
    }

    /// Guesses that each byte differs from `base` as the one before it does, and counts the misses.
    fn guess_from_left(&mut self, planes: &Planes, base: Id) -> Result<usize> {
        let (base, new, guess) = (self.shelf.show(planes, base)?, &*self.new, &mut *self.guess);
        guess[0] = base[0];
        self.backend.run(
            #[inline(always)]
            || {
                let steps = new.iter().zip(base).map(|(new, old)| new.wrapping_sub(*old));
                for ((guess, old), step) in guess[1..].iter_mut().zip(&base[1..]).zip(steps) {
                    *guess = old.wrapping_add(step);
                }
            },
        );
        self.trial.find(self.backend, &self.guess, &self.new);
        Ok(self.trial.count)
    }

    fn insert(&mut self, planes: &mut Planes, hash: u32, mut base: Id) -> Result<Id> {
        // Sums take longer to read, so on a base they must spare an eighth of the addends. Those of
        // a key are smaller than its pixels, even where they are as many.
        let plain = self.best.count;
        let most = if base == ZEROS { plain + plain / 8 } else { plain - plain / 8 };
        if plain > self.len / 16 && self.guess_from_left(planes, base)? < most {
            self.encoder.encode(&self.trial, &self.guess, &self.new, true);
        } else {
            self.encoder.encode(&self.best, self.shelf.show(planes, base)?, &self.new, false);
        }
        if self.encoder.patch().len() > self.len * 7 / 8 {
            self.encoder.whole(&self.new);
            base = ZEROS;
        }
        let id = planes.insert(hash, base, self.encoder.patch())?;
        self.shelf.put(id, &mut self.new);
        Ok(id)
    }
}
