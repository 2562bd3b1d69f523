//! All NumPy memory enters here.
//!
//! Memory is lent to a closure, for one call. The closure must be `Send`, so it cannot hold the
//! `Python` token or a bound object (and `clippy.toml` forbids `Python::attach`). So it can neither
//! run Python code nor borrow a second array. Arrays that are needed together are lent together,
//! once it is known that none that is written overlaps another. rust-numpy's own borrow check is
//! not used, because it panics on some aliases and misses others.
//!
//! As in NumPy, it is for the user to keep other threads off an array while the GIL is released.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::hint::black_box;
use std::ops::{Deref, Range};
use std::sync::atomic::AtomicU8;
use std::{mem, slice};

use numpy::npyffi::{NPY_ARRAY_WRITEABLE, NPY_TYPES, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{BoundObject, ffi, intern};

use crate::error::{Result, refuse};
use crate::frame::{Array, ArrayMut, Axis, Dtype, filled};

pub type NdArray<'py> = Bound<'py, PyUntypedArray>;

/// Calls what may release the GIL: NumPy on a large array, a generator, a file, any Python code.
///
/// At exit, Python before 3.14 ends a daemon thread that wants the GIL back by unwinding it, which
/// aborts the process once it reaches PyO3. Here the thread sleeps instead, as in `Python::detach`.
pub fn call<'py>(
    function: &Bound<'py, PyAny>,
    arguments: impl IntoPyObject<'py, Target = PyTuple, Error = PyErr>,
) -> PyResult<Bound<'py, PyAny>> {
    type Raw = *mut ffi::PyObject;
    type Declared = unsafe extern "C" fn(Raw, Raw) -> Raw;
    type Unwinding = unsafe extern "C-unwind" fn(Raw, Raw) -> Raw;
    struct Sleep;
    impl Drop for Sleep {
        fn drop(&mut self) {
            loop {
                std::thread::park();
            }
        }
    }
    let py = function.py();
    let arguments = arguments.into_pyobject(py)?.into_bound();
    let sleep = Sleep;
    // SAFETY: the two ABIs differ only in unwinding, and `black_box` hides the declaration, which
    // denies that. Both objects are live, and the result is a new reference or else null.
    unsafe {
        let call = black_box(mem::transmute::<Declared, Unwinding>(ffi::PyObject_CallObject));
        let result = call(function.as_ptr(), arguments.as_ptr());
        mem::forget(sleep);
        Bound::from_owned_ptr_or_err(py, result)
    }
}

/// [`call`] for the function of NumPy with this name.
fn call_numpy<'py>(name: &str, argument: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    call(&argument.py().import("numpy")?.getattr(name)?, (argument,))
}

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
    let array = call_numpy("from_dlpack", object).map_err(|cause| {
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
    if shared.is(object) {
        return Ok(shared);
    }
    tell_autograd(object)?;
    if is_writable(&shared) {
        return Ok(shared);
    }
    // Older NumPy marks whatever comes through DLPack read-only; `asarray` asks the owner.
    let offered = call_numpy("asarray", object)?.cast_into()?;
    Ok(if data(&offered) == data(&shared) { offered } else { shared })
}

/// If `object` is PyTorch's, a backward pass that needs its old values is to raise, as after `copy_`.
#[cold]
fn tell_autograd(object: &Bound<PyAny>) -> PyResult<()> {
    let py = object.py();
    let modules = py.import(intern!(py, "sys"))?.getattr(intern!(py, "modules"))?;
    let torch = modules.call_method1(intern!(py, "get"), (intern!(py, "torch"),))?;
    if !torch.is_none() && object.is_instance(&torch.getattr(intern!(py, "Tensor"))?)? {
        let graph = torch.getattr(intern!(py, "autograd"))?.getattr(intern!(py, "graph"))?;
        call(&graph.getattr(intern!(py, "increment_version"))?, (object,))?;
    }
    Ok(())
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

/// NumPy's number for the type.
#[inline(always)]
fn type_number(dtype: Dtype) -> c_int {
    (match dtype {
        Dtype::U8 => NPY_TYPES::NPY_UBYTE,
        Dtype::U16 => NPY_TYPES::NPY_USHORT,
        Dtype::I16 => NPY_TYPES::NPY_SHORT,
        Dtype::F16 => NPY_TYPES::NPY_HALF,
        Dtype::F32 => NPY_TYPES::NPY_FLOAT,
    }) as c_int
}

#[inline(always)]
fn dtype_of(array: &NdArray) -> Option<Dtype> {
    described(&array.dtype())
}

/// `None` for a dtype that frames cannot have.
#[inline(always)]
pub fn described(descriptor: &Bound<PyArrayDescr>) -> Option<Dtype> {
    let number = descriptor.num();
    let dtype = Dtype::ALL.into_iter().find(|&dtype| type_number(dtype) == number)?;
    (dtype == Dtype::U8 || descriptor.is_native_byteorder() == Some(true)).then_some(dtype)
}

/// A stand-in with the shape and dtype of `array`. It borrows nothing, so Python may run while it
/// is held. If no frames can have that dtype, the error lists those that are `wanted`.
#[inline(always)]
pub fn outline(
    name: &str,
    array: &NdArray,
    wanted: impl Fn(Dtype) -> bool,
) -> PyResult<Array<'static>> {
    let dtype = dtype_of(array).ok_or_else(|| wrong_dtype(name, &array.dtype(), &wanted))?;
    Ok(Array::blank(array.shape(), dtype))
}

#[cold]
pub fn wrong_dtype(
    name: &str,
    given: &Bound<PyArrayDescr>,
    wanted: &dyn Fn(Dtype) -> bool,
) -> PyErr {
    let names: Vec<_> = Dtype::ALL.into_iter().filter(|&d| wanted(d)).map(Dtype::name).collect();
    let wanted = match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    };
    PyTypeError::new_err(format!("{name} has dtype {given}; it must be {wanted}"))
}

