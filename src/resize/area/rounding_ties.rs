//! The bytes too near a half for integer sums to round, redone in OpenCV's own float32 order.

use std::ops::Range;

use super::float;
use super::single_bytes::SingleBytes;
use crate::frame::RowsMut;
use crate::resize::taps::Grid;
use crate::resize::{Held, Resampler};
use crate::simd::{MAX_BYTES, Simd};

/// Rows with one tie in this many bytes are quicker to redo whole.
const CROWDED: usize = 8;

pub struct RoundingTies<S: Simd> {
    simd: S,
    /// `None` if the integer result is final, whatever is noted.
    grid: Option<Grid<f32>>,
    /// The byte of a vector that each bit of a [`Ties`] stands for.
    places: [u8; MAX_BYTES],
    /// The bits of a row's last vector that the one before does not cover.
    last_bits: u64,
    noted: Vec<Ties>,
    count: usize,
    /// These two are planned when first needed, which for many inputs is never.
    single_bytes: Option<SingleBytes>,
    whole_rows: Option<Box<dyn Resampler>>,
}

/// The ties in one vector of an output row, as [`Simd::zeros_of_packed`] gives them.
#[derive(Clone, Copy, Default)]
struct Ties {
    bits: u64,
    x: u32,
    y: u32,
}

/// Room for the ties of one column, so that the loop that finds them never allocates.
pub struct Notes<'a> {
    room: &'a mut [Ties],
    count: usize,
    x: u32,
    first_row: u32,
    wanted_bits: u64,
}

impl Notes<'_> {
    #[inline(always)]
    pub fn add(&mut self, y: usize, bits: u64) {
        let bits = bits & self.wanted_bits;
        if bits != 0 {
            self.room[self.count] = Ties { bits, x: self.x, y: self.first_row + y as u32 };
            self.count += 1;
        }
    }
}

impl<S: Simd> RoundingTies<S> {
    /// `vectors` are narrowed into one of bytes, which sets the order of the bits.
    pub fn new(simd: S, grid: Option<Grid<f32>>, vectors: usize) -> Self {
        let places = std::array::from_fn(|bit| S::packed_place(bit, vectors) as u8);
        let overlap = grid.as_ref().map_or(0, |grid| grid.output_bytes.wrapping_neg() % S::BYTES);
        let last_bits =
            (0..S::BYTES).map(|bit| u64::from(usize::from(places[bit]) >= overlap) << bit).sum();
        let (noted, single_bytes, whole_rows) = (Vec::new(), None, None);
        Self { simd, grid, places, last_bits, noted, count: 0, single_bytes, whole_rows }
    }

    /// Runs `kernel`, which may add a note for the vector at byte `x` of each of `rows`.
    #[inline(always)]
    pub fn note_column(&mut self, x: usize, rows: Range<usize>, kernel: impl FnOnce(&mut Notes)) {
        if self.noted.len() < self.count + rows.len() {
            self.noted.resize(self.count + rows.len(), Ties::default());
        }
        let mut notes = Notes {
            room: &mut self.noted,
            count: self.count,
            x: x as u32,
            first_row: rows.start as u32,
            wanted_bits: if x.is_multiple_of(S::BYTES) { u64::MAX } else { self.last_bits },
        };
        kernel(&mut notes);
        self.count = if self.grid.is_some() { notes.count } else { 0 };
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether the `rows` in which they were noted are quicker to redo whole.
    pub fn crowd(&self, rows: usize) -> bool {
        let bytes: u32 = self.simd.run(
            #[inline(always)]
            || self.noted[..self.count].iter().map(|tied| tied.bits.count_ones()).sum(),
        );
        self.grid.as_ref().is_some_and(|grid| bytes as usize * CROWDED > rows * grid.output_bytes)
    }

    /// Writes output rows `strip` to `out`, and forgets the notes.
    pub fn redo_all(&mut self, mut source: Held, strip: Range<usize>, out: RowsMut) {
        let Some(grid) = &self.grid else { return };
        self.count = 0;
        let whole = self.whole_rows.get_or_insert_with(|| float::plan(self.simd, grid.clone()));
        whole.run(&mut source, strip, out);
    }

    /// Writes the noted bytes of output rows `strip` to `out`, and forgets them. Returns whether
    /// the last row had none.
    pub fn redo_noted(&mut self, source: Held, strip: Range<usize>, mut out: RowsMut) -> bool {
        let Some(grid) = &self.grid else { return true };
        let noted = &self.noted[..std::mem::take(&mut self.count)];
        let bytes = &*self.single_bytes.get_or_insert_with(|| SingleBytes::new(grid));
        let places = &self.places;
        self.simd.run(
            #[inline(always)]
            move || {
                let mut is_last_sure = true;
                for &Ties { mut bits, x, y } in noted {
                    let places = std::iter::from_fn(move || {
                        let bit = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
                        bits &= bits - 1;
                        Some(x as usize + usize::from(places[bit]))
                    });
                    let y = y as usize;
                    bytes.write(&source, y, places, out.row(y - strip.start));
                    is_last_sure &= y + 1 < strip.end;
                }
                is_last_sure
            },
        )
    }
}
