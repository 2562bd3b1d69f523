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

    /// Whether the step only moves or overwrites values, and so takes float32 too.
    pub(crate) fn takes_floats(&self) -> bool {
        matches!(
            self,
            Self::Crop { .. }
                | Self::Downsample { .. }
                | Self::NoiseLines { .. }
                | Self::ChannelsFirst
        )
    }

    /// Whether the step needs no idea of which axis is which.
    pub(crate) fn is_elementwise(&self) -> bool {
        matches!(self, Self::MaxPool | Self::Lookup(_) | Self::ToFloat)
    }

    /// Whether each output pixel depends on no input pixel but the one in its own place.
    pub(crate) fn keeps_places(&self) -> bool {
        !matches!(
            self,
            Self::Resize { .. } | Self::Crop { .. } | Self::Downsample { .. } | Self::Pad { .. }
        )
    }

    /// Whether the step does the same to each channel, alone.
    pub(crate) fn treats_channels_alike(&self) -> bool {
        match self {
            Self::Grayscale { .. } | Self::NoiseLines { .. } => false,
            Self::Lookup(table) => table.channels().is_none(),
            _ => true,
        }
    }
}
