//! scikit-image's `resize(rgb / 255, size, order=0)`: a Gaussian blur, then the nearest pixel.
//!
//! Only the rows that are sampled get blurred, and in `f32`, which stays within 1e-6 of
//! scikit-image's `f64`. The weights sum to 1, so a blurred pixel is written as
//! `centre + sum(weight * (before + after - 2 * centre))`: flat areas then come out exact, and
//! nothing leaves 0..=1.

use std::ops::Range;

use crate::error::{Result, repeated};
use crate::simd::Backend;

const CHANNELS: usize = 3;

/// How one axis is blurred and sampled.
struct Axis {
    length: usize,
    /// The Gaussian's weights at the distances 1, 2, ...
    weights: Vec<f32>,
    /// The source position of each output.
    centres: Vec<usize>,
}

impl Axis {
    fn new(length: usize, outputs: usize) -> Self {
        let scale = length as f64 / outputs as f64;
        let sigma = ((scale - 1.0) / 2.0).max(0.0);
        let radius = (4.0 * sigma + 0.5) as usize;
        let bell = |distance: usize| (-0.5 * (distance as f64 / sigma).powi(2)).exp();
        let total = 1.0 + 2.0 * (1..=radius).map(bell).sum::<f64>();
        // The halves do not cancel in floating point, and they decide the ties.
        let centre = |output: usize| (((output as f64 + 0.5) * scale - 0.5) + 0.5) as usize;
        Self {
            length,
            weights: (1..=radius).map(|at| (bell(at) / total) as f32).collect(),
            centres: (0..outputs).map(|at| centre(at).min(length - 1)).collect(),
        }
    }

    /// The positions that the blur at `centre` reads, mirrored ones included.
    fn window(&self, centre: usize) -> Range<usize> {
        centre.saturating_sub(self.weights.len())..self.length.min(centre + self.weights.len() + 1)
    }

    /// Reflects a position into the axis without repeating the edge: -1 becomes 1.
    fn mirror(&self, position: isize) -> usize {
        let period = (2 * (self.length - 1)).max(1);
        let folded = position.unsigned_abs() % period;
        folded.min(period - folded)
    }
}

/// Resizes RGB frames of one size to another.
pub struct BlurSample {
    rows: Axis,
    columns: Axis,
    /// One row after the vertical blur, between mirrored margins as wide as the horizontal one.
    line: Vec<f32>,
    /// That row after both blurs.
    blurred: Vec<f32>,
}

impl BlurSample {
    /// Both sizes are height and width, and none of those may be 0.
    pub fn new(from: (usize, usize), to: (usize, usize)) -> Result<Self> {
        let columns = Axis::new(from.1, to.1);
        let row = |pixels: usize| repeated(0.0, pixels * CHANNELS, "a blurred row");
        let (line, blurred) = (row(from.1 + 2 * columns.weights.len())?, row(from.1)?);
        Ok(Self { rows: Axis::new(from.0, to.0), columns, line, blurred })
    }

    /// Resizes consecutive frames. They are packed, and `out` has room for as many.
    pub fn run(&mut self, backend: Backend, frames: &[u8], out: &mut [f32]) {
        backend.run(
            #[inline(always)]
            || self.run_rows(frames, out),
        );
    }

    #[inline(always)]
    fn run_rows(&mut self, frames: &[u8], out: &mut [f32]) {
        let row_bytes = self.columns.length * CHANNELS;
        let (out_rows, out_row) = (self.rows.centres.len(), self.columns.centres.len() * CHANNELS);
        let mut previous: Option<&[u8]> = None;
        for (index, frame) in frames.chunks_exact(self.rows.length * row_bytes).enumerate() {
            for y in 0..out_rows {
                let (centre, start) = (self.rows.centres[y], (index * out_rows + y) * out_row);
                let window = self.rows.window(centre);
                let read = window.start * row_bytes..window.end * row_bytes;
                // Most of a game's screen does not change from one step to the next.
                if previous.is_some_and(|previous| previous[read.clone()] == frame[read]) {
                    let known = start - out_rows * out_row;
                    out.copy_within(known..known + out_row, start);
                } else {
                    self.blur_down(frame, centre);
                    self.mirror_margins();
                    self.blur_along();
                    self.sample(&mut out[start..start + out_row]);
                }
            }
            previous = Some(frame);
        }
    }

