//! The types that one world has met.

use crate::bindings::model::mistakes::check_namesake;
use crate::bindings::model::schema::{Role, Schema};
use crate::bindings::model::world::WorldBase;
use crate::bindings::runtime::errors::bail;
use crate::bindings::runtime::gil::GilCell;
use crate::storage::TypeId;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit, ffi};
use rustc_hash::FxHashMap;
use std::sync::atomic::Ordering::Relaxed;

const MAX_TYPES: usize = 1 << 16;

/// The schema of each type of a world. It only grows, so one found here lives as long as the world.
#[derive(Default)]
pub struct Registry(GilCell<Types>);

#[derive(Default)]
struct Types {
    /// By the number of the type.
    schemas: Vec<Py<Schema>>,
    /// By the address of the class.
    by_class: FxHashMap<usize, TypeId>,
}

/// A type as one world knows it.
#[derive(Clone, Copy)]
pub struct Known<'a, 'py> {
    pub ty: TypeId,
    pub schema: Borrowed<'a, 'py, Schema>,
}

impl Registry {
    #[inline(always)]
    fn with<R>(&self, step: impl FnOnce(&mut Types) -> R) -> R {
        // SAFETY: every step in this file is a lookup or a push, made while holding the GIL.
        step(unsafe { self.0.get() })
    }

    /// The type with this number, if there is one.
    #[inline(always)]
    pub fn get<'a, 'py>(&'a self, py: Python<'py>, ty: TypeId) -> Option<Known<'a, 'py>> {
        let schema = self.with(|types| types.schemas.get(ty.index()).map(Py::as_ptr))?;
        // SAFETY: the registry keeps this schema for as long as it exists.
        Some(Known { ty, schema: unsafe { Borrowed::from_ptr(py, schema).cast_unchecked() } })
    }

    /// The type of the class at this address, if the world has met it.
    #[inline(always)]
    pub fn find<'a, 'py>(
        &'a self,
        py: Python<'py>,
        class: *mut ffi::PyObject,
    ) -> Option<Known<'a, 'py>> {
        self.get(py, self.with(|types| types.by_class.get(&(class as usize)).copied())?)
    }

    pub fn visit(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.with(|types| types.schemas.iter().try_for_each(|schema| visit.call(schema)))
    }
}

impl WorldBase {
    /// The schema of a type that the core has named.
    #[inline(always)]
    pub fn schema<'a, 'py>(&'a self, py: Python<'py>, ty: TypeId) -> Borrowed<'a, 'py, Schema> {
        self.registry.get(py, ty).expect("a registered type").schema
    }

    /// The type of any class, an event's too. A class that is new to the world is registered.
    #[inline(always)]
    pub fn know_any<'a, 'py>(&'a self, class: &Bound<'py, PyAny>) -> PyResult<Known<'a, 'py>> {
        match self.registry.find(class.py(), class.as_ptr()) {
            Some(known) => Ok(known),
            None => self.register(class),
        }
    }

    /// [`Self::know_any`] for a type that an entity can have, which refuses an event.
    #[inline(always)]
    pub fn know<'a, 'py>(&'a self, class: &Bound<'py, PyAny>) -> PyResult<Known<'a, 'py>> {
        let known = self.know_any(class)?;
        if known.schema.get().role == Role::Event {
            known.schema.get().expect_component("an entity cannot have one")?;
        }
        Ok(known)
    }

    #[cold]
    fn register<'a, 'py>(&'a self, class: &Bound<'py, PyAny>) -> PyResult<Known<'a, 'py>> {
        let py = class.py();
        let schema = Schema::of(class)?;
        let full_name = check_namesake(self, schema.get().class.bind(py))?;
        schema.get().settle_depth(py)?;
        let class = schema.get().class.as_ptr();
        let mut data = self.data.lock(py)?;
        // Making the schema ran Python code, which may have registered the class.
        if self.registry.find(py, class).is_none() {
            if data.storage.types.len() == MAX_TYPES {
                let name = &schema.get().name;
                bail!(
                    EcsValueError,
                    "{name} would be past a world's limit of {MAX_TYPES} types; \
                     keep what varies in a field instead of making a class for it"
                );
            }
            let fields = schema.get().fields.iter().enumerate();
            let entity_fields =
                fields.filter(|(_, field)| field.holds_entities()).map(|(at, _)| at);
            let kinds = schema.get().kinds();
            let ty = if schema.get().role == Role::Relation {
                data.storage.add_relation(schema.get().rules, kinds, entity_fields.collect())
            } else {
                data.storage.add_type(kinds, entity_fields.collect())
            };
            if schema.get().is_deep() {
                data.deep.add(ty);
                self.has_deep_types.store(true, Relaxed);
            }
            self.registry.with(|types| {
                types.schemas.push(schema.clone().unbind());
                types.by_class.insert(class as usize, ty);
            });
            self.mistakes.note_name(ty, full_name);
        }
        Ok(self.registry.find(py, class).expect("just registered"))
    }
}
