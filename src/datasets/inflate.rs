//! Inflating an `.npz` entry. With Python's `zlib`, a rollout takes nearly twice as long.

use std::io::{self, Read};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;

const INPUT_BYTES: usize = 128 << 10;

pub struct Entry<R> {
    reader: CrcReader<DeflateDecoder<R>>,
    remaining: usize,
    crc: u32,
}

impl<R: Read> Entry<R> {
    /// The `size` bytes that a deflate stream holds, with the CRC-32 `crc`.
    pub fn new(deflated: R, size: usize, crc: u32) -> Self {
        let decoder = DeflateDecoder::new_with_buf(deflated, vec![0; INPUT_BYTES]);
        Self { reader: CrcReader::new(decoder), remaining: size, crc }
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
