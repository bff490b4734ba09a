//! A list of changes of one type, held as columns.

use super::{Category, ChangeKind};
use crate::storage::room::Grow;
use crate::storage::{Buffer, Column, Entity, Ids, Kind, Link, Object, Selection, Storage, TypeId};
use smallvec::SmallVec;
use std::sync::Arc;

/// Set in a kind's byte when a value change is due to `touch`, and so concerns every field.
const TOUCHED: u8 = 0x80;

/// A value that is to be copied: some columns, and a row in them.
pub type RowRef<'a, O> = (&'a [Column<O>], usize);

/// What a change is about: an edge's source and target, or an entity and [`Entity::NONE`].
pub type Subject = [Entity; 2];

/// Changes of one type, or of the lifecycle, in the order in which they were logged. Each list has
/// an item for each change.
#[derive(Clone)]
pub struct Batch<O> {
    pub category: Category,
    pub entities: Ids,
    /// A [`ChangeKind`], and perhaps [`TOUCHED`].
    kinds: Vec<u8>,
    /// The target of each edge. It is empty unless the batch is about a relation.
    pub related: Vec<Entity>,
    /// Each tick, with the position at which its changes end.
    ticks: SmallVec<[(usize, u64); 1]>,
    /// Each field after the change, or blank after a removal.
    pub values: Vec<Column<O>>,
    /// Each field before the change, or blank before an addition.
    pub old: Vec<Column<O>>,
}

impl<O: Object> Batch<O> {
    /// An empty batch about a type whose fields have these kinds.
    pub fn new(category: Category, kinds: &[Kind]) -> Self {
        Self::with_columns(category, Column::for_kinds(kinds))
    }

    fn with_columns(category: Category, values: Vec<Column<O>>) -> Self {
        Self {
            category,
            entities: Ids::default(),
            kinds: Vec::new(),
            related: Vec::new(),
            ticks: SmallVec::new(),
            old: values.clone(),
            values,
        }
    }

