//! The operations, as functions and as the class `Pipeline`.

pub mod functions;
pub mod pipeline;
pub mod run;
mod steps;
