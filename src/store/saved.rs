//! A store as bytes, in the form that `docs/replay.md` promises to keep reading.

use std::io::{self, Write};

use super::arrays::{Slots, Store};
use super::memory;
use super::patch::Patch;
use super::planes::{Form, Id, MAX_DEPTH, ZEROS};
use crate::error::{Error, Result, refuse};
use crate::simd::Backend;

const MAGIC: &[u8; 8] = b"FWFRAMES";
const VERSION: u32 = 1;
/// In place of the base of a plane that is held whole.
const WHOLE: u32 = u32::MAX;
const HEADER_BYTES: usize = 24;
const PLANE_HEADER_BYTES: usize = 12;
const ARRAY_HEADER_BYTES: usize = 24;
const CHECKSUM_BYTES: usize = 4;

impl Store {
    fn saved_planes(&self) -> impl Iterator<Item = Id> {
        (ZEROS + 1..self.planes.id_limit() as Id).filter(|&id| self.planes.is_used(id))
    }

    /// The bytes that [`Self::save`] writes.
    pub fn saved_len(&self) -> usize {
        let planes = self.saved_planes().map(|id| PLANE_HEADER_BYTES + self.planes.bytes(id).len());
        let arrays = self.arrays.values().map(|array| ARRAY_HEADER_BYTES + 4 * array.written);
        HEADER_BYTES + planes.chain(arrays).sum::<usize>() + CHECKSUM_BYTES
    }

    /// Fills `out`, which has [`Self::saved_len`] bytes.
    pub fn save(&self, out: &mut [u8]) -> Result<()> {
        let mut numbers = memory::zeros(self.planes.id_limit())?;
        let (body, checksum) = out.split_last_chunk_mut().expect("there is room for a checksum");
        self.write_body(&mut numbers, body).expect("saved_len counts every byte");
        *checksum = crc32fast::hash(body).to_le_bytes();
        Ok(())
    }

    /// Planes are numbered afresh as they go out, each after its base.
    fn write_body(&self, numbers: &mut [u32], mut out: &mut [u8]) -> io::Result<()> {
        let counts = [self.plane_len(), self.saved_planes().count(), self.arrays.len()];
        out.write_all(MAGIC)?;
        out.write_all(&VERSION.to_le_bytes())?;
        out.write_all(counts.map(|count| (count as u32).to_le_bytes()).as_flattened())?;
        let (mut count, mut waiting) = (0, Vec::new());
        for id in self.saved_planes() {
            let is_new = |&id: &Id| id != ZEROS && numbers[id as usize] == 0;
            waiting.extend(self.planes.lineage(id).take_while(is_new));
            while let Some(id) = waiting.pop() {
                let (base, runs, bytes) = match self.planes.form(id) {
                    Form::Whole(bytes) => (WHOLE, 0, bytes),
                    Form::Patched(base, patch) => (numbers[base as usize], patch.runs, patch.bytes),
                };
                let header = [base, runs as u32, bytes.len() as u32];
                out.write_all(header.map(u32::to_le_bytes).as_flattened())?;
                out.write_all(bytes)?;
                count += 1;
                numbers[id as usize] = count;
            }
        }
        for (&key, Slots { ids, written }) in &self.arrays {
            let header = [key, ids.len() as u64, *written as u64];
            out.write_all(header.map(u64::to_le_bytes).as_flattened())?;
            for &id in &ids[..*written] {
                out.write_all(&numbers[id as usize].to_le_bytes())?;
            }
        }
        Ok(())
    }

    /// The store that `bytes` hold. They may be anything.
    pub fn load(backend: Backend, bytes: &[u8]) -> Result<Self> {
        Self::load_pausing(backend, bytes, || Ok(()))
    }

