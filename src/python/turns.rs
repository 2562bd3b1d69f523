//! Long calls in turns, so that Python handles Ctrl-C between them, when no array is lent.

use std::ops::Range;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// Long beside the 5 ms that getting the GIL back can take, and short for a person.
const TURN: Duration = Duration::from_millis(200);

/// Times one turn, from when it is first asked. Most calls end before they ask.
#[derive(Default)]
pub struct Clock(OnceLock<Instant>);

impl Clock {
    pub fn is_up(&self) -> bool {
        let now = Instant::now();
        now >= *self.0.get_or_init(|| now + TURN)
    }
}

/// The numbers of the items that are still to do, for as long as the turn lasts: one at least.
pub struct Turn {
    items: Range<usize>,
    clock: Clock,
}

impl Iterator for Turn {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        if self.clock.is_up() { None } else { self.items.next() }
    }
}

/// Calls `work` until it has taken the numbers `0..count` from its turns, or a signal's handler
/// raises. `work` lends its arrays afresh each time, since the handler may have changed them.
pub fn in_turns(
    py: Python,
    count: usize,
    mut work: impl FnMut(&mut Turn) -> PyResult<()>,
) -> PyResult<()> {
    let mut turn = Turn { items: 0..count, clock: Clock::default() };
    while !turn.items.is_empty() {
        if turn.clock.0.take().is_some() {
            py.check_signals()?;
        }
        work(&mut turn)?;
    }
    Ok(())
}
