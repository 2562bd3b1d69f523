//! Allocations that report a lack of memory, where Rust's own would abort.

use std::sync::Mutex;

use bytemuck::Zeroable;

use crate::error::{Error, Result};

/// Freed when memory runs out: a patch can be so small that no room is left to report its failure.
static SPARE: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// Call before allocations that may be small.
pub fn keep_spare() {
    let _ = SPARE.try_lock().map(|mut spare| spare.try_reserve_exact(4096));
}

pub fn lacking<E>(_: E) -> Error {
    let _ = SPARE.try_lock().map(|mut spare| spare.shrink_to_fit());
    Error::Memory("there is not enough memory for the FrameArray".into())
}

/// The system gives their pages only as they are written.
pub fn zeros<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(lacking)
}

pub fn room_for<T>(len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(len).map_err(lacking)?;
    Ok(items)
}

pub fn boxed(bytes: &[u8]) -> Result<Box<[u8]>> {
    let mut copy = room_for(bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(copy.into_boxed_slice())
}
