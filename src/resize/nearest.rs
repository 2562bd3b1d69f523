//! Nearest-neighbour resize: a gather across, and repeated rows down.

use std::ops::Range;

use super::taps::{Grid, Taps};
use super::{Resampler, RowSource};
use crate::frame::{MAX_SIDE, RowsMut};
use crate::kernel::{self, RowKernel};
use crate::simd::Backend;

/// Gathered rows are repeated while they are still in the cache.
const STRIP_BYTES: usize = 64 << 10;

pub fn plan(backend: Backend, grid: Grid<()>) -> Box<dyn Resampler> {
    let offsets = grid.columns.iter().map(|taps| taps[0].index * grid.channels).collect();
    let gather = kernel::gather(backend, offsets, grid.channels, grid.source_bytes);
    let strip_rows = (STRIP_BYTES / grid.output_bytes).clamp(8, MAX_SIDE);
    let source_rows = grid.rows.iter().map(|taps| taps[0].index as u16).collect();
    Box::new(Nearest { rows: grid.rows, source_rows, gather, strip_rows })
}

struct Nearest {
    rows: Taps<()>,
    /// The one tap of each of `rows`, quicker to go through.
    source_rows: Vec<u16>,
    gather: RowKernel,
    strip_rows: usize,
}

impl Resampler for Nearest {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let most_sources = self.strip_rows.min(source.strip_rows());
        for (strip, sources) in self.rows.strips(wanted.clone(), most_sources) {
            let mut out = out.strip(strip.start - wanted.start..strip.end - wanted.start);
            (self.gather)([source.rows(sources.clone())], out.strip(0..sources.len()));
            out.spread(&self.source_rows[strip], sources.start);
        }
    }
}
