//! Any bytes as a saved `FrameArray`. They are refused, or give a store that works.
#![no_main]

use std::alloc::{GlobalAlloc, Layout, System};

use framewarp::Backend;
use framewarp::store::{Frames, Store};

const GRAY: Frames = Frames { channels: 1, interleaved: false };

/// A few bytes can describe a huge empty array. Here that must end in `Error::Memory`.
struct SmallMachine;

#[global_allocator]
static ALLOCATOR: SmallMachine = SmallMachine;

// SAFETY: each call is refused, or passed on as it is.
unsafe impl GlobalAlloc for SmallMachine {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        if layout.size() > 1 << 17 { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

fn first_planes(store: &Store) -> Vec<Vec<u8>> {
    let places = store.arrays().flat_map(|(key, len)| (0..len.min(8)).map(move |at| (key, at)));
    let read = |(key, place)| {
        let mut plane = vec![0; store.plane_len()];
        store.read(key, GRAY, &[place], &mut plane).unwrap();
        plane
    };
    places.map(read).collect()
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let backend = *Backend::available().last().unwrap();
    let _ = Store::load(backend, body);

    // No mutation would get past the checksum.
    let mut bytes = [b"FWFRAMES\x01\0\0\0", body].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    let Ok(mut store) = Store::load(backend, &bytes) else { return };

    let mut planes = first_planes(&store);
    let first = store.arrays().find(|&(_, len)| len > 0);
    if let Some((key, _)) = first {
        planes[0][0] ^= 1;
        store.write(key, GRAY, 1, (&[0], &[0]), &planes[0]).unwrap();
    }
    let mut saved = vec![0; store.saved_len()];
    store.save(&mut saved).unwrap();
    assert_eq!(first_planes(&Store::load(backend, &saved).unwrap()), planes);

    let keys: Vec<_> = store.arrays().map(|(key, _)| key).collect();
    keys.into_iter().for_each(|key| store.remove_array(key));
    assert_eq!(store.saved_len(), Store::new(backend, 1).unwrap().saved_len());
});
