//! Decoding recorded play, for `framewarp.datasets`.

pub mod blur_sample;
pub mod png;
