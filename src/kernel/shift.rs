//! Moving a frame, with its edge repeated into the gap.

use crate::frame::{Rows, RowsMut};
use crate::simd::{Backend, LINE, for_blocks, prefetch};

/// A row is copied in blocks of this many bytes: a call to `memcpy` would cost more than most rows.
const BLOCK: usize = 32;
/// Pixels up to this long are repeated with stores of this many bytes, whatever their own length.
const STAMP: usize = 16;
/// How far a long copy looks ahead. The next plane is then on its way while this one is finished.
const AHEAD: usize = 2048;

/// Pixel `[y, x]` of `out` becomes pixel `[top + y, left + x]` of `rows`, or the nearest one that
/// exists. `out` is no wider than `rows`, so at most one end of a row has a gap.
#[inline]
pub fn shift(
    backend: Backend,
    rows: Rows,
    [top, left]: [isize; 2],
    pixel_bytes: usize,
    mut out: RowsMut,
) {
    let (source_len, len) = (rows.row_bytes(), out.row(0).len());
    let first = left * pixel_bytes as isize;
    let from = first.clamp(0, source_len as isize) as usize;
    let to = (-first).clamp(0, len as isize) as usize;
    let body = (len - to).min(source_len - from);
    let (edge, gap_start) = if to > 0 { (0, 0) } else { (source_len - pixel_bytes, body) };
    let shift = Shift { top, from, to, body, edge, gap_start, gap: len - body };

    if pixel_bytes == 1
        && source_len == len
        && (1 - out.count() as isize..rows.count() as isize).contains(&top)
        && let (Some(bytes), Some(out)) = (rows.joined(), out.joined())
    {
        backend.run(
            #[inline(always)]
            || shift.move_plane(bytes, out),
        );
    } else if body >= BLOCK && pixel_bytes <= STAMP {
        backend.run(
            #[inline(always)]
            || shift.move_blocks(rows, pixel_bytes, out),
        );
    } else {
        shift.move_pixels(rows, pixel_bytes, out);
    }
}

/// All but `top` count bytes along a row.
#[derive(Clone, Copy)]
struct Shift {
    top: isize,
    /// Where the part that is copied starts in the source and in the result, and its length.
    from: usize,
    to: usize,
    body: usize,
    /// Where the pixel to repeat is in the source, and the gap that it fills in the result.
    edge: usize,
    gap_start: usize,
    gap: usize,
}

impl Shift {
    #[inline(always)]
    fn source<'a>(self, rows: Rows<'a>, y: usize) -> &'a [u8] {
        rows.row(y.saturating_add_signed(self.top).min(rows.count() - 1))
    }

    fn move_pixels(self, rows: Rows, pixel_bytes: usize, mut out: RowsMut) {
        for y in 0..out.count() {
            let (row, out) = (self.source(rows, y), out.row(y));
            out[self.to..][..self.body].copy_from_slice(&row[self.from..][..self.body]);
            for pixel in out[self.gap_start..][..self.gap].chunks_exact_mut(pixel_bytes) {
                pixel.copy_from_slice(&row[self.edge..][..pixel_bytes]);
            }
        }
    }

    /// Stamps go from a row's end inward. The next one, or the body, covers what each spills.
    #[inline(always)]
    fn move_blocks(self, rows: Rows, pixel_bytes: usize, mut out: RowsMut) {
        for y in 0..out.count() {
            let (row, out) = (self.source(rows, y), out.row(y));
            let mut done = 0;
            while done < self.gap {
                let (from, to) = if self.to > 0 {
                    (0, done)
                } else {
                    (row.len() - STAMP, out.len() - STAMP - done)
                };
                out[to..][..STAMP].copy_from_slice(&row[from..][..STAMP]);
                done += pixel_bytes;
            }
            let (row, out) = (&row[self.from..][..self.body], &mut out[self.to..][..self.body]);
            for_blocks(
                self.body,
                BLOCK,
                #[inline(always)]
                |x| out[x..][..BLOCK].copy_from_slice(&row[x..][..BLOCK]),
            );
        }
    }

    /// For packed rows of single bytes, equally long on both sides. One copy moves them all, and
    /// spills into the gaps, which are then put right.
    #[inline(always)]
    fn move_plane(self, bytes: &[u8], out: &mut [u8]) {
        let len = self.body + self.gap;
        let [skipped, above] = [self.top, -self.top].map(|rows| rows.max(0) as usize * len);
        let moved = (bytes.len() - skipped).min(out.len() - above);
        let (bytes, inside) = (&bytes[skipped..][..moved], &mut out[above..][..moved]);
        copy(&bytes[self.from..][..moved - self.gap], &mut inside[self.to..][..moved - self.gap]);
        match self.gap {
            0 => {}
            1 => self.fill_gaps(bytes, inside, |gap, value| gap[0] = value),
            2..4 => self.fill_gaps(bytes, inside, fill_both_ends::<2>),
            4..8 => self.fill_gaps(bytes, inside, fill_both_ends::<4>),
            8..=16 => self.fill_gaps(bytes, inside, fill_both_ends::<8>),
            _ => self.fill_gaps(bytes, inside, <[u8]>::fill),
        }
        for start in (0..above).step_by(len) {
            out.copy_within(above..above + len, start);
        }
        let end = above + moved;
        for start in (end..out.len()).step_by(len) {
            out.copy_within(end - len..end, start);
        }
    }

    #[inline(always)]
    fn fill_gaps(self, bytes: &[u8], out: &mut [u8], fill: impl Fn(&mut [u8], u8)) {
        let len = self.body + self.gap;
        for (row, out) in bytes.chunks_exact(len).zip(out.chunks_exact_mut(len)) {
            fill(&mut out[self.gap_start..][..self.gap], row[self.edge]);
        }
    }
}

/// Unlike `memcpy`, this does not slow down when the two lie at nearly the same place in a page,
/// as a shifted frame and its source do.
#[inline(always)]
fn copy(bytes: &[u8], out: &mut [u8]) {
    let Some(last) = bytes.len().checked_sub(LINE) else { return out.copy_from_slice(bytes) };
    let head = out.as_ptr().addr().wrapping_neg() % LINE;
    out[..LINE].copy_from_slice(&bytes[..LINE]);
    let lines = bytes[head..].as_chunks::<LINE>().0;
    for (line, out) in lines.iter().zip(out[head..].as_chunks_mut::<LINE>().0) {
        prefetch(line.as_ptr().wrapping_add(AHEAD));
        prefetch(out.as_ptr().wrapping_add(AHEAD));
        *out = *line;
    }
    out[last..][..LINE].copy_from_slice(&bytes[last..]);
}

/// Fills `N` to `2 * N` bytes, in two stores that may overlap.
#[inline(always)]
fn fill_both_ends<const N: usize>(bytes: &mut [u8], value: u8) {
    for start in [0, bytes.len() - N] {
        bytes[start..][..N].fill(value);
    }
}
