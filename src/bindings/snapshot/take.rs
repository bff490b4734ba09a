//! Walks an object and records its parts.
//!
//! User code may run in the middle of a walk and change anything. So the contents of a container
//! are first copied out as leaves, and only then are those that hold more looked into.

use super::classes::{self, Class, Reading};
use super::graph::{Base, Graph, Item, Kind, Part, Root};
use super::{MOST_NESTING, leaves, raw, reduce, with_stack};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::object::Obj;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyTuple};
use pyo3::{ffi, intern};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The parts of an object, or `None` if it is a leaf.
pub fn graph_of(object: &Any<'_>, root: Root) -> PyResult<Option<Graph>> {
    let mut walk = Walk {
        root: object,
        graph: Graph { parts: SmallVec::new(), is_tree: true, root },
        seen: FxHashMap::default(),
        depth: 0,
        identities_met: 0,
    };
    Ok(walk.record(object, Place::Value)?.map(|_| walk.graph))
}

/// Where an object was found.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Value,
    /// In a key or a set member, where anything that is hashed by identity is a reference.
    Key,
    /// As the `__dict__` of an object.
    Attributes,
}

struct Walk<'a, 'py> {
    root: &'a Any<'py>,
    graph: Graph,
    /// The part for each address. The object is kept so that no other takes its address. An entry
    /// names a place if the object would be recorded differently in another.
    seen: FxHashMap<(*mut ffi::PyObject, Option<Place>), (usize, Any<'py>)>,
    depth: usize,
    /// Counts the objects met that are looked into as values but are references as keys.
    identities_met: usize,
}

impl<'py> Walk<'_, 'py> {
    /// Gives the index of an object's part, or `None` if the object is a leaf.
    fn record(&mut self, object: &Any<'py>, place: Place) -> PyResult<Option<usize>> {
        if leaves::is_atom(object) {
            return Ok(None);
        }
        if let Some(base) = classes::common_container(object) {
            return self.once(object, place, |walk| walk.container(object, base, place));
        }
        if self.graph.root == Root::Component && object.is(self.root) {
            return self.once(object, place, |walk| walk.component(object));
        }
        let Some(class) = classes::looked_into(object) else { return Ok(None) };
        if class.hashes_by_identity {
            self.identities_met += 1;
            if place == Place::Key {
                return Ok(None);
            }
        }
        self.once(object, place, |walk| match class.reading {
            Reading::Container(base) => walk.container(object, base, place),
            Reading::Instance(base) => walk.instance(object, &class, base, place),
            Reading::Array => walk.array(object, &class),
            _ => walk.reduced(object, &class, place),
        })
    }

    fn component(&mut self, object: &Any<'py>) -> PyResult<Option<usize>> {
        let class = classes::describe(&object.get_type());
        match class.reading_as_component {
            Reading::Never => Ok(None),
            Reading::Container(base) => self.container(object, base, Place::Value),
            Reading::Instance(base) => self.instance(object, &class, base, Place::Value),
            Reading::Array => self.array(object, &class),
            _ => self
                .reduced(object, &class, Place::Value)?
                .map_or_else(|| reduce::refuse(object), |index| Ok(Some(index))),
        }
    }

    /// Finds the part that an object already has, or lets `add` add one.
    fn once(
        &mut self,
        object: &Any<'py>,
        place: Place,
        add: impl FnOnce(&mut Self) -> PyResult<Option<usize>>,
    ) -> PyResult<Option<usize>> {
        if self.graph.parts.is_empty() {
            return add(self);
        }
        if let Some(index) = self.find(object, place) {
            self.graph.is_tree = false;
            return Ok(Some(index));
        }
        let (address, identities_before) = (object.as_ptr(), self.identities_met);
        self.seen.insert((address, None), (self.graph.parts.len(), object.clone()));
        let added = self.nested(place, add)?;
        match added {
            None => drop(self.seen.remove(&(address, None))),
            Some(index) if self.identities_met > identities_before && self.is_frozen(index) => {
                self.seen.remove(&(address, None));
                self.seen.insert((address, Some(place)), (index, object.clone()));
            }
            Some(_) => {}
        }
        Ok(added)
    }

    fn find(&mut self, object: &Any<'py>, place: Place) -> Option<usize> {
        if object.is(self.root) {
            return Some(0);
        }
        if let Some((index, _)) = self.seen.get(&(object.as_ptr(), None)) {
            return Some(*index);
        }
        let (index, _) = self.seen.get(&(object.as_ptr(), Some(place)))?;
        self.identities_met += 1;
        Some(*index)
    }

    /// Whether a part is a tuple or a hashable dataclass, whose hash is made of its contents.
    fn is_frozen(&self, index: usize) -> bool {
        let part = &self.graph.parts[index];
        let is_dataclass = |class: &Obj| {
            class
                .bind(self.root.py())
                .cast()
                .is_ok_and(|class| classes::describe(class).is_dataclass)
        };
        match part.kind {
            Kind::Container(Base::Tuple) | Kind::Instance(Base::Tuple) => true,
            Kind::Instance(_) => part.is_value && part.items[0].as_leaf().is_some_and(is_dataclass),
            _ => false,
        }
    }

