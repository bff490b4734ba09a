//! Lists of pairs of ids: putting them in order, and comparing two.

use crate::storage::room::{self, Shortage};
use crate::storage::{Buffer, Entity, Ids, prefetch, vectorised};
use bytemuck::{Pod, Zeroable};

pub type Pair = [Entity; 2];

/// Sorting one pair by comparisons costs about as much as passing over this many slots.
const SLOTS_PER_PAIR: usize = 8;
/// A counting sort starts to load what it needs this many rows early.
const AHEAD: usize = 16;
/// Up to this many partners of one entity are put in order by counting, which takes no branch.
const FEW_PARTNERS: usize = 8;

/// Which entity of a pair comes first: the seeker, or the one that was found near it.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Both are of one grid.
    LowerFirst,
    SeekerFirst,
    SeekerLast,
}

impl Order {
    #[inline(always)]
    pub fn pair(self, seeker: Entity, found: Entity) -> Pair {
        match self {
            Self::LowerFirst => [seeker.min(found), seeker.max(found)],
            Self::SeekerFirst => [seeker, found],
            Self::SeekerLast => [found, seeker],
        }
    }
}

/// Pairs, laid out as the rows of an array with two columns.
#[derive(Clone, Default)]
pub struct PairList(Ids);

/// The pairs whose first entity has one slot.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8))]
struct Group {
    generation: u32,
    /// First how many they are, and then the row where the next of them goes.
    cursor: u32,
}

/// A number that orders pairs, and is quicker to compare than they are.
#[inline(always)]
fn rank([first, second]: &Pair) -> u128 {
    u128::from(first.to_bits()) << 64 | u128::from(second.to_bits())
}

/// Fills `count` rows with the pairs of `first` and as many distinct `seconds`, ascending. It may
/// read `FEW_PARTNERS` of those whatever the count, and spoil the row after the last.
#[inline(always)]
fn write_in_order(first: Entity, seconds: &mut [Entity], count: usize, rows: &mut [Pair]) {
    if count > FEW_PARTNERS || count == rows.len() {
        seconds[..count].sort_unstable();
        for (row, second) in rows.iter_mut().zip(&seconds[..count]) {
            *row = [first, *second];
        }
        return;
    }
    let seconds = &seconds[..FEW_PARTNERS];
    // Processors compare signed numbers in bulk, and every id is a positive one.
    let mut padded = [0; FEW_PARTNERS];
    for at in 0..FEW_PARTNERS {
        let padding = (count as i64 - 1 - at as i64) >> 63 & i64::MAX;
        padded[at] = seconds[at].to_bits().cast_signed() | padding;
    }
    let mut ranks = [0_usize; FEW_PARTNERS];
    for other in padded {
        for (rank, id) in ranks.iter_mut().zip(padded) {
            *rank += usize::from(other < id);
        }
    }
    for (rank, second) in ranks.into_iter().zip(seconds) {
        rows[rank] = [first, *second];
    }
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

    /// The ids row by row, in memory that is not much more than they need.
    pub fn into_ids(self) -> Ids {
        if self.0.capacity() / 4 > self.0.len() { self.0.clone() } else { self.0 }
    }

    /// Adds some pairs, if there is memory for them.
    #[inline]
    pub fn extend(&mut self, pairs: &[Pair]) -> Result<(), Shortage> {
        room::ask(size_of_val(pairs))?;
        self.0.extend_from_slice(pairs.as_flattened());
        Ok(())
    }

    /// The same pairs, ascending. They are distinct, and no two first entities have one slot.
    pub fn sorted(mut self) -> Result<Self, Shortage> {
        let count = self.len();
        let slots = self.rows().iter().map(|[first, _]| first.slot() + 1).max().unwrap_or(0);
        if count * SLOTS_PER_PAIR <= slots || u32::try_from(count).is_err() {
            self.rows_mut().sort_unstable_by_key(rank);
            return Ok(self);
        }
        room::ask((count + 2 * slots) * size_of::<Entity>() + slots * size_of::<Group>())?;
        let (mut groups, firsts) = self.grouped(slots);
        let mut seconds = Ids::with_capacity(count + FEW_PARTNERS);
        seconds.resize(count + FEW_PARTNERS, Entity::NONE);
        for (row, [first, second]) in self.rows().iter().enumerate() {
            if let Some([later, _]) = self.rows().get(row + 2 * AHEAD) {
                prefetch(&groups, later.slot());
                prefetch(&seconds, groups[self.rows()[row + AHEAD][0].slot()].cursor as usize);
            }
            let cursor = &mut groups[first.slot()].cursor;
            seconds[*cursor as usize] = *second;
            *cursor += 1;
        }
        let rows = self.rows_mut();
        vectorised(
            #[inline(always)]
            || {
                let mut start = 0;
                for first in firsts.iter() {
                    let end = groups[first.slot()].cursor as usize;
                    write_in_order(*first, &mut seconds[start..], end - start, &mut rows[start..]);
                    start = end;
                }
            },
        );
        Ok(self)
    }

    /// The group of each slot, with its cursor at its first row, and the first entities, ascending.
    fn grouped(&self, slots: usize) -> (Buffer<Group>, Ids) {
        let mut groups = Buffer::with_capacity(slots);
        groups.resize(slots, Group::zeroed());
        for [first, _] in self.rows() {
            let group = &mut groups[first.slot()];
            *group = Group { generation: first.generation(), cursor: group.cursor + 1 };
        }
        let mut firsts = Ids::with_capacity(slots);
        firsts.resize(slots, Entity::NONE);
        let mut kept = 0;
        for (slot, group) in (0..).zip(groups.iter()) {
            firsts[kept] = Entity::new(slot, group.generation);
            kept += usize::from(group.cursor > 0);
        }
        firsts.truncate(kept);
        // They are in the order of their slots already, which a stable sort keeps.
        firsts.sort_by_key(|first| first.generation());
        let mut start = 0;
        for first in firsts.iter() {
            start += std::mem::replace(&mut groups[first.slot()].cursor, start);
        }
        (groups, firsts)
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
