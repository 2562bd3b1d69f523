//! The memory of a store, in blocks that are copied only when a shared one is written.
//!
//! So a read, a save or a pickle holds one moment's blocks, with no lock and no second copy.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::memory;
use crate::error::{Error, Result};
use crate::simd::prefetch;

/// The owner of bytes that never change.
pub trait Lender: AsRef<[u8]> + Any + Send + Sync {}

impl<T: AsRef<[u8]> + Any + Send + Sync> Lender for T {}

pub type Bytes = Arc<dyn Lender>;

#[derive(Clone, Default)]
pub enum Block {
    #[default]
    Empty,
    Own(Arc<Vec<u8>>),
    Lent(Bytes),
    Mapped(Arc<Mapped>),
}

/// A part of a file, which is checked when it is first read.
pub struct Mapped {
    file: Bytes,
    range: Range<usize>,
    checksum: u32,
    checked: AtomicBool,
}

#[cold]
pub fn damaged(fault: &str) -> Error {
    Error::Value(format!("the saved FrameArray is damaged: {fault}"))
}

pub fn require(holds: bool, fault: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged(fault)) }
}

pub fn check(bytes: &[u8], checksum: u32) -> Result<()> {
    require(crc32fast::hash(bytes) == checksum, "a checksum is wrong")
}

impl Block {
    /// `range` lies inside `file`.
    pub fn mapped(file: &Bytes, range: Range<usize>, checksum: u32) -> Result<Self> {
        let checked = AtomicBool::new(false);
        memory::shared(Mapped { file: file.clone(), range, checksum, checked }).map(Self::Mapped)
    }

    /// The owner of the bytes, if that is a `T`.
    pub fn lender<T: Any>(&self) -> Option<&T> {
        let Self::Lent(bytes) = self else { return None };
        (&**bytes as &dyn Any).downcast_ref()
    }

    /// The bytes, which in a file may be damaged.
    #[inline]
    pub fn unchecked(&self) -> &[u8] {
        match self {
            Self::Empty => &[],
            Self::Own(bytes) => bytes,
            Self::Lent(bytes) => (**bytes).as_ref(),
            Self::Mapped(part) => &(*part.file).as_ref()[part.range.clone()],
        }
    }

    #[inline(always)]
    pub fn bytes(&self) -> Result<&[u8]> {
        if let Self::Own(bytes) = self { Ok(bytes) } else { self.borrowed_bytes() }
    }

    fn borrowed_bytes(&self) -> Result<&[u8]> {
        let bytes = self.unchecked();
        if let Self::Mapped(part) = self
            && !part.checked.load(Ordering::Relaxed)
        {
            check(bytes, part.checksum)?;
            part.checked.store(true, Ordering::Relaxed);
        }
        Ok(bytes)
    }

    /// The bytes to change, with room for `capacity` of them.
    pub fn edit(&mut self, capacity: usize) -> Result<&mut Vec<u8>> {
        let fits = |own: &mut Vec<u8>| own.capacity() >= capacity;
        if !self.own().is_some_and(fits) {
            let bytes = self.bytes()?;
            let mut copy = memory::room_for(capacity.max(bytes.len()))?;
            copy.extend_from_slice(bytes);
            *self = Self::Own(memory::shared(copy)?);
        }
        Ok(self.own().expect("nobody shares it"))
    }

    fn own(&mut self) -> Option<&mut Vec<u8>> {
        if let Self::Own(own) = self { Arc::get_mut(own) } else { None }
    }
}

/// Python 3.14 reads a pickle in pieces of this size, and smaller blocks would split the holes that
/// those leave in the heap.
pub const PAGE_BYTES: usize = 1 << 17;

/// Items of `N` bytes in pages. All that were never written are zeros, and take no memory.
#[derive(Default)]
pub struct Table<const N: usize> {
    pub pages: Vec<Block>,
}

impl<const N: usize> Table<N> {
    pub const PER_PAGE: usize = PAGE_BYTES / N;

    #[inline]
    pub fn get(&self, at: usize) -> Result<[u8; N]> {
        let Some(page) = self.pages.get(at / Self::PER_PAGE) else { return Ok([0; N]) };
        Ok(page.bytes()?.as_chunks().0.get(at % Self::PER_PAGE).copied().unwrap_or([0; N]))
    }

    #[inline]
    pub fn prefetch(&self, at: usize) {
        if let Some(page) = self.pages.get(at / Self::PER_PAGE) {
            prefetch(page.unchecked().as_ptr().wrapping_add(at % Self::PER_PAGE * N));
        }
    }

    /// Once this has succeeded for an item, it cannot fail until the pages are shared again.
    #[inline]
    pub fn edit(&mut self, at: usize) -> Result<&mut [u8; N]> {
        let (page, at) = (at / Self::PER_PAGE, at % Self::PER_PAGE);
        if page >= self.pages.len() {
            self.pages.try_reserve(page + 1 - self.pages.len()).map_err(memory::lacking)?;
            self.pages.resize(page + 1, Block::Empty);
        }
        // Only the first page grows by steps, so that a small table is small.
        let len = N * (at + 1);
        let bytes =
            self.pages[page].edit(if page == 0 { len.next_power_of_two() } else { PAGE_BYTES })?;
        if bytes.len() < len {
            bytes.resize(len, 0);
        }
        Ok(&mut bytes.as_chunks_mut().0[at])
    }

    /// The items that may have been written.
    pub fn items(&self) -> impl Iterator<Item = [u8; N]> {
        self.pages.iter().flat_map(|page| page.unchecked().as_chunks().0).copied()
    }

    pub fn copy(&self) -> Result<Self> {
        Ok(Self { pages: memory::copied(&self.pages)? })
    }
}
