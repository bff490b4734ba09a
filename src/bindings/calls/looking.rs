//! The calls at which a world looks for edits inside the objects of its deep types.

use crate::bindings::model::references::is_handle_or_world;
use crate::bindings::model::world::{World, WorldBase};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::macros::docstring;
use crate::storage::{Entity, TypeId};
use crate::world::{Host, Op, perform};
use pyo3::prelude::*;
use std::sync::atomic::Ordering::Relaxed;

/// How many looks a checkpoint or a restore makes, if callbacks keep editing what they hear of.
const MOST_LOOKS: usize = 8;

/// `tick` in a world that has deep types. What the look raises does not keep the tick from ending.
#[inline(never)]
pub fn tick(world: &World<'_>) -> PyResult<()> {
    let looked = perform(world, &mut Op::Look);
    match (looked, perform(world, &mut Op::Tick)) {
        (Err(first), Err(second)) => {
            second.set_context(world.py(), Some(first));
            Err(second)
        }
        (looked, ticked) => looked.and(ticked),
    }
}

/// `touch` for a deep type, which is a look.
pub fn touch(world: &World<'_>, entity: Entity, ty: TypeId) -> PyResult<()> {
    let data = world.lock()?;
    if !data.gate.is_claimed() {
        data.place(entity, ty).map_err(|refusal| world.refuse(&data, refusal))?;
    }
    drop(data);
    perform(world, &mut Op::Look)
}

#[pymethods]
impl WorldBase {
    /// Looks for edits, and for those that observers make when they hear of them.
    fn _ecs_look(slf: &World<'_>) -> PyResult<()> {
        if !slf.get().has_deep_types.load(Relaxed) {
            return Ok(());
        }
        for _ in 0..MOST_LOOKS {
            let edits_before = slf.lock()?.deep.edits_found;
            perform(slf, &mut Op::Look)?;
            let data = slf.lock()?;
            if data.deep.edits_found == edits_before || data.observers.is_empty() {
                break;
            }
        }
        Ok(())
    }
}

#[doc = docstring!("is_handle")]
#[pyfunction]
pub fn is_handle(value: &Any<'_>) -> bool {
    is_handle_or_world(value)
}
