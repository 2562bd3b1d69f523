//! The module `framewarp._native`: the only code that knows Python.

mod arguments;
mod array;
mod atari;
mod datasets;
mod mailbox;
mod ops;
mod stack;
mod store;
mod time_slices;

use std::sync::OnceLock;

use pyo3::exceptions::{PyImportError, PyMemoryError, PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::error::Error;
use crate::simd::Backend;

static BACKEND: OnceLock<Backend> = OnceLock::new();

fn active_backend() -> Backend {
    *BACKEND.get().expect("set on import")
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Type(message) => PyTypeError::new_err(message),
            Error::Value(message) => PyValueError::new_err(message),
            Error::Memory(message) => PyMemoryError::new_err(message),
        }
    }
}

/// The kernels in use: "avx512", "avx2", "neon" or "portable".
///
/// They are the fastest that the CPU can run, unless `FRAMEWARP_BACKEND` named others at import.
#[pyfunction]
fn backend() -> &'static str {
    active_backend().name()
}

/// Every back end that this CPU can run, the fastest first.
#[pyfunction]
fn available_backends() -> Vec<&'static str> {
    Backend::available().into_iter().map(Backend::name).collect()
}

// Lent arrays rely on the GIL.
#[pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::datasets::{FileLock, Inflater, blur_sample, png_size, warp_pngs};
    #[pymodule_export]
    use super::mailbox::{Mailboxes, usable_cores};
    #[pymodule_export]
    use super::ops::functions::{
        center_crop, crop, downsample, grayscale, lookup, max_pool, noise_lines, pad, random_crop,
        random_shift, resize, resize_shorter_side, resize_with_pad, to_float,
    };
    #[pymodule_export]
    use super::store::saved::{FilePieces, load_planes, load_pool, map_file, read_file};
    #[pymodule_export]
    use super::store::{HeldFrames, PlaneArray, PlanePool, read::copy_into};
    #[pymodule_export]
    use super::{atari::Screens, stack::push_frames};
    #[pymodule_export]
    use super::{available_backends, backend, ops::pipeline::Pipeline};

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        let backend = super::Backend::from_environment()
            .map_err(|error| super::PyImportError::new_err(error.to_string()))?;
        super::BACKEND.get_or_init(|| backend);
        // rust-numpy would otherwise import NumPy in the first call, and panic if that failed.
        module.py().import("numpy")?;
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
