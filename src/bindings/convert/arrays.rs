//! Columns as NumPy arrays, and back.

use crate::bindings::convert::field::Field;
use crate::bindings::convert::ids::entity_of;
use crate::bindings::deep::unwrapped;
use crate::bindings::runtime::errors::{EcsTypeError, bail, shown};
use crate::bindings::runtime::gil::{GilCell, unsafe_shared_under_gil};
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::slots::is_unshared;
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::kind::FIELD_KINDS;
use crate::storage::{Buffer, Column, Entity, Ids, Kind, room};
use crate::tracking::Batch;
use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API};
use numpy::{PyArray1, PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyDict, PyList, PyTuple};
use std::ptr::null_mut;
use std::sync::Arc;

/// What keeps the numbers of an array alive.
enum Memory {
    Column(Column<Obj>),
    #[expect(dead_code, reason = "held to keep its columns alive")]
    Batch(Arc<Batch<Obj>>),
}

/// Owns the numbers of an array. They are never a world's own: NumPy can write through any flag.
#[pyclass(frozen, module = "ecsreact._core")]
pub struct Backing(GilCell<Memory>);

unsafe_shared_under_gil!(Backing);

impl Backing {
    /// The column that an array from [`working_array`] shows.
    pub fn column(&self) -> &Column<Obj> {
        // SAFETY: the column is never replaced or resized. NumPy may change its numbers, and every
        // bit pattern is a valid one.
        match unsafe { self.0.get() } {
            Memory::Column(column) => column,
            Memory::Batch(_) => unreachable!("only working copies are read back"),
        }
    }

    /// Takes the column, if no array shows it any more.
    pub fn take(backing: &Bound<'_, Self>) -> Option<Column<Obj>> {
        if !is_unshared(backing) {
            return None;
        }
        // SAFETY: an array would hold a second reference, and so would a caller of `column`.
        match unsafe { backing.get().0.get() } {
            Memory::Column(column) => Some(std::mem::replace(column, column.empty_like())),
            Memory::Batch(_) => None,
        }
    }
}

/// NumPy's type for a column.
fn dtype(py: Python<'_>, kind: Kind) -> PyResult<&Bound<'_, PyArrayDescr>> {
    // There are no more kinds of column than kinds of field.
    static DTYPES: [PyOnceLock<Py<PyArrayDescr>>; FIELD_KINDS.len()] =
        [const { PyOnceLock::new() }; FIELD_KINDS.len()];
    let look_up = || PyArrayDescr::new(py, kind.dtype_name()).map(Bound::unbind);
    Ok(DTYPES[kind as usize].get_or_try_init(py, look_up)?.bind(py))
}

/// The name of NumPy's type for each kind of field, by its storage name.
pub fn field_kinds(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    FIELD_KINDS.iter().map(|field| (field.name, field.column.dtype_name())).into_py_dict(py)
}

/// An array over `bytes`, with `backing` as its base.
///
/// # Safety
/// `backing` keeps `bytes` alive and in place, and they are aligned for `kind`, a native one.
/// If the array is writable, the pointer was made from a mutable reference.
unsafe fn view<'py>(
    backing: Bound<'py, Backing>,
    bytes: *mut [u8],
    kind: Kind,
    writable: bool,
) -> PyResult<Any<'py>> {
    let py = backing.py();
    let mut len = (bytes.len() / kind.width().unwrap_or(1)) as npyffi::npy_intp;
    // SAFETY: the caller's contract. Both calls take over the reference that they are given.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            dtype(py, kind)?.clone().into_dtype_ptr(),
            1,
            &mut len,
            null_mut(),
            bytes.cast(),
            if writable { NPY_ARRAY_WRITEABLE } else { 0 },
            null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), backing.into_ptr());
        Ok(array)
    }
}

/// An array over a native column, and the owner through which to read it back.
pub fn working_array<'py>(
    py: Python<'py>,
    column: Column<Obj>,
    kind: Kind,
    writable: bool,
) -> PyResult<(Any<'py>, Bound<'py, Backing>)> {
    let backing = Bound::new(py, Backing(GilCell::new(Memory::Column(column))))?;
    // SAFETY: nothing else has seen the backing yet.
    let Memory::Column(column) = (unsafe { backing.get().0.get() }) else {
        unreachable!("the backing was just made from a column")
    };
    let bytes: *mut [u8] = column.bytes_mut();
    // SAFETY: the backing never resizes its column, and gives it up only when no array is left.
    Ok((unsafe { view(backing.clone(), bytes, kind, writable) }?, backing))
}

/// A new array of references to some objects. Those of a deep type are copied.
pub fn object_array<'py>(py: Python<'py>, objects: &[Obj], writable: bool) -> PyResult<Any<'py>> {
    room::ask(objects.len() * size_of::<Py<PyAny>>())?;
    let mut items = Vec::with_capacity(objects.len());
    for object in objects {
        items.push(unwrapped(py, object)?.unbind());
    }
    let array = PyArray1::<Py<PyAny>>::from_vec(py, items).into_any();
    if !writable {
        array.call_method1("setflags", (false,))?;
    }
    Ok(array)
}

