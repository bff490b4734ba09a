//! A query's rows in an order of their own: as listed, shuffled, or by depth.

use super::Matches;
use super::chunks::{ChunkKey, chunk_of};
use crate::storage::room::{self, Shortage};
use crate::storage::{Column, Entity, Ids, Object, Relation, Storage, TypeId};
use rustc_hash::FxHashMap;

/// Rows, and the order in which a program gets them. They hold until the world next changes.
pub struct Ordered {
    pub matches: Matches,
    /// For each turn, the position in `matches` of the row whose turn it is. `None` leaves the
    /// rows in their ascending order.
    pub order: Option<Vec<u32>>,
}

impl From<Matches> for Ordered {
    fn from(matches: Matches) -> Self {
        Self { matches, order: None }
    }
}

impl Ordered {
    fn new(matches: Matches, order: Vec<u32>) -> Self {
        Self { matches, order: (!order.is_sorted()).then_some(order) }
    }

    /// `matches`, each at the place where `ids` first names its entity. They must all be named.
    pub fn as_listed<O: Object>(
        matches: Matches,
        storage: &Storage<O>,
        ids: &[Entity],
    ) -> Result<Self, Shortage> {
        /// One chunk of the matches, and the position of its first row among them.
        struct Chunk {
            mask: u32,
            waiting: u32,
            first: u32,
        }
        let chunk_count = matches.0.iter().map(|(_, rows)| rows.count_chunks()).sum();
        let map_bytes = room::rehash_bytes::<(ChunkKey, Chunk)>(0, 0, chunk_count);
        room::ask(map_bytes + matches.count() * size_of::<u32>())?;
        let mut chunks = FxHashMap::with_capacity_and_hasher(chunk_count, Default::default());
        let mut first = 0;
        for (table, rows) in &matches.0 {
            rows.for_each_chunk(|start, mask| {
                chunks.insert((*table, start as u32), Chunk { mask, waiting: mask, first });
                first += mask.count_ones();
            });
        }
        let mut order = Vec::with_capacity(matches.count());
        for (key, bit) in ids.iter().filter_map(|id| storage.entities.locate(*id)).map(chunk_of) {
            if let Some(chunk) = chunks.get_mut(&key)
                && chunk.waiting & bit != 0
            {
                chunk.waiting &= !bit;
                order.push(chunk.first + (chunk.mask & (bit - 1)).count_ones());
            }
        }
        debug_assert_eq!(order.len(), matches.count(), "every row is named");
        Ok(Self::new(matches, order))
    }

    /// `matches` in a random order, which depends only on their number and on `seed`.
    pub fn shuffled(matches: Matches, seed: u64) -> Result<Self, Shortage> {
        room::ask(matches.count() * size_of::<u32>())?;
        let mut order: Vec<u32> = (0..matches.count() as u32).collect();
        let mut random = SplitMix(seed);
        for last in (1..order.len()).rev() {
            order.swap(last, random.below(last + 1));
        }
        Ok(Self::new(matches, order))
    }

    /// `matches` by ascending depth. Rows of one depth stay in their order.
    pub fn by_depth<O: Object>(
        matches: Matches,
        storage: &Storage<O>,
        relation: &Relation,
    ) -> Result<Self, Shortage> {
        // The ids, the depths, the order, and the sort's copy of that.
        room::ask(matches.count() * (size_of::<Entity>() + 3 * size_of::<u32>()))?;
        let depths = relation.depths(&matches.ids(storage))?;
        let mut order: Vec<u32> = (0..depths.len() as u32).collect();
        order.sort_by_key(|position| depths[*position as usize]);
        Ok(Self::new(matches, order))
    }

    /// How many rows there are.
    pub fn count(&self) -> usize {
        self.matches.count()
    }

    /// What [`Self::ids`] and [`Self::column`] take besides their result, for a moment.
    pub fn arranging_bytes(&self) -> usize {
        self.order.as_ref().map_or(0, |order| order.len() * size_of::<u64>())
    }

    /// The entity of each turn.
    pub fn ids<O: Object>(&self, storage: &Storage<O>) -> Ids {
        let ascending = self.matches.ids(storage);
        let Some(order) = &self.order else { return ascending };
        let mut ids = Ids::with_capacity(order.len());
        ids.extend(order.iter().map(|position| ascending[*position as usize]));
        ids
    }

    /// A copy of one field, turn by turn, with blanks where a row lacks the type.
    pub fn column<O: Object>(&self, storage: &Storage<O>, ty: TypeId, field: usize) -> Column<O> {
        let ascending = self.matches.column(storage, ty, field);
        match &self.order {
            Some(order) => ascending.arranged(order),
            None => ascending,
        }
    }

    /// The turn of each row, which undoes the order. `None` if there is nothing to undo.
    pub fn turns(&self) -> Option<Vec<u32>> {
        let order = self.order.as_ref()?;
        let mut turns = vec![0; order.len()];
        for (position, turn) in order.iter().zip(0..) {
            turns[*position as usize] = turn;
        }
        Some(turns)
    }
}

/// The SplitMix64 generator. A change to it would change the results of every seeded program.
struct SplitMix(u64);

impl SplitMix {
    /// A number from 0 up to `end`. With 64 bits to scale, the bias is too small to measure.
    #[inline]
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.0;
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^= bits >> 31;
        ((u128::from(bits) * end as u128) >> u64::BITS) as usize
    }
}
