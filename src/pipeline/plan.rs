//! Plans, and keeping them from one call to the next.

use std::sync::Mutex;

use super::planner::Planner;
use super::region::Region;
use super::sink::Sink;
use super::situation::Situation;
use super::stage::Context;
use super::step::Step;
use crate::frame::{Frame, FrameMut};

/// Stages with their tables and working memory. One thread uses it at a time.
pub struct Plan {
    steps: Vec<Step>,
    situation: Situation,
    sink: Sink,
    frames_done: u64,
    /// The bytes of one row at each step, which a plan's tables and buffers grow with.
    weight: usize,
}

impl Plan {
    /// The steps must be known to accept the input's shape.
    fn new(steps: &[Step], situation: &Situation) -> Self {
        let Situation { backend, input, ref geometries, by_plane, .. } = *situation;
        let mut shapes = vec![input];
        for (i, step) in steps.iter().enumerate() {
            shapes.push(shapes[i].after(step).expect("the call checked its shapes"));
        }
        let planner =
            Planner { backend, steps, shapes: &shapes, inputs: &geometries[..2], by_plane };
        let stage = planner.stage(steps.len(), 0, Region::whole(&shapes[steps.len()]));
        let sink = Sink::new(stage, situation, steps.contains(&Step::ToFloat));
        let weight =
            (0..shapes.len()).map(|done| shapes[done].width * planner.pixel_bytes(done)).sum();
        Self { steps: steps.to_vec(), situation: *situation, sink, frames_done: 0, weight }
    }

    #[inline(always)]
    pub fn run(&mut self, inputs: [Frame; 2], line_start: &dyn Fn(usize) -> usize, out: FrameMut) {
        self.frames_done += 1;
        self.sink.fill(&Context { inputs, serial: self.frames_done, line_start }, out);
    }
}

/// Plans not in use, the most recent last.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "a plan is taken out and put back on every call")]
pub struct Plans(Mutex<Vec<Box<Plan>>>);

impl Plans {
    const KEPT: usize = 32;
    /// Some 20 MB of plans. The newest is kept whatever it weighs.
    const KEPT_WEIGHT: usize = 256 << 10;

    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Lends `work` a fitting plan, made now if none is free.
    ///
    /// It never waits for the lock: in a forked child, the thread that held it may be gone.
    #[inline(always)]
    pub(super) fn lend(&self, steps: &[Step], situation: &Situation, work: impl FnOnce(&mut Plan)) {
        let kept = self.0.try_lock().ok().and_then(|mut plans| {
            let found = plans
                .iter()
                .rposition(|plan| plan.steps == steps && plan.situation == *situation)?;
            Some(plans.remove(found))
        });
        let is_new = kept.is_none();
        let mut plan = kept.unwrap_or_else(|| Box::new(Plan::new(steps, situation)));
        work(&mut plan);
        if let Ok(mut plans) = self.0.try_lock() {
            plans.push(plan);
            let weight = |plans: &[Box<Plan>]| plans.iter().map(|plan| plan.weight).sum::<usize>();
            while plans.len() > Self::KEPT
                || is_new && plans.len() > 1 && weight(&plans) > Self::KEPT_WEIGHT
            {
                plans.remove(0);
            }
        }
    }
}
