//! One use of some steps on some arrays: checked first, then run.

use super::draws::grouped_choices;
use super::outcome::Outcome;
use super::run::{Place, Progress, Run, Settings};
use super::shape::{FrameShape, check_dtype};
use super::step::Step;
use crate::error::{Result, refuse, tuple};
use crate::frame::{Array, ArrayMut, Dtype, Layout, Overlap};

pub struct Call<'a> {
    steps: &'a [Step],
    inputs: &'a [Array<'a>],
    result: Outcome,
}

impl<'a> Call<'a> {
    /// Checks that `steps` accept `inputs`: two arrays if they pool, else one.
    #[inline(always)]
    pub fn new(steps: &'a [Step], inputs: &'a [Array<'a>], layout: Option<Layout>) -> Result<Self> {
        check_inputs(steps, inputs)?;
        let result = Outcome::of(steps, &inputs[0].shape(), layout, inputs[0].dtype())?;
        Ok(Self { steps, inputs, result })
    }

    /// For one step that works on each element alone, so that the axes mean nothing.
    #[inline(always)]
    pub fn elementwise(step: &'a Step, inputs: &'a [Array<'a>]) -> Result<Self> {
        let steps = std::slice::from_ref(step);
        check_inputs(steps, inputs)?;
        let result = Outcome::of_elements(steps, &inputs[0].shape(), inputs[0].dtype())?;
        Ok(Self { steps, inputs, result })
    }

    /// The copying of an array of any shape.
    pub fn copy(input: &'a [Array<'a>; 1]) -> Result<Self> {
        let result = Outcome::of_elements(&[], &input[0].shape(), input[0].dtype())?;
        Ok(Self { steps: &[], inputs: input, result })
    }

    pub fn output_shape(&self) -> &[usize] {
        &self.result.shape
    }

    pub fn output_dtype(&self) -> Dtype {
        self.result.dtype
    }

    /// The frames in the batch.
    pub fn frame_count(&self) -> usize {
        self.result.frames.map_or(1, |[frame, _]| {
            self.inputs[0].len() / (frame.height * frame.width * frame.channels)
        })
    }

    /// The bytes that go in and come out.
    pub fn bytes(&self) -> usize {
        let read = self.inputs.len() * self.inputs[0].dtype().bytes();
        self.inputs[0].len().saturating_mul(read).saturating_add(self.output_bytes())
    }

    fn output_bytes(&self) -> usize {
        self.result
            .shape
            .iter()
            .fold(self.result.dtype.bytes(), |bytes, &len| bytes.saturating_mul(len))
    }

    /// A frame before and after the steps; `None` if the array is not seen as frames.
    pub fn frame_shapes(&self) -> Option<[FrameShape; 2]> {
        self.result.frames
    }

    #[inline(always)]
    pub fn is_random(&self) -> bool {
        self.steps.iter().any(Step::is_random)
    }

    /// For each number that a frame needs drawn, how many there are to choose from. Those that
    /// are drawn together, frame by frame, share a group.
    #[inline(always)]
    pub fn choices(&self) -> Vec<Vec<usize>> {
        match self.result.frames {
            Some([input, _]) if self.is_random() => grouped_choices(self.steps, input),
            _ => Vec::new(),
        }
    }

    /// Checks that `out` can take the result.
    #[inline(always)]
    pub fn check_output(&self, out: &ArrayMut) -> Result<()> {
        let (out, dtype) = (out.as_array(), out.as_array().dtype());
        if dtype != self.result.dtype {
            refuse!(
                Type,
                "out has dtype {}, but the result is {}",
                dtype.name(),
                self.result.dtype.name()
            );
        }
        if !out.has_shape(&self.result.shape) {
            refuse!(
                Value,
                "out has shape {}, but the result has shape {}",
                tuple(&out.shape()),
                tuple(&self.result.shape)
            );
        }
        Ok(())
    }

    /// Writes the whole result to `out`, which must not overlap the inputs.
    #[inline(always)]
    pub fn run(&self, out: ArrayMut, settings: Settings) -> Result<()> {
        match self.resume(self.inputs, out, settings, Place::default(), &|| false)? {
            Progress::Done => Ok(()),
            _ => refuse!(Value, "out overlaps the input; it needs its own memory"),
        }
    }

    /// Writes the result for `inputs`, which must be like the call's own in shape and dtype, from
    /// a place on. `pause` is asked every so often.
    #[inline(always)]
    pub fn resume(
        &self,
        inputs: &[Array],
        mut out: ArrayMut,
        settings: Settings,
        from: Place,
        pause: &(dyn Fn() -> bool + Sync),
    ) -> Result<Progress> {
        let alike = |(a, b): (&Array, &Array)| a.dtype() == b.dtype() && a.has_shape(&b.shape());
        if inputs.len() != self.inputs.len() || !inputs.iter().zip(self.inputs).all(alike) {
            refuse!(Value, "frames changed its shape or dtype during the call");
        }
        self.check_output(&out)?;
        if out.as_array().is_empty() {
            return Ok(Progress::Done);
        }
        let same_layout = || self.result.frames.is_none_or(|[from, to]| from.layout == to.layout);
        let in_place = match Overlap::between(inputs, &out) {
            Overlap::None => false,
            Overlap::InPlace if same_layout() && self.steps.iter().all(Step::keeps_places) => true,
            Overlap::InPlace | Overlap::Other => return Ok(Progress::Overlapping),
        };
        let run = Run { steps: self.steps, outcome: &self.result, settings, in_place, pause };
        run.fill([&inputs[0], &inputs[inputs.len() - 1]], &mut out, from)
    }
}

#[inline(always)]
fn check_inputs(steps: &[Step], inputs: &[Array]) -> Result<()> {
    match (inputs, steps.iter().any(|step| matches!(step, Step::MaxPool))) {
        ([_], false) => Ok(()),
        ([a, b], true) => {
            check_dtype(&Step::MaxPool, b.dtype())?;
            if !b.has_shape(&a.shape()) {
                let (first, second) = (a.shape(), b.shape());
                refuse!(
                    Value,
                    "max_pool needs a and b of the same shape; a has {} and b has {}",
                    tuple(&first),
                    tuple(&second)
                );
            }
            Ok(())
        }
        (_, true) => refuse!(
            Type,
            "this pipeline has max_pool(), so it takes two frames; got {}",
            inputs.len()
        ),
        (_, false) => refuse!(
            Type,
            "this pipeline has no max_pool(), so it takes one array of frames; got {}",
            inputs.len()
        ),
    }
}