    /// As [`Self::load`]. It calls `pause` before each plane, and gives up if that fails.
    pub fn load_pausing<E: From<Error>>(
        backend: Backend,
        bytes: &[u8],
        mut pause: impl FnMut() -> std::result::Result<(), E>,
    ) -> std::result::Result<Self, E> {
        let mut reader = Reader(bytes);
        require(reader.take(MAGIC.len())? == MAGIC, "it does not begin as one does")?;
        let version = reader.u32()?;
        if version != VERSION {
            refuse!(
                Value,
                "the saved FrameArray has version {version}, but this framewarp reads version \
                 {VERSION}; it is damaged, or needs a newer framewarp"
            );
        }
        let checksum = reader.0.split_off(reader.0.len().saturating_sub(CHECKSUM_BYTES)..);
        let sum = crc32fast::hash(&bytes[..bytes.len() - CHECKSUM_BYTES]).to_le_bytes();
        require(checksum == Some(&sum), "its checksum is wrong")?;

        let (plane_len, planes, arrays) = (reader.u32()?, reader.u32()?, reader.u32()?);
        let mut store = Self::new(backend, plane_len as usize).map_err(|error| match error {
            Error::Value(fault) => damaged(&fault),
            other => other,
        })?;
        let mut pixels = memory::zeros(store.plane_len())?;
        for _ in 0..planes {
            pause()?;
            store.load_plane(&mut reader, &mut pixels)?;
        }
        (0..arrays).try_for_each(|_| store.load_array(&mut reader))?;
        require(reader.0.is_empty(), "it goes on after its end")?;
        require(store.saved_planes().count() == planes as usize, "a plane is never used")?;
        Ok(store)
    }

    /// A new store gives out ids in order, so each plane's id is its number.
    fn load_plane(&mut self, reader: &mut Reader, pixels: &mut [u8]) -> Result<()> {
        let (base, runs, len) = (reader.u32()?, reader.u32()? as usize, reader.u32()? as usize);
        let bytes = reader.take(len)?;
        if base == WHOLE {
            require(len == pixels.len() && runs == 0, "a plane has the wrong size")?;
            return self.planes.insert((self.hash)(bytes), bytes, Form::Whole(bytes)).map(drop);
        }
        let patch = Patch { bytes, runs };
        require((base as usize) < self.planes.id_limit(), "a patch comes before its base")?;
        require(self.planes.lineage(base).count() <= MAX_DEPTH, "a chain of patches is too long")?;
        require(patch.fits(pixels.len()), "a patch does not fit its plane")?;
        pixels.copy_from_slice(self.planes.show(base));
        patch.apply(pixels);
        self.planes.insert((self.hash)(pixels), pixels, Form::Patched(base, patch)).map(drop)
    }

    fn load_array(&mut self, reader: &mut Reader) -> Result<()> {
        let (key, len, written) = (reader.u64()?, reader.size()?, reader.size()?);
        require((self.next_key..1 << 63).contains(&key), "its arrays are out of order")?;
        require(written <= len, "an array overflows")?;
        let numbers = reader.take(written.saturating_mul(4))?.as_chunks().0;
        let mut ids = memory::zeros(len)?;
        for (id, &number) in ids.iter_mut().zip(numbers) {
            *id = Id::from_le_bytes(number);
            require((*id as usize) < self.planes.id_limit(), "an array names a missing plane")?;
            self.planes.retain(*id);
        }
        self.arrays.insert(key, Slots { ids, written });
        self.next_key = key + 1;
        Ok(())
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(|| damaged("it ends too soon"))
    }

    fn u32(&mut self) -> Result<u32> {
        Ok(u32::from_le_bytes(self.take(4)?.try_into().expect("four bytes")))
    }

    fn u64(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.take(8)?.try_into().expect("eight bytes")))
    }

    fn size(&mut self) -> Result<usize> {
        self.u64()?.try_into().map_err(memory::lacking)
    }
}

fn damaged(fault: &str) -> Error {
    Error::Value(format!("the saved FrameArray is damaged: {fault}"))
}

fn require(holds: bool, fault: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged(fault)) }
}
