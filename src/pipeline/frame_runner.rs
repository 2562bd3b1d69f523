//! Running a batch whose frames come one at a time, as from a decoder.

use super::plan::Plan;
use super::plan_key::PlanKey;
use super::run::{Settings, split_planes};
use super::shape::FrameShape;
use super::step::Step;
use crate::error::Result;
use crate::frame::{Array, ArrayMut, Batch};

/// One thread's part in such a batch. It holds a plan until it is dropped.
pub struct FrameRunner<'a> {
    steps: &'a [Step],
    frames: [FrameShape; 2],
    settings: Settings<'a>,
    plan: Option<Box<Plan>>,
}

impl<'a> FrameRunner<'a> {
    /// The steps must take one input, and turn the first of `frames` into the second.
    pub fn new(steps: &'a [Step], frames: [FrameShape; 2], settings: Settings<'a>) -> Self {
        Self { steps, frames, settings, plan: None }
    }

    /// Writes the result for frame `index` of the batch. Both slices are C-contiguous.
    pub fn run(&mut self, index: usize, frame: &[u8], out: &mut [u8]) -> Result<()> {
        let Self { steps, frames: [from, to], settings, .. } = *self;
        let frame = Array::packed(frame, &from.with_batch(&[]), from.dtype);
        let mut out = ArrayMut::packed(out, &to.with_batch(&[]), to.dtype);
        let mut batch = Batch::new([&frame; 2], from.layout, &mut out, to.layout);
        let by_plane = split_planes(steps, &mut batch);
        let plan = match &mut self.plan {
            Some(plan) => plan,
            none => {
                let (backend, geometries) = (settings.backend, *batch.geometries());
                let key = PlanKey { backend, input: from, geometries, by_plane, in_place: false };
                none.insert(settings.plans.take(steps, &key)?)
            }
        };
        let parts = batch.len();
        batch.drain(
            parts,
            || false,
            |part, inputs, out| plan.run(inputs, index * parts + part, settings.draws, out),
        );
        Ok(())
    }
}

impl Drop for FrameRunner<'_> {
    fn drop(&mut self) {
        if let Some(plan) = self.plan.take() {
            self.settings.plans.keep(plan);
        }
    }
}
