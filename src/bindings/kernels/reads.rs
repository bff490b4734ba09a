//! The reads of a world that compiled code does not make for itself.

use super::Function;
use super::run::Run;
use crate::storage::{End, Entity, Link};

pub fn functions() -> Vec<Function> {
    functions![check_component, first_target, find_targets, find_sources, find_edge]
}

/// Fails unless the entity is alive and has the component.
extern "C" fn check_component(run: &mut Run<'_, '_>, class: usize, entity: Entity) -> i64 {
    run.answer(|run| {
        run.session.place(&run.data, entity, run.session.type_of(class))?;
        Ok(0)
    })
}

/// Gives an id, or 0 if there is none.
extern "C" fn first_target(run: &mut Run<'_, '_>, class: usize, source: Entity) -> i64 {
    run.answer(|run| {
        let target = run.session.first_target(&run.data, run.session.type_of(class), source)?;
        Ok(target.unwrap_or(Entity::NONE).to_bits().cast_signed())
    })
}

/// Gives how many were found, and stores where their ids are.
#[inline(always)]
fn find_others(
    run: &mut Run<'_, '_>,
    class: usize,
    end: End,
    entity: Entity,
    ids: &mut *const Entity,
) -> i64 {
    run.answer(|run| {
        run.session.find_others(&run.data, run.session.type_of(class), end, entity)?;
        *ids = run.session.found.as_ptr();
        Ok(run.session.found.len() as i64)
    })
}

extern "C" fn find_targets(
    run: &mut Run<'_, '_>,
    class: usize,
    source: Entity,
    ids: &mut *const Entity,
) -> i64 {
    find_others(run, class, End::Source, source, ids)
}

extern "C" fn find_sources(
    run: &mut Run<'_, '_>,
    class: usize,
    target: Entity,
    ids: &mut *const Entity,
) -> i64 {
    find_others(run, class, End::Target, target, ids)
}

/// Gives the slot of an edge's value, and fails if there is no such edge between live entities.
extern "C" fn find_edge(
    run: &mut Run<'_, '_>,
    class: usize,
    source: Entity,
    target: Entity,
) -> i64 {
    run.answer(|run| {
        let link = Link { ty: run.session.type_of(class), source, target };
        Ok(run.session.edge_slot(&run.data, link)? as i64)
    })
}
