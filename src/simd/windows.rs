//! Gathering along a row with loads and byte shuffles, planned ahead.
//!
//! Each output has a list of taps: places in the source row, with weights. A [`Term`] loads
//! short windows of the row and moves into each output's lane the next of its taps that they
//! hold. A few terms, summed, give a block of outputs. This serves every channel count and scale.

use std::ops::Range;

use super::{MAX_BYTES, PICK_ZERO, Simd};

/// How taps are laid into lanes.
#[derive(Clone, Copy)]
pub struct Format {
    /// The bytes of one value in the source row.
    pub sample_bytes: usize,
    /// The bytes that a tap is widened to, and that its weight takes.
    pub tap_bytes: usize,
    /// How many taps of one output a term can bring.
    pub taps_per_lane: usize,
}

/// One step of a gather, for `N` vectors of outputs.
#[derive(Clone, Copy)]
struct Term<S: Simd, const N: usize> {
    picks: [S::Vector; N],
    weights: [S::Vector; N],
    starts: [[usize; 2]; N],
}

/// The terms of `N` vectors of outputs.
#[derive(Clone, Copy)]
pub struct Block<'a, S: Simd, const N: usize> {
    simd: S,
    terms: &'a [Term<S, N>],
    /// Every window of every term ends within this many bytes.
    row_bytes: usize,
    /// Whether each vector's second window starts where its first ends, so one load fills both.
    adjacent: bool,
}

impl<S: Simd, const N: usize> Block<'_, S, N> {
    /// Calls `kernel` with this block, copied into registers if it has few terms.
    #[inline(always)]
    pub fn unrolled(self, mut kernel: impl FnMut(Block<S, N>)) {
        match (self.terms, self.adjacent) {
            (&[a], true) => kernel(Block { terms: &[a], adjacent: true, ..self }),
            (&[a, b], true) => kernel(Block { terms: &[a, b], adjacent: true, ..self }),
            (&[a], false) => kernel(Block { terms: &[a], adjacent: false, ..self }),
            (&[a, b], false) => kernel(Block { terms: &[a, b], adjacent: false, ..self }),
            (&[a, b, c], _) => kernel(Block { terms: &[a, b, c], adjacent: false, ..self }),
            _ => kernel(Block { adjacent: false, ..self }),
        }
    }

    /// Panics if rows this long are too short. Called before a loop, it spares the check inside.
    #[inline(always)]
    pub fn check(self, row_bytes: usize) {
        assert!(row_bytes >= self.row_bytes);
    }

    /// Folds `add(sum, taps, weights)` over the terms, for each vector. A lane that a term does
    /// not serve has zero for both.
    #[inline(always)]
    pub fn fold(
        self,
        row: &[u8],
        add: impl Fn(S::Vector, S::Vector, S::Vector) -> S::Vector,
    ) -> [S::Vector; N] {
        self.check(row.len());
        let mut sums = [self.simd.splat_u32(0); N];
        for term in self.terms {
            for (i, sum) in sums.iter_mut().enumerate() {
                let [first, second] = term.starts[i];
                let starts = [first, if self.adjacent { first + S::WINDOW } else { second }];
                // SAFETY: the windows end within `row_bytes`, and `row` is at least that long.
                let windows = unsafe { self.simd.load_windows_unchecked(row, starts) };
                *sum = add(*sum, self.simd.pick(windows, term.picks[i]), term.weights[i]);
            }
        }
        sums
    }

    /// The gathered bytes, where each output has one tap.
    #[inline(always)]
    pub fn merge(self, row: &[u8]) -> [S::Vector; N] {
        self.fold(
            row,
            #[inline(always)]
            |bytes, taps, _| self.simd.or(bytes, taps),
        )
    }

    /// The weighted sums, as u16, where taps are pairs of bytes.
    #[inline(always)]
    pub fn dot_bytes(self, row: &[u8]) -> [S::Vector; N] {
        let simd = self.simd;
        self.fold(
            row,
            #[inline(always)]
            |sum, taps, weights| simd.add_u16(sum, simd.dot_u8(taps, weights)),
        )
    }

    /// The weighted sums, as i32, where taps are pairs of i16.
    #[inline(always)]
    pub fn dot(self, row: &[u8]) -> [S::Vector; N] {
        let simd = self.simd;
        self.fold(
            row,
            #[inline(always)]
            |sum, taps, weights| simd.add_u32(sum, simd.dot_i16(taps, weights)),
        )
    }
}

/// The terms for a whole row of outputs, in blocks of `N` vectors.
pub struct Windows<S: Simd, const N: usize> {
    simd: S,
    row_bytes: usize,
    terms: Vec<Term<S, N>>,
    blocks: Vec<Placed>,
}

struct Placed {
    first_output: usize,
    terms: Range<usize>,
    adjacent: bool,
}

