//! A few members in one list, with a set of bits for each side of each lane.
//!
//! Each axis is folded onto the same small number of lanes. Those who are in a range of lanes are
//! the difference of two sets, and those in a box are in a range of every axis. So a lookup reads a
//! few words for each 64 members, and meets them in the order of the list. A move flips a bit for
//! each lane that it crosses.

use super::found::Found;
use super::grid::Member;
use super::layout::{Lanes, Span};
use super::metric::{Metric, Point, ROUNDING, Radius, is_in_box};
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{Entity, vectorised};

/// The most members. With more, a grid is quicker.
pub const MOST_MEMBERS: usize = 1024;
const LANES: usize = 64;
/// How many lanes the usual distance spans.
const LANES_PER_WIDTH: f64 = 3.0;
const WORD_BITS: usize = u64::BITS as usize;
/// This many members are listed from a word, or tested, side by side and with no branch.
const TOGETHER: usize = 4;

pub struct Roster {
    metric: Metric,
    axes: [Lanes; 3],
    members: Vec<Member>,
    /// The lanes of each member.
    lanes: Vec<[u8; 3]>,
    /// By the entity's slot. It counts only if the seat that it names holds that entity.
    seat_of: Vec<u16>,
    /// For each axis, and each lane and one more, the set of the seats in the lanes before it.
    sets: Vec<u64>,
    /// How many words a set has.
    words: usize,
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
            members: Vec::new(),
            lanes: Vec::new(),
            seat_of: Vec::new(),
            sets: Vec::new(),
            words: 0,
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

    #[inline(always)]
    fn find(&self, entity: Entity) -> Option<usize> {
        let seat = usize::from(*self.seat_of.get(entity.slot())?);
        (self.members.get(seat)?.entity == entity).then_some(seat)
    }

    #[inline]
    pub fn contains(&self, entity: Entity) -> bool {
        self.find(entity).is_some()
    }

    #[inline(always)]
    fn lanes_of(&self, position: &Point) -> [u8; 3] {
        let lane =
            |axis: usize| self.axes[axis].cell(position[axis]).rem_euclid(LANES as i64) as u8;
        [lane(0), lane(1), if self.metric.dimensions() == 2 { 0 } else { lane(2) }]
    }

    /// Where the set of the seats before a lane starts.
    #[inline(always)]
    fn set_before(&self, axis: usize, lane: usize) -> usize {
        (axis * (LANES + 1) + lane) * self.words
    }

    /// Replaces all the members by [`MOST_MEMBERS`] at most. If this fails, nothing has changed.
    pub fn rebuild(&mut self, members: &[Member]) -> Result<(), Shortage> {
        let slots = members.iter().map(|member| member.entity.slot() + 1).max().unwrap_or(0);
        room::ask(slots.saturating_sub(self.seat_of.len()) * size_of::<u16>())?;
        self.seat_of.lengthen(slots, 0);
        self.members.clear();
        self.members.extend_from_slice(members);
        self.is_ascending = members.is_sorted_by_key(|member| member.entity);
        self.lanes.clear();
        for (member, seat) in members.iter().zip(0..) {
            self.seat_of[member.entity.slot()] = seat;
            self.lanes.push(self.lanes_of(&member.position));
        }
        self.lay_out_sets(members.len().div_ceil(WORD_BITS));
        Ok(())
    }

    fn lay_out_sets(&mut self, words: usize) {
        self.words = words;
        self.sets.clear();
        self.sets.resize(self.set_before(self.metric.dimensions(), 0), 0);
        for axis in 0..self.metric.dimensions() {
            let (start, end) = (self.set_before(axis, 0), self.set_before(axis + 1, 0));
            let sets = &mut self.sets[start..end];
            for (seat, lanes) in self.lanes.iter().enumerate() {
                let word = (usize::from(lanes[axis]) + 1) * words + seat / WORD_BITS;
                sets[word] |= 1 << (seat % WORD_BITS);
            }
            for word in words..sets.len() {
                sets[word] |= sets[word - words];
            }
        }
    }

