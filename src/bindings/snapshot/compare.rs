//! Compares two graphs exactly. Nothing here runs Python code.

use super::graph::{Graph, Item, Part};
use super::leaves;
use pyo3::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

/// How many levels of a set's member go into its fingerprint. Members that agree this far down are
/// paired in the order of their sets, which at worst makes equal sets seem different.
const FINGERPRINT_DEPTH: usize = 32;

/// Whether two graphs hold the same values, and share their mutable parts in the same way.
pub fn same(py: Python<'_>, left: &Graph, right: &Graph) -> bool {
    let mut comparison = Comparison {
        py,
        left: Side::new(left),
        right: Side::new(right),
        waiting: smallvec![(0, 0)],
        paired: FxHashSet::default(),
    };
    while let Some((a, b)) = comparison.waiting.pop() {
        if !comparison.same_parts(a, b) {
            return false;
        }
    }
    true
}

struct Comparison<'a> {
    py: Python<'a>,
    left: Side<'a>,
    right: Side<'a>,
    /// The pairs of parts that must yet prove the same.
    waiting: SmallVec<[(usize, usize); 8]>,
    paired: FxHashSet<(usize, usize)>,
}

struct Side<'a> {
    graph: &'a Graph,
    /// The mutable parts that have a counterpart.
    taken: FxHashSet<usize>,
    /// By part and depth.
    fingerprints: FxHashMap<(usize, usize), u64>,
}

impl Comparison<'_> {
    /// Compares the leaves of two parts, and leaves their inner parts waiting.
    fn same_parts(&mut self, left: usize, right: usize) -> bool {
        let (a, b) = (&self.left.graph.parts[left], &self.right.graph.parts[right]);
        if a.kind != b.kind || a.items.len() != b.items.len() {
            return false;
        }
        if !(self.left.graph.is_tree && self.right.graph.is_tree) {
            if !self.paired.insert((left, right)) {
                return true;
            }
            let is_mutable = !a.is_value && !b.is_value;
            if is_mutable && !(self.left.taken.insert(left) && self.right.taken.insert(right)) {
                return false;
            }
        }
        match a.kind.unordered_entry_size() {
            Some(size) if !self.keys_are_in_step(a, b, size) => {
                let a = self.left.sorted_entries(self.py, a, size);
                let b = self.right.sorted_entries(self.py, b, size);
                a.into_iter().zip(b).all(|(a, b)| self.same_items(a, b))
            }
            _ => self.same_items(&a.items, &b.items),
        }
    }

    fn keys_are_in_step(&self, a: &Part, b: &Part, entry_size: usize) -> bool {
        a.items.iter().zip(&b.items).step_by(entry_size).all(|pair| match pair {
            (Item::Leaf(a), Item::Leaf(b)) => leaves::same(a.bind(self.py), b.bind(self.py)),
            _ => false,
        })
    }

    fn same_items(&mut self, a: &[Item], b: &[Item]) -> bool {
        a.iter().zip(b).all(|pair| match pair {
            (Item::Leaf(a), Item::Leaf(b)) => leaves::same(a.bind(self.py), b.bind(self.py)),
            (Item::Part(a), Item::Part(b)) => {
                self.waiting.push((*a, *b));
                true
            }
            _ => false,
        })
    }
}

impl<'a> Side<'a> {
    fn new(graph: &'a Graph) -> Self {
        Self { graph, taken: FxHashSet::default(), fingerprints: FxHashMap::default() }
    }

    /// The entries of a part, in an order that depends only on their contents.
    fn sorted_entries(&mut self, py: Python<'_>, part: &'a Part, size: usize) -> Vec<&'a [Item]> {
        let mut entries: Vec<_> = part.items.chunks(size).collect();
        entries.sort_by_cached_key(|entry| self.fingerprint(py, &entry[0], FINGERPRINT_DEPTH));
        entries
    }

    fn fingerprint(&mut self, py: Python<'_>, item: &Item, depth: usize) -> u64 {
        let index = match item {
            Item::Leaf(leaf) => return leaves::fingerprint(leaf.bind(py)),
            Item::Part(_) if depth == 0 => return 0,
            Item::Part(index) => *index,
        };
        if let Some(known) = self.fingerprints.get(&(index, depth)) {
            return *known;
        }
        let part = &self.graph.parts[index];
        let mut in_order = |items: &[Item]| {
            items.iter().map(|item| self.fingerprint(py, item, depth - 1)).fold(1, leaves::mixed)
        };
        let fingerprint = match part.kind.unordered_entry_size() {
            Some(size) => part.items.chunks(size).map(in_order).fold(0, u64::wrapping_add),
            None => in_order(&part.items),
        };
        self.fingerprints.insert((index, depth), fingerprint);
        fingerprint
    }
}
