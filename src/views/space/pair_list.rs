//! Lists of pairs of ids: putting them in order, and comparing two.

use crate::storage::room::{self, Shortage};
use crate::storage::{Entity, Ids};

pub type Pair = [Entity; 2];

/// Sorting one pair by comparisons costs about as much as passing over this many slots.
const SLOTS_PER_PAIR: usize = 8;

/// Pairs, laid out as the rows of an array with two columns.
#[derive(Clone, Default)]
pub struct PairList(Ids);

/// The pairs whose first entity has one slot.
#[derive(Clone, Copy, Default)]
struct Group {
    generation: u32,
    /// First how many they are, and then the row where the next of them goes.
    cursor: usize,
}

/// A number that orders pairs, and is quicker to compare than they are.
#[inline(always)]
fn rank([first, second]: &Pair) -> u128 {
    u128::from(first.to_bits()) << 64 | u128::from(second.to_bits())
}

impl PairList {
    /// An empty list with room for `count` pairs, which the caller has asked for.
    pub fn with_capacity(count: usize) -> Self {
        Self(Ids::with_capacity(2 * count))
    }

    #[inline]
    pub fn rows(&self) -> &[Pair] {
        self.0.as_chunks().0
    }

    #[inline]
    fn rows_mut(&mut self) -> &mut [Pair] {
        self.0.as_chunks_mut().0
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len() / 2
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_ids(self) -> Ids {
        self.0
    }

    /// Adds some pairs, if there is memory for them.
    #[inline]
    pub fn extend(&mut self, pairs: &[Pair]) -> Result<(), Shortage> {
        room::ask(size_of_val(pairs))?;
        self.0.extend_from_slice(pairs.as_flattened());
        Ok(())
    }

    /// The same pairs, ascending. No two of their first entities have one slot.
    pub fn sorted(mut self) -> Result<Self, Shortage> {
        let slots = self.rows().iter().map(|[first, _]| first.slot() + 1).max().unwrap_or(0);
        if self.len() * SLOTS_PER_PAIR <= slots {
            self.rows_mut().sort_unstable_by_key(rank);
            return Ok(self);
        }
        room::ask(size_of_val(self.rows()) + slots * (size_of::<Group>() + size_of::<Pair>()))?;
        let mut groups = vec![Group::default(); slots];
        for [first, _] in self.rows() {
            let group = &mut groups[first.slot()];
            *group = Group { generation: first.generation(), cursor: group.cursor + 1 };
        }
        let mut firsts = Ids::with_capacity(slots);
        let used = groups.iter().zip(0..).filter(|(group, _)| group.cursor > 0);
        firsts.extend(used.map(|(group, slot)| Entity::new(slot, group.generation)));
        // They are in the order of their slots already, which a stable sort keeps.
        firsts.sort_by_key(|first| first.generation());
        let mut start = 0;
        for first in firsts.iter() {
            start += std::mem::replace(&mut groups[first.slot()].cursor, start);
        }

        let mut sorted = Self::with_capacity(self.len());
        sorted.0.resize(self.0.len(), Entity::NONE);
        let rows = sorted.rows_mut();
        for pair in self.rows() {
            let cursor = &mut groups[pair[0].slot()].cursor;
            rows[*cursor] = *pair;
            *cursor += 1;
        }
        let mut start = 0;
        for first in firsts.iter() {
            let end = groups[first.slot()].cursor;
            rows[start..end].sort_unstable_by_key(|[_, second]| *second);
            start = end;
        }
        Ok(sorted)
    }

    /// Each of the pairs once, ascending.
    pub fn distinct(mut self) -> Self {
        let rows = self.rows_mut();
        rows.sort_unstable_by_key(rank);
        let mut kept = rows.len().min(1);
        for row in 1..rows.len() {
            rows[kept] = rows[row];
            kept += usize::from(rank(&rows[kept]) != rank(&rows[kept - 1]));
        }
        self.0.truncate(2 * kept);
        self
    }

    /// Of two ascending lists, the pairs that only this one has, and those that only `other` has.
    pub fn differences(&self, other: &Self) -> Result<(Self, Self), Shortage> {
        let (ours, theirs) = (self.rows(), other.rows());
        room::ask(size_of_val(ours) + size_of_val(theirs))?;
        let mut only_ours = Self::default();
        let mut only_theirs = Self::default();
        let (mut our_row, mut their_row) = (0, 0);
        while let (Some(our), Some(their)) = (ours.get(our_row), theirs.get(their_row)) {
            let order = rank(our).cmp(&rank(their));
            if order.is_lt() {
                only_ours.0.extend_from_slice(our);
            } else if order.is_gt() {
                only_theirs.0.extend_from_slice(their);
            }
            our_row += usize::from(order.is_le());
            their_row += usize::from(order.is_ge());
        }
        only_ours.0.extend_from_slice(ours[our_row..].as_flattened());
        only_theirs.0.extend_from_slice(theirs[their_row..].as_flattened());
        Ok((only_ours, only_theirs))
    }
}