    /// Moves a seat between lanes. One that is in no lane counts as being after the last.
    #[inline(always)]
    fn shift(&mut self, seat: usize, from: [u8; 3], to: [u8; 3]) {
        let bit = 1 << (seat % WORD_BITS);
        for axis in 0..self.metric.dimensions() {
            let (low, high) = (from[axis].min(to[axis]), from[axis].max(to[axis]));
            let mut word = self.set_before(axis, usize::from(low) + 1) + seat / WORD_BITS;
            // Whether a move crosses one lane or none is hard to predict.
            self.sets[word] ^= bit * u64::from(low < high);
            for _ in low + 1..high {
                word += self.words;
                self.sets[word] ^= bit;
            }
        }
    }

    /// Adds a member at a reduced position, or moves it there, and says whether that was a change.
    /// It gives `None` if there is no seat for it. Then, or if it fails, nothing has changed.
    #[inline]
    pub fn put(&mut self, entity: Entity, position: Point) -> Result<Option<bool>, Shortage> {
        let Some(seat) = self.find(entity) else { return self.add(Member { position, entity }) };
        let has_moved = self.members[seat].position != position;
        self.members[seat].position = position;
        let lanes = self.lanes_of(&position);
        let earlier = std::mem::replace(&mut self.lanes[seat], lanes);
        self.shift(seat, earlier, lanes);
        Ok(Some(has_moved))
    }

    fn add(&mut self, member: Member) -> Result<Option<bool>, Shortage> {
        let (seat, slot) = (self.members.len(), member.entity.slot());
        if seat == MOST_MEMBERS {
            return Ok(None);
        }
        room::ask((slot + 1).saturating_sub(self.seat_of.len()) * size_of::<u16>())?;
        self.seat_of.lengthen(slot + 1, 0);
        self.seat_of[slot] = seat as u16;
        if seat == self.words * WORD_BITS {
            self.lay_out_sets(self.words + 1);
        }
        self.is_ascending &= self.members.last().is_none_or(|last| last.entity < member.entity);
        self.members.push(member);
        self.lanes.push(self.lanes_of(&member.position));
        self.shift(seat, [LANES as u8; 3], self.lanes[seat]);
        Ok(Some(true))
    }

    /// Takes an entity out, and says whether it was a member. The last member takes its seat.
    pub fn remove(&mut self, entity: Entity) -> bool {
        let Some(seat) = self.find(entity) else { return false };
        let last = self.members.len() - 1;
        self.shift(seat, self.lanes[seat], self.lanes[last]);
        self.shift(last, self.lanes[last], [LANES as u8; 3]);
        self.seat_of[self.members[last].entity.slot()] = seat as u16;
        self.members.swap_remove(seat);
        self.lanes.swap_remove(seat);
        self.is_ascending &= seat == last;
        true
    }

    /// The lanes of a range of an axis. On one that wraps, the ends may lie beyond the seam.
    #[inline(always)]
    fn span(&self, axis: usize, low: f64, high: f64) -> Span {
        let (lanes, margin) = (&self.axes[axis], self.metric.margin(axis));
        let first = lanes.cell(low - margin);
        let len = (lanes.cell(high + margin) - first + 1).min(LANES as i64);
        Span { first: first.rem_euclid(LANES as i64) as usize, len: len as usize }
    }

    /// The seats in the lanes of a range, a word at a time, and perhaps seats that nobody has.
    #[inline(always)]
    fn seats_in(&self, axis: usize, (low, high): (f64, f64)) -> impl Iterator<Item = u64> {
        let Span { first, len } = self.span(axis, low, high);
        let goes_around = first + len > LANES;
        let end = if goes_around { first + len - LANES } else { first + len };
        let set = |lane: usize| &self.sets[self.set_before(axis, lane)..][..self.words];
        let inversion = u64::from(goes_around).wrapping_neg();
        set(first).iter().zip(set(end)).map(move |(before, up_to)| before ^ up_to ^ inversion)
    }

