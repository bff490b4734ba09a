//! The calls of a session that change the world. They wait in order, as commands do, until it ends.

use super::Session;
use super::native_spawns::NativeParts;
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{Cell, End, Entity, Link, Object, TypeId};
use crate::world::op::Tree;
use crate::world::react::turn::Turn;
use crate::world::{Data, Host, Op, Parts, Refusal, WALK_BYTES};
use rustc_hash::FxHashSet;
use std::hash::Hash;

/// One call that waits. Those that programs make by the thousand are kept small.
#[derive(Clone, Copy)]
pub(super) enum Call {
    Despawn(Entity),
    /// Its parts are the next `words` of [`Calls::words`].
    NativeSpawn {
        entity: Entity,
        words: u32,
    },
    /// The next of [`Calls::ops`].
    Other,
}

pub(super) struct Calls<O> {
    pub list: Vec<Call>,
    /// The parts of the native spawns, as `NativeParts` reads them.
    pub words: Vec<u64>,
    pub ops: Vec<Op<O>>,
    /// The components that a waiting call removes, so that a later `set` must wait too.
    removed: FxHashSet<(Entity, TypeId)>,
    /// The cascading edges that a waiting call removes, which a later `despawn` will not find.
    cut: FxHashSet<Link>,
}

impl<O> Default for Calls<O> {
    fn default() -> Self {
        Self {
            list: Vec::new(),
            words: Vec::new(),
            ops: Vec::new(),
            removed: FxHashSet::default(),
            cut: FxHashSet::default(),
        }
    }
}

impl<O: Object> Calls<O> {
    /// Applies the calls as a buffer of commands. Inside a callback they join the queue.
    pub fn apply<H: Host<Object = O>>(self, turn: &mut Turn<'_, H>) -> Result<(), H::Error> {
        let mut words = &self.words[..];
        let mut next_parts = |count: u32| {
            NativeParts(words.split_off(..count as usize).expect("each spawn has its words"))
        };
        if self.ops.is_empty() && turn.is_outermost() {
            // Spawns and despawns never merge, so they need no list of operations.
            turn.allow(self.list.len());
            for call in self.list {
                match call {
                    Call::Despawn(entity) => {
                        if turn.is_interrupted()
                            || !turn.perform_unobserved(&mut Op::Despawn { entity })
                        {
                            turn.apply_command(Op::Despawn { entity })?;
                        }
                    }
                    Call::NativeSpawn { entity, words } => {
                        let parts = next_parts(words);
                        if turn.is_interrupted() || !turn.spawn_unobserved(entity, parts.clone()) {
                            turn.apply_command(parts.into_spawn(entity))?;
                        }
                    }
                    Call::Other => unreachable!("there are no operations"),
                }
            }
            return Ok(());
        }
        let bytes = self.list.len() * (size_of::<Op<O>>() + WALK_BYTES)
            + self.words.len() * size_of::<Cell<O>>();
        let mut others = self.ops.into_iter();
        let ops = self.list.into_iter().map(|call| match call {
            Call::Despawn(entity) => Op::Despawn { entity },
            Call::NativeSpawn { entity, words } => next_parts(words).into_spawn(entity),
            Call::Other => others.next().expect("each has its operation"),
        });
        if let Err(shortage) = room::ask(bytes) {
            ops.for_each(|op| turn.abandon(&op));
            turn.fail(shortage.into());
            return Ok(());
        }
        turn.apply_in_order(ops.collect())
    }

    /// Whether a waiting call removes this component.
    pub fn removes(&self, entity: Entity, ty: TypeId) -> bool {
        self.removed.contains(&(entity, ty))
    }

    /// Notes what `op` takes away.
    fn note_losses(&mut self, data: &Data<O>, op: &Op<O>) -> Result<(), Shortage> {
        let edges = &data.storage.edges;
        match *op {
            Op::Remove { entity, ref types } => {
                types.iter().try_for_each(|ty| insert(&mut self.removed, (entity, *ty)))
            }
            Op::Unlink { source, ty, target } if edges.of(ty).rules.cascades => {
                let targets = data.targets_among(source, ty, target).into_iter();
                targets
                    .flat_map(|target| edges.of(ty).directions(Link { ty, source, target }))
                    .try_for_each(|link| insert(&mut self.cut, link))
            }
            Op::Link(link, _) => {
                let relation = edges.of(link.ty);
                match relation.first_other(End::Source, link.source) {
                    Some(old)
                        if old != link.target
                            && relation.rules.exclusive
                            && relation.rules.cascades =>
                    {
                        insert(&mut self.cut, Link { target: old, ..link })
                    }
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }
}

fn insert<T: Eq + Hash>(set: &mut FxHashSet<T>, item: T) -> Result<(), Shortage> {
    room::ask(room::rehash_bytes::<T>(set.len(), set.capacity(), 1))?;
    set.insert(item);
    Ok(())
}

impl<O: Object> Session<O> {
    /// Has `op` wait for the end. Gives the id of the entity that it spawns, or [`Entity::NONE`].
    pub fn record(&mut self, data: &mut Data<O>, mut op: Op<O>) -> Result<Entity, Refusal> {
        room::ask_to_keep(size_of::<Call>() + size_of::<Op<O>>())?;
        if op.spawns() {
            data.check(&op)?;
            data.issue_ids(&mut op);
        }
        self.calls.note_losses(data, &op)?;
        let spawned = op.spawned().first().copied().unwrap_or(Entity::NONE);
        self.calls.list.put(Call::Other);
        self.calls.ops.put(op);
        Ok(spawned)
    }

    /// Records a despawn, and hides the entity and its cascade at once.
    #[inline]
    pub fn despawn(&mut self, data: &Data<O>, entity: Entity) -> Result<(), Shortage> {
        let is_stored = data.storage.entities.locate(entity).is_some();
        if is_stored && self.is_dead(entity) {
            return Ok(());
        }
        room::ask(size_of::<Call>())?;
        self.calls.list.put(Call::Despawn(entity));
        if !is_stored {
            return Ok(());
        }
        let mut next = self.dead().len();
        self.mark_dead(entity)?;
        while let Some(target) = self.dead().get(next).copied() {
            let relations = data.storage.edges.in_use();
            for relation in relations.filter(|relation| relation.rules.cascades) {
                for source in relation.others(End::Target, target) {
                    if !self.calls.cut.contains(&Link { ty: relation.ty, source, target }) {
                        self.mark_dead(source)?;
                    }
                }
            }
            next += 1;
        }
        Ok(())
    }

    /// What a clone of `source` is made from, as the kernel sees it now.
    pub fn read_tree(
        &self,
        data: &mut Data<O>,
        source: Entity,
        overrides: Parts<O>,
    ) -> Result<Tree<O>, Refusal> {
        self.locate(data, source)?;
        data.ask_for_clone(source)?;
        let mut tree = Tree::read(&data.storage, source, overrides, |entity| self.is_dead(entity));
        for (entity, parts) in tree.originals.iter().zip(&mut tree.parts) {
            for part in parts {
                part.cells = self.value(data, *entity, part.ty)?;
            }
        }
        for (link, cells) in tree.edges.iter_mut().filter(|(_, cells)| !cells.is_empty()) {
            *cells = self.edge_value(data, *link)?;
        }
        Ok(tree)
    }
}
