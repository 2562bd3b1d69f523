//! Decoding recorded play, for `framewarp.datasets`.

pub mod blur_sample;
#[cfg(feature = "python")]
pub mod inflate;
pub mod png;
pub mod screens;
