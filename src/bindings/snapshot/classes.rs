//! Decides how the instances of a class are recorded. Nothing here runs Python code.

use super::graph::Base;
use super::raw;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::EcsValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFrozenSet, PyList, PySet, PyString, PyTuple, PyType};
use pyo3::{ffi, intern};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::OnceLock;

/// How the instances of a class are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// They are references.
    Never,
    /// The class is exactly this built-in container.
    Container(Base),
    /// Attribute by attribute, along with the contents of this base.
    Instance(Base),
    /// The class is exactly NumPy's array.
    Array,
    /// Through `__reduce_ex__`, and they are known to be immutable.
    Immutable,
    /// Through `__reduce_ex__`, and all their state is in them or in their referents.
    SelfContained,
    /// Through `__reduce_ex__`, which may read state from anywhere.
    Opaque,
}

/// What snapshots need to know of a class.
pub struct Class {
    pub reading: Reading,
    /// How an instance is read when it is itself the component of a deep type.
    pub reading_as_component: Reading,
    /// The built-in class on which a Python class builds, if snapshots can read that one.
    pub base: Option<Base>,
    /// Where the `__slots__` lie in an instance.
    pub slots: Vec<isize>,
    pub hashes_by_identity: bool,
    pub hashes_by_value: bool,
    pub is_dataclass: bool,
    pub is_array: bool,
    /// Whether Python code gives it a `__deepcopy__`.
    pub has_deepcopy: bool,
    /// Whether Python code gives it a `__getstate__`.
    pub has_getstate: bool,
    /// Whether Python code gives it a `__reduce__` or a `__reduce_ex__`.
    pub has_reduce: bool,
    /// The top-level package that defines it.
    pub package: String,
    /// The same for the native class that gives it its layout.
    pub native_package: String,
}

/// Classes that stand for something else, whether or not they define `__eq__`.
const REFERENCES: [&str; 12] = [
    "function",
    "property",
    "builtin_function_or_method",
    "code",
    "memoryview",
    "method",
    "method-wrapper",
    "type",
    "weakref.CallableProxyType",
    "weakref.ProxyType",
    "weakref.ReferenceType",
    "mappingproxy",
];

const IMMUTABLE: [&str; 17] = [
    "complex",
    "range",
    "datetime.date",
    "datetime.datetime",
    "datetime.time",
    "datetime.timedelta",
    "datetime.timezone",
    "decimal.Decimal",
    "fractions.Fraction",
    "pathlib.PosixPath",
    "pathlib.PurePosixPath",
    "pathlib.PureWindowsPath",
    "pathlib.WindowsPath",
    "re.Pattern",
    "uuid.UUID",
    "ipaddress.IPv4Address",
    "ipaddress.IPv6Address",
];

/// Native classes that are known to share no state but their referents.
const SELF_CONTAINED: [&str; 8] = [
    "array.array",
    "ecsreact._core.Instance",
    "pygame.color.Color",
    "pygame.math.Vector2",
    "pygame.math.Vector3",
    "pygame.rect.FRect",
    "pygame.rect.Rect",
    "types.SimpleNamespace",
];

/// How many classes are remembered before all are forgotten.
const MOST_REMEMBERED: usize = 1024;

thread_local! {
    /// By CPython's version tag, which is new for each class and after each change to one.
    static KNOWN: RefCell<FxHashMap<u32, Rc<Class>>> = RefCell::default();
}

