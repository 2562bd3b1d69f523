//! The vector operations that kernels are written over, and the CPUs that provide them.
//!
//! Only CPU detection makes a token such as `Avx2`, so holding one proves that its
//! instructions can run. Vectors are untyped bits; each method names the lanes that it sees.
#![allow(unsafe_code)]

/// Implements trait methods that are a single expression of intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: `self` proves the CPU features. A body that touches memory first cuts
            // its slice to the bytes that it accesses, which checks the bounds.
            unsafe { $body }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod backend;
#[cfg(target_arch = "aarch64")]
mod neon;
mod packer;
mod pieces;
#[cfg(target_arch = "aarch64")]
mod spread;
mod windows;

pub use backend::Backend;
pub(crate) use backend::dispatch;
pub(crate) use packer::Format;
pub(crate) use pieces::LaneRows;
pub(crate) use windows::{Block, Windows};

/// The widest vector of any back end, in bytes.
pub(crate) const MAX_BYTES: usize = 64;
/// The bytes in a cache line, which is what [`prefetch`] asks for.
pub(crate) const LINE: usize = 64;
/// A vector is one, two or four pieces of this many bytes. Moves within a piece are cheap.
pub(crate) const PIECE: usize = 16;
/// An index for [`Simd::pick`] that gives zero.
pub(crate) const PICK_ZERO: u8 = 0x80;

