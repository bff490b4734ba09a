//! Immutable records of mutable Python objects, which show whether an object was edited.
//!
//! A snapshot is a graph. Its *parts* stand for the containers and objects that were looked into.
//! Its *leaves* are the original objects themselves: immutable values, which are compared exactly,
//! and references, which are compared by identity. The parts lie side by side in one list, so
//! comparing, traversing and dropping a snapshot need no recursion.

mod attribute_counts;
mod classes;
mod compare;
mod contents;
mod graph;
mod held;
mod leaves;
mod live;
mod naming;
mod raw;
mod reduce;
mod take;
mod thaw;

pub use attribute_counts::with_other_attribute_count;
pub use classes::recognise_handles;
pub use held::{is_held, is_own_held};
pub use naming::name_in_error;

use super::runtime::Any;
use super::runtime::errors::bail;
use super::runtime::gil::unsafe_shared_under_gil;
use super::runtime::object::Obj;
use crate::stack;
use crate::storage::prefetch_address;
use graph::{Graph, Root};
use naming::UNNAMED;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use std::rc::Rc;

/// How many containers and objects may lie one inside another.
const MOST_NESTING: usize = 1000;
/// How many of a snapshot's leaves are fetched ahead of a comparison.
const PREFETCHED_LEAVES: usize = 8;

/// What an object held at one moment. It keeps no mutable part of that object alive.
#[derive(Clone)]
pub struct Snapshot(Stored);

#[derive(Clone)]
enum Stored {
    /// The object is itself a leaf.
    Leaf(Obj),
    /// No leaf can be in a reference cycle, so the garbage collector need not know of them.
    Plain(Rc<Graph>),
    /// A [`CollectedGraph`].
    Collected(Obj),
}

/// Owns a graph as a Python object, so that the garbage collector can count who shares it.
/// Like a tuple it has no `__clear__`: any cycle through it also runs through something mutable.
#[pyclass(frozen, module = "ecsreact._core")]
struct CollectedGraph(Graph);

unsafe_shared_under_gil!(CollectedGraph);

#[pymethods]
impl CollectedGraph {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.0.objects().try_for_each(|object| object.visit(&visit))
    }
}

/// A snapshot, however it is stored.
enum Contents<'a> {
    Leaf(&'a Obj),
    Graph(&'a Graph),
}

impl Snapshot {
    /// Records an object. This may run user code, and fails if the object is nested too deeply.
    pub fn take(object: &Any<'_>) -> PyResult<Self> {
        Self::record(object, Root::Value)
    }

    /// Like `take`, for an instance of a deep class: its own attributes are always looked into.
    pub fn take_own(object: &Any<'_>) -> PyResult<Self> {
        Self::record(object, Root::Component)
    }

    fn record(object: &Any<'_>, root: Root) -> PyResult<Self> {
        let Some(graph) = take::graph_of(object, root)? else {
            return Ok(Self(Stored::Leaf(Obj::held(object))));
        };
        let py = object.py();
        if !graph.objects().any(|leaf| raw::can_be_in_cycle(leaf.bind(py))) {
            return Ok(Self(Stored::Plain(Rc::new(graph))));
        }
        let owner = Bound::new(py, CollectedGraph(graph))?;
        Ok(Self(Stored::Collected(Obj::held(&owner))))
    }

    /// Whether a snapshot of `object` would be the same as this one. This may run user code.
    pub fn matches(&self, object: &Any<'_>) -> PyResult<bool> {
        let py = object.py();
        match self.contents(py) {
            Contents::Leaf(leaf) => Ok(leaves::same(leaf.bind(py), object)),
            Contents::Graph(graph) => match live::matches(graph, object) {
                Some(verdict) => Ok(verdict),
                None => Ok(take::graph_of(object, graph.root)?
                    .is_some_and(|now| compare::same(py, graph, &now))),
            },
        }
    }

    /// Whether two snapshots record exactly the same. This runs no Python code.
    pub fn same(&self, other: &Self) -> bool {
        // SAFETY: a snapshot cannot leave the thread that holds the GIL, as `Obj` explains.
        let py = unsafe { Python::assume_attached() };
        match (self.contents(py), other.contents(py)) {
            (Contents::Leaf(a), Contents::Leaf(b)) => leaves::same(a.bind(py), b.bind(py)),
            (Contents::Graph(a), Contents::Graph(b)) => {
                std::ptr::eq(a, b) || compare::same(py, a, b)
            }
            _ => false,
        }
    }

    /// Hints that it will soon be compared: its graph at one step, the items of its first part at
    /// two, and their first leaves at three. Each step reads what the one before has fetched.
    #[inline]
    pub fn prefetch(&self, steps: usize) {
        let Stored::Plain(graph) = &self.0 else { return };
        match steps {
            1 => prefetch_ends(Rc::as_ptr(graph), size_of::<Graph>()),
            2 => {
                let items = &graph.parts[0].items[..];
                prefetch_ends(items.as_ptr(), size_of_val(items));
            }
            _ => {
                for leaf in graph.objects().take(PREFETCHED_LEAVES) {
                    prefetch_address(leaf.as_ptr());
                }
            }
        }
    }

    /// Makes a new copy of what was recorded. This may run user code.
    pub fn thaw<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        match self.contents(py) {
            Contents::Leaf(leaf) => Ok(leaf.bind(py).clone()),
            Contents::Graph(graph) => thaw::copy_of(py, graph),
        }
    }

    /// Shows the garbage collector what this holds. As with an `Obj`, the one owner of each clone
    /// calls it once.
    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        match &self.0 {
            Stored::Leaf(object) | Stored::Collected(object) => object.visit(visit),
            Stored::Plain(_) => Ok(()),
        }
    }

    fn contents<'a>(&'a self, py: Python<'a>) -> Contents<'a> {
        match &self.0 {
            Stored::Leaf(leaf) => Contents::Leaf(leaf),
            Stored::Plain(graph) => Contents::Graph(graph),
            Stored::Collected(owner) => {
                // SAFETY: `take` stored an instance of this class.
                let owner = unsafe { owner.bind(py).cast_unchecked::<CollectedGraph>() };
                Contents::Graph(&owner.get().0)
            }
        }
    }
}

/// Hints that the first and the last of some bytes will soon be read.
#[inline]
fn prefetch_ends<T>(start: *const T, bytes: usize) {
    prefetch_address(start);
    prefetch_address(start.wrapping_byte_add(bytes.saturating_sub(1)));
}

/// Runs one level of a recursive walk, with enough stack for it.
fn with_stack<R>(level: impl FnOnce() -> PyResult<R>) -> PyResult<R> {
    if stack::is_running_out() {
        bail!(
            EcsValueError,
            "{UNNAMED} is nested too deeply for this thread's stack; \
             flatten it, or give the thread more with threading.stack_size()"
        );
    }
    stack::with_room(level)
}
