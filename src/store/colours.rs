//! Three colours change alike, so the second and third are held as their differences from the first.
//!
//! Three channels may also be a stack of gray frames, whose planes would then no longer be found
//! again. Only the pixels can tell: in a stack, the second plane of one write comes first in another.

use super::codec::Onto;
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
    backend.run(
        #[inline(always)]
        move || {
            for ((out, colour), first) in out.iter_mut().zip(colour).zip(first) {
                *out = colour.wrapping_sub(*first);
            }
        },
    )
}

/// `colour` less its `old` first colour, plus a `new` one. If there is either, that goes into `out`.
#[inline(always)]
pub fn rebase<'a>(
    backend: Backend,
    colour: &'a [u8],
    [old, new]: [Option<&[u8]>; 2],
    out: &mut [u8],
) -> Onto<'a> {
    match (old, new) {
        (None, None) => return Onto::Plane(colour),
        (None, Some(new)) => Onto::Plane(new).add(backend, colour, out),
        (Some(old), None) => subtract(backend, colour, old, out),
        (Some(old), Some(new)) => backend.run(
            #[inline(always)]
            move || {
                for (((out, colour), old), new) in out.iter_mut().zip(colour).zip(old).zip(new) {
                    *out = colour.wrapping_sub(*old).wrapping_add(*new);
                }
            },
        ),
    }
    Onto::Itself
}
