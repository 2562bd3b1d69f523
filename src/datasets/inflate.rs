//! Reading a compressed `.npz` entry. With Python's `zlib`, a rollout takes nearly twice as long.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::CrcReader;
use flate2::read::DeflateDecoder;

pub struct Entry {
    reader: CrcReader<DeflateDecoder<File>>,
    remaining: usize,
    crc: u32,
}

impl Entry {
    /// The `size` bytes that the deflate stream at `start` in a file holds, with the CRC-32 `crc`.
    pub fn open(path: &Path, start: u64, size: usize, crc: u32) -> io::Result<Self> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(start))?;
        Ok(Self { reader: CrcReader::new(DeflateDecoder::new(file)), remaining: size, crc })
    }

    pub fn remaining(&self) -> usize {
        self.remaining
    }

    /// Fills `out` with the next bytes. The checksum is tested with the last of them.
    pub fn fill(&mut self, out: &mut [u8]) -> io::Result<()> {
        self.remaining =
            self.remaining.checked_sub(out.len()).ok_or(io::ErrorKind::UnexpectedEof)?;
        self.reader.read_exact(out)?;
        if self.remaining == 0 && self.reader.crc().sum() != self.crc {
            return Err(io::Error::other("its data does not match its checksum"));
        }
        Ok(())
    }
}
