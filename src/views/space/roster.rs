//! A few members in one list, with a set of bits for each side of each lane.
//!
//! Each axis is folded onto the same small number of lanes. Those who are in a range of lanes are
//! the difference of two sets, and those in a box are in a range of every axis. So a lookup reads a
//! few words for each 64 members, and meets them in the order of the list. A move flips a bit for
//! each lane that it crosses.

use super::found::Found;
use super::grid::Member;
use super::layout::Lanes;
use super::metric::{Metric, Point, ROUNDING, Radius, is_in_box};
use crate::storage::Entity;
use crate::storage::room::{self, Grow, Shortage};

/// The most members. With more, a grid is quicker.
pub const MOST_MEMBERS: usize = 512;
const LANES: usize = 64;
/// How many lanes the usual distance spans.
const LANES_PER_WIDTH: f64 = 3.0;
/// The lanes of a seat that nobody has, which counts as being after the last of each axis.
const NOWHERE: [u8; 3] = [LANES as u8; 3];
/// How many seats a [`Block`] has.
const SEATS: usize = u64::BITS as usize;

/// For each axis, and each lane and one more, a bit for each of some seats in the lanes before it.
type Block = [[u64; LANES + 1]; 3];

/// Some lanes in a row. After the last lane comes the first.
#[derive(Clone, Copy)]
struct Range {
    start: usize,
    end: usize,
    /// All ones if the range goes on past the last lane, and otherwise zero.
    goes_around: u64,
}

impl Range {
    /// The seats in these lanes, given the sets of their axis.
    #[inline(always)]
    fn seats(&self, before: &[u64; LANES + 1]) -> u64 {
        before[self.start] ^ before[self.end] ^ (before[LANES] & self.goes_around)
    }
}

pub struct Roster {
    metric: Metric,
    axes: [Lanes; 3],
    /// The [margin](Metric::margin) of each axis.
    margins: Point,
    members: Vec<Member>,
    /// The lanes of each member.
    lanes: Vec<[u8; 3]>,
    /// By the entity's slot. It counts only if the seat that it names holds that entity.
    seats: Vec<u16>,
    blocks: Vec<Block>,
    /// Whether the members' ids are known to ascend.
    is_ascending: bool,
}

impl Roster {
    /// An empty roster for distances of about `width`, unless the space is too small for lanes.
    pub fn new(metric: Metric, width: f64) -> Option<Self> {
        let lanes = |axis| Lanes::folding(LANES, width / LANES_PER_WIDTH, metric.size(axis));
        Some(Self {
            metric,
            axes: [lanes(0)?, lanes(1)?, lanes(2)?],
            margins: std::array::from_fn(|axis| metric.margin(axis)),
            members: Vec::new(),
            lanes: Vec::new(),
            seats: Vec::new(),
            blocks: Vec::new(),
            is_ascending: true,
        })
    }

    #[inline]
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// Whether a lookup meets the members in the order of their ids.
    #[inline]
    pub fn is_ascending(&self) -> bool {
        self.is_ascending
    }

    #[inline]
    pub fn metric(&self) -> &Metric {
        &self.metric
    }

    #[inline(always)]
    pub fn seat_of(&self, entity: Entity) -> Option<usize> {
        let seat = usize::from(*self.seats.get(entity.slot())?);
        (self.members.get(seat)?.entity == entity).then_some(seat)
    }

    #[inline(always)]
    fn lanes_of(&self, position: &Point) -> [u8; 3] {
        let lane = |axis: usize| lane_of_cell(self.axes[axis].cell(position[axis])) as u8;
        [lane(0), lane(1), if self.metric.dimensions() == 2 { 0 } else { lane(2) }]
    }

