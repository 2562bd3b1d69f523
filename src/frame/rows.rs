//! Strips of byte rows: what kernels read and write.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use super::MAX_SIDE;
use super::copy::{LONGEST_SHORT_ROW, with_row_copier};

/// Lets consecutive rows be addressed like chosen ones, so that kernels need no branch.
static EVERY_ROW: [u16; MAX_SIDE] = {
    let mut numbers = [0; MAX_SIDE];
    let mut y = 0;
    while y < MAX_SIDE {
        numbers[y] = y as u16;
        y += 1;
    }
    numbers
};

/// The rows of a frame that a plan uses, in strictly rising order.
#[derive(Clone, Debug)]
pub struct RowNumbers(Vec<u16>);

impl RowNumbers {
    pub fn new(rows: impl Iterator<Item = usize>) -> Self {
        let numbers: Vec<_> = rows.map(|y| EVERY_ROW[y]).collect();
        assert!(numbers.is_sorted_by(|a, b| a < b));
        Self(numbers)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.0.iter().map(|&y| usize::from(y))
    }

    pub fn as_slice(&self) -> &[u16] {
        &self.0
    }
}

/// Equally long rows to read.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    // For each `y` in `numbers`, which rise, `len` bytes at `origin + y * stride` are readable.
    pub(super) origin: *const u8,
    pub(super) stride: isize,
    pub(super) len: usize,
    pub(super) numbers: &'a [u16],
}

impl<'a> Rows<'a> {
    /// `bytes` cut into rows of `len`.
    pub fn packed(bytes: &'a [u8], len: usize) -> Self {
        Self::overlapping(bytes, len, 0)
    }

    /// `bytes` cut into rows of `stride`, each of which runs on for `padding` more.
    pub fn overlapping(bytes: &'a [u8], stride: usize, padding: usize) -> Self {
        let numbers = &EVERY_ROW[..bytes.len().saturating_sub(padding) / stride];
        Self { origin: bytes.as_ptr(), stride: stride as isize, len: stride + padding, numbers }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.numbers.len()
    }

    #[inline(always)]
    pub fn row_bytes(&self) -> usize {
        self.len
    }

    /// Calls `visit` with each row and its item. There must be enough items.
    #[inline(always)]
    pub fn zip_each<T>(&self, items: &mut [T], mut visit: impl FnMut(&'a [u8], &mut T)) {
        let items = &mut items[..self.count()];
        let Some(mut row) = self.first_of_consecutive() else {
            for (y, item) in items.iter_mut().enumerate() {
                visit(self.row(y), item);
            }
            return;
        };
        for item in items {
            // SAFETY: the rows are consecutive, and there are as many as items.
            visit(unsafe { slice::from_raw_parts(row, self.len) }, item);
            row = row.wrapping_offset(self.stride);
        }
    }

    #[inline(always)]
    fn first_of_consecutive(&self) -> Option<*const u8> {
        let (first, last) = (*self.numbers.first()?, *self.numbers.last()?);
        let consecutive = usize::from(last - first) + 1 == self.count();
        consecutive.then(|| self.origin.wrapping_offset(first as isize * self.stride))
    }

    #[inline(always)]
    pub fn row(&self, y: usize) -> &'a [u8] {
        let offset = self.numbers[y] as isize * self.stride;
        // SAFETY: the offset is that of a row in `numbers`.
        unsafe { slice::from_raw_parts(self.origin.offset(offset), self.len) }
    }

    /// `N` rows from `first` on. The last row stands in for any past the end.
    #[inline(always)]
    pub fn group<const N: usize>(&self, first: usize) -> [&'a [u8]; N] {
        let mut rows = [&[][..]; N];
        for (i, row) in rows.iter_mut().enumerate() {
            *row = self.row((first + i).min(self.count() - 1));
        }
        rows
    }

    #[inline(always)]
    pub fn strip(&self, rows: Range<usize>) -> Self {
        Self { numbers: &self.numbers[rows], ..*self }
    }

    /// `len` bytes of each row, from `start` on.
    #[inline(always)]
    pub fn columns(&self, start: usize, len: usize) -> Self {
        assert!(start <= self.len && len <= self.len - start);
        Self { origin: self.origin.wrapping_add(start), len, ..*self }
    }

    /// All rows as one slice, if nothing lies between them.
    #[inline(always)]
    pub fn joined(&self) -> Option<&'a [u8]> {
        let start = self.first_of_consecutive().filter(|_| self.stride == self.len as isize)?;
        // SAFETY: the rows are readable, and each begins where the one before ends.
        Some(unsafe { slice::from_raw_parts(start, self.len * self.count()) })
    }

    /// Calls `kernel` on each row and its counterpart in `out`, or once if both sides join up.
    #[inline(always)]
    pub fn map_into(self, out: RowsMut, mut kernel: impl FnMut(&[u8], &mut [u8])) {
        Self::zip_into(
            [self],
            out,
            #[inline(always)]
            |[row], out| kernel(row, out),
        );
    }

    /// [`Self::map_into`] for several sources.
    #[inline(always)]
    pub fn zip_into<const N: usize>(
        sources: [Self; N],
        mut out: RowsMut,
        mut kernel: impl FnMut([&[u8]; N], &mut [u8]),
    ) {
        let whole = out.joined().is_some() && sources.iter().all(|rows| rows.joined().is_some());
        for y in 0..if whole { 1 } else { out.count() } {
            let mut rows = [&[][..]; N];
            for (row, source) in rows.iter_mut().zip(&sources) {
                *row = if whole { source.joined().expect("checked above") } else { source.row(y) };
            }
            kernel(rows, if whole { out.joined().expect("checked above") } else { out.row(y) });
        }
    }

    pub fn copy_into(self, mut out: RowsMut) {
        if let (Some(bytes), Some(out)) = (self.joined(), out.joined()) {
            return out.copy_from_slice(bytes);
        }
        assert_eq!(self.len, out.len);
        with_row_copier!(self.len, copy => out.zip_each(
            self.numbers,
            #[inline(always)]
            |y, out, _| copy(self.row(y), out),
        ));
    }
}

