//! NumPy arrays in and out. Dtype and writeability are checked here and overlap in the core,
//! because rust-numpy's own borrow check panics on some aliases and misses others.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr;

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NPY_TYPES, NpyTypes, PY_ARRAY_API};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::error::refuse;
use crate::frame::{Array, ArrayMut, Axis, Dtype, filled};

pub type NdArray<'py> = Bound<'py, PyUntypedArray>;

/// `object` as a NumPy array that shares its memory.
#[inline(always)]
pub fn ndarray<'py>(name: &str, object: &Bound<'py, PyAny>) -> PyResult<NdArray<'py>> {
    match object.cast::<PyUntypedArray>() {
        Ok(array) => Ok(array.clone()),
        Err(_) => from_dlpack(name, object),
    }
}

#[cold]
fn from_dlpack<'py>(name: &str, object: &Bound<'py, PyAny>) -> PyResult<NdArray<'py>> {
    let (py, kind) = (object.py(), object.get_type().name()?);
    if !object.hasattr("__dlpack__")? {
        refuse!(Type, "{name} must be a NumPy array or a CPU tensor; got {kind}");
    }
    let array = py.import("numpy")?.call_method1("from_dlpack", (object,)).map_err(|cause| {
        let error = PyTypeError::new_err(format!(
            "{name} is a {kind} that NumPy cannot share; it must be a plain CPU tensor ({cause})"
        ));
        error.set_cause(py, Some(cause));
        error
    })?;
    Ok(array.cast_into()?)
}

/// As [`ndarray`], for an object to write to.
#[inline(always)]
pub fn output<'py>(object: &Bound<'py, PyAny>) -> PyResult<NdArray<'py>> {
    let shared = ndarray("out", object)?;
    if is_writable(&shared) || shared.is(object) {
        return Ok(shared);
    }
    // Older NumPy marks whatever comes through DLPack read-only; `asarray` asks the owner.
    let offered = object.py().import("numpy")?.call_method1("asarray", (object,))?.cast_into()?;
    Ok(if data(&offered) == data(&shared) { offered } else { shared })
}

#[inline(always)]
fn data(array: &NdArray) -> *mut u8 {
    // SAFETY: the pointer is that of a live array object.
    unsafe { (*array.as_array_ptr()).fields.data.cast() }
}

#[inline(always)]
fn is_writable(array: &NdArray) -> bool {
    // SAFETY: the pointer is that of a live array object.
    unsafe { (*array.as_array_ptr()).fields.flags & NPY_ARRAY_WRITEABLE != 0 }
}

#[inline(always)]
fn dtype_of(array: &NdArray) -> Option<Dtype> {
    let dtype = array.dtype();
    match dtype.num() {
        number if number == NPY_TYPES::NPY_UBYTE as c_int => Some(Dtype::U8),
        number
            if number == NPY_TYPES::NPY_FLOAT as c_int
                && dtype.is_native_byteorder() == Some(true) =>
        {
            Some(Dtype::F32)
        }
        _ => None,
    }
}

/// A view of `array`, which must be uint8, or float32 if `floats` allows.
#[inline(always)]
pub fn view<'a>(name: &str, array: &'a NdArray, floats: bool) -> PyResult<Array<'a>> {
    let Some(dtype) = dtype_of(array).filter(|&dtype| floats || dtype == Dtype::U8) else {
        let wanted = if floats { "uint8 or float32" } else { "uint8" };
        refuse!(Type, "{name} has dtype {}; it must be {wanted}", array.dtype());
    };
    let (shape, strides) = (array.shape(), array.strides());
    let axes = filled(shape.len(), |i| Axis { len: shape[i], stride: strides[i] });
    // SAFETY: this is NumPy's own description of the memory, and our reference keeps it alive.
    Ok(unsafe { Array::from_raw(data(array), axes, dtype) })
}

