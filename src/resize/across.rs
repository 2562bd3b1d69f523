//! The horizontal pass that the integer resizes share, one column of vectors at a time.

use super::taps::Grid;
use crate::frame::Rows;
use crate::simd::{Block, Format, Simd, Windows, block_starts};

/// Rows that are summed together where there are many terms.
const GROUP: usize = 4;

/// The u16 results that make one vector of output bytes.
pub type Pair<S> = [<S as Simd>::Vector; 2];

/// `N` vectors of sums, 2 of u16 or 4 of i32, make one vector of output bytes.
pub struct Across<S: Simd, const N: usize> {
    windows: Windows<S, N>,
    column: Vec<Pair<S>>,
}

impl<S: Simd, const N: usize> Across<S, N> {
    /// For up to `rows` rows at a time, of values that take `sample_bytes` each.
    pub fn new(simd: S, grid: &Grid<u16>, sample_bytes: usize, rows: usize) -> Self {
        let format = Format { sample_bytes, tap_bytes: N / 2, taps_per_lane: 2 };
        let tap =
            |output, k| grid.byte_tap(output, k).map(|tap| (tap.index, u32::from(tap.weight)));
        let starts = block_starts(grid.output_bytes, S::BYTES);
        let windows = Windows::plan(simd, format, sample_bytes * grid.source_bytes, starts, tap);
        Self { windows, column: vec![[simd.splat_u32(0); 2]; rows.next_multiple_of(GROUP)] }
    }
}

impl<S: Simd> Across<S, 2> {
    /// For each vector of an output row, sums all `rows`, then gives `finish` the vector's place
    /// and the sums. Those past the last row are left over from before.
    #[inline(always)]
    pub fn run(&mut self, rows: Rows, mut finish: impl FnMut(usize, &[Pair<S>])) {
        for (x, block) in self.windows.blocks() {
            row_by_row(
                block,
                rows,
                &mut self.column,
                #[inline(always)]
                |block, row| block.dot_bytes(row),
            );
            finish(x, &self.column);
        }
    }
}

impl<S: Simd> Across<S, 4> {
    /// The same, where `narrow` makes one vector of u16 from two of sums.
    #[inline(always)]
    pub fn run(
        &mut self,
        rows: Rows,
        narrow: impl Fn([S::Vector; 2]) -> S::Vector + Copy,
        mut finish: impl FnMut(usize, &[Pair<S>]),
    ) {
        let column = self.column.as_mut_slice();
        for (x, block) in self.windows.blocks() {
            if block.is_long() {
                let groups = &mut column.as_chunks_mut::<GROUP>().0[..rows.count().div_ceil(GROUP)];
                for (i, group) in groups.iter_mut().enumerate() {
                    let rows = rows.group::<GROUP>(i * GROUP);
                    for half in 0..2 {
                        for (pair, sums) in group.iter_mut().zip(block.dot_rows(half, rows)) {
                            pair[half] = narrow(sums);
                        }
                    }
                }
            } else {
                row_by_row(
                    block,
                    rows,
                    column,
                    #[inline(always)]
                    move |block, row| {
                        let [a, b, c, d] = block.dot(row);
                        [narrow([a, b]), narrow([c, d])]
                    },
                );
            }
            finish(x, column);
        }
    }
}

#[inline(always)]
fn row_by_row<S: Simd, const N: usize>(
    block: Block<S, N>,
    rows: Rows,
    column: &mut [Pair<S>],
    sum: impl Fn(Block<S, N>, &[u8]) -> Pair<S> + Copy,
) {
    block.unrolled(
        #[inline(always)]
        |block| {
            block.check(rows.row_bytes());
            rows.zip_each(
                column,
                #[inline(always)]
                |row, pair| *pair = sum(block, row),
            );
        },
    );
}
