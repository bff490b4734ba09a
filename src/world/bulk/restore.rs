//! Takes a world back to a copy of its storage.
//!
//! What differs is first changed through the ordinary operations, so that watchers hear of it.
//! Then the copy takes the storage's place, which brings back the order of rows, edges and ids.

use crate::query::TableCache;
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{
    Column, End, Entity, Ids, Link, Object, Relation, Selection, Storage, Table, TableId, TypeId,
    Types, same_row,
};
use crate::world::commit::memory::WALK_BYTES;
use crate::world::op::parts_of;
use crate::world::react::turn::Turn;
use crate::world::unobserved::Change;
use crate::world::{Data, EdgeValue, Host, Op, Patch};
use rustc_hash::FxHashSet;

/// The operations that lead from the present to the past, in the order in which they can be done.
struct Steps<O> {
    removals: Vec<Op<O>>,
    doomed: Ids,
    additions: Vec<Op<O>>,
}

impl<O: Object> Steps<O> {
    /// About what [`Self::between`] takes: patches, sets of ids, and an operation for each entity
    /// that has changed its table and each edge that is missing.
    fn bytes_between(now: &Storage<O>, past: &Storage<O>, revived: usize) -> usize {
        let moved_from = |table: &Table| {
            let Some(present) = now.find_table(&table.types) else { return table.ids.len() };
            if now.table(present).ids[..] == table.ids[..] {
                return 0;
            }
            let has_left =
                |id: &&Entity| now.entities.locate(**id).is_none_or(|at| at.table != present);
            table.ids.iter().filter(has_left).count()
        };
        let moved = past.tables.iter().map(moved_from).sum::<usize>().max(revived);
        let doomed = (now.entities.alive() + revived).saturating_sub(past.entities.alive());
        let (edges_now, edges_past) = (now.edges.count(), past.edges.count());
        let rewritten_bytes = |&Relation { ty, .. }: &Relation| {
            let each = size_of::<Op<O>>() + 2 * past.edge_value_bytes(ty);
            differing_slots(now, past, ty).len() * each
        };
        past.edges.in_use().map(rewritten_bytes).sum::<usize>()
            + (moved + edges_now.abs_diff(edges_past)) * (size_of::<Op<O>>() + 2 * past.widest_row)
            + (revived + doomed) * WALK_BYTES
            + edges_now.max(edges_past) * Relation::LISTING_BYTES
            + past.memory()
    }

    fn between(now: &Storage<O>, past: &Storage<O>, revived: &[Entity]) -> Self {
        let doomed = past.entities.missing_from(&now.entities);
        let mut steps =
            Self { removals: Vec::new(), doomed: doomed[..].into(), additions: Vec::new() };
        let spawn = |entity: &Entity| Op::Spawn {
            entity: *entity,
            parts: parts_of(past, *entity, |_| true),
        };
        steps.additions.extend(revived.iter().map(spawn));
        let doomed = doomed.into_iter().collect();
        let revived = revived.iter().copied().collect();
        for table in 0..past.tables.len() {
            steps.compare_table(now, past, TableId::from_index(table), &revived);
        }
        steps.compare_edges(now, past, &doomed, &revived);
        steps
    }

    /// Most entities are in the row that they had, and are compared column by column.
    fn compare_table(
        &mut self,
        now: &Storage<O>,
        past: &Storage<O>,
        table: TableId,
        revived: &FxHashSet<Entity>,
    ) {
        let ids = &past.table(table).ids;
        let present = now.find_table(&past.table(table).types);
        let present_ids = present.map_or(&[][..], |present| &now.table(present).ids);
        let in_place = Selection::all(ids.len()).filter(|row| {
            let entity = ids[row];
            let is_revived = !revived.is_empty() && revived.contains(&entity);
            let has_stayed = present_ids.get(row) == Some(&entity);
            if !has_stayed && !is_revived {
                self.compare_entity(now, past, entity);
            }
            has_stayed && !is_revived
        });
        let Some(present) = present else { return };
        for place in past.table(table).places(0) {
            let columns = past.columns(place);
            let columns_now = now.columns(now.first_place(present, place.ty));
            if std::ptr::eq(columns, columns_now) {
                continue; // They are still shared, so nothing has written to them.
            }
            let rows = Column::differing(columns, columns_now, &in_place);
            if !rows.is_empty() {
                let patch = |(field, column): (usize, &Column<O>)| {
                    let mut values = column.empty_like();
                    values.gather(column, &rows);
                    Patch { ty: place.ty, field, values, rows: Selection::all(rows.len()) }
                };
                let mut changed = Ids::default();
                rows.gather(ids, &mut changed);
                self.additions.put(Op::Patch {
                    ids: changed,
                    patches: columns.iter().enumerate().map(patch).collect(),
                });
            }
        }
    }