impl<S: Simd, const N: usize> Windows<S, N> {
    /// `tap(output, k)` gives the sample index and the weight's bits of an output's `k`th tap.
    /// Taps rise, and are gathered in that order. No window reaches past `row_bytes`.
    pub fn plan(
        simd: S,
        format: Format,
        row_bytes: usize,
        first_outputs: impl Iterator<Item = usize>,
        tap: impl Fn(usize, usize) -> Option<(usize, u32)>,
    ) -> Self {
        assert!(row_bytes >= S::BYTES);
        let (mut terms, mut blocks) = (Vec::new(), Vec::new());
        for first_output in first_outputs {
            let tap = |lane, k| tap(first_output + lane, k);
            let packer = |adjacent| {
                let mut packer =
                    Packer { format, row_bytes, adjacent, tap, taken: [[0; MAX_BYTES]; N] };
                std::iter::from_fn(move || packer.next_term(simd))
            };
            let start = terms.len();
            terms.extend(packer(false));
            let (count, mut adjacent) = (terms.len() - start, false);
            if S::WINDOW < S::BYTES && count <= 2 {
                terms.extend(packer(true).take(count + 1));
                adjacent = terms.len() == start + 2 * count;
                terms.drain(if adjacent {
                    start..start + count
                } else {
                    start + count..terms.len()
                });
            }
            blocks.push(Placed { first_output, terms: start..terms.len(), adjacent });
        }
        Self { simd, row_bytes, terms, blocks }
    }

    /// Each block, after its first output.
    #[inline(always)]
    pub fn blocks(&self) -> impl Iterator<Item = (usize, Block<'_, S, N>)> {
        let (simd, row_bytes) = (self.simd, self.row_bytes);
        self.blocks.iter().map(move |&Placed { first_output, ref terms, adjacent }| {
            (first_output, Block { simd, row_bytes, adjacent, terms: &self.terms[terms.clone()] })
        })
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }
}

/// Deals one block's taps into terms, greedily: each window starts at the lowest tap still wanted.
struct Packer<F, const N: usize> {
    format: Format,
    row_bytes: usize,
    /// With this set, some taps may never be reached, and the terms never end.
    adjacent: bool,
    tap: F,
    /// How many taps each lane of each vector has had.
    taken: [[usize; MAX_BYTES]; N],
}

impl<F: Fn(usize, usize) -> Option<(usize, u32)>, const N: usize> Packer<F, N> {
    fn next_term<S: Simd>(&mut self, simd: S) -> Option<Term<S, N>> {
        let Format { sample_bytes, tap_bytes, taps_per_lane } = self.format;
        let lane_bytes = tap_bytes * taps_per_lane;
        let (lanes, lanes_per_window) = (S::BYTES / lane_bytes, S::WINDOW / lane_bytes);
        let zeros = [simd.splat_u32(0); N];
        let (mut term, mut wanted) =
            (Term { picks: zeros, weights: zeros, starts: [[0; 2]; N] }, false);
        for (vector, taken) in self.taken.iter_mut().enumerate() {
            let tap = |lane, k| {
                (self.tap)(vector * lanes + lane, k)
                    .map(|(index, weight)| (index * sample_bytes, weight))
            };
            let mut lowest = [usize::MAX; 2];
            for (lowest, first) in lowest.iter_mut().zip((0..lanes).step_by(lanes_per_window)) {
                let pending =
                    (first..first + lanes_per_window).filter_map(|lane| tap(lane, taken[lane]));
                *lowest = pending.fold(usize::MAX, |lowest, (offset, _)| lowest.min(offset));
            }
            wanted |= lowest != [usize::MAX; 2];
            let starts = if self.adjacent {
                let start = lowest[0]
                    .min(lowest[1].saturating_sub(S::WINDOW))
                    .min(self.row_bytes - S::BYTES);
                [start, start + S::WINDOW]
            } else {
                lowest.map(|lowest| lowest.min(self.row_bytes - S::WINDOW))
            };
            let (mut picks, mut weights) = ([PICK_ZERO; MAX_BYTES], [0; MAX_BYTES]);
            for (lane, k) in taken[..lanes].iter_mut().enumerate() {
                let start = starts[usize::from(lane >= lanes_per_window)];
                for slot in 0..taps_per_lane {
                    let in_window = |&(offset, _): &_| {
                        (start..=start + S::WINDOW - sample_bytes).contains(&offset)
                    };
                    let Some((offset, weight)) = tap(lane, *k).filter(in_window) else { break };
                    let at = lane * lane_bytes + slot * tap_bytes;
                    (0..sample_bytes)
                        .for_each(|byte| picks[at + byte] = (offset - start + byte) as u8);
                    (0..tap_bytes)
                        .for_each(|byte| weights[at + byte] = (weight >> (8 * byte)) as u8);
                    *k += 1;
                }
            }
            (term.picks[vector], term.weights[vector], term.starts[vector]) =
                (simd.load(&picks), simd.load(&weights), starts);
        }
        wanted.then_some(term)
    }
}
