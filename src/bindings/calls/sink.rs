//! Where a call's operation goes, so that `World` and `Commands` share the code of their calls.

use crate::bindings::model::schema::Role;
use crate::bindings::model::world::World;
use crate::bindings::runtime::Any;
use crate::bindings::runtime::object::Obj;
use crate::storage::Entity;
use crate::world::{Op, perform};
use pyo3::prelude::*;
use pyo3::types::PyType;

/// Where a call's operation goes: to a world now, or into a buffer of commands.
pub trait Sink<'py> {
    fn world(&self) -> &World<'py>;
    /// A spawn's id is left in `op`.
    fn take(&self, op: &mut Op<Obj>) -> PyResult<()>;

    /// Adds or removes a lone tag without making an operation, if it can. Says whether it did.
    #[inline(always)]
    fn tag(&self, _entity: Entity, _classes: &[Any<'py>], _is_on: bool) -> bool {
        false
    }
}

impl<'py> Sink<'py> for World<'py> {
    #[inline(always)]
    fn world(&self) -> &World<'py> {
        self
    }

    #[inline(always)]
    fn tag(&self, entity: Entity, classes: &[Any<'py>], is_on: bool) -> bool {
        let [class] = classes else { return false };
        let known = class
            .is_instance_of::<PyType>()
            .then(|| self.get().registry.find(self.py(), class.as_ptr()));
        known.flatten().filter(|known| known.schema.get().role == Role::Tag).is_some_and(|tag| {
            self.get().with_idle_data(self.py(), |data| data.tag_unobserved(entity, tag.ty, is_on))
                == Some(true)
        })
    }

    #[inline(always)]
    fn take(&self, op: &mut Op<Obj>) -> PyResult<()> {
        if self.get().with_idle_data(self.py(), |data| data.perform_unobserved(op)) == Some(true) {
            return Ok(());
        }
        perform(self, op)
    }
}

#[inline(always)]
pub fn done<'py>(sink: &impl Sink<'py>, op: &mut Op<Obj>) -> PyResult<Any<'py>> {
    sink.take(op).map(|()| none(sink))
}

#[inline(always)]
pub fn none<'py>(sink: &impl Sink<'py>) -> Any<'py> {
    sink.world().py().None().into_bound(sink.world().py())
}
