//! Notices what is allowed but is almost surely a mistake. The Python half judges it, and warns.
//!
//! A warning may be raised as an error, so each check comes before the world changes.

use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::gil::GilCell;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::{Any, upcalls};
use crate::storage::{Cell, Entity, Kind, Link, TypeId};
use crate::tracking::{Inbox, WatcherId};
use crate::world::{BatchPart, Data, Host, Values};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PySet, PyTuple, PyType};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{Arc, Weak};

/// A watcher that reports the old values of a type.
pub enum Keeper {
    Subscription(Weak<Inbox<Obj>>),
    History(WatcherId),
}

impl Keeper {
    fn is_open(&self, data: &Data<Obj>) -> bool {
        match self {
            Self::Subscription(inbox) => inbox.upgrade().is_some_and(|inbox| inbox.is_open()),
            Self::History(id) => data.tracking.is_following(*id),
        }
    }
}

/// What one world remembers in order to notice mistakes.
#[derive(Default)]
pub struct Mistakes {
    notes: GilCell<Notes>,
    /// Each checkpoint of the world holds a clone.
    pub checkpoints: Arc<()>,
}

#[derive(Default)]
struct Notes {
    /// Only types that have object fields are listed.
    keepers: FxHashMap<TypeId, Vec<Keeper>>,
    /// Each type, with the address of a class whose instances need no more judging in its fields.
    judged: FxHashSet<(TypeId, usize)>,
    /// The latest top-level class of each module and name.
    by_name: FxHashMap<String, TypeId>,
    /// The types that share their module and name with another.
    namesakes: FxHashSet<TypeId>,
}

// SAFETY: a weak reference owns no Python object, and is upgraded only while the GIL is held.
unsafe impl Send for Notes {}

impl Mistakes {
    fn with<R>(&self, step: impl FnOnce(&mut Notes) -> R) -> R {
        // SAFETY: every step in this file holds the GIL, and runs no Python code.
        step(unsafe { self.notes.get() })
    }

    /// Notes a new subscription or history, and forgets the type's closed ones.
    pub fn note_keeper(&self, data: &Data<Obj>, ty: TypeId, keeper: Keeper) {
        if [data.storage.kinds(ty), data.storage.edge_kinds(ty)]
            .iter()
            .any(|kinds| kinds.contains(&Kind::Object))
        {
            self.with(|notes| {
                let keepers = notes.keepers.entry(ty).or_default();
                // Sweeping only when the list is full keeps the cost of each note constant.
                if keepers.len() == keepers.capacity() {
                    keepers.retain(|keeper| keeper.is_open(data));
                }
                keepers.push(keeper);
            });
        }
    }

    fn keeps_old_values(&self, data: &Data<Obj>, ty: TypeId) -> bool {
        let has_open = |keepers: &Vec<Keeper>| keepers.iter().any(|keeper| keeper.is_open(data));
        Arc::strong_count(&self.checkpoints) > 1
            || self.with(|notes| notes.keepers.get(&ty).is_some_and(has_open))
    }

    /// Records the name that [`check_namesake`] gave, once its class is registered.
    pub fn note_name(&self, ty: TypeId, name: Option<String>) {
        self.with(|notes| {
            if let Some(earlier) = name.and_then(|name| notes.by_name.insert(name, ty)) {
                notes.namesakes.extend([earlier, ty]);
            }
        });
    }

    /// What an error about a type adds to its message, if another class has the type's name.
    pub fn namesake_note(&self, ty: TypeId, name: &str) -> String {
        if !self.with(|notes| notes.namesakes.contains(&ty)) {
            return String::new();
        }
        format!(
            ". This world has met two classes named {name}, as after a reload or a notebook cell \
             run again; make a new world"
        )
    }
}

