//! Finding the members of a grid by distance, or in a box.

use super::found::Found;
use super::grid::{Grid, Member};
use super::layout::{Bounds, Span};
use super::metric::{Interval, Point, ROUNDING, Radius, is_in_box};
use crate::storage::Entity;
use std::ops::Range;

impl Grid {
    /// The lanes of a range of an axis. On one that wraps, the ends may lie beyond the seam.
    #[inline(always)]
    fn span(&self, axis: usize, low: f64, high: f64) -> Span {
        let margin = self.metric().margin(axis);
        self.layout().span(axis, low - margin, high + margin)
    }

    #[inline(always)]
    fn span_of(&self, axis: usize, interval: &Interval) -> Span {
        let (low, high) = self.metric().unwrapped(axis, interval);
        self.span(axis, low, high)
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

    /// Visits entries that hold every member within `distance` of a reduced point. Says whether
    /// they held all the members.
    #[inline]
    pub(super) fn for_each_around(
        &self,
        centre: &Point,
        distance: f64,
        mut visit: impl FnMut(&Member),
    ) -> bool {
        let spans = self.spans_around(centre, distance);
        self.for_each_run(spans, |run| self.entries()[run].iter().for_each(&mut visit));
        spans.map(|span| span.len) == self.layout().lane_counts()
    }

    /// Finds the members of some lanes that pass `test`.
    #[inline(always)]
    fn select(&self, spans: [Span; 3], found: &mut Found, test: impl Fn(&Member) -> bool) {
        let entries = self.entries();
        found.fill(
            #[inline(always)]
            |offers| {
                self.for_each_run(
                    spans,
                    #[inline(always)]
                    |run| {
                        for member in &entries[run] {
                            offers.offer(member.entity, test(member));
                        }
                    },
                );
            },
        );
    }

    /// Finds the members within `radius` of a reduced point, without `except`.
    pub(super) fn near(&self, centre: &Point, radius: &Radius, except: Entity, found: &mut Found) {
        let (metric, centre, radius) = (*self.metric(), *centre, *radius);
        self.select(self.spans_around(&centre, radius.length()), found, move |member| {
            metric.reaches(&centre, &member.position, &radius) & (member.entity != except)
        });
    }

    /// Finds the members of a box, edges included.
    pub(super) fn within(&self, low: &Point, high: &Point, found: &mut Found) {
        let Some([x, y, z]) = self.metric().intervals(low, high) else { return };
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
        self.select(spans, found, move |member| is_in_box(&[x, y, z], &member.position));
    }
}