pub(crate) trait Simd: Copy + Send + 'static {
    type Vector: Copy + Send;
    /// The bytes in a vector.
    const BYTES: usize;
    /// The bytes that [`Self::pick`] can reach across. A vector holds one or two such windows.
    const WINDOW: usize;
    /// A bit for each byte.
    const EVERY_BYTE: u64 = u64::MAX >> (64 - Self::BYTES);

    /// Compiles `kernel` with this back end's instructions. It and all that it calls must be
    /// `#[inline(always)]`, or their vector operations silently become function calls.
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R;

    fn load(self, bytes: &[u8]) -> Self::Vector;
    /// Fills each window from its own place in `bytes`.
    ///
    /// # Safety
    /// Each start is at least [`Self::WINDOW`] before the end of `bytes`.
    unsafe fn load_windows_unchecked(self, bytes: &[u8], starts: [usize; 2]) -> Self::Vector;
    /// Fills a vector from as many of `pieces` as it holds.
    fn load_pieces(self, pieces: [&[u8; PIECE]; 4]) -> Self::Vector;
    fn store(self, v: Self::Vector, out: &mut [u8]);
    fn splat_u32(self, value: u32) -> Self::Vector;

    /// Each byte becomes the one in its window that `picks` names, or zero for [`PICK_ZERO`].
    fn pick(self, v: Self::Vector, picks: Self::Vector) -> Self::Vector;
    fn max_u8(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// One bit for each byte that is equal in both.
    fn equal_bytes(self, a: Self::Vector, b: Self::Vector) -> u64;

    /// Sums of bytes wrap.
    fn add_u8(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Each byte plus all that come before it.
    fn running_sums(self, v: Self::Vector) -> Self::Vector;
    /// The last byte, in every place.
    fn splat_last(self, v: Self::Vector) -> Self::Vector;
    /// The first bytes of `packed`, in turn, where `mask` has a bit, and zeros elsewhere. `packed`
    /// must be a vector long, however few are taken.
    fn spread(self, mask: u64, packed: &[u8]) -> Self::Vector;
    /// Each byte is `packed[n]`, where `mask` has `n` bits before its own. `packed` is as long as for
    /// [`Self::spread`].
    fn stretch(self, mask: u64, packed: &[u8]) -> Self::Vector;
    /// Shifts each lane right by its own count of `bits`.
    fn shift_each_u32(self, v: Self::Vector, bits: Self::Vector) -> Self::Vector;
    /// `v` with the first bytes of `packed` in place of its zeros, and their count.
    #[inline(always)]
    fn fill_zeros(self, v: Self::Vector, packed: &[u8]) -> (Self::Vector, usize) {
        let zeros = self.equal_bytes(v, self.splat_u8(0));
        (self.or(v, self.spread(zeros, packed)), zeros.count_ones() as usize)
    }

    /// Puts a table into the form that [`Self::look_up`] wants.
    fn prepare_table(self, table: &[u8; 256]) -> [u8; 256] {
        *table
    }
    fn look_up(self, prepared: &[u8; 256], indices: Self::Vector) -> Self::Vector;

    /// Sums neighbouring products of bytes into u16. Two weights add up to at most 128, each
    /// being at most 127.
    fn dot_u8(self, v: Self::Vector, weights: Self::Vector) -> Self::Vector;
    /// Sums neighbouring products of i16 into i32.
    fn dot_i16(self, v: Self::Vector, weights: Self::Vector) -> Self::Vector;
    /// `a * weights[0] + b * weights[1]` for each byte, as u16, with the limits of
    /// [`Self::dot_u8`]. The lanes are in an order that [`Self::order_weighed`] undoes.
    fn weigh_u8(self, a: Self::Vector, b: Self::Vector, weights: [u8; 2]) -> [Self::Vector; 2];
    fn order_weighed(self, sums: [Self::Vector; 2]) -> [Self::Vector; 2];

    fn add_u16(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    fn mul_low_u16(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul_high_u16(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn shift_u16(self, v: Self::Vector, bits: i32) -> Self::Vector;
    /// `(v + 2^(bits - 1)) >> bits`, for lanes below 2^15.
    fn round_shift_u16(self, v: Self::Vector, bits: i32) -> Self::Vector;
    fn add_u32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn shift_u32(self, v: Self::Vector, bits: i32) -> Self::Vector;
    /// Shifts right, and keeps the sign.
    fn shift_i32(self, v: Self::Vector, bits: u32) -> Self::Vector;
    fn min_u32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    /// [`Self::pick`], where each byte names one in its own piece.
    #[inline(always)]
    fn pick_in_pieces(self, v: Self::Vector, picks: Self::Vector) -> Self::Vector {
        const { assert!(Self::WINDOW == PIECE) };
        self.pick(v, picks)
    }
    /// Transposes the 4x4 lanes that the vectors have in each piece.
    fn transpose_u32(self, vectors: [Self::Vector; 4]) -> [Self::Vector; 4];
    /// A lane of two i16 for each byte of `a` and its counterpart in `b`. Each piece is spread
    /// over the same piece of the four vectors.
    fn pair_up(self, a: Self::Vector, b: Self::Vector) -> [Self::Vector; 4];
    /// Clamps i32 to bytes. Each piece takes its four lanes from each vector in turn, which undoes
    /// the order of [`Self::pair_up`].
    fn clamp_to_bytes(self, vectors: [Self::Vector; 4]) -> Self::Vector;

    /// Narrows u16 below 256 to bytes.
    fn bytes_of_u16(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Narrows u32 below 2^16 to u16, in an order that [`Self::bytes_of_packed`] undoes.
    fn pack_u32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// Narrows two results of [`Self::pack_u32`], below 2^15, to bytes in their first order.
    /// It saturates at 255.
    fn bytes_of_packed(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    /// One bit for each u16 of `a` and `b` that is zero, in the order of [`Self::packed_place`].
    fn zeros_of_packed(self, a: Self::Vector, b: Self::Vector) -> u64;

    fn i32_to_f32(self, v: Self::Vector) -> Self::Vector;
    fn add_f32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul_f32(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// To the nearest i32, ties to even.
    fn round_f32(self, v: Self::Vector) -> Self::Vector;
    fn truncate_f32(self, v: Self::Vector) -> Self::Vector;

    /// `trunc((r * kr + g * kg) + b * kb)` for i32 lanes, computed in f64.
    fn weigh_in_f64(self, rgb: [Self::Vector; 3], weights: [f64; 3]) -> Self::Vector;

    #[inline(always)]
    fn load_windows(self, bytes: &[u8], starts: [usize; 2]) -> Self::Vector {
        assert!(
            bytes.len() >= Self::WINDOW && starts[0].max(starts[1]) <= bytes.len() - Self::WINDOW
        );
        // SAFETY: just checked.
        unsafe { self.load_windows_unchecked(bytes, starts) }
    }

    /// `sum` plus [`Self::dot_i16`].
    #[inline(always)]
    fn add_dot_i16(
        self,
        sum: Self::Vector,
        v: Self::Vector,
        weights: Self::Vector,
    ) -> Self::Vector {
        self.add_u32(sum, self.dot_i16(v, weights))
    }

    #[inline(always)]
    fn splat_u16(self, value: u16) -> Self::Vector {
        self.splat_u32(u32::from(value) * 0x1_0001)
    }

    #[inline(always)]
    fn splat_u8(self, value: u8) -> Self::Vector {
        self.splat_u32(u32::from(value) * 0x101_0101)
    }

    #[inline(always)]
    fn splat_f32(self, value: f32) -> Self::Vector {
        self.splat_u32(value.to_bits())
    }

    /// The output that a bit of [`Self::zeros_of_packed`] stands for, if the outputs began in
    /// order in 2 or 4 `vectors`. Packing works within each 16 bytes, taking from each in turn.
    #[inline(always)]
    fn packed_place(bit: usize, vectors: usize) -> usize {
        match vectors {
            2 => bit / 8 % 2 * (Self::BYTES / 2) + bit / 16 * 8 + bit % 8,
            _ => bit / 4 % 4 * (Self::BYTES / 4) + bit / 16 * 4 + bit % 4,
        }
    }

    /// Narrows four vectors of u32, below 2^15, to one of bytes.
    #[inline(always)]
    fn bytes_of_u32(self, [a, b, c, d]: [Self::Vector; 4]) -> Self::Vector {
        self.bytes_of_packed(self.pack_u32(a, b), self.pack_u32(c, d))
    }
}

/// Where blocks of `size` start so as to cover `len >= size`. The last may overlap the one
/// before, so that nothing past the end is touched.
#[inline(always)]
pub(crate) fn block_starts(len: usize, size: usize) -> impl Iterator<Item = usize> + Clone {
    let last = len.checked_sub(size).expect("rows are at least one block long");
    (0..len.div_ceil(size)).map(move |block| (block * size).min(last))
}

/// Calls `block` with each of [`block_starts`], in a form that lets bounds checks be dropped.
#[inline(always)]
pub(crate) fn for_blocks(len: usize, size: usize, mut block: impl FnMut(usize)) {
    let last = len.checked_sub(size).expect("rows are at least one block long");
    let mut start = 0;
    while start < last {
        block(start);
        start += size;
    }
    block(last);
}

/// Asks for the cache line at `address`, without waiting for it. Any address will do.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 CPU has the instruction, which changes nothing and never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
