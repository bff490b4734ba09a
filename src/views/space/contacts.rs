//! Which pairs have come within a distance, and which have parted.
//!
//! Contacts keep a copy of each grid as it was at the last drain. The pairs of an entity that has
//! moved are looked up in the copy and in the present grid, and compared.

use super::Space;
use super::grid::Grid;
use super::metric::Radius;
use super::pair_list::{Order, PairList};
use super::pairs::pairs;
use super::partners::{Partners, Placing};
use crate::storage::Entity;
use crate::storage::room::{self, Shortage};
use std::sync::Arc;

/// Looking up one entity that moved costs about as much as this many do in a search of all.
const LOOKUP_COST: usize = 8;
/// Up to this many entities that moved are always looked up one by one.
const FEW: usize = 16;

/// One space as it was at the last drain.
#[derive(Clone)]
struct Seen {
    /// A clone shares it, until one of the two has moves to file.
    grid: Arc<Grid>,
    /// The moves that the last drain reported and that `grid` may still lack. The next drain files
    /// them, so that accepting a report cannot fail.
    unfiled: Vec<Placing>,
    /// The space's count of moves.
    mark: u64,
}

impl Seen {
    fn file_moves(&mut self) -> Result<(), Shortage> {
        if self.unfiled.is_empty() {
            return Ok(());
        }
        if Arc::strong_count(&self.grid) > 1 {
            room::ask(self.grid.bytes())?;
        }
        let grid = Arc::make_mut(&mut self.grid);
        // These go first, as an entity that has entered may have the slot of one that has left.
        for (entity, _) in self.unfiled.iter().filter(|(_, position)| position.is_none()) {
            grid.remove(*entity);
        }
        for batch in self.unfiled.chunks(super::BATCH) {
            for (entity, position) in batch {
                grid.prefetch(*entity, position.as_ref());
            }
            for (entity, position) in batch {
                if let Some(position) = position {
                    grid.put(*entity, *position)?;
                }
            }
        }
        self.unfiled = Vec::new();
        Ok(())
    }
}

/// The pairs of one space or of two, as last reported. A clone reports all that has happened since
/// it was made, so putting it in the original's place rewinds that.
#[derive(Clone)]
pub struct Contacts {
    radius: Radius,
    /// One for each space, or none before the first drain.
    seen: Vec<Seen>,
    /// The pairs of `seen`, if they are at hand.
    pairs: Option<Arc<PairList>>,
    retired: Retired,
}

/// What the last accepted report replaced. The next report frees it, which takes time.
#[derive(Default)]
struct Retired {
    seen: Vec<Seen>,
    pairs: Option<Arc<PairList>>,
}

impl Clone for Retired {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// What a drain has found. Until its `progress` is accepted, later drains cover its time too.
pub struct Report {
    pub began: PairList,
    pub ended: PairList,
    pub progress: Progress,
}

/// What brings [`Contacts`] to the time of a report.
pub struct Progress(Step);

enum Step {
    /// The moves in each space, and its count of them.
    Moves(Vec<(Vec<Placing>, u64)>),
    Afresh(Vec<Seen>, Arc<PairList>),
}

impl Contacts {
    pub fn new(radius: Radius) -> Self {
        Self { radius, seen: Vec::new(), pairs: Some(Arc::default()), retired: Retired::default() }
    }

    /// What a clone takes.
    pub fn clone_bytes(&self) -> usize {
        self.seen.iter().map(|seen| size_of_val(&seen.unfiled[..])).sum()
    }

    /// What has changed since the last accepted report. `spaces` are current, and are the same one
    /// or two each time.
    pub fn report(&mut self, spaces: &[&Space]) -> Result<Report, Shortage> {
        self.retired = Retired::default();
        self.seen.iter_mut().try_for_each(Seen::file_moves)?;
        match self.compare_moved(spaces)? {
            Some(report) => Ok(report),
            None => self.compare_all(spaces),
        }
    }

