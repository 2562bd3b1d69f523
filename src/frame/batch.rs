//! The frames of one call: each input frame paired with its place in the output.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};

use smallvec::SmallVec;

use super::MAX_SIDE;
use super::array::{Array, ArrayMut, Axis, are_apart, extent};
use super::layout::Layout;
use super::view::{Frame, FrameMut, Geometry};

/// The places of the two inputs and the output in a batch's tables.
const OPERANDS: usize = 3;
const OUT: usize = 2;
/// The most in a frame that we cut ourselves. A call can pause only between frames.
const MOST_ELEMENTS: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    None,
    /// Where the output overlaps an input, it is that input, pixel for pixel.
    InPlace,
    Other,
}

/// An axis that the inputs and the output share.
#[derive(Clone, Copy)]
struct SharedAxis {
    len: usize,
    strides: [isize; OPERANDS],
}

impl SharedAxis {
    const SINGLE: Self = Self { len: 1, strides: [0; OPERANDS] };

    fn of(axes: [Axis; OPERANDS]) -> Self {
        assert!(axes.iter().all(|axis| axis.len == axes[0].len));
        Self { len: axes[0].len, strides: axes.map(|axis| axis.stride) }
    }

    fn for_operand(self, operand: usize) -> Axis {
        normal(Axis { len: self.len, stride: self.strides[operand] })
    }
}

fn normal(axis: Axis) -> Axis {
    if axis.len == 1 { Axis::SINGLE } else { axis }
}

pub struct Batch<'a> {
    // Every frame that `axes` reach from `origins` lies in the arrays that the batch was made from.
    origins: [*const u8; OPERANDS],
    geometries: [Geometry; OPERANDS],
    axes: SmallVec<[SharedAxis; 3]>,
    /// How many frames have been handed out.
    claimed: AtomicUsize,
    arrays: PhantomData<&'a mut [u8]>,
}

// SAFETY: inputs are only read, and `drain` hands each output frame to one thread.
unsafe impl Sync for Batch<'_> {}

impl<'a> Batch<'a> {
    /// Panics if an array is empty, or if the arrays' leading axes differ.
    #[inline(always)]
    pub fn new(inputs: [&'a Array; 2], from: Layout, out: &'a mut ArrayMut, to: Layout) -> Self {
        #[inline(always)]
        fn split<'a>(array: &'a Array, frame: Layout) -> (&'a [Axis], Geometry) {
            assert!(!array.is_empty());
            let (batch, rows, columns, channels) = frame.split(&array.axes).expect("too few axes");
            let (rows, columns) = (normal(rows), normal(columns));
            let channels = channels.map_or(Axis::SINGLE, normal);
            (batch, Geometry { rows, columns, channels, dtype: array.dtype })
        }
        let (a, b, o) = (split(inputs[0], from), split(inputs[1], from), split(&out.0, to));
        assert!(a.0.len() == b.0.len() && a.0.len() == o.0.len());
        let mut batch = Self {
            origins: [inputs[0].origin, inputs[1].origin, out.0.origin],
            geometries: [a.1, b.1, o.1],
            axes: SmallVec::new(),
            claimed: AtomicUsize::new(0),
            arrays: PhantomData,
        };
        for i in 0..a.0.len() {
            batch.axes.push(SharedAxis::of([a.0[i], b.0[i], o.0[i]]));
        }
        batch
    }

