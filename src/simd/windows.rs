//! Gathering along a row with loads and byte shuffles, planned ahead.
//!
//! Each output has a list of taps: places in the source row, with weights. A [`Term`] loads
//! short windows of the row and moves into each output's lane the next of its taps that they
//! hold. A few terms, summed, give a block of outputs. This serves every channel count and scale.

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
pub struct Term<S: Simd, const N: usize> {
    picks: [S::Vector; N],
    pub weights: [S::Vector; N],
    starts: [[usize; 2]; N],
}

impl<S: Simd, const N: usize> Term<S, N> {
    /// This term's taps for output vector `vector`; zero in lanes that it does not serve.
    #[inline(always)]
    pub fn gather(&self, simd: S, row: &[u8], vector: usize) -> S::Vector {
        simd.pick(simd.load_windows(row, self.starts[vector]), self.picks[vector])
    }
}

impl<S: Simd> Term<S, 2> {
    /// The weighted sums, as i32, of a block whose taps are pairs of i16.
    #[inline(always)]
    pub fn dot(simd: S, terms: &[Self], row: &[u8]) -> [S::Vector; 2] {
        let mut sums = [simd.splat_u32(0); 2];
        for term in terms {
            for (vector, sum) in sums.iter_mut().enumerate() {
                let taps = term.gather(simd, row, vector);
                *sum = simd.add_u32(*sum, simd.dot_i16(taps, term.weights[vector]));
            }
        }
        sums
    }
}

/// Calls `kernel` with `items`, copied into registers if they are one or two.
#[inline(always)]
pub fn unrolled<T: Copy>(items: &[T], mut kernel: impl FnMut(&[T])) {
    match *items {
        [a] => kernel(&[a]),
        [a, b] => kernel(&[a, b]),
        _ => kernel(items),
    }
}

/// The terms for a whole row of outputs, in blocks of `N` vectors.
pub struct Windows<S: Simd, const N: usize> {
    terms: Vec<Term<S, N>>,
    /// Each block's first output, and where its terms end.
    blocks: Vec<(usize, usize)>,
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
        let lanes = S::WINDOW / (format.tap_bytes * format.taps_per_lane);
        let windows = S::BYTES / S::WINDOW;
        let (mut terms, mut blocks) = (Vec::new(), Vec::new());
        for first in first_outputs {
            let mut taken = [[0; MAX_BYTES]; N];
            loop {
                let zero = simd.splat_u32(0);
                let mut term = Term { picks: [zero; N], weights: [zero; N], starts: [[0; 2]; N] };
                let mut useful = false;
                for (vector, taken) in taken.iter_mut().enumerate() {
                    let (mut picks, mut weights) = ([PICK_ZERO; MAX_BYTES], [0; MAX_BYTES]);
                    for window in 0..windows {
                        let output = first + (vector * windows + window) * lanes;
                        let start = fill_window(
                            format,
                            row_bytes,
                            &mut taken[window * lanes..][..lanes],
                            &mut picks[window * S::WINDOW..][..S::WINDOW],
                            &mut weights[window * S::WINDOW..][..S::WINDOW],
                            |lane, k| tap(output + lane, k),
                        );
                        term.starts[vector][window] = start.unwrap_or(0);
                        useful |= start.is_some();
                    }
                    (term.picks[vector], term.weights[vector]) =
                        (simd.load(&picks), simd.load(&weights));
                }
                if !useful {
                    break;
                }
                terms.push(term);
            }
            blocks.push((first, terms.len()));
        }
        Self { terms, blocks }
    }

    /// Each block's first output and its terms.
    #[inline(always)]
    pub fn blocks(&self) -> impl Iterator<Item = (usize, &[Term<S, N>])> {
        let mut start = 0;
        self.blocks
            .iter()
            .map(move |&(first, end)| (first, &self.terms[std::mem::replace(&mut start, end)..end]))
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }
}

/// Starts a window at the lowest tap not yet `taken`, takes all that it can, and returns its start.
fn fill_window(
    format: Format,
    row_bytes: usize,
    taken: &mut [usize],
    picks: &mut [u8],
    weights: &mut [u8],
    tap: impl Fn(usize, usize) -> Option<(usize, u32)>,
) -> Option<usize> {
    let Format { sample_bytes, tap_bytes, taps_per_lane } = format;
    let window = picks.len();
    let (lowest, _) = taken.iter().enumerate().filter_map(|(lane, &k)| tap(lane, k)).min()?;
    let start = (lowest * sample_bytes).min(row_bytes - window);
    for (lane, k) in taken.iter_mut().enumerate() {
        for slot in 0..taps_per_lane {
            let Some((index, weight)) = tap(lane, *k) else { break };
            let offset = index * sample_bytes - start;
            if offset + sample_bytes > window {
                break;
            }
            let at = (lane * taps_per_lane + slot) * tap_bytes;
            for byte in 0..tap_bytes {
                picks[at + byte] =
                    if byte < sample_bytes { (offset + byte) as u8 } else { PICK_ZERO };
                weights[at + byte] = weight.to_le_bytes()[byte];
            }
            *k += 1;
        }
    }
    Some(start)
}
