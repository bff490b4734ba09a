//! Finding all the pairs within a distance, in one grid or between two.

use super::grid::{Grid, Member};
use super::layout::Bounds;
use super::metric::{Point, Radius};
use super::pair_list::{Pair, PairList};
use crate::storage::room::{self, Shortage};
use crate::storage::{Entity, vectorised};
use std::borrow::Cow;
use std::ops::ControlFlow::{self, Break, Continue};

/// This many entries that lie side by side share one walk through the cells around them.
const GROUP: usize = 4;
/// A search hands over what it has found when it has this many.
const BATCH: usize = 256;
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

/// Which entity of a pair comes first: the seeker, or the one that was found near it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// Both are of one grid.
    LowerFirst,
    SeekerFirst,
    SeekerLast,
}

impl Order {
    #[inline(always)]
    pub(super) fn pair(self, seeker: Entity, found: Entity) -> Pair {
        match self {
            Self::LowerFirst => [seeker.min(found), seeker.max(found)],
            Self::SeekerFirst => [seeker, found],
            Self::SeekerLast => [found, seeker],
        }
    }
}

/// Each member of `from` seeks its partners in `among`.
struct Search<'a> {
    from: &'a Grid,
    among: &'a Grid,
    radius: Radius,
    order: Order,
}

/// Gathers pairs, and hands them to `take` in batches until that breaks off.
struct Batches<'a, B> {
    pairs: [Pair; BATCH + GROUP],
    len: usize,
    take: &'a mut dyn FnMut(&[Pair]) -> ControlFlow<B>,
    flow: ControlFlow<B>,
}

impl<B> Batches<'_, B> {
    #[inline(never)]
    fn hand_over(&mut self, order: Order) {
        let batch = &mut self.pairs[..std::mem::take(&mut self.len)];
        for pair in batch.iter_mut() {
            *pair = order.pair(pair[0], pair[1]);
        }
        if self.flow.is_continue() {
            self.flow = (self.take)(batch);
        }
    }
}

impl Search<'_> {
    fn run(&self) -> Result<PairList, Shortage> {
        let most = most_uncounted(self.from.len() + self.among.len());
        let mut found = PairList::default();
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

    /// Gives `take` each pair once, in no set order.
    fn for_each_batch<B>(&self, take: &mut dyn FnMut(&[Pair]) -> ControlFlow<B>) -> ControlFlow<B> {
        let pairs = [[Entity::NONE; 2]; BATCH + GROUP];
        let mut batches = Batches { pairs, len: 0, take, flow: Continue(()) };
        // The members of one row of cells differ by a cell at most, except along the row.
        let cell = self.among.layout().width.max(self.radius.length());
        let widest = [2.0 * GROUP as f64 * cell, 1.5 * cell, 1.5 * cell];
        let is_compact = |bounds: &Bounds| {
            (0..3).all(|axis| bounds.high[axis] - bounds.low[axis] <= widest[axis])
        };
        let is_member = |entry: &&Member| entry.entity != Entity::NONE;
        vectorised(
            #[inline(always)]
            || {
                for (number, entries) in self.from.entries().chunks(GROUP).enumerate() {
                    let start = number * GROUP;
                    if let Some(group) = entries.first_chunk::<GROUP>()
                        && group.iter().any(|entry| is_member(&entry))
                        && let positions = group.iter().filter(is_member).map(|each| &each.position)
                        && let bounds = Bounds::around(positions)
                        && is_compact(&bounds)
                    {
                        self.seek(group, start, &bounds, &mut batches);
                    } else {
                        for (at, alone) in
                            (start..).zip(entries).filter(|(_, each)| is_member(each))
                        {
                            let bounds = Bounds { low: alone.position, high: alone.position };
                            self.seek(&[*alone], at, &bounds, &mut batches);
                        }
                    }
                    if batches.flow.is_break() {
                        return;
                    }
                }
            },
        );
        batches.hand_over(self.order);
        batches.flow
    }

    /// Finds the partners of the entries of `from` that begin at `start`, and lie within `bounds`.
    #[inline(always)]
    fn seek<const COUNT: usize, B>(
        &self,
        seekers: &[Member; COUNT],
        start: usize,
        bounds: &Bounds,
        batches: &mut Batches<'_, B>,
    ) {
        let (metric, radius, entries) = (*self.among.metric(), self.radius, self.among.entries());
        // With a list for each axis, the seekers can be tested side by side.
        let [xs, ys, zs]: [[f64; COUNT]; 3] =
            std::array::from_fn(|axis| std::array::from_fn(|at| seekers[at].position[axis]));
        let ids: [Entity; COUNT] = std::array::from_fn(|at| seekers[at].entity);
        // In one grid, a pair is found by the earlier of its entries.
        let earliest: [usize; COUNT] =
            std::array::from_fn(
                |at| if self.order == Order::LowerFirst { start + at + 1 } else { 0 },
            );
        let mut len = batches.len;
        self.among.for_each_run(
            self.among.spans_beyond(bounds, radius.length()),
            #[inline(always)]
            |run| {
                for entry in run.start.max(earliest[0])..run.end {
                    let Member { position, entity } = entries[entry];
                    let mut is_partner = [0; COUNT];
                    for at in 0..COUNT {
                        is_partner[at] = usize::from(
                            metric.reaches(&[xs[at], ys[at], zs[at]], &position, &radius)
                                & (entry >= earliest[at])
                                & (entity != ids[at]),
                        );
                    }
                    // Which are partners is hard to predict, so all are written and some are kept.
                    for at in 0..COUNT {
                        batches.pairs[len] = [ids[at], entity];
                        len += is_partner[at];
                    }
                    if len >= BATCH {
                        batches.len = std::mem::take(&mut len);
                        batches.hand_over(self.order);
                    }
                }
            },
        );
        batches.len = len;
    }
}
