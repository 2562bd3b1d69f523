//! Buffers that touch a page which faults, so that one byte too many is a crash.
#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};

/// A multiple of every page size in use.
const GUARD: usize = 64 << 10;

pub struct Guarded {
    mapping: *mut u8,
    mapped: usize,
    start: usize,
    len: usize,
}

impl Guarded {
    pub fn new(len: usize, guard_after: bool) -> Self {
        let usable = len.next_multiple_of(GUARD);
        let (mapped, private) = (usable + 2 * GUARD, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this makes a new mapping, and opens only its middle.
        let mapping = unsafe {
            let mapping = libc::mmap(std::ptr::null_mut(), mapped, libc::PROT_NONE, private, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            let middle = mapping.byte_add(GUARD);
            assert_eq!(libc::mprotect(middle, usable, libc::PROT_READ | libc::PROT_WRITE), 0);
            mapping.cast()
        };
        Self { mapping, mapped, start: GUARD + if guard_after { usable - len } else { 0 }, len }
    }
}

impl Deref for Guarded {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: these bytes lie in the open middle of our mapping.
        unsafe { std::slice::from_raw_parts(self.mapping.add(self.start), self.len) }
    }
}

impl DerefMut for Guarded {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.mapping.add(self.start), self.len) }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no slice of it outlives us.
        unsafe { libc::munmap(self.mapping.cast(), self.mapped) };
    }
}
