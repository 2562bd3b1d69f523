//! x86-64 with AVX2: 32 bytes, as two windows of 16.

use std::arch::asm;
use std::arch::x86_64::*;

use super::{PIECE, Simd};

type V = __m256i;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx2(());

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt");
        present.then_some(Self(()))
    }

    intrinsics! {
        // 1 in each byte that has a bit in `mask`, or else whose window has one for the byte before.
        fn ones_at(mask: u64, own: bool) -> V {
            let (each, bits) = (0x0101_0101_0101_0101, 0x8040_2010_0804_0201_u64 as i64);
            let (mut bytes, mut bits) = (_mm256_setr_epi64x(0, each, 2 * each, 3 * each), _mm256_set1_epi64x(bits));
            if !own {
                (bytes, bits) = (_mm256_bslli_epi128::<1>(bytes), _mm256_bslli_epi128::<1>(bits));
            }
            let copies = _mm256_shuffle_epi8(_mm256_set1_epi32(mask as i32), bytes);
            _mm256_min_epu8(_mm256_and_si256(copies, bits), _mm256_set1_epi8(1))
        }
        // For each byte, the sum of those up to it in its window. They are small, so a product
        // gives the sums within each four.
        fn counts(ones: V) -> V {
            let sums = _mm256_mullo_epi32(ones, _mm256_set1_epi32(0x0101_0101));
            let (three, seven, eleven) = (0x0303_0303, 0x0707_0707, 0x0b0b_0b0b);
            let sums = _mm256_add_epi8(sums, _mm256_shuffle_epi8(sums, _mm256_setr_epi32(-1, three, -1, eleven, -1, three, -1, eleven)));
            _mm256_add_epi8(sums, _mm256_shuffle_epi8(sums, _mm256_setr_epi32(-1, -1, seven, seven, -1, -1, seven, seven)))
        }
        // The count less one where there is a one, and elsewhere -1, which picks zero.
        fn pick_ones(ones: V, counts: V) -> V { _mm256_add_epi8(_mm256_sign_epi8(counts, ones), _mm256_set1_epi8(-1)) }
        fn zeros_of(v: V) -> (V, u64) {
            let zeros = _mm256_cmpeq_epi8(v, _mm256_setzero_si256());
            (_mm256_abs_epi8(zeros), u64::from(_mm256_movemask_epi8(zeros) as u32))
        }
    }

    /// What each window takes its bytes from, under `mask`.
    #[inline(always)]
    fn windows_for(self, mask: u64, packed: &[u8]) -> V {
        self.load_windows(&packed[..32], [0, (mask as u16).count_ones() as usize])
    }

    /// [`Simd::spread`], given the mask as `ones` too. Counting in the vector is quicker than a table.
    #[inline(always)]
    fn spread_at(self, ones: V, mask: u64, packed: &[u8]) -> V {
        self.pick(self.windows_for(mask, packed), self.pick_ones(ones, self.counts(ones)))
    }
}

impl Simd for Avx2 {
    type Vector = V;
    const BYTES: usize = 32;
    const WINDOW: usize = 16;

