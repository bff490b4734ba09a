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

    /// Performs or records an operation. A spawn's id is left in `op`.
    fn submit(&self, op: &mut Op<Obj>) -> PyResult<()>;

    /// Adds or removes a lone tag without making an operation, if it can. Says whether it did.
    #[inline]
    fn try_toggle_tag(&self, _entity: Entity, _classes: &[Any<'py>], _is_on: bool) -> bool {
        false
    }
}

impl<'py> Sink<'py> for World<'py> {
    #[inline]
    fn world(&self) -> &World<'py> {
        self
    }

    #[inline(always)]
    fn try_toggle_tag(&self, entity: Entity, classes: &[Any<'py>], is_on: bool) -> bool {
        let [class] = classes else { return false };
        if !class.is_instance_of::<PyType>() {
            return false;
        }
        let Some(tag) = self.get().registry.find(self.py(), class.as_ptr()) else { return false };
        tag.schema.get().role == Role::Tag
            && self.get().with_idle_data(
                self.py(),
                #[inline(always)]
                |data| data.tag_unobserved(entity, tag.ty, is_on),
            ) == Some(true)
    }

    #[inline(always)]
    fn submit(&self, op: &mut Op<Obj>) -> PyResult<()> {
        // Inlined, each call keeps only the checks and the commit of its own operation.
        let is_done = self.get().with_idle_data(
            self.py(),
            #[inline(always)]
            |data| data.perform_unobserved(op),
        );
        if is_done == Some(true) {
            return Ok(());
        }
        perform(self, op)
    }
}

/// Hands an operation to the sink, and gives the `None` that its call returns.
#[inline(always)]
pub fn submit<'py>(sink: &impl Sink<'py>, op: &mut Op<Obj>) -> PyResult<Any<'py>> {
    sink.submit(op)?;
    Ok(none(sink))
}

#[inline]
pub fn none<'py>(sink: &impl Sink<'py>) -> Any<'py> {
    let py = sink.world().py();
    py.None().into_bound(py)
}
