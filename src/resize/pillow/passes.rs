//! The two vectorised passes in either order, with a few rows held between them.

use std::ops::Range;

use super::across::{self, Across};
use super::down::Down;
use crate::frame::{Rows, RowsMut, Scratch, strips};
use crate::resize::taps::{Grid, Taps};
use crate::resize::{Resampler, RowSource};
use crate::simd::{MAX_BYTES, Simd};

pub fn plan<S: Simd>(simd: S, grid: Grid<i32>, down_first: bool) -> Box<dyn Resampler> {
    let Grid { rows, columns, channels, source_bytes, output_bytes } = grid;
    let across = || across::plan(simd, &columns, channels);
    if changes_nothing(&columns) {
        Box::new(Down::new(simd, rows))
    } else if changes_nothing(&rows) {
        Box::new(across())
    } else if down_first {
        let (down, between) = (Down::new(simd, rows), Scratch::default());
        Box::new(DownFirst { down, across: across(), between, source_bytes })
    } else {
        let across = across();
        let ring_rows = (rows.longest() - 1 + across.strip_rows()).next_power_of_two();
        Box::new(AcrossFirst {
            across,
            down: Down::new(simd, rows),
            ring: Scratch::default(),
            ring_rows,
            // The pass across is quicker where it may write past the end.
            stride: output_bytes.next_multiple_of(MAX_BYTES) + MAX_BYTES,
            frame: 0,
            made: 0..0,
        })
    }
}

fn changes_nothing(axis: &Taps<i32>) -> bool {
    axis.iter().enumerate().all(|(output, taps)| matches!(taps, [tap] if tap.index == output))
}

impl Resampler for Box<dyn Across> {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        for (strip, place) in strips(wanted, self.strip_rows()) {
            self.write(source.rows(strip), out.strip(place));
        }
    }
}

impl<S: Simd> Resampler for Down<S> {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        // The rows that two strips share are moved, so a strip has room for several outputs.
        let most_sources = source.strip_rows().max(3 * self.taps.of(wanted.start).len());
        for (strip, sources) in self.taps.strips(wanted.clone(), most_sources) {
            let rows = source.rows(sources.clone());
            for y in strip {
                self.write(y, |y| rows.row(y - sources.start), out.row(y - wanted.start));
            }
        }
    }
}

struct DownFirst<S: Simd> {
    down: Down<S>,
    across: Box<dyn Across>,
    between: Scratch,
    source_bytes: usize,
}

impl<S: Simd> Resampler for DownFirst<S> {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        for (strip, place) in strips(wanted, self.across.strip_rows()) {
            let between = self.between.bytes(strip.len() * self.source_bytes);
            self.down.run(source, strip, RowsMut::packed(between, self.source_bytes));
            self.across.write(Rows::packed(between, self.source_bytes), out.strip(place));
        }
    }
}

struct AcrossFirst<S: Simd> {
    across: Box<dyn Across>,
    down: Down<S>,
    /// The latest source rows, filtered across. Its rows are a power of two, as a strip's are.
    ring: Scratch,
    ring_rows: usize,
    stride: usize,
    /// The source rows that have gone into the ring, from its top on, and of which frame.
    frame: u64,
    made: Range<usize>,
}

impl<S: Simd> Resampler for AcrossFirst<S> {
    fn run(&mut self, source: &mut dyn RowSource, wanted: Range<usize>, mut out: RowsMut) {
        let Self { ref mut across, ref down, ring_rows, stride, ref mut made, .. } = *self;
        let source_rows = down.taps.sources(0..down.taps.outputs()).end;
        let ring = self.ring.bytes(ring_rows.min(source_rows) * stride);
        let first = down.taps.sources(wanted.clone()).start;
        if self.frame != source.frame() || !made.contains(&first) {
            (self.frame, *made) = (source.frame(), first..first);
        }
        for y in wanted.clone() {
            while made.end < down.taps.sources(y..y + 1).end {
                let strip = made.end..source_rows.min(made.end + across.strip_rows());
                let room =
                    &mut ring[(made.len() & (ring_rows - 1)) * stride..][..strip.len() * stride];
                made.end = strip.end;
                across.write(source.rows(strip), RowsMut::packed(room, stride));
            }
            let (ring, first) = (&*ring, made.start);
            let row = |y: usize| &ring[((y - first) & (ring_rows - 1)) * stride..][..stride];
            down.write(y, row, out.row(y - wanted.start));
        }
    }
}
