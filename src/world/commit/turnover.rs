//! Commits a series of spawns and despawns, with the same result as one by one.
//!
//! Only the ids are changed for each, and every column is then visited once. That suits the tables
//! in which nobody needs to see a value come or go.

use crate::storage::room::Grow;
use crate::storage::{End, Entity, Lag, Object, TableId, TypeId};
use crate::tracking::ChangeKind;
use crate::world::Data;
use crate::world::unobserved::Change;

/// With more tables behind, finding one among them would cost more than it saves.
const MOST_TABLES: usize = 16;
/// How many births the first allocation has room for.
const FIRST_BIRTHS: usize = 32;

/// The values of a new entity: the bits of each field of each of its types.
#[derive(Clone, Copy)]
pub struct Birth<'a> {
    pub types: &'a [TypeId],
    pub fields: &'a [u64],
}

/// The tables whose columns are behind, each with the values that it is to gain.
///
/// [`Data::catch_up`] must be called before anything else uses the world.
#[derive(Default)]
pub struct Turnover<'a>(Vec<(Lag, Vec<Birth<'a>>)>);

impl<O: Object> Data<O> {
    /// Spawns a reserved id into `table`, if that may lag. Says whether it did.
    #[inline]
    pub(crate) fn spawn_lagging<'a>(
        &mut self,
        turnover: &mut Turnover<'a>,
        entity: Entity,
        table: TableId,
        birth: Birth<'a>,
    ) -> bool {
        if !self.storage.entities.is_reserved(entity) {
            return false;
        }
        let Some((lag, births)) = self.lag_of(turnover, table) else { return false };
        self.tracking.spawned(&self.storage, &[entity], table);
        self.storage.add_lagging_row(lag, entity);
        births.put(birth);
        true
    }

    /// Despawns a live entity, if it has no edge and its table may lag. Says whether it did.
    #[inline]
    pub(crate) fn despawn_lagging(&mut self, turnover: &mut Turnover<'_>, entity: Entity) -> bool {
        let Some(from) = self.storage.entities.locate(entity) else { return false };
        let has_edges = self.storage.edges.in_use().any(|relation| {
            [End::Source, End::Target]
                .iter()
                .any(|end| relation.first_other(*end, entity).is_some())
        });
        if has_edges {
            return false;
        }
        let Some((lag, _)) = self.lag_of(turnover, from.table) else { return false };
        self.tracking.moving(&self.storage, entity, from, None);
        self.storage.drop_lagging_row(lag, from.row);
        self.tracking.log_lifecycle(ChangeKind::EntityDestroyed, &[entity]);
        if !self.observers.is_empty() {
            self.observers.entity_died(entity);
        }
        true
    }

    #[inline]
    fn lag_of<'t, 'a>(
        &mut self,
        turnover: &'t mut Turnover<'a>,
        table: TableId,
    ) -> Option<&'t mut (Lag, Vec<Birth<'a>>)> {
        match turnover.0.iter().position(|(lag, _)| lag.table == table) {
            Some(at) => turnover.0.get_mut(at),
            None => self.begin_lag(turnover, table),
        }
    }

    #[inline(never)]
    fn begin_lag<'t, 'a>(
        &mut self,
        turnover: &'t mut Turnover<'a>,
        table: TableId,
    ) -> Option<&'t mut (Lag, Vec<Birth<'a>>)> {
        let needs_values = |ty: &TypeId| {
            self.deep.has(*ty) || self.tracking.tracker(*ty).is_some_and(|it| !it.only_stamps())
        };
        if self.storage.table(table).types.iter().any(needs_values)
            || !self.is_unobserved(Change::RowsOf(table))
        {
            return None;
        }
        if turnover.0.len() == MOST_TABLES {
            self.catch_up(turnover);
        }
        self.before_change();
        turnover.0.push((self.storage.begin_lag(table), Vec::with_capacity(FIRST_BIRTHS)));
        turnover.0.last_mut()
    }

    /// Fits the columns and stamps of every table to its ids.
    #[inline]
    pub(crate) fn catch_up(&mut self, turnover: &mut Turnover<'_>) {
        if !turnover.0.is_empty() {
            for (lag, births) in turnover.0.drain(..) {
                self.catch_up_table(lag, &births);
            }
            self.sweep_if_rows_have_moved();
        }
    }

    fn catch_up_table(&mut self, lag: Lag, births: &[Birth<'_>]) {
        let Self { storage, tracking, .. } = self;
        let table = lag.table;
        // Births may give the same types in different orders.
        for alike in births.chunk_by(|a, b| std::ptr::eq(a.types, b.types)) {
            let mut field = 0;
            for ty in alike[0].types {
                for column in storage.columns_mut(storage.first_place(table, *ty)) {
                    column.push_bits(alike.iter().map(|birth| birth.fields[field]));
                    field += 1;
                }
            }
        }
        let (moves, len) = (lag.into_moves(), storage.table(table).ids.len());
        for at in 0..storage.table(table).types.len() {
            let place = storage.first_place(table, storage.table(table).types[at]);
            for column in storage.columns_mut(place) {
                column.close_gaps(&moves, len);
            }
            if let Some(tracker) = tracking.tracker(place.ty) {
                tracker.turned_over(place.store as usize, births.len(), &moves, len);
            }
        }
    }
}
