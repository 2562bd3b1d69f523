//! Replacing each byte by its entry in a table.

use std::sync::Arc;

use super::RowKernel;
use crate::frame::MAX_CHANNELS;
use crate::simd::{Backend, Simd, block_starts, dispatch};

/// 256 entries of one or more bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    entries: Arc<[u8]>,
    channels: Option<usize>,
}

impl Table {
    /// `channels` is the length of the table's second axis, if it has one.
    pub fn new(entries: Arc<[u8]>, channels: Option<usize>) -> Self {
        let width = channels.unwrap_or(1);
        assert!((1..=MAX_CHANNELS).contains(&width) && entries.len() == 256 * width);
        Self { entries, channels }
    }

    pub fn entries(&self) -> &[u8] {
        &self.entries
    }

    pub fn channels(&self) -> Option<usize> {
        self.channels
    }
}

pub fn lookup(backend: Backend, table: &Table) -> RowKernel {
    let entries = Arc::clone(&table.entries);
    match table.channels.unwrap_or(1) {
        1 => dispatch!(
            backend,
            simd => vectorised(simd, (*entries).try_into().expect("a table has 256 entries")),
            portable => narrow::<1>(&entries),
        ),
        2 => narrow::<2>(&entries),
        3 => narrow::<3>(&entries),
        4 => narrow::<4>(&entries),
        channels => Box::new(move |[rows], out| {
            rows.map_into(out, |row, out| {
                for (&index, pixel) in row.iter().zip(out.chunks_exact_mut(channels)) {
                    pixel.copy_from_slice(&entries[usize::from(index) * channels..][..channels]);
                }
            });
        }),
    }
}

/// For entries that fit a word.
fn narrow<const C: usize>(entries: &[u8]) -> RowKernel {
    let words: [[u8; 4]; 256] =
        std::array::from_fn(|i| std::array::from_fn(|c| entries[i * C + c % C]));
    Box::new(move |[rows], out| rows.map_into(out, |row, out| narrow_row::<C>(&words, row, out)))
}

#[inline(always)]
fn narrow_row<const C: usize>(words: &[[u8; 4]; 256], row: &[u8], out: &mut [u8]) {
    const BLOCK: usize = 8;
    let (blocks, rest) = row.as_chunks::<BLOCK>();
    let (body, tail) = out.split_at_mut(blocks.len() * BLOCK * C);
    for (indices, pixels) in blocks.iter().zip(body.chunks_exact_mut(BLOCK * C)) {
        for (x, &index) in indices.iter().enumerate() {
            // One store of 4 bytes beats two for 3; the next pixel overwrites the spare one.
            let len = if C == 3 && x + 1 < BLOCK { 4 } else { C };
            pixels[x * C..][..len].copy_from_slice(&words[usize::from(index)][..len]);
        }
    }
    for (&index, pixel) in rest.iter().zip(tail.chunks_exact_mut(C)) {
        pixel.copy_from_slice(&words[usize::from(index)][..C]);
    }
}

fn vectorised<S: Simd>(simd: S, table: [u8; 256]) -> RowKernel {
    let prepared = simd.prepare_table(&table);
    Box::new(move |[rows], out| {
        simd.run(
            #[inline(always)]
            || {
                rows.map_into(
                    out,
                    #[inline(always)]
                    |row, out| vectorised_row(simd, &table, &prepared, row, out),
                );
            },
        );
    })
}

#[inline(always)]
fn vectorised_row<S: Simd>(
    simd: S,
    table: &[u8; 256],
    prepared: &[u8; 256],
    row: &[u8],
    out: &mut [u8],
) {
    if row.len() < S::BYTES {
        return out.iter_mut().zip(row).for_each(|(out, &index)| *out = table[usize::from(index)]);
    }
    for x in block_starts(row.len(), S::BYTES) {
        let (indices, first) = (simd.load(&row[x..]), row[x]);
        // Game screens are mostly runs of one colour.
        let uniform = simd.equal_bytes(indices, simd.splat_u8(first)) == S::EVERY_BYTE;
        let found = if uniform {
            simd.splat_u8(table[usize::from(first)])
        } else {
            simd.look_up(prepared, indices)
        };
        simd.store(found, &mut out[x..]);
    }
}
