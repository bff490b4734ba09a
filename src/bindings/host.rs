//! Python as the host of the core.

use super::errors::*;
use super::object::Obj;
use super::world::WorldBase;
use crate::storage::{Entity, MAX_ENTITIES, TypeId};
use crate::world::{Data, Host, Refusal};
use pyo3::prelude::*;
use std::ops::DerefMut;

/// Stands for every id that does not fit 64 bits.
const ABSURD_ID: Entity = i64::MIN as Entity;

thread_local! {
    /// The last such id that this thread gave, for the message.
    static LAST_ABSURD: std::cell::RefCell<String> = Default::default();
}

/// The entity that an int of any size stands for.
pub fn entity_numbered(integer: &Bound<'_, PyAny>) -> Entity {
    let entity = super::field::small_integer(integer).map_or(ABSURD_ID, |id| id as Entity);
    if entity == ABSURD_ID {
        LAST_ABSURD.set(shown(integer));
    }
    entity
}

impl Host for Bound<'_, WorldBase> {
    type Object = Obj;
    type Error = PyErr;

    #[inline(always)]
    fn lock(&self) -> PyResult<impl DerefMut<Target = Data<Obj>>> {
        self.get().data.lock(self.py())
    }

    #[cold]
    fn refuse(&self, data: &Data<Obj>, refusal: Refusal) -> PyErr {
        let schema = |ty: TypeId| self.get().schema(self.py(), ty);
        let name = |ty: TypeId| schema(ty).get().name.clone();
        match refusal {
            Refusal::Dead(entity) => DeadEntityError::new_err(format!(
                "entity {} is not alive: it was despawned, or this world never issued it; \
                 test `entity in world` first",
                match entity {
                    ABSURD_ID => LAST_ABSURD.with_borrow(String::clone),
                    _ => (entity as i64).to_string(),
                }
            )),
            Refusal::Missing(entity, ty) => {
                let types = data.storage.table_of(entity).map_or(&[][..], |table| &table.types);
                let has: Vec<String> = types.iter().map(|ty| name(*ty)).collect();
                MissingComponentError::new_err(format!(
                    "entity {entity} has no {} (it has {}); use try_get() if it may be absent",
                    name(ty),
                    if has.is_empty() { "nothing".into() } else { has.join(", ") }
                ))
            }
            Refusal::Exists(entity, ty) => ComponentExistsError::new_err(format!(
                "entity {entity} already has {}; use set() to replace it",
                name(ty)
            )),
            Refusal::NoValue(ty, field) => EcsTypeError::new_err(format!(
                "{} has no default; name it in arrays() where the component is new",
                schema(ty).get().fields[field].label
            )),
            Refusal::TooManyEntities(count) => EcsMemoryError::new_err(format!(
                "{count} more entities would pass a world's limit of {MAX_ENTITIES}; spawn fewer"
            )),
            Refusal::OutOfMemory { count, bytes } => EcsMemoryError::new_err(format!(
                "{count} more entities need {} MiB, more memory than is free; spawn fewer",
                bytes >> 20
            )),
        }
    }
}
