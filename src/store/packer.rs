//! Choosing how to hold a new plane. Nothing here binds the stored form, so all may be tuned.
//!
//! A plane is a patch on the likest of its neighbours, as a rule the frame before. That makes a
//! chain, which a read must follow, so chains are cut short: the next plane is then a patch on the
//! plane at the chain's start, its key, or becomes a key itself.
//!
//! Where much changes, keys are many, so each is packed: it is a patch on zeros, in which each byte
//! is guessed to be the one beside it. In a calm scene they are few, and unpacking one would be a
//! third of each read, so they are held whole.

use super::codec::{self, Difference, Encoder, SLACK};
use super::contents::{Id, ZEROS};
use super::memory::Lines;
use super::planes::Planes;
use super::shelf::Shelf;
use super::similar::{self, Similar};
use crate::error::Result;
use crate::simd::Backend;

/// The most patches on a key that a read follows.
const LONGEST_CHAIN: usize = 9;
/// A chain is also cut once its patches take this many cycles for each 100 pixels.
const MOST_EFFORT: usize = 60;
/// A scene is calm if fewer than one pixel in so many changes in a step.
const CALM: usize = 16;
/// In a calm scene, one cut in so many unpacks its key. So only a key that lasts costs its raw size.
const CUTS_PER_UNPACKING: u32 = 6;

/// Where to look for a new plane's base.
#[derive(Clone, Copy)]
pub struct Hints {
    pub neighbours: [Id; 5],
    pub place: usize,
    /// Whether to look among the last new planes too.
    pub search: bool,
    /// Whether the plane is a difference of colours.
    pub relative: bool,
}

#[derive(Clone, Copy)]
enum Form {
    Whole,
    /// A patch on this plane, from which the new one differs as `best` says.
    On(Id),
}

pub struct Packer {
    backend: Backend,
    len: usize,
    hash: fn(&[u8]) -> u32,
    hash_of_zeros: u32,
    pub shelf: Shelf,
    pub similar: Similar,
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
        let mut candidates = [ZEROS; 6];
        candidates[1..].copy_from_slice(&hints.neighbours);
        let sketch = hints.search.then(|| similar::sketch(self.backend, &self.new, hints.relative));
        if let Some(sketch) = &sketch {
            self.similar.make_room()?;
            candidates[0] = self.similar.nearest(self.backend, sketch, hints.place);
        }
        let form = self.choose_form(planes, hash, &candidates)?;
        let id = self.insert(planes, hash, form)?;
        if let Some(sketch) = sketch {
            self.similar.remember((id, hints.place), sketch);
        }
        Ok(id)
    }

    /// As [`Self::add`], on a given base.
    pub fn add_on(&mut self, planes: &mut Planes, pixels: &[u8], base: Id) -> Result<Id> {
        self.load(pixels);
        self.best.find(self.backend, self.shelf.show(planes, base)?, &self.new);
        self.insert(planes, self.hash(pixels), Form::On(base))
    }

    fn load(&mut self, pixels: &[u8]) {
        self.new[..self.len].copy_from_slice(pixels);
    }

    fn choose_form(&mut self, planes: &mut Planes, hash: u32, candidates: &[Id]) -> Result<Form> {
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

        // A key that has drifted costs extra at each cut. Renewing it with odds that follow that
        // cost balances what is spent on new keys and on old ones, and keeps no count.
        let drift = self.best.count.saturating_sub(2 * step);
        if depth > 0 && step < self.len / CALM {
            if must_cut && self.is_nearer(planes, ZEROS, 0)? {
                return Ok(Form::On(ZEROS));
            }
            if hash as usize % self.len < drift {
                return Ok(Form::Whole);
            }
            let is_packed = codec::has_masks(planes.patch(key)[0]);
            if must_cut && is_packed && (hash >> 16).is_multiple_of(CUTS_PER_UNPACKING) {
                self.encoder.whole(self.shelf.show(planes, key)?);
                planes.rewrite(key, self.encoder.patch())?;
            }
        } else if drift > 0 || self.best.count > self.len / 32 {
            // A key is the quickest to read, so it may be somewhat larger.
            let as_key = self.guess_from_right(planes, ZEROS)? + 1;
            if as_key <= self.best.count + self.best.count / 8 || hash as usize % as_key < 2 * drift
            {
                return self.start_chain(planes);
            }
        }
        Ok(Form::On(near))
    }

    fn start_chain(&mut self, planes: &Planes) -> Result<Form> {
        self.is_nearer(planes, ZEROS, usize::MAX).map(|_| Form::On(ZEROS))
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

    /// Guesses that each byte differs from `base` as the one after it does, and counts the misses.
    fn guess_from_right(&mut self, planes: &Planes, base: Id) -> Result<usize> {
        let (base, new, guess) = (self.shelf.show(planes, base)?, &*self.new, &mut *self.guess);
        guess[new.len() - 1] = new[new.len() - 1];
        self.backend.run(
            #[inline(always)]
            || {
                let steps =
                    new[1..].iter().zip(&base[1..]).map(|(new, old)| new.wrapping_sub(*old));
                for ((guess, old), step) in guess.iter_mut().zip(base).zip(steps) {
                    *guess = old.wrapping_add(step);
                }
            },
        );
        self.trial.find(self.backend, &self.guess, &self.new);
        Ok(self.trial.count)
    }

    fn insert(&mut self, planes: &mut Planes, hash: u32, form: Form) -> Result<Id> {
        let base = match form {
            Form::On(base) if self.encode(planes, base)? <= self.len * 7 / 8 => base,
            _ => {
                self.encoder.whole(&self.new);
                ZEROS
            }
        };
        let id = planes.insert(hash, base, self.encoder.patch())?;
        self.shelf.put(id, &mut self.new);
        Ok(id)
    }

    /// Writes the patch on `base`, and gives its length.
    fn encode(&mut self, planes: &Planes, base: Id) -> Result<usize> {
        // Sums take longer to read, so on a base they must spare an eighth of the addends. Those of
        // a key are smaller than its pixels, even where they are as many.
        let plain = self.best.count;
        let most = if base == ZEROS { plain + plain / 8 } else { plain - plain / 8 };
        let is_summed = plain > self.len / 8 && self.guess_from_right(planes, base)? < most;
        let (old, new) = (self.shelf.show(planes, base)?, &*self.new);
        if is_summed {
            self.encoder.masked(&self.trial, new, &self.guess, Some(new[0].wrapping_sub(old[0])));
        } else if !self.encoder.try_runs(&self.best, old, new) {
            self.encoder.masked(&self.best, old, new, None);
        }
        Ok(self.encoder.patch().len())
    }
}