    /// Replaces all the members by [`MOST_MEMBERS`] at most. If this fails, nothing has changed.
    pub fn rebuild(&mut self, members: &[Member]) -> Result<(), Shortage> {
        let slots = members.iter().map(|member| member.entity.slot() + 1).max().unwrap_or(0);
        room::ask(slots.saturating_sub(self.seats.len()) * size_of::<u16>())?;
        self.seats.lengthen(slots, 0);
        self.members.clear();
        self.members.extend_from_slice(members);
        self.is_ascending = members.is_sorted_by_key(|member| member.entity);
        self.lanes.clear();
        for (member, seat) in members.iter().zip(0..) {
            self.seats[member.entity.slot()] = seat;
            self.lanes.push(self.lanes_of(&member.position));
        }
        self.blocks.clear();
        let dimensions = self.metric.dimensions();
        self.blocks.extend(self.lanes.chunks(SEATS).map(|lanes| block_of(lanes, dimensions)));
        Ok(())
    }

    /// Moves a seat between lanes.
    #[inline(always)]
    fn shift(&mut self, seat: usize, from: [u8; 3], to: [u8; 3]) {
        let (block, bit) = (&mut self.blocks[seat / SEATS], 1 << (seat % SEATS));
        let mut shift_along = |axis: usize| {
            let low = usize::from(from[axis].min(to[axis]));
            let high = usize::from(from[axis].max(to[axis]));
            // Whether a move crosses one lane or none is hard to predict, so that takes no branch.
            block[axis][high] ^= if low < high { bit } else { 0 };
            if low + 1 < high {
                block[axis][low + 1..high].iter_mut().for_each(|set| *set ^= bit);
            }
        };
        shift_along(0);
        shift_along(1);
        if self.metric.dimensions() == 3 {
            shift_along(2);
        }
    }

    /// Adds a member at a reduced position, or moves it there, and says whether that was a change.
    /// It gives `None` if there is no seat for it. Then, or if it fails, nothing has changed.
    #[inline]
    pub fn put(&mut self, entity: Entity, position: Point) -> Result<Option<bool>, Shortage> {
        let Some(seat) = self.seat_of(entity) else { return self.add(Member { position, entity }) };
        let has_moved = self.members[seat].position != position;
        self.move_to(seat, position);
        Ok(Some(has_moved))
    }

    /// Moves the member in a seat to a reduced position.
    #[inline(always)]
    pub fn move_to(&mut self, seat: usize, position: Point) {
        let lanes = self.lanes_of(&position);
        self.members[seat].position = position;
        let earlier = std::mem::replace(&mut self.lanes[seat], lanes);
        self.shift(seat, earlier, lanes);
    }

    fn add(&mut self, member: Member) -> Result<Option<bool>, Shortage> {
        let (seat, slot) = (self.members.len(), member.entity.slot());
        if seat == MOST_MEMBERS {
            return Ok(None);
        }
        room::ask((slot + 1).saturating_sub(self.seats.len()) * size_of::<u16>())?;
        self.seats.lengthen(slot + 1, 0);
        self.seats[slot] = seat as u16;
        self.blocks.resize(seat / SEATS + 1, [[0; LANES + 1]; 3]);
        self.is_ascending &= self.members.last().is_none_or(|last| last.entity < member.entity);
        self.members.push(member);
        self.lanes.push(self.lanes_of(&member.position));
        self.shift(seat, NOWHERE, self.lanes[seat]);
        Ok(Some(true))
    }

    /// Takes an entity out, and says whether it was a member. The last member takes its seat.
    pub fn remove(&mut self, entity: Entity) -> bool {
        let Some(seat) = self.seat_of(entity) else { return false };
        let last = self.members.len() - 1;
        self.shift(seat, self.lanes[seat], self.lanes[last]);
        self.shift(last, self.lanes[last], NOWHERE);
        self.seats[self.members[last].entity.slot()] = seat as u16;
        self.members.swap_remove(seat);
        self.lanes.swap_remove(seat);
        self.is_ascending &= seat == last;
        true
    }