    /// Runs `add` one level down. An object and its `__dict__` count as one level.
    fn nested<R>(
        &mut self,
        place: Place,
        add: impl FnOnce(&mut Self) -> PyResult<R>,
    ) -> PyResult<R> {
        let levels = usize::from(place != Place::Attributes);
        if self.depth + levels >= MOST_NESTING {
            bail!(
                EcsValueError,
                "a value of a deep type is nested more than {MOST_NESTING} levels deep; \
                 flatten it, for example by linking its objects through ids or indexes"
            );
        }
        self.depth += levels;
        let added = with_stack(|| add(self));
        self.depth -= levels;
        added
    }

    /// Adds a part with no items yet, so that a cycle can lead back to it.
    fn open(&mut self, kind: Kind, is_value: bool) -> usize {
        self.graph.parts.push(Part { kind, is_value, original: None, items: Vec::new() });
        self.graph.parts.len() - 1
    }

    fn item(&mut self, object: &Any<'py>, place: Place) -> PyResult<Item> {
        Ok(self.record(object, place)?.map_or_else(|| Item::leaf(object), Item::Part))
    }

    /// Adds a part that holds these leaves, and looks into those that hold more.
    fn filled(&mut self, kind: Kind, mut items: Vec<Item>, values: Place) -> PyResult<usize> {
        let py = self.root.py();
        let index = self.open(kind, matches!(kind, Kind::Container(Base::Tuple | Base::FrozenSet)));
        for (position, item) in items.iter_mut().enumerate() {
            let Some(leaf) = item.as_leaf().filter(|leaf| !leaves::is_atom(leaf.bind(py))) else {
                continue;
            };
            let place = if kind.hashes(position) { Place::Key } else { values };
            if let Some(inner) = self.record(leaf.bind(py), place)? {
                *item = Item::Part(inner);
            }
        }
        self.graph.parts[index].items = items;
        Ok(index)
    }

    fn container(
        &mut self,
        object: &Any<'py>,
        base: Base,
        place: Place,
    ) -> PyResult<Option<usize>> {
        let (kind, values) = match (base, place) {
            (Base::Dict, Place::Attributes) => (Kind::Attributes, Place::Value),
            (Base::Tuple, Place::Key) => (Kind::Container(base), Place::Key),
            _ => (Kind::Container(base), Place::Value),
        };
        self.filled(kind, contents(object, base)?, values).map(Some)
    }

    fn instance(
        &mut self,
        object: &Any<'py>,
        class: &Class,
        base: Base,
        place: Place,
    ) -> PyResult<Option<usize>> {
        let index = self.open(Kind::Instance(base), class.hashes_by_value);
        let of_class = Item::leaf(&object.get_type());
        let (slots, contents) = (filled_slots(object), contents(object, base)?);
        let fields = if class.is_dataclass && place == Place::Key { place } else { Place::Value };
        let attributes = self.attributes(raw::attributes(object)?, fields)?;
        let slots = self.filled(Kind::Container(Base::Tuple), slots, fields)?;
        let values = if base == Base::Tuple && place == Place::Key { place } else { Place::Value };
        let contents = self.filled(Kind::Container(base), contents, values)?;
        // The object alone says whether it is shared.
        self.graph.parts[contents].is_value = true;
        self.graph.parts[index].items =
            vec![of_class, attributes, Item::Part(slots), Item::Part(contents)];
        if class.hashes_by_value {
            self.share_as_value(index, 1);
        }
        Ok(Some(index))
    }

    /// Records a `__dict__`.
    fn attributes(&mut self, dict: Option<Any<'py>>, values: Place) -> PyResult<Item> {
        match dict {
            None => Ok(Item::leaf(self.root.py().None().bind(self.root.py()))),
            Some(dict) if values == Place::Key => {
                self.filled(Kind::Attributes, contents(&dict, Base::Dict)?, values).map(Item::Part)
            }
            Some(dict) if classes::common_container(&dict) == Some(Base::Dict) => {
                self.item(&dict, Place::Attributes)
            }
            Some(dict) => self.item(&dict, Place::Value),
        }
    }

    /// Lets an item that only describes a value be shared as freely as the value.
    fn share_as_value(&mut self, index: usize, position: usize) {
        if let Item::Part(inner) = self.graph.parts[index].items[position] {
            self.graph.parts[inner].is_value = true;
        }
    }

    fn array(&mut self, array: &Any<'py>, class: &Class) -> PyResult<Option<usize>> {
        let py = array.py();
        let dtype = array.getattr(intern!(py, "dtype"))?;
        // The code of any other dtype, such as that of records or objects, does not describe it.
        if !"biufcmMSU".contains(dtype.getattr(intern!(py, "kind"))?.extract::<char>()?) {
            return self.reduced(array, class, Place::Value);
        }
        let items = vec![
            Item::leaf(&dtype.getattr(intern!(py, "str"))?),
            Item::leaf(&array.getattr(intern!(py, "shape"))?),
            Item::leaf(&array.call_method0(intern!(py, "tobytes"))?),
        ];
        self.filled(Kind::Array, items, Place::Value).map(Some)
    }

