//! Which of the last new planes a plane is most like, wherever they were written. This finds an
//! env's frame before, in whatever order several envs write.
//!
//! Where only small sprites move, the sketches that this compares often mislead. But envs mostly
//! take turns, so the distances at which the likest plane has most often lain are tried too.

use super::contents::{Id, ZEROS};
use super::memory;
use crate::error::Result;
use crate::simd::{Backend, LINE};

/// Enough for 256 envs of RGB frames.
const REMEMBERED: usize = 800;

/// Enough for 256 envs whose sprites flicker.
const DISTANCES: usize = 513;

/// The sum of a plane's lines. The further apart two planes are, the further apart are these.
pub type Sketch = [i16; LINE];

#[derive(Default)]
pub struct Similar {
    sketches: Vec<Sketch>,
    /// For each sketch, its plane, and the place of the frame that it came in.
    origins: Vec<(Id, usize)>,
    count: usize,
    /// For each distance between places, how often the likest plane has lately lain there.
    votes: Vec<u8>,
    /// The two distances with the most votes, or 0.
    pub usual_distances: [usize; 2],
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
        size_of_val(&*self.sketches) + size_of_val(&*self.origins) + self.votes.len()
    }

    /// It may since have been freed, or have become another plane.
    pub fn nearest(&mut self, backend: Backend, sketch: &Sketch, place: usize) -> Id {
        let (id, its_place) = backend.run(
            #[inline(always)]
            || {
                let mut best = (u32::MAX, (ZEROS, place));
                for (other, &origin) in self.sketches.iter().zip(&self.origins) {
                    let mut distance = 0;
                    for i in 0..LINE {
                        distance += u32::from(sketch[i].wrapping_sub(other[i]).unsigned_abs());
                    }
                    if distance < best.0 {
                        best = (distance, origin);
                    }
                }
                best.1
            },
        );
        if let distance @ 1..DISTANCES = place.wrapping_sub(its_place) {
            self.vote(distance);
        }
        id
    }

    fn vote(&mut self, distance: usize) {
        let Self { votes, usual_distances: usual, .. } = self;
        if votes[distance] == u8::MAX {
            votes.iter_mut().for_each(|count| *count /= 2);
        }
        votes[distance] += 1;
        let weaker = usize::from(votes[usual[1]] < votes[usual[0]]);
        if !usual.contains(&distance) && votes[distance] > votes[usual[weaker]] {
            usual[weaker] = distance;
        }
    }

    /// Call before [`Self::nearest`] and [`Self::remember`], which then need no memory.
    pub fn make_room(&mut self) -> Result<()> {
        if self.votes.is_empty() {
            self.votes = memory::zeros(DISTANCES)?;
        }
        if self.count < REMEMBERED {
            self.sketches.try_reserve(1).map_err(memory::lacking)?;
            self.origins.try_reserve(1).map_err(memory::lacking)?;
        }
        Ok(())
    }

    pub fn remember(&mut self, origin: (Id, usize), sketch: Sketch) {
        if self.count < REMEMBERED {
            self.sketches.push(sketch);
            self.origins.push(origin);
        } else {
            let oldest = self.count % REMEMBERED;
            (self.sketches[oldest], self.origins[oldest]) = (sketch, origin);
        }
        self.count += 1;
    }
}
