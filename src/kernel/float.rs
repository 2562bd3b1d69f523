//! Bytes to float32: in 0..=1, and then normalised if a mean and a deviation are given.

use std::sync::Arc;

use crate::frame::{Rows, RowsMut};
use crate::simd::Backend;

/// The pixels over which means and deviations are spelled out, to fill whole vectors.
const PATTERN_PIXELS: usize = 64;

/// A mean and a standard deviation: for all channels, or for each. They are kept as bits, which
/// can be compared and hashed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Normalization(Arc<[[u32; 2]]>);

impl Normalization {
    pub fn new(pairs: impl IntoIterator<Item = [f32; 2]>) -> Self {
        let bits: Arc<[_]> = pairs.into_iter().map(|pair| pair.map(f32::to_bits)).collect();
        assert!(!bits.is_empty());
        Self(bits)
    }

    /// Each mean with its deviation.
    pub fn pairs(&self) -> impl Iterator<Item = [f32; 2]> + Clone {
        self.0.iter().map(|pair| pair.map(f32::from_bits))
    }

    /// `None` if one pair serves any number of channels.
    pub fn channels(&self) -> Option<usize> {
        Some(self.0.len()).filter(|&channels| channels > 1)
    }
}

pub struct Floats {
    backend: Backend,
    /// Those of each channel, pixel after pixel. Empty if nothing is normalised.
    means: Vec<f32>,
    deviations: Vec<f32>,
}

impl Floats {
    pub fn new(backend: Backend, normalization: Option<&Normalization>) -> Self {
        let pattern = (0..PATTERN_PIXELS).flat_map(|_| normalization).flat_map(|n| n.pairs());
        let (means, deviations) = pattern.map(<(f32, f32)>::from).unzip();
        Self { backend, means, deviations }
    }

    /// Converts rows of whole pixels, or of the one channel `plane`.
    #[inline(always)]
    pub fn convert(&self, plane: Option<usize>, rows: Rows, out: RowsMut) {
        if self.means.is_empty() {
            convert_alike(self.backend, rows, out, over_255);
        } else {
            self.normalize(plane, rows, out);
        }
    }

    fn normalize(&self, plane: Option<usize>, rows: Rows, out: RowsMut) {
        let channel = if self.means.len() == PATTERN_PIXELS { Some(0) } else { plane };
        let Some(channel) = channel else { return self.normalize_pixels(rows, out) };
        let (mean, deviation) = (self.means[channel], self.deviations[channel]);
        convert_alike(
            self.backend,
            rows,
            out,
            #[inline(always)]
            move |value| normalized(value, mean, deviation),
        );
    }

    fn normalize_pixels(&self, rows: Rows, out: RowsMut) {
        let (means, deviations) = (&self.means[..], &self.deviations[..]);
        self.backend.run(
            #[inline(always)]
            || {
                rows.map_into(
                    out,
                    #[inline(always)]
                    |row, out| {
                        let floats = out.as_chunks_mut().0.chunks_mut(means.len());
                        for (values, out) in row.chunks(means.len()).zip(floats) {
                            let inputs = values.iter().zip(means).zip(deviations);
                            for (out, ((&value, &mean), &deviation)) in out.iter_mut().zip(inputs) {
                                *out = normalized(value, mean, deviation).to_ne_bytes();
                            }
                        }
                    },
                )
            },
        );
    }
}

fn convert_alike(backend: Backend, rows: Rows, out: RowsMut, float: impl Fn(u8) -> f32 + Copy) {
    backend.run(
        #[inline(always)]
        || {
            rows.map_into(
                out,
                #[inline(always)]
                |row, out| {
                    // Long rows start with a few floats, after which no store spans two cache lines.
                    let to_line = out.as_ptr().addr().wrapping_neg() % 64;
                    let head = if row.len() < 256 { 0 } else { to_line / 4 };
                    convert_row(&row[..head], out, float);
                    convert_row(&row[head..], &mut out[4 * head..], float);
                },
            )
        },
    );
}

#[inline(always)]
fn convert_row(row: &[u8], out: &mut [u8], float: impl Fn(u8) -> f32) {
    for (out, &value) in out.as_chunks_mut().0.iter_mut().zip(row) {
        *out = float(value).to_ne_bytes();
    }
}

/// Equal to dividing by 255, and faster. One multiply by 1/255 would change 126 of the 256
/// results; here the first product is exact, and the second too small to err.
#[inline(always)]
pub fn over_255(value: u8) -> f32 {
    let value = f32::from(value);
    value * (257.0 / 65536.0) + value * (1.0 / (255.0 * 65536.0))
}

/// As torchvision's `ToTensor` and `Normalize`, which round to float32 after each operation.
#[inline(always)]
fn normalized(value: u8, mean: f32, deviation: f32) -> f32 {
    (over_255(value) - mean) / deviation
}
