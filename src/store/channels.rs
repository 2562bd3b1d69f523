//! Between pixels whose channels lie together, and a plane for each channel.
//!
//! The usual counts are spelled out as zips, which have no bounds checks and so are vectorised.

use crate::simd::Backend;

pub fn split(backend: Backend, channels: usize, pixels: &[u8], planes: &mut [u8]) {
    let mut planes = planes.chunks_exact_mut(pixels.len() / channels);
    backend.run(
        #[inline(always)]
        || match channels {
            3 => {
                let mut next = || planes.next().expect("a plane for each channel");
                let outs = next().iter_mut().zip(next()).zip(next());
                for (((a, b), c), &pixel) in outs.zip(pixels.as_chunks().0) {
                    [*a, *b, *c] = pixel;
                }
            }
            4 => {
                let mut next = || planes.next().expect("a plane for each channel");
                let outs = next().iter_mut().zip(next()).zip(next()).zip(next());
                for ((((a, b), c), d), pixel) in outs.zip(pixels.as_chunks::<4>().0) {
                    (*a, *b, *c, *d) = (pixel[0], pixel[1], pixel[2], pixel[3]);
                }
            }
            _ => {
                for (channel, plane) in planes.enumerate() {
                    for (out, pixel) in plane.iter_mut().zip(pixels.chunks_exact(channels)) {
                        *out = pixel[channel];
                    }
                }
            }
        },
    )
}

pub fn join(backend: Backend, channels: usize, planes: &[u8], pixels: &mut [u8]) {
    let len = pixels.len() / channels;
    let plane = |channel: usize| &planes[channel * len..][..len];
    backend.run(
        #[inline(always)]
        || match channels {
            3 => {
                let values = plane(0).iter().zip(plane(1)).zip(plane(2));
                for (((&a, &b), &c), pixel) in values.zip(pixels.as_chunks_mut().0) {
                    *pixel = [a, b, c];
                }
            }
            4 => {
                let values = plane(0).iter().zip(plane(1)).zip(plane(2)).zip(plane(3));
                for ((((&a, &b), &c), &d), pixel) in values.zip(pixels.as_chunks_mut().0) {
                    *pixel = [a, b, c, d];
                }
            }
            _ => {
                for channel in 0..channels {
                    for (pixel, &value) in pixels.chunks_exact_mut(channels).zip(plane(channel)) {
                        pixel[channel] = value;
                    }
                }
            }
        },
    )
}
