//! The calls of a session that change the world. They wait in order, as commands do, until it ends.

mod applying;

use super::Session;
use super::native_spawns::Shape;
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{End, Entities, Entity, Link, Object, TypeId};
use crate::world::op::Tree;
use crate::world::{Data, Op, Parts, Refusal};
use rustc_hash::FxHashSet;
use std::hash::Hash;

/// How many calls the first allocations have room for.
const FIRST_CALLS: usize = 64;

/// One call that waits. Those that programs make by the thousand are kept small.
#[derive(Clone, Copy)]
pub(super) enum Call {
    Despawn(Entity),
    /// It has one of [`Calls::shapes`], and its fields are the next of [`Calls::words`].
    NativeSpawn {
        entity: Entity,
        shape: u32,
    },
    AddTag(Entity, TypeId),
    RemoveTag(Entity, TypeId),
    /// The next of [`Calls::ops`].
    Other,
}

pub(super) struct Calls<O> {
    pub list: Vec<Call>,
    pub shapes: Vec<Shape>,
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
            shapes: Vec::new(),
            words: Vec::new(),
            ops: Vec::new(),
            removed: FxHashSet::default(),
            cut: FxHashSet::default(),
        }
    }
}

impl<O: Object> Calls<O> {
    #[inline(always)]
    fn push(&mut self, call: Call) -> Result<(), Shortage> {
        self.make_room(0)?;
        self.list.push(call);
        Ok(())
    }

    /// Makes room for one more call, and for this many of its words.
    #[inline(always)]
    pub fn make_room(&mut self, words: usize) -> Result<(), Shortage> {
        let has_room = self.list.len() < self.list.capacity()
            && self.words.len() + words <= self.words.capacity();
        if has_room { Ok(()) } else { self.grow(words) }
    }

    #[cold]
    fn grow(&mut self, words: usize) -> Result<(), Shortage> {
        if self.list.len() == self.list.capacity() {
            let more = self.list.len().max(FIRST_CALLS);
            // Any of the calls may issue an id.
            room::ask(more * (size_of::<Call>() + 2 * Entities::BYTES_EACH))?;
            self.list.reserve_exact(more);
        }
        if self.words.len() + words > self.words.capacity() {
            let more = self.words.len().max(FIRST_CALLS * words);
            room::ask(more * size_of::<u64>())?;
            self.words.reserve_exact(more);
        }
        Ok(())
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
        room::ask_to_keep(size_of::<Op<O>>())?;
        self.calls.make_room(0)?;
        if op.spawns() {
            data.check(&op)?;
            data.storage.entities.ask_to_issue_pinned(op.rows())?;
            data.issue_ids(&mut op);
        }
        self.calls.note_losses(data, &op)?;
        let spawned = op.spawned().first().copied().unwrap_or(Entity::NONE);
        self.calls.list.push(Call::Other);
        self.calls.ops.put(op);
        Ok(spawned)
    }

    /// Records that a tag is added, or unless `is_on` removed.
    #[inline]
    pub fn toggle_tag(
        &mut self,
        entity: Entity,
        class: usize,
        is_on: bool,
    ) -> Result<(), Shortage> {
        let ty = self.type_of(class);
        self.calls.push(if is_on { Call::AddTag(entity, ty) } else { Call::RemoveTag(entity, ty) })
    }

    /// Records a despawn, and hides the entity and its cascade at once.
    #[inline]
    pub fn despawn(&mut self, data: &Data<O>, entity: Entity) -> Result<(), Shortage> {
        let is_stored = data.storage.entities.locate(entity).is_some();
        if is_stored && self.is_dead(entity) {
            return Ok(());
        }
        self.calls.push(Call::Despawn(entity))?;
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
