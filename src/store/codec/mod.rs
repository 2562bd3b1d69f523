//! Patches: what to add to one plane, byte by byte, to get another. `docs/replay.md` has the form.
//!
//! A patch says where the addends are not zero, and then what they are. The encoder takes planes
//! in whole [`LINE`]s, with zeros after their pixels.

mod decode;
mod encode;
mod kernels;
mod onto;
mod runs;

pub use decode::Decoder;
pub use encode::{Difference, Encoder};
pub use onto::Onto;

use crate::simd::{LINE, PIECE};

/// The bytes after a patch that must be there to read, whatever they hold.
pub const SLACK: usize = 2 * LINE;

/// The bits of a patch's first byte. With none, the plane itself follows.
mod form {
    /// The places are a list of runs. It suits a few changes, and goes with no other bit.
    pub const LISTED: u8 = 1;
    /// The places are a bit for each byte, in masks of 8, with a bit for each mask.
    pub const MASKED: u8 = 2;
    /// A bit says that the next addend is added to the sum that all later bytes get.
    pub const SUMMED: u8 = 4;
    /// Each addend has a code of 2 bits.
    pub const PAIRS: u8 = 8;
    /// Each addend that is left has a code of 4 bits.
    pub const NIBBLES: u8 = 16;
}

/// Each kind of code and its bits, in the order in which an addend meets them.
const CODES: [(u8, usize); 2] = [(form::PAIRS, 2), (form::NIBBLES, 4)];

/// The byte and the bit at which a code starts. Each 16 in a row lie in 16 bytes, so a shift reads them.
#[inline(always)]
fn place_of_code(code: usize, bits: usize) -> (usize, usize) {
    let piece = code / PIECE * bits;
    (piece / 8 * PIECE + code % PIECE, piece % 8)
}

fn bytes_of_codes(count: usize, bits: usize) -> usize {
    count.div_ceil(8 * PIECE / bits) * PIECE
}

/// Whether applying a patch takes a pass over the whole plane.
pub fn has_masks(first_byte: u8) -> bool {
    first_byte & form::MASKED != 0
}

/// About how many cycles it takes to apply a patch of `len` bytes to a plane of `plane_len`.
pub fn effort(first_byte: u8, len: usize, plane_len: usize) -> usize {
    match first_byte & (form::LISTED | form::MASKED) {
        form::LISTED => 50 + len,
        form::MASKED => plane_len / 6 + len / 2,
        _ => 0,
    }
}