    /// The lanes of some coordinates of an axis. On one that wraps, they may lie beyond the seam.
    #[inline(always)]
    fn range(&self, axis: usize, (low, high): (f64, f64)) -> Range {
        let (lanes, margin) = (&self.axes[axis], self.margins[axis]);
        let first = lanes.cell(low - margin);
        let start = lane_of_cell(first);
        let last = start + ((lanes.cell(high + margin) - first) as usize).min(LANES - 1);
        Range { start, end: last % LANES + 1, goes_around: ((last / LANES) as u64).wrapping_neg() }
    }

    /// Visits every member whose coordinates are between the `ends` of each axis, and others
    /// besides, in the order of the list.
    #[inline(always)]
    fn for_each_between(&self, ends: impl Fn(usize) -> (f64, f64), mut visit: impl FnMut(&Member)) {
        let (x, y) = (self.range(0, ends(0)), self.range(1, ends(1)));
        let z = if self.metric.dimensions() == 3 { Some(self.range(2, ends(2))) } else { None };
        for (block, members) in self.blocks.iter().zip(self.members.chunks(SEATS)) {
            let mut seats = x.seats(&block[0]) & y.seats(&block[1]);
            if let Some(z) = &z {
                seats &= z.seats(&block[2]);
            }
            while seats != 0 {
                visit(&members[seats.trailing_zeros() as usize]);
                seats &= seats - 1;
            }
        }
    }

    /// Visits every member within `distance` of a reduced point, and others besides. Says whether
    /// those were all the members.
    #[inline(always)]
    pub fn for_each_around(
        &self,
        centre: &Point,
        distance: f64,
        mut visit: impl FnMut(&Member),
    ) -> bool {
        let (reach, mut count) = (distance * (1.0 + ROUNDING), 0);
        self.for_each_between(
            |axis| (centre[axis] - reach, centre[axis] + reach),
            #[inline(always)]
            |member| {
                visit(member);
                count += 1;
            },
        );
        count == self.members.len()
    }

    /// Finds the members within `radius` of a reduced point, without `except`.
    #[inline]
    pub fn near(&self, centre: &Point, radius: &Radius, except: Entity, found: &mut Found) {
        if self.metric.dimensions() == 2 && radius.is_unscaled() {
            // Under this test the compiler leaves out the third axis and the scale.
            self.near_in_any(centre, radius, except, found);
        } else {
            self.near_seldom(centre, radius, except, found);
        }
    }

    #[inline(never)]
    fn near_seldom(&self, centre: &Point, radius: &Radius, except: Entity, found: &mut Found) {
        self.near_in_any(centre, radius, except, found);
    }

    #[inline(always)]
    fn near_in_any(&self, centre: &Point, radius: &Radius, except: Entity, found: &mut Found) {
        let (metric, centre, radius) = (self.metric, *centre, *radius);
        found.fill(
            #[inline(always)]
            |offers| {
                self.for_each_around(&centre, radius.length(), |Member { position, entity }| {
                    let is_near = metric.reaches(&centre, position, &radius);
                    offers.offer(*entity, is_near & (*entity != except));
                });
            },
        );
    }

    /// Finds the members of a box, edges included.
    pub fn within(&self, low: &Point, high: &Point, found: &mut Found) {
        let Some(intervals) = self.metric.intervals(low, high) else { return };
        found.fill(|offers| {
            self.for_each_between(
                |axis| self.metric.unwrapped(axis, &intervals[axis]),
                |member| offers.offer(member.entity, is_in_box(&intervals, &member.position)),
            );
        });
    }
}

#[inline(always)]
fn lane_of_cell(cell: i64) -> usize {
    cell as usize % LANES
}

/// The block of some seats that are in these lanes.
fn block_of(lanes: &[[u8; 3]], dimensions: usize) -> Block {
    let mut block = [[0; LANES + 1]; 3];
    for (axis, before) in block.iter_mut().enumerate().take(dimensions) {
        for (seat, lanes) in lanes.iter().enumerate() {
            before[usize::from(lanes[axis]) + 1] |= 1 << seat;
        }
        for lane in 0..LANES {
            before[lane + 1] |= before[lane];
        }
    }
    block
}