    /// Adds the steps for an entity that has changed its row or its table.
    fn compare_entity(&mut self, now: &Storage<O>, past: &Storage<O>, entity: Entity) {
        let had = now.table_of(entity).expect("it is alive").types.iter().copied();
        let types: Types = had
            .filter(|ty| past.place(entity, *ty).is_none() && !now.edges.is_relation(*ty))
            .collect();
        if !types.is_empty() {
            self.removals.put(Op::Remove { entity, types });
        }
        let parts = parts_of(past, entity, |part| {
            now.place(entity, part.ty).is_none_or(|place| !same_row(&now.read(place), &part.cells))
        });
        if !parts.is_empty() {
            self.additions.put(Op::Insert { entity, parts, replace: true });
        }
    }

    fn compare_edges(
        &mut self,
        now: &Storage<O>,
        past: &Storage<O>,
        doomed: &FxHashSet<Entity>,
        revived: &FxHashSet<Entity>,
    ) {
        for relation in &now.edges.relations {
            let before = past.edges.is_relation(relation.ty).then(|| past.edges.of(relation.ty));
            if doomed.is_empty() && before.is_some_and(|before| before.is_identical(relation)) {
                let slots = differing_slots(now, past, relation.ty);
                slots.for_each(|slot| {
                    if let Some(link) = relation.link_at(slot).filter(|link| relation.leads(*link))
                    {
                        self.relink(past, link);
                    }
                });
                continue;
            }
            for link @ Link { ty, source, target } in
                relation.links().into_iter().filter(|link| !doomed.contains(&link.source))
            {
                let is_retargeted = |before: &Relation| {
                    relation.rules.exclusive && before.first_other(End::Source, source).is_some()
                };
                let stays = |before: &Relation| before.has(source, target) || is_retargeted(before);
                // An edge to a doomed target goes first, so that no cascade follows it.
                if doomed.contains(&target) || !before.is_some_and(stays) && relation.leads(link) {
                    self.removals.put(Op::Unlink { source, ty, target: Some(target) });
                }
            }
            let is_new = |link: &Link| {
                !relation.has(link.source, link.target)
                    || revived.contains(&link.source)
                    || revived.contains(&link.target)
            };
            let differs =
                |link: Link| !same_row(&now.copy_edge_value(link), &past.copy_edge_value(link));
            let Some(before) = before else { continue };
            for link in before.links() {
                if (is_new(&link) || differs(link)) && before.leads(link) {
                    self.relink(past, link);
                }
            }
        }
    }

    /// Adds the step that gives an edge, and its reverse, the value that it had.
    fn relink(&mut self, past: &Storage<O>, link: Link) {
        self.additions.put(Op::Link(link, EdgeValue::Given(past.copy_edge_value(link))));
    }
}

/// The slots of a relation that both have, and in which their values differ.
fn differing_slots<O: Object>(now: &Storage<O>, past: &Storage<O>, ty: TypeId) -> Selection {
    let [now, past] = [now, past].map(|storage| storage.edge_columns(ty));
    let slots = now.iter().chain(past).map(Column::len).min().unwrap_or(0);
    Column::differing(now, past, &Selection::all(slots))
}

/// All that a restore will do, worked out before it changes anything.
struct Plan<O> {
    /// The entities that were alive then and are not now.
    revived: Vec<Entity>,
    /// `None` if nobody is there to hear of them.
    steps: Option<[Op<O>; 3]>,
}

