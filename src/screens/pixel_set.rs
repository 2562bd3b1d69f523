//! A set of a screen's pixels that is quick to go through when it holds few.

use std::ops::Range;

use crate::simd::{Backend, Simd, dispatch};

/// The pixels in a block: as many as a mask has bits.
pub const BLOCK: usize = 64;

pub struct PixelSet {
    len: usize,
    /// One bit for each pixel.
    masks: Vec<u64>,
    /// One bit for each mask, set if it is not 0. Other masks are not kept up to date.
    occupied: Vec<u64>,
}

impl PixelSet {
    /// An empty set, for a screen of `len` pixels.
    pub fn new(len: usize) -> Self {
        let blocks = len.div_ceil(BLOCK);
        Self { len, masks: vec![0; blocks], occupied: vec![0; blocks.div_ceil(BLOCK)] }
    }

    pub fn clear(&mut self) {
        self.occupied.fill(0);
    }

    pub fn fill(&mut self) {
        set_first_bits(&mut self.masks, self.len);
        set_first_bits(&mut self.occupied, self.masks.len());
    }

    pub fn add(&mut self, other: &Self) {
        for (group, (ours, &theirs)) in self.occupied.iter_mut().zip(&other.occupied).enumerate() {
            for block in Bits::new(group, theirs) {
                let kept = self.masks[block] * (*ours >> (block % BLOCK) & 1);
                self.masks[block] = kept | other.masks[block];
            }
            *ours |= theirs;
        }
    }

    pub fn set_to_differences(&mut self, backend: Backend, screens: [&[u8]; 2]) {
        dispatch!(
            backend,
            simd => simd.run(
                #[inline(always)]
                || self.compare(screens, #[inline(always)] |a, b| vector_differences(simd, a, b)),
            ),
            portable => self.compare(screens, |a, b| if a == b { 0 } else { differences(a, b) }),
        );
    }

    #[inline(always)]
    fn compare(&mut self, [a, b]: [&[u8]; 2], mask_of: impl Fn(&[u8; BLOCK], &[u8; BLOCK]) -> u64) {
        let ((a, a_rest), (b, b_rest)) = (a.as_chunks(), b.as_chunks());
        self.clear();
        let groups = a.chunks(BLOCK).zip(b.chunks(BLOCK)).zip(self.masks.chunks_mut(BLOCK));
        for (((a, b), masks), occupied) in groups.zip(&mut self.occupied) {
            let mut found = 0;
            for (block, ((a, b), mask)) in a.iter().zip(b).zip(masks).enumerate() {
                *mask = mask_of(a, b);
                found |= u64::from(*mask != 0) << block;
            }
            *occupied = found;
        }
        if a_rest != b_rest {
            self.masks[a.len()] = differences(a_rest, b_rest);
            self.occupied[a.len() / BLOCK] |= 1 << (a.len() % BLOCK);
        }
    }

    /// Replaces each block's mask by what `keep` returns, given the block's start and pixels.
    #[inline(always)]
    pub fn narrow(&mut self, mut keep: impl FnMut(usize, Bits) -> u64) {
        for (group, occupied) in self.occupied.iter_mut().enumerate() {
            for block in Bits::new(group, *occupied) {
                self.masks[block] = keep(block * BLOCK, Bits::new(block, self.masks[block]));
                *occupied ^= u64::from(self.masks[block] == 0) << (block % BLOCK);
            }
        }
    }

    /// From the first pixel to the last, in each block that holds any.
    #[inline(always)]
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.blocks().map(|(start, Bits { left, .. })| {
            start + left.trailing_zeros() as usize..start + left.ilog2() as usize + 1
        })
    }

    /// Where each block that holds any pixels starts, and those pixels, in rising order.
    #[inline(always)]
    pub fn blocks(&self) -> impl Iterator<Item = (usize, Bits)> {
        let blocks = self.occupied.iter().enumerate().flat_map(|(at, &bits)| Bits::new(at, bits));
        blocks.map(|block| (block * BLOCK, Bits::new(block, self.masks[block])))
    }
}

/// The places of the set bits in one word of a longer row of bits.
pub struct Bits {
    first: usize,
    left: u64,
}

impl Bits {
    fn new(word: usize, bits: u64) -> Self {
        Self { first: word * BLOCK, left: bits }
    }
}

impl Iterator for Bits {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        (self.left != 0).then(|| {
            let bit = self.left.trailing_zeros() as usize;
            self.left &= self.left - 1;
            self.first + bit
        })
    }
}

fn set_first_bits(words: &mut [u64], count: usize) {
    words.fill(u64::MAX);
    if let Some(last) = words.last_mut() {
        *last >>= count.next_multiple_of(BLOCK) - count;
    }
}

fn differences(a: &[u8], b: &[u8]) -> u64 {
    a.iter().zip(b).enumerate().map(|(bit, (a, b))| u64::from(a != b) << bit).sum()
}

#[inline(always)]
fn vector_differences<S: Simd>(simd: S, a: &[u8; BLOCK], b: &[u8; BLOCK]) -> u64 {
    let mut equal = 0;
    for vector in 0..BLOCK / S::BYTES {
        let x = vector * S::BYTES;
        equal |= simd.equal_bytes(simd.load(&a[x..]), simd.load(&b[x..])) << x;
    }
    !equal
}
