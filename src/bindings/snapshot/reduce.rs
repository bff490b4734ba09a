//! Takes an object apart by the protocol that `copy.deepcopy` uses.

use super::classes::{Class, Reading};
use super::{leaves, raw};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::{bail, shown};
use pyo3::exceptions::{PyNotImplementedError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

/// What `__reduce_ex__` gives, with `None` for what it leaves out.
pub struct Reduction<'py> {
    pub constructor: Any<'py>,
    pub arguments: Any<'py>,
    pub state: Any<'py>,
    /// A list of what is to be appended.
    pub list_items: Any<'py>,
    /// A list of the pairs that are to be assigned.
    pub dict_items: Any<'py>,
    pub state_setter: Any<'py>,
    /// Whether the state holds attributes, whose order does not matter.
    pub state_is_attributes: bool,
    /// The `__dict__`, if the rest does not cover it, as with a subclass of a native class.
    pub omitted_attributes: Option<Any<'py>>,
    /// Whether the same goes for the `__slots__`.
    pub omits_slots: bool,
}

/// Describes an object, or gives `None` if it declines to be described or copied.
pub fn take_apart<'py>(object: &Any<'py>, class: &Class) -> PyResult<Option<Reduction<'py>>> {
    static REDUCERS: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = object.py();
    let is_immutable = class.reading == Reading::Immutable;
    if class.has_deepcopy && !is_immutable && !deepcopy_works(object, class)? {
        return Ok(None);
    }
    let reduced =
        match REDUCERS.import(py, "copyreg", "dispatch_table")?.get_item(object.get_type())? {
            Some(reducer) => reducer.call1((object,)),
            None => object.call_method1(intern!(py, "__reduce_ex__"), (4,)),
        };
    // A string names a global object, which is its own copy.
    let reduced = unless_declined(py, reduced)?.filter(|it| !it.is_instance_of::<PyString>());
    let Some(reduced) = reduced else { return Ok(None) };
    let given = reduced.cast::<PyTuple>().map(|tuple| tuple.as_slice()).unwrap_or_default();
    if !(2..=6).contains(&given.len()) || !given[1].is_instance_of::<PyTuple>() {
        bail!(
            EcsTypeError,
            "cannot copy a {} in a deep type: its __reduce__ gave {}; \
             return a callable and a tuple of its arguments",
            object.get_type().name()?,
            shown(&reduced)
        );
    }
    let optional =
        |position: usize| given.get(position).cloned().unwrap_or_else(|| py.None().into_bound(py));
    let listed = |position| match optional(position) {
        nothing if nothing.is_none() => Ok(nothing),
        iterator => py.get_type::<PyList>().call1((iterator,)),
    };
    let state = optional(2);
    let attributes = raw::attributes(object)?;
    // A class that says how it is copied leaves out only what its copies should not share.
    let is_complete =
        is_immutable || class.has_getstate || (class.has_reduce && class.has_deepcopy);
    let omits_state = state.is_none() && !is_complete;
    let omits_attributes = omits_state || (class.is_array && !class.has_getstate);
    Ok(Some(Reduction {
        constructor: given[0].clone(),
        arguments: given[1].clone(),
        list_items: listed(3)?,
        dict_items: listed(4)?,
        state_setter: optional(5),
        state_is_attributes: class.is_dataclass
            || attributes.as_ref().is_some_and(|dict| dict.is(&state)),
        state,
        omitted_attributes: attributes.filter(|dict| omits_attributes && !holds_methods(dict)),
        omits_slots: omits_state && !class.slots.is_empty() && class.base.is_none(),
    }))
}

/// Whether a `__dict__` holds bound methods. A constructor binds those to the new object's own
/// parts, so putting the recorded ones in their place would tie the copy to the original.
fn holds_methods(dict: &Any<'_>) -> bool {
    dict.cast::<PyDict>().is_ok_and(|dict| dict.values().iter().any(|it| leaves::is_method(&it)))
}

/// Whether an object has a `__deepcopy__` that makes another object.
pub fn deepcopy_works(object: &Any<'_>, class: &Class) -> PyResult<bool> {
    let py = object.py();
    let name = intern!(py, "__deepcopy__");
    if !class.has_deepcopy && !object.get_type().hasattr(name)? {
        return Ok(false);
    }
    let copy = unless_declined(py, object.call_method1(name, (PyDict::new(py),)))?;
    Ok(copy.is_some_and(|copy| !copy.is(object)))
}

/// Whether `copy.deepcopy` would accept an object, leaving aside what that holds.
pub fn can_be_copied(object: &Any<'_>, class: &Class) -> PyResult<bool> {
    Ok(object.get_type().hasattr(intern!(object.py(), "__deepcopy__"))?
        || take_apart(object, class)?.is_some())
}

/// Refuses an object that can be copied, but whose copies cannot be compared exactly.
pub fn refuse<T>(object: &Any<'_>) -> PyResult<T> {
    bail!(
        EcsTypeError,
        "cannot look into a {} in a deep type: it does not show its state; \
         give it a __reduce__, or register one with copyreg.pickle()",
        object.get_type().name()?
    )
}

/// Gives `None` for the errors by which an object says that it cannot be copied.
fn unless_declined<'py>(
    py: Python<'py>,
    outcome: PyResult<Any<'py>>,
) -> PyResult<Option<Any<'py>>> {
    let Err(error) = outcome else { return outcome.map(Some) };
    let is_from =
        |module, name| PyResult::Ok(error.is_instance(py, &py.import(module)?.getattr(name)?));
    let declined = error.is_instance_of::<PyTypeError>(py)
        || error.is_instance_of::<PyNotImplementedError>(py)
        || is_from("pickle", "PicklingError")?
        || is_from("copy", "Error")?;
    if declined { Ok(None) } else { Err(error) }
}
