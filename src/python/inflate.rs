//! Reading a compressed `.npz` entry. Python's `zlib` would take most of a rollout's loading time.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::error::refuse;

/// The `size` bytes that the deflate stream at `start` in a file holds, with the CRC-32 `crc`.
#[pyclass(module = "framewarp._native")]
pub struct Inflater {
    reader: CrcReader<DeflateDecoder<File>>,
    remaining: usize,
    crc: u32,
}

#[pymethods]
impl Inflater {
    #[new]
    fn new(path: PathBuf, start: u64, size: usize, crc: u32) -> PyResult<Self> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(start))?;
        Ok(Self { reader: CrcReader::new(DeflateDecoder::new(file)), remaining: size, crc })
    }

    /// The next `count` bytes, or all that remain. The checksum is tested with the last of them.
    #[pyo3(signature = (count, /))]
    fn read<'py>(&mut self, py: Python<'py>, count: usize) -> PyResult<Bound<'py, PyBytes>> {
        let count = count.min(self.remaining);
        let bytes =
            PyBytes::new_with(py, count, |out| Ok(py.detach(|| self.reader.read_exact(out))?))?;
        self.remaining -= count;
        if self.remaining == 0 && self.reader.crc().sum() != self.crc {
            refuse!(Value, "its data does not match its checksum");
        }
        Ok(bytes)
    }
}
