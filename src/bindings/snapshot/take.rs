//! Walks an object and records its parts.
//!
//! User code may run in the middle of a walk and change anything. So the contents of a container
//! are first copied out as leaves, and only then are those that hold more looked into.

use super::classes::{self, Class, Reading};
use super::contents::{contents, filled_slots};
use super::graph::{Base, Graph, Item, Kind, Part, Root};
use super::naming::UNNAMED;
use super::{MOST_NESTING, leaves, raw, reduce, with_stack};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::object::Obj;
use pyo3::prelude::*;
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
        must_be_copyable: false,
        uncopyable_met: 0,
        uncopyable: FxHashMap::default(),
        library: None,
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
    /// Whether the walk is inside an object that is a reference unless `deepcopy` can copy it.
    must_be_copyable: bool,
    /// Counts the objects met there that `deepcopy` cannot copy, such as locks.
    uncopyable_met: usize,
    /// The objects that turned out to hold one, by address.
    uncopyable: FxHashMap<*mut ffi::PyObject, Any<'py>>,
    /// The package of the innermost object with a `__deepcopy__`. Its native classes are looked
    /// into although they define no `__eq__`: a data frame keeps its columns in such objects.
    library: Option<String>,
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
        let Some(class) = classes::looked_into(object) else {
            return self.reference(object, place);
        };
        if class.hashes_by_identity {
            self.identities_met += 1;
            if place == Place::Key {
                return Ok(None);
            }
        }
        self.once(object, place, |walk| match class.reading {
            Reading::Container(base) => walk.container(object, base, place),
            Reading::Instance(base) if class.is_dataclass || base != Base::Object => {
                walk.instance(object, &class, base, place)
            }
            Reading::Instance(base) => {
                walk.if_copyable(object, |walk| walk.instance(object, &class, base, place))
            }
            Reading::Array => walk.array(object, &class),
            _ if class.has_deepcopy => {
                let outer = walk.library.replace(class.package.clone());
                let added = walk.reduced(object, &class, place);
                walk.library = outer;
                added
            }
            Reading::Opaque if !class.is_dataclass => {
                walk.if_copyable(object, |walk| walk.reduced(object, &class, place))
            }
            _ => walk.reduced(object, &class, place),
        })
    }

    /// Meets an object whose class makes it a reference.
    fn reference(&mut self, object: &Any<'py>, place: Place) -> PyResult<Option<usize>> {
        if self.library.is_none() && !self.must_be_copyable {
            return Ok(None);
        }
        let class = classes::describe(&object.get_type());
        if class.reading_as_component != Reading::Opaque || classes::is_handle(object) {
            return Ok(None);
        }
        if self.library.as_ref() == Some(&class.native_package) {
            return self.once(object, place, |walk| walk.reduced(object, &class, place));
        }
        if self.library.is_none() && !reduce::can_be_copied(object, &class)? {
            self.uncopyable_met += 1;
        }
        Ok(None)
    }

    /// Lets `add` record an object, and takes that back if it holds what `deepcopy` cannot copy.
    fn if_copyable(
        &mut self,
        object: &Any<'py>,
        add: impl FnOnce(&mut Self) -> PyResult<Option<usize>>,
    ) -> PyResult<Option<usize>> {
        if self.uncopyable.contains_key(&object.as_ptr()) {
            self.uncopyable_met += 1;
            return Ok(None);
        }
        let (first_part, met_before) = (self.graph.parts.len(), self.uncopyable_met);
        let outer = std::mem::replace(&mut self.must_be_copyable, true);
        let added = add(self)?;
        self.must_be_copyable = outer;
        if self.uncopyable_met == met_before {
            return Ok(added);
        }
        self.graph.parts.truncate(first_part);
        self.seen.retain(|_, (index, _)| *index < first_part);
        self.uncopyable.insert(object.as_ptr(), object.clone());
        Ok(None)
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
                "{UNNAMED} is nested more than {MOST_NESTING} levels deep; \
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
        // What a library's helper leaves out is its caches.
        let is_helper = class.reading == Reading::Never && index > 0;
        let omitted = reduction.omitted_attributes.filter(|_| !is_helper);
        items.push(self.attributes(omitted, Place::Value)?);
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
