//! Choosing how to hold a new plane. Nothing here binds the stored form, so all may be tuned.
//!
//! A plane is a patch on the likest of its neighbours, as a rule the frame before. That makes a
//! chain, which a read must follow, so chains are cut short: the next plane is then a patch on the
//! whole plane at the chain's start, its key, or becomes a key itself.

use super::patch::{Difference, Draft};
use super::planes::{Form, Id, Planes};
use crate::error::Result;
use crate::simd::Backend;

/// The most patches that a read follows. A chain also stops at the bytes of one plane.
const LONGEST_CHAIN: usize = 12;

pub struct Packer {
    backend: Backend,
    best: Difference,
    trial: Difference,
    draft: Draft,
}

impl Packer {
    pub fn new(backend: Backend, len: usize) -> Result<Self> {
        let (best, trial) = (Difference::new(len)?, Difference::new(len)?);
        Ok(Self { backend, best, trial, draft: Draft::new(len)? })
    }

    pub fn memory(&self) -> usize {
        self.best.memory() + self.trial.memory() + self.draft.memory()
    }

    /// `neighbours`, of which there is at least one, are planes that `pixels` may resemble.
    pub fn pack<'a>(
        &'a mut self,
        planes: &mut Planes,
        pixels: &'a [u8],
        hash: u32,
        neighbours: &[Id],
    ) -> Form<'a> {
        let len = pixels.len();
        let mut near = neighbours[0];
        self.best.find(self.backend, planes.show(near), pixels);
        for (i, &other) in neighbours.iter().enumerate().skip(1) {
            if !neighbours[..i].contains(&other) && self.is_nearer(planes.show(other), pixels, 0) {
                near = other;
            }
        }

        let step = self.best.count;
        let (mut key, mut depth, mut chain_bytes) = (near, 0, 0);
        while let Form::Patched(base, patch) = planes.form(key) {
            (key, depth, chain_bytes) = (base, depth + 1, chain_bytes + patch.bytes.len());
        }
        let must_cut = depth >= LONGEST_CHAIN || chain_bytes + step > len;
        let slack = if must_cut { len } else { 0 };
        if key != near && self.is_nearer(planes.show(key), pixels, slack) {
            near = key;
            // A key that has drifted costs extra at each cut. Renewing it with odds that follow
            // that cost balances what is spent on new keys and on old ones, and keeps no count.
            let drift = self.best.count.saturating_sub(2 * step);
            if (hash as usize) % len < 2 * drift {
                return Form::Whole(pixels);
            }
        }
        if self.best.encode(pixels, len * 7 / 8, &mut self.draft) {
            Form::Patched(near, self.draft.patch())
        } else {
            Form::Whole(pixels)
        }
    }

    /// Takes `base` as the best so far, unless it differs in over `slack` more bytes.
    fn is_nearer(&mut self, base: &[u8], pixels: &[u8], slack: usize) -> bool {
        self.trial.find(self.backend, base, pixels);
        let nearer = self.trial.count <= self.best.count + slack;
        if nearer {
            std::mem::swap(&mut self.best, &mut self.trial);
        }
        nearer
    }
}
