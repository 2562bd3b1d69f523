//! Little-endian AArch64 with NEON: one window of 16 bytes.

use std::arch::aarch64::*;

use super::{PICK_ZERO, PIECE, Simd, spread};

type V = uint8x16_t;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neon(());

impl Neon {
    pub(super) fn detect() -> Option<Self> {
        // Every ordinary AArch64 target has NEON on, so `run` has nothing to enable.
        cfg!(all(target_feature = "neon", target_endian = "little")).then_some(Self(()))
    }
}

/// Applies a typed intrinsic to untyped vectors.
macro_rules! lanes {
    (u16: $op:ident($($v:expr),*)) => { vreinterpretq_u8_u16($op($(vreinterpretq_u16_u8($v)),*)) };
    (u32: $op:ident($($v:expr),*)) => { vreinterpretq_u8_u32($op($(vreinterpretq_u32_u8($v)),*)) };
    (f32: $op:ident($($v:expr),*)) => { vreinterpretq_u8_f32($op($(vreinterpretq_f32_u8($v)),*)) };
}

impl Simd for Neon {
    type Vector = V;
    const BYTES: usize = 16;
    const WINDOW: usize = 16;

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline(always)]
    unsafe fn load_windows_unchecked(self, bytes: &[u8], starts: [usize; 2]) -> V {
        // SAFETY: `self` proves NEON, and the caller the bounds.
        unsafe { vld1q_u8(bytes.as_ptr().add(starts[0])) }
    }

    #[inline(always)]
    fn zeros_of_packed(self, a: V, b: V) -> u64 {
        self.equal_bytes(self.bytes_of_packed(a, b), self.splat_u32(0))
    }

    #[inline(always)]
    fn order_weighed(self, sums: [V; 2]) -> [V; 2] {
        sums
    }

    #[inline(always)]
    fn spread(self, mask: u64, packed: &[u8]) -> V {
        self.pick(self.load(packed), self.load(&spread::picks(mask as u16)))
    }

    #[inline(always)]
    fn stretch(self, mask: u64, packed: &[u8]) -> V {
        let bits_before = self.load(&spread::picks(mask as u16));
        let picks = self.and(bits_before, self.splat_u8(!PICK_ZERO));
        self.pick(self.load(packed), picks)
    }

    intrinsics! {
        fn look_up(prepared: &[u8; 256], indices: V) -> V {
            let (mut found, mut stepped) = (vdupq_n_u8(0), indices);
            for entries in prepared.as_chunks::<64>().0 {
                found = vqtbx4q_u8(found, vld1q_u8_x4(entries.as_ptr()), stepped);
                stepped = vsubq_u8(stepped, vdupq_n_u8(64));
            }
            found
        }

        fn load(bytes: &[u8]) -> V { vld1q_u8(bytes[..16].as_ptr()) }
        fn load_pieces(pieces: [&[u8; PIECE]; 4]) -> V { vld1q_u8(pieces[0].as_ptr()) }
        fn store(v: V, out: &mut [u8]) -> () { vst1q_u8(out[..16].as_mut_ptr(), v) }
        fn splat_u32(value: u32) -> V { vreinterpretq_u8_u32(vdupq_n_u32(value)) }

        fn pick(v: V, picks: V) -> V { vqtbl1q_u8(v, picks) }
        fn max_u8(a: V, b: V) -> V { vmaxq_u8(a, b) }
        fn and(a: V, b: V) -> V { vandq_u8(a, b) }
        fn or(a: V, b: V) -> V { vorrq_u8(a, b) }
        fn xor(a: V, b: V) -> V { veorq_u8(a, b) }
        fn equal_bytes(a: V, b: V) -> u64 {
            let bits = vandq_u8(vceqq_u8(a, b), vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201)));
            u64::from(vaddv_u8(vget_low_u8(bits))) | u64::from(vaddv_u8(vget_high_u8(bits))) << 8
        }

        fn add_u8(a: V, b: V) -> V { vaddq_u8(a, b) }
        fn running_sums(v: V) -> V {
            let zeros = vdupq_n_u8(0);
            let v = vaddq_u8(v, vextq_u8::<15>(zeros, v));
            let v = vaddq_u8(v, vextq_u8::<14>(zeros, v));
            let v = vaddq_u8(v, vextq_u8::<12>(zeros, v));
            vaddq_u8(v, vextq_u8::<8>(zeros, v))
        }
        fn shift_each_u32(v: V, bits: V) -> V {
            vreinterpretq_u8_u32(vshlq_u32(vreinterpretq_u32_u8(v), vnegq_s32(vreinterpretq_s32_u8(bits))))
        }
        fn splat_last(v: V) -> V { vdupq_laneq_u8::<15>(v) }

        fn dot_u8(v: V, weights: V) -> V {
            let low = vmull_u8(vget_low_u8(v), vget_low_u8(weights));
            vreinterpretq_u8_u16(vpaddq_u16(low, vmull_high_u8(v, weights)))
        }
        fn dot_i16(v: V, weights: V) -> V {
            let (v, weights) = (vreinterpretq_s16_u8(v), vreinterpretq_s16_u8(weights));
            let low = vmull_s16(vget_low_s16(v), vget_low_s16(weights));
            vreinterpretq_u8_s32(vpaddq_s32(low, vmull_high_s16(v, weights)))
        }
        fn weigh_u8(a: V, b: V, weights: [u8; 2]) -> [V; 2] {
            let (for_a, for_b) = (vdupq_n_u8(weights[0]), vdupq_n_u8(weights[1]));
            let low = vmull_u8(vget_low_u8(a), vget_low_u8(for_a));
            let low = vmlal_u8(low, vget_low_u8(b), vget_low_u8(for_b));
            let high = vmlal_high_u8(vmull_high_u8(a, for_a), b, for_b);
            [vreinterpretq_u8_u16(low), vreinterpretq_u8_u16(high)]
        }

        fn add_u16(a: V, b: V) -> V { lanes!(u16: vaddq_u16(a, b)) }
        fn mul_low_u16(a: V, b: V) -> V { lanes!(u16: vmulq_u16(a, b)) }
        fn mul_high_u16(a: V, b: V) -> V {
            let (a, b) = (vreinterpretq_u16_u8(a), vreinterpretq_u16_u8(b));
            let (low, high) = (vmull_u16(vget_low_u16(a), vget_low_u16(b)), vmull_high_u16(a, b));
            vreinterpretq_u8_u16(vuzp2q_u16(vreinterpretq_u16_u32(low), vreinterpretq_u16_u32(high)))
        }
        fn shift_u16(v: V, bits: i32) -> V {
            vreinterpretq_u8_u16(vshlq_u16(vreinterpretq_u16_u8(v), vdupq_n_s16(-bits as i16)))
        }
        fn round_shift_u16(v: V, bits: i32) -> V {
            vreinterpretq_u8_u16(vrshlq_u16(vreinterpretq_u16_u8(v), vdupq_n_s16(-bits as i16)))
        }
        fn add_u32(a: V, b: V) -> V { lanes!(u32: vaddq_u32(a, b)) }
        fn shift_u32(v: V, bits: i32) -> V {
            vreinterpretq_u8_u32(vshlq_u32(vreinterpretq_u32_u8(v), vdupq_n_s32(-bits)))
        }
        fn shift_i32(v: V, bits: u32) -> V {
            vreinterpretq_u8_s32(vshlq_s32(vreinterpretq_s32_u8(v), vdupq_n_s32(-(bits as i32))))
        }
        fn min_u32(a: V, b: V) -> V { lanes!(u32: vminq_u32(a, b)) }

        fn transpose_u32(vectors: [V; 4]) -> [V; 4] {
            let [a, b, c, d] = vectors;
            let (ac_low, ac_high) = (lanes!(u32: vzip1q_u32(a, c)), lanes!(u32: vzip2q_u32(a, c)));
            let (bd_low, bd_high) = (lanes!(u32: vzip1q_u32(b, d)), lanes!(u32: vzip2q_u32(b, d)));
            [
                lanes!(u32: vzip1q_u32(ac_low, bd_low)),
                lanes!(u32: vzip2q_u32(ac_low, bd_low)),
                lanes!(u32: vzip1q_u32(ac_high, bd_high)),
                lanes!(u32: vzip2q_u32(ac_high, bd_high)),
            ]
        }
        fn pair_up(a: V, b: V) -> [V; 4] {
            let (low, high, zero) = (vzip1q_u8(a, b), vzip2q_u8(a, b), vdupq_n_u8(0));
            [vzip1q_u8(low, zero), vzip2q_u8(low, zero), vzip1q_u8(high, zero), vzip2q_u8(high, zero)]
        }
        fn clamp_to_bytes(vectors: [V; 4]) -> V {
            let [a, b, c, d] = vectors;
            let low = vqmovun_high_s32(vqmovun_s32(vreinterpretq_s32_u8(a)), vreinterpretq_s32_u8(b));
            let high = vqmovun_high_s32(vqmovun_s32(vreinterpretq_s32_u8(c)), vreinterpretq_s32_u8(d));
            vqmovn_high_u16(vqmovn_u16(low), high)
        }

        fn bytes_of_u16(a: V, b: V) -> V {
            vuzp1q_u8(a, b)
        }
        fn pack_u32(a: V, b: V) -> V { lanes!(u16: vuzp1q_u16(a, b)) }
        fn bytes_of_packed(a: V, b: V) -> V {
            vqmovn_high_u16(vqmovn_u16(vreinterpretq_u16_u8(a)), vreinterpretq_u16_u8(b))
        }

        fn i32_to_f32(v: V) -> V { vreinterpretq_u8_f32(vcvtq_f32_s32(vreinterpretq_s32_u8(v))) }
        fn add_f32(a: V, b: V) -> V { lanes!(f32: vaddq_f32(a, b)) }
        fn mul_f32(a: V, b: V) -> V { lanes!(f32: vmulq_f32(a, b)) }
        fn round_f32(v: V) -> V { vreinterpretq_u8_s32(vcvtnq_s32_f32(vreinterpretq_f32_u8(v))) }
        fn truncate_f32(v: V) -> V { vreinterpretq_u8_s32(vcvtq_s32_f32(vreinterpretq_f32_u8(v))) }

        fn weigh_in_f64(rgb: [V; 3], weights: [f64; 3]) -> V {
            let mut sums = [vdupq_n_f64(-0.0); 2];
            for (v, weight) in rgb.into_iter().zip(weights) {
                let v = vreinterpretq_u32_u8(v);
                for (sum, half) in sums.iter_mut().zip([vmovl_u32(vget_low_u32(v)), vmovl_high_u32(v)]) {
                    *sum = vaddq_f64(*sum, vmulq_n_f64(vcvtq_f64_u64(half), weight));
                }
            }
            vreinterpretq_u8_u32(vmovn_high_u64(vmovn_u64(vcvtq_u64_f64(sums[0])), vcvtq_u64_f64(sums[1])))
        }
    }
}
