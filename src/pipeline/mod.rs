//! Steps, and running them fused. The functions, too, are pipelines: of one step.

mod border;
mod call;
mod draws;
mod frame_runner;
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
mod window;

pub use border::Border;
pub use call::Call;
pub use frame_runner::FrameRunner;
pub use outcome::Outcome;
pub use plan::Plans;
pub use run::{Place, Progress, Settings};
pub use shape::FrameShape;
pub use step::{Effect, Lines, Step};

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
    if steps.iter().any(|step| matches!(step, Step::ToFloat(_))) {
        shape::check_dtype(next, Dtype::F32)?;
    }
    Ok(())
}
