//! Plans, and keeping them from one call to the next.

use std::sync::Mutex;

use super::plan_key::PlanKey;
use super::planner::Planner;
use super::region::Region;
use super::shape::FrameShape;
use super::sink::Sink;
use super::stage::Context;
use super::step::Step;
use crate::error::{Result, check_room};
use crate::frame::{Frame, FrameMut};

/// For each byte along a row and each row of a column, at each step. Most plans take a tenth.
const ROOM_PER_VALUE: usize = 256;
const ROOM_FOR_STRIPS: usize = 256 << 10;

/// Stages with their tables and working memory. One thread uses it at a time.
pub struct Plan {
    steps: Vec<Step>,
    key: PlanKey,
    sink: Sink,
    frames_done: u64,
    /// The bytes of one row at each step, which a plan's tables and buffers grow with.
    weight: usize,
    /// It has not been kept before.
    is_new: bool,
}

impl Plan {
    /// The steps must be known to accept the input's shape.
    #[cold]
    fn new(steps: &[Step], key: &PlanKey) -> Result<Box<Self>> {
        // One request stands for the many small ones, any of which would abort if it failed.
        check_room(Self::room(steps, key), "the tables and buffers for frames of this size")?;
        let shapes: Vec<_> = key.input.through(steps).collect();
        let planner = Planner::new(key, steps, &shapes);
        let stage = planner.stage(steps.len(), 0, Region::whole(&shapes[steps.len()]));
        let sink = Sink::new(stage, key, planner.final_conversion());
        let weight =
            (0..shapes.len()).map(|done| shapes[done].width * planner.pixel_bytes(done)).sum();
        Ok(Box::new(Self {
            steps: steps.to_vec(),
            key: *key,
            sink,
            frames_done: 0,
            weight,
            is_new: true,
        }))
    }

    /// More than the bytes that such a plan takes while it is made and run.
    pub fn room(steps: &[Step], key: &PlanKey) -> usize {
        let inputs = 1 + usize::from(steps.contains(&Step::MaxPool));
        let sides = |frame: FrameShape| frame.width * frame.pixel_bytes() + frame.height;
        let sides: usize = key.input.through(steps).map(sides).sum();
        (inputs * sides).saturating_mul(ROOM_PER_VALUE).saturating_add(ROOM_FOR_STRIPS)
    }

    /// Makes frame `index` of a batch, in which planes count as frames if they come one at a time.
    #[inline(always)]
    pub fn run(&mut self, inputs: [Frame; 2], index: usize, draws: &[Vec<u16>], out: FrameMut) {
        self.frames_done += 1;
        let planes = self.key.input.channels;
        let (frame, plane) =
            if self.key.by_plane { (index / planes, Some(index % planes)) } else { (index, None) };
        self.sink.fill(&Context { inputs, serial: self.frames_done, draws, frame, plane }, out);
    }
}

/// Plans not in use, the most recent last.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "a plan is taken out and put back on every call")]
pub struct Plans(Mutex<Vec<Box<Plan>>>);

impl Plans {
    const KEPT: usize = 32;
    /// Some 20 MB of plans. The two newest are kept whatever they weigh: one call needs both
    /// if it cuts a long row into pieces, of which the last is shorter.
    const KEPT_WEIGHT: usize = 256 << 10;

    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// A fitting plan, made now if none is free.
    ///
    /// It never waits for the lock: in a forked child, the thread that held it may be gone.
    #[inline(always)]
    pub(super) fn take(&self, steps: &[Step], key: &PlanKey) -> Result<Box<Plan>> {
        let kept = self.0.try_lock().ok().and_then(|mut plans| {
            let found = plans.iter().rposition(|plan| plan.steps == steps && plan.key == *key)?;
            Some(plans.remove(found))
        });
        kept.map_or_else(|| Plan::new(steps, key), Ok)
    }

    #[inline(always)]
    pub(super) fn keep(&self, mut plan: Box<Plan>) {
        let is_new = std::mem::take(&mut plan.is_new);
        if let Ok(mut plans) = self.0.try_lock() {
            plans.push(plan);
            let weight = |plans: &[Box<Plan>]| plans.iter().map(|plan| plan.weight).sum::<usize>();
            while plans.len() > Self::KEPT
                || is_new && plans.len() > 2 && weight(&plans) > Self::KEPT_WEIGHT
            {
                plans.remove(0);
            }
        }
    }
}
