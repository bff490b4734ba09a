//! Compares a graph with live lists, tuples, dicts and sets, without recording them first.
//! Nothing here allocates or runs Python code.

use super::graph::{Base, Graph, Item, Kind};
use super::{classes, leaves, raw};
use crate::bindings::runtime::Any;
use crate::bindings::runtime::slots::is_unshared;
use crate::shortcuts;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

/// How deep this comparison recurses before it gives up.
const MOST_DEPTH: usize = 16;

/// Whether the graph records the object, or `None` if only a snapshot of the object can tell.
pub fn matches(graph: &Graph, object: &Any<'_>) -> Option<bool> {
    if !shortcuts::ENABLED || !graph.is_tree {
        return None;
    }
    part_matches(graph, 0, object, 0)
}

fn part_matches(graph: &Graph, index: usize, object: &Any<'_>, depth: usize) -> Option<bool> {
    let part = &graph.parts[index];
    if part.original.as_ref().is_some_and(|original| original.as_ptr() == object.as_ptr()) {
        return Some(true);
    }
    let base = classes::common_container(object)?;
    // A container that has a second reference may be met again, where the graph has another part.
    if depth > MOST_DEPTH || (depth > 0 && !part.is_value && !is_unshared(object)) {
        return None;
    }
    if part.kind != Kind::Container(base) {
        return Some(false);
    }
    let mut items = part.items.iter();
    let mut verdict = Some(true);
    let mut compare_next = |held: &Any<'_>| {
        if verdict == Some(true) {
            verdict = match items.next() {
                Some(Item::Leaf(leaf)) => Some(leaves::same(leaf.bind(held.py()), held)),
                // An immutable container may be met twice, and so may all that it holds.
                Some(Item::Part(_)) if depth > 0 && !is_unshared(object) => None,
                Some(Item::Part(inner)) => part_matches(graph, *inner, held, depth + 1),
                None => Some(false),
            };
        }
    };
    // SAFETY: the object is of the class that each arm reads it as, and no Python code runs.
    unsafe {
        match base {
            Base::List if raw::list_items(object).len() != part.items.len() => return Some(false),
            Base::List => raw::list_items(object).iter().for_each(compare_next),
            Base::Dict => raw::for_each_key_and_value(object, compare_next),
            Base::Tuple => {
                object.cast_unchecked::<PyTuple>().as_slice().iter().for_each(compare_next)
            }
            _ if object.len().ok()? != part.items.len() => return Some(false),
            _ => {
                raw::for_each_member(object, &mut compare_next);
                // The same members may be in another order.
                return verdict.filter(|same| *same);
            }
        }
    }
    verdict.map(|same| same && items.next().is_none())
}
