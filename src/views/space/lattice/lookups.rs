//! Finding the members of a lattice, cell by cell, or one by one if they are fewer than the cells.

use super::super::found::Found;
use super::super::grid::Member;
use super::super::layout::Span;
use super::super::metric::{Point, ROUNDING, Radius, is_in_box};
use super::{END, Extent, Lattice, SHARED};
use crate::storage::Entity;

/// Testing one member costs about as much as reading this many cells.
const TESTING_COST: usize = 4;
/// Up to this many cells are always read.
const FEW_CELLS: usize = 64;
/// A box with more rows than this is not small.
const MOST_INNER_ROWS: usize = 16;
/// The only layer of a lattice with two dimensions.
const FLAT: Span = Span { first: 0, len: 1 };

/// The least and the greatest whole number of a range that fits 64 bits.
#[inline(always)]
fn whole_numbers(low: f64, high: f64) -> (i64, i64) {
    // `ceil` and `floor` are calls on most builds.
    let (first, last) = (low as i64, high as i64);
    (first + i64::from((first as f64) < low), last - i64::from(last as f64 > high))
}

impl Lattice {
    /// The cells of an axis that lie from `low` to `high`, with no regard to a seam.
    #[inline(always)]
    fn span(&self, axis: usize, low: f64, high: f64) -> Span {
        let (least, most) = (self.extent.bounds.low[axis], self.extent.bounds.high[axis]);
        // A NaN stays one, and fails the test that follows.
        let low = if low < least { least } else { low };
        let high = if high > most { most } else { high };
        if low <= high {
            let (first, last) = whole_numbers(low, high);
            Span { first: (first - least as i64) as usize, len: (last + 1 - first) as usize }
        } else {
            Span { first: 0, len: 0 }
        }
    }

    /// The cells of an axis that a box covers.
    #[inline(always)]
    fn span_of_box(&self, axis: usize, low: f64, high: f64) -> Span {
        if self.metric.wrap().is_none() {
            return self.span(axis, low, high);
        }
        match self.metric.interval(axis, low, high) {
            None => Span { first: 0, len: 0 },
            Some(interval) if !interval.crosses_seam => {
                self.span(axis, interval.low, interval.high)
            }
            Some(interval) => {
                let count = self.extent.counts[axis];
                let (first, last) = whole_numbers(interval.low, interval.high);
                Span {
                    first: first as usize % count,
                    len: (count as i64 + last + 1 - first) as usize,
                }
            }
        }
    }

    /// The cells of an axis that hold every member within `distance` of a reduced coordinate.
    #[inline(always)]
    fn span_around(&self, axis: usize, centre: f64, distance: f64) -> Span {
        let reach = distance * (1.0 + ROUNDING);
        let Some(size) = self.metric.size(axis) else {
            return self.span(axis, centre - reach, centre + reach);
        };
        let (count, reach) =
            (self.extent.counts[axis], (reach + self.metric.margin(axis)).min(size));
        let (first, last) = whole_numbers(centre - reach, centre + reach);
        let len = ((last + 1 - first) as usize).min(count);
        Span { first: first.rem_euclid(count as i64) as usize, len }
    }

    #[inline(always)]
    fn spans(&self, span: impl Fn(usize) -> Span) -> [Span; 3] {
        [span(0), span(1), if self.metric.dimensions() == 2 { FLAT } else { span(2) }]
    }

    /// Whether reading these cells is quicker than testing every member.
    #[inline(always)]
    fn are_few(&self, spans: &[Span; 3]) -> bool {
        spans[0].len * spans[1].len * spans[2].len <= FEW_CELLS + TESTING_COST * self.len()
    }

    /// Visits some cells, in runs along x.
    #[inline(always)]
    fn for_each_run(&self, [x, y, z]: [Span; 3], mut visit: impl FnMut(&[u64])) {
        let [width, height, depth] = self.extent.counts;
        let around = |step: usize, count: usize| if step < count { step } else { step - count };
        let end = x.first + x.len;
        for layer in z.first..z.first + z.len {
            for row in y.first..y.first + y.len {
                let start = (around(layer, depth) * height + around(row, height)) * width;
                visit(&self.cells[start + x.first..start + end.min(width)]);
                if end > width {
                    visit(&self.cells[start..start + end - width]);
                }
            }
        }
    }

