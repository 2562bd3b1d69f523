//! Between frames of any dtype and layout, and planes of bytes.
//!
//! A frame's planes are the lowest byte of each channel, then the next byte of each, and so on. A
//! channel of floats that were bytes has those bytes in its first plane, zeros in its others, and a
//! scale that says how they became floats.

use std::sync::LazyLock;

use super::channels;
use crate::frame::Dtype;
use crate::simd::Backend;

/// How the frames of one read or write lie in memory.
#[derive(Clone, Copy, Debug)]
pub struct Frames {
    pub channels: usize,
    /// Whether they are HWC rather than CHW.
    pub interleaved: bool,
    pub dtype: Dtype,
}

/// For scales 1 to 3, the bits of each byte's float: `x`, `x / 255` and `x * (1 / 255)`.
type Floats = [[u32; 256]; 3];

static SINGLES: LazyLock<Floats> = LazyLock::new(|| {
    let scales: [fn(f32) -> f32; 3] = [|x| x, |x| x / 255.0, |x| x * (1.0 / 255.0)];
    scales.map(|scale| std::array::from_fn(|x| scale(x as f32).to_bits()))
});

static HALVES: LazyLock<Floats> = LazyLock::new(|| {
    let step = half_to_single(to_half((1.0f32 / 255.0).to_bits()));
    let products = std::array::from_fn(|x| (x as f32 * step).to_bits());
    [SINGLES[0], SINGLES[1], products].map(|floats| floats.map(to_half))
});

/// The exponents of a float32 and of a float16 differ by this.
const BIAS: u32 = 112 << 23;

/// Rounds to even. Like [`half_to_single`], it is right for zero and for normal positive numbers.
fn to_half(single: u32) -> u32 {
    let bits = single.saturating_sub(BIAS);
    (bits + 0xfff + (bits >> 13 & 1)) >> 13
}

fn half_to_single(half: u32) -> f32 {
    f32::from_bits((half << 13) + BIAS)
}

impl Frames {
    pub fn planes(self) -> usize {
        self.channels * self.dtype.bytes()
    }

    /// Whether a frame is its planes as it lies.
    pub(super) fn is_planar(self) -> bool {
        self.dtype == Dtype::U8 && (!self.interleaved || self.channels == 1)
    }

    fn floats(self) -> &'static [[u32; 256]] {
        match self.dtype {
            Dtype::F16 => &*HALVES,
            Dtype::F32 => &*SINGLES,
            _ => &[],
        }
    }

    /// Where a channel's samples start, and how far apart they are.
    fn samples_of(self, channel: usize, plane_len: usize) -> (usize, usize) {
        if self.interleaved { (channel, self.channels) } else { (channel * plane_len, 1) }
    }

    /// Fills `planes`, and for wider dtypes each channel's scale.
    pub(super) fn split(
        self,
        backend: Backend,
        frame: &[u8],
        planes: &mut [u8],
        scales: &mut [u8],
    ) {
        match self.dtype.bytes() {
            1 => channels::split(backend, self.channels, frame, planes),
            2 => self.split_wide::<2>(backend, frame.as_chunks().0, planes, scales),
            _ => self.split_wide::<4>(backend, frame.as_chunks().0, planes, scales),
        }
    }

    pub(super) fn join(self, backend: Backend, planes: &[u8], scales: &[u8], frame: &mut [u8]) {
        match self.dtype.bytes() {
            1 => channels::join(backend, self.channels, planes, frame),
            2 => self.join_wide::<2>(backend, planes, scales, frame.as_chunks_mut().0),
            _ => self.join_wide::<4>(backend, planes, scales, frame.as_chunks_mut().0),
        }
    }

    fn split_wide<const N: usize>(
        self,
        backend: Backend,
        frame: &[[u8; N]],
        planes: &mut [u8],
        scales: &mut [u8],
    ) {
        let len = frame.len() / self.channels;
        for (channel, scale) in scales[..self.channels].iter_mut().enumerate() {
            let (first, step) = self.samples_of(channel, len);
            let samples = &frame[first..];
            let mut own = planes.chunks_exact_mut(len).skip(channel).step_by(self.channels);
            let lowest = own.next().expect("a plane for each byte");
            let were_bytes = |(scale, floats): (usize, &[u32; 256])| {
                let factor = if scale == 0 { 1.0 } else { 255.0 };
                lowest.iter_mut().zip(samples.iter().step_by(step)).all(|(byte, &sample)| {
                    let bits = bits_of(sample);
                    let value = if N == 2 { half_to_single(bits) } else { f32::from_bits(bits) };
                    *byte = (value * factor + 0.5) as u8;
                    floats[usize::from(*byte)] == bits
                })
            };
            *scale =
                self.floats().iter().enumerate().position(were_bytes).map_or(0, |at| at as u8 + 1);
            if *scale != 0 {
                own.for_each(|plane| plane.fill(0));
                continue;
            }
            for (byte, plane) in [lowest].into_iter().chain(own).enumerate() {
                let take =
                    |(out, &sample): (&mut u8, _)| *out = (bits_of(sample) >> (8 * byte)) as u8;
                backend.run(
                    #[inline(always)]
                    || match step {
                        1 => plane.iter_mut().zip(samples).for_each(take),
                        _ => plane.iter_mut().zip(samples.iter().step_by(step)).for_each(take),
                    },
                );
            }
        }
    }

    fn join_wide<const N: usize>(
        self,
        backend: Backend,
        planes: &[u8],
        scales: &[u8],
        frame: &mut [[u8; N]],
    ) {
        let len = frame.len() / self.channels;
        for (channel, &scale) in scales[..self.channels].iter().enumerate() {
            let (first, step) = self.samples_of(channel, len);
            let samples = &mut frame[first..];
            // A narrower sample repeats its planes, and drops the upper bytes.
            let plane = |byte: usize| &planes[(byte % N * self.channels + channel) * len..][..len];
            backend.run(
                #[inline(always)]
                || match self.floats().get(usize::from(scale).wrapping_sub(1)) {
                    Some(floats) => {
                        fill(samples, step, plane(0).iter().map(|&x| floats[usize::from(x)]))
                    }
                    None => {
                        let bytes = plane(0).iter().zip(plane(1)).zip(plane(2)).zip(plane(3));
                        fill(
                            samples,
                            step,
                            bytes.map(|(((&a, &b), &c), &d)| u32::from_le_bytes([a, b, c, d])),
                        );
                    }
                },
            );
        }
    }
}

#[inline(always)]
fn bits_of<const N: usize>(sample: [u8; N]) -> u32 {
    match N {
        2 => u16::from_ne_bytes([sample[0], sample[1]]).into(),
        _ => u32::from_ne_bytes(std::array::from_fn(|i| sample[i])),
    }
}

#[inline(always)]
fn fill<const N: usize>(samples: &mut [[u8; N]], step: usize, bits: impl Iterator<Item = u32>) {
    let put = |(sample, bits): (&mut [u8; N], u32)| match N {
        2 => sample.copy_from_slice(&(bits as u16).to_ne_bytes()),
        _ => sample.copy_from_slice(&bits.to_ne_bytes()),
    };
    match step {
        1 => samples.iter_mut().zip(bits).for_each(put),
        _ => samples.iter_mut().step_by(step).zip(bits).for_each(put),
    }
}
