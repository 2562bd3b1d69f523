//! Moving rows sideways, with their end pixels repeated into the gap.

use crate::frame::{Rows, RowsMut};

/// Pixel `x` of each row of `out` becomes pixel `first + x` of its row in `rows`, or the nearest
/// one that exists. The result is no wider than its source, so at most one end has a gap.
#[derive(Clone, Copy)]
pub struct Shift {
    pixel_bytes: usize,
    row_bytes: usize,
    /// The bytes before the part that is copied, in the source and in the result, and its length.
    from: usize,
    to: usize,
    len: usize,
}

impl Shift {
    pub fn new(first: isize, [source_width, width]: [usize; 2], pixel_bytes: usize) -> Self {
        assert!(width <= source_width);
        let from = first.clamp(0, source_width as isize) as usize;
        let to = (-first).clamp(0, width as isize) as usize;
        let len = (width - to).min(source_width - from);
        let [row_bytes, from, to, len] = [width, from, to, len].map(|pixels| pixels * pixel_bytes);
        Self { pixel_bytes, row_bytes, from, to, len }
    }

    #[inline]
    pub fn apply(self, rows: Rows, mut out: RowsMut) {
        let Self { pixel_bytes, row_bytes, from, to, len } = self;
        let gap = row_bytes - len;
        match (rows.joined(), out.joined()) {
            // One long copy, which spills into each row's gap.
            (Some(bytes), Some(out)) if bytes.len() == out.len() => {
                let len = bytes.len() - gap;
                out[to..][..len].copy_from_slice(&bytes[from..][..len]);
            }
            _ => rows.columns(from, len).copy_into(out.columns(to, len)),
        }
        let (end, start) = if to > 0 { (0, 0) } else { (rows.row_bytes() - pixel_bytes, len) };
        if gap > 0 {
            repeat(rows.columns(end, pixel_bytes), gap, out.columns(start, gap));
        }
    }
}

/// Fills each row of `out`, which is `len` bytes long, with copies of its one pixel.
fn repeat(pixels: Rows, len: usize, mut out: RowsMut) {
    match (pixels.row_bytes(), len) {
        (1, 2..4) => repeat_byte::<2>(pixels, out),
        (1, 4..8) => repeat_byte::<4>(pixels, out),
        (1, 8..=16) => repeat_byte::<8>(pixels, out),
        (1, 17..) => (0..out.count()).for_each(|y| out.row(y).fill(pixels.row(y)[0])),
        (bytes, _) => {
            for x in (0..len).step_by(bytes) {
                pixels.copy_into(out.columns(x, bytes));
            }
        }
    }
}

/// For rows of `N` to `2 * N` bytes, which take two stores that may overlap.
fn repeat_byte<const N: usize>(bytes: Rows, mut out: RowsMut) {
    for y in 0..out.count() {
        let (value, row) = (bytes.row(y)[0], out.row(y));
        for start in [0, row.len() - N] {
            row[start..][..N].fill(value);
        }
    }
}
