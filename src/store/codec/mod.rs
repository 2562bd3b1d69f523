//! Patches: what to add to one plane, byte by byte, to get another. `docs/replay.md` has the form.
//!
//! A patch says where the addends are not zero, and then what they are. Planes are in whole
//! [`LINE`]s here, with zeros after their pixels.

mod decode;
mod encode;
mod kernels;

pub use decode::Decoder;
pub use encode::{Difference, Encoder};

use super::memory::LINE;

/// The bytes after a patch that must be there to read, whatever they hold.
pub const SLACK: usize = 2 * LINE;

/// The bits of a patch's first byte. With none, the plane itself follows.
mod form {
    /// The places are a list of groups. It suits a few changes, and skips the rest.
    pub const LISTED: u8 = 1;
    /// The places are a bit for each byte, in masks of 8, with a bit for each mask.
    pub const MASKED: u8 = 2;
    /// With [`MASKED`]: each addend also goes to all later bytes.
    pub const SUMMED: u8 = 4;
    /// Each addend has a code of 2 bits.
    pub const PAIRS: u8 = 8;
    /// Each addend that is left has a code of 4 bits.
    pub const NIBBLES: u8 = 16;
}

/// The bytes in a listed group.
const GROUP: usize = 8;
/// Each kind of code and its bits, in the order in which an addend meets them.
const CODES: [(u8, usize); 2] = [(form::PAIRS, 2), (form::NIBBLES, 4)];

/// About how many cycles it takes to apply a patch of `len` bytes to a plane of `plane_len`.
pub fn effort(first_byte: u8, len: usize, plane_len: usize) -> usize {
    match first_byte & (form::LISTED | form::MASKED) {
        form::LISTED => 50 + len,
        form::MASKED => plane_len / 6 + len / 2,
        _ => 0,
    }
}
