//! Frames that are kept: frame stacks and replay memory.

mod arrays;
mod channels;
mod memory;
mod packer;
mod patch;
mod planes;
mod recent;
mod saved;
pub mod stack;

pub use arrays::{Frames, Key, Store};
pub use memory::room_for;
