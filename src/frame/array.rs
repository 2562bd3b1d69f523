//! Borrowed n-dimensional arrays, strided as NumPy's are.

use std::marker::PhantomData;
use std::ops::Range;

use smallvec::SmallVec;

use crate::error::{Result, refuse, tuple};

pub type Shape = SmallVec<[usize; USUAL_AXES]>;
pub type Axes = SmallVec<[Axis; USUAL_AXES]>;

const USUAL_AXES: usize = 5;

/// Like `collect`, which takes several times as long and would show in a call on a small frame.
#[inline(always)]
pub fn filled<T: Copy + Default>(
    len: usize,
    item: impl Fn(usize) -> T,
) -> SmallVec<[T; USUAL_AXES]> {
    if len > USUAL_AXES {
        return (0..len).map(item).collect();
    }
    let items = std::array::from_fn(|i| if i < len { item(i) } else { T::default() });
    SmallVec::from_buf_and_len(items, len)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dtype {
    U8,
    U16,
    I16,
    F16,
    F32,
}

impl Dtype {
    pub const ALL: [Self; 5] = [Self::U8, Self::U16, Self::I16, Self::F16, Self::F32];

    pub fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::F32 => 4,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::U8 => "uint8",
            Self::U16 => "uint16",
            Self::I16 => "int16",
            Self::F16 => "float16",
            Self::F32 => "float32",
        }
    }
}

/// One axis of an array. The stride is in bytes, and may be zero or negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Axis {
    pub len: usize,
    pub stride: isize,
}

impl Axis {
    pub(crate) const SINGLE: Self = Self { len: 1, stride: 0 };
}

/// The offsets from the first element that `axes`, none of them empty, can reach.
/// They are those of an [`Array`], which lies in one allocation, so nothing overflows.
pub(super) fn extent(axes: &[Axis], dtype: Dtype) -> Range<isize> {
    axes.iter().fold(0..dtype.bytes() as isize, |span, axis| {
        let reach = (axis.len as isize - 1) * axis.stride;
        span.start + reach.min(0)..span.end + reach.max(0)
    })
}

/// An array to read.
#[derive(Clone, Debug)]
pub struct Array<'a> {
    // Unless the array is empty, all of its `extent` around `origin` is readable.
    pub(super) origin: *const u8,
    pub(super) axes: Axes,
    pub(super) dtype: Dtype,
    memory: PhantomData<&'a [u8]>,
}

// SAFETY: an `Array` stands for a shared slice, and an `ArrayMut` for an exclusive one.
unsafe impl Send for Array<'_> {}
// SAFETY: as above.
unsafe impl Sync for Array<'_> {}

impl<'a> Array<'a> {
    /// # Safety
    /// The elements, and the memory between them, must be one allocation that lives for `'a`.
    #[inline(always)]
    pub unsafe fn from_raw(origin: *const u8, axes: Axes, dtype: Dtype) -> Self {
        Self { origin, axes, dtype, memory: PhantomData }
    }

    /// A view whose first element is at `bytes[first]`. Panics if it reaches outside `bytes`.
    pub fn strided(bytes: &'a [u8], first: usize, axes: &[Axis], dtype: Dtype) -> Self {
        assert_inside(bytes.len(), first, axes, dtype);
        // SAFETY: every element is in `bytes`.
        unsafe { Self::from_raw(bytes.as_ptr().wrapping_add(first), axes.into(), dtype) }
    }

    /// Zeros that take no memory, to stand for an array of this shape and dtype.
    #[inline(always)]
    pub fn blank(shape: &[usize], dtype: Dtype) -> Array<'static> {
        static ZERO: [u8; 4] = [0; 4];
        assert_countable(shape.iter().copied());
        let axes = filled(shape.len(), |i| Axis { len: shape[i], stride: 0 });
        Array { origin: ZERO.as_ptr(), axes, dtype, memory: PhantomData }
    }

    /// `bytes` as a C-contiguous array. Panics if they are too few.
    pub fn packed(bytes: &'a [u8], shape: &[usize], dtype: Dtype) -> Self {
        Self::strided(bytes, 0, &packed_axes(shape, dtype), dtype)
    }

    #[inline(always)]
    pub fn shape(&self) -> Shape {
        filled(self.axes.len(), |i| self.axes[i].len)
    }

    #[inline(always)]
    pub fn has_shape(&self, shape: &[usize]) -> bool {
        self.axes.len() == shape.len()
            && self.axes.iter().zip(shape).all(|(axis, &len)| axis.len == len)
    }

    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    pub fn is_empty(&self) -> bool {
        self.axes.iter().any(|axis| axis.len == 0)
    }

    pub(super) fn addresses(&self) -> Range<*const u8> {
        let span = extent(&self.axes, self.dtype);
        self.origin.wrapping_offset(span.start)..self.origin.wrapping_offset(span.end)
    }

    /// Whether the two step alike along their first axes, each in the gaps that the other leaves,
    /// as `buffer[:, 0]` and `buffer[:, 1]` do.
    pub(super) fn alternates_with(&self, other: &Array) -> bool {
        let ([first, ours @ ..], [twin, theirs @ ..]) = (&self.axes[..], &other.axes[..]) else {
            return false;
        };
        let (period, ours, theirs) =
            (first.stride.abs(), extent(ours, self.dtype), extent(theirs, other.dtype));
        let apart = other.origin.addr().wrapping_sub(self.origin.addr()) as isize + theirs.start
            - ours.start;
        let room = ours.len() as isize..=period - theirs.len() as isize;
        period > 0 && twin.stride.abs() == period && room.contains(&apart.rem_euclid(period))
    }
}

