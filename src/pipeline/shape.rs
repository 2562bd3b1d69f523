//! What each step does to a frame's shape, and which frames it refuses.

use super::step::Step;
use crate::error::{Result, refuse, tuple};
use crate::frame::{Dtype, Geometry, Layout, MAX_CHANNELS, MAX_SIDE, Shape, filled};
use crate::kernel::Normalization;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameShape {
    pub height: usize,
    pub width: usize,
    /// 1 if the layout has no channel axis.
    pub channels: usize,
    pub layout: Layout,
    pub dtype: Dtype,
}

impl FrameShape {
    /// Splits an array's shape into its batch axes and its frame.
    #[inline(always)]
    pub fn of(shape: &[usize], layout: Option<Layout>, dtype: Dtype) -> Result<(&[usize], Self)> {
        let layout = match (layout, shape) {
            (Some(layout), _) => layout,
            (None, [_, _]) => Layout::Hw,
            (None, [_, _, .., 0..=4]) => Layout::Hwc,
            (None, [] | [_]) => refuse!(
                Value,
                "frames has shape {}, but a frame needs a height and a width axis",
                tuple(shape)
            ),
            (None, _) => refuse!(
                Value,
                "frames has shape {}, whose layout is unclear; pass layout=\"HW\", \"HWC\" or \"CHW\" to name its last axes",
                tuple(shape)
            ),
        };
        let Some((batch, height, width, channels)) = layout.split(shape) else {
            refuse!(
                Value,
                "frames has shape {}, too few axes for layout=\"{}\"",
                tuple(shape),
                layout.name()
            );
        };
        let frame = Self { height, width, channels: channels.unwrap_or(1), layout, dtype };
        frame.check_limits("frames has")?;
        Ok((batch, frame))
    }

    pub(crate) fn in_memory(geometry: &Geometry, layout: Layout) -> Self {
        let Geometry { rows, columns, channels, dtype } = *geometry;
        Self { height: rows.len, width: columns.len, channels: channels.len, layout, dtype }
    }

    /// The shape of an array of such frames.
    #[inline(always)]
    pub fn with_batch(&self, batch: &[usize]) -> Shape {
        let Self { height, width, channels, .. } = *self;
        let frame: &[usize] = match self.layout {
            Layout::Hw => &[height, width],
            Layout::Hwc => &[height, width, channels],
            Layout::Chw => &[channels, height, width],
        };
        filled(batch.len() + frame.len(), |i| {
            *batch.get(i).unwrap_or_else(|| &frame[i - batch.len()])
        })
    }

    /// The height and the width.
    pub fn size(&self) -> [usize; 2] {
        [self.height, self.width]
    }

    /// The top and left of the middle part of `size`. As in torchvision, halves go to even.
    pub fn center(&self, size: [usize; 2]) -> [usize; 2] {
        [0, 1]
            .map(|axis| ((self.size()[axis] - size[axis]) as f64 / 2.0).round_ties_even() as usize)
    }

    /// The size that fits into `[height, width]` without distortion. These are openpi's
    /// divisions, which can leave even the tighter side one pixel short.
    pub(crate) fn fitted_into(&self, [height, width]: [usize; 2]) -> [usize; 2] {
        let ratio = f64::max(self.width as f64 / width as f64, self.height as f64 / height as f64);
        self.size().map(|side| (side as f64 / ratio) as usize)
    }

    pub(crate) fn pixel_bytes(&self) -> usize {
        self.channels * self.dtype.bytes()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.height * self.width * self.pixel_bytes()
    }

