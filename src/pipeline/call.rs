//! One use of some steps on some arrays: checked first, then run.

use std::ops::Range;
use std::thread;

use super::outcome::Outcome;
use super::plan::Plans;
use super::shape::{FrameShape, check_dtype};
use super::situation::Situation;
use super::step::Step;
use super::{lines, lines_of};
use crate::error::{Result, refuse, repeated, tuple};
use crate::frame::{Array, ArrayMut, Batch, Dtype, Layout, Overlap};
use crate::simd::Backend;

/// What a thread takes on at a time, in bytes read and written. Less would not repay its start.
const SHARE_BYTES: usize = 512 << 10;
/// Outputs that are best written past the cache. Smaller ones stay in it. Larger ones get fresh
/// pages from the system, which has just zeroed them through the cache.
const UNCACHED_BYTES: Range<usize> = 14 << 20..32 << 20;

/// How a call is to be run.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub backend: Backend,
    pub plans: &'a Plans,
    pub threads: usize,
    /// For each of [`Call::line_choices`], the start of that line in each frame.
    pub line_starts: &'a [Vec<u16>],
}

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

    /// For each noise line, how many places it can start at. Lines that are drawn together,
    /// frame by frame, share a group.
    #[inline(always)]
    pub fn line_choices(&self) -> Vec<Vec<usize>> {
        let has_lines = self.steps.iter().any(|step| matches!(step, Step::NoiseLines { .. }));
        if has_lines { self.grouped_line_choices() } else { Vec::new() }
    }

    fn grouped_line_choices(&self) -> Vec<Vec<usize>> {
        let mut groups: Vec<Vec<usize>> = Vec::new();
        let mut previous = None;
        for line in lines_of(self.steps) {
            let input = self.result.frames.expect("lines are drawn on frames")[0];
            let shape = self.steps[..line.step]
                .iter()
                .try_fold(input, FrameShape::after)
                .expect("checked in `new`");
            if previous.replace((line.step, line.input)) != Some((line.step, line.input)) {
                groups.push(Vec::new());
            }
            groups.last_mut().expect("pushed above").push(lines::choices(
                &shape,
                line.vertical,
                line.width,
            ));
        }
        groups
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

    /// Writes the result to `out`, which may overlap the inputs.
    #[inline(always)]
    pub fn run(&self, mut out: ArrayMut, settings: Settings) -> Result<()> {
        self.check_output(&out)?;
        if out.as_array().is_empty() {
            return Ok(());
        }
        let same_layout = || self.result.frames.is_none_or(|[from, to]| from.layout == to.layout);
        match Overlap::between(self.inputs, &out) {
            Overlap::None => self.run_batches(&mut out, false, settings),
            Overlap::InPlace if same_layout() && self.steps.iter().all(Step::keeps_places) => {
                self.run_batches(&mut out, true, settings)
            }
            Overlap::InPlace | Overlap::Other => return self.run_aside(out, settings),
        }
        Ok(())
    }

    /// Finishes reading before `out` is touched.
    #[cold]
    fn run_aside(&self, mut out: ArrayMut, settings: Settings) -> Result<()> {
        let what = "a copy of out, which overlaps the input";
        let mut aside = repeated(0, self.output_bytes(), what)?;
        self.run_batches(
            &mut ArrayMut::packed(&mut aside, &self.result.shape, self.result.dtype),
            false,
            settings,
        );
        let result = [Array::packed(&aside, &self.result.shape, self.result.dtype)];
        let copy = Call {
            steps: &[],
            inputs: &result,
            result: Outcome { frames: None, ..self.result.clone() },
        };
        copy.run_batches(&mut out, false, settings);
        Ok(())
    }

    fn run_batches(&self, out: &mut ArrayMut, in_place: bool, settings: Settings) {
        let (inputs, backend) =
            ([&self.inputs[0], &self.inputs[self.inputs.len() - 1]], settings.backend);
        let uncached = UNCACHED_BYTES.contains(&self.output_bytes());
        let Some([input, output]) = self.result.frames else {
            return Batch::for_elements(inputs, out, |batch| {
                let geometries = *batch.geometries();
                let input = FrameShape::in_memory(&geometries[0], Layout::Hwc);
                self.run_batch(
                    batch,
                    &Situation { backend, input, geometries, by_plane: false, in_place, uncached },
                    settings,
                );
            });
        };
        let mut batch = Batch::new(inputs, input.layout, out, output.layout);
        // Planes that stay planes need not be interleaved on the way.
        let by_plane =
            batch.geometries().iter().all(|frame| frame.has_planes() && !frame.has_packed_rows())
                && self.steps.iter().all(Step::treats_channels_alike);
        if by_plane {
            batch.split_channels();
        }
        let geometries = *batch.geometries();
        self.run_batch(
            &batch,
            &Situation { backend, input, geometries, by_plane, in_place, uncached },
            settings,
        );
    }

    fn run_batch(&self, batch: &Batch, situation: &Situation, settings: Settings) {
        let work = |share| {
            settings.plans.lend(self.steps, situation, |plan| {
                batch.drain(share, |frame, inputs, out| {
                    plan.run(inputs, &|line| usize::from(settings.line_starts[line][frame]), out);
                });
            });
        };
        if settings.threads <= 1 {
            return work(batch.len());
        }
        let frame_bytes =
            situation.geometries.map(|frame| FrameShape::in_memory(&frame, Layout::Hwc).bytes());
        let share = SHARE_BYTES.div_ceil(frame_bytes[0] + frame_bytes[2]);
        // Threads that end with the call leave no pool behind to hang a forked child.
        thread::scope(|scope| {
            for _ in 1..settings.threads.min(batch.len().div_ceil(share)) {
                if thread::Builder::new().spawn_scoped(scope, || work(share)).is_err() {
                    break; // Those that did start finish the batch.
                }
            }
            work(share);
        });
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
