//! Writing a patch. Any form gives the same plane, so the choices here may be tuned.

use super::kernels::mark;
use super::{CODES, LINE, form};
use crate::error::Result;
use crate::simd::Backend;
use crate::store::memory::{self, Lines};

/// Fewer addends do not repay the search for their codes.
const FEWEST_CODED: usize = 200;
/// A kind of code takes a pass to read, so it must save this part of its addends' bytes.
const LEAST_SAVING: usize = 12;

/// Where two planes differ.
pub struct Difference {
    masks: Lines,
    pub count: usize,
}

impl Difference {
    pub fn new(plane_len: usize) -> Result<Self> {
        Ok(Self { masks: Lines::new(plane_len.next_multiple_of(LINE) / 8)?, count: 0 })
    }

    pub fn find(&mut self, backend: Backend, old: &[u8], new: &[u8]) {
        self.count = mark(backend, old, new, &mut self.masks);
    }

    pub fn memory(&self) -> usize {
        self.masks.len()
    }
}

pub struct Encoder {
    backend: Backend,
    plane_len: usize,
    /// It has room for the longest patch, so it never grows.
    patch: Vec<u8>,
    addends: Vec<u8>,
    /// A bit for each mask that is not zero.
    used_masks: Difference,
    zeros: Lines,
}

impl Encoder {
    pub fn new(backend: Backend, plane_len: usize) -> Result<Self> {
        let lines = plane_len.next_multiple_of(LINE);
        Ok(Self {
            backend,
            plane_len,
            patch: memory::room_for(lines + lines / 4 + LINE)?,
            addends: memory::zeros(lines + 4)?,
            used_masks: Difference::new(lines / 8)?,
            zeros: Lines::new(lines / 8)?,
        })
    }

    pub fn memory(&self) -> usize {
        self.patch.capacity() + self.addends.len() + self.used_masks.memory() + self.zeros.len()
    }

    pub fn patch(&self) -> &[u8] {
        &self.patch
    }

    /// Writes the patch that is the plane itself.
    pub fn whole(&mut self, plane: &[u8]) {
        self.patch.clear();
        self.patch.push(0);
        self.patch.extend_from_slice(&plane[..self.plane_len]);
    }

    /// Writes the patch whose addends are `new - guess`, which differ as `difference` has found.
    pub fn encode(&mut self, difference: &Difference, guess: &[u8], new: &[u8], summed: bool) {
        let masks = &difference.masks;
        self.used_masks.find(self.backend, &self.zeros, masks);
        let bits = &self.used_masks.masks[..masks.len() / 8];
        let groups = self.used_masks.count;
        let masked_len = new.len() / LINE + groups;

        self.patch.clear();
        // A list is quicker to apply, so it may be somewhat longer.
        if !summed && 2 * groups <= masked_len + masked_len / 4 {
            self.patch.push(form::LISTED);
            list_groups(bits, masks, &mut self.patch);
        } else {
            self.patch.push(if summed { form::MASKED | form::SUMMED } else { form::MASKED });
            push_number(self.used_masks.count, &mut self.patch);
            self.patch.extend_from_slice(&bits[..new.len() / LINE]);
            each_bit(bits, |at| self.patch.push(masks[at]));
        }

        let (addends, mut count) = (&mut self.addends[..], 0);
        each_bit(masks, |at| {
            addends[count] = new[at].wrapping_sub(guess[at]);
            count += 1;
        });
        if count >= FEWEST_CODED {
            count = self.push_codes(count);
        }
        self.patch.extend_from_slice(&self.addends[..count]);
    }

