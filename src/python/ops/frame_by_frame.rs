//! A Pipeline's call on a batch that is never in memory whole.

use pyo3::prelude::*;

use super::draws::draw;
use super::pipeline::Pipeline;
use crate::frame::{Array, Dtype, Layout, Shape};
use crate::pipeline::{Call, FrameRunner, FrameShape, Settings};
use crate::python::active_backend;
use crate::python::arguments::Optional;

pub struct FrameByFrame<'a> {
    pipeline: &'a Pipeline,
    /// A frame before and after the steps.
    frames: [FrameShape; 2],
    frame_count: usize,
    output_shape: Shape,
    choices: Vec<Vec<usize>>,
    draws: Vec<Vec<u16>>,
}

impl<'a> FrameByFrame<'a> {
    /// Raises what `pipeline` would on an array of this shape, dtype and layout.
    pub fn new(
        pipeline: &'a Pipeline,
        shape: &[usize],
        dtype: Dtype,
        layout: Layout,
    ) -> PyResult<Self> {
        let inputs = [Array::blank(shape, dtype)];
        let call = Call::new(&pipeline.steps, &inputs, Some(layout))?;
        Ok(Self {
            pipeline,
            frames: call.frame_shapes().expect("a layout was given"),
            frame_count: call.frame_count(),
            output_shape: call.output_shape().into(),
            choices: call.choices(),
            draws: Vec::new(),
        })
    }

    pub fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    pub fn output_dtype(&self) -> Dtype {
        self.frames[1].dtype
    }

    pub fn output_frame_bytes(&self) -> usize {
        self.frames[1].bytes()
    }

    /// Makes the whole batch's random draws. It must come before any frame is run.
    pub fn draw(&mut self, py: Python, rng: Optional) -> PyResult<()> {
        self.draws = draw(py, &self.choices, self.frame_count, rng)?;
        Ok(())
    }

    /// What one thread runs frames with. It does not need the GIL.
    pub fn worker(&self) -> FrameRunner<'_> {
        let Pipeline { steps, plans } = self.pipeline;
        let settings =
            Settings { backend: active_backend(), plans, threads: 1, draws: &self.draws };
        FrameRunner::new(steps, self.frames, settings)
    }
}