/// Whether each axis steps over all that the finer ones reach, so that no two of the items that
/// they lead to, each `item_bytes` long, overlap.
pub(super) fn are_apart(axes: &[Axis], item_bytes: usize) -> bool {
    let mut axes: SmallVec<[_; 6]> = axes.iter().filter(|axis| axis.len > 1).collect();
    axes.sort_unstable_by_key(|axis| axis.stride.unsigned_abs());
    let mut reach = item_bytes;
    axes.iter().all(|axis| {
        let clear = axis.stride.unsigned_abs() >= reach;
        reach += (axis.len - 1) * axis.stride.unsigned_abs();
        clear
    })
}

/// An array to write. No two of its elements share memory.
#[derive(Debug)]
pub struct ArrayMut<'a>(pub(super) Array<'a>);

impl<'a> ArrayMut<'a> {
    /// # Safety
    /// `array` must be writable. It may overlap the inputs of the call that it is given to.
    pub unsafe fn assume_writable(array: Array<'a>) -> Result<Self> {
        if !array.is_empty() && !are_apart(&array.axes, array.dtype.bytes()) {
            let shape = tuple(&array.shape());
            refuse!(
                Value,
                "out, of shape {shape}, overlaps itself; each element needs its own memory"
            );
        }
        Ok(Self(array))
    }

    /// As [`Array::strided`]; refuses elements that share memory.
    pub fn strided(bytes: &'a mut [u8], first: usize, axes: &[Axis], dtype: Dtype) -> Result<Self> {
        assert_inside(bytes.len(), first, axes, dtype);
        let origin = bytes.as_mut_ptr().wrapping_add(first);
        // SAFETY: every element is in `bytes`, which are borrowed exclusively.
        unsafe { Self::assume_writable(Array::from_raw(origin, axes.into(), dtype)) }
    }

    /// As [`Array::packed`].
    #[inline(always)]
    pub fn packed(bytes: &'a mut [u8], shape: &[usize], dtype: Dtype) -> Self {
        let axes = packed_axes(shape, dtype);
        // `packed_axes` has seen that this product fits.
        assert!(shape.iter().product::<usize>() * dtype.bytes() <= bytes.len());
        Self(Array { origin: bytes.as_mut_ptr(), axes, dtype, memory: PhantomData })
    }

    pub fn as_array(&self) -> &Array<'_> {
        &self.0
    }
}

// These checks must not wrap around, as plain arithmetic does in a release build.

fn assert_inside(len: usize, first: usize, axes: &[Axis], dtype: Dtype) {
    assert_countable(axes.iter().map(|axis| axis.len));
    if axes.iter().all(|axis| axis.len > 0) {
        let (mut before, mut after) = (0, dtype.bytes());
        for axis in axes {
            let side = if axis.stride < 0 { &mut before } else { &mut after };
            *side = side.saturating_add((axis.len - 1).saturating_mul(axis.stride.unsigned_abs()));
        }
        assert!(before <= first && first.saturating_add(after) <= len, "a view leaves its memory");
    }
}

/// Like NumPy, this takes an empty axis for one of length 1.
#[inline(always)]
fn assert_countable(lens: impl Iterator<Item = usize>) {
    let count = lens.fold(1, |count, len| len.max(1).saturating_mul(count));
    assert!(isize::try_from(count).is_ok(), "an array has too many elements");
}

#[inline(always)]
fn packed_axes(shape: &[usize], dtype: Dtype) -> Axes {
    assert_countable(shape.iter().copied().chain([dtype.bytes()]));
    let mut axes = filled(shape.len(), |i| Axis { len: shape[i], stride: 0 });
    let mut stride = dtype.bytes();
    for axis in axes.iter_mut().rev() {
        axis.stride = stride as isize;
        stride *= axis.len;
    }
    axes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Times 4, this wraps around to 0.
    const QUARTER: usize = 1 << (usize::BITS - 2);

    #[test]
    #[should_panic(expected = "leaves its memory")]
    fn a_reach_that_wraps_around_is_refused() {
        Array::strided(&[0], 0, &[Axis { len: 5, stride: QUARTER as isize }], Dtype::U8);
    }

    #[test]
    #[should_panic(expected = "leaves its memory")]
    fn a_start_that_wraps_around_is_refused() {
        Array::strided(&[0; 4], usize::MAX, &[], Dtype::F32);
    }

    #[test]
    #[should_panic(expected = "too many elements")]
    fn a_size_that_wraps_around_is_refused() {
        ArrayMut::packed(&mut [0], &[QUARTER], Dtype::F32);
    }

    #[test]
    #[should_panic(expected = "too many elements")]
    fn a_count_that_wraps_around_is_refused() {
        Array::strided(&[0], 0, &[QUARTER, 4].map(|len| Axis { len, stride: 0 }), Dtype::U8);
    }
}
