//! x86-64 with AVX-512 and its byte permutes (Ice Lake, Zen 4 and later): one window of 64 bytes.

use std::arch::asm;
use std::arch::x86_64::*;

use super::{PIECE, Simd};

type V = __m512i;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx512(());

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512vbmi2")
            && is_x86_feature_detected!("avx512vnni")
            && is_x86_feature_detected!("popcnt");
        present.then_some(Self(()))
    }

    intrinsics! {
        fn ones_at(mask: u64) -> V { _mm512_maskz_set1_epi8(mask, 1) }
        fn permute(v: V, places: V) -> V { _mm512_permutexvar_epi8(places, v) }
    }
}

impl Simd for Avx512 {
    type Vector = V;
    const BYTES: usize = 64;
    const WINDOW: usize = 64;

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        #[target_feature(enable = "avx512vbmi,avx512vbmi2,avx512vnni,popcnt")]
        fn enabled<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { enabled(kernel) }
    }

    #[inline(always)]
    unsafe fn load_windows_unchecked(self, bytes: &[u8], starts: [usize; 2]) -> V {
        // SAFETY: `self` proves AVX-512, and the caller the bounds.
        unsafe { _mm512_loadu_si512(bytes.as_ptr().add(starts[0]).cast()) }
    }

    /// Spelled out for the same reason as AVX2's.
    #[inline(always)]
    fn mul_high_u16(self, a: V, b: V) -> V {
        #[inline]
        #[target_feature(enable = "avx512f,avx512bw")]
        fn multiply(a: V, b: V) -> V {
            let high;
            // SAFETY: the instruction reads two registers and writes one.
            unsafe {
                asm!("vpmulhuw {}, {}, {}", lateout(zmm_reg) high, in(zmm_reg) a, in(zmm_reg) b, options(pure, nomem, nostack, preserves_flags))
            };
            high
        }
        // SAFETY: `self` proves the CPU features.
        unsafe { multiply(a, b) }
    }

    /// Spelled out, or the compiler folds the load into it. Bochs 2.7, on which the tests run this
    /// back end, gets that form wrong: it loads only the bytes whose own bit is set.
    #[inline(always)]
    fn spread(self, mask: u64, packed: &[u8]) -> V {
        #[inline]
        #[target_feature(enable = "avx512f,avx512bw,avx512vbmi2")]
        fn expand(mask: u64, packed: V) -> V {
            let spread;
            // SAFETY: the instruction reads two registers and writes one.
            unsafe {
                asm!("vpexpandb {}{{{}}}{{z}}, {}", lateout(zmm_reg) spread, in(kreg) mask, in(zmm_reg) packed, options(pure, nomem, nostack, preserves_flags))
            };
            spread
        }
        // SAFETY: `self` proves the CPU features.
        unsafe { expand(mask, self.load(packed)) }
    }

    #[inline(always)]
    fn stretch(self, mask: u64, packed: &[u8]) -> V {
        self.permute(self.load(packed), self.running_sums(self.ones_at(mask << 1)))
    }

    intrinsics! {
        fn look_up(prepared: &[u8; 256], indices: V) -> V {
            let mut halves = [_mm512_setzero_si512(); 2];
            for (found, entries) in halves.iter_mut().zip(prepared.as_chunks::<128>().0) {
                let first = _mm512_loadu_si512(entries[..64].as_ptr().cast());
                let second = _mm512_loadu_si512(entries[64..].as_ptr().cast());
                *found = _mm512_permutex2var_epi8(first, indices, second);
            }
            _mm512_mask_blend_epi8(_mm512_movepi8_mask(indices), halves[0], halves[1])
        }

        fn load(bytes: &[u8]) -> V { _mm512_loadu_si512(bytes[..64].as_ptr().cast()) }
        fn load_pieces(pieces: [&[u8; PIECE]; 4]) -> V {
            let low = _mm256_loadu2_m128i(pieces[1].as_ptr().cast(), pieces[0].as_ptr().cast());
            let high = _mm256_loadu2_m128i(pieces[3].as_ptr().cast(), pieces[2].as_ptr().cast());
            _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high)
        }
        fn store(v: V, out: &mut [u8]) -> () { _mm512_storeu_si512(out[..64].as_mut_ptr().cast(), v) }
        fn splat_u32(value: u32) -> V { _mm512_set1_epi32(value as i32) }

        fn pick(v: V, picks: V) -> V { _mm512_maskz_permutexvar_epi8(!_mm512_movepi8_mask(picks), picks, v) }
        fn max_u8(a: V, b: V) -> V { _mm512_max_epu8(a, b) }
        fn and(a: V, b: V) -> V { _mm512_and_si512(a, b) }
        fn or(a: V, b: V) -> V { _mm512_or_si512(a, b) }
        fn xor(a: V, b: V) -> V { _mm512_xor_si512(a, b) }
        fn equal_bytes(a: V, b: V) -> u64 { _mm512_cmpeq_epi8_mask(a, b) }

        fn add_u8(a: V, b: V) -> V { _mm512_add_epi8(a, b) }
        // Shifts give the sums within each 8 bytes, which leaves few steps to the one port that permutes.
        fn running_sums(v: V) -> V {
            let v = _mm512_add_epi8(v, _mm512_slli_epi64::<8>(v));
            let v = _mm512_add_epi8(v, _mm512_slli_epi64::<16>(v));
            let mut sums = _mm512_add_epi8(v, _mm512_slli_epi64::<32>(v));
            let each = 0x0101_0101_0101_0101;
            let lasts = _mm512_setr_epi64(7 * each, 15 * each, 23 * each, 31 * each, 39 * each, 47 * each, 55 * each, 63 * each);
            for back in [8, 16, 32] {
                let earlier = _mm512_sub_epi8(lasts, _mm512_set1_epi8(back));
                sums = _mm512_add_epi8(sums, _mm512_maskz_permutexvar_epi8(u64::MAX << back, earlier, sums));
            }
            sums
        }
        fn splat_last(v: V) -> V { _mm512_permutexvar_epi8(_mm512_set1_epi8(63), v) }
        fn shift_each_u32(v: V, bits: V) -> V { _mm512_srlv_epi32(v, bits) }

        fn dot_u8(v: V, weights: V) -> V { _mm512_maddubs_epi16(v, weights) }
        fn dot_i16(v: V, weights: V) -> V { _mm512_madd_epi16(v, weights) }
        fn add_dot_i16(sum: V, v: V, weights: V) -> V { _mm512_dpwssd_epi32(sum, v, weights) }
        fn weigh_u8(a: V, b: V, weights: [u8; 2]) -> [V; 2] {
            let weights = _mm512_set1_epi16(i16::from_le_bytes(weights));
            let (low, high) = (_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b));
            [_mm512_maddubs_epi16(low, weights), _mm512_maddubs_epi16(high, weights)]
        }
        fn order_weighed(sums: [V; 2]) -> [V; 2] {
            let [low, high] = sums;
            [
                _mm512_permutex2var_epi64(low, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), high),
                _mm512_permutex2var_epi64(low, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), high),
            ]
        }

        fn add_u16(a: V, b: V) -> V { _mm512_add_epi16(a, b) }
        fn mul_low_u16(a: V, b: V) -> V { _mm512_mullo_epi16(a, b) }
        fn shift_u16(v: V, bits: i32) -> V { _mm512_srl_epi16(v, _mm_cvtsi32_si128(bits)) }
        fn round_shift_u16(v: V, bits: i32) -> V { _mm512_mulhrs_epi16(v, _mm512_set1_epi16(1 << (15 - bits))) }
        fn add_u32(a: V, b: V) -> V { _mm512_add_epi32(a, b) }
        fn shift_u32(v: V, bits: i32) -> V { _mm512_srl_epi32(v, _mm_cvtsi32_si128(bits)) }
        fn shift_i32(v: V, bits: u32) -> V { _mm512_srav_epi32(v, _mm512_set1_epi32(bits as i32)) }
        fn min_u32(a: V, b: V) -> V { _mm512_min_epu32(a, b) }

        fn pick_in_pieces(v: V, picks: V) -> V { _mm512_shuffle_epi8(v, picks) }
        fn transpose_u32(vectors: [V; 4]) -> [V; 4] {
            let [a, b, c, d] = vectors;
            let (ab_low, ab_high) = (_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
            let (cd_low, cd_high) = (_mm512_unpacklo_epi32(c, d), _mm512_unpackhi_epi32(c, d));
            [
                _mm512_unpacklo_epi64(ab_low, cd_low),
                _mm512_unpackhi_epi64(ab_low, cd_low),
                _mm512_unpacklo_epi64(ab_high, cd_high),
                _mm512_unpackhi_epi64(ab_high, cd_high),
            ]
        }
        fn pair_up(a: V, b: V) -> [V; 4] {
            let (low, high, zero) = (_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b), _mm512_set1_epi32(0));
            [
                _mm512_unpacklo_epi8(low, zero),
                _mm512_unpackhi_epi8(low, zero),
                _mm512_unpacklo_epi8(high, zero),
                _mm512_unpackhi_epi8(high, zero),
            ]
        }
        fn clamp_to_bytes(vectors: [V; 4]) -> V {
            let [a, b, c, d] = vectors;
            _mm512_packus_epi16(_mm512_packs_epi32(a, b), _mm512_packs_epi32(c, d))
        }

        fn bytes_of_u16(a: V, b: V) -> V {
            _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), _mm512_packus_epi16(a, b))
        }
        fn pack_u32(a: V, b: V) -> V { _mm512_packus_epi32(a, b) }
        fn zeros_of_packed(a: V, b: V) -> u64 { _mm512_cmpeq_epi8_mask(_mm512_packs_epi16(a, b), _mm512_setzero_si512()) }
        fn bytes_of_packed(a: V, b: V) -> V {
            let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            _mm512_permutexvar_epi32(order, _mm512_packus_epi16(a, b))
        }

        fn i32_to_f32(v: V) -> V { _mm512_castps_si512(_mm512_cvtepi32_ps(v)) }
        fn add_f32(a: V, b: V) -> V {
            _mm512_castps_si512(_mm512_add_ps(_mm512_castsi512_ps(a), _mm512_castsi512_ps(b)))
        }
        fn mul_f32(a: V, b: V) -> V {
            _mm512_castps_si512(_mm512_mul_ps(_mm512_castsi512_ps(a), _mm512_castsi512_ps(b)))
        }
        fn round_f32(v: V) -> V { _mm512_cvtps_epi32(_mm512_castsi512_ps(v)) }
        fn truncate_f32(v: V) -> V { _mm512_cvttps_epi32(_mm512_castsi512_ps(v)) }

        fn weigh_in_f64(rgb: [V; 3], weights: [f64; 3]) -> V {
            let mut sums = [_mm512_set1_pd(-0.0); 2];
            for (v, weight) in rgb.into_iter().zip(weights) {
                let halves = [_mm512_castsi512_si256(v), _mm512_extracti64x4_epi64::<1>(v)];
                for (sum, half) in sums.iter_mut().zip(halves) {
                    *sum = _mm512_add_pd(*sum, _mm512_mul_pd(_mm512_cvtepi32_pd(half), _mm512_set1_pd(weight)));
                }
            }
            let first = _mm512_castsi256_si512(_mm512_cvttpd_epi32(sums[0]));
            _mm512_inserti64x4::<1>(first, _mm512_cvttpd_epi32(sums[1]))
        }
    }
}