    #[inline(always)]
    fn blur_down(&mut self, frame: &[u8], centre: usize) {
        let length = self.columns.length * CHANNELS;
        let row = |at: isize| &frame[self.rows.mirror(centre as isize + at) * length..][..length];
        let line = &mut self.line[self.columns.weights.len() * CHANNELS..][..length];
        let middle = row(0);
        line.fill(0.0);
        // Smallest weights first, for the least rounding.
        for (distance, &weight) in self.rows.weights.iter().enumerate().rev() {
            let (above, below) = (row(-1 - distance as isize), row(1 + distance as isize));
            if above == middle && below == middle {
                continue; // Common on game screens.
            }
            for (((sum, &a), &b), &m) in line.iter_mut().zip(above).zip(below).zip(middle) {
                *sum += weight * f32::from(i16::from(a) + i16::from(b) - 2 * i16::from(m));
            }
        }
        for (sum, &m) in line.iter_mut().zip(middle) {
            *sum += f32::from(m);
        }
    }

    #[inline(always)]
    fn mirror_margins(&mut self) {
        let (margin, width) = (self.columns.weights.len() as isize, self.columns.length as isize);
        for position in (-margin..0).chain(width..width + margin) {
            let from = (self.columns.mirror(position) + margin as usize) * CHANNELS;
            let to = (position + margin) as usize * CHANNELS;
            self.line.copy_within(from..from + CHANNELS, to);
        }
    }

    /// Blurs the whole row: plain vector loops over it beat visiting the sampled pixels alone.
    #[inline(always)]
    fn blur_along(&mut self) {
        let (margin, length) = (self.columns.weights.len(), self.blurred.len());
        let shifted = |at: usize| &self.line[at * CHANNELS..][..length];
        let middle = shifted(margin);
        self.blurred.fill(0.0);
        for (distance, &weight) in self.columns.weights.iter().enumerate().rev() {
            let (left, right) = (shifted(margin - 1 - distance), shifted(margin + 1 + distance));
            for (((sum, l), r), m) in self.blurred.iter_mut().zip(left).zip(right).zip(middle) {
                *sum += weight * ((l - m) + (r - m));
            }
        }
        for (sum, m) in self.blurred.iter_mut().zip(middle) {
            *sum += m;
        }
    }

    #[inline(always)]
    fn sample(&self, out: &mut [f32]) {
        for (pixel, &centre) in out.chunks_exact_mut(CHANNELS).zip(&self.columns.centres) {
            pixel.copy_from_slice(&self.blurred[centre * CHANNELS..][..CHANNELS]);
        }
        for value in out {
            *value /= 255.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resized(backend: Backend, frame: &[u8], size: (usize, usize)) -> Vec<f32> {
        let mut out = vec![-1.0; 84 * 84 * 3];
        BlurSample::new(size, (84, 84)).unwrap().run(backend, frame, &mut out);
        out
    }

    #[test]
    fn every_back_end_gives_the_same_floats() {
        for size in [(210, 160), (3, 401)] {
            let frame: Vec<u8> = (0..size.0 * size.1 * 3).map(|at| (at * at / 7) as u8).collect();
            let portable = resized(Backend::Portable, &frame, size);
            for backend in Backend::available() {
                assert!(resized(backend, &frame, size) == portable, "{backend:?}");
            }
        }
    }

    #[test]
    fn a_flat_frame_keeps_its_exact_value() {
        for value in [0, 1, 77, 255] {
            let out = resized(Backend::Portable, &vec![value; 210 * 160 * 3], (210, 160));
            assert!(out.iter().all(|&found| found == f32::from(value) / 255.0));
        }
    }

    #[test]
    fn a_change_in_any_row_reaches_the_next_frame() {
        let (size, first) = ((210, 2), vec![9; 210 * 6]);
        for row in 0..210 {
            let mut second = first.clone();
            second[row * 6] = 200;
            let mut out = vec![-1.0; 2 * 84 * 84 * 3];
            let frames = [&first[..], &second].concat();
            BlurSample::new(size, (84, 84)).unwrap().run(Backend::Portable, &frames, &mut out);
            assert!(out[84 * 84 * 3..] == resized(Backend::Portable, &second, size), "{row}");
        }
    }

    #[test]
    fn borders_mirror_without_repeating_the_edge() {
        let axis = Axis::new(4, 1);
        let mirrored: Vec<usize> = (-4..8).map(|position| axis.mirror(position)).collect();
        assert_eq!(mirrored, [2, 3, 2, 1, 0, 1, 2, 3, 2, 1, 0, 1]);
        assert_eq!(Axis::new(1, 1).mirror(-3), 0);
    }
}
