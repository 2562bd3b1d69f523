//! Running a checked call: its frames, shared out among threads, until they end or it is to pause.

use std::thread;

use super::outcome::Outcome;
use super::plan::{Plan, Plans};
use super::plan_key::PlanKey;
use super::shape::FrameShape;
use super::step::Step;
use crate::error::{Result, check_room};
use crate::frame::{Array, ArrayMut, Batch, Layout};
use crate::simd::Backend;

/// What a thread takes on at a time, in bytes read and written. Less would not repay its start.
const SHARE_BYTES: usize = 512 << 10;
/// The address space that starting a thread can take: its stack, and a heap of its own in glibc.
const THREAD_ROOM: usize = 130 << 20;

/// How a call is to be run.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub backend: Backend,
    pub plans: &'a Plans,
    pub threads: usize,
    /// For each of [`super::Call::choices`], what was drawn for each frame.
    pub draws: &'a [Vec<u16>],
}

/// The first frame that is still to do.
#[derive(Clone, Copy, Default)]
pub struct Place {
    batch: usize,
    frame: usize,
}

pub enum Progress {
    Done,
    Paused(Place),
    /// Nothing was written, because that could have changed input that is yet to be read.
    Overlapping,
}

pub struct Run<'a> {
    pub steps: &'a [Step],
    pub outcome: &'a Outcome,
    pub settings: Settings<'a>,
    pub in_place: bool,
    pub pause: &'a (dyn Fn() -> bool + Sync),
}

impl Run<'_> {
    pub fn fill(&self, inputs: [&Array; 2], out: &mut ArrayMut, from: Place) -> Result<Progress> {
        let Some([input, output]) = self.outcome.frames else {
            return self.fill_elements(inputs, out, from);
        };
        let mut batch = Batch::new(inputs, input.layout, out, output.layout);
        let by_plane = split_planes(self.steps, &mut batch);
        self.fill_batch(&mut batch, input, by_plane, from)
    }

    fn fill_elements(
        &self,
        inputs: [&Array; 2],
        out: &mut ArrayMut,
        from: Place,
    ) -> Result<Progress> {
        let mut place = from;
        for mut batch in Batch::of_elements(inputs, out, from.batch) {
            if place.batch > from.batch && (self.pause)() {
                return Ok(Progress::Paused(place));
            }
            let input = FrameShape::in_memory(&batch.geometries()[0], Layout::Hwc);
            match self.fill_batch(&mut batch, input, false, place)? {
                Progress::Done => place = Place { batch: place.batch + 1, frame: 0 },
                paused => return Ok(paused),
            }
        }
        Ok(Progress::Done)
    }

    fn fill_batch(
        &self,
        batch: &mut Batch,
        input: FrameShape,
        by_plane: bool,
        from: Place,
    ) -> Result<Progress> {
        let Self { steps, settings, in_place, pause, .. } = *self;
        let (backend, geometries) = (settings.backend, *batch.geometries());
        let key = &PlanKey { backend, input, geometries, by_plane, in_place };
        let bytes =
            |operand: usize| FrameShape::in_memory(&geometries[operand], Layout::Hwc).bytes();
        let share = SHARE_BYTES.div_ceil(bytes(0) + self.outcome.bytes_between + bytes(2));
        batch.skip(from.frame);
        let work = || {
            let mut plan = settings.plans.take(steps, key)?;
            batch.drain(share, pause, |index, inputs, out| {
                plan.run(inputs, index, settings.draws, out)
            });
            settings.plans.keep(plan);
            Result::Ok(())
        };
        match self.thread_count(batch, key, share) {
            1 => work()?,
            // Threads that end with the call leave no pool behind to hang a forked child.
            count => thread::scope(|scope| {
                for _ in 1..count {
                    if thread::Builder::new().spawn_scoped(scope, work).is_err() {
                        break; // Those that did start finish the batch.
                    }
                }
                work()
            })?,
        }
        Ok(match batch.remaining() {
            0 => Progress::Done,
            frames => Progress::Paused(Place { frame: batch.len() - frames, ..from }),
        })
    }

    #[inline(always)]
    fn thread_count(&self, batch: &Batch, key: &PlanKey, share: usize) -> usize {
        // A row is borrowed with all that lies between its pixels. In place, that could be part of
        // a frame that another thread is writing.
        if self.settings.threads <= 1 || self.in_place && !batch.has_outputs_apart() {
            return 1;
        }
        let mut count = self.settings.threads.min(batch.remaining().div_ceil(share)).max(1);
        // Each thread checks for its own plan's room, but cannot know what the others will take.
        let room = Plan::room(self.steps, key).saturating_add(THREAD_ROOM);
        while count > 1 && check_room(room.saturating_mul(count), "threads").is_err() {
            count /= 2;
        }
        count
    }
}

/// Planes that stay planes need not be interleaved on the way. If so, this makes each a frame.
#[inline(always)]
pub fn split_planes(steps: &[Step], batch: &mut Batch) -> bool {
    let by_plane =
        batch.geometries().iter().all(|frame| frame.has_planes() && !frame.has_packed_rows())
            && steps.iter().all(Step::treats_channels_apart);
    if by_plane {
        batch.split_channels();
    }
    by_plane
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::{Axis, Dtype};
    use crate::pipeline::{Call, Lines};

    /// The result, and the number of pauses on the way.
    fn run(call: &Call, inputs: &[Array], threads: usize, pause: bool) -> (Vec<u8>, usize) {
        let (shape, dtype) = (call.output_shape(), call.output_dtype());
        let mut bytes = vec![0; shape.iter().product::<usize>() * dtype.bytes()];
        let draws = &[(0..call.frame_count()).map(|frame| frame as u16 % 61).collect()];
        let settings =
            Settings { backend: Backend::Portable, plans: &Plans::new(), threads, draws };
        let (mut place, mut pauses) = (Place::default(), 0);
        while let Progress::Paused(next) = call
            .resume(inputs, ArrayMut::packed(&mut bytes, shape, dtype), settings, place, &|| pause)
            .unwrap()
        {
            (place, pauses) = (next, pauses + 1);
        }
        (bytes, pauses)
    }

    #[test]
    fn a_call_goes_on_where_it_paused() {
        let memory: Vec<u8> = (0..2 << 20).map(|i| (i % 251) as u8).collect();
        let view = |axes: &[(usize, isize)]| {
            let axes: Vec<_> = axes.iter().map(|&(len, stride)| Axis { len, stride }).collect();
            [Array::strided(&memory, 0, &axes, Dtype::U8)]
        };
        let frames = view(&[(5, 400_000), (60, 6400), (80, 80), (80, 1)]);
        // Two pieces of a long row, and in each of them many frames.
        let elements = view(&[(40, 50_000), (9, 5000), (2400, 2)]);
        let lines = [Step::NoiseLines { kind: Lines::Vertical, width: 3, color: [9; 3] }];
        for (call, inputs) in [
            (Call::new(&lines, &frames, Some(Layout::Hw)).unwrap(), &frames),
            (Call::elementwise(&Step::ToFloat(None), &elements).unwrap(), &elements),
        ] {
            let (wanted, pauses) = run(&call, inputs, 1, false);
            assert_eq!(pauses, 0);
            for threads in [1, 2] {
                let (bytes, pauses) = run(&call, inputs, threads, true);
                assert!(bytes == wanted && pauses > 1);
            }
        }
    }
}