    /// Gives short codes to the commonest addends. Those left are moved to the front, and counted.
    fn push_codes(&mut self, mut count: usize) -> usize {
        let common = commonest(&self.addends[..count]);
        let bytes_with = |kinds: u8| {
            let (mut left, mut common, mut bytes) = (count, &common[..], 0);
            for (_, bits) in CODES.into_iter().filter(|(kind, _)| kinds & kind != 0) {
                let coded = common.split_off(..(1 << bits) - 1).expect("there are enough");
                bytes += coded.len() + left * bits / 8 + left / LEAST_SAVING;
                left -= coded.iter().map(|&(times, _)| times).sum::<usize>();
            }
            bytes + left
        };
        let choices = [0, form::PAIRS, form::NIBBLES, form::PAIRS | form::NIBBLES];
        let kinds = choices.into_iter().min_by_key(|&kinds| bytes_with(kinds)).unwrap_or(0);
        self.patch[0] |= kinds;

        let mut common = common.iter().map(|&(_, value)| value);
        for (_, bits) in CODES.into_iter().filter(|(kind, _)| kinds & kind != 0) {
            push_number(count, &mut self.patch);
            let mut codes = [0; 256];
            for (code, value) in (1..1 << bits).zip(&mut common) {
                codes[usize::from(value)] = code;
                self.patch.push(value);
            }
            count = match bits {
                2 => push_coded::<4>(&codes, &mut self.addends, count, &mut self.patch),
                _ => push_coded::<2>(&codes, &mut self.addends, count, &mut self.patch),
            };
        }
        count
    }
}

/// Packs the codes of `count` addends, and keeps those addends that have none.
fn push_coded<const PER_BYTE: usize>(
    codes: &[u8; 256],
    addends: &mut [u8],
    count: usize,
    patch: &mut Vec<u8>,
) -> usize {
    // No addend is zero, so zeros fill the last byte with code 0.
    let (filled, mut kept) = (count.next_multiple_of(PER_BYTE), 0);
    addends[count..filled].fill(0);
    patch.extend((0..filled / PER_BYTE).map(|at| {
        let (group, mut byte) = (addends.as_chunks::<PER_BYTE>().0[at], 0);
        for (i, addend) in group.into_iter().enumerate() {
            let code = codes[usize::from(addend)];
            byte |= code << (i * 8 / PER_BYTE);
            addends[kept] = addend;
            kept += usize::from(code == 0);
        }
        byte
    }));
    kept - (filled - count)
}

/// As many values as have codes, the commonest first, each after its count.
fn commonest(addends: &[u8]) -> [(usize, u8); 18] {
    // With one table, a run of equal addends would wait on each count.
    let mut counts = [[0u32; 256]; 2];
    let (pairs, odd) = addends.as_chunks::<2>();
    for &[a, b] in pairs {
        counts[0][usize::from(a)] += 1;
        counts[1][usize::from(b)] += 1;
    }
    odd.iter().for_each(|&a| counts[0][usize::from(a)] += 1);
    let rank = |value: usize| u64::from(counts[0][value] + counts[1][value]) << 8 | value as u64;
    let mut ranks: [u64; 255] = std::array::from_fn(|i| !rank(i + 1));
    ranks.select_nth_unstable(18).0.sort_unstable();
    std::array::from_fn(|i| ((!ranks[i] >> 8) as usize, !ranks[i] as u8))
}

fn list_groups(bits: &[u8], masks: &[u8], patch: &mut Vec<u8>) {
    let (start, mut next) = (patch.len(), 0);
    each_bit(bits, |group| {
        while group - next > 255 {
            patch.extend_from_slice(&[255, 0]);
            next += 256;
        }
        patch.extend_from_slice(&[(group - next) as u8, masks[group]]);
        next = group + 1;
    });
    // The count comes first, but is known last.
    let end = patch.len();
    push_number((end - start) / 2, patch);
    let count_len = patch.len() - end;
    patch[start..].rotate_right(count_len);
}

fn push_number(mut number: usize, patch: &mut Vec<u8>) {
    while number >= 0x80 {
        patch.push(number as u8 | 0x80);
        number >>= 7;
    }
    patch.push(number as u8);
}

#[inline(always)]
fn each_bit(bits: &[u8], mut visit: impl FnMut(usize)) {
    for (i, &word) in bits.as_chunks().0.iter().enumerate() {
        let mut word = u64::from_le_bytes(word);
        while word != 0 {
            visit(64 * i + word.trailing_zeros() as usize);
            word &= word - 1;
        }
    }
}
