//! The operations, as functions and as the class `Pipeline`.

pub mod draws;
pub mod frame_by_frame;
pub mod functions;
pub mod pipeline;
pub mod run;
mod steps;
mod stored;
