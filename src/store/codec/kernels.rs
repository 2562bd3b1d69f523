//! The codec's loops, each as plain code and over [`Simd`]. Those that decode give `None` if they
//! run out of bytes, which only a damaged patch makes them do.

use super::{GROUP, LINE};
use crate::simd::{Backend, MAX_BYTES, Simd, dispatch, prefetch};

/// Sets a bit for each byte that differs, and counts them.
pub fn mark(backend: Backend, old: &[u8], new: &[u8], masks: &mut [u8]) -> usize {
    #[inline(always)]
    fn each_line(
        (old, new, masks): (&[u8], &[u8], &mut [u8]),
        unequal: impl Fn(&[u8; LINE], &[u8; LINE]) -> u64,
    ) -> usize {
        let lines = old.as_chunks().0.iter().zip(new.as_chunks().0);
        let mut count = 0;
        for ((old, new), masks) in lines.zip(masks.as_chunks_mut().0) {
            let word = unequal(old, new);
            *masks = word.to_le_bytes();
            count += word.count_ones() as usize;
        }
        count
    }
    #[inline(always)]
    fn unequal<S: Simd>(simd: S, a: &[u8; LINE], b: &[u8; LINE]) -> u64 {
        let mut equal = 0;
        for x in (0..LINE).step_by(S::BYTES) {
            equal |= simd.equal_bytes(simd.load(&a[x..]), simd.load(&b[x..])) << x;
        }
        !equal
    }
    let all = (old, new, masks);
    dispatch!(
        backend,
        simd => simd.run(#[inline(always)] || each_line(all, #[inline(always)] |a, b| unequal(simd, a, b))),
        portable => each_line(all, |a, b| match a == b {
            true => 0,
            false => (0..LINE).fold(0, |word, i| word | u64::from(a[i] != b[i]) << i),
        }),
    )
}

/// Adds the next of `addends` to each byte of `out` that has a bit in `masks`. With `RUNS`, the bytes
/// before the first bit get the first addend, and any other without a bit what the byte before it
/// got. Without `ONTO`, `out` counts as zeros. Meanwhile `soon` is fetched into the cache.
pub fn add_masked<const RUNS: bool, const ONTO: bool>(
    backend: Backend,
    masks: &[u8],
    addends: &[u8],
    (out, soon): (&mut [u8], &[u8]),
) -> Option<()> {
    #[inline(always)]
    fn vectorised<S: Simd, const RUNS: bool, const ONTO: bool>(
        simd: S,
        masks: &[u8],
        addends: &[u8],
        (out, soon): (&mut [u8], &[u8]),
    ) -> Option<()> {
        let (mut taken, mut soon) = (0, soon.as_chunks::<LINE>().0.iter());
        for (out, &word) in out.as_chunks_mut::<LINE>().0.iter_mut().zip(masks.as_chunks().0) {
            if let Some(line) = soon.next() {
                prefetch(line.as_ptr());
            }
            let (addends, word) = (addends.get(taken..taken + LINE + 1)?, u64::from_le_bytes(word));
            for x in (0..LINE).step_by(S::BYTES) {
                let before = (word & ((1 << x) - 1)).count_ones() as usize;
                let (mask, next) = (word >> x & S::EVERY_BYTE, &addends[before.min(x)..]);
                let next = if RUNS { simd.stretch(mask, next) } else { simd.spread(mask, next) };
                let out = &mut out[x..];
                simd.store(if ONTO { simd.add_u8(next, simd.load(out)) } else { next }, out);
            }
            taken += word.count_ones() as usize;
        }
        Some(())
    }
    let masks = masks.get(..out.len() / 8)?;
    dispatch!(
        backend,
        simd => simd.run(#[inline(always)] || vectorised::<_, RUNS, ONTO>(simd, masks, addends, (out, soon))),
        portable => {
            let mut taken = 0;
            for (out, mask) in out.chunks_exact_mut(8).zip(masks) {
                for (bit, byte) in out.iter_mut().enumerate() {
                    let is_set = mask >> bit & 1;
                    let next = taken + usize::from(is_set);
                    let addend = if RUNS { *addends.get(next)? } else { addends.get(taken)? * is_set };
                    (*byte, taken) = (if ONTO { byte.wrapping_add(addend) } else { addend }, next);
                }
            }
            Some(())
        },
    )
}

/// Fills `out` with a zero, and then the running sums of the first `count` of `addends`.
pub fn running_sums(backend: Backend, count: usize, addends: &[u8], out: &mut [u8]) -> Option<()> {
    #[inline(always)]
    fn vectorised<S: Simd>(simd: S, addends: &[u8], out: &mut [u8]) {
        let mut carry = simd.splat_u8(0);
        for (out, addends) in out.chunks_exact_mut(S::BYTES).zip(addends.chunks_exact(S::BYTES)) {
            // The carry does not wait for the sums, so that vectors overlap in time.
            let own = simd.running_sums(simd.load(addends));
            simd.store(simd.add_u8(own, carry), out);
            carry = simd.add_u8(carry, simd.splat_last(own));
        }
    }
    let (len, (zero, out)) =
        (count.next_multiple_of(backend.vector_bytes()), out.split_first_mut()?);
    let (addends, out) = (addends.get(..len)?, out.get_mut(..len)?);
    *zero = 0;
    dispatch!(
        backend,
        simd => simd.run(#[inline(always)] || vectorised(simd, addends, out)),
        portable => {
            let mut sum = 0u8;
            for (out, &addend) in out.iter_mut().zip(addends) {
                sum = sum.wrapping_add(addend);
                *out = sum;
            }
        },
    );
    Some(())
}

/// As [`add_masked`], for groups that each say how many to skip, and then have their own mask.
pub fn add_listed(
    backend: Backend,
    groups: &[[u8; 2]],
    addends: &[u8],
    out: &mut [u8],
) -> Option<()> {
    #[inline(always)]
    fn each_group(
        (groups, addends, out): (&[[u8; 2]], &[u8], &mut [u8]),
        add: impl Fn(u8, &[u8; GROUP], &mut [u8; GROUP]),
    ) -> Option<()> {
        let (out, mut at, mut taken) = (out.as_chunks_mut().0, 0, 0);
        for &[skip, mask] in groups {
            at += usize::from(skip);
            add(mask, addends.get(taken..)?.first_chunk()?, out.get_mut(at)?);
            (at, taken) = (at + 1, taken + mask.count_ones() as usize);
        }
        Some(())
    }
    let all = (groups, addends, out);
    dispatch!(
        backend,
        simd => simd.run(#[inline(always)] || each_group(all, #[inline(always)] |mask, addends, out| simd.add_spread_8(mask, addends, out))),
        portable => each_group(all, |mut mask, addends, out| {
            for &addend in &addends[..mask.count_ones() as usize] {
                let byte = &mut out[mask.trailing_zeros() as usize];
                (*byte, mask) = (byte.wrapping_add(addend), mask & (mask - 1));
            }
        }),
    )
}

/// Gives the first `count` codes of `BITS` their values. Code `c` is `values[c - 1]`; where it or
/// that value is 0, it is the next of `rest`. `out` has room for whole lines.
pub fn look_up<const BITS: usize>(
    backend: Backend,
    (count, values, codes): (usize, &[u8], &[u8]),
    rest: &[u8],
    out: &mut [u8],
) -> Option<()> {
    #[inline(always)]
    fn vectorised<S: Simd, const BITS: usize>(
        simd: S,
        table: [u8; 16],
        (codes, rest): (&[u8], &[u8]),
        out: &mut [u8],
    ) -> Option<()> {
        // Each byte of codes is repeated, and each copy keeps its own code within one nibble.
        let [repeats, low_bits, high_bits] = const {
            let (mut parts, mut i) = ([[0; MAX_BYTES]; 3], 0);
            while i < MAX_BYTES {
                let bits: u8 = ((1 << BITS) - 1) << (i * BITS % 8);
                (parts[0][i], parts[1][i], parts[2][i]) =
                    ((i * BITS / 8) as u8, bits & 15, bits >> 4);
                i += 1;
            }
            parts
        };
        let (repeats, low_bits, high_bits) =
            (simd.load(&repeats), simd.load(&low_bits), simd.load(&high_bits));
        let table = simd.load([table; MAX_BYTES / 16].as_flattened());
        let (step, mut taken) = (S::BYTES * BITS / 8, 0);
        for (line, out) in out.as_chunks_mut::<LINE>().0.iter_mut().enumerate() {
            let codes = codes.get(line * LINE * BITS / 8..)?.first_chunk::<LINE>()?;
            let (rest, mut used) = (rest.get(taken..taken + LINE)?, 0);
            for i in 0..LINE / S::BYTES {
                let bytes = simd.pick(simd.load_windows(codes, [i * step; 2]), repeats);
                let high = simd.and(simd.shift_u16(bytes, 4), high_bits);
                let known = simd.pick(table, simd.or(simd.and(bytes, low_bits), high));
                let (values, filled) = simd.fill_zeros(known, &rest[used..]);
                simd.store(values, &mut out[i * S::BYTES..]);
                used += filled;
            }
            taken += used;
        }
        Some(())
    }
    let mut table = [0; 16];
    table[1..1 << BITS].copy_from_slice(values);
    if BITS == 2 {
        (1..4).for_each(|code| table[code << 2] = table[code]);
    }
    let out = out.get_mut(..count.next_multiple_of(LINE))?;
    dispatch!(
        backend,
        simd => simd.run(#[inline(always)] || vectorised::<_, BITS>(simd, table, (codes, rest), out)),
        portable => {
            let mut taken = 0;
            for (i, byte) in out[..count].iter_mut().enumerate() {
                let code = codes[i * BITS / 8] >> (i * BITS % 8) & ((1 << BITS) - 1);
                let (known, next) = (table[usize::from(code)], *rest.get(taken)?);
                *byte = if known == 0 { next } else { known };
                taken += usize::from(known == 0);
            }
            Some(())
        },
    )
}
