//! What a patch is added to. The sum is written in the same pass, which spares a copy.

use crate::simd::Backend;

#[derive(Clone, Copy)]
pub enum Onto<'a> {
    Zeros,
    /// What the output already holds.
    Itself,
    /// It is at least as long as the output.
    Plane(&'a [u8]),
}

impl Onto<'_> {
    /// Puts it into `out`, with nothing added.
    #[inline]
    pub fn write(self, out: &mut [u8]) {
        match self {
            Self::Zeros => out.fill(0),
            Self::Itself => {}
            Self::Plane(plane) => out.copy_from_slice(&plane[..out.len()]),
        }
    }

    /// Puts it into `out`, with an addend for each byte.
    pub fn add(self, backend: Backend, addends: &[u8], out: &mut [u8]) {
        backend.run(
            #[inline(always)]
            move || match self {
                Self::Zeros => out.copy_from_slice(&addends[..out.len()]),
                Self::Itself => {
                    out.iter_mut().zip(addends).for_each(|(out, a)| *out = out.wrapping_add(*a));
                }
                Self::Plane(plane) => {
                    for ((out, a), b) in out.iter_mut().zip(addends).zip(plane) {
                        *out = a.wrapping_add(*b);
                    }
                }
            },
        )
    }

    pub(super) fn skip(self, bytes: usize) -> Self {
        if let Self::Plane(plane) = self { Self::Plane(&plane[bytes..]) } else { self }
    }
}
