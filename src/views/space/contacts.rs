//! Which pairs have come within a distance, and which have parted.
//!
//! Contacts keep a copy of each grid as it was at the last drain. The pairs of an entity that has
//! moved are looked up in the copy and in the present grid, and compared.

use super::Space;
use super::grid::Grid;
use super::metric::{Point, Radius};
use super::pair_list::PairList;
use super::pairs::{Order, most_uncounted, pairs};
use crate::storage::Entity;
use crate::storage::room::{self, Shortage};

/// Looking up one entity that moved costs about as much as this many do in a search of all.
const LOOKUP_COST: usize = 8;
/// Up to this many entities that moved are always looked up one by one.
const FEW: usize = 16;
/// Lookups give way to a search of all after they have tested each member this often.
const MOST_TESTS: usize = 32;
/// Whether an entry is a partner is hard to predict, so this many are tested with no branch.
const TESTED_TOGETHER: usize = 8;

/// An entity and its position. It has none if it is not in the grid.
type Placing = (Entity, Option<Point>);

/// One space as it was at the last drain.
#[derive(Clone)]
struct Seen {
    grid: Grid,
    /// The moves that the last drain reported and that `grid` may still lack. The next drain files
    /// them, so that accepting a report cannot fail.
    unfiled: Vec<Placing>,
    /// The space's count of moves.
    mark: u64,
}

impl Seen {
    fn file_moves(&mut self) -> Result<(), Shortage> {
        // These go first, as an entity that has entered may have the slot of one that has left.
        for (entity, _) in self.unfiled.iter().filter(|(_, position)| position.is_none()) {
            self.grid.remove(*entity);
        }
        for batch in self.unfiled.chunks(super::BATCH) {
            for (entity, position) in batch {
                self.grid.prefetch(*entity, position.as_ref());
            }
            for (entity, position) in batch {
                if let Some(position) = position {
                    self.grid.put(*entity, *position)?;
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
    pairs: Option<PairList>,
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
    Afresh(Vec<Seen>, PairList),
}

impl Contacts {
    pub fn new(radius: Radius) -> Self {
        Self { radius, seen: Vec::new(), pairs: Some(PairList::default()) }
    }

    /// What has changed since the last accepted report. `spaces` are current, and are the same one
    /// or two each time.
    pub fn report(&mut self, spaces: &[&Space]) -> Result<Report, Shortage> {
        self.seen.iter_mut().try_for_each(Seen::file_moves)?;
        match self.compare_moved(spaces)? {
            Some(report) => Ok(report),
            None => self.compare_all(spaces),
        }
    }

    /// Counts a report as delivered. No other has been accepted since it was made.
    pub fn accept(&mut self, Progress(step): Progress) {
        match step {
            Step::Moves(each_space) => {
                for (seen, (moves, mark)) in self.seen.iter_mut().zip(each_space) {
                    if !moves.is_empty() {
                        self.pairs = None;
                    }
                    seen.unfiled = moves;
                    seen.mark = mark;
                }
            }
            Step::Afresh(seen, pairs) => {
                self.seen = seen;
                self.pairs = Some(pairs);
            }
        }
    }

    fn compare_all(&mut self, spaces: &[&Space]) -> Result<Report, Shortage> {
        let now = pairs(spaces[0].grid(), spaces.get(1).map(|other| other.grid()), &self.radius)?;
        let before = match self.pairs.take() {
            Some(before) => before,
            None => pairs(&self.seen[0].grid, self.seen.get(1).map(|it| &it.grid), &self.radius)?,
        };
        let (began, ended) = now.differences(self.pairs.insert(before))?;
        room::ask(spaces.iter().map(|space| space.grid().bytes()).sum())?;
        let copy = |space: &&Space| Seen {
            grid: space.grid().clone(),
            unfiled: Vec::new(),
            mark: space.move_count(),
        };
        let progress = Progress(Step::Afresh(spaces.iter().map(copy).collect(), now));
        Ok(Report { began, ended, progress })
    }

    /// Compares the pairs of the entities that moved. Gives `None` if comparing all is quicker.
    fn compare_moved(&self, spaces: &[&Space]) -> Result<Option<Report>, Shortage> {
        if self.seen.is_empty() {
            return Ok(None);
        }
        let members: usize = spaces.iter().map(|space| space.grid().len()).sum();
        let mut before = Lookups::new(self.radius, members);
        let mut now = Lookups::new(self.radius, members);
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
        let (began, ended) = now.found.distinct().differences(&before.found.distinct())?;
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

/// Gathers the pairs of some entities, while that stays cheap in time and in memory.
struct Lookups {
    radius: Radius,
    found: PairList,
    most_found: usize,
    tests_left: usize,
}

impl Lookups {
    fn new(radius: Radius, members: usize) -> Self {
        Self {
            radius,
            found: PairList::default(),
            most_found: most_uncounted(members),
            tests_left: MOST_TESTS * (members + FEW),
        }
    }

    /// Adds the pairs that `seekers` have with the members of `among`, and says whether it finished.
    fn add(&mut self, seekers: &[Placing], among: &Grid, order: Order) -> Result<bool, Shortage> {
        let (metric, radius) = (*among.metric(), self.radius);
        for (seeker, position) in seekers {
            let Some(position) = position else { continue };
            let mut outcome = Ok(());
            among.for_each_run_near(position, &radius, |run| {
                self.tests_left = self.tests_left.saturating_sub(run.len());
                for entries in among.entries()[run].chunks(TESTED_TOGETHER) {
                    let mut partners = [[Entity::NONE; 2]; TESTED_TOGETHER];
                    let mut len = 0;
                    for entry in entries {
                        partners[len] = order.pair(*seeker, entry.entity);
                        len += usize::from(
                            metric.reaches(position, &entry.position, &radius)
                                & (entry.entity != *seeker),
                        );
                    }
                    outcome = outcome.and_then(|()| self.found.extend(&partners[..len]));
                }
            });
            outcome?;
            if self.tests_left == 0 || self.found.len() > self.most_found {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
