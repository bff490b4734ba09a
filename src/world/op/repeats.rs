//! Finds the ids that a batch repeats. Of each, the last counts.

use crate::storage::{Entity, Selection};
use rustc_hash::FxHashMap;

/// The position of each id's last occurrence, in order.
pub fn last_occurrences(ids: &[Entity]) -> Selection {
    let all = Selection::all(ids.len());
    if ids.is_sorted_by(|a, b| a < b) || !may_repeat(ids) {
        return all;
    }
    let last: FxHashMap<Entity, usize> = ids.iter().copied().zip(0..).collect();
    if last.len() == ids.len() { all } else { all.filter(|at| last[&ids[at]] == at) }
}

/// Most batches repeat nothing, which a bit for each slot shows more quickly than a map. Slots can
/// share a bit, so only `false` is certain.
fn may_repeat(ids: &[Entity]) -> bool {
    let mut seen = vec![0u64; (ids.len() / 2).next_power_of_two().max(1 << 11)];
    for entity in ids {
        let word = (entity.slot() / 64) & (seen.len() - 1);
        let bit = 1 << (entity.slot() % 64);
        if seen[word] & bit != 0 {
            return true;
        }
        seen[word] |= bit;
    }
    false
}
