//! Long calls in turns, so that Python handles Ctrl-C between them, when no array is lent.

use std::ops::Range;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// Long beside the 5 ms that getting the GIL back can take, and short for a person.
const TURN: Duration = Duration::from_millis(100);

/// The numbers of the items that are still to do, for as long as the turn lasts: one at least.
pub struct Turn {
    items: Range<usize>,
    end: Option<Instant>,
}

impl Iterator for Turn {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let now = Instant::now();
        if now < *self.end.get_or_insert(now + TURN) { self.items.next() } else { None }
    }
}

/// Calls `work` until it has taken the numbers `0..count` from its turns, or a signal's handler
/// raises. `work` lends its arrays afresh each time, since the handler may have changed them.
pub fn in_turns(
    py: Python,
    count: usize,
    mut work: impl FnMut(&mut Turn) -> PyResult<()>,
) -> PyResult<()> {
    let mut turn = Turn { items: 0..count, end: None };
    while !turn.items.is_empty() {
        if turn.end.take().is_some() {
            py.check_signals()?;
        }
        work(&mut turn)?;
    }
    Ok(())
}
