//! Dealing one vector's taps into windows, for [`super::windows`].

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

impl Format {
    pub(super) fn lane_bytes(self) -> usize {
        self.tap_bytes * self.taps_per_lane
    }
}

/// One load and one shuffle.
#[derive(Clone, Copy)]
pub struct Term<S: Simd> {
    pub picks: S::Vector,
    pub weights: S::Vector,
    pub starts: [usize; 2],
}

impl<S: Simd> Term<S> {
    /// Where its windows start. With `adjacent`, the compiler can see that one load fills both.
    #[inline(always)]
    pub(super) fn windows(&self, adjacent: bool) -> [usize; 2] {
        let [first, second] = self.starts;
        [first, if adjacent { first + S::WINDOW } else { second }]
    }
}

/// Yields terms until every tap is taken. Each window starts at the lowest tap still wanted, and
/// none reaches past `row_bytes`.
///
/// With `adjacent`, the second window follows the first. Some taps may then be out of reach, in
/// which case the terms never end.
pub fn terms<S: Simd>(
    simd: S,
    format: Format,
    row_bytes: usize,
    adjacent: bool,
    tap: impl Fn(usize, usize) -> Option<(usize, u32)>,
) -> impl Iterator<Item = Term<S>> {
    let Format { sample_bytes, tap_bytes, taps_per_lane } = format;
    let (lanes, per_window) = (S::BYTES / format.lane_bytes(), S::WINDOW / format.lane_bytes());
    // A lane that is done points past every window, so no search needs to tell it apart.
    let tap = move |lane, k| {
        tap(lane, k).map_or((usize::MAX, 0), |(index, weight)| (index * sample_bytes, weight))
    };
    // Each lane's next tap, after how many it has had.
    let mut pending = [(0, (0, 0)); MAX_BYTES];
    (0..lanes).for_each(|lane| pending[lane].1 = tap(lane, 0));
    std::iter::from_fn(move || {
        let mut lowest = [usize::MAX; 2];
        for (lowest, lanes) in lowest.iter_mut().zip(pending[..lanes].chunks(per_window)) {
            *lowest = lanes.iter().fold(usize::MAX, |low, &(_, (at, _))| low.min(at));
        }
        if lowest == [usize::MAX; 2] {
            return None;
        }
        let starts = if adjacent {
            let start =
                lowest[0].min(lowest[1].saturating_sub(S::WINDOW)).min(row_bytes - S::BYTES);
            [start, start + S::WINDOW]
        } else {
            lowest.map(|lowest| lowest.min(row_bytes - S::WINDOW))
        };
        let (mut picks, mut weights) = ([PICK_ZERO; MAX_BYTES], [0; MAX_BYTES]);
        for (lane, (taken, next)) in pending[..lanes].iter_mut().enumerate() {
            let start = starts[usize::from(lane >= per_window)];
            for slot in 0..taps_per_lane {
                let (at, weight) = *next;
                if !(start..=start + S::WINDOW - sample_bytes).contains(&at) {
                    break;
                }
                let place = lane * format.lane_bytes() + slot * tap_bytes;
                (0..sample_bytes).for_each(|i| picks[place + i] = (at - start + i) as u8);
                (0..tap_bytes).for_each(|i| weights[place + i] = (weight >> (8 * i)) as u8);
                *taken += 1;
                *next = tap(lane, *taken);
            }
        }
        Some(Term { picks: simd.load(&picks), weights: simd.load(&weights), starts })
    })
}
