//! The steps of a pipeline, as data.

use crate::kernel::{Formula, Order, Table};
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
    Crop {
        top: usize,
        left: usize,
        height: usize,
        width: usize,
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
        value: u8,
    },
    Lookup(Table),
    NoiseLines {
        kind: Lines,
        width: usize,
        color: [u8; 3],
    },
    ChannelsFirst,
    ToFloat,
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

impl Step {
    /// The name of the function, and of the `Pipeline` method.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Grayscale { .. } => "grayscale",
            Self::MaxPool => "max_pool",
            Self::Resize { .. } => "resize",
            Self::Crop { .. } => "crop",
            Self::Downsample { .. } => "downsample",
            Self::Pad { .. } => "pad",
            Self::Lookup(_) => "lookup",
            Self::NoiseLines { .. } => "noise_lines",
            Self::ChannelsFirst => "channels_first",
            Self::ToFloat => "to_float",
        }
    }

    // No match below has a catch-all arm: a new step must answer each question.

    /// Whether the step only moves values.
    pub fn only_moves_values(&self) -> bool {
        use Step::*;
        match self {
            Crop { .. } | Downsample { .. } | ChannelsFirst => true,
            Grayscale { .. } | MaxPool | Resize { .. } | Pad { .. } | Lookup(_) => false,
            NoiseLines { .. } | ToFloat => false,
        }
    }

    /// Whether the step only moves or overwrites values, and so takes float32 too.
    pub(crate) fn takes_floats(&self) -> bool {
        use Step::*;
        match self {
            Crop { .. } | Downsample { .. } | NoiseLines { .. } | ChannelsFirst => true,
            Grayscale { .. } | MaxPool | Resize { .. } | Pad { .. } | Lookup(_) | ToFloat => false,
        }
    }

    /// Whether the step needs no idea of which axis is which.
    pub(crate) fn is_elementwise(&self) -> bool {
        use Step::*;
        match self {
            MaxPool | Lookup(_) | ToFloat => true,
            Grayscale { .. } | Resize { .. } | Crop { .. } | Downsample { .. } => false,
            Pad { .. } | NoiseLines { .. } | ChannelsFirst => false,
        }
    }

    /// Whether each output pixel depends on no input pixel but the one in its own place.
    pub(crate) fn keeps_places(&self) -> bool {
        use Step::*;
        match self {
            Grayscale { .. } | MaxPool | Lookup(_) | NoiseLines { .. } => true,
            ChannelsFirst | ToFloat => true,
            Resize { .. } | Crop { .. } | Downsample { .. } | Pad { .. } => false,
        }
    }

    /// Whether the step does the same to each channel, alone.
    pub(crate) fn treats_channels_alike(&self) -> bool {
        use Step::*;
        match self {
            MaxPool | Resize { .. } | Crop { .. } | Downsample { .. } | Pad { .. } => true,
            ChannelsFirst | ToFloat => true,
            Lookup(table) => table.channels().is_none(),
            Grayscale { .. } | NoiseLines { .. } => false,
        }
    }
}
