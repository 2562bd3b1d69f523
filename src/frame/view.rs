//! One frame of an array.

use std::marker::PhantomData;
use std::ops::Range;

use super::array::{Axis, Dtype, extent};
use super::rows::{RowNumbers, Rows, RowsMut};

/// How a frame lies in memory. An axis of length 1 has stride 0, so that like frames compare equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub rows: Axis,
    pub columns: Axis,
    pub channels: Axis,
    pub dtype: Dtype,
}

impl Geometry {
    pub fn pixel_bytes(&self) -> usize {
        self.channels.len * self.dtype.bytes()
    }

    /// Whether a pixel's channels follow each other in memory.
    pub fn has_packed_pixels(&self) -> bool {
        self.channels.len == 1 || self.channels.stride == self.dtype.bytes() as isize
    }

    /// Whether a row's pixels, too, follow each other.
    pub fn has_packed_rows(&self) -> bool {
        self.has_packed_pixels() && self.has_column_stride(self.pixel_bytes())
    }

    /// Whether each channel has packed rows of its own.
    pub fn has_planes(&self) -> bool {
        self.has_column_stride(self.dtype.bytes())
    }

    fn has_column_stride(&self, bytes: usize) -> bool {
        self.columns.len == 1 || self.columns.stride == bytes as isize
    }
}

/// A frame to read.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    // All of the geometry's extent around `origin` is readable.
    pub(super) origin: *const u8,
    pub(super) geometry: &'a Geometry,
}

impl<'a> Frame<'a> {
    /// Rows `numbers[strip]`, each cut to `span`, which counts bytes from its first element.
    #[inline]
    pub fn rows(
        &self,
        numbers: &'a RowNumbers,
        strip: Range<usize>,
        span: &Range<isize>,
    ) -> Rows<'a> {
        let Geometry { rows, columns, channels, dtype } = *self.geometry;
        let (numbers, row) = (&numbers.as_slice()[strip], extent(&[columns, channels], dtype));
        assert!(numbers.last().is_none_or(|&y| usize::from(y) < rows.len));
        assert!(row.start <= span.start && span.end <= row.end);
        let origin = self.origin.wrapping_offset(span.start);
        Rows { origin, stride: rows.stride, len: span.len(), numbers }
    }
}

/// A frame to write.
pub struct FrameMut<'a> {
    // The geometry's elements around `origin` are distinct, and ours alone.
    pub(super) origin: *mut u8,
    pub(super) geometry: &'a Geometry,
}

impl FrameMut<'_> {
    /// Panics unless the frame [`Geometry::has_packed_rows`].
    pub fn packed_rows(&mut self) -> RowsMut<'_> {
        assert!(self.geometry.has_packed_rows());
        self.rows_at(0, self.geometry.pixel_bytes())
    }

    /// Panics unless the frame [`Geometry::has_planes`].
    pub fn plane(&mut self, channel: usize) -> RowsMut<'_> {
        let Geometry { channels, dtype, .. } = *self.geometry;
        assert!(self.geometry.has_planes() && channel < channels.len);
        self.rows_at(channel as isize * channels.stride, dtype.bytes())
    }

    /// Rows `strip` of every plane. Panics unless the frame has `C` planes.
    pub fn planes<const C: usize>(&mut self, strip: Range<usize>) -> [RowsMut<'_>; C] {
        // Planes share no element, so all may be lent at once.
        std::array::from_fn(|channel| RowsMut {
            memory: PhantomData,
            ..self.plane(channel).strip(strip.clone())
        })
    }

    fn rows_at(&mut self, offset: isize, pixel_bytes: usize) -> RowsMut<'_> {
        let Geometry { rows, columns, .. } = *self.geometry;
        let (origin, len) = (self.origin.wrapping_offset(offset), columns.len * pixel_bytes);
        RowsMut { origin, stride: rows.stride, len, count: rows.len, memory: PhantomData }
    }

    /// Spreads a packed row over row `y`, whatever the strides.
    pub fn scatter(&mut self, y: usize, packed: &[u8]) {
        match self.geometry.dtype {
            Dtype::U8 => self.scatter_samples::<1>(y, packed.as_chunks().0),
            Dtype::U16 | Dtype::I16 | Dtype::F16 => {
                self.scatter_samples::<2>(y, packed.as_chunks().0)
            }
            Dtype::F32 => self.scatter_samples::<4>(y, packed.as_chunks().0),
        }
    }

    fn scatter_samples<const N: usize>(&mut self, y: usize, samples: &[[u8; N]]) {
        let Geometry { rows, columns, channels, .. } = *self.geometry;
        assert!(y < rows.len && samples.len() == columns.len * channels.len);
        for channel in 0..channels.len {
            let start = y as isize * rows.stride + channel as isize * channels.stride;
            for (x, sample) in samples[channel..].iter().step_by(channels.len).enumerate() {
                let offset = start + x as isize * columns.stride;
                // SAFETY: row, column and channel are in range, and byte arrays need no alignment.
                unsafe { self.origin.offset(offset).cast::<[u8; N]>().write(*sample) }
            }
        }
    }
}
