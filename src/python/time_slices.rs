//! Long calls in time slices, so that Python handles Ctrl-C between them, when no array is lent.

use std::ops::Range;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// Long beside the 5 ms that getting the GIL back can take, and short for a person.
const SLICE: Duration = Duration::from_millis(200);

/// Times one slice, from when it is first asked. Most calls end before they ask.
#[derive(Default)]
pub struct Clock(OnceLock<Instant>);

impl Clock {
    pub fn is_up(&self) -> bool {
        let now = Instant::now();
        now >= *self.0.get_or_init(|| now + SLICE)
    }
}

/// The numbers of the items that are still to do, for as long as the slice lasts: one at least.
pub struct TimeSlice {
    items: Range<usize>,
    clock: Clock,
}

impl Iterator for TimeSlice {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        if self.clock.is_up() { None } else { self.items.next() }
    }
}

/// Calls `work` until it has taken the numbers `0..count` from its slices, or a signal's handler
/// raises. `work` lends its arrays afresh each time, since the handler may have changed them.
pub fn in_time_slices(
    py: Python,
    count: usize,
    mut work: impl FnMut(&mut TimeSlice) -> PyResult<()>,
) -> PyResult<()> {
    let mut slice = TimeSlice { items: 0..count, clock: Clock::default() };
    while !slice.items.is_empty() {
        if slice.clock.0.take().is_some() {
            py.check_signals()?;
        }
        work(&mut slice)?;
    }
    Ok(())
}
