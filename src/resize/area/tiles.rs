//! Redoing scattered small parts of an area resize, in OpenCV's float32 order.
//!
//! A tile is as many neighbouring bytes of an output row as a vector holds floats.

use std::ops::{Range, RangeInclusive};

use super::float;
use crate::frame::{Rows, RowsMut};
use crate::resize::taps::{Grid, Scale, Taps};
use crate::resize::{Method, MinBytes, Request};
use crate::simd::{Backend, Simd, Windows, block_starts, dispatch};

type Kernel = Box<dyn Fn(Rows, &[u64], RowsMut) + Send>;

pub struct Tiles {
    kernel: Kernel,
    /// The output rows that read each source row: two at most, since the image shrinks.
    row_readers: Vec<[u16; 2]>,
    /// The first and the last tile in a row that read each source column.
    column_readers: Vec<[u16; 2]>,
    /// For each output row, a bit for each tile to redo.
    stale: Vec<u64>,
    count: usize,
}

impl Tiles {
    /// `None` unless there are vectors, the image shrinks by fractions, and its width suits.
    pub fn new(
        backend: Backend,
        from: [usize; 2],
        to: [usize; 2],
        channels: usize,
    ) -> Option<Self> {
        let [y, x] = [0, 1].map(|axis| Scale::new(from[axis], to[axis]));
        if y.grows() || x.grows() || y.whole_factor().and(x.whole_factor()).is_some() {
            return None;
        }
        let [rows, columns] = &to.map(|len| (0..len).collect::<Vec<_>>());
        let (method, frame_channels) = (Method::Area, channels);
        let request = Request { method, from, to, rows, columns, channels, frame_channels };
        let unpadded = MinBytes { source: 1, output: 1 };
        let (grid, rows, columns) = Grid::new(&request, unpadded, |d| y.area(d), |d| x.area(d));
        assert_eq!([rows.as_slice().len(), columns.len()], from, "every pixel has a reader");
        // A sprite covers few outputs, so wide vectors would mostly redo what has not changed.
        dispatch!(backend.narrow(), simd => Self::vectorised(simd, grid), portable => None)
    }

    fn vectorised<S: Simd>(simd: S, grid: Grid<f32>) -> Option<Self> {
        let (len, height) = (S::BYTES / 4, grid.rows.outputs());
        if grid.source_bytes < S::BYTES || !(len..=64 * len).contains(&grid.output_bytes) {
            return None;
        }
        let starts = block_starts(grid.output_bytes, len);
        let pixels = |start: usize| start / grid.channels..(start + len).div_ceil(grid.channels);
        let column_readers =
            readers(starts.clone().map(|start| grid.columns.sources(pixels(start))));
        let row_readers = readers((0..height).map(|y| grid.rows.sources(y..y + 1)));
        let (count, windows) =
            (height * starts.clone().count(), float::windows(simd, &grid, starts));
        let kernel: Kernel = Box::new(move |source, stale, out| {
            simd.run(
                #[inline(always)]
                || redo(simd, &grid.rows, &windows, source, stale, out),
            );
        });
        Some(Self { kernel, row_readers, column_readers, stale: vec![0; height], count })
    }

    /// Notes that these pixels of source row `y` have changed.
    #[inline(always)]
    pub fn mark(&mut self, y: usize, columns: RangeInclusive<usize>) {
        let (first, last) =
            (self.column_readers[*columns.start()][0], self.column_readers[*columns.end()][1]);
        let tiles = u64::MAX << first & u64::MAX >> (63 - last);
        for reader in self.row_readers[y] {
            self.stale[usize::from(reader)] |= tiles;
        }
    }

    /// Brings `out` up to date, unless so much is stale that a whole resize is quicker.
    /// It forgets the marks either way.
    pub fn redo_if_few(&mut self, source: Rows, out: RowsMut) -> bool {
        let stale: u32 = self.stale.iter().map(|bits| bits.count_ones()).sum();
        let few = stale as usize <= self.count / 2;
        if few {
            (self.kernel)(source, &self.stale, out);
        }
        self.stale.fill(0);
        few
    }
}

/// For each index that the rising `reads` cover, the first and the last of them that holds it.
fn readers(reads: impl Iterator<Item = Range<usize>>) -> Vec<[u16; 2]> {
    let mut readers = Vec::new();
    for (reader, read) in (0..).zip(reads) {
        readers.resize(read.end, [reader; 2]);
        readers[read].iter_mut().for_each(|[_, last]| *last = reader);
    }
    readers
}

#[inline(always)]
fn redo<S: Simd>(
    simd: S,
    rows: &Taps<f32>,
    windows: &Windows<S, 1>,
    source: Rows,
    stale: &[u64],
    mut out: RowsMut,
) {
    for (y, mut tiles) in stale.iter().copied().enumerate() {
        while tiles != 0 {
            let (x, block) = windows.block(tiles.trailing_zeros() as usize);
            tiles &= tiles - 1;
            let sources = source.strip(rows.sources(y..y + 1));
            float::write_tile(simd, block, rows.of(y), sources, &mut out.row(y)[x..]);
        }
    }
}
