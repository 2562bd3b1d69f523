//! PNG screens through a pipeline, file by file.

use std::path::Path;

use super::png::{self, PngError, Size};
use crate::error::{Error, Result};
use crate::frame::{Array, ArrayMut, Dtype, Layout};
use crate::pipeline::{Call, Settings, Step};

pub enum Fault<'a> {
    File(&'a Path, PngError),
    Pipeline(Error),
}

impl From<Error> for Fault<'_> {
    fn from(error: Error) -> Self {
        Self::Pipeline(error)
    }
}

/// Runs some steps on screens of one size. It keeps the last two that it has decoded.
pub struct ScreenWarp<'a> {
    steps: &'a [Step],
    size: Size,
    /// 2 if the steps pool, else 1.
    inputs: usize,
    earlier: Screen<'a>,
    latest: Screen<'a>,
}

impl<'a> ScreenWarp<'a> {
    pub fn new(steps: &'a [Step], size: Size) -> Self {
        let inputs = 1 + usize::from(steps.contains(&Step::MaxPool));
        Self { steps, size, inputs, earlier: Screen::default(), latest: Screen::default() }
    }

    /// Shows `look` a call on a blank screen. It tells what `run` will give, and what it needs.
    pub fn with_model<T>(&self, look: impl FnOnce(&Call) -> T) -> Result<T> {
        let blanks = vec![Array::blank(&[self.size.0, self.size.1, 3], Dtype::U8); self.inputs];
        Ok(look(&Call::new(self.steps, &blanks, Some(Layout::Hwc))?))
    }

    /// Writes the result for the file `path` to `out`. Steps that pool take `previous` too, or
    /// else `path` twice. `previous` is not decoded again if it was the last call's `path`.
    pub fn run(
        &mut self,
        path: &'a Path,
        previous: Option<&'a Path>,
        out: &mut [u8],
        settings: Settings,
    ) -> std::result::Result<(), Fault<'a>> {
        let first = match previous.filter(|&previous| previous != path) {
            Some(previous) => {
                std::mem::swap(&mut self.earlier, &mut self.latest);
                Some(self.earlier.load(previous, self.size)?)
            }
            None => None,
        };
        let (second, shape) = (self.latest.load(path, self.size)?, [self.size.0, self.size.1, 3]);
        let frames =
            [first.unwrap_or(second), second].map(|rgb| Array::packed(rgb, &shape, Dtype::U8));
        let call = Call::new(self.steps, &frames[..self.inputs], Some(Layout::Hwc))?;
        Ok(call.run(ArrayMut::packed(out, call.output_shape(), call.output_dtype()), settings)?)
    }
}

/// A buffer that remembers which file's pixels it holds.
#[derive(Default)]
struct Screen<'a> {
    path: Option<&'a Path>,
    rgb: Vec<u8>,
}

impl<'a> Screen<'a> {
    fn load(&mut self, path: &'a Path, size: Size) -> std::result::Result<&[u8], Fault<'a>> {
        if self.path.take() != Some(path) {
            png::read_rgb(path, size, &mut self.rgb).map_err(|error| Fault::File(path, error))?;
        }
        self.path = Some(path);
        Ok(&self.rgb)
    }
}
