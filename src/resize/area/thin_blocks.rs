//! Area resize by whole factors of a strip a few pixels wide.
//!
//! Its rows are too short to repay starting a loop, so every inner loop here runs down a column.

use std::ops::Range;

use super::block::Block;
use super::sum_down::MAX_ROW_WEIGHT;
use crate::frame::{Rows, RowsMut};
use crate::resize::taps::Grid;
use crate::resize::{Request, Resampler, RowSource};
use crate::simd::{Backend, for_blocks};

/// The columns that are summed at once.
pub const LANES: usize = 8;
/// Keeps the sums of this many output rows in the first-level cache.
const STRIP_ROWS: usize = 128;

/// The vectorised resize wins where more outputs share the cost of each row, and rows are few.
pub fn suits(request: &Request, tall: usize) -> bool {
    let Request { from: [_, width], columns, channels, .. } = *request;
    let most_bytes = match tall {
        ..8 if columns.len() * channels > 4 => 0,
        ..=MAX_ROW_WEIGHT => 32,
        _ => 128,
    };
    width * channels <= most_bytes
}

pub fn plan(backend: Backend, block: Block, grid: Grid<u16>) -> Box<dyn Resampler> {
    let strip_rows = STRIP_ROWS.min(grid.rows.outputs());
    let (sums, totals) = (vec![0; strip_rows * grid.source_bytes], vec![0; strip_rows]);
    Box::new(ThinBlocks { backend, block, grid, sums, totals })
}

struct ThinBlocks {
    backend: Backend,
    block: Block,
    grid: Grid<u16>,
    /// For each output row of a strip, the sum of its source rows.
    sums: Vec<i32>,
    /// For each output row of a strip, the sum of one block.
    totals: Vec<i32>,
}

impl ThinBlocks {
    #[inline(always)]
    fn resample(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let Grid { ref rows, source_bytes: len, output_bytes, .. } = self.grid;
        let (block, tall) = (self.block, rows.of(0).len());
        let most_sources = source.strip_rows().min(tall * self.totals.len());
        for (strip, sources) in rows.strips(wanted.clone(), most_sources) {
            let mut out = out.strip(strip.start - wanted.start..strip.end - wanted.start);
            let (held, sums) = (source.rows(sources), &mut self.sums[..strip.len() * len]);
            sum_down(held, tall, sums);
            for x in 0..output_bytes {
                let totals = &mut self.totals[..strip.len()];
                totals.fill(0);
                for tap in (0..).map_while(|k| self.grid.byte_tap(x, k)) {
                    for (total, sums) in totals.iter_mut().zip(sums.chunks_exact(len)) {
                        *total += sums[tap.index];
                    }
                }
                totals.iter_mut().for_each(|total| *total = block.mean(*total).into());
                out.columns(x, 1).zip_each(totals, |_, out, &mean| out[0] = mean as u8);
            }
        }
    }
}

/// Sums each `tall` of `rows` into one row of `sums`.
#[inline(always)]
fn sum_down(rows: Rows, tall: usize, sums: &mut [i32]) {
    for_blocks(
        rows.row_bytes(),
        LANES,
        #[inline(always)]
        |x| {
            let column = rows.columns(x, LANES);
            for (y, sums) in sums.chunks_exact_mut(rows.row_bytes()).enumerate() {
                let (block, mut lanes) = (column.strip(y * tall..(y + 1) * tall), [0; LANES]);
                for row in 0..block.count() {
                    for (lane, &value) in lanes.iter_mut().zip(block.row(row)) {
                        *lane += i32::from(value);
                    }
                }
                sums[x..][..LANES].copy_from_slice(&lanes);
            }
        },
    );
}

impl Resampler for ThinBlocks {
    fn run(&mut self, source: &mut dyn RowSource, strip: Range<usize>, out: RowsMut) {
        self.backend.run(
            #[inline(always)]
            || self.resample(source, strip, out),
        );
    }
}
