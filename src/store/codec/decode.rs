//! Applying a patch. Whatever its bytes are, that gives some plane or an error.

use super::kernels::{add_masked, look_up, running_sums};
use super::{LINE, Onto, SLACK, bytes_of_codes, form, runs};
use crate::error::Result;
use crate::simd::Backend;
use crate::store::blocks::damaged;
use crate::store::memory::Lines;

pub struct Decoder {
    backend: Backend,
    /// Made by the first patch with masks: clearing it takes as long as reading a stack of runs.
    room: Option<Room>,
}

struct Room {
    masks: Lines,
    /// The addends that have nibbles, those that have pairs of bits, and the sums of all.
    addends: [Lines; 3],
}

impl Decoder {
    /// All the planes that it is given must have one length.
    pub fn new(backend: Backend) -> Self {
        Self { backend, room: None }
    }

    pub fn memory(&self) -> usize {
        self.room.as_ref().map_or(0, |room| room.masks.len() + 3 * room.addends[0].len())
    }

    /// Fills `plane` with `patch`, which is followed by its [`SLACK`], added `onto` something. If
    /// that takes long, `soon` is fetched into the cache meanwhile.
    #[inline(always)]
    pub fn apply(&mut self, patch: &[u8], onto: Onto, plane: &mut [u8], soon: &[u8]) -> Result<()> {
        let (backend, form, mut patch) = (self.backend, patch[0], Cursor(&patch[1..]));
        let applied = if form & form::LISTED != 0 {
            onto.write(plane);
            patch.heads().and_then(|heads| runs::add(heads, patch.0, plane))
        } else if form & form::MASKED != 0 {
            let room = match &mut self.room {
                Some(room) => room,
                none => none.insert(Room::new(plane.len())?),
            };
            room.apply(backend, (form, patch), onto, plane, soon)
        } else {
            patch.take(plane.len()).map(|addends| onto.add(backend, addends, plane))
        };
        applied.ok_or_else(|| damaged("a patch does not fit its plane"))
    }
}

impl Room {
    fn new(plane_len: usize) -> Result<Self> {
        let masks = Lines::new(plane_len.next_multiple_of(LINE) / 8)?;
        let room = || Lines::new(plane_len + LINE + SLACK);
        Ok(Self { masks, addends: [room()?, room()?, room()?] })
    }

    fn apply(
        &mut self,
        backend: Backend,
        (form, mut patch): (u8, Cursor),
        onto: Onto,
        plane: &mut [u8],
        soon: &[u8],
    ) -> Option<()> {
        // The masks come in whole lines, so a few bytes too many may count as their bits.
        let (masks, count, bits) = (&mut *self.masks, patch.number()?, patch.0);
        patch.take(plane.len().div_ceil(LINE))?;
        add_masked::<false>(backend, (bits, patch.0), Onto::Zeros, masks, &[])?;
        patch.take(count)?;

        let addends = decode_addends(backend, form, patch, &mut self.addends)?;
        let add = if form & form::SUMMED == 0 { add_masked::<false> } else { add_masked::<true> };
        let (lines, rest) = plane.split_at_mut(plane.len() / LINE * LINE);
        let taken = add(backend, (masks, addends), onto, lines, soon)?;
        if !rest.is_empty() {
            let (left, mut last) = ((&masks[lines.len() / 8..], &addends[taken..]), [0; LINE]);
            add(backend, left, Onto::Zeros, &mut last, &[])?;
            onto.skip(lines.len()).add(backend, &last, rest);
        }
        Some(())
    }
}

/// A byte for each addend of `patch`, whose places have been read, and slack after them.
fn decode_addends<'a>(
    backend: Backend,
    form: u8,
    mut patch: Cursor<'a>,
    [inner, outer, sums]: &'a mut [Lines; 3],
) -> Option<&'a [u8]> {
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
        running_sums(backend, count, addends, sums)?;
        addends = sums;
    }
    Some(addends)
}

/// What is left of a patch, and its slack.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len).filter(|_| self.0.len() >= SLACK)
    }

    /// Seven bits a byte, the lowest first. The top bit says that more follow.
    #[inline(always)]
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

    #[inline(always)]
    fn heads(&mut self) -> Option<&'a [[u8; 2]]> {
        let count = self.number()?;
        Some(self.take(count.checked_mul(2)?)?.as_chunks().0)
    }

    /// The count of codes, their values, and all from the codes on.
    #[inline(always)]
    fn codes(&mut self, bits: usize) -> Option<(usize, &'a [u8], &'a [u8])> {
        let (count, values, codes) = (self.number()?, self.take((1 << bits) - 1)?, self.0);
        self.take(bytes_of_codes(count, bits))?;
        Some((count, values, codes))
    }
}