/// Refuses an array that is not uint8.
#[inline(always)]
pub fn check_bytes(name: &str, array: &NdArray) -> PyResult<()> {
    match dtype_of(array) {
        Some(Dtype::U8) => Ok(()),
        _ => Err(wrong_dtype(name, &array.dtype(), &|dtype| dtype == Dtype::U8)),
    }
}

/// Refuses an `out` that is read-only, or not of `dtype`.
#[inline(always)]
pub fn check_writable(out: &NdArray, dtype: Dtype) -> PyResult<()> {
    if dtype_of(out) != Some(dtype) {
        refuse!(Type, "out has dtype {}, but the result is {}", out.dtype(), dtype.name());
    }
    if !is_writable(out) {
        refuse!(Value, "out is read-only; it must be writable");
    }
    Ok(())
}

/// Lends `work` views of `inputs`, and of `out` to write a result of `dtype` to. They may have any
/// strides, and may overlap. If `detach` is set, the GIL is released meanwhile.
#[inline(always)]
pub fn lend_views<const N: usize, T: Send>(
    inputs: [&NdArray; N],
    (out, dtype): (&NdArray, Dtype),
    detach: bool,
    work: impl FnOnce(&[Array; N], ArrayMut) -> T + Send,
) -> PyResult<T> {
    #[inline(always)]
    fn view<'a>(array: &'a NdArray, dtype: Dtype) -> Array<'a> {
        let (shape, strides) = (array.shape(), array.strides());
        let axes = filled(shape.len(), |i| Axis { len: shape[i], stride: strides[i] });
        // SAFETY: this is NumPy's own description of the memory, and our reference keeps it
        // alive. The view ends with `work`, before which no Python code runs that could change it.
        unsafe { Array::from_raw(data(array), axes, dtype) }
    }
    let mut dtypes = [dtype; N];
    for (dtype, input) in dtypes.iter_mut().zip(inputs) {
        *dtype = dtype_of(input).ok_or_else(|| wrong_dtype("frames", &input.dtype(), &|_| true))?;
    }
    check_writable(out, dtype)?;
    let views = std::array::from_fn(|i| view(inputs[i], dtypes[i]));
    // SAFETY: NumPy says that the array is writable.
    let target = unsafe { ArrayMut::assume_writable(view(out, dtype)) }?;
    Ok(if detach { out.py().detach(|| work(&views, target)) } else { work(&views, target) })
}

/// A new C-contiguous array of zeros, or `MemoryError`.
#[inline]
pub fn zeros<'py>(py: Python<'py>, shape: &[usize], dtype: Dtype) -> PyResult<NdArray<'py>> {
    allocate(py, shape, dtype, true)
}

