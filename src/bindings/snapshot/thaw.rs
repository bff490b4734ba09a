//! Builds a new object from a graph.

use super::graph::{Base, Graph, Item, Kind, Part};
use super::{MOST_NESTING, classes, raw, with_stack};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::shortcuts;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyFrozenSet, PyList, PySet, PyTuple, PyType};
use pyo3::{ffi, intern};
use smallvec::{SmallVec, smallvec};

/// A level of nesting is up to three parts, and a cycle through tuples is gone round twice.
const MOST_DEPTH: usize = 6 * MOST_NESTING;

pub fn copy_of<'py>(py: Python<'py>, graph: &Graph) -> PyResult<Any<'py>> {
    // The commonest value, a list of leaves, needs none of the records below.
    if let [Part { kind: Kind::Container(Base::List), items, .. }] = &graph.parts[..]
        && graph.is_tree
        && shortcuts::ENABLED
    {
        let leaves = items.iter().map(|item| item.as_leaf().expect("there is no other part"));
        return Ok(PyList::new(py, leaves.map(|leaf| leaf.bind(py)))?.into_any());
    }
    let mut thaw = Thaw {
        py,
        graph,
        copies: smallvec![None; graph.parts.len()],
        is_finished: smallvec![false; graph.parts.len()],
        cycles_met: 0,
        postponed: Vec::new(),
        depth: 0,
    };
    let copy = thaw.part(0)?;
    for (container, base, contents) in thaw.postponed {
        fill(&container, base, &contents)?;
    }
    Ok(copy)
}

