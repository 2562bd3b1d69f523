//! Copying chosen pieces of each row next to each other: nearest resize, and any odd layout.

use super::RowKernel;
use crate::frame::{Rows, RowsMut, strips};
use crate::simd::{Backend, Format, Simd, Windows, block_starts, dispatch, for_blocks};

/// Keeps a strip in the first-level cache while each block's shuffles pass over it.
const STRIP_BYTES: usize = 16 << 10;

/// The kernel that copies `piece` bytes from each of `offsets`, in rows of `row_bytes`.
pub fn gather(backend: Backend, offsets: Vec<usize>, piece: usize, row_bytes: usize) -> RowKernel {
    let backend = backend.for_spacing(row_bytes / offsets.len());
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
    let mut windows: Vec<_> = offsets.iter().take(S::WINDOW).map(|at| at / S::WINDOW).collect();
    let pieces = windows.len();
    windows.sort_unstable();
    windows.dedup();
    // One plain copy of 2, 4 or 8 bytes does more than one of a single byte.
    if piece.is_power_of_two() && windows.len() > pieces * if piece == 1 { 4 } else { 3 } / 8 {
        return None;
    }
    let format = Format { sample_bytes: 1, tap_bytes: 1, taps_per_lane: 1 };
    let tap = |output: usize, k| (k == 0).then(|| (offsets[output / piece] + output % piece, 0));
    if let Some(period) = Period::of::<S>(offsets, piece, row_bytes) {
        let windows =
            Windows::plan(simd, format, period.span, (0..period.bytes).step_by(S::BYTES), tap);
        return Some(in_strips(
            simd,
            row_bytes,
            #[inline(always)]
            move |rows, out| shuffle_along(simd, &windows, period, rows, out),
        ));
    }
    let windows = Windows::plan(simd, format, row_bytes, block_starts(len, S::BYTES), tap);
    Some(in_strips(
        simd,
        row_bytes,
        #[inline(always)]
        move |rows, out| shuffle_down(simd, &windows, rows, out),
    ))
}

fn in_strips<S: Simd>(
    simd: S,
    row_bytes: usize,
    shuffle: impl Fn(Rows, RowsMut) + Send + 'static,
) -> RowKernel {
    let strip_rows = (STRIP_BYTES / row_bytes).max(4);
    Box::new(move |[rows], mut out| {
        for (strip, _) in strips(0..rows.count(), strip_rows) {
            let (rows, out) = (rows.strip(strip.clone()), out.strip(strip));
            simd.run(
                #[inline(always)]
                || shuffle(rows, out),
            );
        }
    })
}

/// Where pixels are evenly spaced, the shuffles repeat. A long row then needs few, which stay in
/// registers while memory is read in order.
#[derive(Clone, Copy)]
struct Period {
    /// In the output: a whole number of pixels and of vectors.
    bytes: usize,
    /// In the source: what one period reads, how far the next one is, and where the last starts.
    span: usize,
    advance: usize,
    last: usize,
}

impl Period {
    fn of<S: Simd>(offsets: &[usize], piece: usize, row_bytes: usize) -> Option<Self> {
        let even = |&pieces: &usize| {
            let step = offsets[pieces].wrapping_sub(offsets[0]);
            offsets.len().is_multiple_of(pieces)
                && offsets.iter().zip(&offsets[pieces..]).all(|(&a, &b)| b > a && b - a == step)
        };
        let per_pixel = (1..offsets.len().min(5)).find(even)?;
        let pixel_bytes = per_pixel * piece;
        let pixels = S::BYTES >> pixel_bytes.trailing_zeros().min(S::BYTES.ilog2());
        let (bytes, step) = (pixels * pixel_bytes, offsets[per_pixel] - offsets[0]);
        let last = (offsets.len() / per_pixel).checked_sub(pixels)? * step;
        let (span, advance) = (row_bytes - last, pixels * step);
        // Short rows do better with one block at a time down all rows.
        (span >= S::BYTES && last >= 3 * advance).then_some(Self { bytes, span, advance, last })
    }
}

#[inline(always)]
fn shuffle_along<S: Simd>(
    simd: S,
    windows: &Windows<S, 1>,
    period: Period,
    rows: Rows,
    mut out: RowsMut,
) {
    for (offset, block) in windows.blocks() {
        block.unrolled(
            #[inline(always)]
            |block| {
                for y in 0..rows.count() {
                    let (row, out, mut from) = (rows.row(y), out.row(y), 0);
                    for_blocks(
                        out.len(),
                        period.bytes,
                        #[inline(always)]
                        |x| {
                            simd.store(
                                block.merge(&row[from.min(period.last)..])[0],
                                &mut out[x + offset..],
                            );
                            from += period.advance;
                        },
                    );
                }
            },
        );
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
