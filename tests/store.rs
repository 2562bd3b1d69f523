//! The store against plain bytes: on every back end, with a useless hash, and short of memory.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use framewarp::store::{Frames, Key, Store};
use framewarp::{Backend, Error};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const PLACES: usize = 6;

thread_local! {
    /// How many of this thread's allocations succeed before one fails.
    static BEFORE_FAILURE: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Failing;

#[global_allocator]
static ALLOCATOR: Failing = Failing;

// SAFETY: each call is refused, or passed on as it is.
unsafe impl GlobalAlloc for Failing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let left = BEFORE_FAILURE.get();
        BEFORE_FAILURE.set(left.and_then(|left| left.checked_sub(1)));
        // SAFETY: the caller's promises are those that `System` needs.
        if left == Some(0) { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

fn contents(store: &Store, key: Key, frames: Frames) -> Vec<u8> {
    let mut pixels = vec![0xaa; PLACES * frames.channels * store.plane_len()];
    store.read(key, frames, &Vec::from_iter(0..PLACES), &mut pixels).unwrap();
    pixels
}

fn saved(store: &Store) -> Vec<u8> {
    let mut bytes = vec![0; store.saved_len()];
    store.save(&mut bytes).unwrap();
    bytes
}

/// A place to write to, and the strokes that change the frame first: start, length and value.
type Step = (usize, Vec<(usize, usize, u8)>);

/// Checks each write against plain bytes, and returns the saved form.
fn play(mut store: Store, frames: Frames, steps: &[Step]) -> Vec<u8> {
    let len = frames.channels * store.plane_len();
    let key = store.add_array(PLACES * frames.channels).unwrap();
    let (mut frame, mut expected) = (vec![0; len], vec![0; PLACES * len]);
    for (place, strokes) in steps {
        for &(start, count, value) in strokes {
            frame[start % len..].iter_mut().take(count).for_each(|byte| *byte = value);
        }
        store.write(key, frames, 1, (&[*place], &[0]), &frame).unwrap();
        expected[place * len..][..len].copy_from_slice(&frame);
        assert!(contents(&store, key, frames) == expected);
    }
    let bytes = saved(&store);
    assert!(
        contents(&Store::load(Backend::available()[0], &bytes).unwrap(), key, frames) == expected
    );
    store.remove_array(key);
    assert_eq!(saved(&store).len(), 28, "a plane outlived its array");
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_back_end_and_any_hash_return_what_was_written(
        len in prop_oneof![4 => 1..300usize, 1 => 4090..4300usize],
        channels in 1..7usize,
        interleaved: bool,
        steps in vec((0..PLACES, vec((any::<usize>(), 1..40usize, 0..3u8), 0..4)), 1..40),
    ) {
        let (frames, backends) = (Frames { channels, interleaved }, Backend::available());
        let run = |&backend| play(Store::new(backend, len).unwrap(), frames, &steps);
        let forms: Vec<_> = backends.iter().map(run).collect();
        prop_assert!(forms.iter().all(|form| *form == forms[0]));
        for colliding in [|_: &[u8]| 7, |pixels: &[u8]| u32::from(pixels[0])] {
            play(Store::with_hash(backends[0], len, colliding).unwrap(), frames, &steps);
        }
    }
}

#[test]
fn a_write_that_lacks_memory_at_any_point_changes_nothing() {
    let frames = Frames { channels: 4, interleaved: true };
    let pixels = |seed: usize| Vec::from_iter((0..PLACES * 400).map(|i| (i * seed / 97) as u8));
    let all = Vec::from_iter(0..PLACES);
    for allowed in 0.. {
        let mut store = Store::new(Backend::available()[0], 100).unwrap();
        let key = store.add_array(PLACES * 4).unwrap();
        let (old, new) = (pixels(1), pixels(11));
        store.write(key, frames, 1, (&all, &all), &old).unwrap();
        let before = saved(&store);

        BEFORE_FAILURE.set(Some(allowed));
        let outcome = store.write(key, frames, 1, (&all, &all), &new);
        if BEFORE_FAILURE.take().is_some() {
            assert!(allowed > PLACES && contents(&store, key, frames) == new);
            return;
        }
        assert!(matches!(outcome, Err(Error::Memory(_))));
        assert_eq!(saved(&store), before);
    }
}

#[test]
fn a_load_ends_at_the_first_pause_that_fails() {
    let backend = Backend::available()[0];
    let steps: Vec<Step> = (0..3).map(|place| (place, vec![(place, 1, 1)])).collect();
    let frames = Frames { channels: 1, interleaved: false };
    let bytes = play(Store::new(backend, 100).unwrap(), frames, &steps);
    let mut pauses = 0;
    let loaded = Store::load_pausing(backend, &bytes, || {
        pauses += 1;
        if pauses == 2 { Err(Error::Value("stop".into())) } else { Ok(()) }
    });
    assert!(matches!(loaded, Err(Error::Value(words)) if words == "stop"));
    assert_eq!(pauses, 2);
}
