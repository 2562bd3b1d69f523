//! A read for Python: its output, its pipeline, its threads, the GIL and Ctrl-C.

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use super::{Object, PlaneArray};
use crate::error::{Result, refuse, tuple};
use crate::frame::Dtype;
use crate::python::active_backend;
use crate::python::arguments::{self, Optional, integer_or};
use crate::python::array::{self, NdArray, Plain};
use crate::python::ops::frame_by_frame::FrameByFrame;
use crate::python::ops::pipeline::{MAX_THREADS, Pipeline};
use crate::store::{Contents, Frames, Reading, in_threads, zeros};

/// A longer read goes in parts, between which Python answers Ctrl-C.
const PART_BYTES: usize = 1 << 27;
/// A shorter one keeps the GIL: beside a busy thread, getting it back takes far longer.
const DETACH_BYTES: usize = 1 << 18;
/// What a thread must have to do, to repay its start.
const BYTES_PER_THREAD: usize = 1 << 18;

/// A pipeline, the frames' layout, and `rng`.
pub type Then<'py> = (Bound<'py, Pipeline>, Object<'py>, Option<Object<'py>>);

pub struct Request<'a> {
    pub array: &'a PlaneArray,
    pub frames: Frames,
    pub places: &'a [usize],
    pub shape: &'a [usize],
}

impl Request<'_> {
    pub fn serve<'py>(
        &self,
        py: Python<'py>,
        out: Optional<'_, 'py>,
        then: Option<Then<'py>>,
        threads: Optional,
    ) -> PyResult<Object<'py>> {
        let threads = integer_or(1, "threads", threads, 1..=MAX_THREADS)?;
        let mut job = None;
        if let Some((pipeline, layout, _)) = &then {
            let layout = arguments::layout(Some(layout))?.expect("one is given");
            job = Some(FrameByFrame::new(pipeline.get(), self.shape, self.frames.dtype, layout)?);
        }
        let (shape, dtype) = match &job {
            Some(job) => (job.output_shape(), job.output_dtype()),
            None => (self.shape, self.frames.dtype),
        };
        let given = out.map(|out| checked_output(out, shape, dtype)).transpose()?;
        let target = match &given {
            Some(given) if given.is_c_contiguous() => given.clone(),
            _ => array::empty(py, shape, dtype)?,
        };
        if let (Some(job), Some((.., rng))) = (&mut job, &then) {
            job.draw(py, rng.as_ref())?;
        }
        self.fill(&target, job.as_ref(), threads)?;
        if let Some(given) = given.filter(|given| !given.is(&target)) {
            assign(&given, &target)?;
        }
        Ok(out.map_or(target.into_any(), Bound::clone))
    }

    fn fill(&self, out: &NdArray, job: Option<&FrameByFrame>, threads: usize) -> PyResult<()> {
        let (py, pool, key, frames) =
            (out.py(), self.array.pool.get(), self.array.key, self.frames);
        let frame_bytes = (frames.planes() * pool.plane_size()).max(1);
        let (out_bytes, dtype) = job.map_or((frame_bytes, frames.dtype), |job| {
            (job.output_frame_bytes(), job.output_dtype())
        });
        let larger = frame_bytes.max(out_bytes);
        let per_part = (PART_BYTES / larger).max(1);
        for (part, places) in self.places.chunks(per_part).enumerate() {
            if part > 0 {
                py.check_signals()?;
            }
            let plan =
                |contents: &Contents| Reading::new(active_backend(), contents, key, frames, places);
            // A file's pages may be on the disk, so nothing of its read is done with the GIL.
            let planned = (!pool.is_mapped()).then(|| pool.with_contents(plan));
            let (first, bytes) = (part * per_part, places.len() * larger);
            let detach = planned.is_none() || bytes >= DETACH_BYTES;
            let threads = threads.min(bytes.div_ceil(BYTES_PER_THREAD));
            let work = |[]: [&[u8]; 0], [out]: [&mut [u8]; 1]| {
                let reading = planned.unwrap_or_else(|| pool.with_contents(plan))?;
                let Some(out) = out.get_mut(first * out_bytes..(first + places.len()) * out_bytes)
                else {
                    refuse!(Value, "out is too small for {} frames", self.places.len());
                };
                in_threads(threads, out, out_bytes, |at, out| match job {
                    None => reading.reader()?.read(at, out),
                    Some(job) => read_through(&reading, job, (first, at), out),
                })
            };
            let out = [Plain { name: "out", array: out, dtype }];
            if detach {
                array::lend_detached(py, [], out, work)
            } else {
                array::lend([], out, work)
            }??;
        }
        Ok(())
    }
}

/// Runs `job` on each frame from `at` on. `reading` starts at frame `first` of the whole batch.
fn read_through(
    reading: &Reading,
    job: &FrameByFrame,
    (first, at): (usize, usize),
    out: &mut [u8],
) -> Result<()> {
    let (mut reader, mut worker) = (reading.reader()?, job.worker());
    let mut frame = zeros(reading.frame_bytes())?;
    for (at, out) in (at..).zip(out.chunks_exact_mut(job.output_frame_bytes())) {
        reader.read(at, &mut frame)?;
        worker.run(first + at, &frame, out)?;
    }
    Ok(())
}

fn checked_output<'py>(out: &Object<'py>, shape: &[usize], dtype: Dtype) -> PyResult<NdArray<'py>> {
    let out = array::output(out)?;
    array::check_writable(&out, dtype)?;
    if out.shape() != shape {
        let (given, wanted) = (tuple(out.shape()), tuple(shape));
        refuse!(Value, "out has shape {given}, but the result has shape {wanted}");
    }
    Ok(out)
}

fn assign<'py>(out: &NdArray<'py>, result: &NdArray<'py>) -> PyResult<Object<'py>> {
    array::call(&out.getattr("__setitem__")?, (out.py().Ellipsis(), result))
}

/// Returns `out` with `result` in it, on the terms of any other read.
#[pyfunction]
pub fn copy_into<'py>(out: Object<'py>, result: &NdArray<'py>) -> PyResult<Object<'py>> {
    let wrong = || array::wrong_dtype("the result", &result.dtype(), &|_| true);
    let dtype = array::described(&result.dtype()).ok_or_else(wrong)?;
    assign(&checked_output(&out, result.shape(), dtype)?, result)?;
    Ok(out)
}
