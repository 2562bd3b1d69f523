//! A store's index and the head of a file, in the forms that `docs/replay.md` promises to keep
//! reading. The blocks follow as they lie in memory. What is read here may be anything.

use super::blocks::{Block, Bytes, PAGE_BYTES, Table, check, damaged, require};
use super::contents::{Array, Contents, MAX_SLOTS};
use super::memory;
use crate::error::{Error, Result, refuse};

pub use super::version1::load as load_version_1;

type Outcome<T, E> = std::result::Result<T, E>;

const INDEX_MAGIC: &[u8; 8] = b"FWFRAMES";
const INDEX_VERSION: u32 = 3;
const FILE_MAGIC: &[u8; 8] = b"FWARRAYS";
const FILE_VERSION: u32 = 1;
/// A file's magic, its version, and the length of its whole head.
const FILE_START: usize = 20;

pub fn checksum(block: &Block) -> Result<u32> {
    block.bytes().map(crc32fast::hash)
}

/// Describes `contents`, whose blocks have these checksums.
pub fn index(contents: &Contents, checksums: &[u32]) -> Result<Vec<u8>> {
    let Contents { plane_len, entries, slabs, arrays } = contents;
    let mut out = memory::room_for(32 + 20 * arrays.len() + 8 * checksums.len())?;
    out.extend(INDEX_MAGIC);
    let numbers =
        [INDEX_VERSION as usize, *plane_len, entries.pages.len(), slabs.len(), arrays.len()];
    out.extend(numbers.map(|number| (number as u32).to_le_bytes()).as_flattened());
    for (key, array) in arrays {
        out.extend([*key, array.len as u64].map(u64::to_le_bytes).as_flattened());
        out.extend((array.slots.pages.len() as u32).to_le_bytes());
    }
    for (block, &checksum) in contents.blocks().zip(checksums) {
        out.extend([block.unchecked().len() as u32, checksum].map(u32::to_le_bytes).as_flattened());
    }
    Ok(sealed(out))
}

/// The contents that `index` describes. `next` gives a block of some length and checksum.
fn contents<E: From<Error>>(
    index: &[u8],
    mut next: impl FnMut(usize, u32) -> Outcome<Block, E>,
) -> Outcome<Contents, E> {
    let mut fields = Fields::unsealed(index, INDEX_MAGIC, INDEX_VERSION)?;
    let mut contents = fields.contents()?;
    let (entry_pages, slabs, arrays) = (fields.count()?, fields.count()?, fields.count()?);
    let mut arrays = Fields(fields.take(arrays.saturating_mul(20))?);
    let mut blocks = |count: usize, longest: usize| -> Outcome<_, E> {
        let mut listed = Fields(fields.take(count.saturating_mul(8))?);
        let mut blocks = memory::room_for(count)?;
        for _ in 0..count {
            let (len, checksum) = (listed.count()?, listed.u32()?);
            require(len <= longest, "a page is too long")?;
            blocks.push(next(len, checksum)?);
        }
        Ok(blocks)
    };
    contents.entries.pages = blocks(entry_pages, PAGE_BYTES)?;
    contents.slabs = blocks(slabs, usize::MAX)?;
    while !arrays.0.is_empty() {
        let (key, len) = arrays.array(&contents)?;
        let pages = blocks(arrays.count()?, PAGE_BYTES)?;
        contents.arrays.insert(key, Array { len, slots: Table { pages } });
    }
    fields.end()?;
    Ok(contents)
}

fn checked(bytes: Bytes, len: usize, checksum: u32) -> Result<Block> {
    require((*bytes).as_ref().len() == len, "a block has the wrong length")?;
    check((*bytes).as_ref(), checksum)?;
    Ok(Block::Lent(bytes))
}

/// The contents that a pickle holds. `next` gives its blocks, and then `None`.
pub fn from_blocks<E: From<Error>>(
    index: &[u8],
    mut next: impl FnMut() -> Outcome<Option<Bytes>, E>,
) -> Outcome<Contents, E> {
    let missing = || damaged("a block is missing");
    let contents =
        contents::<E>(index, |len, sum| Ok(checked(next()?.ok_or_else(missing)?, len, sum)?))?;
    require(next()?.is_none(), "it goes on after its end")?;
    Ok(contents)
}

/// What a file has before its blocks.
pub fn file_head(description: &[u8], indexes: &[Vec<u8>]) -> Result<Vec<u8>> {
    let parts = [description].into_iter().chain(indexes.iter().map(Vec::as_slice));
    let len = FILE_START + parts.clone().map(|part| 8 + part.len()).sum::<usize>() + 4;
    let mut out = memory::room_for(len)?;
    out.extend(FILE_MAGIC);
    out.extend(FILE_VERSION.to_le_bytes());
    out.extend((len as u64).to_le_bytes());
    for part in parts {
        out.extend((part.len() as u64).to_le_bytes());
        out.extend(part);
    }
    Ok(sealed(out))
}