/// `np.empty`, for a result of which every byte will be written. Zeroing it first would add up to
/// a half to a call that only moves or converts values.
///
/// Its bytes are arbitrary. They are lent as `u8`, as those of a caller's `out=np.empty(...)` have
/// to be: they come from behind NumPy's table of functions, where the compiler cannot tell them
/// from bytes that were written.
#[inline]
pub fn empty<'py>(py: Python<'py>, shape: &[usize], dtype: Dtype) -> PyResult<NdArray<'py>> {
    allocate(py, shape, dtype, false)
}

#[inline(always)]
fn allocate<'py>(
    py: Python<'py>,
    shape: &[usize],
    dtype: Dtype,
    zeroed: bool,
) -> PyResult<NdArray<'py>> {
    let (axes, lens) = (shape.len() as c_int, shape.as_ptr().cast_mut().cast());
    // SAFETY: NumPy only reads `shape`, whose usizes have npy_intp's layout, and returns a new
    // reference to an array or else null with an exception. rust-numpy's own would panic there.
    unsafe {
        let descriptor = PY_ARRAY_API.PyArray_DescrFromType(py, type_number(dtype));
        let object = if zeroed {
            PY_ARRAY_API.PyArray_Zeros(py, axes, lens, descriptor, 0)
        } else {
            PY_ARRAY_API.PyArray_Empty(py, axes, lens, descriptor, 0)
        };
        Ok(Bound::from_owned_ptr_or_err(py, object)?.cast_into_unchecked())
    }
}

/// Whether `array` is uint8 and C-contiguous.
#[inline]
pub fn is_plain_bytes(array: &NdArray) -> bool {
    array.is_c_contiguous() && dtype_of(array) == Some(Dtype::U8)
}

/// An array whose bytes are to be lent. It must be C-contiguous, and of this dtype.
#[derive(Clone, Copy)]
pub struct Plain<'a, 'py> {
    pub name: &'a str,
    pub array: &'a NdArray<'py>,
    pub dtype: Dtype,
}

/// A [`Plain`] of uint8.
#[inline(always)]
pub fn plain<'a, 'py>(name: &'a str, array: &'a NdArray<'py>) -> Plain<'a, 'py> {
    Plain { name, array, dtype: Dtype::U8 }
}

impl Plain<'_, '_> {
    #[inline(always)]
    fn memory(self, to_write: bool) -> PyResult<Range<*mut u8>> {
        let Self { name, array, dtype } = self;
        let fits = array.is_c_contiguous() && dtype_of(array) == Some(dtype);
        if !fits || to_write && !is_writable(array) {
            let writable = if to_write { "writable, " } else { "" };
            refuse!(Value, "{name} must be a {writable}C-contiguous {} array", dtype.name());
        }
        // A slice must not start at null, which an empty array may.
        let len = array.len() * dtype.bytes();
        let start = if len == 0 { std::ptr::dangling_mut::<f32>().cast() } else { data(array) };
        Ok(start..start.wrapping_add(len))
    }
}

/// Lends `work` the bytes of some arrays to read, and of others to write.
///
/// It refuses an array that is not as its [`Plain`] says, and one to write that overlaps another.
#[inline(always)]
pub fn lend<const R: usize, const W: usize, T>(
    reads: [Plain; R],
    writes: [Plain; W],
    work: impl FnOnce([&[u8]; R], [&mut [u8]; W]) -> T + Send,
) -> PyResult<T> {
    // SAFETY: the slices end with `work`, which cannot run Python code or borrow again.
    let (reads, writes) = unsafe { slices(reads, writes) }?;
    Ok(work(reads, writes))
}

/// [`lend`], with the GIL released while `work` runs.
pub fn lend_detached<const R: usize, const W: usize, T: Send>(
    py: Python,
    reads: [Plain; R],
    writes: [Plain; W],
    work: impl FnOnce([&[u8]; R], [&mut [u8]; W]) -> T + Send,
) -> PyResult<T> {
    // SAFETY: as in `lend`.
    let (reads, writes) = unsafe { slices(reads, writes) }?;
    Ok(py.detach(|| work(reads, writes)))
}

