//! All the pairs within a distance, in one grid or between two, if there is memory for them.

use super::grid::{Grid, Member};
use super::metric::{Point, Radius};
use super::pair_list::{Order, Pair, PairList};
use super::pair_search::Search;
use crate::storage::room::{self, Shortage};
use std::borrow::Cow;
use std::ops::ControlFlow::{Break, Continue};

/// A result starts with room for this many pairs for each seeker.
const USUAL_PAIRS: usize = 3;
/// Cells suit a search unless they are this many times wider or narrower than its radius.
const MISMATCH: f64 = 4.0;
/// A search from this few members costs less than filing the others afresh, whatever the cells.
const FEW: usize = 32;
/// What a pair takes while the result is sorted.
const PAIR_BYTES: usize = 2 * size_of::<Pair>();

/// How many pairs may be stored before it is known that there is memory for all of them.
pub(super) fn most_uncounted(members: usize) -> usize {
    (1 << 20) + 4 * members
}

/// The pairs within `radius`, ascending. Those of one grid come once, with the lower id first.
/// Those of two have one entity from each, and never the same one twice.
pub fn pairs(grid: &Grid, other: Option<&Grid>, radius: &Radius) -> Result<PairList, Shortage> {
    let Some(other) = other else {
        let grid = with_suitable_cells(grid, radius, grid.len())?;
        return Search { from: &grid, among: &grid, radius: *radius, order: Order::LowerFirst }
            .run();
    };
    let (from, among, order) = if grid.len() <= other.len() {
        (grid, other, Order::SeekerFirst)
    } else {
        (other, grid, Order::SeekerLast)
    };
    let among = with_suitable_cells(among, radius, from.len())?;
    Search { from, among: &among, radius: *radius, order }.run()
}

/// The grid, or its members filed afresh if its cells could make each seeker look at them all.
fn with_suitable_cells<'a>(
    grid: &'a Grid,
    radius: &Radius,
    seekers: usize,
) -> Result<Cow<'a, Grid>, Shortage> {
    let width = radius.length().clamp(f64::MIN_POSITIVE, f64::MAX);
    if seekers <= FEW || (1.0 / MISMATCH..=MISMATCH).contains(&(grid.width() / width)) {
        return Ok(Cow::Borrowed(grid));
    }
    room::ask(grid.len() * size_of::<Member>())?;
    let mut members = Vec::with_capacity(grid.len());
    members.extend(grid.members());
    let mut refiled = Grid::new(*grid.metric(), width, false);
    refiled.rebuild(&members)?;
    Ok(Cow::Owned(refiled))
}

impl Search<'_> {
    /// Stores the pairs as they are found. If they prove many, it starts again and counts them first.
    fn run(&self) -> Result<PairList, Shortage> {
        let most = most_uncounted(self.from.len() + self.among.len());
        let usual = USUAL_PAIRS * self.from.len();
        let has_room = room::can_spare(usual * size_of::<Pair>());
        let mut found = PairList::with_capacity(if has_room { usual } else { 0 });
        let flow = self.for_each_batch(&mut |batch| match found.extend(batch) {
            Err(shortage) => Break(Err(shortage)),
            Ok(()) if found.len() > most => Break(Ok(())),
            Ok(()) => Continue(()),
        });
        if let Break(outcome) = flow {
            outcome?;
            let [first, second] = found.rows()[found.len() - 1];
            drop(found);
            let seeker = if self.order == Order::SeekerLast { second } else { first };
            let crowd = self.from.position(seeker).expect("a seeker is a member");
            room::ask(self.fewest_around(&crowd).saturating_mul(PAIR_BYTES))?;
            found = PairList::with_capacity(self.count()?);
            self.try_each_batch(|batch| found.extend(batch))?;
        }
        found.sorted()
    }

    /// A bound from below on the number of pairs. It is found in one pass, and is about right for
    /// a single crowd: the members within half the radius of a point all reach each other.
    fn fewest_around(&self, centre: &Point) -> usize {
        let half = Radius::new(self.radius.length() * 0.49);
        let crowd_in = |grid: &Grid| {
            let mut count = 0_usize;
            grid.for_each_near(centre, &half, |_| count += 1);
            count
        };
        let ordered = crowd_in(self.from) * crowd_in(self.among).saturating_sub(1);
        if self.order == Order::LowerFirst { ordered / 2 } else { ordered }
    }

    /// Counts the pairs without storing them, and gives up once they would not fit in memory.
    fn count(&self) -> Result<usize, Shortage> {
        let mut count = 0;
        let mut granted = most_uncounted(0);
        self.try_each_batch(|batch| {
            count += batch.len();
            if count > granted {
                room::ask(count * PAIR_BYTES)?;
                granted = count + count / 4;
            }
            Ok(())
        })?;
        room::ask(count * PAIR_BYTES)?;
        Ok(count)
    }

    fn try_each_batch(
        &self,
        mut take: impl FnMut(&[Pair]) -> Result<(), Shortage>,
    ) -> Result<(), Shortage> {
        let flow = self.for_each_batch(&mut |batch| take(batch).map_or_else(Break, Continue));
        flow.break_value().map_or(Ok(()), Err)
    }
}
