//! Three colours change alike, so the second and third are held as their differences from the first.
//!
//! Three channels may also be a stack of gray frames, whose planes would then no longer be found
//! again. Only the pixels can tell: in a stack, the second plane of one write comes first in another.

use super::memory;
use crate::error::Result;
use crate::simd::Backend;

const REMEMBERED: usize = 1024;

pub struct Colours {
    /// The hashes of some planes that came second.
    seconds: Vec<u32>,
}

impl Colours {
    pub fn new() -> Result<Self> {
        Ok(Self { seconds: memory::zeros(REMEMBERED)? })
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.seconds)
    }

    /// Whether three planes, of which the first two have these hashes, seem to be colours.
    pub fn recognise(&mut self, [first, second]: [u32; 2], second_is_held: bool) -> bool {
        self.seconds[second as usize % REMEMBERED] = second;
        !second_is_held && self.seconds[first as usize % REMEMBERED] != first
    }
}

pub fn subtract(backend: Backend, colour: &[u8], first: &[u8], out: &mut [u8]) {
    combine(backend, colour, first, out, u8::wrapping_sub);
}

pub fn add(backend: Backend, difference: &[u8], first: &[u8], out: &mut [u8]) {
    combine(backend, difference, first, out, u8::wrapping_add);
}

#[inline(always)]
fn combine(backend: Backend, a: &[u8], b: &[u8], out: &mut [u8], op: impl Fn(u8, u8) -> u8) {
    backend.run(
        #[inline(always)]
        || {
            for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
                *out = op(a, b);
            }
        },
    )
}
