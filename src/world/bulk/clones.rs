//! Makes many clones of one entity, as that many single calls would.

use crate::query::{ABSTRACT, CHILD_OF};
use crate::storage::{Cell, End, Entity, Ids, Object, TypeId, Types, row_of};
use crate::world::commit::check::check_complete;
use crate::world::op::parts_of;
use crate::world::react::turn::Turn;
use crate::world::unobserved::Change;
use crate::world::{BatchPart, Data, FieldValues, Host, Incoming, Op, Part, Refusal, Values};

/// Clones `source` `count` times, each with its row of `overrides`, and gives the roots' ids.
pub fn clone_batch<H: Host>(
    host: &H,
    source: Entity,
    count: usize,
    overrides: Vec<BatchPart<H::Object>>,
) -> Result<Ids, H::Error> {
    let mut data = host.lock()?;
    data.check_clones(source, count, overrides.iter().map(|part| part.ty))
        .and_then(|()| overrides.iter().try_for_each(check_complete))
        .map_err(|refusal| host.refuse(&data, refusal))?;
    if let Some(mut parts) = data.parts_to_repeat(source, &overrides) {
        parts.extend(overrides);
        let mut op = Op::SpawnBatch { count, ids: Ids::default(), parts };
        data.issue_ids(&mut op);
        data.commit(&op);
        let Op::SpawnBatch { ids, .. } = op else { unreachable!("it was made above") };
        return Ok(ids);
    }
    let mut turn = Turn::begin(host, data);
    let roots = turn.clone_one_by_one(source, count, &overrides)?;
    turn.finish().map(|()| roots)
}

impl<O: Object> Data<O> {
    /// Whether `count` clones of `source` can be made, with overrides of these types.
    pub fn check_clones(
        &self,
        source: Entity,
        count: usize,
        overridden: impl Iterator<Item = TypeId> + Clone,
    ) -> Result<(), Refusal> {
        // A callback's clone is queued, and its original need only be alive by then.
        if !self.gate.is_claimed() {
            self.locate(source)?;
        }
        self.ask_for_clones(source, count, overridden)
    }

    /// What each clone copies, if the clones can take the shortcut of one batch of spawns. They
    /// can if nothing observes them, and the original has no edge, child or mutable object.
    fn parts_to_repeat(
        &mut self,
        source: Entity,
        overrides: &[BatchPart<O>],
    ) -> Option<Vec<BatchPart<O>>> {
        let edges = &self.storage.edges;
        if self.gate.is_claimed()
            || edges.links_at(End::Source, source).next().is_some()
            || edges.of(CHILD_OF).first_other(End::Target, source).is_some()
        {
            return None;
        }
        let overridden = overrides.iter().map(|part| part.ty);
        let parts = parts_of(&self.storage, source, |part| {
            part.ty != ABSTRACT && overridden.clone().all(|ty| ty != part.ty)
        });
        let types: Types = parts.iter().map(|part| part.ty).chain(overridden).collect();
        let are_alike = parts.iter().all(|part| self.is_repeatable(source, part));
        (are_alike && self.is_unobserved(Change::Spawns(&types)))
            .then(|| parts.into_iter().map(repeated).collect())
    }

    /// Whether a clone of `source` would have the very cells of this part.
    fn is_repeatable(&self, source: Entity, part: &Part<O>) -> bool {
        let entity_fields = &self.storage.types[part.ty.index()].entity_fields;
        part.cells.iter().enumerate().all(|(field, cell)| match cell {
            Cell::Bits(bits) => *bits != source.to_bits() || !entity_fields.contains(&field),
            // In a deep type, even an immutable object may be an id.
            Cell::Object(object) => object.is_its_own_copy() && !self.deep.has(part.ty),
        })
    }
}

impl<H: Host> Turn<'_, H> {
    /// Makes each clone with all its reactions, or inside a callback queues each.
    fn clone_one_by_one(
        &mut self,
        source: Entity,
        count: usize,
        overrides: &[BatchPart<H::Object>],
    ) -> Result<Ids, H::Error> {
        let mut roots = Ids::with_capacity(count);
        for row in 0..count {
            let parts = overrides.iter().map(|part| part_in_row(part, row)).collect();
            let mut op = Op::Clone { entity: Entity::NONE, source, parts };
            if !self.is_outermost() {
                self.call_from_callback(&mut op)?;
            } else if !self.clone_with_reactions(&mut op)? {
                break;
            }
            roots.push(op.spawned()[0]);
        }
        Ok(roots)
    }

    /// Says whether the clone was made. If not, its error is kept for the end of the turn.
    fn clone_with_reactions(&mut self, op: &mut Op<H::Object>) -> Result<bool, H::Error> {
        // The reactions to an earlier clone may have despawned the original, or added to it.
        if let Err(refusal) = self.check(op) {
            self.fail(refusal);
            return Ok(false);
        }
        self.callback_state.allowance = self.callback_state.limit;
        self.perform(op)?;
        let was_made = self.locate(op.spawned()[0]).is_ok();
        self.flush();
        Ok(was_made)
    }
}

/// One value for every row.
fn repeated<O>(Part { ty, cells, .. }: Part<O>) -> BatchPart<O> {
    let for_all = |cell| FieldValues { values: Some(Values::Same(cell)), named: true };
    BatchPart { ty, fields: cells.into_iter().map(for_all).collect() }
}

fn part_in_row<O: Object>(part: &BatchPart<O>, row: usize) -> Part<O> {
    let cells = row_of(part.fields.len(), |field| part.with(field, row, Cell::clone));
    // `is_tag` only bears on adding without replacing.
    Part { ty: part.ty, is_tag: false, cells }
}
