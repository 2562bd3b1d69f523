//! Frames that are kept: frame stacks and replay memory.
//!
//! An array's frames are split into planes of bytes (`samples`, `channels`). Each distinct plane is
//! a patch on another (`codec`, `packer`), in blocks of memory that are saved as they lie
//! (`blocks`, `contents`, `saved`). `arrays` writes, and `reading` reads.

mod arrays;
mod blocks;
mod channels;
mod codec;
mod colours;
mod contents;
mod memory;
mod packer;
mod planes;
mod reading;
mod samples;
pub mod saved;
mod shelf;
mod similar;
mod slabs;
pub mod stack;
mod version1;

pub use arrays::Store;
pub use blocks::{Block, Bytes};
pub use contents::{Contents, Key, Slot};
pub use memory::{room_for, shared, zeros};
pub use reading::{Reader, Reading, in_threads};
pub use samples::Frames;
