//! The store against plain bytes: on every back end, with a useless hash, short of memory, and damaged.
#![allow(unsafe_code)]

#[path = "store/damage.rs"]
mod damage;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use framewarp::store::{Frames, Key, Reading, Store, saved};
use framewarp::{Backend, Dtype, Error};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const PLACES: usize = 6;

thread_local! {
    /// How many of this thread's larger allocations succeed before one fails.
    static BEFORE_FAILURE: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Failing;

#[global_allocator]
static ALLOCATOR: Failing = Failing;

// SAFETY: each call is refused, or passed on as it is.
unsafe impl GlobalAlloc for Failing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // An `Arc` cannot report a failure, so the store tries for its room just before.
        let is_small = layout.size() <= 64;
        if is_small || layout.size() > 1 << 26 {
            // SAFETY: as below.
            return if is_small { unsafe { System.alloc(layout) } } else { std::ptr::null_mut() };
        }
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

fn contents(backend: Backend, store: &Store, key: Key, frames: Frames) -> Vec<u8> {
    let all = damage::read(backend, store.contents(), key, frames, PLACES).unwrap();
    // A thread that starts in the middle does not have the planes before it at hand.
    let reading = Reading::new(backend, store.contents(), key, frames, &Vec::from_iter(0..PLACES));
    let mut half = vec![0xaa; all.len() / 2];
    reading.unwrap().reader().unwrap().read(PLACES / 2, &mut half).unwrap();
    assert!(all.ends_with(&half));
    all
}

/// A change to a frame: its start and length, how far apart the bytes are, how many addends there
/// are, and whether each addend also goes to all later bytes. Between them they give every form.
type Stroke = (usize, usize, usize, usize, bool);
/// A place to write to, and the strokes that change the frame first.
type Step = (usize, Vec<Stroke>);

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let (len, every) =
        (prop_oneof![1..40usize, Just(usize::MAX)], prop_oneof![1..4usize, 4..3000usize]);
    let kinds = prop_oneof![1..5usize, 5..20usize, Just(256)];
    vec((0..PLACES, vec((any::<usize>(), len, every, kinds, any::<bool>()), 0..3)), 1..24)
}

fn paint(frame: &mut [u8], &(start, len, every, kinds, summed): &Stroke) {
    let (first, mut random, mut sum) = (start % frame.len(), start as u32 | 1, 0u8);
    for (i, byte) in frame[first..].iter_mut().take(len).enumerate() {
        random = random.wrapping_mul(0x2c92_77b5).wrapping_add(1);
        // The lower of two draws makes some addends common.
        let addend = 1 + ((random >> 24) as usize % kinds).min((random >> 16) as usize % kinds);
        let addend = if i % every == 0 { addend as u8 } else { 0 };
        sum = if summed { sum.wrapping_add(addend) } else { addend };
        *byte = byte.wrapping_add(sum);
    }
}

/// Checks each write against plain bytes, and returns the file.
fn play(backend: Backend, mut store: Store, frames: Frames, steps: &[Step]) -> Vec<u8> {
    let len = frames.planes() * store.contents().plane_len();
    let key = store.add_array(PLACES * frames.planes()).unwrap();
    let (mut frame, mut expected) = (vec![0; len], vec![0; PLACES * len]);
    for (place, strokes) in steps {
        strokes.iter().for_each(|stroke| paint(&mut frame, stroke));
        store.write(key, frames, 1, (&[*place], &[0]), &frame).unwrap();
        expected[place * len..][..len].copy_from_slice(&frame);
        assert!(contents(backend, &store, key, frames) == expected);
    }
    let bytes = damage::file(&damage::parts(store.contents()));
    assert!(contents(backend, &damage::load(backend, &bytes).unwrap()[0], key, frames) == expected);
    store.remove_array(key);
    // Only the one page of entries is left.
    let filled = store.contents().blocks().filter(|block| !block.unchecked().is_empty());
    assert!(filled.count() <= 1, "a plane outlived its array");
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
        len in prop_oneof![2 => 1..300usize, 2 => 300..900usize, 1 => 4090..4300usize],
        channels in 1..7usize,
        interleaved: bool,
        dtype in prop_oneof![4 => Just(Dtype::U8), 1 => proptest::sample::select(&Dtype::ALL[..])],
        steps in steps(),
    ) {
        let (frames, backends) = (Frames { channels, interleaved, dtype }, Backend::available());
        let run = |&backend| play(backend, Store::new(backend, len).unwrap(), frames, &steps);
        let files: Vec<_> = backends.iter().map(run).collect();
        prop_assert!(files.iter().all(|file| *file == files[0]));
        for colliding in [|_: &[u8]| 7, |pixels: &[u8]| u32::from(pixels[0])] {
            play(backends[0], Store::new(backends[0], len).unwrap().with_hash(colliding), frames, &steps);
        }
    }

    #[test]
    fn a_damaged_file_is_refused_or_works(edits in vec(vec(any::<u8>(), 4..13), 10)) {
        for (edits, backend) in edits.iter().zip(Backend::available().into_iter().cycle()) {
            damage::check(backend, &damage::damaged(edits));
        }
    }
}

