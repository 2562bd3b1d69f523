//! Colour to gray.

use super::RowKernel;
use crate::simd::{Backend, MAX_BYTES, PICK_ZERO, Simd, block_starts, dispatch};

const GYMNASIUM: [f64; 3] = [0.2125, 0.7154, 0.0721];
const FLOAT32: [f32; 3] = [0.299, 0.587, 0.114];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    OpenCv,
    Gymnasium,
    Float32,
}

impl Formula {
    #[inline(always)]
    pub(crate) fn gray(self, rgb: [u8; 3]) -> u8 {
        match self {
            Self::OpenCv => {
                let [r, g, b] = rgb.map(u32::from);
                ((9798 * r + 19235 * g + 3735 * b + (1 << 14)) >> 15) as u8
            }
            Self::Gymnasium => {
                let [r, g, b] = rgb.map(f64::from);
                (r * GYMNASIUM[0] + g * GYMNASIUM[1] + b * GYMNASIUM[2]) as u8
            }
            Self::Float32 => {
                let [r, g, b] = rgb.map(f32::from);
                (r * FLOAT32[0] + g * FLOAT32[1] + b * FLOAT32[2]) as u8
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Rgb,
    Bgr,
}

impl Order {
    /// The channels that hold red, green and blue.
    fn channels(self) -> [usize; 3] {
        match self {
            Self::Rgb => [0, 1, 2],
            Self::Bgr => [2, 1, 0],
        }
    }
}

/// The kernel for pixels of 3 channels, or of 4 whose last is ignored.
pub fn gray(backend: Backend, formula: Formula, order: Order, channels: usize) -> RowKernel {
    match channels {
        3 => gray_of::<3>(backend, formula, order),
        _ => gray_of::<4>(backend, formula, order),
    }
}

fn gray_of<const C: usize>(backend: Backend, formula: Formula, order: Order) -> RowKernel {
    dispatch!(
        backend,
        simd => vectorised::<_, C>(simd, formula, order),
        portable => Box::new(move |rows, out| {
            rows.map_into(out, |row, out| gray_row::<C>(formula, order, row, out));
        }),
    )
}

fn gray_row<const C: usize>(formula: Formula, order: Order, row: &[u8], out: &mut [u8]) {
    let [r, g, b] = order.channels();
    for (pixel, out) in row.as_chunks::<C>().0.iter().zip(out) {
        *out = formula.gray([pixel[r], pixel[g], pixel[b]]);
    }
}

fn vectorised<S: Simd, const C: usize>(simd: S, formula: Formula, order: Order) -> RowKernel {
    let [r, g, b] = order.channels().map(Some);
    let planes = [r, g, b].map(|channel| Picks::<S, C>::new(simd, [channel, None, None, None]));
    let pairs = Picks::<S, C>::new(simd, [r, g, g, b]);
    macro_rules! kernel {
        (|$pixels:ident, $quarter:ident| $lanes:expr, $narrow:expr) => {
            Box::new(move |rows, out| {
                simd.run(
                    #[inline(always)]
                    || {
                        rows.map_into(
                            out,
                            #[inline(always)]
                            |row, out| {
                                if out.len() < S::BYTES {
                                    return gray_row::<C>(formula, order, row, out);
                                }
                                for x in block_starts(out.len(), S::BYTES) {
                                    let $pixels = &row[C * x..][..C * S::BYTES];
                                    let mut quarters = [simd.splat_u32(0); 4];
                                    for ($quarter, lanes) in quarters.iter_mut().enumerate() {
                                        *lanes = $lanes;
                                    }
                                    simd.store($narrow(simd, quarters), &mut out[x..]);
                                }
                            },
                        )
                    },
                )
            })
        };
    }
    match formula {
        Formula::OpenCv => kernel!(
            |pixels, quarter| doubled_opencv(simd, pairs.apply(simd, pixels, quarter)),
            halve_to_bytes
        ),
        Formula::Gymnasium => kernel!(
            |pixels, quarter| simd.weigh_in_f64(split(simd, &planes, pixels, quarter), GYMNASIUM),
            S::bytes_of_u32
        ),
        Formula::Float32 => kernel!(
            |pixels, quarter| float32(simd, split(simd, &planes, pixels, quarter)),
            S::bytes_of_u32
        ),
    }
}

/// OpenCV's sum over 2^14, from lanes of R, G, G, B. Its weights factor into bytes:
/// 9798 R + 19235 G + 3735 B = 142 (69 R + 32 G) + 249 (59 G + 15 B).
#[inline(always)]
fn doubled_opencv<S: Simd>(simd: S, rggb: S::Vector) -> S::Vector {
    let brackets = simd.dot_u8(rggb, simd.splat_u32(u32::from_le_bytes([69, 32, 59, 15])));
    simd.shift_u32(simd.dot_i16(brackets, simd.splat_u32(142 | 249 << 16)), 14)
}

#[inline(always)]
fn halve_to_bytes<S: Simd>(simd: S, [a, b, c, d]: [S::Vector; 4]) -> S::Vector {
    let first = simd.round_shift_u16(simd.pack_u32(a, b), 1);
    simd.bytes_of_packed(first, simd.round_shift_u16(simd.pack_u32(c, d), 1))
}

#[inline(always)]
fn float32<S: Simd>(simd: S, mut rgb: [S::Vector; 3]) -> S::Vector {
    for (lanes, weight) in rgb.iter_mut().zip(FLOAT32) {
        *lanes = simd.mul_f32(simd.i32_to_f32(*lanes), simd.splat_f32(weight));
    }
    simd.truncate_f32(simd.add_f32(simd.add_f32(rgb[0], rgb[1]), rgb[2]))
}

#[inline(always)]
fn split<S: Simd, const C: usize>(
    simd: S,
    [r, g, b]: &[Picks<S, C>; 3],
    pixels: &[u8],
    quarter: usize,
) -> [S::Vector; 3] {
    [r.apply(simd, pixels, quarter), g.apply(simd, pixels, quarter), b.apply(simd, pixels, quarter)]
}

/// Gives each pixel in a quarter of a block a 32-bit lane, filled with chosen channels.
#[derive(Clone, Copy)]
struct Picks<S: Simd, const C: usize>([S::Vector; 4]);

impl<S: Simd, const C: usize> Picks<S, C> {
    fn new(simd: S, channels: [Option<usize>; 4]) -> Self {
        Self(std::array::from_fn(|quarter| {
            let mut picks = [PICK_ZERO; MAX_BYTES];
            for (i, pick) in picks[..S::BYTES].iter_mut().enumerate() {
                let pixel = C * (quarter * S::BYTES + i - i % 4) / 4;
                let start = Self::starts(quarter)[i / S::WINDOW];
                *pick =
                    channels[i % 4].map_or(PICK_ZERO, |channel| (pixel + channel - start) as u8);
            }
            simd.load(&picks)
        }))
    }

    /// Each window starts at its first pixel, or earlier if it would pass the end of the block.
    #[inline(always)]
    fn starts(quarter: usize) -> [usize; 2] {
        let (first, last) = (C * quarter * S::BYTES / 4, C * S::BYTES - S::WINDOW);
        [first.min(last), (first + C * S::WINDOW / 4).min(last)]
    }

    #[inline(always)]
    fn apply(&self, simd: S, pixels: &[u8], quarter: usize) -> S::Vector {
        simd.pick(simd.load_windows(pixels, Self::starts(quarter)), self.0[quarter])
    }
}
