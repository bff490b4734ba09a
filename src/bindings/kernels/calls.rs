//! The calls with which compiled code changes a world. One that spawns gives the new id.

use super::Function;
use super::given::Packed;
use super::run::{Failure, Run};
use crate::bindings::calls::entities::bubble_of;
use crate::bindings::calls::parts::given_twice;
use crate::bindings::calls::relations::edge_value_of;
use crate::bindings::model::registry::Known;
use crate::bindings::model::schema::detached;
use crate::bindings::runtime::object::Obj;
use crate::storage::{Entity, Link, TypeId, Types};
use crate::world::{EdgeValue, Op};

pub fn functions() -> Vec<Function> {
    functions![
        despawn,
        spawn,
        clone,
        set,
        add,
        remove,
        add_tag,
        remove_tag,
        relate,
        relate_with_value,
        unrelate,
        unrelate_all,
        emit,
        trigger,
        refuse_repeat
    ]
}

fn result_of(entity: Entity) -> i64 {
    entity.to_bits().cast_signed()
}

fn record(run: &mut Run<'_, '_>, op: Op<Obj>) -> Result<i64, Failure> {
    Ok(result_of(run.session.record(&mut run.data.lock(), op)?))
}

extern "C" fn despawn(run: &mut Run<'_, '_>, entity: Entity) -> i64 {
    run.answer(|run| {
        run.session.despawn(&run.data, entity)?;
        Ok(0)
    })
}

extern "C" fn spawn(run: &mut Run<'_, '_>, given: Packed<'_>) -> i64 {
    run.answer(|run| {
        if let Some(parts) = given.native_parts()
            && let Some(entity) = run.session.spawn_natively(&mut run.data.lock(), None, parts)?
        {
            return Ok(result_of(entity));
        }
        let parts = given.parts(run, None)?;
        record(run, Op::Spawn { entity: Entity::NONE, parts })
    })
}

extern "C" fn clone(run: &mut Run<'_, '_>, source: Entity, overrides: Packed<'_>) -> i64 {
    run.answer(|run| {
        if let Some(parts) = overrides.native_parts()
            && let Some(entity) =
                run.session.spawn_natively(&mut run.data.lock(), Some(source), parts)?
        {
            return Ok(result_of(entity));
        }
        let overrides = overrides.parts(run, None)?;
        let mut tree = run.session.read_tree(&mut run.data.lock(), source, overrides)?;
        tree.copy_objects(run.data.world)?;
        record(run, Op::SpawnTree(Box::new(tree)))
    })
}

extern "C" fn set(run: &mut Run<'_, '_>, entity: Entity, given: Packed<'_>) -> i64 {
    run.answer(|run| {
        if let Some((class, fields)) = given.lone_native_component()
            && run
                .session
                .assign(&mut run.data.lock(), class, entity, |field| Some(fields[field]))?
                .is_some()
        {
            return Ok(0);
        }
        let parts = given.parts(run, Some(entity))?;
        run.session.set(&mut run.data.lock(), entity, parts)?;
        Ok(0)
    })
}

extern "C" fn add(run: &mut Run<'_, '_>, entity: Entity, given: Packed<'_>) -> i64 {
    run.answer(|run| {
        let parts = given.parts(run, Some(entity))?;
        record(run, Op::Insert { entity, parts, replace: false })
    })
}

extern "C" fn remove(run: &mut Run<'_, '_>, entity: Entity, classes: Packed<'_>) -> i64 {
    run.answer(|run| {
        let types: Types = classes.values().map(|given| run.session.type_of(given.class)).collect();
        record(run, Op::Remove { entity, types })
    })
}

extern "C" fn add_tag(run: &mut Run<'_, '_>, entity: Entity, class: usize) -> i64 {
    run.answer(|run| {
        run.session.toggle_tag(entity, class, true)?;
        Ok(0)
    })
}

extern "C" fn remove_tag(run: &mut Run<'_, '_>, entity: Entity, class: usize) -> i64 {
    run.answer(|run| {
        run.session.toggle_tag(entity, class, false)?;
        Ok(0)
    })
}

/// `relate` with a class, which gives a new edge the defaults.
extern "C" fn relate(run: &mut Run<'_, '_>, source: Entity, class: usize, target: Entity) -> i64 {
    run.answer(|run| {
        let world = run.data.world;
        let class = world.get().class_of(world.py(), run.session.type_of(class));
        let (ty, value) = edge_value_of(world.get(), &class)?;
        record(run, Op::Link(Link { ty, source, target }, value))
    })
}

extern "C" fn relate_with_value(
    run: &mut Run<'_, '_>,
    source: Entity,
    value: Packed<'_>,
    target: Entity,
) -> i64 {
    run.answer(|run| {
        let part = value.only_part(run)?;
        record(run, Op::Link(Link { ty: part.ty, source, target }, EdgeValue::Given(part.cells)))
    })
}

extern "C" fn unrelate(run: &mut Run<'_, '_>, source: Entity, class: usize, target: Entity) -> i64 {
    run.answer(|run| {
        let ty = run.session.type_of(class);
        record(run, Op::Unlink { source, ty, target: Some(target) })
    })
}

extern "C" fn unrelate_all(run: &mut Run<'_, '_>, source: Entity, class: usize) -> i64 {
    run.answer(|run| {
        let ty = run.session.type_of(class);
        record(run, Op::Unlink { source, ty, target: None })
    })
}

/// The type of an event, and the event as a read-only object.
fn event_of(run: &mut Run<'_, '_>, event: Packed<'_>) -> Result<(TypeId, Obj), Failure> {
    let part = event.only_part(run)?;
    let world = run.data.world;
    let event = detached(&world.get().schema(world.py(), part.ty), part.cells, true)?;
    Ok((part.ty, Obj::held(&event)))
}

extern "C" fn emit(run: &mut Run<'_, '_>, event: Packed<'_>) -> i64 {
    run.answer(|run| {
        let (_, event) = event_of(run, event)?;
        record(run, Op::Emit(event))
    })
}

extern "C" fn trigger(run: &mut Run<'_, '_>, entity: Entity, event: Packed<'_>) -> i64 {
    run.answer(|run| {
        let (ty, payload) = event_of(run, event)?;
        let world = run.data.world;
        let bubble = bubble_of(world.get(), &world.get().schema(world.py(), ty))?;
        record(run, Op::Trigger { entity, ty, payload, bubble })
    })
}

/// Fails, because a call that takes one component of each class was given two of this one.
extern "C" fn refuse_repeat(run: &mut Run<'_, '_>, class: usize) -> i64 {
    run.answer(|run| {
        let (world, ty) = (run.data.world, run.session.type_of(class));
        Err(given_twice(Known { ty, schema: world.get().schema(world.py(), ty) }).into())
    })
}