    #[inline(always)]
    fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,popcnt")]
        fn enabled<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }
        // SAFETY: `self` proves that the CPU has both.
        unsafe { enabled(kernel) }
    }

    /// A shuffle reaches 16 entries, and gives zero for an index with its top bit set. Stepping
    /// the index down by 16 therefore hits every row of a half-table up to the index's own, so
    /// each row is stored as its difference from the one before, and the hits are XORed.
    fn prepare_table(self, table: &[u8; 256]) -> [u8; 256] {
        std::array::from_fn(|i| if i % 128 < 16 { table[i] } else { table[i] ^ table[i - 16] })
    }

    #[inline(always)]
    unsafe fn load_windows_unchecked(self, bytes: &[u8], starts: [usize; 2]) -> V {
        let bytes = bytes.as_ptr();
        // SAFETY: `self` proves AVX2, and the caller the bounds.
        unsafe { _mm256_loadu2_m128i(bytes.add(starts[1]).cast(), bytes.add(starts[0]).cast()) }
    }

    /// The compiler spells the intrinsic as a widening multiply, and inside loops it fails to
    /// find the single instruction again.
    #[inline(always)]
    fn mul_high_u16(self, a: V, b: V) -> V {
        #[inline]
        #[target_feature(enable = "avx2")]
        fn multiply(a: V, b: V) -> V {
            let high;
            // SAFETY: the instruction reads two registers and writes one.
            unsafe {
                asm!("vpmulhuw {}, {}, {}", lateout(ymm_reg) high, in(ymm_reg) a, in(ymm_reg) b, options(pure, nomem, nostack, preserves_flags))
            };
            high
        }
        // SAFETY: `self` proves the CPU features.
        unsafe { multiply(a, b) }
    }

    #[inline(always)]
    fn spread(self, mask: u64, packed: &[u8]) -> V {
        self.spread_at(self.ones_at(mask, true), mask, packed)
    }

    #[inline(always)]
    fn fill_zeros(self, v: V, packed: &[u8]) -> (V, usize) {
        let (ones, mask) = self.zeros_of(v);
        (self.or(v, self.spread_at(ones, mask, packed)), mask.count_ones() as usize)
    }

    #[inline(always)]
    fn stretch(self, mask: u64, packed: &[u8]) -> V {
        self.pick(self.windows_for(mask, packed), self.counts(self.ones_at(mask, false)))
    }

    intrinsics! {
        fn look_up(prepared: &[u8; 256], indices: V) -> V {
            let mut stepped = _mm256_and_si256(indices, _mm256_set1_epi8(0x7f));
            let mut halves = [_mm256_setzero_si256(); 2];
            for row in 0..8 {
                for (half, found) in halves.iter_mut().enumerate() {
                    let entries = _mm_loadu_si128(prepared[128 * half + 16 * row..][..16].as_ptr().cast());
                    let hits = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), stepped);
                    *found = _mm256_xor_si256(*found, hits);
                }
                stepped = _mm256_sub_epi8(stepped, _mm256_set1_epi8(16));
            }
            _mm256_blendv_epi8(halves[0], halves[1], indices)
        }

        fn load(bytes: &[u8]) -> V { _mm256_loadu_si256(bytes[..32].as_ptr().cast()) }
        fn load_pieces(pieces: [&[u8; PIECE]; 4]) -> V {
            _mm256_loadu2_m128i(pieces[1].as_ptr().cast(), pieces[0].as_ptr().cast())
        }
        fn store(v: V, out: &mut [u8]) -> () { _mm256_storeu_si256(out[..32].as_mut_ptr().cast(), v) }
        fn splat_u32(value: u32) -> V { _mm256_set1_epi32(value as i32) }

        fn pick(v: V, picks: V) -> V { _mm256_shuffle_epi8(v, picks) }
        fn max_u8(a: V, b: V) -> V { _mm256_max_epu8(a, b) }
        fn and(a: V, b: V) -> V { _mm256_and_si256(a, b) }
        fn or(a: V, b: V) -> V { _mm256_or_si256(a, b) }
        fn xor(a: V, b: V) -> V { _mm256_xor_si256(a, b) }
        fn equal_bytes(a: V, b: V) -> u64 { u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b)) as u32) }

        fn add_u8(a: V, b: V) -> V { _mm256_add_epi8(a, b) }
        fn running_sums(v: V) -> V {
            let v = _mm256_add_epi8(v, _mm256_slli_epi64::<8>(v));
            let v = _mm256_add_epi8(v, _mm256_slli_epi64::<16>(v));
            let v = _mm256_add_epi8(v, _mm256_slli_epi64::<32>(v));
            let sevens = 0x0707_0707_0707_0707;
            let v = _mm256_add_epi8(v, _mm256_shuffle_epi8(v, _mm256_setr_epi64x(-1, sevens, -1, sevens)));
            let totals = _mm256_shuffle_epi8(v, _mm256_set1_epi8(15));
            _mm256_add_epi8(v, _mm256_permute2x128_si256::<0x08>(totals, totals))
        }
        fn splat_last(v: V) -> V { _mm256_shuffle_epi8(_mm256_permute2x128_si256::<0x11>(v, v), _mm256_set1_epi8(15)) }
        fn shift_each_u32(v: V, bits: V) -> V { _mm256_srlv_epi32(v, bits) }

        fn dot_u8(v: V, weights: V) -> V { _mm256_maddubs_epi16(v, weights) }
        fn dot_i16(v: V, weights: V) -> V { _mm256_madd_epi16(v, weights) }
        fn weigh_u8(a: V, b: V, weights: [u8; 2]) -> [V; 2] {
            let weights = _mm256_set1_epi16(i16::from_le_bytes(weights));
            let (low, high) = (_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b));
            [_mm256_maddubs_epi16(low, weights), _mm256_maddubs_epi16(high, weights)]
        }
        fn order_weighed(sums: [V; 2]) -> [V; 2] {
            let [low, high] = sums;
            [_mm256_permute2x128_si256::<0x20>(low, high), _mm256_permute2x128_si256::<0x31>(low, high)]
        }

        fn add_u16(a: V, b: V) -> V { _mm256_add_epi16(a, b) }
        fn mul_low_u16(a: V, b: V) -> V { _mm256_mullo_epi16(a, b) }
        fn shift_u16(v: V, bits: i32) -> V { _mm256_srl_epi16(v, _mm_cvtsi32_si128(bits)) }
        fn round_shift_u16(v: V, bits: i32) -> V { _mm256_mulhrs_epi16(v, _mm256_set1_epi16(1 << (15 - bits))) }
        fn add_u32(a: V, b: V) -> V { _mm256_add_epi32(a, b) }
        fn shift_u32(v: V, bits: i32) -> V { _mm256_srl_epi32(v, _mm_cvtsi32_si128(bits)) }
        fn shift_i32(v: V, bits: u32) -> V { _mm256_sra_epi32(v, _mm_cvtsi32_si128(bits as i32)) }
        fn min_u32(a: V, b: V) -> V { _mm256_min_epu32(a, b) }

        fn transpose_u32(vectors: [V; 4]) -> [V; 4] {
            let [a, b, c, d] = vectors;
            let (ab_low, ab_high) = (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
            let (cd_low, cd_high) = (_mm256_unpacklo_epi32(c, d), _mm256_unpackhi_epi32(c, d));
            [
                _mm256_unpacklo_epi64(ab_low, cd_low),
                _mm256_unpackhi_epi64(ab_low, cd_low),
                _mm256_unpacklo_epi64(ab_high, cd_high),
                _mm256_unpackhi_epi64(ab_high, cd_high),
            ]
        }
        fn pair_up(a: V, b: V) -> [V; 4] {
            let (low, high, zero) = (_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b), _mm256_set1_epi32(0));
            [
                _mm256_unpacklo_epi8(low, zero),
                _mm256_unpackhi_epi8(low, zero),
                _mm256_unpacklo_epi8(high, zero),
                _mm256_unpackhi_epi8(high, zero),
            ]
        }
        fn clamp_to_bytes(vectors: [V; 4]) -> V {
            let [a, b, c, d] = vectors;
            _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d))
        }

        fn bytes_of_u16(a: V, b: V) -> V {
            _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packus_epi16(a, b))
        }
        fn pack_u32(a: V, b: V) -> V { _mm256_packus_epi32(a, b) }
        fn zeros_of_packed(a: V, b: V) -> u64 {
            u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_packs_epi16(a, b), _mm256_setzero_si256())) as u32)
        }
        fn bytes_of_packed(a: V, b: V) -> V {
            _mm256_permutevar8x32_epi32(_mm256_packus_epi16(a, b), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
        }

        fn i32_to_f32(v: V) -> V { _mm256_castps_si256(_mm256_cvtepi32_ps(v)) }
        fn add_f32(a: V, b: V) -> V {
            _mm256_castps_si256(_mm256_add_ps(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b)))
        }
        fn mul_f32(a: V, b: V) -> V {
            _mm256_castps_si256(_mm256_mul_ps(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b)))
        }
        fn round_f32(v: V) -> V { _mm256_cvtps_epi32(_mm256_castsi256_ps(v)) }
        fn truncate_f32(v: V) -> V { _mm256_cvttps_epi32(_mm256_castsi256_ps(v)) }

        fn weigh_in_f64(rgb: [V; 3], weights: [f64; 3]) -> V {
            let mut sums = [_mm256_set1_pd(-0.0); 2];
            for (v, weight) in rgb.into_iter().zip(weights) {
                let halves = [_mm256_castsi256_si128(v), _mm256_extracti128_si256::<1>(v)];
                for (sum, half) in sums.iter_mut().zip(halves) {
                    *sum = _mm256_add_pd(*sum, _mm256_mul_pd(_mm256_cvtepi32_pd(half), _mm256_set1_pd(weight)));
                }
            }
            _mm256_setr_m128i(_mm256_cvttpd_epi32(sums[0]), _mm256_cvttpd_epi32(sums[1]))
        }
    }
}