    /// Lists the seats in the lanes of the `range` of each axis, and returns how many they are.
    #[inline(always)]
    fn list_seats(&self, range: impl Fn(usize) -> (f64, f64), list: &mut [u32]) -> usize {
        let mut seats = [0; MOST_MEMBERS / WORD_BITS];
        let seats = &mut seats[..self.words];
        let taken = &self.sets[self.set_before(0, LANES)..][..self.words];
        let in_plane = self.seats_in(0, range(0)).zip(self.seats_in(1, range(1)));
        for ((word, taken), (x, y)) in seats.iter_mut().zip(taken).zip(in_plane) {
            *word = taken & x & y;
        }
        if self.metric.dimensions() == 3 {
            seats.iter_mut().zip(self.seats_in(2, range(2))).for_each(|(word, z)| *word &= z);
        }
        let mut count = 0;
        for (word, first) in seats.iter().zip((0..).step_by(WORD_BITS)) {
            let (mut rest, mut listed) = (*word, count);
            count += rest.count_ones() as usize;
            loop {
                for seat in &mut list[listed..listed + TOGETHER] {
                    *seat = first + (rest | 1 << 63).trailing_zeros();
                    rest &= rest.wrapping_sub(1);
                }
                listed += TOGETHER;
                if rest == 0 {
                    break;
                }
            }
        }
        count
    }

    /// [`Self::list_seats`] for the lanes within `distance` of a reduced point.
    #[inline(always)]
    fn list_around(&self, centre: &Point, distance: f64, list: &mut [u32]) -> usize {
        let reach = distance * (1.0 + ROUNDING);
        self.list_seats(|axis| (centre[axis] - reach, centre[axis] + reach), list)
    }

    /// Finds the members within `radius` of a reduced point, without `except`.
    #[inline]
    pub fn near(&self, centre: &Point, radius: &Radius, except: Entity, found: &mut Found) {
        vectorised(
            #[inline(always)]
            || {
                found.fill(
                    #[inline(always)]
                    |offers, list| {
                        let count = self.list_around(centre, radius.length(), list);
                        list[count..][..TOGETHER].fill(0);
                        let (groups, _) = list.as_chunks::<TOGETHER>();
                        for at in 0..count.div_ceil(TOGETHER) {
                            let members = self.members_at(&groups[at]);
                            let listed = !(u32::MAX << (count - at * TOGETHER).min(TOGETHER));
                            let passed = listed & self.reaching(members, centre, radius);
                            offers.offer_each::<TOGETHER>(|at| {
                                let entity = members[at].entity;
                                (entity, (passed >> at & 1 != 0) & (entity != except))
                            });
                        }
                    },
                );
            },
        );
    }

    #[inline(always)]
    fn members_at(&self, [a, b, c, d]: &[u32; TOGETHER]) -> [&Member; TOGETHER] {
        let member = |seat: &u32| &self.members[*seat as usize];
        [member(a), member(b), member(c), member(d)]
    }

    /// A bit for each of some members that is within `radius` of a reduced point.
    #[inline(always)]
    fn reaching(&self, members: [&Member; TOGETHER], centre: &Point, radius: &Radius) -> u32 {
        let along = |axis: usize| members.map(|member| member.position[axis]);
        self.metric.reaching(&[along(0), along(1), along(2)], centre, radius)
    }

    /// Finds the members of a box, edges included.
    pub fn within(&self, low: &Point, high: &Point, found: &mut Found) {
        let Some(intervals) = self.metric.intervals(low, high) else { return };
        found.fill(|offers, list| {
            let count = self.list_seats(|axis| self.metric.unwrapped(axis, &intervals[axis]), list);
            for seat in &list[..count] {
                let Member { position, entity } = &self.members[*seat as usize];
                offers.offer(*entity, is_in_box(&intervals, position));
            }
        });
    }

    /// Visits every member within `distance` of a reduced point, and others besides. Says whether
    /// those were all the members.
    pub fn for_each_around(
        &self,
        centre: &Point,
        distance: f64,
        found: &mut Found,
        mut visit: impl FnMut(&Member),
    ) -> bool {
        let mut count = 0;
        found.fill(|_, list| {
            count = self.list_around(centre, distance, list);
            list[..count].iter().for_each(|seat| visit(&self.members[*seat as usize]));
        });
        count == self.members.len()
    }
}
