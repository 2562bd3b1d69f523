//! Reading the first stored form, whose patches are runs of new bytes. Each plane is packed anew,
//! on the base that it had.

use super::arrays::{Store, usual_hash};
use super::blocks::{Table, require};
use super::contents::{Array, Id, MAX_DEPTH, ZEROS};
use super::memory;
use super::packer::Packer;
use super::saved::Fields;
use crate::error::{Error, Result};
use crate::simd::Backend;

/// In place of the base of a plane that is held whole.
const WHOLE: u32 = u32::MAX;

/// The store that `bytes` hold. They may be anything. It calls `pause` before each plane, and gives
/// up if that fails.
pub fn load<E: From<Error>>(
    backend: Backend,
    bytes: &[u8],
    mut pause: impl FnMut() -> std::result::Result<(), E>,
) -> std::result::Result<Store, E> {
    let mut fields = Fields::unsealed(bytes, b"FWFRAMES", 1)?;
    let mut store = Store::adopt::<Error>(backend, fields.contents()?, || Ok(()))?;
    let (count, arrays, planes) = (fields.u32()?, fields.u32()?, &mut store.planes);
    let len = planes.contents.plane_len;
    let (mut packer, mut pixels) = (Packer::new(backend, len, usual_hash)?, memory::zeros(len)?);
    // A new store gives out ids in order, so each plane's id is its number.
    for id in 1..=count {
        pause()?;
        let (base, runs, patch_len) = (fields.u32()?, fields.count()?, fields.count()?);
        let patch = fields.take(patch_len)?;
        if base == WHOLE {
            require(patch_len == len && runs == 0, "a plane has the wrong size")?;
            packer.add_on(planes, patch, ZEROS)?;
            continue;
        }
        require(base < id, "a patch comes before its base")?;
        require(planes.lineage(base).count() < MAX_DEPTH, "a chain is too long")?;
        pixels.copy_from_slice(&packer.shelf.show(planes, base)?[..len]);
        require(apply(patch, runs, &mut pixels).is_some(), "a patch does not fit its plane")?;
        packer.add_on(planes, &pixels, base)?;
    }
    (0..arrays).try_for_each(|_| load_array(&mut fields, &mut store, count))?;
    fields.end()?;
    (1..=count).for_each(|id| store.planes.release(id));
    Ok(store)
}

/// The runs' bytes come first. Then each has 16 times the bytes to skip, plus its length less one.
fn apply(patch: &[u8], runs: usize, mut plane: &mut [u8]) -> Option<()> {
    let (mut new, headers) = patch.split_at(patch.len().checked_sub(runs.checked_mul(2)?)?);
    for &header in headers.as_chunks().0 {
        let header = usize::from(u16::from_le_bytes(header));
        let (skip, len) = (header / 16, header % 16 + 1);
        plane.split_off_mut(..skip + len)?[skip..].copy_from_slice(new.split_off(..len)?);
    }
    new.is_empty().then_some(())
}

fn load_array(fields: &mut Fields, store: &mut Store, planes: Id) -> Result<()> {
    let ((key, len), written) = (fields.array(store.contents())?, fields.size()?);
    require(written <= len, "an array overflows")?;
    let mut slots = Table::default();
    for (at, &number) in fields.take(written.saturating_mul(4))?.as_chunks().0.iter().enumerate() {
        let id = Id::from_le_bytes(number);
        require(id <= planes, "a plane is missing")?;
        store.planes.retain(id);
        *slots.edit(at)? = number;
    }
    store.planes.contents.arrays.insert(key, Array { len, slots });
    Ok(())
}
