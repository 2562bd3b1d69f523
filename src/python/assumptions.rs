//! What a fast path relies on finding in Python's namespaces, where users may replace it.

use pyo3::prelude::*;
use pyo3::types::PyDict;

/// Each is a namespace, a name, and what `get` gave for it.
#[derive(FromPyObject)]
pub struct Assumptions(Vec<(Py<PyDict>, Py<PyAny>, Py<PyAny>)>);

impl Assumptions {
    pub fn hold(&self, py: Python) -> PyResult<bool> {
        for (namespace, name, assumed) in &self.0 {
            let found = namespace.bind(py).get_item(name)?;
            if !found.map_or(assumed.is_none(py), |found| found.is(assumed)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// For the garbage collector.
    pub fn objects(&self) -> impl Iterator<Item = &Py<PyAny>> {
        self.0.iter().flat_map(|(namespace, name, assumed)| [namespace.as_any(), name, assumed])
    }
}
