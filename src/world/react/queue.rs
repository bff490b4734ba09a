//! The calls that callbacks have made, and what they concern.

use crate::storage::{Cell, Entity, Link, Object, Storage, TypeId};
use crate::world::op::{Concern, WHOLE, last_occurrences};
use crate::world::react::queued_edges::QueuedEdges;
use crate::world::{Incoming, Op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::VecDeque;

/// The newest queued call that concerns a component, and the newest value queued for each field.
/// Calls leave in the order of their numbers, so whatever names one that has left is void.
struct Pending<O> {
    call: u64,
    values: SmallVec<[QueuedValue<O>; 1]>,
    /// The queued call that removes the component, if none after it adds the component again.
    removal: Option<u64>,
}

/// The value that a queued call gives to a field.
struct QueuedValue<O> {
    field: usize,
    call: u64,
    cell: Cell<O>,
}

impl<O> Pending<O> {
    fn new(call: u64) -> Self {
        Self { call, values: SmallVec::new(), removal: None }
    }
}

pub struct Queue<O> {
    /// Each with its origin, if that was noted.
    calls: VecDeque<(Op<O>, Option<O>)>,
    /// The number of the first call.
    first: u64,
    /// How many calls `pending` covers. It is only brought up to date when a handle needs it.
    indexed: u64,
    pending: FxHashMap<Concern, Pending<O>>,
    /// It is only brought up to date when the handle of an edge needs it.
    edges: QueuedEdges<O>,
}

/// Stands for every entity, in the concern of `clear`.
const EVERYONE: Entity = Entity::NONE;

impl<O> Default for Queue<O> {
    fn default() -> Self {
        Self {
            calls: VecDeque::new(),
            first: 0,
            indexed: 0,
            pending: FxHashMap::default(),
            edges: QueuedEdges::default(),
        }
    }
}

impl<O: Object> Queue<O> {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn len(&self) -> usize {
        self.calls.len()
    }

    /// Whether there is a look among the calls that follow the first `count`.
    pub fn has_look_after(&self, count: usize) -> bool {
        self.calls.iter().skip(count).any(|(op, _)| matches!(op, Op::Look))
    }

    /// What queuing one more call allocates.
    #[inline]
    pub fn growth_bytes(&self) -> usize {
        let is_full = self.calls.len() == self.calls.capacity();
        size_of::<(Op<O>, Option<O>)>() * if is_full { self.calls.len() } else { 1 }
    }

    pub fn push(&mut self, op: Op<O>, origin: Option<O>) {
        self.calls.push_back((op, origin));
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(Op<O>, Option<O>)> {
        let call = self.calls.pop_front()?;
        self.first += 1;
        if self.calls.is_empty() {
            self.calls.shrink_to(64);
            if !self.pending.is_empty() {
                self.pending.clear();
                self.pending.shrink_to(64);
            }
            self.edges.clear();
        }
        Some(call)
    }

    /// Brings `pending` up to date with the calls that were queued since the last time.
    fn index(&mut self) {
        let start = self.indexed.max(self.first);
        for ((op, _), call) in self.calls.range((start - self.first) as usize..).zip(start..) {
            op.for_each_concern(&mut |concern| {
                let pending = self.pending.entry(concern).or_insert(Pending::new(call));
                pending.call = call;
                if matches!(op, Op::Remove { .. } | Op::RemoveBatch { .. }) {
                    pending.removal = Some(call);
                }
            });
            if let Op::Clear = op {
                self.pending.insert((EVERYONE, WHOLE), Pending::new(call));
            }
            for_each_value(op, |concern, field, cell| {
                let pending = self.pending.get_mut(&concern).expect("a concern of the call");
                // Without a removal before it, an `add` of what is there will be refused.
                if matches!(op, Op::Insert { replace: false, .. }) && pending.removal.is_none() {
                    return;
                }
                pending.values.retain(|value| value.field != field);
                pending.values.push(QueuedValue { field, call, cell });
            });
            if matches!(op, Op::Insert { .. } | Op::SetBatch { .. }) {
                op.for_each_concern(&mut |concern| {
                    self.pending.entry(concern).and_modify(|pending| pending.removal = None);
                });
            }
        }
        self.indexed = self.first + self.calls.len() as u64;
    }

    /// Whether a queued call may change the component.
    pub fn concerns(&mut self, entity: Entity, ty: TypeId) -> bool {
        if self.calls.is_empty() {
            return false;
        }
        self.index();
        let is_pending =
            |concern| self.pending.get(concern).is_some_and(|pending| pending.call >= self.first);
        [(entity, ty), (entity, WHOLE), (EVERYONE, WHOLE)].iter().any(is_pending)
    }

    /// Puts the newest values that are queued for an edge over its stored ones.
    #[inline]
    pub fn overlay_edge(&mut self, storage: &Storage<O>, link: Link, cells: &mut [Cell<O>]) {
        if !self.calls.is_empty() {
            self.index_edges(storage);
            self.edges.overlay(link, self.first, cells);
        }
    }

    /// Brings `edges` up to date with the calls that were queued since the last time.
    fn index_edges(&mut self, storage: &Storage<O>) {
        // Calls that have left without being noted may have undone what is noted.
        if self.edges.noted < self.first {
            self.edges.clear();
        }
        let start = self.edges.noted.max(self.first);
        for ((op, _), call) in self.calls.range((start - self.first) as usize..).zip(start..) {
            self.edges.note(storage, op, call);
        }
    }

    /// The edges of these relations for which a value may be queued. They may repeat.
    pub fn edges_with_values(&mut self, storage: &Storage<O>, types: &[TypeId]) -> Vec<Link> {
        self.index_edges(storage);
        self.edges.with_values().filter(|link| types.contains(&link.ty)).collect()
    }

    /// The components of these types for which a value may be queued.
    pub fn components_with_values(&mut self, types: &[TypeId]) -> Vec<Concern> {
        self.index();
        let has_values = |(concern, pending): (&Concern, &Pending<O>)| {
            (types.contains(&concern.1) && !pending.values.is_empty()).then_some(*concern)
        };
        self.pending.iter().filter_map(has_values).collect()
    }

    /// Puts the newest queued values over a component's stored ones.
    #[inline]
    pub fn overlay(&mut self, entity: Entity, ty: TypeId, cells: &mut [Cell<O>]) {
        if self.calls.is_empty() {
            return;
        }
        self.index();
        let Some(pending) = self.pending.get(&(entity, ty)) else { return };
        for value in &pending.values {
            if value.call >= self.first {
                cells[value.field] = value.cell.clone();
            }
        }
    }
}

/// Visits each field that `op` gives a value, with that value.
fn for_each_value<O: Object>(op: &Op<O>, mut visit: impl FnMut(Concern, usize, Cell<O>)) {
    match op {
        Op::Assign { entity, ty, field, cells } => {
            for (field, cell) in (*field..).zip(cells) {
                visit((*entity, *ty), field, cell.clone());
            }
        }
        Op::Insert { entity, parts, .. } => {
            for part in parts {
                for (field, cell) in part.cells.iter().enumerate() {
                    visit((*entity, part.ty), field, cell.clone());
                }
            }
        }
        Op::SetBatch { ids, parts } => last_occurrences(ids).for_each(|at| {
            for part in parts {
                for field in (0..part.fields.len()).filter(|field| part.names(*field)) {
                    visit((ids[at], part.ty), field, part.with(field, at, Cell::clone));
                }
            }
        }),
        Op::Patch { ids, patches } => {
            for patch in patches {
                patch
                    .rows
                    .for_each(|at| visit((ids[at], patch.ty), patch.field, patch.values.get(at)));
            }
        }
        _ => {}
    }
}