struct Thaw<'a, 'py> {
    py: Python<'py>,
    graph: &'a Graph,
    /// By part. A mutable copy is entered before it is filled, so that a cycle can lead back to it.
    copies: SmallVec<[Option<Any<'py>>; 4]>,
    is_finished: SmallVec<[bool; 16]>,
    /// Counts the times that an unfinished copy was used.
    cycles_met: usize,
    /// The sets and dicts that are filled last, because their keys cannot be hashed yet.
    postponed: Vec<(Any<'py>, Base, Vec<Any<'py>>)>,
    depth: usize,
}

impl<'py> Thaw<'_, 'py> {
    fn item(&mut self, item: &Item) -> PyResult<Any<'py>> {
        match item {
            Item::Leaf(leaf) => Ok(leaf.bind(self.py).clone()),
            Item::Part(index) => self.part(*index),
        }
    }

    fn items(&mut self, items: &[Item]) -> PyResult<Vec<Any<'py>>> {
        items.iter().map(|item| self.item(item)).collect()
    }

    fn part(&mut self, index: usize) -> PyResult<Any<'py>> {
        let part = &self.graph.parts[index];
        if let Some(original) = &part.original {
            return Ok(original.bind(self.py).clone());
        }
        if let Some(copy) = &self.copies[index] {
            self.cycles_met += usize::from(!self.is_finished[index]);
            return Ok(copy.clone());
        }
        if self.depth == MOST_DEPTH {
            bail!(
                EcsValueError,
                "cannot copy a value of a deep type: an object is among the arguments that its own \
                 __reduce__ gives; return what leads back to it as its state instead"
            );
        }
        self.depth += 1;
        let copy = with_stack(|| match part.kind {
            Kind::Container(base) => self.container(index, None, base, part),
            Kind::Attributes => self.container(index, None, Base::Dict, part),
            Kind::Instance(base) => self.instance(index, base, part),
            Kind::Array => self.array(index, part),
            Kind::Reduced => self.reduced(index, part),
        })?;
        self.depth -= 1;
        self.is_finished[index] = true;
        Ok(copy)
    }

    /// Enters the copy of a part, unless a cycle has made one meanwhile, and gives the one entered.
    fn enter(&mut self, index: usize, copy: Any<'py>) -> Any<'py> {
        self.copies[index].get_or_insert(copy).clone()
    }

    /// Makes a container with the contents of `part`, as an instance of `class` if there is one.
    fn container(
        &mut self,
        index: usize,
        class: Option<&Bound<'py, PyType>>,
        base: Base,
        part: &Part,
    ) -> PyResult<Any<'py>> {
        let py = self.py;
        let new = intern!(py, "__new__");
        if matches!(base, Base::Tuple | Base::FrozenSet) {
            let items = PyTuple::new(py, self.items(&part.items)?)?.into_any();
            let copy = match (class, base) {
                (None, Base::Tuple) => items,
                (None, _) => base_class(py, base)?.call1((items,))?,
                (Some(class), _) => base_class(py, base)?.call_method1(new, (class, items))?,
            };
            return Ok(self.enter(index, copy));
        }
        let empty = match (class, base) {
            (None, Base::List) => PyList::empty(py).into_any(),
            (None, Base::Dict) => PyDict::new(py).into_any(),
            (None, _) => base_class(py, base)?.call0()?,
            (Some(class), _) => base_class(py, base)?.call_method1(new, (class,))?,
        };
        let copy = self.enter(index, empty);
        let mut contents = Vec::with_capacity(part.items.len());
        let mut can_hash = true;
        for (position, item) in part.items.iter().enumerate() {
            let cycles_before = self.cycles_met;
            contents.push(self.item(item)?);
            can_hash &= self.cycles_met == cycles_before || !part.kind.hashes(position);
        }
        if can_hash {
            fill(&copy, base, &contents)?;
        } else {
            self.postponed.push((copy.clone(), base, contents));
        }
        Ok(copy)
    }

    fn instance(&mut self, index: usize, base: Base, part: &Part) -> PyResult<Any<'py>> {
        let [class, attributes, slots, Item::Part(contents)] = &part.items[..] else {
            unreachable!("an instance has four items")
        };
        let class = self.item(class)?.cast_into::<PyType>()?;
        let copy = self.container(index, Some(&class), base, &self.graph.parts[*contents])?;
        let attributes = self.item(attributes)?;
        if !attributes.is_none() {
            // SAFETY: both are live objects, and CPython checks that they suit each other.
            let failed = unsafe {
                ffi::PyObject_GenericSetDict(
                    copy.as_ptr(),
                    attributes.as_ptr(),
                    std::ptr::null_mut(),
                )
            };
            if failed != 0 {
                return Err(PyErr::fetch(self.py));
            }
        }
        self.set_slots(&copy, slots)?;
        Ok(copy)
    }

    fn set_slots(&mut self, copy: &Any<'py>, slots: &Item) -> PyResult<()> {
        let Item::Part(slots) = slots else { return Ok(()) };
        for pair in self.graph.parts[*slots].items.chunks(2) {
            let (number, value) = (self.item(&pair[0])?.extract::<usize>()?, self.item(&pair[1])?);
            if let Some(offset) = classes::describe(&copy.get_type()).slots.get(number) {
                // SAFETY: the offset is that of a slot of this class, which owns what it holds.
                unsafe { ffi::Py_XDECREF(raw::slot(copy, *offset).replace(value.into_ptr())) };
            }
        }
        Ok(())
    }

    fn array(&mut self, index: usize, part: &Part) -> PyResult<Any<'py>> {
        static ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let items = self.items(&part.items)?;
        let (dtype, shape, bytes) = (&items[0], &items[1], &items[2]);
        let view = ARRAY.import(self.py, "numpy", "ndarray")?.call1((shape, dtype, bytes))?;
        Ok(self.enter(index, view.call_method0(intern!(self.py, "copy"))?))
    }

    fn reduced(&mut self, index: usize, part: &Part) -> PyResult<Any<'py>> {
        let py = self.py;
        let [constructor, arguments, state, appended, assigned, setter, attributes, slots] =
            &part.items[..]
        else {
            unreachable!("a reduced object has eight items")
        };
        let arguments = self.item(arguments)?.cast_into::<PyTuple>()?;
        if let Some(made_by_a_cycle) = &self.copies[index] {
            return Ok(made_by_a_cycle.clone());
        }
        let copy = self.item(constructor)?.call1(arguments)?;
        let copy = self.enter(index, copy);
        let (state, setter) = (self.item(state)?, self.item(setter)?);
        if !setter.is_none() {
            setter.call1((&copy, state))?;
        } else if !state.is_none() {
            set_state(&copy, state)?;
        }
        if let Ok(appended) = self.item(appended)?.cast::<PyList>() {
            for item in appended {
                copy.call_method1(intern!(py, "append"), (item,))?;
            }
        }
        if let Ok(assigned) = self.item(assigned)?.cast::<PyList>() {
            for pair in assigned {
                copy.set_item(pair.get_item(0)?, pair.get_item(1)?)?;
            }
        }
        update_attributes(&copy, &self.item(attributes)?)?;
        self.set_slots(&copy, slots)?;
        Ok(copy)
    }
}

