//! The steps of a pipeline, as data.

use super::border::Border;
use crate::frame::Dtype;
use crate::kernel::{Formula, Normalization, Order, Table};
use crate::resize::Method;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Grayscale {
        formula: Formula,
        order: Order,
        keep_dim: bool,
    },
    /// Joins the two inputs. The steps before it apply to each.
    MaxPool,
    Resize {
        height: usize,
        width: usize,
        method: Method,
    },
    ResizeShorterSide {
        length: usize,
        method: Method,
    },
    /// Fits the frame into this size, and puts it in the middle of a border.
    ResizeWithPad {
        height: usize,
        width: usize,
        method: Method,
        value: Border,
    },
    Crop {
        top: usize,
        left: usize,
        height: usize,
        width: usize,
    },
    CenterCrop {
        height: usize,
        width: usize,
    },
    RandomCrop {
        height: usize,
        width: usize,
    },
    RandomShift {
        pad: usize,
    },
    Downsample {
        rows: usize,
        columns: usize,
    },
    Pad {
        top: usize,
        bottom: usize,
        left: usize,
        right: usize,
        value: Border,
    },
    Lookup(Table),
    NoiseLines {
        kind: Lines,
        width: usize,
        color: [u8; 3],
    },
    ChannelsFirst,
    ToFloat(Option<Normalization>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lines {
    Vertical,
    Horizontal,
    Both,
    None,
}

impl Lines {
    /// Whether there is a vertical line, and whether there is a horizontal one.
    pub(crate) fn directions(self) -> [bool; 2] {
        [Self::Vertical, Self::Horizontal].map(|one| self == one || self == Self::Both)
    }
}

/// Where the values of a step's result come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Each is one of the input's.
    Moves,
    /// Or it is the border's.
    MovesAndPads,
    /// Or it is part of a colour.
    Paints,
    Computes,
}

impl Step {
    /// The name of the function, and of the `Pipeline` method.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Grayscale { .. } => "grayscale",
            Self::MaxPool => "max_pool",
            Self::Resize { .. } => "resize",
            Self::ResizeShorterSide { .. } => "resize_shorter_side",
            Self::ResizeWithPad { .. } => "resize_with_pad",
            Self::Crop { .. } => "crop",
            Self::CenterCrop { .. } => "center_crop",
            Self::RandomCrop { .. } => "random_crop",
            Self::RandomShift { .. } => "random_shift",
            Self::Downsample { .. } => "downsample",
            Self::Pad { .. } => "pad",
            Self::Lookup(_) => "lookup",
            Self::NoiseLines { .. } => "noise_lines",
            Self::ChannelsFirst => "channels_first",
            Self::ToFloat(_) => "to_float",
        }
    }

    /// The method, if the step resizes.
    pub fn method(&self) -> Option<Method> {
        match *self {
            Self::Resize { method, .. }
            | Self::ResizeShorterSide { method, .. }
            | Self::ResizeWithPad { method, .. } => Some(method),
            _ => None,
        }
    }

    /// Whether the step takes an `rng`, even if it draws nothing from it.
    pub fn is_random(&self) -> bool {
        matches!(self, Self::NoiseLines { .. } | Self::RandomCrop { .. } | Self::RandomShift { .. })
    }

    /// What it draws for each frame, in order: 0 stands for a row, and 1 for a column.
    pub fn drawn_axes(&self) -> &'static [usize] {
        match self {
            Self::RandomCrop { .. } | Self::RandomShift { .. } => &[0, 1],
            Self::NoiseLines { kind: Lines::Both, .. } => &[1, 0],
            Self::NoiseLines { kind: Lines::Vertical, .. } => &[1],
            Self::NoiseLines { kind: Lines::Horizontal, .. } => &[0],
            _ => &[],
        }
    }

    /// Whether the step takes frames of `dtype`. Only bytes are blended or computed with.
    #[inline(always)]
    pub fn takes(&self, dtype: Dtype) -> bool {
        dtype == Dtype::U8
            || match self.effect() {
                Effect::Moves | Effect::MovesAndPads => true,
                Effect::Paints => dtype == Dtype::F32,
                Effect::Computes => false,
            }
    }

    // No match below has a catch-all arm: a new step must answer each question.

    pub fn effect(&self) -> Effect {
        use Step::*;
        match self {
            Crop { .. } | CenterCrop { .. } | RandomCrop { .. } | RandomShift { .. } => {
                Effect::Moves
            }
            Downsample { .. } | ChannelsFirst => Effect::Moves,
            Resize { method: Method::Nearest, .. } => Effect::Moves,
            ResizeShorterSide { method: Method::Nearest, .. } => Effect::Moves,
            Pad { .. } | ResizeWithPad { method: Method::Nearest, .. } => Effect::MovesAndPads,
            NoiseLines { .. } => Effect::Paints,
            Resize { .. } | ResizeShorterSide { .. } | ResizeWithPad { .. } => Effect::Computes,
            Grayscale { .. } | MaxPool | Lookup(_) | ToFloat(_) => Effect::Computes,
        }
    }

    /// Whether the step needs no idea of which axis is which.
    pub fn is_elementwise(&self) -> bool {
        use Step::*;
        match self {
            MaxPool | Lookup(_) | ToFloat(None) => true,
            ToFloat(Some(normalization)) => normalization.channels().is_none(),
            Resize { .. } | ResizeShorterSide { .. } | ResizeWithPad { .. } => false,
            Crop { .. } | CenterCrop { .. } | RandomCrop { .. } | RandomShift { .. } => false,
            Grayscale { .. } | Downsample { .. } | Pad { .. } => false,
            NoiseLines { .. } | ChannelsFirst => false,
        }
    }

    /// Whether each output pixel depends on no input pixel but the one in its own place.
    pub(crate) fn keeps_places(&self) -> bool {
        use Step::*;
        match self {
            Grayscale { .. } | MaxPool | Lookup(_) | NoiseLines { .. } => true,
            ChannelsFirst | ToFloat(_) => true,
            Resize { .. } | ResizeShorterSide { .. } | ResizeWithPad { .. } => false,
            Crop { .. } | CenterCrop { .. } | RandomCrop { .. } | RandomShift { .. } => false,
            Downsample { .. } | Pad { .. } => false,
        }
    }

    /// Whether the step can work on each channel alone.
    pub(crate) fn treats_channels_apart(&self) -> bool {
        use Step::*;
        match self {
            Resize { .. } | ResizeShorterSide { .. } | ResizeWithPad { .. } => true,
            Crop { .. } | CenterCrop { .. } | RandomCrop { .. } | RandomShift { .. } => true,
            MaxPool | Downsample { .. } | Pad { .. } | ChannelsFirst | ToFloat(_) => true,
            Lookup(table) => table.channels().is_none(),
            Grayscale { .. } | NoiseLines { .. } => false,
        }
    }
}
