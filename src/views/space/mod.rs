//! The members of a query, filed by position.

mod ahead;
mod axes;
mod contacts;
mod filing;
mod found;
mod grid;
mod lattice;
mod layout;
mod lookups;
mod metric;
mod nearest;
mod ordering;
mod pair_list;
mod pair_search;
mod pairs;
mod partners;
mod roster;

#[cfg(test)]
mod tests;

pub use axes::{Axis, Unreadable, exact_float, position_at};
pub use contacts::{Contacts, Report};
pub use filing::Filing;
pub use found::Found;
pub use grid::{Grid, Member};
pub use metric::{Metric, Point, Radius};
pub use pair_list::PairList;
pub use pairs::pairs;

use crate::query::{Matches, TableCache};
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{Entity, Object, Storage};
use crate::tracking::{Delta, Tracking, WatcherId};
use ahead::Deaths;
use smallvec::SmallVec;
use std::collections::BTreeSet;

/// Up to this many entities are always refiled one by one.
const FEW: usize = 64;
/// Refiling one entity costs about as much as this many do in a rebuild.
const REFILING_COST: usize = 8;
/// This many entities are refiled together, so that their waits for memory overlap.
const BATCH: usize = 16;

/// Whether a rebuild of `members` is quicker than refiling `count` of them.
#[inline]
fn is_many(count: usize, members: usize) -> bool {
    count > FEW && count * REFILING_COST > members
}

/// Keeps a [`Filing`] current with what a follower reports.
pub struct Space {
    follower: WatcherId,
    axes: SmallVec<[Axis; 3]>,
    filing: Filing,
    /// How many entities match the query. The filing lacks those that are NaN, infinite or inexact.
    len: usize,
    /// The members with an integer coordinate that no float equals.
    inexact: BTreeSet<Entity>,
    /// Whether only a rebuild can make the filing right: it has missed what the follower reported,
    /// for want of memory, or more were filed ahead than were noted.
    is_behind: bool,
    /// The entities that a kernel's loop has had filed since the last refresh.
    filed_ahead: Vec<Entity>,
    deaths: Deaths,
    /// The latest entities to move in the grid, enter it or leave it. No other structure notes any.
    moved: Vec<Entity>,
    /// The number of the first of `moved`, among all moves.
    first_move: u64,
}

impl Space {
    /// The query of `follower` requires the type of each axis, and its writes count as changes.
    pub fn new(follower: WatcherId, axes: &[Axis], metric: Metric, cell_width: f64) -> Self {
        Self {
            follower,
            axes: axes.into(),
            filing: Filing::new(metric, cell_width, axes.iter().all(Axis::holds_integers)),
            len: 0,
            inexact: BTreeSet::new(),
            is_behind: false,
            filed_ahead: Vec::new(),
            deaths: Deaths::default(),
            moved: Vec::new(),
            first_move: 0,
        }
    }

    #[inline]
    pub fn filing(&self) -> &Filing {
        &self.filing
    }

    /// Has the members be in a grid from now on, which is what pairs are found in.
    pub fn keep_in_grid(&mut self) -> Result<(), Shortage> {
        self.filing.keep_in_grid()
    }

    /// The members, once [`Self::keep_in_grid`] has been called.
    #[inline]
    pub fn grid(&self) -> &Grid {
        self.filing.grid().expect("the members are kept in a grid")
    }

    /// How many entities match the query, whatever their positions.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A member whose position a float cannot hold exactly. While there is one, no lookup can be
    /// trusted.
    #[inline]
    pub fn inexact_member(&self) -> Option<Entity> {
        self.inexact.first().copied()
    }

    /// A mark of the present, for [`Self::moved_since`].
    pub fn move_count(&self) -> u64 {
        self.first_move + self.moved.len() as u64
    }

    /// The entities that have moved in the grid, entered it or left it since a mark, some perhaps
    /// more than once. It is `None` if they were so many that any member may have.
    pub fn moved_since(&self, mark: u64) -> Option<&[Entity]> {
        Some(&self.moved[mark.checked_sub(self.first_move)? as usize..])
    }

    /// Brings the filing up to date. After a failure it is not, until a later call succeeds.
    #[inline]
    pub fn refresh<O: Object>(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
    ) -> Result<(), Shortage> {
        if !self.is_behind && self.filed_ahead.is_empty() && tracking.is_quiet(self.follower) {
            return Ok(());
        }
        self.catch_up(storage, tracking)
    }

