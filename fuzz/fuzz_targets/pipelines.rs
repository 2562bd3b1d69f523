//! Shapes, strides and chains of steps, on every back end, against the portable one step by step.
#![no_main]

#[path = "../../tests/backends/scenario.rs"]
mod scenario;

use framewarp::Backend;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The sanitizer guards both ends of each allocation.
    let allocate: scenario::Allocate = &|len| Box::new(vec![0; len]);
    scenario::Scenario::spelled_by(bytes).check(&Backend::available(), allocate);
});
