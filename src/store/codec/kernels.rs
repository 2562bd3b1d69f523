//! The codec's loops, each as plain code and over [`Simd`]. Those that decode give `None` if they
//! run out of bytes, which only a damaged patch makes them do.

use super::{LINE, Onto, place_of_code};
use crate::simd::{Backend, MAX_BYTES, PIECE, Simd, dispatch, prefetch};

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

/// Fills `out`, which is whole lines, with `onto` plus the next of `addends` for each byte that has a
/// bit in `masks`, and counts those. With `SUMMED`, every byte gets the next addend, but only one with
/// a bit uses it up. Meanwhile `soon` is fetched into the cache.
pub fn add_masked<const SUMMED: bool>(
    backend: Backend,
    (masks, addends): (&[u8], &[u8]),
    onto: Onto,
    out: &mut [u8],
    soon: &[u8],
) -> Option<usize> {
    type Line = [u8; LINE];
    #[inline(always)]
    fn each_line<'a>(
        (masks, addends, out, soon): (&[u8], &[u8], &mut [u8], &[u8]),
        bases: impl Iterator<Item = Option<&'a Line>>,
        add: impl Fn(&[u8; 8], &Line, Line, &mut Line),
    ) -> Option<usize> {
        let (len, last, mut taken) = (out.len(), addends.len().checked_sub(LINE)?, 0);
        let lines = out.as_chunks_mut().0.iter_mut().zip(masks.get(..len / 8)?.as_chunks().0);
        for (at, ((out, masks), base)) in lines.zip(bases).enumerate() {
            // The next plane of a read lies after this one.
            prefetch(out.as_ptr().wrapping_add(len));
            prefetch(soon.as_ptr().wrapping_add(soon.len().min(at * LINE)));
            if taken > last {
                return None;
            }
            add(masks, addends[taken..].first_chunk()?, *base.unwrap_or(out), out);
            taken += u64::from_le_bytes(*masks).count_ones() as usize;
        }
        Some(taken)
    }
    #[inline(always)]
    fn each_onto(
        all: (&[u8], &[u8], &mut [u8], &[u8]),
        onto: Onto,
        add: impl Fn(&[u8; 8], &Line, Line, &mut Line),
    ) -> Option<usize> {
        let lines = 0..all.2.len() / LINE;
        match onto {
            Onto::Zeros => each_line(all, lines.map(|_| Some(&[0; LINE])), add),
            Onto::Itself => each_line(all, lines.map(|_| None), add),
            Onto::Plane(plane) => each_line(all, plane.as_chunks().0.iter().map(Some), add),
        }
    }
    #[inline(always)]
    fn vectorised<S: Simd, const SUMMED: bool>(
        simd: S,
        (masks, addends): (&[u8; 8], &Line),
        base: Line,
        out: &mut Line,
    ) {
        let mut taken = 0;
        for x in (0..LINE).step_by(S::BYTES) {
            let mut own = [0; 8];
            own[..S::BYTES / 8].copy_from_slice(&masks[x / 8..][..S::BYTES / 8]);
            let (mask, next) = (u64::from_le_bytes(own), &addends[taken..]);
            let next = if SUMMED { simd.stretch(mask, next) } else { simd.spread(mask, next) };
            simd.store(simd.add_u8(next, simd.load(&base[x..])), &mut out[x..]);
            taken += mask.count_ones() as usize;
        }
    }
    let all = (masks, addends, out, soon);
    dispatch!(
        backend,
        simd => simd.run(#[inline(always)] || each_onto(all, onto, #[inline(always)] |masks, addends, base, out| {
            vectorised::<_, SUMMED>(simd, (masks, addends), base, out)
        })),
        portable => each_onto(all, onto, |masks, addends, base, out| {
            let mut taken = 0;
            for (bit, (byte, base)) in out.iter_mut().zip(base).enumerate() {
                let is_set = masks[bit / 8] >> (bit % 8) & 1;
                *byte = base.wrapping_add(addends[taken] * (is_set | u8::from(SUMMED)));
                taken += usize::from(is_set);
            }
        }),
    )
}

/// Fills `out` with the running sums of the first `count` of `addends`.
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
    let len = count.next_multiple_of(backend.vector_bytes());
    let (addends, out) = (addends.get(..len)?, out.get_mut(..len)?);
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
        let table = simd.load([table; MAX_BYTES / PIECE].as_flattened());
        let shifts: [[u32; PIECE / 4]; LINE / PIECE] =
            std::array::from_fn(|piece| [(piece * BITS % 8) as u32; _]);
        let (shifts, own_bits): (&[u8], _) =
            (bytemuck::cast_slice(&shifts), simd.splat_u8((1 << BITS) - 1));
        let (last, mut taken) = (rest.len().checked_sub(LINE)?, 0);
        let blocks = codes.get(..out.len() * BITS / 8)?.as_chunks().0.chunks_exact(BITS / 2);
        for (out, blocks) in out.as_chunks_mut::<LINE>().0.iter_mut().zip(blocks) {
            if taken > last {
                return None;
            }
            let (rest, mut used) = (&rest[taken..][..LINE], 0);
            for x in (0..LINE).step_by(S::BYTES) {
                let block = |piece: usize| &blocks[(x / PIECE + piece) % 4 * BITS / 8];
                let bytes = simd.load_pieces([block(0), block(1), block(2), block(3)]);
                let codes = simd.and(simd.shift_each_u32(bytes, simd.load(&shifts[x..])), own_bits);
                let (values, filled) = simd.fill_zeros(simd.pick(table, codes), &rest[used..]);
                simd.store(values, &mut out[x..]);
                used += filled;
            }
            taken += used;
        }
        Some(())
    }
    let mut table = [0; 16];
    table[1..1 << BITS].copy_from_slice(values);
    let out = out.get_mut(..count.next_multiple_of(LINE))?;
    dispatch!(
        backend,
        simd => simd.run(#[inline(always)] || vectorised::<_, BITS>(simd, table, (codes, rest), out)),
        portable => {
            let mut taken = 0;
            for (i, byte) in out[..count].iter_mut().enumerate() {
                let (at, shift) = place_of_code(i, BITS);
                let code = codes[at] >> shift & ((1 << BITS) - 1);
                let (known, next) = (table[usize::from(code)], *rest.get(taken)?);
                *byte = if known == 0 { next } else { known };
                taken += usize::from(known == 0);
            }
            Some(())
        },
    )
}