/// Gives an object the state that `__reduce_ex__` described, as `copy.deepcopy` does.
fn set_state<'py>(object: &Any<'py>, mut state: Any<'py>) -> PyResult<()> {
    let py = object.py();
    if classes::describe(&object.get_type()).is_array
        && let Ok(items) = state.cast::<PyTuple>()
    {
        // NumPy may adopt the bytes of its state and write to them, so it must not get the graph's.
        let unshared = items.iter().map(|item| match item.cast::<PyBytes>() {
            Ok(bytes) => PyBytes::new(py, bytes.as_bytes()).into_any(),
            Err(_) => item,
        });
        state = PyTuple::new(py, unshared)?.into_any();
    }
    if object.get_type().hasattr(intern!(py, "__setstate__"))? {
        return object.call_method1(intern!(py, "__setstate__"), (state,)).map(drop);
    }
    let Ok((attributes, slots)) = state.extract::<(Any<'py>, Any<'py>)>() else {
        return update_attributes(object, &state);
    };
    update_attributes(object, &attributes)?;
    if let Ok(slots) = slots.cast::<PyDict>() {
        for (name, value) in slots.copy()? {
            object.setattr(name.cast()?, value)?;
        }
    }
    Ok(())
}

fn update_attributes(object: &Any<'_>, attributes: &Any<'_>) -> PyResult<()> {
    let py = object.py();
    if !attributes.is_none() {
        object
            .getattr(intern!(py, "__dict__"))?
            .call_method1(intern!(py, "update"), (attributes,))?;
    }
    Ok(())
}

fn base_class(py: Python<'_>, base: Base) -> PyResult<Bound<'_, PyType>> {
    static ORDERED_DICT: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static DEFAULT_DICT: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static DEQUE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    Ok(match base {
        Base::Object => py.get_type::<PyAny>(),
        Base::List => py.get_type::<PyList>(),
        Base::Tuple => py.get_type::<PyTuple>(),
        Base::Set => py.get_type::<PySet>(),
        Base::FrozenSet => py.get_type::<PyFrozenSet>(),
        Base::Dict => py.get_type::<PyDict>(),
        Base::ByteArray => py.get_type::<PyByteArray>(),
        Base::OrderedDict => ORDERED_DICT.import(py, "collections", "OrderedDict")?.clone(),
        Base::DefaultDict => DEFAULT_DICT.import(py, "collections", "defaultdict")?.clone(),
        Base::Deque => DEQUE.import(py, "collections", "deque")?.clone(),
    })
}

/// Puts contents into an empty instance of `base` or of a subclass. No overridden method is called.
fn fill<'py>(container: &Any<'py>, base: Base, contents: &[Any<'py>]) -> PyResult<()> {
    let py = container.py();
    let init = intern!(py, "__init__");
    let assign = |pairs: &[Any<'py>]| {
        let dict = container.cast::<PyDict>()?;
        pairs.chunks(2).try_for_each(|pair| dict.set_item(&pair[0], &pair[1]))
    };
    match base {
        Base::Object | Base::Tuple | Base::FrozenSet => Ok(()),
        Base::List => {
            let list = container.cast::<PyList>()?;
            contents.iter().try_for_each(|item| list.append(item))
        }
        Base::Set => {
            let set = container.cast::<PySet>()?;
            contents.iter().try_for_each(|member| set.add(member))
        }
        Base::Dict => assign(contents),
        Base::DefaultDict => {
            base_class(py, base)?.call_method1(init, (container, &contents[1]))?;
            assign(&contents[2..])
        }
        Base::OrderedDict => {
            let set_item = base_class(py, base)?.getattr(intern!(py, "__setitem__"))?;
            let mut pairs = contents.chunks(2);
            pairs.try_for_each(|pair| set_item.call1((container, &pair[0], &pair[1])).map(drop))
        }
        Base::Deque => {
            let items = PyTuple::new(py, &contents[1..])?;
            base_class(py, base)?.call_method1(init, (container, items, &contents[0])).map(drop)
        }
        Base::ByteArray => {
            base_class(py, base)?.call_method1(init, (container, &contents[0])).map(drop)
        }
    }
}