    /// Cuts arrays of any shape into batches, for work on each element alone, and gives those
    /// after the first `skipped`. The output may have one more axis, which becomes its channels.
    #[inline(always)]
    pub fn of_elements(
        inputs: [&'a Array; 2],
        out: &'a mut ArrayMut,
        skipped: usize,
    ) -> impl Iterator<Item = Self> {
        let arrays = [inputs[0], inputs[1], &out.0];
        assert!(arrays.iter().all(|array| !array.is_empty()));
        let shared = inputs[0].axes.len();
        assert!(inputs[1].axes.len() == shared && out.0.axes.len() <= shared + 1);
        let mut axes = merged((0..shared).map(|i| SharedAxis::of(arrays.map(|a| a.axes[i]))));
        let added = out.0.axes.get(shared).copied();
        let mut pop_if = |fits: &dyn Fn(&[SharedAxis]) -> bool| {
            if !axes.is_empty() && fits(&axes) {
                axes.remove(axes.len() - 1)
            } else {
                SharedAxis::SINGLE
            }
        };
        let last = |axes: &[SharedAxis]| axes[axes.len() - 1].len;
        let channels = pop_if(&|axes| added.is_none() && axes.len() > 1 && last(axes) <= 4);
        let columns = pop_if(&|_| true);
        // A plan's buffers grow with its rows, and so do its tables where a row is not packed.
        let longest = if columns.strides[..OUT] == [1; 2] { 1 << 18 } else { 1 << 11 };
        let most_rows = MAX_SIDE.min(MOST_ELEMENTS / columns.len.min(longest));
        let rows = pop_if(&|axes| last(axes) <= most_rows);
        let arrays = arrays.map(|array| (array.origin, array.dtype));
        (0..columns.len).step_by(longest).skip(skipped).map(move |start| {
            let mut piece = columns;
            piece.len = longest.min(columns.len - start);
            let mut geometries = [0, 1, OUT].map(|operand| Geometry {
                rows: rows.for_operand(operand),
                columns: piece.for_operand(operand),
                channels: channels.for_operand(operand),
                dtype: arrays[operand].1,
            });
            geometries[OUT].channels = added.map_or(geometries[OUT].channels, normal);
            let origins = [0, 1, OUT].map(|operand| {
                arrays[operand].0.wrapping_offset(start as isize * columns.strides[operand])
            });
            let (axes, claimed) = (axes.clone(), AtomicUsize::new(0));
            Self { origins, geometries, axes, claimed, arrays: PhantomData }
        })
    }

    /// Makes each channel a frame of its own.
    pub fn split_channels(&mut self) {
        self.axes.push(SharedAxis::of(self.geometries.map(|geometry| geometry.channels)));
        self.geometries.iter_mut().for_each(|geometry| geometry.channels = Axis::SINGLE);
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// Those of the two inputs, then that of the output.
    pub fn geometries(&self) -> &[Geometry; OPERANDS] {
        &self.geometries
    }

    /// Whether each frame of the output lies in a stretch of memory that no other enters.
    pub fn has_outputs_apart(&self) -> bool {
        let Geometry { rows, columns, channels, dtype } = self.geometries[OUT];
        let axes: Vec<_> = self.axes.iter().map(|axis| axis.for_operand(OUT)).collect();
        are_apart(&axes, extent(&[rows, columns, channels], dtype).len())
    }

    /// Leaves out the first frames.
    pub fn skip(&mut self, frames: usize) {
        *self.claimed.get_mut() = frames.min(self.len());
    }

    /// How many frames have been neither skipped nor visited. They are the last ones.
    pub fn remaining(&self) -> usize {
        self.len().saturating_sub(self.claimed.load(Ordering::Relaxed))
    }

    /// Visits frames that no other call has visited, `share` at a time, until none are left or
    /// `pause`, which is asked between shares, says so.
    #[inline(always)]
    pub fn drain(
        &self,
        share: usize,
        pause: impl Fn() -> bool,
        mut visit: impl FnMut(usize, [Frame; 2], FrameMut),
    ) {
        let len = self.len();
        while self.claimed.load(Ordering::Relaxed) < len {
            let first = self.claimed.fetch_add(share, Ordering::Relaxed);
            for index in first..len.min(first + share) {
                let origins = self.origins_of(index);
                let input = |i: usize| Frame { origin: origins[i], geometry: &self.geometries[i] };
                let out =
                    FrameMut { origin: origins[OUT].cast_mut(), geometry: &self.geometries[OUT] };
                visit(index, [input(0), input(1)], out);
            }
            if first + share >= len || pause() {
                break;
            }
        }
    }

    fn origins_of(&self, mut index: usize) -> [*const u8; OPERANDS] {
        let mut origins = self.origins;
        for axis in self.axes.iter().rev() {
            for (origin, stride) in origins.iter_mut().zip(axis.strides) {
                *origin = origin.wrapping_offset((index % axis.len) as isize * stride);
            }
            index /= axis.len;
        }
        origins
    }
}

impl Overlap {
    /// Errs toward overlap where arrays interleave on any axis but their first.
    #[inline(always)]
    pub fn between(inputs: &[Array], out: &ArrayMut) -> Self {
        let written = out.0.addresses();
        let mut overlap = Self::None;
        for input in inputs {
            let read = input.addresses();
            if read.start < written.end
                && written.start < read.end
                && !input.alternates_with(&out.0)
            {
                if (input.origin, &input.axes, input.dtype)
                    != (out.0.origin, &out.0.axes, out.0.dtype)
                {
                    return Self::Other;
                }
                overlap = Self::InPlace;
            }
        }
        overlap
    }
}

/// Drops axes of length 1, and joins neighbours that step evenly in every array.
fn merged(axes: impl Iterator<Item = SharedAxis>) -> SmallVec<[SharedAxis; 3]> {
    let mut merged = SmallVec::<[SharedAxis; 3]>::new();
    for axis in axes.filter(|axis| axis.len > 1) {
        match merged.last_mut() {
            Some(outer)
                if outer.strides == axis.strides.map(|stride| stride * axis.len as isize) =>
            {
                *outer = SharedAxis { len: outer.len * axis.len, ..axis };
            }
            _ => merged.push(axis),
        }
    }
    merged
}
