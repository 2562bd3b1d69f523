//! Fetching a strip's columns before they are read, a block at a time and a row at a time.
//!
//! The processor does not foresee short reads from so many rows. These addresses are never read,
//! so they may be guesses: that rows are evenly spaced, and that another strip follows.

use crate::frame::Rows;
use crate::simd::{LINE, prefetch};

/// The lines that are asked for together.
const BURST: usize = 3;

pub struct Ahead {
    next: Block,
    bytes_left: usize,
    next_strip: *const u8,
}

#[derive(Clone, Copy)]
pub struct Block {
    row: *const u8,
    stride: isize,
    bytes: usize,
}

impl Ahead {
    /// Starts at byte `first` of `rows`, and goes on into the next strip.
    pub fn new(rows: Rows, first: usize, block_bytes: usize) -> Self {
        let [top, second] = rows.group::<2>(0).map(<[u8]>::as_ptr);
        let stride = second.addr().wrapping_sub(top.addr()) as isize;
        // Rows this short lie close together, and the processor does foresee them.
        let bytes = if rows.row_bytes() < BURST * LINE { 0 } else { block_bytes };
        Self {
            next: Block { row: top.wrapping_add(first), stride, bytes },
            bytes_left: rows.row_bytes().saturating_sub(first),
            next_strip: rows.row(rows.count() - 1).as_ptr().wrapping_offset(stride),
        }
    }

    #[inline(always)]
    pub fn next_block(&mut self) -> Block {
        if self.bytes_left == 0 {
            (self.next.row, self.bytes_left) = (self.next_strip, usize::MAX);
        }
        let block = self.next;
        self.next.row = block.row.wrapping_add(block.bytes);
        self.bytes_left = self.bytes_left.saturating_sub(block.bytes);
        block
    }
}

impl Block {
    #[inline(always)]
    pub fn fetch_row(&mut self) {
        let mut x = 0;
        while x < self.bytes {
            for line in 0..BURST {
                prefetch(self.row.wrapping_add(x + line * LINE));
            }
            x += BURST * LINE;
        }
        self.row = self.row.wrapping_offset(self.stride);
    }
}
