//! Between pixels whose channels lie together, and a plane for each channel.

use crate::simd::{Backend, block_starts};

/// Runs `$kernel::<N>` on each group of channels: all if they are few, else four at a time.
macro_rules! by_groups {
    ($backend:expr, $kernel:ident, $channels:expr, $from:expr, $to:expr) => {
        $backend.run(
            #[inline(always)]
            || match $channels {
                // With a constant count, the compiler vectorises the loop.
                2 => $kernel::<2>($from, $to, 2, 0),
                3 => $kernel::<3>($from, $to, 3, 0),
                4 => $kernel::<4>($from, $to, 4, 0),
                1 => $to.copy_from_slice($from),
                count => {
                    for first in block_starts(count, 4) {
                        $kernel::<4>($from, $to, count, first);
                    }
                }
            },
        )
    };
}

pub fn split(backend: Backend, channels: usize, pixels: &[u8], planes: &mut [u8]) {
    by_groups!(backend, split_group, channels, pixels, planes)
}

pub fn join(backend: Backend, channels: usize, planes: &[u8], pixels: &mut [u8]) {
    by_groups!(backend, join_group, channels, planes, pixels)
}

#[inline(always)]
fn split_group<const N: usize>(pixels: &[u8], planes: &mut [u8], channels: usize, first: usize) {
    let len = pixels.len() / channels;
    let mut group = planes[first * len..].chunks_exact_mut(len);
    let mut group: [_; N] = std::array::from_fn(|_| &mut group.next().expect("a plane")[..len]);
    for (x, pixel) in (0..len).zip(pixels.chunks_exact(channels)) {
        for (plane, &value) in group.iter_mut().zip(&pixel[first..first + N]) {
            plane[x] = value;
        }
    }
}

#[inline(always)]
fn join_group<const N: usize>(planes: &[u8], pixels: &mut [u8], channels: usize, first: usize) {
    let len = pixels.len() / channels;
    let group: [_; N] = std::array::from_fn(|c| &planes[(first + c) * len..][..len]);
    for (x, pixel) in (0..len).zip(pixels.chunks_exact_mut(channels)) {
        pixel[first..first + N].copy_from_slice(&group.map(|plane| plane[x]));
    }
}