    /// Visits the members of a cell, given what it holds.
    #[inline(always)]
    fn for_each_in(&self, cell: u64, mut visit: impl FnMut(&Member)) {
        let mut at = if cell == 0 { END } else { self.first_node(cell) };
        while let Some(node) = self.nodes.get(at as usize) {
            visit(&node.member);
            at = node.next;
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
        let spans = self.spans(|axis| self.span_around(axis, centre[axis], distance));
        if !self.are_few(&spans) {
            self.members().for_each(visit);
            return true;
        }
        self.for_each_run(spans, |cells| {
            for cell in cells {
                self.for_each_in(*cell, &mut visit);
            }
        });
        spans.map(|span| span.len) == self.extent.counts
    }

    /// Finds the members within `radius` of a reduced point, without `except`.
    pub fn near(&self, centre: &Point, radius: &Radius, except: Entity, found: &mut Found) {
        found.fill(|offers| {
            self.for_each_around(centre, radius.length(), |Member { position, entity }| {
                let is_near = self.metric.reaches(centre, position, radius);
                offers.offer(*entity, is_near & (*entity != except));
            });
        });
    }

    /// Finds the members of a box, edges included.
    #[inline]
    pub fn within(&self, low: &Point, high: &Point, found: &mut Found) {
        let spans = self.spans(|axis| self.span_of_box(axis, low[axis], high[axis]));
        if !self.are_few(&spans) {
            return self.test_every_member(low, high, found);
        }
        let mut shared = 0;
        found.fill(|offers| {
            self.for_each_run(
                spans,
                #[inline(always)]
                |cells| {
                    for cell in cells {
                        offers.offer(Entity::from_bits(*cell), *cell != 0);
                        shared |= cell;
                    }
                },
            );
        });
        if shared & SHARED != 0 {
            self.add_those_who_share(found);
        }
    }

    /// Turns a list of what some cells hold into a list of their members.
    fn add_those_who_share(&self, found: &mut Found) {
        for at in 0..found.ids().len() {
            let cell = found.ids()[at].to_bits();
            if cell & SHARED != 0 {
                found.replace(at, Entity::from_bits(cell & !SHARED));
                let mut next = self.nodes[self.first_node(cell) as usize].next;
                while let Some(node) = self.nodes.get(next as usize) {
                    found.push(node.member.entity);
                    next = node.next;
                }
            }
        }
    }

    fn test_every_member(&self, low: &Point, high: &Point, found: &mut Found) {
        let Some(intervals) = self.metric.intervals(low, high) else { return };
        found.fill(|offers| {
            for Member { position, entity } in self.members() {
                offers.offer(*entity, is_in_box(&intervals, position));
            }
        });
    }

    /// Finds the members of a small, flat box that crosses no edge or seam, which is the usual kind.
    /// For any other it does nothing, and says so.
    #[inline(always)]
    pub fn read_inner_box(&self, low: &[i64; 3], high: &[i64; 3], found: &mut Found) -> bool {
        let Extent { corner, counts: [width, height, _], .. } = self.extent;
        let step = |point: &[i64; 3], axis: usize| point[axis].wrapping_sub(corner[axis]) as usize;
        let (left, right, top, bottom) = (step(low, 0), step(high, 0), step(low, 1), step(high, 1));
        let is_inner = (left <= right) & (right < width) & (top <= bottom) & (bottom < height);
        if !is_inner || self.metric.dimensions() != 2 || bottom - top >= MOST_INNER_ROWS {
            return false;
        }
        let cells = &self.cells[top * width + left..];
        let rows = bottom - top + 1;
        let shared = match right - left + 1 {
            1 => read_rows::<1>(cells, width, rows, found),
            2 => read_rows::<2>(cells, width, rows, found),
            3 => read_rows::<3>(cells, width, rows, found),
            4 => read_rows::<4>(cells, width, rows, found),
            5 => read_rows::<5>(cells, width, rows, found),
            7 => read_rows::<7>(cells, width, rows, found),
            _ => return false,
        };
        if shared & SHARED != 0 {
            self.add_those_who_share(found);
        }
        true
    }
}

/// Lists what the first `LEN` cells of some rows hold, and gives all the bits that any of them has.
#[inline(always)]
fn read_rows<const LEN: usize>(cells: &[u64], width: usize, rows: usize, found: &mut Found) -> u64 {
    let mut bits = 0;
    found.fill(
        #[inline(always)]
        |offers| {
            for row in 0..rows {
                let row = &cells[row * width..][..LEN];
                offers.offer_each::<LEN>(|at| (Entity::from_bits(row[at]), row[at] != 0));
                bits = row.iter().fold(bits, |bits, cell| bits | cell);
            }
        },
    );
    bits
}