type Slices<'a, const R: usize, const W: usize> = ([&'a [u8]; R], [&'a mut [u8]; W]);

/// # Safety
/// While the slices live, this thread must not run Python code or borrow an array.
#[inline(always)]
unsafe fn slices<'a, const R: usize, const W: usize>(
    reads: [Plain<'a, '_>; R],
    writes: [Plain<'a, '_>; W],
) -> PyResult<Slices<'a, R, W>> {
    const NOWHERE: Range<*mut u8> = std::ptr::null_mut()..std::ptr::null_mut();
    let (mut read, mut written) = ([NOWHERE; R], [NOWHERE; W]);
    for (memory, array) in read.iter_mut().zip(reads) {
        *memory = array.memory(false)?;
    }
    for (i, array) in writes.into_iter().enumerate() {
        let ours = array.memory(true)?;
        for (theirs, other) in read.iter().zip(reads).chain(written[..i].iter().zip(writes)) {
            if ours.start.max(theirs.start) < ours.end.min(theirs.end) {
                refuse!(Value, "{} overlaps {}; it needs its own memory", array.name, other.name);
            }
        }
        written[i] = ours;
    }
    let len = |memory: &Range<*mut u8>| memory.end.addr() - memory.start.addr();
    // SAFETY: each range is the memory of an array that lives for `'a`. Those to write are
    // writable, and overlap no other.
    Ok(unsafe {
        (
            read.map(|memory| slice::from_raw_parts(memory.start, len(&memory))),
            written.map(|memory| slice::from_raw_parts_mut(memory.start, len(&memory))),
        )
    })
}

/// The lent bytes of a float32 array, as its elements.
pub fn floats<'a>(name: &str, bytes: &'a mut [u8]) -> Result<&'a mut [f32]> {
    // SAFETY: any four bytes are a float.
    match unsafe { bytes.align_to_mut() } {
        ([], floats, []) => Ok(floats),
        _ => refuse!(Value, "{name} is not aligned; it must start at a multiple of 4 bytes"),
    }
}

/// A uint8 `array` if it is C-contiguous, else a copy that is.
#[inline(always)]
pub fn contiguous<'py>(name: &str, array: &NdArray<'py>) -> PyResult<NdArray<'py>> {
    if is_plain_bytes(array) {
        return Ok(array.clone());
    }
    check_bytes(name, array)?;
    Ok(call_numpy("ascontiguousarray", array)?.cast_into()?)
}

/// Shows `read` the elements of any uint8 array, in C order.
#[inline(always)]
pub fn with_bytes<T>(
    name: &str,
    array: &NdArray,
    read: impl FnOnce(&[u8]) -> T + Send,
) -> PyResult<T> {
    lend([plain(name, &contiguous(name, array)?)], [], |[bytes], []| read(bytes))
}

/// The elements of a small uint8 array, in C order.
pub fn to_bytes<T: for<'b> From<&'b [u8]>>(name: &str, array: &NdArray) -> PyResult<T> {
    with_bytes(name, array, |bytes| T::from(bytes))
}

/// The bytes of an array that other processes write too. As atomics, they can be held for good.
pub struct SharedBytes {
    _owner: Py<PyUntypedArray>,
    /// They live as long as the owner, and are lent for no longer.
    bytes: &'static [AtomicU8],
}

impl SharedBytes {
    /// The array must be used for nothing else from now on.
    pub fn new(name: &str, array: NdArray) -> PyResult<Self> {
        let start = plain(name, &array).memory(true)?.start;
        // SAFETY: these are writable bytes, which our reference keeps alive.
        let bytes = unsafe { slice::from_raw_parts(start.cast(), array.len()) };
        Ok(Self { _owner: array.unbind(), bytes })
    }
}

impl Deref for SharedBytes {
    type Target = [AtomicU8];

    fn deref(&self) -> &[AtomicU8] {
        self.bytes
    }
}

/// The bytes of an array that nothing writes, such as a file that is mapped read-only.
pub struct FrozenBytes {
    _owner: Py<PyUntypedArray>,
    /// They live as long as the owner, and are lent for no longer.
    bytes: &'static [u8],
}

impl FrozenBytes {
    pub fn new(name: &str, array: NdArray) -> PyResult<Self> {
        let start = plain(name, &array).memory(false)?.start;
        if is_writable(&array) {
            refuse!(Value, "{name} is writable; it must be read-only");
        }
        // SAFETY: these are the array's bytes, which our reference keeps alive.
        let bytes = unsafe { slice::from_raw_parts(start, array.len()) };
        Ok(Self { _owner: array.unbind(), bytes })
    }
}

impl AsRef<[u8]> for FrozenBytes {
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}
