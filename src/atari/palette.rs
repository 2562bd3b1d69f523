//! The colours of an emulator's palette indices, learnt as they show.

use super::{BLOCK, Slot};
use crate::simd::{Backend, Simd, dispatch};

type Block = [u8; BLOCK];

/// What a vector's look-up gives for an index not yet seen. It is a rare gray, so on meeting it we
/// look again pixel by pixel.
const PERHAPS_UNKNOWN: u8 = 255;

pub struct Palette {
    backend: Backend,
    /// 1 for gray or 3 for RGB.
    channels: usize,
    colours: [Option<[u8; 3]>; 256],
    /// The first channel of `colours`, ready for [`Simd::look_up`].
    grays: [u8; 256],
    /// A pixel with an unknown index, in each block that the last paint had to leave.
    unknown: Vec<usize>,
    /// False once an index has been seen in two colours.
    is_consistent: bool,
}

impl Palette {
    pub fn new(backend: Backend, channels: usize) -> Self {
        let (colours, grays) = ([None; 256], prepared(backend, [PERHAPS_UNKNOWN; 256]));
        Self { backend, channels, colours, grays, unknown: Vec::new(), is_consistent: true }
    }

    /// Takes from `colours` what the last paint lacked, and returns whether there was anything.
    pub fn learn(&mut self, indices: &[u8], colours: &[u8]) -> bool {
        let has_news = !self.unknown.is_empty();
        for at in self.unknown.drain(..) {
            let colour = &colours[at * self.channels..][..self.channels];
            self.colours[usize::from(indices[at])] =
                Some(std::array::from_fn(|channel| colour[channel % self.channels]));
        }
        let grays = self.colours.map(|colour| colour.map_or(PERHAPS_UNKNOWN, |[gray, ..]| gray));
        self.grays = prepared(self.backend, grays);
        has_news
    }

    /// No palette explains the screens, so nothing is painted from now on.
    pub fn give_up(&mut self) {
        self.is_consistent = false;
    }

    /// Repaints the pixels of `slot` whose index differs, and marks them `stale`. Returns whether
    /// it knew all their colours.
    pub fn paint(&mut self, indices: &[u8], slot: &mut Slot, stale: &mut [u64]) -> bool {
        self.unknown.clear();
        if !self.is_consistent {
            return false;
        }
        if !slot.is_painted {
            // So that every pixel differs.
            slot.indices.iter_mut().zip(indices).for_each(|(old, new)| *old = !new);
        }
        dispatch!(
            self.backend,
            simd => simd.run(#[inline(always)] || self.paint_blocks(
                indices,
                slot,
                stale,
                #[inline(always)] |a, b| vector_differences(simd, a, b),
                #[inline(always)] |grays, block, out| look_up(simd, grays, block, out),
            )),
            portable => self.paint_blocks(indices, slot, stale, differences, |_, _, _| false),
        );
        slot.is_painted |= self.unknown.is_empty();
        self.unknown.is_empty()
    }

    #[inline(always)]
    fn paint_blocks(
        &mut self,
        indices: &[u8],
        slot: &mut Slot,
        stale: &mut [u64],
        differences: impl Fn(&Block, &Block) -> u64,
        look_up: impl Fn(&[u8; 256], &Block, &mut [u8]) -> bool,
    ) {
        let blocks = indices.as_chunks().0.iter().zip(slot.indices.as_chunks_mut().0);
        for (block, (new, old)) in blocks.enumerate() {
            let changed = differences(new, old);
            if changed == 0 {
                continue;
            }
            stale[block] |= changed;
            let out = &mut slot.colours[block * BLOCK * self.channels..][..BLOCK * self.channels];
            if self.channels == 1 && look_up(&self.grays, new, out) {
                *old = *new;
                continue;
            }
            let unknown = match self.channels {
                1 => self.paint_pixels::<1>(changed, new, old, out),
                _ => self.paint_pixels::<3>(changed, new, old, out),
            };
            self.unknown.extend(unknown.map(|pixel| block * BLOCK + pixel));
        }
    }

    /// Stops at the first of `pixels` whose index is unknown, and returns it.
    #[inline(always)]
    fn paint_pixels<const C: usize>(
        &self,
        mut pixels: u64,
        new: &Block,
        old: &mut Block,
        out: &mut [u8],
    ) -> Option<usize> {
        let out = &mut out.as_chunks_mut::<C>().0[..BLOCK];
        while pixels != 0 {
            let pixel = pixels.trailing_zeros() as usize;
            let Some(colour) = self.colours[usize::from(new[pixel])] else { return Some(pixel) };
            out[pixel].copy_from_slice(&colour[..C]);
            old[pixel] = new[pixel];
            pixels &= pixels - 1;
        }
        None
    }
}

fn prepared(backend: Backend, table: [u8; 256]) -> [u8; 256] {
    dispatch!(backend, simd => simd.prepare_table(&table), portable => table)
}

/// Paints a block gray if every index is surely known, and returns whether it did.
#[inline(always)]
fn look_up<S: Simd>(simd: S, grays: &[u8; 256], indices: &Block, out: &mut [u8]) -> bool {
    let (mut block, mut doubts) = ([0; BLOCK], 0);
    for x in (0..BLOCK).step_by(S::BYTES) {
        let gray = simd.look_up(grays, simd.load(&indices[x..]));
        doubts |= simd.equal_bytes(gray, simd.splat_u8(PERHAPS_UNKNOWN));
        simd.store(gray, &mut block[x..]);
    }
    if doubts == 0 {
        out[..BLOCK].copy_from_slice(&block);
    }
    doubts == 0
}

fn differences(a: &Block, b: &Block) -> u64 {
    let bits = a.iter().zip(b).enumerate().map(|(bit, (a, b))| u64::from(a != b) << bit);
    if a == b { 0 } else { bits.sum() }
}

#[inline(always)]
fn vector_differences<S: Simd>(simd: S, a: &Block, b: &Block) -> u64 {
    let mut equal = 0;
    for x in (0..BLOCK).step_by(S::BYTES) {
        equal |= simd.equal_bytes(simd.load(&a[x..]), simd.load(&b[x..])) << x;
    }
    !equal
}