    /// An empty batch about the same type.
    pub fn empty_like(&self) -> Self {
        Self::with_columns(self.category, self.values.iter().map(Column::empty_like).collect())
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.kinds.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// The [`ChangeKind`] of one change, as a number.
    #[inline]
    pub fn kind(&self, at: usize) -> u8 {
        self.kinds[at] & !TOUCHED
    }

    /// The entity or the edge of one change.
    #[inline]
    pub fn subject(&self, at: usize) -> Subject {
        [self.entities[at], self.related.get(at).copied().unwrap_or(Entity::NONE)]
    }

    /// [`Self::kind`] for every change.
    pub fn kinds(&self) -> Vec<u8> {
        self.kinds.iter().map(|kind| kind & !TOUCHED).collect()
    }

    /// A 1 for each change of this kind and a 0 for each other, or `None` if there is no 1.
    pub fn flags_of_kind(&self, kind: ChangeKind) -> Option<Vec<u8>> {
        let flags = self.kinds.iter().map(|each| u8::from(each & !TOUCHED == kind as u8));
        // Unlike `any`, a fold is compiled to test many at a time.
        (flags.clone().fold(0, |found, flag| found | flag) != 0).then(|| flags.collect())
    }

    /// Whether the thing exists after this change.
    #[inline]
    pub fn has_value(&self, at: usize) -> bool {
        self.kind(at) != self.category.removal() as u8
    }

    /// Whether the thing existed before this change.
    #[inline]
    pub fn has_old(&self, at: usize) -> bool {
        self.kind(at) != self.category.addition() as u8
    }

    /// Whether a change is due to a touch.
    pub fn is_touched(&self, at: usize) -> bool {
        self.kinds[at] & TOUCHED != 0
    }

    /// Marks a change as due to a touch, if `touched` is set. It never takes the mark away.
    pub fn set_touched(&mut self, at: usize, touched: bool) {
        if touched {
            self.kinds[at] |= TOUCHED;
        }
    }

    /// The tick in which a change was published.
    #[inline]
    pub fn tick(&self, at: usize) -> u64 {
        self.ticks[self.ticks.partition_point(|(end, _)| *end <= at)].1
    }

    /// [`Self::tick`] for every change.
    pub fn ticks(&self) -> Buffer {
        let mut ticks = Buffer::with_capacity(self.len());
        for (end, tick) in &self.ticks {
            ticks.resize(*end, *tick);
        }
        ticks
    }

    /// Gives `tick` to the changes before `end` that have none.
    pub fn assign_tick(&mut self, end: usize, tick: u64) {
        match self.ticks.last_mut() {
            Some(last) if last.1 == tick => last.0 = end,
            _ => self.ticks.push((end, tick)),
        }
    }

    /// The columns of the new values, and then those of the old.
    pub fn all_columns(&self) -> impl Iterator<Item = &Column<O>> {
        self.values.iter().chain(&self.old)
    }

    /// The size of one change.
    pub fn bytes_each(&self) -> usize {
        let related = if self.category == Category::Relation { size_of::<Entity>() } else { 0 };
        1 + size_of::<Entity>() + related + self.all_columns().map(Column::width).sum::<usize>()
    }

    pub fn memory(&self) -> usize {
        self.len() * self.bytes_each()
    }

    /// Makes room for `more` changes.
    pub fn reserve(&mut self, more: usize) {
        self.entities.reserve(more);
        self.kinds.make_room(more);
        for column in self.values.iter_mut().chain(&mut self.old) {
            column.reserve(more);
        }
    }

    /// Whether any field holds objects.
    pub fn has_objects(&self) -> bool {
        self.values.iter().any(|column| matches!(column, Column::Objects(_)))
    }

    /// The same changes, for another owner. Those with objects are copied: a garbage collector must
    /// find each reference to an object under exactly one owner.
    #[inline]
    pub fn share(self: &Arc<Self>) -> Arc<Self> {
        if self.has_objects() { Arc::new(Self::clone(self)) } else { self.clone() }
    }

    /// What [`Self::share`] takes.
    pub fn share_bytes(&self) -> usize {
        size_of::<Arc<Self>>() + if self.has_objects() { self.memory() } else { 0 }
    }

    /// Appends one change. A value that is `None` is left blank.
    pub fn push(
        &mut self,
        kind: ChangeKind,
        entity: Entity,
        value: Option<RowRef<O>>,
        old: Option<RowRef<O>>,
    ) {
        self.entities.push(entity);
        self.kinds.put(kind as u8);
        for (columns, source) in [(&mut self.values, value), (&mut self.old, old)] {
            for (field, column) in columns.iter_mut().enumerate() {
                match source {
                    Some((from, row)) => column.push_from(&from[field], row),
                    None => column.push_blanks(1),
                }
            }
        }
    }

    /// Appends changes, leaving their values to the caller.
    #[inline]
    pub fn push_ids(&mut self, kind: ChangeKind, ids: &[Entity]) {
        self.entities.reserve(ids.len());
        self.entities.extend_from_slice(ids);
        self.kinds.lengthen(self.entities.len(), kind as u8);
    }

    /// [`Self::push`], for an edge.
    #[inline]
    pub fn push_edge(
        &mut self,
        kind: ChangeKind,
        [source, target]: [Entity; 2],
        value: Option<RowRef<O>>,
        old: Option<RowRef<O>>,
    ) {
        self.push(kind, source, value, old);
        self.related.put(target);
    }

    /// Appends additions whose values are the rows of `columns` from `first` to the end.
    pub fn push_added(&mut self, ids: &[Entity], columns: &[Column<O>], first: usize) {
        self.push_ids(self.category.addition(), ids);
        for (to, from) in self.values.iter_mut().zip(columns) {
            to.push_tail(from, first);
        }
        for column in &mut self.old {
            column.push_blanks(ids.len());
        }
    }

    /// Appends all that there is of a type, as additions.
    pub fn push_whole_state(&mut self, storage: &Storage<O>, ty: TypeId) {
        if self.category == Category::Relation {
            for Link { source, target, .. } in storage.edges.of(ty).links() {
                let value = storage.edge_value(ty, [source, target]);
                self.push_edge(ChangeKind::RelationLinked, [source, target], value, None);
            }
            return;
        }
        for store in storage.stores(ty) {
            self.push_added(&storage.table(store.table).ids, &store.columns, 0);
        }
    }

    /// Appends the selected rows of a table, as additions. `columns` hold their values.
    pub fn push_added_rows(&mut self, rows: &Selection, ids: &[Entity], columns: &[Column<O>]) {
        rows.gather(ids, &mut self.entities);
        self.kinds.lengthen(self.entities.len(), self.category.addition() as u8);
        for (to, from) in self.values.iter_mut().zip(columns) {
            to.gather(from, rows);
        }
        for column in &mut self.old {
            column.push_blanks(rows.len());
        }
    }

    /// Whether it is the value changes of one tick, and so has no entity or edge twice.
    pub fn is_one_scan(&self) -> bool {
        self.ticks.len() == 1
            && self.kinds.iter().all(|kind| kind & !TOUCHED == ChangeKind::ValueChanged as u8)
    }

    /// Whether it only adds, and so has no entity or edge twice.
    pub fn is_all_additions(&self) -> bool {
        let addition = self.category.addition() as u8;
        self.kinds.iter().all(|kind| *kind == addition)
    }

    /// Appends a value change for each of `rows`.
    pub fn push_changed(
        &mut self,
        rows: &Selection,
        ids: &[Entity],
        values: &[Column<O>],
        old: &[Column<O>],
    ) {
        self.gather(rows, ids, values, old);
        self.kinds.lengthen(self.entities.len(), ChangeKind::ValueChanged as u8);
    }

    fn gather(
        &mut self,
        rows: &Selection,
        ids: &[Entity],
        values: &[Column<O>],
        old: &[Column<O>],
    ) {
        self.entities.reserve(rows.len());
        rows.gather(ids, &mut self.entities);
        let columns = self.old.iter_mut().zip(old).chain(self.values.iter_mut().zip(values));
        for (to, from) in columns {
            to.gather(from, rows);
        }
    }

    /// Appends the selected changes of `from`.
    pub fn append(&mut self, from: &Self, rows: &Selection) {
        let mut end = self.len();
        self.gather(rows, &from.entities, &from.values, &from.old);
        rows.gather(&from.kinds, &mut self.kinds);
        if from.category == Category::Relation {
            rows.gather(&from.related, &mut self.related);
        }
        match from.ticks[..] {
            [(_, tick)] => self.assign_tick(self.len(), tick),
            _ => rows.for_each(|at| {
                end += 1;
                self.assign_tick(end, from.tick(at));
            }),
        }
    }

    /// The changes that pass `test`.
    pub fn filter(&self, test: impl FnMut(usize) -> bool) -> Self {
        let mut kept = self.empty_like();
        kept.append(self, &Selection::all(self.len()).filter(test));
        kept
    }

    /// The changes, without value changes that concern none of `fields`.
    pub fn only_fields(&self, fields: &[usize]) -> Self {
        self.filter(|at| {
            self.kinds[at] != ChangeKind::ValueChanged as u8
                || fields
                    .iter()
                    .any(|field| self.values[*field].differs_at(at, &self.old[*field], at))
        })
    }

    /// Appends a change of `from` that leads from the state before `first` to that after `last`.
    pub fn push_net_change(&mut self, from: &Self, first: usize, last: usize, touched: bool) {
        let old = from.has_old(first).then_some((&from.old[..], first));
        let value = from.has_value(last).then_some((&from.values[..], last));
        let kind = match (old, value) {
            (None, _) => self.category.addition(),
            (_, None) => self.category.removal(),
            _ => ChangeKind::ValueChanged,
        };
        self.push(kind, from.entities[last], value, old);
        if let Some(target) = from.related.get(last) {
            self.related.push(*target);
        }
        self.set_touched(self.len() - 1, touched && kind == ChangeKind::ValueChanged);
        self.assign_tick(self.len(), from.tick(last));
    }
}