/// An array of a column's values, of any kind.
pub fn array_of(
    py: Python<'_>,
    column: Column<Obj>,
    kind: Kind,
    writable: bool,
) -> PyResult<Any<'_>> {
    match &column {
        Column::Objects(objects) => object_array(py, objects, writable),
        _ => Ok(working_array(py, column, kind, writable)?.0),
    }
}

/// An `int64` array of entities, or of other 64-bit words.
pub fn id_array<T: bytemuck::Pod>(
    py: Python<'_>,
    ids: Buffer<T>,
    writable: bool,
) -> PyResult<Any<'_>> {
    array_of(py, Column::W8(ids.cast()), Kind::I64, writable)
}

/// A read-only array over numbers of a batch that holds no objects and has no other reader.
pub fn batch_array<'py>(
    py: Python<'py>,
    batch: &Arc<Batch<Obj>>,
    kind: Kind,
    pick: impl FnOnce(&Batch<Obj>) -> &[u8],
) -> PyResult<Any<'py>> {
    let backing = Bound::new(py, Backing(GilCell::new(Memory::Batch(batch.clone()))))?;
    // SAFETY: a shared batch is never resized.
    unsafe { view(backing, std::ptr::from_ref(pick(batch)).cast_mut(), kind, false) }
}

/// Copies a flat, contiguous array of exactly this native kind. `None` for any other object.
pub fn native_column(array: &Any<'_>, kind: Kind) -> Option<Column<Obj>> {
    let array = array.cast_exact::<PyUntypedArray>().ok()?;
    let width = kind.width()?;
    let wanted = dtype(array.py(), kind).ok()?;
    if array.ndim() != 1 || !array.is_c_contiguous() || !array.dtype().is_equiv_to(wanted) {
        return None;
    }
    // An empty array need not have an address.
    if array.is_empty() {
        return Some(Column::new(kind));
    }
    // SAFETY: a contiguous array has this many bytes, and nothing runs while they are copied.
    let bytes = unsafe {
        let first = (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data;
        std::slice::from_raw_parts(first.cast(), array.len() * width)
    };
    Some(Column::from_bytes(kind, bytes))
}

/// Copies `count` values for a field into a column, and refuses any that it does not take.
pub fn column_of(field: &Field, values: &Any<'_>, count: usize) -> PyResult<Column<Obj>> {
    room::ask(count * field.kind.width().unwrap_or(size_of::<Obj>()))?;
    let column = match native_column(values, field.kind) {
        Some(column) => column,
        None => {
            let mut column = Column::new(field.kind);
            for value in values.try_iter()?.take(count + 1) {
                column.push(&field.cell_of(&value?)?);
            }
            column
        }
    };
    if column.len() != count {
        bail!(EcsValueError, "{} needs {count} values, one for each row", field.label);
    }
    field.check_column(&column)?;
    Ok(column)
}

/// Copies an `int64` array of ids, if there is memory for it. `None` for any other object.
fn native_ids(ids: &Any<'_>) -> PyResult<Option<Ids>> {
    if let Ok(array) = ids.cast_exact::<PyUntypedArray>()
        && array.is_c_contiguous()
    {
        room::ask(array.len().saturating_mul(size_of::<Entity>()))?;
    }
    let Some(Column::W8(words)) = native_column(ids, Kind::I64) else { return Ok(None) };
    Ok(Some(words.cast()))
}

/// The entities that an array, a list or any other collection of ids stands for.
pub fn ids_of(ids: &Any<'_>) -> PyResult<Ids> {
    if let Some(entities) = native_ids(ids)? {
        return Ok(entities);
    }
    if ids.is_exact_instance_of::<PyList>() || ids.is_exact_instance_of::<PyTuple>() {
        return listed_ids(ids);
    }
    let sequence = upcalls::id_sequence(ids.py())?.call1((ids,))?;
    match native_ids(&sequence)? {
        Some(entities) => Ok(entities),
        None => listed_ids(&sequence),
    }
}

/// Reads a sequence of ids one by one.
fn listed_ids(ids: &Any<'_>) -> PyResult<Ids> {
    let count = ids.len()?;
    room::ask(count.saturating_mul(size_of::<Entity>()))?;
    let mut entities = Ids::with_capacity(count);
    for (row, id) in ids.try_iter()?.take(count).enumerate() {
        let id = id?;
        match entity_of(&id) {
            Ok(entity) => entities.push(entity),
            Err(error) if error.is_instance_of::<EcsTypeError>(ids.py()) => bail!(
                EcsTypeError,
                "the ids have {} in row {row}; give only ints that spawn() returned",
                shown(&id)
            ),
            Err(error) => return Err(error),
        }
    }
    Ok(entities)
}
