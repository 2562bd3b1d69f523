//! The bytes that integer sums cannot decide, redone in OpenCV's own float32 order.

use std::ops::Range;

use super::{float, portable};
use crate::frame::RowsMut;
use crate::resize::taps::Grid;
use crate::resize::{Held, Resampler};
use crate::simd::Simd;

/// A strip with one doubtful byte in this many is quicker to redo whole.
const CROWDED: usize = 12;

pub struct Doubts<S: Simd> {
    simd: S,
    /// `None` if the integer result is final, whatever is noted.
    grid: Option<Grid<f32>>,
    /// How many vectors were narrowed into one of bytes, which sets the order of the bits.
    vectors: usize,
    noted: Vec<Doubt>,
    count: usize,
    /// Planned when first needed, which for most inputs is never.
    whole_strips: Option<Box<dyn Resampler>>,
}

/// The doubtful bytes in one vector of an output row, as [`Simd::zeros_of_packed`] gives them.
#[derive(Clone, Copy, Default)]
struct Doubt {
    bits: u64,
    x: u32,
    y: u32,
}

/// Room for the doubts of one column, so that the loop that finds them never allocates.
pub struct Notes<'a> {
    room: &'a mut [Doubt],
    count: usize,
    x: u32,
    first_row: u32,
}

impl Notes<'_> {
    #[inline(always)]
    pub fn add(&mut self, y: usize, bits: u64) {
        if bits != 0 {
            self.room[self.count] = Doubt { bits, x: self.x, y: self.first_row + y as u32 };
            self.count += 1;
        }
    }
}

impl<S: Simd> Doubts<S> {
    pub fn new(simd: S, grid: Option<Grid<f32>>, vectors: usize) -> Self {
        Self { simd, grid, vectors, noted: Vec::new(), count: 0, whole_strips: None }
    }

    /// Runs `kernel`, which may add a note for the vector at byte `x` of each of `rows`.
    #[inline(always)]
    pub fn note_column(&mut self, x: usize, rows: Range<usize>, kernel: impl FnOnce(&mut Notes)) {
        if self.noted.len() < self.count + rows.len() {
            self.noted.resize(self.count + rows.len(), Doubt::default());
        }
        let mut notes = Notes {
            room: &mut self.noted,
            count: self.count,
            x: x as u32,
            first_row: rows.start as u32,
        };
        kernel(&mut notes);
        self.count = notes.count;
    }

    /// Redoes what was noted, and returns whether the last row needed nothing. `out` holds output
    /// rows `strip`.
    pub fn settle(&mut self, mut source: Held, strip: Range<usize>, mut out: RowsMut) -> bool {
        let (simd, vectors, noted) =
            (self.simd, self.vectors, &self.noted[..std::mem::take(&mut self.count)]);
        let Some(grid) = self.grid.as_ref().filter(|_| !noted.is_empty()) else { return true };
        let settled = simd.run(
            #[inline(always)]
            || {
                let bytes: u32 = noted.iter().map(|doubt| doubt.bits.count_ones()).sum();
                if bytes as usize * CROWDED > strip.len() * grid.output_bytes {
                    return false;
                }
                for &Doubt { mut bits, x, y } in noted {
                    let (y, out) = (y as usize, out.row(y as usize - strip.start));
                    while bits != 0 {
                        let at =
                            x as usize + S::packed_place(bits.trailing_zeros() as usize, vectors);
                        bits &= bits - 1;
                        let (x, channel) = grid.pixel_and_channel(at);
                        if x < grid.columns.outputs() {
                            out[at] = portable::one_byte(grid, &source, y, x, channel);
                        }
                    }
                }
                true
            },
        );
        if !settled {
            let whole = self.whole_strips.get_or_insert_with(|| float::plan(simd, grid.clone()));
            whole.run(&mut source, strip.clone(), out);
        }
        noted.iter().all(|doubt| doubt.y as usize + 1 < strip.end)
    }
}
