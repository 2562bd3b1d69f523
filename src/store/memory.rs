//! Allocations that report a lack of memory, where Rust's own would abort.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use bytemuck::Zeroable;

use crate::error::{Error, Result};
use crate::simd::LINE;

/// Freed when memory runs out: an allocation can be so small that no room is left to report its failure.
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

pub fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    items.try_reserve(1).map_err(lacking)?;
    items.push(item);
    Ok(())
}

pub fn copied<T: Clone>(items: &[T]) -> Result<Vec<T>> {
    let mut copy = room_for(items.len())?;
    copy.extend_from_slice(items);
    Ok(copy)
}

/// `Arc` has no constructor that may fail, so its room is first taken and given back.
pub fn shared<T>(value: T) -> Result<Arc<T>> {
    std::hint::black_box(room_for::<([usize; 2], T)>(1)?);
    Ok(Arc::new(value))
}

/// Whole cache lines, which start as zeros.
#[derive(Default)]
pub struct Lines {
    bytes: Vec<u8>,
    start: usize,
}

impl Lines {
    /// Room for `len` bytes at least.
    pub fn new(len: usize) -> Result<Self> {
        let mut bytes = zeros::<u8>(len.next_multiple_of(LINE) + LINE)?;
        let start = bytes.as_ptr().addr().wrapping_neg() % LINE;
        bytes.truncate(start + len.next_multiple_of(LINE));
        Ok(Self { bytes, start })
    }
}

impl Deref for Lines {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

impl DerefMut for Lines {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }
}