pub struct File {
    pub description: Vec<u8>,
    /// The checksum of the head, which has those of all else. Other contents have another.
    pub fingerprint: u64,
    pub stores: Vec<Contents>,
}

impl File {
    /// Reads and checks a file of `len` bytes. `read` gives the next so many, or fewer at its end.
    pub fn read<E: From<Error>>(
        len: usize,
        mut read: impl FnMut(usize) -> Outcome<Bytes, E>,
    ) -> Outcome<Self, E> {
        let start = read(FILE_START)?;
        let mut head = memory::copied((*start).as_ref())?;
        let rest = read(head_len(&head, len)? - FILE_START)?;
        head.try_reserve_exact((*rest).as_ref().len()).map_err(memory::lacking)?;
        head.extend((*rest).as_ref());
        Self::with_head(&head, len, |range, sum| Ok(checked(read(range.len())?, range.len(), sum)?))
    }

    /// Reads and checks only the head. Each block is checked when a read first needs it.
    pub fn map(file: &Bytes) -> Result<Self> {
        let bytes = (**file).as_ref();
        let head = &bytes[..head_len(bytes, bytes.len())?];
        Self::with_head(head, bytes.len(), |range, checksum| Block::mapped(file, range, checksum))
    }

    fn with_head<E: From<Error>>(
        head: &[u8],
        file_len: usize,
        mut block_at: impl FnMut(std::ops::Range<usize>, u32) -> Outcome<Block, E>,
    ) -> Outcome<Self, E> {
        let mut fields = Fields::unsealed(head, FILE_MAGIC, FILE_VERSION)?;
        fields.size()?;
        let (description, mut stores, mut at) = (fields.part()?, Vec::new(), head.len());
        while !fields.0.is_empty() {
            let store = contents(fields.part()?, |len, checksum| {
                require(len <= file_len - at, "it ends too soon")?;
                at += len;
                block_at(at - len..at, checksum)
            })?;
            memory::push(&mut stores, store)?;
        }
        require(at == file_len, "it goes on after its end")?;
        let fingerprint = twox_hash::XxHash3_64::oneshot(head);
        Ok(Self { description: memory::copied(description)?, fingerprint, stores })
    }
}

fn head_len(start: &[u8], file_len: usize) -> Result<usize> {
    if !start.starts_with(FILE_MAGIC) {
        refuse!(Value, "the file is damaged, or was not written by framewarp.save");
    }
    let len = Fields::after_version(start, FILE_MAGIC, FILE_VERSION)?.size()?;
    require((FILE_START..=file_len).contains(&len), "it ends too soon")?;
    Ok(len)
}

fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// What is still to be read.
pub(super) struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn after_version(bytes: &'a [u8], magic: &[u8; 8], wanted: u32) -> Result<Self> {
        let mut fields = Self(bytes);
        require(fields.take(magic.len())? == magic, "it does not begin as one does")?;
        let version = fields.u32()?;
        if version != wanted {
            refuse!(
                Value,
                "the saved FrameArray has version {version} in place of {wanted}; it is damaged, \
                 or needs another version of framewarp"
            );
        }
        Ok(fields)
    }

    /// What lies between the version and the checksum.
    pub fn unsealed(bytes: &'a [u8], magic: &[u8; 8], version: u32) -> Result<Self> {
        let fields = Self::after_version(bytes, magic, version)?;
        let (fields, &sum) =
            fields.0.split_last_chunk().ok_or_else(|| damaged("it ends too soon"))?;
        check(&bytes[..bytes.len() - sum.len()], u32::from_le_bytes(sum))?;
        Ok(Self(fields))
    }

    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(|| damaged("it ends too soon"))
    }

    pub fn u32(&mut self) -> Result<u32> {
        Ok(u32::from_le_bytes(self.take(4)?.try_into().expect("four bytes")))
    }

    pub fn count(&mut self) -> Result<usize> {
        Ok(self.u32()? as usize)
    }

    fn u64(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.take(8)?.try_into().expect("eight bytes")))
    }

    pub fn size(&mut self) -> Result<usize> {
        self.u64()?.try_into().map_err(|_| damaged("a length is too large"))
    }

    /// A length, and so many bytes.
    fn part(&mut self) -> Result<&'a [u8]> {
        let len = self.size()?;
        self.take(len)
    }

    /// Empty contents, for the length of a plane that comes next.
    pub fn contents(&mut self) -> Result<Contents> {
        Contents::new(self.count()?).map_err(|fault| damaged(&fault.to_string()))
    }

    /// The key and the count of slots of an array that may be added to `contents`.
    pub fn array(&mut self, contents: &Contents) -> Result<(u64, usize)> {
        let (key, len) = (self.u64()?, self.size()?);
        let in_order = contents.arrays.last_key_value().is_none_or(|(&last, _)| last < key);
        require(in_order && key < 1 << 63, "its arrays are out of order")?;
        require(len as u64 <= MAX_SLOTS, "an array is too large")?;
        Ok((key, len))
    }

    pub fn end(self) -> Result<()> {
        require(self.0.is_empty(), "it goes on after its end")
    }
}
