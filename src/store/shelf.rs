//! The pixels of the planes that writes have met last. A stack's next write meets them again, and
//! would otherwise follow their chains to compare them.

use super::codec::{Decoder, Onto};
use super::contents::{Id, ZEROS};
use super::memory::{self, Lines};
use super::planes::Planes;
use crate::error::Result;
use crate::simd::Backend;

const MOST_PLANES: usize = 16;
const MOST_BYTES: usize = 1 << 22;

pub struct Shelf {
    /// The latest first. Those that hold nothing have the id [`ZEROS`].
    planes: Vec<(Id, Lines)>,
    plane_len: usize,
    zeros: Lines,
    decoder: Decoder,
}

impl Shelf {
    pub fn new(backend: Backend, plane_len: usize) -> Result<Self> {
        let count = (MOST_BYTES / plane_len).clamp(2, MOST_PLANES);
        let mut planes = memory::room_for(count)?;
        for _ in 0..count {
            planes.push((ZEROS, Lines::new(plane_len)?));
        }
        Ok(Self {
            planes,
            plane_len,
            zeros: Lines::new(plane_len)?,
            decoder: Decoder::new(backend),
        })
    }

    pub fn memory(&self) -> usize {
        (self.planes.len() + 1) * self.zeros.len() + self.decoder.memory()
    }

    /// The pixels of a plane that is in use.
    pub fn show(&mut self, planes: &Planes, id: Id) -> Result<&[u8]> {
        if id == ZEROS {
            return Ok(&self.zeros);
        }
        let place = match self.place(id) {
            Some(place) => place,
            None => {
                let oldest = self.planes.len() - 1;
                self.planes[oldest].0 = ZEROS;
                self.decode_into_oldest(planes, id)?;
                self.planes[oldest].0 = id;
                oldest
            }
        };
        self.planes[..=place].rotate_right(1);
        Ok(&self.planes[0].1)
    }

    fn place(&self, id: Id) -> Option<usize> {
        self.planes.iter().position(|(other, _)| *other == id)
    }

    fn decode_into_oldest(&mut self, planes: &Planes, id: Id) -> Result<()> {
        let base = planes.entry(id).base;
        if base != ZEROS {
            match (self.place(base), &mut self.planes[..]) {
                (Some(place), [others @ .., oldest]) => oldest.1.copy_from_slice(&others[place].1),
                _ => self.decode_into_oldest(planes, base)?,
            }
        }
        let (_, pixels) = self.planes.last_mut().expect("there are two at least");
        let onto = if base == ZEROS { Onto::Zeros } else { Onto::Itself };
        self.decoder.apply(planes.patch(id), onto, &mut pixels[..self.plane_len], &[])
    }

    /// Takes the pixels of a new plane, and leaves others in their place. Each new plane must come
    /// here, since its id may have been another's.
    pub fn put(&mut self, id: Id, pixels: &mut Lines) {
        let place = self.place(id).unwrap_or(self.planes.len() - 1);
        self.planes[..=place].rotate_right(1);
        self.planes[0].0 = id;
        std::mem::swap(&mut self.planes[0].1, pixels);
    }
}
