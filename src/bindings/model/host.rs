//! Python as the host of the core: the lock, the callbacks, and the wording of each refusal.

use crate::bindings::convert::ids::{LAST_OVERSIZED, OVERSIZED_ID};
use crate::bindings::deep::{Version, copy_of};
use crate::bindings::model::world::WorldBase;
use crate::bindings::model::{deep_values, listener};
use crate::bindings::runtime::errors::{
    ComponentExistsError, DeadEntityError, EcsMemoryError, EcsTypeError, FormatError,
    MissingComponentError, ReactionLimitError, RelationError,
};
use crate::bindings::runtime::failures::{keep, raise};
use crate::bindings::runtime::lock::Guard;
use crate::bindings::runtime::object::Obj;
use crate::bindings::runtime::upcalls;
use crate::bindings::runtime::waiting::{give_way, lock_at_gate};
use crate::stack;
use crate::storage::room::Shortage;
use crate::storage::{Entity, MAX_ENTITIES, TypeId};
use crate::world::{Data, Failures, FieldAt, Finding, Host, Notice, Part, Refusal};
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

impl Host for Bound<'_, WorldBase> {
    type Object = Obj;
    type Error = PyErr;
    type Guard<'a>
        = Guard<'a, Data<Obj>>
    where
        Self: 'a;

    #[inline(always)]
    fn lock(&self) -> PyResult<Self::Guard<'_>> {
        lock_at_gate(self.py(), &self.get().data)
    }

    #[inline(always)]
    fn lock_past_gate(&self) -> Self::Guard<'_> {
        self.get().data.try_lock(self.py()).expect("no lock is held while Python code runs")
    }

    #[inline]
    fn call(&self, callback: &Obj, notice: &Notice<'_, Obj>, is_restoring: bool) -> PyResult<bool> {
        listener::call(self, callback, notice, is_restoring)
    }

    fn copy(&self, object: &Obj, at: FieldAt) -> PyResult<Obj> {
        if let Some(version) = Version::of(object) {
            return stack::with_room(|| copy_of(self.py(), version))
                .map_err(|error| deep_values::name_field(self, error, at));
        }
        if object.is_compared_by_value() {
            return Ok(object.clone());
        }
        let copy = upcalls::shallow_copy(self.py())?;
        Ok(Obj::assigned(&stack::with_room(|| copy.call1((object.bind(self.py()),)))?))
    }

    fn inspect(&self, object: &Obj, at: FieldAt) -> PyResult<Finding<Obj>> {
        let Some(version) = Version::of(object) else { return Ok(Finding::default()) };
        version.inspect(self.py()).map_err(|error| deep_values::name_field(self, error, at))
    }

    fn map_ids(
        &self,
        parts: Vec<&mut Part<Obj>>,
        new_ids: &FxHashMap<Entity, Entity>,
    ) -> PyResult<()> {
        stack::with_room(|| deep_values::map_ids(self, parts, new_ids))
    }

    fn emit(&self, event: &Obj) -> PyResult<()> {
        let bus = upcalls::world::_ecs_events(self)?;
        upcalls::event_bus::emit(&bus)?.call1((event.bind(self.py()),)).map(drop)
    }

    fn origin(&self) -> PyResult<Obj> {
        Ok(Obj::held(&upcalls::call_origin(self.py())?.call0()?))
    }

    fn keep(&self, error: PyErr) -> (Obj, bool) {
        keep(self.py(), error)
    }

    fn raise_again(&self, error: &Obj) -> PyErr {
        PyErr::from_value(error.bind(self.py()).clone())
    }

    fn raise(&self, failures: Failures<Obj>) -> PyErr {
        raise(self.py(), failures)
    }

    fn give_way(&self) {
        give_way(self.py());
    }

    #[cold]
    fn refuse(&self, data: &Data<Obj>, refusal: Refusal) -> PyErr {
        let schema = |ty: TypeId| self.get().schema(self.py(), ty);
        let name = |ty: TypeId| schema(ty).get().name.clone();
        let note = |ty: TypeId| self.get().mistakes.namesake_note(ty, &name(ty));
        match refusal {
            Refusal::Dead(entity) => DeadEntityError::new_err(format!(
                "entity {} is not alive: it was despawned, or this world never issued it; \
                 test `entity in world` first",
                match entity {
                    OVERSIZED_ID => LAST_OVERSIZED.with_borrow(String::clone),
                    _ => entity.to_string(),
                }
            )),
            Refusal::Queued(entity) => DeadEntityError::new_err(format!(
                "entity {entity} is queued and does not exist yet; use it once the outermost call \
                 has returned, or its commands are applied"
            )),
            Refusal::Cycle(link) => RelationError::new_err(format!(
                "{} is acyclic, and an edge from entity {} to entity {} would close a cycle; \
                 unrelate the way back first{}",
                name(link.ty),
                link.source,
                link.target,
                note(link.ty)
            )),
            Refusal::BadIds => {
                FormatError::new_err("the entity ids are repeated, missing or out of range")
            }
            Refusal::BadEdges(ty) => FormatError::new_err(format!(
                "the edges of {} do not fit their entities, or are not exclusive or acyclic as \
                 it is declared",
                name(ty)
            )),
            Refusal::ReactionLimit => ReactionLimitError::new_err(format!(
                "callbacks kept making calls past the limit of {}, so the rest were dropped; make \
                 them stop at a value that is already right, or raise World(reaction_limit=)",
                data.callback_state.limit
            )),
            Refusal::EndlessLooks => ReactionLimitError::new_err(
                "an object in a deep type calls tick() or touch() each time that it is compared, \
                 which has it compared again; take the call out of its __reduce__, __getstate__ \
                 or __deepcopy__",
            ),
            Refusal::Missing(entity, ty) => {
                let types = data.storage.table_of(entity).map_or(&[][..], |table| &table.types);
                let has: Vec<String> = types.iter().map(|ty| name(*ty)).collect();
                MissingComponentError::new_err(format!(
                    "entity {entity} has no {} (it has {}); use try_get() if it may be absent{}",
                    name(ty),
                    if has.is_empty() { "nothing".into() } else { has.join(", ") },
                    note(ty)
                ))
            }
            Refusal::NoEdge(link) => MissingComponentError::new_err(format!(
                "entity {} has no edge of {} to entity {}; use try_edge() if it may be absent{}",
                link.source,
                name(link.ty),
                link.target,
                note(link.ty)
            )),
            Refusal::NoEdgeValue(ty) => EcsTypeError::new_err(format!(
                "a new edge of {0} needs a value, as the class has no default for some field; \
                 pass an instance, as in relate(entity, {0}(...), target){1}",
                name(ty),
                note(ty)
            )),
            Refusal::Exists(entity, ty) => ComponentExistsError::new_err(format!(
                "entity {entity} already has {}; use set() to replace it{}",
                name(ty),
                note(ty)
            )),
            Refusal::NoValue(ty, field) => EcsTypeError::new_err(format!(
                "{} has no default; name it in arrays() where the component is new{}",
                schema(ty).get().label_of_first_missing(field),
                note(ty)
            )),
            Refusal::TooManyEntities(count) => EcsMemoryError::new_err(format!(
                "{count} more entities would pass a world's limit of {MAX_ENTITIES}; spawn fewer"
            )),
            Refusal::OutOfMemory { bytes, .. } => Shortage(bytes).into(),
        }
    }
}