    fn catch_up<O: Object>(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
    ) -> Result<(), Shortage> {
        tracking.ask_to_drain(storage, self.follower, size_of::<Entity>())?;
        let Some(delta) = tracking.drain(storage, self.follower) else { return Ok(()) };
        self.len = self.len + delta.entered.len() - delta.exited.len();
        let count = delta.entered.len() + delta.changed.len() + delta.exited.len();
        let outcome = if self.is_behind || is_many(count, self.len) {
            let query = tracking.followed(self.follower).expect("it has just been drained");
            self.rebuild(storage, &query.find(storage, &mut TableCache::default()))
        } else {
            self.refile(storage, &delta).and_then(|()| self.settle(storage, tracking))
        };
        self.filed_ahead.clear();
        self.forget_deaths();
        self.is_behind = outcome.is_err();
        outcome
    }

    /// Files the entities of `delta` one by one.
    fn refile<O: Object>(&mut self, storage: &Storage<O>, delta: &Delta) -> Result<(), Shortage> {
        // These go first, as an id that a restore has brought back has both exited and entered.
        for &entity in delta.exited.iter() {
            self.inexact.remove(&entity);
            self.take_out(entity);
        }
        for entities in delta.changed.chunks(BATCH).chain(delta.entered.chunks(BATCH)) {
            let positions: SmallVec<[Option<Point>; BATCH]> =
                entities.iter().map(|entity| self.read(storage, *entity)).collect();
            for (entity, position) in entities.iter().zip(&positions) {
                self.filing.prefetch(*entity, position.as_ref());
            }
            for (entity, position) in entities.iter().zip(&positions) {
                self.file(*entity, *position)?;
            }
        }
        Ok(())
    }

    /// The reduced position of a member, if it can be filed. Notes whether it is inexact.
    #[inline]
    fn read<O: Object>(&mut self, storage: &Storage<O>, entity: Entity) -> Option<Point> {
        let location = storage.entities.locate(entity).expect("a member is alive");
        let Ok(position) = position_at(&self.axes, storage, location) else {
            self.inexact.insert(entity);
            return None;
        };
        if !self.inexact.is_empty() {
            self.inexact.remove(&entity);
        }
        self.filing.metric().reduce(&position)
    }

    /// Puts one entity at a reduced position, or with `None` takes it out.
    #[inline]
    fn file(&mut self, entity: Entity, position: Option<Point>) -> Result<(), Shortage> {
        match position {
            Some(reduced) if self.filing.put(entity, reduced)? => self.note_move(entity),
            Some(_) => {}
            None => self.take_out(entity),
        }
        Ok(())
    }

    #[inline]
    fn take_out(&mut self, entity: Entity) {
        if self.filing.remove(entity) {
            self.note_move(entity);
        }
    }

    #[inline]
    fn note_move(&mut self, entity: Entity) {
        if self.filing.grid().is_none() {
            return;
        }
        // A reader that is this far behind does as well to look at every member.
        if self.moved.len() > self.len + FEW {
            let forgotten = self.moved.len() / 2;
            self.moved.drain(..forgotten);
            self.first_move += forgotten as u64;
        }
        self.moved.put(entity);
    }

    /// Files all the members afresh, from their columns.
    fn rebuild<O: Object>(
        &mut self,
        storage: &Storage<O>,
        matches: &Matches,
    ) -> Result<(), Shortage> {
        debug_assert_eq!(matches.count(), self.len, "a drained follower agrees with its query");
        room::ask(matches.count() * size_of::<Member>())?;
        self.inexact.clear();
        let metric = *self.filing.metric();
        let mut members = Vec::with_capacity(matches.count());
        for (table, rows) in &matches.0 {
            let ids = &storage.table(*table).ids;
            let column_of = |axis: &Axis| {
                (*axis, &storage.columns(storage.first_place(*table, axis.ty))[axis.field])
            };
            let columns: SmallVec<[_; 3]> = self.axes.iter().map(column_of).collect();
            let position_in = |row: usize| {
                let read = |(axis, column): &(Axis, _)| axis.read(*column, row);
                let z = columns.get(2).map_or(Some(0.0), read)?;
                Some([read(&columns[0])?, read(&columns[1])?, z])
            };
            rows.for_each(|row| {
                let entity = ids[row];
                let Some(position) = position_in(row) else {
                    self.inexact.insert(entity);
                    return;
                };
                if let Some(position) = metric.reduce(&position) {
                    members.push(Member { position, entity });
                }
            });
        }
        self.filing.rebuild(&members)?;
        self.first_move = self.move_count() + 1;
        self.moved.clear();
        Ok(())
    }
}
