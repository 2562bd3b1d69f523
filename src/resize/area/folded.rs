//! Area resize by small whole factors of a strip a few pixels wide.
//!
//! Its rows are too short to fill a vector. So the rows of several outputs are laid end to end,
//! and resized as one long row in which each block is a list of taps across.

use std::ops::Range;

use super::block::{self, Block};
use crate::frame::{Rows, RowsMut, Scratch};
use crate::resize::taps::Grid;
use crate::resize::{Held, Request, Resampler, RowSource};
use crate::simd::Backend;

/// Keeps a strip in the first-level cache.
const STRIP_BYTES: usize = 8 << 10;

/// How many output rows fill a whole number of vectors, if folding them pays. Blocks that are
/// taller or larger give a vector enough to do as they are.
pub fn rows_per_fold(backend: Backend, request: &Request, tall: usize) -> Option<usize> {
    let (vector_bytes, outputs) = (backend.vector_bytes(), request.columns.len());
    let row_bytes = outputs * request.channels;
    let pays = row_bytes < vector_bytes && tall <= 2 && tall * request.from[1] < 32 * outputs;
    pays.then(|| vector_bytes >> row_bytes.trailing_zeros())
        .filter(|&fold| fold <= request.rows.len())
}

pub fn plan(backend: Backend, block: Block, grid: Grid<u16>, fold: usize) -> Box<dyn Resampler> {
    let fold_bytes = fold * grid.rows.of(0).len() * grid.source_bytes;
    let folds = (STRIP_BYTES / fold_bytes).max(4).min(grid.rows.outputs().div_ceil(fold));
    let inner = block::plan(backend, block, grid.folded(fold, folds));
    let (source, out) = Default::default();
    Box::new(Folded { grid, fold, folds, inner, source, out })
}

struct Folded {
    grid: Grid<u16>,
    /// The output rows in a fold, and the most folds in a strip.
    fold: usize,
    folds: usize,
    inner: Box<dyn Resampler>,
    source: Scratch,
    out: Scratch,
}

impl Resampler for Folded {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let Grid { ref rows, source_bytes, output_bytes, .. } = self.grid;
        let fold_rows = self.fold * rows.of(0).len();
        let most_sources = (source.strip_rows() / fold_rows).clamp(1, self.folds) * fold_rows;
        for (strip, sources) in rows.strips(wanted.clone(), most_sources) {
            // The last fold may be part empty. What comes of that part is not copied out.
            let folds = strip.len().div_ceil(self.fold);
            let packed = self.source.bytes(folds * fold_rows * source_bytes);
            let means = self.out.bytes(folds * self.fold * output_bytes);
            let filled = RowsMut::packed(&mut packed[..sources.len() * source_bytes], source_bytes);
            source.rows(sources).copy_into(filled);
            let mut held = Held { rows: Rows::packed(packed, fold_rows * source_bytes), first: 0 };
            self.inner.run(&mut held, 0..folds, RowsMut::packed(means, self.fold * output_bytes));
            Rows::packed(&means[..strip.len() * output_bytes], output_bytes)
                .copy_into(out.strip(strip.start - wanted.start..strip.end - wanted.start));
        }
    }
}
