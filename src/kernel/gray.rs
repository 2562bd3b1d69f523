//! Colour to gray.

use super::RowKernel;
use crate::frame::Rows;
use crate::simd::{Backend, MAX_BYTES, PICK_ZERO, Simd, dispatch, for_blocks};

const GYMNASIUM: [f64; 3] = [0.2125, 0.7154, 0.0721];
const DREAMER: [f64; 3] = [0.299, 0.587, 1.0 - (0.299 + 0.587)];
const FLOAT32: [f32; 3] = [0.299, 0.587, 0.114];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    OpenCv,
    Gymnasium,
    Float32,
    Dreamer,
}

impl Formula {
    #[inline(always)]
    pub(crate) fn gray(self, rgb: [u8; 3]) -> u8 {
        match self {
            Self::OpenCv => {
                let [r, g, b] = rgb.map(u32::from);
                ((9798 * r + 19235 * g + 3735 * b + (1 << 14)) >> 15) as u8
            }
            Self::Gymnasium => truncated(rgb, GYMNASIUM),
            Self::Dreamer => truncated(rgb, DREAMER),
            Self::Float32 => {
                let [r, g, b] = rgb.map(f32::from);
                (r * FLOAT32[0] + g * FLOAT32[1] + b * FLOAT32[2]) as u8
            }
        }
    }
}

