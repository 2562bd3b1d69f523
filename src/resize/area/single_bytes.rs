//! Single bytes of an area resize, in OpenCV's float32 order.

use super::portable;
use crate::resize::Held;
use crate::resize::taps::{Grid, Tap, Taps};

/// The usual count of taps on an axis, for which the loops are unrolled.
const FEW: usize = 3;

/// Each byte as a float: loading one is less work than converting.
static FLOATS: [f32; 256] = {
    let (mut floats, mut byte) = ([0.0; 256], 0);
    while byte < 256 {
        floats[byte] = byte as f32;
        byte += 1;
    }
    floats
};

pub struct SingleBytes {
    rows: Taps<f32>,
    /// The first source row and the weights of each output row that suits the unrolled loops.
    few_down: Vec<Option<(usize, [f32; FEW])>>,
    /// `count` taps for each byte of an output row. Spare ones weigh 0. A short row's padding has
    /// none: its sums are 0, which is never a tie.
    across: Vec<Tap<f32>>,
    count: usize,
}

impl SingleBytes {
    pub fn new(grid: &Grid<f32>) -> Self {
        let (count, spare) = (grid.columns.longest().max(FEW), Tap { index: 0, weight: 0.0 });
        let taps_of = |x| (0..count).map(move |k| grid.byte_tap(x, k).unwrap_or(spare));
        let across = (0..grid.columns.outputs() * grid.channels).flat_map(taps_of).collect();
        let few_down = grid.rows.iter().map(|taps| {
            let taps = <[_; FEW]>::try_from(taps).ok().filter(|_| count == FEW)?;
            Some((taps[0].index, taps.map(|tap| tap.weight)))
        });
        Self { rows: grid.rows.clone(), few_down: few_down.collect(), across, count }
    }

    /// Writes the bytes at `places` in `out`, which is output row `y`.
    #[inline(always)]
    pub fn write(
        &self,
        source: &Held,
        y: usize,
        places: impl Iterator<Item = usize>,
        out: &mut [u8],
    ) {
        let Some((first, weights)) = self.few_down[y] else {
            return self.write_any(source, y, places, out);
        };
        let rows = [source.row(first), source.row(first + 1), source.row(first + 2)];
        let across = self.across.as_chunks::<FEW>().0;
        for x in places {
            out[x] = mean((0..FEW).map(|k| (rows[k], weights[k])), &across[x]);
        }
    }

    /// Inlined, this would take registers from the usual case.
    #[inline(never)]
    fn write_any(
        &self,
        source: &Held,
        y: usize,
        places: impl Iterator<Item = usize>,
        out: &mut [u8],
    ) {
        let down = self.rows.of(y).iter().map(|tap| (source.row(tap.index), tap.weight));
        for x in places {
            out[x] = mean(down.clone(), &self.across[x * self.count..][..self.count]);
        }
    }
}

/// `down` gives each source row with its weight.
#[inline(always)]
fn mean<'a>(down: impl Iterator<Item = (&'a [u8], f32)>, across: &[Tap<f32>]) -> u8 {
    // Unlike adding 0.0, adding -0.0 can be left out by the compiler.
    let mut total = -0.0;
    for (row, weight) in down {
        let mut sum = -0.0;
        for tap in across {
            sum += FLOATS[usize::from(row[tap.index])] * tap.weight;
        }
        total += sum * weight;
    }
    portable::to_byte(total)
}
