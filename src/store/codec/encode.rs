//! Writing a patch. Any form gives the same plane, so the choices here may be tuned.

use super::kernels::mark;
use super::{CODES, LINE, bytes_of_codes, form, place_of_code, runs};
use crate::error::Result;
use crate::simd::{Backend, PIECE};
use crate::store::memory::{self, Lines};

/// Fewer addends do not repay the search for their codes.
const FEWEST_CODED: usize = 200;
/// A kind of code takes a pass to read, so it must save this part of its addends' bytes.
const LEAST_SAVING: usize = 6;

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
    heads: Vec<[u8; 2]>,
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
            patch: memory::room_for(lines + lines / 4 + 2 * LINE)?,
            heads: memory::room_for(most_runs(plane_len))?,
            addends: memory::zeros(lines + LINE)?,
            used_masks: Difference::new(lines / 8)?,
            zeros: Lines::new(lines / 8)?,
        })
    }

    pub fn memory(&self) -> usize {
        let patch = self.patch.capacity() + 2 * self.heads.capacity() + self.addends.len();
        patch + self.used_masks.memory() + self.zeros.len()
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

    /// Writes `new - old` as runs, unless they are many. The two differ as `difference` has found.
    pub fn try_runs(&mut self, difference: &Difference, old: &[u8], new: &[u8]) -> bool {
        let (heads, most) = (&mut self.heads, most_runs(self.plane_len));
        if difference.count > most * runs::LONGEST {
            return false;
        }
        let Some(count) = runs::list(&difference.masks, [old, new], most, heads, &mut self.addends)
        else {
            return false;
        };
        self.patch.clear();
        self.patch.push(form::LISTED);
        push_number(heads.len(), &mut self.patch);
        self.patch.extend_from_slice(heads.as_flattened());
        self.patch.extend_from_slice(&self.addends[..count]);
        true
    }

    /// Writes `new - old` with masks. The two differ as `difference` has found. With a `first`
    /// addend, the patch is summed.
    pub fn masked(&mut self, difference: &Difference, old: &[u8], new: &[u8], first: Option<u8>) {
        let masks = &difference.masks;
        self.used_masks.find(self.backend, &self.zeros, masks);
        let bits = &self.used_masks.masks[..masks.len() / 8];

        self.patch.clear();
        self.patch.push(if first.is_some() { form::MASKED | form::SUMMED } else { form::MASKED });
        push_number(self.used_masks.count, &mut self.patch);
        self.patch.extend_from_slice(&bits[..new.len() / LINE]);
        each_bit(bits, |at| self.patch.push(masks[at]));

        let (addends, mut count) = (&mut self.addends[..], usize::from(first.is_some()));
        addends[0] = first.unwrap_or(0);
        each_bit(masks, |at| {
            addends[count] = new[at].wrapping_sub(old[at]);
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
            count = push_coded(&codes, bits, &mut self.addends, count, &mut self.patch);
        }
        count
    }
}

/// Packs the codes of `count` addends, and keeps those addends that have none.
fn push_coded(
    codes: &[u8; 256],
    bits: usize,
    addends: &mut [u8],
    count: usize,
    patch: &mut Vec<u8>,
) -> usize {
    // Zeros have no code, so those that fill the last piece are kept last.
    let (start, filled, mut kept) = (patch.len(), count.next_multiple_of(PIECE), 0);
    addends[count..filled].fill(0);
    patch.resize(start + bytes_of_codes(count, bits), 0);
    for piece in 0..filled / PIECE {
        let own = addends.as_chunks::<PIECE>().0[piece].map(|addend| {
            let code = codes[usize::from(addend)];
            addends[kept] = addend;
            kept += usize::from(code == 0);
            code
        });
        let (at, shift) = place_of_code(piece * PIECE, bits);
        let bytes: &mut [u8; PIECE] = patch[start + at..].first_chunk_mut().expect("just added");
        *bytes = (u128::from_le_bytes(*bytes) | u128::from_le_bytes(own) << shift).to_le_bytes();
    }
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

/// Beyond so many runs, masks are quicker to apply.
fn most_runs(plane_len: usize) -> usize {
    plane_len / 48 + 4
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
