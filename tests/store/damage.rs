//! Files that are damaged under right checksums, for the tests and the fuzzer. Each is refused, or
//! gives a store that works: no panic, and no large allocation.

use std::sync::{Arc, LazyLock};

use framewarp::store::saved::{self, File};
use framewarp::store::{Bytes, Contents, Frames, Key, Reading, Store};
use framewarp::{Backend, Dtype, Error, Result};

const PLANE: usize = 600;
const RGB: Frames = Frames { channels: 3, interleaved: true, dtype: Dtype::U8 };

pub fn read(
    backend: Backend,
    contents: &Contents,
    key: Key,
    frames: Frames,
    count: usize,
) -> Result<Vec<u8>> {
    let reading = Reading::new(backend, contents, key, frames, &Vec::from_iter(0..count))?;
    let mut pixels = vec![0xaa; count * reading.frame_bytes()];
    reading.reader()?.read(0, &mut pixels)?;
    Ok(pixels)
}

/// A store's index, and then its blocks.
pub fn parts(contents: &Contents) -> Vec<Vec<u8>> {
    let checksums: Vec<_> =
        contents.blocks().map(|block| saved::checksum(block).unwrap()).collect();
    let blocks = contents.blocks().map(|block| block.bytes().unwrap().to_vec());
    [saved::index(contents, &checksums).unwrap()].into_iter().chain(blocks).collect()
}

pub fn file(parts: &[Vec<u8>]) -> Vec<u8> {
    [saved::file_head(b"{}", &parts[..1]).unwrap(), parts[1..].concat()].concat()
}

pub fn load(backend: Backend, mut bytes: &[u8]) -> Result<Vec<Store>> {
    let file = File::read::<Error>(bytes.len(), |len| {
        Ok(Arc::new(bytes.split_off(..len.min(bytes.len())).unwrap().to_vec()))
    })?;
    file.stores.into_iter().map(|contents| Store::adopt(backend, contents, || Ok(()))).collect()
}

/// A small store with patches of every form.
static SOUND: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let mut store = Store::new(Backend::Portable, PLANE).unwrap();
    let (key, mut frame) = (store.add_array(8 * 3).unwrap(), vec![0u8; 3 * PLANE]);
    let changes = [(1, 251), (400, 9), (2, 2), (1, 12), (5, 40), (90, 3)];
    for (place, (every, kinds)) in changes.into_iter().enumerate() {
        for (i, byte) in frame.iter_mut().enumerate().step_by(every) {
            *byte = byte.wrapping_add(if place == 3 { i / 7 } else { i * i / 11 % kinds } as u8);
        }
        store.write(key, RGB, 1, (&[place], &[0]), &frame).unwrap();
    }
    parts(store.contents())
});

/// Each four bytes of `edits` change one byte of a sound file: its part, its place, and the bits.
pub fn damaged(edits: &[u8]) -> Vec<u8> {
    let mut parts = SOUND.clone();
    for &[part, low, high, bits] in edits.as_chunks().0 {
        let part = &mut parts[usize::from(part) % SOUND.len()];
        let at = usize::from(u16::from_le_bytes([low, high])) % part.len();
        part[at] ^= bits;
    }
    let (index, blocks) = parts.split_first_mut().unwrap();
    let end = index.len() - 4;
    for (listed, block) in index[end - 8 * blocks.len()..end].chunks_mut(8).zip(blocks) {
        listed[4..].copy_from_slice(&crc32fast::hash(block).to_le_bytes());
    }
    let checksum = crc32fast::hash(&index[..end]);
    index[end..].copy_from_slice(&checksum.to_le_bytes());
    file(&parts)
}

fn unless_refused<T>(outcome: Result<T>) -> Option<T> {
    assert!(matches!(outcome, Ok(_) | Err(Error::Value(_))), "{:?}", outcome.err());
    outcome.ok()
}

/// The first frames of each array. A file may rightly describe huge ones, which are left alone.
fn first_frames(backend: Backend, contents: &Contents) -> Vec<Option<Vec<u8>>> {
    let arrays = contents.arrays().filter(|_| contents.plane_len() <= 4 * PLANE);
    let floats = Frames { channels: 1, interleaved: false, dtype: Dtype::F16 };
    let both = arrays.flat_map(|(key, len)| [(key, RGB, len / 3), (key, floats, len / 2)]);
    both.map(|(key, frames, count)| {
        unless_refused(read(backend, contents, key, frames, count.min(8)))
    })
    .collect()
}

/// Whether `bytes` load, and all their first frames can be read.
pub fn check(backend: Backend, bytes: &[u8]) -> bool {
    let whole: Bytes = Arc::new(bytes.to_vec());
    let mapped = unless_refused(File::map(&whole)).map_or(Vec::new(), |file| file.stores);
    let mapped: Vec<_> = mapped.iter().map(|contents| first_frames(backend, contents)).collect();
    let Some(stores) = unless_refused(load(backend, bytes)) else { return false };
    for (store, mapped) in stores.into_iter().zip(&mapped) {
        assert!(first_frames(backend, store.contents()) == *mapped);
        go_on_with(backend, store);
    }
    mapped.iter().flatten().all(Option::is_some)
}

pub fn go_on_with(backend: Backend, mut store: Store) {
    let (arrays, len) = (Vec::from_iter(store.contents().arrays()), store.contents().plane_len());
    for &(key, _) in arrays.iter().filter(|&&(_, slots)| slots >= 3 && len <= 4 * PLANE) {
        let frame = Vec::from_iter((0..3 * len).map(|i| (i / 50) as u8));
        if unless_refused(store.write(key, RGB, 1, (&[0], &[0]), &frame)).is_some() {
            assert!(read(backend, store.contents(), key, RGB, 1).unwrap() == frame);
        }
    }
    let again = load(backend, &file(&parts(store.contents()))).unwrap();
    assert_eq!(again[0].contents().arrays().count(), arrays.len());
    arrays.into_iter().for_each(|(key, _)| store.remove_array(key));
}