    #[inline(always)]
    fn check_limits(&self, subject: &str) -> Result<()> {
        let Self { height, width, channels, .. } = *self;
        if ![height, width].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            refuse!(
                Value,
                "{subject} height {height} and width {width}; each side must be 1 to {MAX_SIDE} pixels"
            );
        }
        if !(1..=MAX_CHANNELS).contains(&channels) {
            refuse!(Value, "{subject} {channels} channels; there must be 1 to {MAX_CHANNELS}");
        }
        Ok(())
    }

    /// This shape, then that after each step. The steps must be known to accept it.
    pub(crate) fn through(self, steps: &[Step]) -> impl Iterator<Item = Self> {
        let later = steps.iter().scan(self, |frame, step| {
            *frame = frame.after(step).expect("the call checked its shapes");
            Some(*frame)
        });
        [self].into_iter().chain(later)
    }

    /// The shape after `step`.
    #[inline(always)]
    pub fn after(self, step: &Step) -> Result<Self> {
        check_dtype(step, self.dtype)?;
        let mut next = self;
        match *step {
            Step::MaxPool | Step::RandomShift { .. } => {}
            Step::ToFloat(ref normalization) => {
                if let Some(channels) = normalization.as_ref().and_then(Normalization::channels)
                    && channels != self.channels
                {
                    refuse!(
                        Value,
                        "mean and std are for frames of {channels} channels; got {self}"
                    );
                }
                next.dtype = Dtype::F32;
            }
            Step::ChannelsFirst => next.layout = Layout::Chw,
            Step::Grayscale { keep_dim, .. } => {
                if !matches!(self.channels, 3 | 4) {
                    refuse!(Value, "grayscale needs frames of 3 or 4 channels; got {self}");
                }
                (next.channels, next.layout) = (1, if keep_dim { self.layout } else { Layout::Hw });
            }
            Step::Lookup(ref table) => match table.channels() {
                None => {}
                Some(_) if self.channels > 1 => refuse!(
                    Value,
                    "lookup with a table of two axes needs frames of 1 channel; got {self}"
                ),
                Some(channels) if self.layout == Layout::Chw => next.channels = channels,
                Some(channels) => (next.channels, next.layout) = (channels, Layout::Hwc),
            },
            Step::Resize { height, width, .. } => {
                (next.height, next.width) = (height, width);
                next.check_limits("size has")?;
            }
            Step::ResizeShorterSide { length, .. } => {
                let shorter = self.height.min(self.width);
                [next.height, next.width] =
                    self.size().map(|side| length.saturating_mul(side) / shorter);
                next.check_limits("resize_shorter_side with this length would give")?;
            }
            Step::ResizeWithPad { height, width, value, .. } => {
                (next.height, next.width) = (height, width);
                next.check_limits("size has")?;
                value.check(self.dtype)?;
                if self.fitted_into([height, width]).contains(&0) {
                    refuse!(
                        Value,
                        "size is ({height}, {width}), in which frames of {self} would be less than a pixel thick"
                    );
                }
            }
            Step::CenterCrop { height, width } | Step::RandomCrop { height, width } => {
                if height > self.height || width > self.width {
                    refuse!(
                        Value,
                        "{} with size ({height}, {width}) reaches outside the frame, which is {} high and {} wide",
                        step.name(),
                        self.height,
                        self.width
                    );
                }
                (next.height, next.width) = (height, width);
                next.check_limits("size has")?;
            }
            Step::Crop { top, left, height, width } => {
                if top.saturating_add(height) > self.height
                    || left.saturating_add(width) > self.width
                {
                    refuse!(
                        Value,
                        "crop with top={top}, left={left}, height={height}, width={width} reaches outside the frame, which is {} high and {} wide",
                        self.height,
                        self.width
                    );
                }
                (next.height, next.width) = (height, width);
                next.check_limits("crop has")?;
            }
            Step::Downsample { rows, columns } => {
                if rows == 0 || columns == 0 {
                    refuse!(Value, "step is ({rows}, {columns}); each must be at least 1");
                }
                (next.height, next.width) =
                    (self.height.div_ceil(rows), self.width.div_ceil(columns));
            }
            Step::Pad { top, bottom, left, right, value } => {
                value.check(self.dtype)?;
                next.height = self.height.saturating_add(top).saturating_add(bottom);
                next.width = self.width.saturating_add(left).saturating_add(right);
                next.check_limits("pad with this top, bottom, left and right would give")?;
            }
            Step::NoiseLines { kind, width, .. } => {
                let sides = [(self.width, "wide"), (self.height, "high")];
                for (drawn, (side, word)) in kind.directions().into_iter().zip(sides) {
                    if drawn && width > side {
                        refuse!(
                            Value,
                            "width is {width}: that line is wider than the frame, which is {side} {word}"
                        );
                    }
                    if drawn && !matches!(self.channels, 1 | 3 | 4) {
                        refuse!(
                            Value,
                            "noise_lines needs frames of 1, 3 or 4 channels; got {self}"
                        );
                    }
                }
            }
        }
        Ok(next)
    }
}

impl std::fmt::Display for FrameShape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "shape {} in layout {}", tuple(&self.with_batch(&[])), self.layout.name())
    }
}

#[inline(always)]
pub fn check_dtype(step: &Step, dtype: Dtype) -> Result<()> {
    if step.takes(dtype) { Ok(()) } else { refuse_dtype(step, dtype) }
}

#[cold]
fn refuse_dtype(step: &Step, dtype: Dtype) -> Result<()> {
    let (name, given) = (step.name(), dtype.name());
    if step.method().is_some() {
        refuse!(
            Type,
            "{name} blends pixels with this method, so it needs uint8 frames, but they are {given}; for depth use method=\"nearest\", and convert colours to float after it"
        );
    }
    let wanted = if step.takes(Dtype::F32) { "uint8 or float32" } else { "uint8" };
    let advice = if dtype == Dtype::F32 { "; convert to float after it" } else { "" };
    refuse!(Type, "{name} needs {wanted} frames, but they are {given}{advice}");
}