impl<O: Object> Data<O> {
    /// Works out a restore, and asks for the memory that carrying it out takes, and `besides`.
    fn plan_restore(&mut self, past: &Storage<O>, besides: usize) -> Result<Plan<O>, Shortage> {
        let needs_no_steps = self.is_unobserved(Change::Any) && self.tracking.is_idle();
        let now = &self.storage;
        let copy = past.memory() + self.deferred_bytes() + besides;
        room::ask(copy)?;
        let revived = now.entities.missing_from(&past.entities);
        // Births are noted by slot, and cost nothing until an entity is revived.
        let births = if revived.is_empty() { 0 } else { 2 * past.entities.memory() };
        if needs_no_steps {
            room::ask(copy + births)?;
            return Ok(Plan { revived, steps: None });
        }
        room::ask(Steps::bytes_between(now, past, revived.len()))?;
        let Steps { removals, doomed, additions } = Steps::between(now, past, &revived);
        let steps =
            [Op::Together(removals), Op::DespawnBatch { ids: doomed }, Op::Together(additions)];
        self.ask_for(&steps, copy + births)?;
        Ok(Plan { revived, steps: Some(steps) })
    }

    /// Puts a copy of `past` in the place of the storage.
    fn adopt(&mut self, past: &Storage<O>, revived: &[Entity]) {
        self.before_change();
        let mut next = past.copy_to_replace(&self.storage, revived);
        self.carry_deep_objects(&mut next, revived);
        self.tracking.rearrange(&self.storage, &next);
        self.storage = next;
        self.tables_of = TableCache::default();
        self.observers.forget_tables();
    }
}

/// The watchers that a restore rewinds, with what each had waiting in the past.
pub trait Rewind<O> {
    /// What [`Self::rewind`] takes, once the storage has gone from `now` to `past`.
    fn bytes(&self, now: &Storage<O>, past: &Storage<O>) -> usize;
    /// Gives each what it had waiting, in place of all that it has heard.
    fn rewind(&self, data: &mut Data<O>);
}

/// Takes the world back to `past`, and after the last callback rewinds `watchers`.
///
/// The calls that callbacks make meanwhile are dropped: the past already holds their effects.
/// `first` is called before anything changes, when other threads are already kept out. `last` is
/// called after the last callback, while they still are. Either may be called twice, and its error
/// is raised only once the restore is complete.
pub fn restore<H: Host>(
    host: &H,
    past: &Storage<H::Object>,
    watchers: &impl Rewind<H::Object>,
    first: impl Fn() -> Result<(), H::Error>,
    last: Option<impl Fn() -> Result<(), H::Error>>,
) -> Result<(), H::Error> {
    let mut turn = Turn::begin(host, host.lock()?);
    turn.callback_state.is_dropping = true;
    let besides = watchers.bytes(&turn.storage, past);
    let Plan { revived, steps } = match turn.plan_restore(past, besides) {
        Ok(plan) => plan,
        Err(shortage) => {
            let refusal = host.refuse(&turn, shortage.into());
            return turn.finish().and(Err(refusal));
        }
    };
    let began = turn.frozen(|| insist(first));
    let had_observers = steps.is_some() && !turn.observers.is_empty();
    if let Some(steps) = steps {
        turn.callback_state.is_restoring = true;
        turn.execute_in_steps(&steps, |data, last_step| {
            for entity in &revived {
                data.storage.entities.reserve_exactly(*entity);
            }
            data.commit(last_step);
            data.adopt(past, &revived);
        });
        turn.callback_state.is_restoring = false;
    } else {
        turn.adopt(past, &revived);
    }
    watchers.rewind(&mut turn);
    if let Some(last) = last {
        turn.unlocked(|_| insist(last));
    }
    if began.is_err() {
        // Kept any earlier, Ctrl-C would have had the observers miss the restore.
        turn.unlocked(|_| began);
    }
    if had_observers {
        // Spawns that were dropped, or recorded by other threads meanwhile, have used up ids.
        let storage = &mut turn.storage;
        storage.version += 1;
        storage.entities.rewind(&past.entities, storage.version);
    }
    turn.finish()
}

/// Calls `work`, and once more if it fails, as Ctrl-C may have cut it short. Gives the first error.
fn insist<E>(work: impl Fn() -> Result<(), E>) -> Result<(), E> {
    work().inspect_err(|_| _ = work())
}
