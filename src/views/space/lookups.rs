//! Finding the members of a grid by distance, or in a box.
//!
//! A lookup appends to the caller's list, and allocates nothing if that has room.

use super::grid::{Grid, Member};
use super::layout::{Bounds, Span};
use super::metric::{Interval, Point, Radius};
use super::ordering;
use crate::storage::{CHUNK, Entity, bits};
use std::ops::Range;

/// A search is widened by this part of its radius and of a wrapped axis. That is more than
/// rounding can take off a distance.
const ROUNDING: f64 = 8.0 * f64::EPSILON;

/// A member that [`Grid::nearest`] found.
#[derive(Clone, Copy, Debug)]
pub struct Neighbour {
    pub distance: f64,
    pub entity: Entity,
}

impl Neighbour {
    /// The bits of floats that are not negative are in the order of their values.
    fn rank(&self) -> (u64, Entity) {
        (self.distance.to_bits(), self.entity)
    }

    /// How much room a search for `count` of them needs in its list.
    pub fn room_for(count: usize) -> usize {
        2 * count + 16
    }
}

impl Grid {
    /// The lanes of a range of an axis. On one that wraps, the ends may lie beyond the seam.
    #[inline(always)]
    fn span(&self, axis: usize, low: f64, high: f64) -> Span {
        let margin = self.metric().size(axis).unwrap_or(0.0) * ROUNDING;
        self.layout().span(axis, low - margin, high + margin)
    }

    #[inline(always)]
    fn span_of(&self, axis: usize, interval: &Interval) -> Span {
        let turn = self.metric().size(axis).filter(|_| interval.crosses_seam).unwrap_or(0.0);
        self.span(axis, interval.low - turn, interval.high)
    }

    #[inline(always)]
    pub(super) fn spans_around(&self, centre: &Point, distance: f64) -> [Span; 3] {
        let reach = distance * (1.0 + ROUNDING);
        let span = |axis: usize| self.span(axis, centre[axis] - reach, centre[axis] + reach);
        [span(0), span(1), span(2)]
    }

    /// The lanes that hold every member within `distance` of any reduced point within `bounds`.
    #[inline(always)]
    pub(super) fn spans_beyond(&self, bounds: &Bounds, distance: f64) -> [Span; 3] {
        let reach = distance * (1.0 + ROUNDING);
        let span =
            |axis: usize| self.span(axis, bounds.low[axis] - reach, bounds.high[axis] + reach);
        [span(0), span(1), span(2)]
    }

    /// Visits disjoint ranges of the entries, which hold every member within `radius` of a reduced
    /// point, and others besides.
    #[inline(always)]
    pub fn for_each_run_near(
        &self,
        centre: &Point,
        radius: &Radius,
        visit: impl FnMut(Range<usize>),
    ) {
        self.for_each_run(self.spans_around(centre, radius.length()), visit);
    }

    /// Visits each member within `radius` of a reduced point, in no set order.
    #[inline]
    pub fn for_each_near(&self, centre: &Point, radius: &Radius, mut visit: impl FnMut(&Member)) {
        self.for_each_run_near(centre, radius, |run| {
            for member in &self.entries()[run] {
                if self.metric().reaches(centre, &member.position, radius) {
                    visit(member);
                }
            }
        });
    }

    /// Appends the members of some lanes that pass `test`, ascending.
    #[inline(always)]
    fn select(&self, spans: [Span; 3], found: &mut Vec<Entity>, test: impl Fn(&Member) -> bool) {
        let (start, entries) = (found.len(), self.entries());
        // Whether a member passes is hard to predict, so a chunk of them is tested with no branch.
        let mut tested = [Entity::NONE; CHUNK];
        let (mut count, mut passed) = (0, 0);
        self.for_each_run(
            spans,
            #[inline(always)]
            |run| {
                for member in &entries[run] {
                    tested[count] = member.entity;
                    passed |= u32::from(test(member)) << count;
                    count += 1;
                    if count == CHUNK {
                        found.extend(bits(passed).map(|at| tested[at]));
                        (count, passed) = (0, 0);
                    }
                }
            },
        );
        found.extend(bits(passed).map(|at| tested[at]));
        ordering::sort(&mut found[start..]);
    }

    /// Appends the members within `radius` of any point, ascending, and without `except`.
    pub fn near(&self, centre: &Point, radius: &Radius, except: Entity, found: &mut Vec<Entity>) {
        let metric = *self.metric();
        let Some(centre) = metric.reduce(centre) else { return };
        self.select(self.spans_around(&centre, radius.length()), found, move |member| {
            metric.reaches(&centre, &member.position, radius) & (member.entity != except)
        });
    }

    /// Appends the members of a box, edges included, ascending.
    pub fn within(&self, low: &Point, high: &Point, found: &mut Vec<Entity>) {
        let interval = |axis: usize| self.metric().interval(axis, low[axis], high[axis]);
        let (Some(x), Some(y), Some(z)) = (interval(0), interval(1), interval(2)) else { return };
        let spans = [self.span_of(0, &x), self.span_of(1, &y), self.span_of(2, &z)];
        // The usual box is flat and in one piece, and this test of it is the quicker.
        if self.metric().dimensions() == 2 && !x.crosses_seam && !y.crosses_seam {
            return self.select(
                spans,
                found,
                move |Member { position: [at_x, at_y, _], .. }| {
                    (x.low <= *at_x) & (*at_x <= x.high) & (y.low <= *at_y) & (*at_y <= y.high)
                },
            );
        }
        self.select(spans, found, move |Member { position, .. }| {
            x.contains(position[0]) & y.contains(position[1]) & z.contains(position[2])
        });
    }

    /// Appends the `count` members nearest to any point, without `except`. They come nearest
    /// first, and of equals the lower id first.
    pub fn nearest(
        &self,
        centre: &Point,
        count: usize,
        except: Entity,
        found: &mut Vec<Neighbour>,
    ) {
        let count = count.min(self.len());
        let Some(centre) = self.metric().reduce(centre).filter(|_| count > 0) else { return };
        let start = found.len();
        let mut reach = self.layout().width;
        loop {
            found.truncate(start);
            let spans = self.spans_around(&centre, reach);
            let farthest = self.append_nearest_in(spans, &centre, count, except, found);
            if farthest <= reach || spans.map(|span| span.len) == self.layout().lane_counts() {
                break;
            }
            reach = farthest.min(2.0 * reach);
        }
        found[start..].sort_unstable_by_key(Neighbour::rank);
    }

    /// Appends the `count` nearest members of some lanes, in no set order. Returns the distance of
    /// the farthest of them, or infinity if there were too few.
    fn append_nearest_in(
        &self,
        spans: [Span; 3],
        centre: &Point,
        count: usize,
        except: Entity,
        found: &mut Vec<Neighbour>,
    ) -> f64 {
        let start = found.len();
        let keep_nearest = |found: &mut Vec<Neighbour>| {
            found[start..].select_nth_unstable_by_key(count - 1, Neighbour::rank);
            found.truncate(start + count);
            found[start + count - 1].distance
        };
        let mut radius = Radius::new(f64::INFINITY);
        self.for_each_run(spans, |run| {
            for Member { position, entity } in &self.entries()[run] {
                if self.metric().reaches(centre, position, &radius) && *entity != except {
                    let distance = self.metric().distance(centre, position);
                    found.push(Neighbour { distance, entity: *entity });
                    if found.len() - start == Neighbour::room_for(count) {
                        radius = Radius::new(keep_nearest(found));
                    }
                }
            }
        });
        if found.len() - start < count { f64::INFINITY } else { keep_nearest(found) }
    }
}
