//! Any bytes as a file of `fw.save`, as damage to one, and as a pickle of version 1.
#![no_main]

#[path = "../../tests/store/damage.rs"]
mod damage;

use std::alloc::{GlobalAlloc, Layout, System};

use framewarp::store::saved::load_version_1;
use framewarp::{Backend, Error};

/// No input here is large, so no file may ask for much memory.
struct SmallMachine;

#[global_allocator]
static ALLOCATOR: SmallMachine = SmallMachine;

// SAFETY: each call is refused, or passed on as it is.
unsafe impl GlobalAlloc for SmallMachine {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        if layout.size() > 1 << 18 { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

/// No mutation would get past a checksum.
fn sealed(start: &[u8], body: &[u8]) -> Vec<u8> {
    let mut bytes = [start, body].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let backends = Backend::available();
    let backend = backends[bytes.len() % backends.len()];
    damage::check(backend, bytes);
    damage::check(backend, &damage::damaged(bytes));
    damage::check(backend, &damage::file(&[sealed(b"FWFRAMES\x03\0\0\0", bytes)]));
    if let Ok(store) =
        load_version_1::<Error>(backend, &sealed(b"FWFRAMES\x01\0\0\0", bytes), || Ok(()))
    {
        damage::go_on_with(backend, store);
    }
});
