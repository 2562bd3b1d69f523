//! Gathering along a row with loads and byte shuffles, planned ahead.
//!
//! Each output has a list of taps: places in the source row, with weights. A term loads
//! short windows of the row and moves into each output's lane the next of its taps that they
//! hold. A few terms, summed, give a block of outputs. This serves every channel count and scale.

use std::ops::Range;

use super::packer::{self, Format, Term};
use super::{PICK_ZERO, Simd};

/// The terms of `N` vectors of outputs.
#[derive(Clone, Copy)]
pub struct Block<'a, S: Simd, const N: usize> {
    simd: S,
    terms: &'a [[Term<S>; N]],
    /// Every window of every term ends within this many bytes.
    row_bytes: usize,
    /// The vectors whose second window starts where the first ends, so that one load fills both.
    adjacent: [bool; N],
    /// The vectors from this one on have no outputs, because the row is short.
    used: usize,
}

impl<S: Simd, const N: usize> Block<'_, S, N> {
    /// Calls `kernel` with this block, copied into registers if it has few terms.
    #[inline(always)]
    pub fn unrolled(self, mut kernel: impl FnMut(Block<S, N>)) {
        // Windows can fail to be adjacent just because the row ends.
        let (all, none) = ([true; N], [false; N]);
        let (mut but_first, mut but_last) = (all, all);
        (but_first[0], but_last[N - 1]) = (false, false);
        if self.used < N && self.terms.len() > 2 {
            return kernel(Block { adjacent: none, ..self });
        }
        let whole = Block { used: N, ..self };
        match *self.terms {
            [a] if self.adjacent == all => kernel(Block { terms: &[a], adjacent: all, ..whole }),
            [a] => kernel(Block { terms: &[a], adjacent: none, ..whole }),
            [a, b] if self.adjacent == all => {
                kernel(Block { terms: &[a, b], adjacent: all, ..whole })
            }
            [a, b] if N > 1 && self.adjacent == but_first => {
                kernel(Block { terms: &[a, b], adjacent: but_first, ..whole })
            }
            [a, b] if N > 1 && self.adjacent == but_last => {
                kernel(Block { terms: &[a, b], adjacent: but_last, ..whole })
            }
            [a, b] => kernel(Block { terms: &[a, b], adjacent: none, ..whole }),
            [a, b, c] => kernel(Block { terms: &[a, b, c], adjacent: none, ..whole }),
            [a, b, c, d] if N == 1 => {
                kernel(Block { terms: &[a, b, c, d], adjacent: none, ..whole })
            }
            _ => kernel(Block { adjacent: none, ..whole }),
        }
    }

    /// Panics if rows this long are too short. Called before a loop, it spares the check inside.
    #[inline(always)]
    pub fn check(self, row_bytes: usize) {
        assert!(row_bytes >= self.row_bytes);
    }

    /// The taps that one of our terms brings from `row`.
    ///
    /// # Safety
    /// `row` has passed [`Self::check`], and `adjacent` is false unless the term's vector is so.
    #[inline(always)]
    unsafe fn taps(self, term: &Term<S>, adjacent: bool, row: &[u8]) -> S::Vector {
        // SAFETY: `Windows::plan` has asserted that these windows end within `row_bytes`.
        let windows = unsafe { self.simd.load_windows_unchecked(row, term.windows(adjacent)) };
        self.simd.pick(windows, term.picks)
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
        for terms in self.terms {
            for i in 0..N {
                if i > 0 && i >= self.used {
                    break;
                }
                // SAFETY: the row was checked above.
                let taps = unsafe { self.taps(&terms[i], self.adjacent[i], row) };
                sums[i] = add(sums[i], taps, terms[i].weights);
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

impl<S: Simd> Block<'_, S, 4> {
    /// Whether there are too many terms for [`Self::unrolled`] to keep them in registers.
    #[inline(always)]
    pub fn is_long(self) -> bool {
        let most_in_registers = if S::WINDOW < S::BYTES { 1 } else { 3 };
        self.terms.len() > most_in_registers && self.used == 4
    }

    /// One `half` of [`Self::dot`] for several rows, so that each term is fetched once for all.
    #[inline(always)]
    pub fn dot_rows<const R: usize>(self, half: usize, rows: [&[u8]; R]) -> [[S::Vector; 2]; R] {
        for row in rows {
            self.check(row.len());
        }
        let mut sums = [[self.simd.splat_u32(0); 2]; R];
        for terms in self.terms {
            for (i, term) in terms.as_chunks::<2>().0[half].iter().enumerate() {
                for (sums, row) in sums.iter_mut().zip(rows) {
                    // SAFETY: the row was checked above.
                    let taps = unsafe { self.taps(term, false, row) };
                    sums[i] = self.simd.add_dot_i16(sums[i], taps, term.weights);
                }
            }
        }
        sums
    }
}

impl<S: Simd> Block<'_, S, 1> {
    /// [`Self::fold`] from `start`, for several rows at once.
    #[inline(always)]
    pub fn fold_rows<const R: usize>(
        self,
        rows: [&[u8]; R],
        start: S::Vector,
        add: impl Fn(S::Vector, S::Vector, S::Vector) -> S::Vector,
    ) -> [S::Vector; R] {
        for row in rows {
            self.check(row.len());
        }
        let mut sums = [start; R];
        for [term] in self.terms {
            // The test is the same for every term, so the compiler makes a loop for each case.
            if self.adjacent[0] {
                for (sum, row) in sums.iter_mut().zip(rows) {
                    // SAFETY: the row was checked above.
                    *sum = add(*sum, unsafe { self.taps(term, true, row) }, term.weights);
                }
            } else {
                for (sum, row) in sums.iter_mut().zip(rows) {
                    // SAFETY: the row was checked above.
                    *sum = add(*sum, unsafe { self.taps(term, false, row) }, term.weights);
                }
            }
        }
        sums
    }
}

/// The terms for a whole row of outputs, in blocks of `N` vectors.
pub struct Windows<S: Simd, const N: usize> {
    simd: S,
    row_bytes: usize,
    terms: Vec<[Term<S>; N]>,
    blocks: Vec<Placed<N>>,
}

struct Placed<const N: usize> {
    first_output: usize,
    terms: Range<usize>,
    adjacent: [bool; N],
    used: usize,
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
        let (lanes, zero) = (S::BYTES / format.lane_bytes(), simd.splat_u32(0));
        let idle = Term { picks: simd.splat_u8(PICK_ZERO), weights: zero, starts: [0; 2] };
        let (mut terms, mut blocks) = (Vec::new(), Vec::new());
        for first_output in first_outputs {
            let packed = |vector: usize, adjacent| {
                let (first, tap) = (first_output + vector * lanes, &tap);
                packer::terms(simd, format, row_bytes, adjacent, move |lane, k| {
                    tap(first + lane, k)
                })
            };
            let (start, mut used) = (terms.len(), 0);
            for vector in 0..N {
                for (k, term) in packed(vector, false).enumerate() {
                    terms.resize(terms.len().max(start + k + 1), [idle; N]);
                    terms[start + k][vector] = term;
                    used = vector + 1;
                }
            }
            let (block, mut adjacent) = (&mut terms[start..], [false; N]);
            let worth_trying = S::WINDOW < S::BYTES && (N == 1 || block.len() <= 2);
            for vector in (0..N).filter(|_| worth_trying) {
                let found: Vec<_> = packed(vector, true).take(block.len() + 1).collect();
                adjacent[vector] = found.len() <= block.len();
                for (k, terms) in block.iter_mut().enumerate().filter(|_| adjacent[vector]) {
                    terms[vector] = found.get(k).copied().unwrap_or(idle);
                }
            }
            // The loads are unchecked, so their safety must not rest on the packer.
            for (term, &adjacent) in block.iter().flat_map(|terms| terms.iter().zip(&adjacent)) {
                let starts = [term.windows(false), term.windows(adjacent)];
                assert!(starts.as_flattened().iter().all(|&start| start <= row_bytes - S::WINDOW));
            }
            blocks.push(Placed { first_output, terms: start..terms.len(), adjacent, used });
        }
        Self { simd, row_bytes, terms, blocks }
    }

    /// Each block, after its first output.
    #[inline(always)]
    pub fn blocks(&self) -> impl Iterator<Item = (usize, Block<'_, S, N>)> {
        self.blocks.iter().map(
            #[inline(always)]
            |placed| self.placed(placed),
        )
    }

    /// Item `index` of [`Self::blocks`].
    #[inline(always)]
    pub fn block(&self, index: usize) -> (usize, Block<'_, S, N>) {
        self.placed(&self.blocks[index])
    }

    #[inline(always)]
    fn placed(&self, placed: &Placed<N>) -> (usize, Block<'_, S, N>) {
        let &Placed { first_output, ref terms, adjacent, used } = placed;
        let (simd, row_bytes, terms) = (self.simd, self.row_bytes, &self.terms[terms.clone()]);
        (first_output, Block { simd, terms, row_bytes, adjacent, used })
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }
}