#[test]
fn changes_that_lie_far_apart_or_at_the_end_come_back() {
    let gray = Frames { channels: 1, interleaved: false, dtype: Dtype::U8 };
    let (len, whole) = (3 * 4096 + 5, (0, usize::MAX, 1, 256, false));
    let alone = [4094, 4095, 4096, 2 * 4096 + 1, len - 17, len - 16, len - 1];
    let steps = alone.map(|start| (start % PLACES, vec![(start, 20, 1, 9, false)]));
    for backend in Backend::available() {
        let steps = [&[(0, vec![whole])], &steps[..]].concat();
        play(backend, Store::new(backend, len).unwrap(), gray, &steps);
    }
}

#[test]
fn every_back_end_reads_the_first_file_alike() {
    let bytes = include_bytes!("store/version_1.frames");
    let planes = |backend| {
        let store = damage::load(backend, bytes).unwrap().remove(0);
        let gray = Frames { channels: 1, interleaved: false, dtype: Dtype::U8 };
        let read = |(key, len)| damage::read(backend, store.contents(), key, gray, len).unwrap();
        store.contents().arrays().map(read).collect::<Vec<_>>()
    };
    for backend in Backend::available() {
        assert!(planes(backend) == planes(Backend::Portable));
        assert!(damage::check(backend, &damage::damaged(&[])));
    }
}

#[test]
fn a_chain_that_goes_round_is_refused() {
    // Part 1 has the entries, and byte 8 of each is its base. Plane 1 had none.
    let bytes = damage::damaged(&[1, 16 + 8, 0, 1]);
    assert!(!damage::check(Backend::Portable, &bytes));
    let refusal = damage::load(Backend::Portable, &bytes).err().unwrap();
    assert!(refusal.to_string().contains("a chain is too long"));
}

#[test]
fn a_write_that_lacks_memory_at_any_point_changes_nothing() {
    let (backend, all) = (Backend::available()[0], Vec::from_iter(0..PLACES));
    let frames = Frames { channels: 4, interleaved: true, dtype: Dtype::U8 };
    let pixels = |seed: usize| Vec::from_iter((0..PLACES * 400).map(|i| (i * seed / 97) as u8));
    let (old, new) = (pixels(1), pixels(11));
    let mut first = Store::new(backend, 100).unwrap();
    let key = first.add_array(PLACES * 4).unwrap();
    first.write(key, frames, 1, (&all[..3], &all[..3]), &old).unwrap();
    let (before, bytes) =
        (contents(backend, &first, key, frames), damage::file(&damage::parts(first.contents())));
    for allowed in 0.. {
        // A loaded store must also copy each block that it writes.
        let mut store = damage::load(backend, &bytes).unwrap().remove(0);
        BEFORE_FAILURE.set(Some(allowed));
        let outcome = store.write(key, frames, 1, (&all, &all), &new);
        if BEFORE_FAILURE.take().is_some() {
            assert!(allowed > PLACES && contents(backend, &store, key, frames) == new);
            return;
        }
        // Only the spare room for an error's message may fail unnoticed.
        if outcome.is_err() {
            assert!(matches!(outcome, Err(Error::Memory(_))));
            assert!(contents(backend, &store, key, frames) == before);
            store.write(key, frames, 1, (&all, &all), &new).unwrap();
        }
        assert!(contents(backend, &store, key, frames) == new);
    }
}

#[test]
fn a_load_ends_at_the_first_pause_that_fails() {
    let stop = || Err(Error::Value("stop".into()));
    let is_stopped = |loaded| matches!(loaded, Err(Error::Value(words)) if words == "stop");
    let store = damage::load(Backend::Portable, &damage::damaged(&[])).unwrap().remove(0);
    assert!(is_stopped(Store::adopt(
        Backend::Portable,
        store.contents().snapshot().unwrap(),
        stop
    )));

    let mut version_1 =
        [&b"FWFRAMES"[..], [1u32, 4, 1, 0].map(u32::to_le_bytes).as_flattened()].concat();
    version_1.extend(crc32fast::hash(&version_1).to_le_bytes());
    assert!(is_stopped(saved::load_version_1(Backend::Portable, &version_1, stop)));
}
