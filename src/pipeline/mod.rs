//! Steps, and running them fused. The functions, too, are pipelines: of one step.

mod call;
mod lines;
mod outcome;
mod plan;
mod plan_key;
mod planner;
mod region;
mod run;
mod shape;
mod sink;
mod stage;
mod step;

pub use call::Call;
pub use outcome::Outcome;
pub use plan::Plans;
pub use run::{Place, Progress, Settings};
pub use shape::FrameShape;
pub use step::{Lines, Step};

use crate::error::{Result, refuse};
use crate::frame::Dtype;

/// The most steps in a pipeline. Planning and running recurse once for each.
pub const MAX_STEPS: usize = 64;

/// Refuses a step that could not follow `steps` on any input.
pub fn check_next(steps: &[Step], next: &Step) -> Result<()> {
    if steps.len() >= MAX_STEPS {
        refuse!(Value, "a pipeline has at most {MAX_STEPS} steps");
    }
    if *next == Step::MaxPool && steps.contains(next) {
        refuse!(Value, "this pipeline already has max_pool(), and can have only one");
    }
    shape::check_dtype(next, if steps.contains(&Step::ToFloat) { Dtype::F32 } else { Dtype::U8 })
}

/// One noise line that a pipeline paints on each frame.
struct LineSlot {
    step: usize,
    /// Which frame it goes on, if it comes before `max_pool`; else 0.
    input: usize,
    vertical: bool,
    width: usize,
}

/// Every line, in the order in which calling the functions one by one would draw them.
fn lines_of(steps: &[Step]) -> impl Iterator<Item = LineSlot> {
    let noise = steps.iter().enumerate().filter_map(|(at, step)| match *step {
        Step::NoiseLines { kind, width, .. } => Some((at, kind.directions(), width)),
        _ => None,
    });
    noise.flat_map(|(step, directions, width)| {
        let inputs = 1 + usize::from(steps[step..].contains(&Step::MaxPool));
        (0..inputs).flat_map(move |input| {
            let drawn = [true, false].into_iter().zip(directions).filter(|&(_, drawn)| drawn);
            drawn.map(move |(vertical, _)| LineSlot { step, input, vertical, width })
        })
    })
}