    fn reduced(
        &mut self,
        object: &Any<'py>,
        class: &Class,
        place: Place,
    ) -> PyResult<Option<usize>> {
        let Some(reduction) = reduce::take_apart(object, class)? else {
            return match class.base {
                // Its `__deepcopy__` works, and all that it holds is in plain sight.
                Some(base) if reduce::deepcopy_works(object, class)? => {
                    self.instance(object, class, base, place)
                }
                None if reduce::deepcopy_works(object, class)? => reduce::refuse(object),
                _ => Ok(None),
            };
        };
        let index = self.open(Kind::Reduced, class.hashes_by_value);
        let fields = if class.is_dataclass && place == Place::Key { place } else { Place::Value };
        let nothing = || Item::leaf(object.py().None().bind(object.py()));
        let mut items = Vec::with_capacity(8);
        items.push(Item::leaf(&reduction.constructor));
        items.push(self.item(&reduction.arguments, Place::Value)?);
        items.push(match classes::common_container(&reduction.state) {
            Some(Base::Dict) if reduction.state_is_attributes => {
                self.attributes(Some(reduction.state), fields)?
            }
            _ => self.item(&reduction.state, Place::Value)?,
        });
        items.push(self.item(&reduction.list_items, Place::Value)?);
        items.push(self.item(&reduction.dict_items, Place::Value)?);
        items.push(Item::leaf(&reduction.state_setter));
        items.push(self.attributes(reduction.omitted_attributes, Place::Value)?);
        items.push(if reduction.omits_slots {
            let slots = filled_slots(object);
            Item::Part(self.filled(Kind::Container(Base::Tuple), slots, Place::Value)?)
        } else {
            nothing()
        });
        self.graph.parts[index].items = items;
        if class.hashes_by_value {
            (0..8).for_each(|position| self.share_as_value(index, position));
        }
        if class.reading == Reading::Immutable {
            self.graph.parts[index].original = Some(Obj::held(object));
        }
        Ok(Some(index))
    }
}

/// The number and the value of each of an object's `__slots__` that has a value, in turn.
fn filled_slots(object: &Any<'_>) -> Vec<Item> {
    let py = object.py();
    let mut items = Vec::new();
    for (number, offset) in classes::describe(&object.get_type()).slots.iter().enumerate() {
        // SAFETY: the offset is that of a slot of this class, which holds an object or null.
        let value = unsafe { Bound::from_borrowed_ptr_or_opt(py, *raw::slot(object, *offset)) };
        if let Some(value) = value {
            items.extend([Item::leaf(&pyo3::types::PyInt::new(py, number)), Item::leaf(&value)]);
        }
    }
    items
}

/// What an instance of `base` or of a subclass holds, as leaves. No overridden method is called.
fn contents(object: &Any<'_>, base: Base) -> PyResult<Vec<Item>> {
    let py = object.py();
    let native = || classes::native_base_and_slots(&object.get_type()).0;
    let read = |name| native().getattr(name)?.call_method1(intern!(py, "__get__"), (object,));
    let mut items = Vec::new();
    match base {
        Base::Object => {}
        // SAFETY: the object is a list, and making a leaf runs no Python code.
        Base::List => items = unsafe { raw::list_items(object) }.iter().map(Item::leaf).collect(),
        Base::Tuple => {
            items = object.cast::<PyTuple>()?.as_slice().iter().map(Item::leaf).collect()
        }
        // SAFETY: as above, for a set.
        Base::Set | Base::FrozenSet => unsafe {
            items.reserve_exact(ffi::PySet_Size(object.as_ptr()) as usize);
            raw::for_each_member(object, |member| items.push(Item::leaf(member)));
        },
        Base::Dict | Base::DefaultDict => {
            if base == Base::DefaultDict {
                let factory = read(intern!(py, "default_factory"))?;
                items.extend([Item::leaf(py.None().bind(py)), Item::leaf(&factory)]);
            }
            // SAFETY: as above, for a dict.
            unsafe {
                items.reserve_exact(2 * ffi::PyDict_Size(object.as_ptr()) as usize);
                raw::for_each_key_and_value(object, |held| items.push(Item::leaf(held)));
            }
        }
        Base::OrderedDict => {
            for pair in native().call_method1(intern!(py, "items"), (object,))?.try_iter()? {
                items.extend(pair?.cast::<PyTuple>()?.as_slice().iter().map(Item::leaf));
            }
        }
        Base::Deque => {
            items.push(Item::leaf(&read(intern!(py, "maxlen"))?));
            for held in native().call_method1(intern!(py, "__iter__"), (object,))?.try_iter()? {
                items.push(Item::leaf(&held?));
            }
        }
        Base::ByteArray => {
            items.push(Item::leaf(&PyBytes::new(py, &object.cast::<PyByteArray>()?.to_vec())));
        }
    }
    Ok(items)
}