    /// Counts a report as delivered. No other has been accepted since it was made. This takes next
    /// to no time, so that Ctrl-C cannot well come between it and the delivery.
    pub fn accept(&mut self, Progress(step): Progress) {
        match step {
            Step::Moves(each_space) => {
                for (seen, (moves, mark)) in self.seen.iter_mut().zip(each_space) {
                    if !moves.is_empty() && self.pairs.is_some() {
                        self.retired.pairs = self.pairs.take();
                    }
                    seen.unfiled = moves;
                    seen.mark = mark;
                }
            }
            Step::Afresh(seen, pairs) => {
                self.retired.seen = std::mem::replace(&mut self.seen, seen);
                self.retired.pairs = self.pairs.replace(pairs);
            }
        }
    }

    fn compare_all(&mut self, spaces: &[&Space]) -> Result<Report, Shortage> {
        let now = pairs(spaces[0].grid(), spaces.get(1).map(|other| other.grid()), &self.radius)?;
        let before = match self.pairs.take() {
            Some(before) => before,
            None => {
                let other = self.seen.get(1).map(|other| &*other.grid);
                Arc::new(pairs(&self.seen[0].grid, other, &self.radius)?)
            }
        };
        let (began, ended) = now.differences(self.pairs.insert(before))?;
        room::ask(spaces.iter().map(|space| space.grid().bytes()).sum())?;
        let copy = |space: &&Space| Seen {
            grid: Arc::new(space.grid().clone()),
            unfiled: Vec::new(),
            mark: space.move_count(),
        };
        let progress = Progress(Step::Afresh(spaces.iter().map(copy).collect(), Arc::new(now)));
        Ok(Report { began, ended, progress })
    }

    /// Compares the pairs of the entities that moved. Gives `None` if comparing all is quicker.
    fn compare_moved(&self, spaces: &[&Space]) -> Result<Option<Report>, Shortage> {
        if self.seen.is_empty() {
            return Ok(None);
        }
        let members: usize = spaces.iter().map(|space| space.grid().len()).sum();
        let mut before = Partners::new(self.radius, members);
        let mut now = Partners::new(self.radius, members);
        let mut each_space = Vec::new();
        for (side, (space, seen)) in spaces.iter().zip(&self.seen).enumerate() {
            let Some(moved) = moved_since(space, seen, members)? else { return Ok(None) };
            let (opposite, order) = match (spaces.len(), side) {
                (1, _) => (0, Order::LowerFirst),
                (_, 0) => (1, Order::SeekerFirst),
                _ => (0, Order::SeekerLast),
            };
            let moves = placings(space.grid(), &moved);
            if !before.add(&placings(&seen.grid, &moved), &self.seen[opposite].grid, order)?
                || !now.add(&moves, spaces[opposite].grid(), order)?
            {
                return Ok(None);
            }
            each_space.push((moves, space.move_count()));
        }
        let (began, ended) = now.finish().differences(&before.finish())?;
        Ok(Some(Report { began, ended, progress: Progress(Step::Moves(each_space)) }))
    }
}

/// The entities that have moved in a space since it was seen, once each, unless they are many.
fn moved_since(
    space: &Space,
    seen: &Seen,
    members: usize,
) -> Result<Option<Vec<Entity>>, Shortage> {
    // A space that was built afresh has not noted who moved. One that is small beside the other is
    // still worth looking up member by member.
    let noted = space.moved_since(seen.mark);
    let count = noted.map_or(seen.grid.len() + space.grid().len(), <[Entity]>::len);
    if count > FEW && count * LOOKUP_COST > members {
        return Ok(None);
    }
    room::ask(count * (size_of::<Entity>() + 2 * size_of::<Placing>()))?;
    let mut moved = match noted {
        Some(noted) => noted.to_vec(),
        None => seen.grid.members().chain(space.grid().members()).map(|it| it.entity).collect(),
    };
    moved.sort_unstable();
    moved.dedup();
    Ok(Some(moved))
}

fn placings(grid: &Grid, entities: &[Entity]) -> Vec<Placing> {
    entities.iter().map(|entity| (*entity, grid.position(*entity))).collect()
}
