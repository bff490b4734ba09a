//! Links many edges at once, and prepares for unlinking many.
//!
//! One by one, each edge would wait for its neighbours in two lists, which lie anywhere in memory.
//! Here the rows are taken source by source and then target by target, so that those neighbours
//! have just been touched. It also leaves each source's edges side by side, for listing.

use super::by_ends::Hash;
use super::{Edge, Edges, End, Relation, SERIAL_STEP};
use crate::storage::room::Grow;
use crate::storage::{Entity, TypeId, prefetch};

/// How many rows ahead the processor is asked to fetch.
const AHEAD: usize = 24;

/// One row of a batch, and where its edge is stored.
#[derive(Clone, Copy, Default)]
pub struct LinkedRow {
    pub ends: [Entity; 2],
    pub row: u32,
    pub at: u32,
}

impl LinkedRow {
    /// What linking one row takes, besides its edge.
    pub const BYTES_EACH: usize = 2 * size_of::<Self>() + 6 * size_of::<u32>();
}

/// What became of the rows of a batch.
#[derive(Default)]
pub struct Linked {
    /// The rows that made an edge.
    pub new: Vec<LinkedRow>,
    /// The rows whose edge was there. Those of one edge are in order.
    pub repeated: Vec<LinkedRow>,
    /// The rows that gave a source its first edge, in order.
    pub first_of_source: Vec<u32>,
}

impl Edges {
    /// Adds the edge of each row unless it is there, as if one by one. `ends` gives a row's source
    /// and target. The relation is not exclusive.
    pub fn insert_all(
        &mut self,
        ty: TypeId,
        count: usize,
        ends: impl Fn(usize) -> [Entity; 2],
    ) -> Linked {
        let first_serial = self.linked + SERIAL_STEP;
        self.linked += count as u64 * SERIAL_STEP;
        let row = |row| LinkedRow { ends: ends(row), row: row as u32, at: 0 };
        let (rows, _) = grouped(count, |at| ends(at)[End::Source as usize], row);
        let relation = self.of_mut(ty);
        let linked = relation.store_by_source(rows, first_serial);
        relation.append_by_target(&linked.new);
        linked
    }
}

impl Relation {
    /// How many edges one link makes at most.
    pub fn edges_per_link(&self) -> usize {
        1 + usize::from(self.rules.symmetric)
    }

    /// Stores the new edges among `rows`, and puts each into the list of its source.
    fn store_by_source(&mut self, mut rows: Vec<LinkedRow>, first_serial: u64) -> Linked {
        debug_assert!(!self.rules.exclusive, "no row takes the place of another");
        self.by_ends.reserve(rows.len());
        let kept_free = self.free.len().saturating_sub(rows.len());
        self.edges.make_room(rows.len().saturating_sub(self.free.len()));
        // Free positions are taken from the end, and should ascend as fresh ones do.
        self.free[kept_free..].sort_unstable_by_key(|at| std::cmp::Reverse(*at));
        let mut linked = Linked::default();
        let mut new = 0;
        for index in 0..rows.len() {
            if let Some(ahead) = rows.get(index + AHEAD) {
                self.by_ends.prefetch(Hash::of(ahead.ends));
            }
            let LinkedRow { ends, row, .. } = rows[index];
            if let Some(at) = self.find(ends[0], ends[1]) {
                linked.repeated.put(LinkedRow { ends, row, at });
                continue;
            }
            let at = self.store(ends, first_serial + u64::from(row) * SERIAL_STEP);
            if self.append(End::Source, ends[0], at) {
                linked.first_of_source.put(row);
            }
            rows[new] = LinkedRow { ends, row, at };
            new += 1;
        }
        rows.truncate(new);
        linked.new = rows;
        linked.first_of_source.sort_unstable();
        linked
    }

    /// Puts stored edges into the lists of their targets, in the order of their rows.
    fn append_by_target(&mut self, rows: &[LinkedRow]) {
        let target = |index: usize| rows[index].ends[End::Target as usize];
        let row_and_position = |index: usize| (rows[index].row, rows[index].at);
        let (mut edges, group_ends) = grouped(rows.len(), target, row_and_position);
        let mut start = 0;
        for end in group_ends {
            edges[start..end as usize].sort_unstable_by_key(|(row, _)| *row);
            start = end as usize;
        }
        for (index, (_, at)) in edges.iter().enumerate() {
            if let Some((_, ahead)) = edges.get(index + AHEAD) {
                self.prefetch(*ahead);
            }
            let target = self.edges[*at as usize].ends[End::Target as usize];
            self.append(End::Target, target, *at);
        }
    }

    /// Brings some edges into the cache, with their neighbours, ahead of their removal. Each step
    /// is taken for all of them, so that their waits overlap.
    pub fn fetch_for_removal(&self, sources: &[Entity], targets: &[Entity]) {
        let rows = || sources.iter().copied().zip(targets.iter().copied());
        for (source, target) in rows() {
            self.by_ends.prefetch(Hash::of([source, target]));
        }
        // The first edge with the right hash is nearly always the one, and needs no look.
        let likely =
            || rows().filter_map(|ends| self.by_ends.find(Hash::of(ends.into()), |_| true));
        for at in likely() {
            self.prefetch(at);
        }
        for at in likely() {
            let Edge { previous, next, .. } = self.edges[at as usize];
            for neighbour in previous.into_iter().chain(next) {
                self.prefetch(neighbour);
            }
        }
    }

    /// Hints that an edge will soon be read. It may lie across two cache lines.
    #[inline(always)]
    pub(super) fn prefetch(&self, at: u32) {
        if let Some(edge) = self.edges.get(at as usize) {
            prefetch(&edge.ends, 0);
            prefetch(&edge.next, 1);
        }
    }
}

/// The items at `0..count`, with those of each entity together and in order, and where each group
/// ends. If the items are few, entities share a group, which keeps the cost in proportion.
fn grouped<T: Copy + Default>(
    count: usize,
    entity: impl Fn(usize) -> Entity,
    item: impl Fn(usize) -> T,
) -> (Vec<T>, Vec<u32>) {
    let highest = (0..count).map(|index| entity(index).slot()).max().unwrap_or(0);
    let groups = (highest + 1).min(count).next_power_of_two();
    let group = |index| entity(index).slot() & (groups - 1);
    let mut places = vec![0u32; groups];
    for index in 0..count {
        places[group(index)] += 1;
    }
    let mut total = 0;
    for place in &mut places {
        total += std::mem::replace(place, total);
    }
    let mut items = vec![T::default(); count];
    for index in 0..count {
        if index + AHEAD < count {
            prefetch(&items, places[group(index + AHEAD)] as usize);
        }
        let place = &mut places[group(index)];
        items[*place as usize] = item(index);
        *place += 1;
    }
    (items, places)
}
