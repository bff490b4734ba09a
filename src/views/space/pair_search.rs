//! The walk through a grid that finds each pair within a distance.

use super::grid::{Grid, Member};
use super::layout::Bounds;
use super::metric::Radius;
use super::pair_list::{Order, Pair};
use crate::storage::{Entity, vectorised};
use std::ops::ControlFlow::{self, Continue};

/// This many entries that lie side by side share one walk through the cells around them.
const GROUP: usize = 8;
/// A search hands over what it has found when it has this many.
const BATCH: usize = 256;

/// For each mask with a bit for each of a group, the positions of the bits that are set.
static SET_BITS: [[u32; GROUP]; 1 << GROUP] = {
    let mut table = [[0; GROUP]; 1 << GROUP];
    let mut mask = 0;
    while mask < table.len() {
        let (mut rest, mut count) = (mask, 0);
        while rest != 0 {
            table[mask][count] = rest.trailing_zeros();
            rest &= rest - 1;
            count += 1;
        }
        mask += 1;
    }
    table
};

/// Each member of `from` seeks its partners in `among`.
pub struct Search<'a> {
    pub from: &'a Grid,
    pub among: &'a Grid,
    pub radius: Radius,
    pub order: Order,
}

/// Gathers pairs of entries, and hands their ids to `take` in batches until that breaks off.
struct Batches<'a, B> {
    seekers: [u32; BATCH + GROUP],
    partners: [u32; BATCH + GROUP],
    len: usize,
    take: &'a mut dyn FnMut(&[Pair]) -> ControlFlow<B>,
    flow: ControlFlow<B>,
}

impl Search<'_> {
    /// Gives `take` each pair once, in no set order.
    pub fn for_each_batch<B>(
        &self,
        take: &mut dyn FnMut(&[Pair]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let none = [0; BATCH + GROUP];
        let mut batches =
            Batches { seekers: none, partners: none, len: 0, take, flow: Continue(()) };
        vectorised(
            #[inline(always)]
            || {
                for (number, entries) in self.from.entries().chunks(GROUP).enumerate() {
                    self.seek_from(entries, number * GROUP, &mut batches);
                    if batches.flow.is_break() {
                        return;
                    }
                }
            },
        );
        self.hand_over(&mut batches);
        batches.flow
    }

    /// Finds the partners of the entries of `from` that begin at `start`.
    #[inline(always)]
    fn seek_from<B>(&self, entries: &[Member], start: usize, batches: &mut Batches<'_, B>) {
        if let Some(group) = entries.first_chunk::<GROUP>()
            && let Some(bounds) = self.bounds_if_close(group)
        {
            return self.seek(group, start, &bounds, batches);
        }
        for (at, entry) in (start..).zip(entries) {
            if entry.entity != Entity::NONE {
                let bounds = Bounds { low: entry.position, high: entry.position };
                self.seek(&[*entry], at, &bounds, batches);
            }
        }
    }

    /// The bounds of a group's members, if it has any and they lie about as in one row of cells.
    #[inline(always)]
    fn bounds_if_close(&self, group: &[Member; GROUP]) -> Option<Bounds> {
        let members = group.iter().filter(|entry| entry.entity != Entity::NONE);
        members.clone().next()?;
        let bounds = Bounds::around(members.map(|member| &member.position));
        let cell = self.among.layout().width.max(self.radius.length());
        let widest = [3.0 * GROUP as f64 * cell, 1.5 * cell, 1.5 * cell];
        (0..3).all(|axis| bounds.high[axis] - bounds.low[axis] <= widest[axis]).then_some(bounds)
    }

    /// Finds the partners of some entries that begin at `start`, and lie within `bounds`.
    #[inline(always)]
    fn seek<const COUNT: usize, B>(
        &self,
        seekers: &[Member; COUNT],
        start: usize,
        bounds: &Bounds,
        batches: &mut Batches<'_, B>,
    ) {
        let (metric, radius, entries) = (*self.among.metric(), self.radius, self.among.entries());
        let mut coordinates = [[0.0; COUNT]; 3];
        for (at, seeker) in seekers.iter().enumerate() {
            for (along_axis, coordinate) in coordinates.iter_mut().zip(seeker.position) {
                along_axis[at] = coordinate;
            }
        }
        // In one grid, a pair is found by the earlier of its entries. These are the first entry
        // that any seeker may find, and the first that all may.
        let (open_to_any, open_to_all) =
            if self.order == Order::LowerFirst { (start + 1, start + COUNT) } else { (0, 0) };
        let mut len = batches.len;
        self.among.for_each_run(
            self.among.spans_beyond(bounds, radius.length()),
            #[inline(always)]
            |run| {
                let first = run.start.max(open_to_any).min(run.end);
                for (at, entry) in (first..).zip(&entries[first..run.end]) {
                    let allowed = ((1 << COUNT) - 1) >> open_to_all.saturating_sub(at);
                    let mask = allowed & metric.reaching(&coordinates, &entry.position, &radius);
                    // How many reach it is hard to predict, so a whole group is written each time.
                    let offsets = &SET_BITS[usize::from(mask as u8)];
                    for (seeker, offset) in
                        batches.seekers[len..len + COUNT].iter_mut().zip(offsets)
                    {
                        *seeker = start as u32 + offset;
                    }
                    batches.partners[len..len + COUNT].fill(at as u32);
                    len += mask.count_ones() as usize;
                    if len >= BATCH {
                        batches.len = std::mem::take(&mut len);
                        self.hand_over(batches);
                    }
                }
            },
        );
        batches.len = len;
    }

    #[inline(never)]
    fn hand_over<B>(&self, batches: &mut Batches<'_, B>) {
        let count = std::mem::take(&mut batches.len);
        if batches.flow.is_break() {
            return;
        }
        let (from, among) = (self.from.entries(), self.among.entries());
        let mut pairs = [[Entity::NONE; 2]; BATCH + GROUP];
        let mut kept = 0;
        for (seeker, partner) in batches.seekers[..count].iter().zip(&batches.partners) {
            let (seeker, partner) =
                (from[*seeker as usize].entity, among[*partner as usize].entity);
            pairs[kept] = self.order.pair(seeker, partner);
            kept += usize::from(seeker != partner);
        }
        batches.flow = (batches.take)(&pairs[..kept]);
    }
}
