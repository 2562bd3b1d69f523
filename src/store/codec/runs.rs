//! The form for a few changes: runs of addends, and nothing for what lies between them.
//!
//! A run's head is a little-endian u16: [`LONGEST`] times the bytes to skip, plus its length less one.

pub const LONGEST: usize = 16;
const LONGEST_SKIP: usize = 4095;

/// For each length less one, a mask of that many bytes.
static KEPT: [[u8; LONGEST]; LONGEST] = {
    let (mut masks, mut i) = ([[0; LONGEST]; LONGEST], 0);
    while i < LONGEST {
        masks[i] = (u128::MAX >> (8 * (LONGEST - 1 - i))).to_le_bytes();
        i += 1;
    }
    masks
};

/// Lists the runs that cover the bits of `masks`, unless they are over `most`. Each gets `new - old`.
/// Returns the count of addends, after which `addends` has room for one more run.
pub fn list(
    masks: &[u8],
    [old, new]: [&[u8]; 2],
    most: usize,
    heads: &mut Vec<[u8; 2]>,
    addends: &mut [u8],
) -> Option<usize> {
    let words = masks.as_chunks().0;
    let word = |at: usize| words.get(at).map_or(0, |&word| u64::from_le_bytes(word));
    let (mut end, mut count) = (0, 0);
    heads.clear();
    for line in (0..words.len()).filter(|&line| word(line) != 0) {
        let bits = u128::from(word(line)) | u128::from(word(line + 1)) << 64;
        loop {
            let seen = end.max(64 * line) - 64 * line;
            let next = seen + (bits >> seen).trailing_zeros() as usize;
            if next >= 64 {
                break;
            }
            if heads.len() == most {
                return None;
            }
            // A run goes on over one or two unchanged bytes, which cost no more than a head.
            let same = !u32::from((bits >> next) as u16);
            let (start, len) = match 64 * line + next {
                far if far - end > LONGEST_SKIP => (end + LONGEST_SKIP, 1),
                start => (start, (same & same >> 1 & same >> 2).trailing_zeros() as usize),
            };
            heads.push((((start - end) * LONGEST + len - 1) as u16).to_le_bytes());
            subtract([&old[start..], &new[start..]], &mut addends[count..][..LONGEST]);
            (end, count) = (start + len, count + len);
        }
    }
    Some(count)
}

/// Taking the longest run costs less than a branch on the length.
#[inline(always)]
fn subtract([old, new]: [&[u8]; 2], out: &mut [u8]) {
    if let (Some(&old), Some(&new)) = (old.first_chunk::<LONGEST>(), new.first_chunk::<LONGEST>()) {
        out.copy_from_slice(&std::array::from_fn::<_, LONGEST, _>(|i| new[i].wrapping_sub(old[i])));
    } else {
        out.iter_mut()
            .zip(new)
            .zip(old)
            .for_each(|((out, new), old)| *out = new.wrapping_sub(*old));
    }
}

/// Adds runs to `plane`, each as the longest under a mask. `addends` has slack after it.
#[inline(always)]
pub fn add(heads: &[[u8; 2]], addends: &[u8], plane: &mut [u8]) -> Option<()> {
    let (mut at, mut taken) = (0, 0);
    let last = plane.len().checked_sub(LONGEST);
    for &head in heads {
        let head = usize::from(u16::from_le_bytes(head));
        let (start, len) = (at + head / LONGEST, head % LONGEST + 1);
        let addends: &[u8; LONGEST] = addends.get(taken..taken + LONGEST)?.first_chunk()?;
        if last.is_some_and(|last| start <= last) {
            let out: &mut [u8; LONGEST] = plane[start..].first_chunk_mut()?;
            let (addends, mask, mut sum) = (*addends, KEPT[len - 1], *out);
            for i in 0..LONGEST {
                sum[i] = sum[i].wrapping_add(addends[i] & mask[i]);
            }
            *out = sum;
        } else {
            add_singly(addends, plane.get_mut(start..start + len)?);
        }
        (at, taken) = (start + len, taken + len);
    }
    Some(())
}

#[cold]
fn add_singly(addends: &[u8], out: &mut [u8]) {
    out.iter_mut().zip(addends).for_each(|(out, addend)| *out = out.wrapping_add(*addend));
}
