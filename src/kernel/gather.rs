//! Copying chosen pieces of each row next to each other: nearest resize, and any odd layout.

use super::RowKernel;
use crate::frame::{Rows, RowsMut};
use crate::simd::{Backend, Format, Simd, Windows, block_starts, dispatch, unrolled};

/// Rows handled together, so that each block's shuffles are fetched once for all of them.
const STRIP_ROWS: usize = 16;

/// The kernel that copies `piece` bytes from each of `offsets`, in rows of `row_bytes`.
pub fn gather(backend: Backend, offsets: Vec<usize>, piece: usize, row_bytes: usize) -> RowKernel {
    let shuffled =
        dispatch!(backend, simd => vectorised(simd, &offsets, piece, row_bytes), portable => None);
    shuffled.unwrap_or_else(|| match piece {
        1 => Box::new(move |rows, out| copy_pieces(&offsets, 1, rows, out)),
        2 => Box::new(move |rows, out| copy_pieces(&offsets, 2, rows, out)),
        3 => Box::new(move |rows, out| copy_pieces(&offsets, 3, rows, out)),
        4 => Box::new(move |rows, out| copy_pieces(&offsets, 4, rows, out)),
        _ => Box::new(move |rows, out| copy_pieces(&offsets, piece, rows, out)),
    })
}

#[inline(always)]
fn copy_pieces(offsets: &[usize], piece: usize, rows: Rows, mut out: RowsMut) {
    for y in 0..rows.count() {
        let row = rows.row(y);
        for (&offset, out) in offsets.iter().zip(out.row(y).chunks_exact_mut(piece)) {
            out.copy_from_slice(&row[offset..][..piece]);
        }
    }
}

/// `None` where shuffles would not pay: short rows, or a window for nearly every single byte.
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
    let mut sample: Vec<_> =
        offsets.iter().take(S::WINDOW).map(|offset| offset / S::WINDOW).collect();
    sample.sort_unstable();
    sample.dedup();
    if piece == 1 && sample.len() > S::WINDOW / 2 {
        return None;
    }
    let format = Format { sample_bytes: 1, tap_bytes: 1, taps_per_lane: 1 };
    let tap = |output: usize, k| (k == 0).then(|| (offsets[output / piece] + output % piece, 0));
    let windows = Windows::<S, 1>::plan(simd, format, row_bytes, block_starts(len, S::BYTES), tap);
    Some(Box::new(move |rows, mut out| {
        for first in (0..rows.count()).step_by(STRIP_ROWS) {
            let strip = first..rows.count().min(first + STRIP_ROWS);
            let (rows, out) = (rows.strip(strip.clone()), out.strip(strip));
            simd.run(
                #[inline(always)]
                || shuffle(simd, &windows, rows, out),
            );
        }
    }))
}

#[inline(always)]
fn shuffle<S: Simd>(simd: S, windows: &Windows<S, 1>, rows: Rows, mut out: RowsMut) {
    for (x, terms) in windows.blocks() {
        unrolled(
            terms,
            #[inline(always)]
            |terms| {
                for y in 0..rows.count() {
                    let (row, mut bytes) = (rows.row(y), simd.splat_u32(0));
                    for term in terms {
                        bytes = simd.or(bytes, term.gather(simd, row, 0));
                    }
                    simd.store(bytes, &mut out.row(y)[x..]);
                }
            },
        );
    }
}
