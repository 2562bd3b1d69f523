//! Copying chosen pieces of each row next to each other: nearest resize, and any odd layout.

use super::RowKernel;
use crate::frame::{Rows, RowsMut, strips};
use crate::simd::{Backend, Format, Simd, Windows, block_starts, dispatch};

/// Rows handled together, so that each block's shuffles are fetched once for all of them.
const STRIP_ROWS: usize = 16;
/// Longer rows go one at a time: their frames outgrow the cache, and memory is best read in order.
const LONG_ROW_BYTES: usize = 1024;

/// The kernel that copies `piece` bytes from each of `offsets`, in rows of `row_bytes`.
pub fn gather(backend: Backend, offsets: Vec<usize>, piece: usize, row_bytes: usize) -> RowKernel {
    let shuffled =
        dispatch!(backend, simd => vectorised(simd, &offsets, piece, row_bytes), portable => None);
    shuffled.unwrap_or_else(|| match piece {
        1 => Box::new(move |[rows], out| copy_pieces(&offsets, 1, rows, out)),
        2 => Box::new(move |[rows], out| copy_pieces(&offsets, 2, rows, out)),
        3 => Box::new(move |[rows], out| copy_pieces(&offsets, 3, rows, out)),
        4 => Box::new(move |[rows], out| copy_pieces(&offsets, 4, rows, out)),
        _ => Box::new(move |[rows], out| copy_pieces(&offsets, piece, rows, out)),
    })
}

/// Takes several rows at once, so that an offset is read and checked once for all of them.
#[inline(always)]
fn copy_pieces(offsets: &[usize], piece: usize, rows: Rows, mut out: RowsMut) {
    #[inline(always)]
    fn copy<const N: usize>(
        offsets: &[usize],
        piece: usize,
        rows: [&[u8]; N],
        mut out: [&mut [u8]; N],
    ) {
        for (x, &offset) in offsets.iter().enumerate() {
            for (row, out) in rows.iter().zip(&mut out) {
                out[x * piece..][..piece].copy_from_slice(&row[offset..][..piece]);
            }
        }
    }

    let grouped = rows.count() - rows.count() % 4;
    for y in (0..grouped).step_by(4) {
        copy::<4>(offsets, piece, std::array::from_fn(|i| rows.row(y + i)), out.rows_from(y));
    }
    for y in grouped..rows.count() {
        copy(offsets, piece, [rows.row(y)], [out.row(y)]);
    }
}

/// `None` where shuffles would not pay: on short rows, or if most pieces need a window of their own.
fn vectorised<S: Simd>(
    simd: S,
    offsets: &[usize],
    piece: usize,
    row_bytes: usize,
) -> Option<RowKernel> {
    let len = offsets.len() * piece;
    if len < S::BYTES || row_bytes < S::BYTES || piece > S::WINDOW {
        return None;
    }
    let mut windows: Vec<_> =
        offsets.iter().take(S::WINDOW).map(|offset| offset / S::WINDOW).collect();
    let pieces = windows.len();
    windows.sort_unstable();
    windows.dedup();
    if piece.is_power_of_two() && windows.len() > pieces * 3 / 8 {
        return None;
    }
    let format = Format { sample_bytes: 1, tap_bytes: 1, taps_per_lane: 1 };
    let tap = |output: usize, k| (k == 0).then(|| (offsets[output / piece] + output % piece, 0));
    let windows = Windows::<S, 1>::plan(simd, format, row_bytes, block_starts(len, S::BYTES), tap);
    if len >= LONG_ROW_BYTES {
        return Some(Box::new(move |[rows], out| {
            simd.run(
                #[inline(always)]
                || shuffle_along(simd, &windows, rows, out),
            )
        }));
    }
    Some(Box::new(move |[rows], mut out| {
        for (strip, _) in strips(0..rows.count(), STRIP_ROWS) {
            let (rows, out) = (rows.strip(strip.clone()), out.strip(strip));
            simd.run(
                #[inline(always)]
                || shuffle_down(simd, &windows, rows, out),
            );
        }
    }))
}

#[inline(always)]
fn shuffle_along<S: Simd>(simd: S, windows: &Windows<S, 1>, rows: Rows, mut out: RowsMut) {
    for y in 0..rows.count() {
        let (row, out) = (rows.row(y), out.row(y));
        for (x, block) in windows.blocks() {
            block.unrolled(
                #[inline(always)]
                |block| simd.store(block.merge(row)[0], &mut out[x..]),
            );
        }
    }
}

#[inline(always)]
fn shuffle_down<S: Simd>(simd: S, windows: &Windows<S, 1>, rows: Rows, mut out: RowsMut) {
    for (x, block) in windows.blocks() {
        let mut out = out.columns(x, S::BYTES);
        block.unrolled(
            #[inline(always)]
            |block| {
                for y in 0..rows.count() {
                    simd.store(block.merge(rows.row(y))[0], out.row(y));
                }
            },
        );
    }
}
