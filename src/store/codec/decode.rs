//! Applying a patch. Whatever its bytes are, that gives some plane or `None`.

use super::kernels::{add_listed, add_masked, look_up, running_sums};
use super::{LINE, SLACK, form};
use crate::error::Result;
use crate::simd::Backend;
use crate::store::memory::Lines;

pub struct Decoder {
    backend: Backend,
    plane_len: usize,
    masks: Lines,
    /// The addends that have nibbles, those that have pairs of bits, and the sums of all.
    addends: [Lines; 3],
}

impl Decoder {
    pub fn new(backend: Backend, plane_len: usize) -> Result<Self> {
        let masks = Lines::new(plane_len.next_multiple_of(LINE) / 8)?;
        let room = || Lines::new(plane_len + LINE + SLACK);
        let addends = [room()?, room()?, room()?];
        Ok(Self { backend, plane_len, masks, addends })
    }

    pub fn memory(&self) -> usize {
        self.masks.len() + 3 * self.addends[0].len()
    }

    /// Adds `patch`, which is followed by its [`SLACK`], `onto` the plane or else to zeros. If
    /// that takes long, `soon` is fetched into the cache meanwhile.
    pub fn apply(&mut self, patch: &[u8], plane: &mut [u8], onto: bool, soon: &[u8]) -> Option<()> {
        let (backend, plane_len, masks) = (self.backend, self.plane_len, &mut self.masks);
        let [inner, outer, sums] = &mut self.addends;
        let mut patch = Cursor(patch);
        let form = patch.take(1)?[0];
        let mut groups: &[[u8; 2]] = &[];
        match form & (form::LISTED | form::MASKED) {
            0 => {
                plane[..plane_len].copy_from_slice(patch.take(plane_len)?);
                plane[plane_len..].fill(0);
                return Some(());
            }
            form::LISTED => {
                let count = patch.number()?;
                groups = patch.take(count.checked_mul(2)?)?.as_chunks().0;
            }
            _ => {
                // The masks come in whole lines, so a few bytes too many may count as their bits.
                let (count, bits) = (patch.number()?, patch.0);
                patch.take(plane.len() / LINE)?;
                add_masked::<false, false>(backend, bits, patch.0, (masks, &[]))?;
                patch.take(count)?;
            }
        }

        let pairs = if form & form::PAIRS == 0 { None } else { Some(patch.codes(2)?) };
        let nibbles = if form & form::NIBBLES == 0 { None } else { Some(patch.codes(4)?) };
        let mut addends = patch.0;
        let count = pairs.or(nibbles).map_or(addends.len() - SLACK, |(count, ..)| count);
        if let Some(codes) = nibbles {
            look_up::<4>(backend, codes, addends, inner)?;
            addends = inner;
        }
        if let Some(codes) = pairs {
            look_up::<2>(backend, codes, addends, outer)?;
            addends = outer;
        }
        if form & form::SUMMED != 0 {
            // After the leading zero, the sums start on a line.
            running_sums(backend, count, addends, &mut sums[LINE - 1..])?;
            addends = &sums[LINE - 1..];
        }

        match (form & form::MASKED != 0, form & form::SUMMED != 0, onto) {
            (false, ..) => {
                if !onto {
                    plane.fill(0);
                }
                add_listed(backend, groups, addends, plane)
            }
            (true, false, false) => {
                add_masked::<false, false>(backend, masks, addends, (plane, soon))
            }
            (true, false, true) => {
                add_masked::<false, true>(backend, masks, addends, (plane, soon))
            }
            (true, true, false) => {
                add_masked::<true, false>(backend, masks, addends, (plane, soon))
            }
            (true, true, true) => add_masked::<true, true>(backend, masks, addends, (plane, soon)),
        }
    }
}

/// What is left of a patch, and its slack.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len).filter(|_| self.0.len() >= SLACK)
    }

    /// Seven bits a byte, the lowest first. The top bit says that more follow.
    fn number(&mut self) -> Option<usize> {
        let mut number = 0;
        for shift in [0, 7, 14, 21, 28] {
            let byte = self.take(1)?[0];
            number |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    /// The count of codes, their values, and all from the codes on.
    fn codes(&mut self, bits: usize) -> Option<(usize, &'a [u8], &'a [u8])> {
        let (count, values, codes) = (self.number()?, self.take((1 << bits) - 1)?, self.0);
        self.take(count.div_ceil(8 / bits))?;
        Some((count, values, codes))
    }
}