/// Warns if the world has another class of the same module and name. Returns that full name,
/// unless the class was defined inside a function or a class.
pub fn check_namesake(world: &WorldBase, class: &Bound<'_, PyType>) -> PyResult<Option<String>> {
    let py = class.py();
    let (Ok(module), Ok(name)) = (class.module(), class.qualname()) else { return Ok(None) };
    let name = name.to_string_lossy();
    if name.contains('.') {
        return Ok(None);
    }
    let full_name = [&*module.to_string_lossy(), &*name].join(".");
    if let Some(earlier) = world.mistakes.with(|notes| notes.by_name.get(&full_name).copied()) {
        let earlier = world.class_of(py, earlier);
        if !earlier.is(class) {
            upcalls::warn_of_namesake(py)?.call1((class, earlier))?;
        }
    }
    Ok(Some(full_name))
}

/// Warns if an object is assigned to the field that holds it, while its old value matters.
#[inline(never)]
pub fn check_assigned_back(
    world: &World<'_>,
    (entity, ty, field): (Entity, TypeId, usize),
    object: &Obj,
) -> PyResult<()> {
    check_holder(world, ty, field, object, |data| {
        let place = data.storage.place(entity, ty)?;
        Some(&data.storage.columns(place)[field].objects()[place.row as usize])
    })
}

/// [`check_assigned_back`], for a field of an edge.
pub fn check_assigned_back_to_edge(
    world: &World<'_>,
    link: Link,
    field: usize,
    object: &Obj,
) -> PyResult<()> {
    check_holder(world, link.ty, field, object, |data| {
        Some(&data.storage.edge_columns(link.ty)[field].objects()[data.storage.edge_slot(link)?])
    })
}

/// `held` finds the object that the field has now.
fn check_holder(
    world: &World<'_>,
    ty: TypeId,
    field: usize,
    object: &Obj,
    held: impl FnOnce(&Data<Obj>) -> Option<&Obj>,
) -> PyResult<()> {
    let py = world.py();
    let mistakes = &world.get().mistakes;
    let value = object.bind(py);
    let case = (ty, value.get_type_ptr() as usize);
    let is_checkpointed = Arc::strong_count(&mistakes.checkpoints) > 1;
    let may_matter = |notes: &mut Notes| {
        (is_checkpointed || notes.keepers.contains_key(&ty)) && !notes.judged.contains(&case)
    };
    if !mistakes.with(may_matter) {
        return Ok(());
    }
    let data = world.lock()?;
    let is_held = held(&data).is_some_and(|held| held.as_ptr() == value.as_ptr());
    if is_held && mistakes.keeps_old_values(&data, ty) {
        drop(data);
        let schema = world.get().schema(py, ty).to_owned();
        upcalls::warn_of_assigning_back(py)?.call1((schema, field, value))?;
        mistakes.with(|notes| notes.judged.insert(case));
    }
    Ok(())
}

/// Warns if a batch for several entities gives one list, dict or set to more than one of them.
pub fn check_sharing(world: &World<'_>, parts: &[BatchPart<Obj>]) -> PyResult<()> {
    let py = world.py();
    for part in parts {
        for (field, given) in part.fields.iter().enumerate().filter(|(_, given)| given.named) {
            let shared = match &given.values {
                Some(Values::Same(Cell::Object(object))) => {
                    Some(object.bind(py)).filter(is_container)
                }
                Some(Values::Each(column)) => {
                    let mut seen = FxHashSet::default();
                    let objects = column.objects().iter().map(|object| object.bind(py));
                    objects.filter(is_container).find(|object| !seen.insert(object.as_ptr()))
                }
                _ => None,
            };
            if let Some(shared) = shared {
                let schema = world.get().schema(py, part.ty).to_owned();
                upcalls::warn_of_sharing(py)?.call1((schema, field, shared))?;
            }
        }
    }
    Ok(())
}

fn is_container(object: &&Any<'_>) -> bool {
    object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyDict>()
        || object.is_instance_of::<PySet>()
}

/// Warns if an object that is about to be stored whole is a list or a tuple of components.
#[inline]
pub fn check_missing_star(value: &Any<'_>) -> PyResult<()> {
    if value.is_exact_instance_of::<PyList>() || value.is_exact_instance_of::<PyTuple>() {
        upcalls::warn_of_missing_star(value.py())?.call1((value,))?;
    }
    Ok(())
}