/// Equally long rows to write.
pub struct RowsMut<'a> {
    // For each `y < count`, `len` bytes at `origin + y * stride` are ours alone.
    pub(super) origin: *mut u8,
    pub(super) stride: isize,
    pub(super) len: usize,
    pub(super) count: usize,
    pub(super) memory: PhantomData<&'a mut [u8]>,
}

impl<'a> RowsMut<'a> {
    /// `bytes` cut into rows of `len`.
    pub fn packed(bytes: &'a mut [u8], len: usize) -> Self {
        let (origin, count) = (bytes.as_mut_ptr(), bytes.len() / len);
        Self { origin, stride: len as isize, len, count, memory: PhantomData }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn row(&mut self, y: usize) -> &mut [u8] {
        assert!(y < self.count);
        // SAFETY: `y` is one of our rows, and `&mut self` lends out one at a time.
        unsafe { slice::from_raw_parts_mut(self.origin.offset(y as isize * self.stride), self.len) }
    }

    /// Calls `visit` with each row, its number and its item. There must be enough items.
    #[inline(always)]
    pub fn zip_each<T>(self, items: &[T], mut visit: impl FnMut(usize, &mut [u8], &T)) {
        let mut row = self.origin;
        for (y, item) in items[..self.count].iter().enumerate() {
            // SAFETY: `row` is row `y`, which is one of ours.
            visit(y, unsafe { slice::from_raw_parts_mut(row, self.len) }, item);
            row = row.wrapping_offset(self.stride);
        }
    }

    /// `N` consecutive rows.
    #[inline(always)]
    pub fn rows_from<const N: usize>(&mut self, first: usize) -> [&mut [u8]; N] {
        assert!(first <= self.count && N <= self.count - first);
        std::array::from_fn(|i| {
            let offset = (first + i) as isize * self.stride;
            // SAFETY: these are rows of ours, and no two rows overlap.
            unsafe { slice::from_raw_parts_mut(self.origin.offset(offset), self.len) }
        })
    }

    #[inline(always)]
    pub fn strip(&mut self, rows: Range<usize>) -> RowsMut<'_> {
        assert!(rows.start <= rows.end && rows.end <= self.count);
        let origin = self.origin.wrapping_offset(rows.start as isize * self.stride);
        RowsMut { origin, count: rows.len(), ..*self }
    }

    /// `len` bytes of each row, from `start` on.
    #[inline(always)]
    pub fn columns(&mut self, start: usize, len: usize) -> RowsMut<'_> {
        assert!(start <= self.len && len <= self.len - start);
        RowsMut { origin: self.origin.wrapping_add(start), len, ..*self }
    }

    /// All rows as one slice, if nothing lies between them.
    #[inline(always)]
    pub fn joined(&mut self) -> Option<&mut [u8]> {
        (self.count > 0 && self.stride == self.len as isize).then(|| {
            // SAFETY: the rows are ours, and each begins where the one before ends.
            unsafe { slice::from_raw_parts_mut(self.origin, self.len * self.count) }
        })
    }

    pub fn fill(&mut self, value: u8) {
        if let Some(bytes) = self.joined() {
            return bytes.fill(value);
        }
        let (len, values) = (self.len, [value; LONGEST_SHORT_ROW]);
        match values.get(..len) {
            Some([]) => {}
            Some(values) => {
                with_row_copier!(len, copy => (0..self.count).for_each(|y| copy(values, self.row(y))))
            }
            None => (0..self.count).for_each(|y| self.row(y).fill(value)),
        }
    }

    /// Spreads the top rows downward: row `y` becomes what row `sources[y] - first` was.
    /// Sources never fall, and rise by at most 1.
    pub fn spread(&mut self, sources: &[u16], first: usize) {
        let (origin, stride, len) = (self.origin, self.stride, self.len);
        let sources = &sources[..self.count];
        with_row_copier!(len, copy => {
            // From the bottom up, no row is overwritten before it is copied.
            for (to, &source) in sources.iter().enumerate().rev() {
                let from = usize::from(source).wrapping_sub(first);
                if from >= to {
                    break;
                }
                let [from, to] = [from, to].map(|y| origin.wrapping_offset(y as isize * stride));
                // SAFETY: these are two different rows of ours.
                unsafe { copy(slice::from_raw_parts(from, len), slice::from_raw_parts_mut(to, len)) }
            }
        });
    }
}

/// Cuts `rows` into strips, each with its place counted from the start of `rows`.
pub fn strips(
    rows: Range<usize>,
    longest: usize,
) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    rows.clone().step_by(longest).map(move |start| {
        let end = rows.end.min(start + longest);
        (start..end, start - rows.start..end - rows.start)
    })
}

/// Working memory that starts on a cache line and grows to the largest request.
#[derive(Default)]
pub struct Scratch(Vec<CacheLine>);

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

impl Scratch {
    /// The first `len` bytes, holding what they held before.
    #[inline]
    pub fn bytes(&mut self, len: usize) -> &mut [u8] {
        let lines = len.div_ceil(size_of::<CacheLine>());
        if self.0.len() < lines {
            self.0.resize(lines, CacheLine([0; 64]));
        }
        // SAFETY: the vector holds at least `len` initialised bytes, with no padding.
        unsafe { slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), len) }
    }
}