/// A view of `array` to write a result of `dtype` to.
#[inline(always)]
pub fn view_mut<'a>(array: &'a NdArray, dtype: Dtype) -> PyResult<ArrayMut<'a>> {
    if dtype_of(array) != Some(dtype) {
        refuse!(Type, "out has dtype {}, but the result is {}", array.dtype(), dtype.name());
    }
    if !is_writable(array) {
        refuse!(Value, "out is read-only; it must be writable");
    }
    let view = view("out", array, true)?;
    // SAFETY: NumPy says that the array is writable.
    Ok(unsafe { ArrayMut::assume_writable(view) }?)
}

/// A new C-contiguous array, not yet filled, and a view to fill it through.
#[inline(always)]
pub fn create<'py, R>(
    py: Python<'py>,
    shape: &[usize],
    dtype: Dtype,
    fill: impl FnOnce(ArrayMut) -> PyResult<R>,
) -> PyResult<NdArray<'py>> {
    create_bytes(py, shape, dtype, |bytes| fill(ArrayMut::packed(bytes, shape, dtype)))
}

/// As [`create`], filled through its bytes.
#[inline]
pub fn create_bytes<'py, R>(
    py: Python<'py>,
    shape: &[usize],
    dtype: Dtype,
    fill: impl FnOnce(&mut [u8]) -> PyResult<R>,
) -> PyResult<NdArray<'py>> {
    let number = match dtype {
        Dtype::U8 => NPY_TYPES::NPY_UBYTE,
        Dtype::F32 => NPY_TYPES::NPY_FLOAT,
    };
    // SAFETY: NumPy only reads `shape`, whose usizes have npy_intp's layout, and returns a new
    // reference to an array or else null with an exception. rust-numpy's `new` would panic there.
    let array: NdArray = unsafe {
        let class = npyffi::get_type_object(py, NpyTypes::PyArray_Type);
        let (axes, lens) = (shape.len() as c_int, shape.as_ptr().cast_mut().cast());
        let object = PY_ARRAY_API.PyArray_New(
            py,
            class,
            axes,
            lens,
            number as c_int,
            ptr::null_mut(),
            ptr::null_mut(),
            0,
            0,
            ptr::null_mut(),
        );
        Bound::from_owned_ptr_or_err(py, object)?.cast_into_unchecked()
    };
    let len = shape.iter().product::<usize>() * dtype.bytes();
    // SAFETY: the array has just been allocated with `len` bytes, and nobody else has seen it.
    // They come from NumPy's allocator, so hold arbitrary values; `fill` overwrites them all.
    let bytes = unsafe { std::slice::from_raw_parts_mut(data(&array), len) };
    fill(bytes)?;
    Ok(array)
}

/// The elements of a uint8 array, in C order.
pub fn to_bytes<T: for<'b> From<&'b [u8]>>(name: &str, array: &NdArray) -> PyResult<T> {
    with_bytes(name, array, |bytes| T::from(bytes))
}

/// Shows `read` the elements of a uint8 array, in C order. `read` must not run Python code.
#[inline(always)]
pub fn with_bytes<R>(name: &str, array: &NdArray, read: impl FnOnce(&[u8]) -> R) -> PyResult<R> {
    if !is_plain_bytes(array) {
        view(name, array, false)?;
        return Ok(read(array.call_method0("tobytes")?.extract()?));
    }
    let len = array.len();
    // SAFETY: a C-contiguous uint8 array is `len` bytes, and our reference keeps them alive.
    Ok(read(unsafe { std::slice::from_raw_parts(data(array), len) }))
}

/// Whether `array` is uint8 and C-contiguous.
#[inline]
pub fn is_plain_bytes(array: &NdArray) -> bool {
    array.is_c_contiguous() && dtype_of(array) == Some(Dtype::U8)
}

/// Lends `write` the elements of `array`. `write` must not run Python code, or borrow an array.
#[inline]
pub fn with_bytes_mut(name: &str, array: &NdArray, write: impl FnOnce(&mut [u8])) -> PyResult<()> {
    if !is_plain_bytes(array) || !is_writable(array) {
        refuse!(Value, "{name} must be a writable, C-contiguous uint8 array");
    }
    // SAFETY: such an array is `len` writable bytes, and our reference keeps them alive.
    write(unsafe { std::slice::from_raw_parts_mut(data(array), array.len()) });
    Ok(())
}
