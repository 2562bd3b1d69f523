//! Frame preprocessing for reinforcement learning, with the bytes of OpenCV on x86-64.
//!
//! The product is the Python package. What is public here serves its binding, the tests and the
//! fuzzer, and may change. `docs/architecture.md` is the map.

pub mod atari;
pub mod datasets;
mod error;
mod frame;
mod kernel;
pub mod mailbox;
mod pipeline;
#[cfg(feature = "python")]
mod python;
mod resize;
mod simd;
pub mod store;

pub use error::{Error, Result};
pub use frame::{Array, ArrayMut, Axis, Dtype, Layout, MAX_CHANNELS, MAX_SIDE};
pub use kernel::{Formula, Normalization, Order, Table};
pub use pipeline::{
    Border, Call, Effect, FrameRunner, FrameShape, Lines, Outcome, Place, Plans, Progress,
    Settings, Step, check_next,
};
pub use resize::{Filter, Method, Pillow};
pub use simd::Backend;
