//! Which of the last new planes a plane is most like, wherever they were written. This finds an
//! env's frame before, in whatever order several envs write.

use super::contents::{Id, ZEROS};
use super::memory::{self, LINE};
use crate::error::Result;
use crate::simd::Backend;

/// Enough for 256 envs of RGB frames.
const REMEMBERED: usize = 800;

/// The sum of a plane's lines. The further apart two planes are, the further apart are these.
pub type Sketch = [i16; LINE];

#[derive(Default)]
pub struct Similar {
    sketches: Vec<Sketch>,
    ids: Vec<Id>,
    count: usize,
}

/// `signed` is for a difference of colours, whose bytes lie around zero.
pub fn sketch(backend: Backend, plane: &[u8], signed: bool) -> Sketch {
    let middle = if signed { 0x80 } else { 0 };
    backend.run(
        #[inline(always)]
        || {
            let mut sums = [0i16; LINE];
            for line in plane.as_chunks::<LINE>().0 {
                for i in 0..LINE {
                    sums[i] = sums[i].wrapping_add(i16::from(line[i] ^ middle));
                }
            }
            sums
        },
    )
}

impl Similar {
    pub fn memory(&self) -> usize {
        size_of_val(&*self.sketches) + size_of_val(&*self.ids)
    }

    /// It may since have been freed, or have become another plane.
    pub fn nearest(&self, backend: Backend, sketch: &Sketch) -> Id {
        backend.run(
            #[inline(always)]
            || {
                let mut best = (u32::MAX, ZEROS);
                for (other, &id) in self.sketches.iter().zip(&self.ids) {
                    let mut distance = 0;
                    for i in 0..LINE {
                        distance += u32::from(sketch[i].wrapping_sub(other[i]).unsigned_abs());
                    }
                    if distance < best.0 {
                        best = (distance, id);
                    }
                }
                best.1
            },
        )
    }

    /// Makes sure that the next [`Self::remember`] has room.
    pub fn make_room(&mut self) -> Result<()> {
        if self.count < REMEMBERED {
            self.sketches.try_reserve(1).map_err(memory::lacking)?;
            self.ids.try_reserve(1).map_err(memory::lacking)?;
        }
        Ok(())
    }

    pub fn remember(&mut self, id: Id, sketch: Sketch) {
        if self.count < REMEMBERED {
            self.sketches.push(sketch);
            self.ids.push(id);
        } else {
            let oldest = self.count % REMEMBERED;
            (self.sketches[oldest], self.ids[oldest]) = (sketch, id);
        }
        self.count += 1;
    }
}