static IS_HANDLE: OnceLock<fn(&Any<'_>) -> bool> = OnceLock::new();

/// Sets the test for the library's own objects that are references whatever their class defines.
/// It must run no Python code.
pub fn recognise_handles(is_handle: fn(&Any<'_>) -> bool) {
    IS_HANDLE.get_or_init(|| is_handle);
}

/// Which of the commonest containers an object is, if it is of exactly that class.
#[inline]
pub fn common_container(object: &Any<'_>) -> Option<Base> {
    if object.is_exact_instance_of::<PyList>() {
        Some(Base::List)
    } else if object.is_exact_instance_of::<PyDict>() {
        Some(Base::Dict)
    } else if object.is_exact_instance_of::<PyTuple>() {
        Some(Base::Tuple)
    } else if object.is_exact_instance_of::<PySet>() {
        Some(Base::Set)
    } else if object.is_exact_instance_of::<PyFrozenSet>() {
        Some(Base::FrozenSet)
    } else {
        None
    }
}

/// The class of an object, unless the object is a reference.
pub fn looked_into(object: &Any<'_>) -> Option<Rc<Class>> {
    let class = describe(&object.get_type());
    (class.reading != Reading::Never && !is_handle(object)).then_some(class)
}

pub fn is_handle(object: &Any<'_>) -> bool {
    IS_HANDLE.get().is_some_and(|is_handle| is_handle(object))
}

pub fn describe(class: &Bound<'_, PyType>) -> Rc<Class> {
    let version = raw::structure(class).tp_version_tag;
    if let Some(known) = KNOWN.with_borrow(|known| known.get(&version).cloned()) {
        return known;
    }
    let described = Rc::new(examine(class));
    // A class has the tag 0 until an attribute is next looked up on it.
    if version != 0 {
        KNOWN.with_borrow_mut(|known| {
            if known.len() >= MOST_REMEMBERED {
                known.clear();
            }
            known.insert(version, described.clone());
        });
    }
    described
}

fn examine(class: &Bound<'_, PyType>) -> Class {
    let py = class.py();
    let ancestors = raw::ancestors(class);
    let definer = |name| ancestors.iter().find(|ancestor| raw::defined(ancestor, name).is_some());
    let derives_from = |name| ancestors.iter().any(|ancestor| full_name(ancestor) == name);
    // A `Counter` reduces to its items, which are read directly just as well.
    let is_customised = |name| {
        definer(name)
            .is_some_and(|by| is_python_class(by) && full_name(by) != "collections.Counter")
    };

    let (native, slots) = native_base_and_slots(class);
    let (name, native_name) = (full_name(class), full_name(&native));
    let base = base_named(&native_name);
    let is_dataclass = definer(intern!(py, "__dataclass_fields__")).is_some();
    let has_equality = definer(intern!(py, "__eq__")).is_some_and(|by| full_name(by) != "object");
    let has_getstate = is_customised(intern!(py, "__getstate__"));
    let has_deepcopy = is_customised(intern!(py, "__deepcopy__"));
    let has_reduce =
        is_customised(intern!(py, "__reduce__")) || is_customised(intern!(py, "__reduce_ex__"));
    let copies_itself =
        has_getstate || has_deepcopy || has_reduce || is_customised(intern!(py, "__setstate__"));
    let is_numpy_value = (derives_from("numpy.generic") && !derives_from("numpy.void"))
        || derives_from("numpy.dtype");

    let is_reference = derives_from("enum.Enum") || REFERENCES.contains(&&*native_name);
    let reading = match base {
        _ if is_reference || !(has_equality || is_dataclass) => Reading::Never,
        _ if IMMUTABLE.contains(&&*name) || (is_numpy_value && native.is(class)) => {
            Reading::Immutable
        }
        _ if name == "numpy.ndarray" => Reading::Array,
        Some(base) if native.is(class) => Reading::Container(base),
        Some(base) if is_dataclass || !copies_itself => Reading::Instance(base),
        // The library gives a component, which is a dataclass, its `__reduce__`.
        None if SELF_CONTAINED.contains(&&*native_name) && (is_dataclass || !copies_itself) => {
            Reading::SelfContained
        }
        _ => Reading::Opaque,
    };

    let reading_as_component = match (reading, base) {
        (Reading::Never, _) if is_reference || (native.is(class) && base.is_some()) => {
            Reading::Never
        }
        (Reading::Never | Reading::Opaque, Some(base)) => Reading::Instance(base),
        (Reading::Never, None) => Reading::Opaque,
        _ => reading,
    };

    let hash = definer(intern!(py, "__hash__"))
        .and_then(|by| raw::defined(by, intern!(py, "__hash__")))
        .filter(|hash| !hash.is_none());
    let identity_hash = raw::defined(&py.get_type::<PyAny>(), intern!(py, "__hash__"));
    let hashes_by_identity = match (&hash, &identity_hash) {
        (Some(hash), Some(identity_hash)) => !has_equality || hash.is(identity_hash),
        _ => false,
    };
    Class {
        reading,
        reading_as_component,
        base,
        slots,
        hashes_by_identity,
        hashes_by_value: hash.is_some() && !hashes_by_identity,
        is_dataclass,
        is_array: native_name == "numpy.ndarray",
        has_deepcopy: has_deepcopy && !is_dataclass,
        has_getstate,
        has_reduce,
        package: package_of(&name),
        native_package: package_of(&native_name),
    }
}

fn package_of(full_name: &str) -> String {
    full_name.split_once('.').map_or("builtins", |(package, _)| package).to_owned()
}

/// Whether a `class` statement made the class. CPython gives all of those one traversal.
fn is_python_class(class: &Bound<'_, PyType>) -> bool {
    let traversal =
        |class: &Bound<'_, PyType>| raw::structure(class).tp_traverse.map(|f| f as usize);
    traversal(class) == traversal(&class.py().get_type::<EcsValueError>())
}

/// The native class that gives a class its layout, and the slots that Python classes add to that.
pub fn native_base_and_slots<'py>(class: &Bound<'py, PyType>) -> (Bound<'py, PyType>, Vec<isize>) {
    let mut class = class.clone();
    let mut slots = Vec::new();
    while is_python_class(&class) {
        slots.extend(raw::slot_offsets(&class));
        // SAFETY: a Python class has a base.
        class =
            unsafe { PyType::from_borrowed_type_ptr(class.py(), raw::structure(&class).tp_base) };
    }
    (class, slots)
}

/// The public module and the name of a class. A built-in class has only its name.
fn full_name(class: &Bound<'_, PyType>) -> String {
    let name = String::from_utf8_lossy(raw::c_name(class));
    if raw::structure(class).tp_flags & ffi::Py_TPFLAGS_HEAPTYPE == 0 || name.contains('.') {
        return name.into_owned();
    }
    let module = raw::defined(class, intern!(class.py(), "__module__"));
    let module = module.and_then(|module| module.cast_into::<PyString>().ok());
    let module = module.as_ref().map(|module| module.to_string_lossy()).unwrap_or_default();
    format!("{}.{name}", module.split("._").next().unwrap_or_default())
}

fn base_named(name: &str) -> Option<Base> {
    Some(match name {
        "object" => Base::Object,
        "list" => Base::List,
        "tuple" => Base::Tuple,
        "set" => Base::Set,
        "frozenset" => Base::FrozenSet,
        "dict" => Base::Dict,
        "bytearray" => Base::ByteArray,
        "collections.OrderedDict" => Base::OrderedDict,
        "collections.defaultdict" => Base::DefaultDict,
        "collections.deque" => Base::Deque,
        _ => return None,
    })
}