#[inline(always)]
fn truncated(rgb: [u8; 3], weights: [f64; 3]) -> u8 {
    let [r, g, b] = rgb.map(f64::from);
    (r * weights[0] + g * weights[1] + b * weights[2]) as u8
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

/// The kernel for pixels of 3 channels, or of 4 whose last is ignored. Given two sources, it
/// takes the larger of each pair of bytes first.
pub fn gray<const N: usize>(
    backend: Backend,
    formula: Formula,
    order: Order,
    channels: usize,
) -> RowKernel<N> {
    match channels {
        3 => gray_of::<3, N>(backend, formula, order),
        _ => gray_of::<4, N>(backend, formula, order),
    }
}

fn gray_of<const C: usize, const N: usize>(
    backend: Backend,
    formula: Formula,
    order: Order,
) -> RowKernel<N> {
    dispatch!(
        backend,
        simd => vectorised::<_, C, N>(simd, formula, order),
        portable => Box::new(move |sources, out| {
            Rows::zip_into(sources, out, |rows, out| gray_row::<C, N>(formula, order, rows, out));
        }),
    )
}

fn gray_row<const C: usize, const N: usize>(
    formula: Formula,
    order: Order,
    rows: [&[u8]; N],
    out: &mut [u8],
) {
    let rows = rows.map(|row| &row.as_chunks::<C>().0[..out.len()]);
    for (x, out) in out.iter_mut().enumerate() {
        let [first, green, last] =
            [0, 1, 2].map(|c| rows.iter().fold(0, |max, row| row[x][c].max(max)));
        *out = formula.gray(if order == Order::Rgb {
            [first, green, last]
        } else {
            [last, green, first]
        });
    }
}

fn vectorised<S: Simd, const C: usize, const N: usize>(
    simd: S,
    formula: Formula,
    order: Order,
) -> RowKernel<N> {
    let [r, g, b] = order.channels().map(Some);
    let planes = [r, g, b].map(|channel| Picks::<S, C>::new(simd, [channel, None, None, None]));
    let blocks = Blocks { simd, planes, rggb: Picks::new(simd, [r, g, g, b]) };
    let narrow =
        move |rows: [&[u8]; N], out: &mut [u8]| gray_row::<C, N>(formula, order, rows, out);
    match formula {
        Formula::OpenCv => blocks.kernel(
            #[inline(always)]
            |blocks, pixels| blocks.opencv(pixels),
            narrow,
        ),
        Formula::Gymnasium => blocks.kernel(
            #[inline(always)]
            |blocks, pixels| blocks.gymnasium(pixels),
            narrow,
        ),
        Formula::Dreamer => blocks.kernel(
            #[inline(always)]
            |blocks, pixels| blocks.float64(pixels, DREAMER),
            narrow,
        ),
        Formula::Float32 => blocks.kernel(
            #[inline(always)]
            |blocks, pixels| blocks.float32(pixels),
            narrow,
        ),
    }
}

/// The formulas on a block: as many pixels as a vector has bytes.
struct Blocks<S: Simd, const C: usize, const N: usize> {
    simd: S,
    /// Red, green and blue, each as i32.
    planes: [Picks<S, C>; 3],
    rggb: Picks<S, C>,
}

impl<S: Simd, const C: usize, const N: usize> Blocks<S, C, N> {
    /// `narrow` takes the rows that are shorter than a block.
    fn kernel(
        self,
        block: impl Fn(&Self, [&[u8]; N]) -> S::Vector + Send + 'static,
        narrow: impl Fn([&[u8]; N], &mut [u8]) + Send + 'static,
    ) -> RowKernel<N> {
        Box::new(move |sources, out| {
            self.simd.run(
                #[inline(always)]
                || {
                    Rows::zip_into(
                        sources,
                        out,
                        #[inline(always)]
                        |rows, out| {
                            if out.len() < S::BYTES {
                                return narrow(rows, out);
                            }
                            // A copy lets the shuffles stay in registers.
                            let (blocks, len) = (Self { ..self }, out.len());
                            let mut whole = [&[][..]; N];
                            for (whole, row) in whole.iter_mut().zip(rows) {
                                *whole = &row.as_chunks::<C>().0[..len];
                            }
                            for_blocks(
                                len,
                                S::BYTES,
                                #[inline(always)]
                                |x| {
                                    let mut pixels = [&[][..]; N];
                                    for (pixels, row) in pixels.iter_mut().zip(whole) {
                                        *pixels = row[x..][..S::BYTES].as_flattened();
                                    }
                                    blocks.simd.store(block(&blocks, pixels), &mut out[x..]);
                                },
                            );
                        },
                    )
                },
            );
        })
    }

    /// `outer[0] (inner[0] R + inner[1] G) + outer[1] (inner[2] G + inner[3] B)` for each quarter.
    /// Weights that factor like this take two instructions.
    #[inline(always)]
    fn weighted_sums(&self, pixels: [&[u8]; N], outer: [u32; 2], inner: [u8; 4]) -> [S::Vector; 4] {
        let simd = self.simd;
        let (outer, inner) =
            (simd.splat_u32(outer[0] | outer[1] << 16), simd.splat_u32(u32::from_le_bytes(inner)));
        quarters(
            #[inline(always)]
            |quarter| {
                simd.dot_i16(simd.dot_u8(self.rggb.apply(simd, pixels, quarter), inner), outer)
            },
        )
    }

    #[inline(always)]
    fn channels(&self, pixels: [&[u8]; N], quarter: usize) -> [S::Vector; 3] {
        let (simd, [r, g, b]) = (self.simd, &self.planes);
        [
            r.apply(simd, pixels, quarter),
            g.apply(simd, pixels, quarter),
            b.apply(simd, pixels, quarter),
        ]
    }

    /// 9798 R + 19235 G + 3735 B = 142 (69 R + 32 G) + 249 (59 G + 15 B).
    #[inline(always)]
    fn opencv(&self, pixels: [&[u8]; N]) -> S::Vector {
        let (simd, sums) = (self.simd, self.weighted_sums(pixels, [142, 249], [69, 32, 59, 15]));
        let [a, b, c, d] = quarters(
            #[inline(always)]
            |quarter| simd.shift_u32(sums[quarter], 14),
        );
        simd.bytes_of_packed(
            simd.round_shift_u16(simd.pack_u32(a, b), 1),
            simd.round_shift_u16(simd.pack_u32(c, d), 1),
        )
    }

    /// The true gray is N / 10,000, with N = 2125 R + 7154 G + 721 B = 85 (25 R + 26 G) +
    /// 103 (48 G + 7 B). Rounding in float64 shows only where that is a whole number, which is
    /// where N - 1/2 and N + 1/2 truncate differently.
    #[inline(always)]
    fn gymnasium(&self, pixels: [&[u8]; N]) -> S::Vector {
        let (simd, sums) = (self.simd, self.weighted_sums(pixels, [85, 103], [25, 26, 48, 7]));
        let (below, above) = (self.ten_thousandths(sums, -0.5), self.ten_thousandths(sums, 0.5));
        if simd.zeros_of_packed(simd.xor(below[0], above[0]), simd.xor(below[1], above[1]))
            == S::EVERY_BYTE
        {
            return simd.bytes_of_packed(above[0], above[1]);
        }
        self.float64(pixels, GYMNASIUM)
    }

    #[inline(always)]
    fn float64(&self, pixels: [&[u8]; N], weights: [f64; 3]) -> S::Vector {
        self.simd.bytes_of_u32(quarters(
            #[inline(always)]
            |quarter| self.simd.weigh_in_f64(self.channels(pixels, quarter), weights),
        ))
    }

    #[inline(always)]
    fn ten_thousandths(&self, sums: [S::Vector; 4], offset: f32) -> [S::Vector; 2] {
        let simd = self.simd;
        let [a, b, c, d] = quarters(
            #[inline(always)]
            |quarter| {
                let sum = simd.add_f32(simd.i32_to_f32(sums[quarter]), simd.splat_f32(offset));
                simd.truncate_f32(simd.mul_f32(sum, simd.splat_f32(1e-4)))
            },
        );
        [simd.pack_u32(a, b), simd.pack_u32(c, d)]
    }

    #[inline(always)]
    fn float32(&self, pixels: [&[u8]; N]) -> S::Vector {
        let simd = self.simd;
        simd.bytes_of_u32(quarters(
            #[inline(always)]
            |quarter| {
                let mut rgb = self.channels(pixels, quarter);
                for (lanes, weight) in rgb.iter_mut().zip(FLOAT32) {
                    *lanes = simd.mul_f32(simd.i32_to_f32(*lanes), simd.splat_f32(weight));
                }
                simd.truncate_f32(simd.add_f32(simd.add_f32(rgb[0], rgb[1]), rgb[2]))
            },
        ))
    }
}

/// Unlike `array::from_fn`, this is sure to be inlined.
#[inline(always)]
fn quarters<V>(make: impl Fn(usize) -> V) -> [V; 4] {
    [make(0), make(1), make(2), make(3)]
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

    /// Two windows lie side by side where the block has room, so that one load fills both.
    #[inline(always)]
    fn starts(quarter: usize) -> [usize; 2] {
        let (first, last) = (C * quarter * S::BYTES / 4, C * S::BYTES - S::WINDOW);
        let second = first + C * S::WINDOW / 4;
        if S::WINDOW < S::BYTES && (S::WINDOW..=last).contains(&second) {
            return [second - S::WINDOW, second];
        }
        [first.min(last), second.min(last)]
    }

    #[inline(always)]
    fn apply<const N: usize>(&self, simd: S, pixels: [&[u8]; N], quarter: usize) -> S::Vector {
        let mut pooled = simd.splat_u32(0);
        for pixels in pixels {
            pooled = simd.max_u8(pooled, simd.load_windows(pixels, Self::starts(quarter)));
        }
        simd.pick(pooled, self.0[quarter])
    }
}
