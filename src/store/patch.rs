//! How one plane differs from another: runs of up to 16 new bytes.
//!
//! A patch is the bytes of all its runs, then a little-endian u16 for each run: 16 times the count
//! of unchanged bytes before it, plus its length less one. Saved arrays hold patches as they are.

use crate::error::Result;
use crate::simd::{Backend, Simd, dispatch};

use super::memory;

const LONGEST_RUN: usize = 16;
const LONGEST_SKIP: usize = 4095;
/// The bits that one unaligned load from a bitmap is sure to bring.
const WINDOW_BITS: usize = 56;

/// For each length less one, a mask of that many bytes.
static MASKS: [u128; LONGEST_RUN] = {
    let (mut masks, mut i) = ([0; LONGEST_RUN], 0);
    while i < LONGEST_RUN {
        masks[i] = u128::MAX >> (8 * (LONGEST_RUN - 1 - i));
        i += 1;
    }
    masks
};

#[derive(Clone, Copy)]
pub struct Patch<'a> {
    pub bytes: &'a [u8],
    pub runs: usize,
}

impl Patch<'_> {
    /// Each run's distance from the end of the one before, and its length.
    #[inline(always)]
    fn spans(self) -> impl Iterator<Item = (usize, usize)> {
        let headers = self.bytes[self.bytes.len() - 2 * self.runs..].as_chunks().0;
        let headers = headers.iter().map(|&header| usize::from(u16::from_le_bytes(header)));
        headers.map(|header| (header / LONGEST_RUN, header % LONGEST_RUN + 1))
    }

    /// Whether this is a whole patch, and stays inside a plane of `len` bytes.
    pub fn fits(self, len: usize) -> bool {
        if self.runs > self.bytes.len() / 2 {
            return false;
        }
        let (skipped, new) = self.spans().fold((0, 0), |sum, run| (sum.0 + run.0, sum.1 + run.1));
        new + 2 * self.runs == self.bytes.len() && skipped + new <= len
    }

    /// Panics unless the patch [`fits`](Self::fits).
    pub fn apply(self, plane: &mut [u8]) {
        let (mut to, mut from) = (0, 0);
        for (skip, len) in self.spans() {
            to += skip;
            // Blending 16 bytes costs less than a branch on the length. As integers, since the
            // compiler takes an array apart byte by byte.
            match (plane[to..].first_chunk_mut(), self.bytes[from..].first_chunk()) {
                (Some(out), Some(&new)) => {
                    let (old, new) = (u128::from_le_bytes(*out), u128::from_le_bytes(new));
                    *out = (old ^ (old ^ new) & MASKS[len - 1]).to_le_bytes();
                }
                _ => plane[to..to + len].copy_from_slice(&self.bytes[from..from + len]),
            }
            to += len;
            from += len;
        }
    }
}

/// Where two planes differ.
pub struct Difference {
    /// A bit for each byte, and enough zeros after them to load a word anywhere.
    bits: Vec<u8>,
    pub count: usize,
}

impl Difference {
    pub fn new(plane_len: usize) -> Result<Self> {
        Ok(Self { bits: memory::zeros(plane_len / 8 + 16)?, count: 0 })
    }

    pub fn find(&mut self, backend: Backend, old: &[u8], new: &[u8]) {
        let bits = self.bits.as_chunks_mut().0;
        self.count = dispatch!(
            backend.narrow(),
            simd => simd.run(#[inline(always)] || mark(old, new, bits, #[inline(always)] |a, b| unequal_vectors(simd, a, b))),
            portable => mark(old, new, bits, |a, b| unequal(a, b)),
        );
    }

    /// Drafts the patch that gives `new`, unless that takes more than `limit` bytes.
    pub fn encode(&self, new: &[u8], limit: usize, draft: &mut Draft) -> bool {
        if self.count > limit {
            return false;
        }
        let Draft { bytes, headers, len, runs } = draft;
        let (mut at, mut end, mut filled, mut count) = (0, 0, 0, 0);
        while at < new.len() {
            let ahead = self.bits_from(at);
            if ahead == 0 {
                at += WINDOW_BITS;
                continue;
            }
            at = (at + ahead.trailing_zeros() as usize).min(end + LONGEST_SKIP);
            // A run goes on over one or two unchanged bytes, which cost no more than a header.
            let same = !(self.bits_from(at) & ((1 << LONGEST_RUN) - 1));
            let run = ((same & same >> 1 & same >> 2).trailing_zeros() as usize).max(1);
            if filled + run + 2 * (count + 1) > limit {
                return false;
            }
            match new.get(at..at + LONGEST_RUN) {
                Some(wide) => bytes[filled..filled + LONGEST_RUN].copy_from_slice(wide),
                None => bytes[filled..filled + run].copy_from_slice(&new[at..at + run]),
            }
            headers[count] = (((at - end) * LONGEST_RUN + run - 1) as u16).to_le_bytes();
            (at, end, filled, count) = (at + run, at + run, filled + run, count + 1);
        }
        (*len, *runs) = (filled + 2 * count, count);
        bytes[filled..*len].copy_from_slice(headers[..count].as_flattened());
        true
    }

    #[inline(always)]
    fn bits_from(&self, at: usize) -> u64 {
        let word = self.bits[at / 8..].first_chunk().expect("the bitmap is padded");
        u64::from_le_bytes(*word) >> (at % 8)
    }

    pub fn memory(&self) -> usize {
        self.bits.len()
    }
}

/// Room to write a patch that is no larger than its plane.
pub struct Draft {
    bytes: Vec<u8>,
    headers: Vec<[u8; 2]>,
    len: usize,
    runs: usize,
}

impl Draft {
    pub fn new(plane_len: usize) -> Result<Self> {
        let bytes = memory::zeros(plane_len + LONGEST_RUN)?;
        Ok(Self { bytes, headers: memory::zeros(plane_len / 3)?, len: 0, runs: 0 })
    }

    pub fn patch(&self) -> Patch<'_> {
        Patch { bytes: &self.bytes[..self.len], runs: self.runs }
    }

    pub fn memory(&self) -> usize {
        self.bytes.len() + 2 * self.headers.len()
    }
}

/// Sets a bit for each byte that differs, and counts them.
#[inline(always)]
fn mark(
    old: &[u8],
    new: &[u8],
    bits: &mut [[u8; 8]],
    compare: impl Fn(&[u8; 64], &[u8; 64]) -> u64,
) -> usize {
    let ((old, old_tail), (new, new_tail)) = (old.as_chunks(), new.as_chunks());
    let tail = unequal(old_tail, new_tail);
    bits[new.len()] = tail.to_le_bytes();
    let mut count = tail.count_ones() as usize;
    for ((old, new), bits) in old.iter().zip(new).zip(bits) {
        let word = compare(old, new);
        *bits = word.to_le_bytes();
        count += word.count_ones() as usize;
    }
    count
}

#[inline(always)]
fn unequal(a: &[u8], b: &[u8]) -> u64 {
    if a == b {
        return 0;
    }
    a.iter().zip(b).enumerate().fold(0, |word, (i, (a, b))| word | u64::from(a != b) << i)
}

#[inline(always)]
fn unequal_vectors<S: Simd>(simd: S, a: &[u8; 64], b: &[u8; 64]) -> u64 {
    let mut equal = 0;
    for x in (0..64).step_by(S::BYTES) {
        equal |= simd.equal_bytes(simd.load(&a[x..]), simd.load(&b[x..])) << x;
    }
    !equal
}
