//! Frames that are kept: replay memory.

mod arrays;
mod channels;
mod memory;
mod packer;
mod patch;
mod planes;
mod recent;
mod saved;

pub use arrays::{Frames, Key, Store};
pub use memory::room_for;
