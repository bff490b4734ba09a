//! Members at whole positions, filed in an array with a cell for each position.
//!
//! A cell holds the id of its first member, so a box is read with no test of any position. The
//! members of one cell are linked to each other, so moving one takes constant time in any crowd.

mod lookups;

use super::grid::Member;
use super::layout::Bounds;
use super::metric::{Metric, Point};
use crate::storage::Entity;
use crate::storage::room::{self, Grow, Shortage};

/// The bit of a cell which says that it has more members than the one whose id it holds.
const SHARED: u64 = 1 << 63;
/// The end of a cell's members, in either direction.
const END: u32 = u32::MAX;
/// No cell is further from zero than this, so that sums of coordinates are exact.
const FARTHEST: f64 = (1u64 << 48) as f64;

/// The most cells that a lattice is made with for this many members.
fn most_cells(count: usize) -> usize {
    (16 * count + (1 << 14)).min(END as usize)
}

/// A member, and the positions among the nodes of its neighbours in its cell.
#[derive(Clone, Copy)]
struct Node {
    member: Member,
    cell: u32,
    previous: u32,
    next: u32,
}

/// The box of positions that a lattice has cells for.
#[derive(Clone, Copy)]
pub struct Extent {
    bounds: Bounds,
    /// The low bounds, as integers.
    corner: [i64; 3],
    /// How many cells it has along each axis.
    counts: [usize; 3],
}

impl Extent {
    /// The box of these whole bounds, unless it has too many cells for `members`.
    fn new(bounds: Bounds, members: usize) -> Option<Self> {
        let counts: Point = std::array::from_fn(|axis| bounds.high[axis] - bounds.low[axis] + 1.0);
        let is_exact = bounds.low.iter().chain(&bounds.high).all(|at| at.abs() <= FARTHEST);
        let corner = bounds.low.map(|at| at as i64);
        (is_exact && counts.iter().product::<f64>() <= most_cells(members) as f64).then(|| Self {
            bounds,
            corner,
            counts: counts.map(|count| count as usize),
        })
    }

    /// A box that holds these members with room to move, unless it would have too many cells.
    pub fn around(metric: &Metric, members: &[Member]) -> Option<Self> {
        if let Some(sizes) = metric.wrap() {
            let high = std::array::from_fn(|axis| sizes.get(axis).map_or(0.0, |size| size - 1.0));
            return Self::new(Bounds { low: Point::default(), high }, members.len());
        }
        let mut bounds = Bounds::around(members.iter().map(|member| &member.position));
        for axis in 0..metric.dimensions() {
            let margin = margin(&bounds, axis);
            bounds.low[axis] -= margin;
            bounds.high[axis] += margin;
        }
        Self::new(bounds, members.len())
    }

    /// This box, widened to well beyond a point. It never narrows, so that it is seldom widened.
    fn reaching(&self, point: &Point, members: usize) -> Option<Self> {
        let mut bounds = self.bounds;
        for (axis, coordinate) in point.iter().enumerate() {
            if *coordinate < bounds.low[axis] {
                bounds.low[axis] = coordinate - margin(&bounds, axis);
            } else if *coordinate > bounds.high[axis] {
                bounds.high[axis] = coordinate + margin(&bounds, axis);
            }
        }
        Self::new(bounds, members)
    }

    /// The number of the cell at a whole point, if there is one.
    #[inline(always)]
    fn cell_of(&self, point: &Point) -> Option<usize> {
        let step = |axis: usize| {
            let step = (point[axis] - self.bounds.low[axis]) as i64 as usize;
            (step < self.counts[axis]).then_some(step)
        };
        let layer = if point[2] == self.bounds.low[2] { 0 } else { step(2)? };
        Some((layer * self.counts[1] + step(1)?) * self.counts[0] + step(0)?)
    }
}

/// How many cells to keep beyond the members on one side.
fn margin(bounds: &Bounds, axis: usize) -> f64 {
    ((bounds.high[axis] - bounds.low[axis]) / 8.0).floor() + 2.0
}

pub struct Lattice {
    metric: Metric,
    extent: Extent,
    /// The id of each cell's first member, perhaps with [`SHARED`], or 0. They go along x first.
    cells: Vec<u64>,
    nodes: Vec<Node>,
    /// By the entity's slot. It counts only if the node that it names holds that entity.
    node_of: Vec<u32>,
}

impl Lattice {
    /// A lattice with no members. If the space wraps, it does so at whole sizes.
    pub fn new(metric: Metric) -> Self {
        let extent = Extent::new(Bounds::around(std::iter::empty()), 0).expect("one cell is few");
        Self { metric, extent, cells: vec![0], nodes: Vec::new(), node_of: Vec::new() }
    }

    /// How many members there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The members, in an order that depends on the lattice's history.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.nodes.iter().map(|node| &node.member)
    }

    /// Whether so many members have left that the cells take more memory than they should.
    #[inline]
    pub fn is_oversized(&self) -> bool {
        self.cells.len() > 4 * most_cells(self.len())
    }

    /// A box that holds this lattice's and one more member, unless it would have too many cells.
    pub fn extent_with(&self, point: &Point) -> Option<Extent> {
        self.extent.reaching(point, self.len() + 1)
    }

    #[inline(always)]
    fn find(&self, entity: Entity) -> Option<usize> {
        let at = *self.node_of.get(entity.slot())? as usize;
        (self.nodes.get(at)?.member.entity == entity).then_some(at)
    }

    #[inline]
    pub fn contains(&self, entity: Entity) -> bool {
        self.find(entity).is_some()
    }

    /// Replaces all the members by some within `extent`. If this fails, nothing has changed.
    pub fn rebuild(&mut self, extent: Extent, members: &[Member]) -> Result<(), Shortage> {
        let slots = members.iter().map(|member| member.entity.slot() + 1).max().unwrap_or(0);
        let cells = extent.counts.iter().product::<usize>();
        room::ask(
            cells.saturating_sub(self.cells.len()) * size_of::<u64>()
                + members.len().saturating_sub(self.len()) * size_of::<Node>()
                + slots.saturating_sub(self.node_of.len()) * size_of::<u32>(),
        )?;
        self.extent = extent;
        self.node_of.lengthen(slots, 0);
        self.cells.clear();
        self.cells.shrink_to(2 * most_cells(members.len()));
        self.cells.lengthen(cells, 0);
        self.nodes.clear();
        self.nodes.shrink_to(2 * members.len() + 256);
        self.nodes.make_room(members.len());
        for member in members {
            self.append(*member, extent.cell_of(&member.position).expect("the extent holds it"));
        }
        Ok(())
    }

    /// Adds a member for whose slot there is room.
    #[inline(always)]
    fn append(&mut self, member: Member, cell: usize) {
        let at = self.len();
        self.node_of[member.entity.slot()] = at as u32;
        self.nodes.put(Node { member, cell: 0, previous: END, next: END });
        self.link(at, cell);
    }

    /// The position among the nodes of the first member of a cell that has one.
    #[inline(always)]
    fn first_node(&self, cell: u64) -> u32 {
        self.node_of[Entity::from_bits(cell).slot()]
    }

    /// Makes a node that is in no cell the first of one.
    #[inline(always)]
    fn link(&mut self, at: usize, cell: usize) {
        let (mut next, mut shared) = (END, 0);
        if self.cells[cell] != 0 {
            (next, shared) = (self.first_node(self.cells[cell]), SHARED);
            self.nodes[next as usize].previous = at as u32;
        }
        let node = &mut self.nodes[at];
        (node.cell, node.previous, node.next) = (cell as u32, END, next);
        self.cells[cell] = node.member.entity.to_bits() | shared;
    }

    /// Takes a node out of its cell.
    #[inline(always)]
    fn unlink(&mut self, at: usize) {
        let Node { cell, previous, next, .. } = self.nodes[at];
        let cell = cell as usize;
        if self.cells[cell] & SHARED == 0 {
            self.cells[cell] = 0;
            return;
        }
        if next != END {
            self.nodes[next as usize].previous = previous;
        }
        let first = if previous == END {
            next
        } else {
            self.nodes[previous as usize].next = next;
            self.first_node(self.cells[cell])
        };
        let first = &self.nodes[first as usize];
        self.cells[cell] =
            first.member.entity.to_bits() | if first.next == END { 0 } else { SHARED };
    }

    /// Adds a member at a reduced position, or moves it there, and says whether that was a change.
    /// It gives `None` for a position that has no cell. Then, or if it fails, nothing has changed.
    #[inline]
    pub fn put(&mut self, entity: Entity, position: Point) -> Result<Option<bool>, Shortage> {
        let Some(cell) = self.extent.cell_of(&position) else { return Ok(None) };
        let Some(at) = self.find(entity) else {
            let slots = (entity.slot() + 1).saturating_sub(self.node_of.len());
            room::ask(slots * size_of::<u32>() + size_of::<Node>())?;
            self.node_of.lengthen(entity.slot() + 1, 0);
            self.append(Member { position, entity }, cell);
            return Ok(Some(true));
        };
        let has_moved = self.nodes[at].cell as usize != cell;
        if has_moved {
            self.unlink(at);
            self.nodes[at].member.position = position;
            self.link(at, cell);
        }
        Ok(Some(has_moved))
    }

    /// Takes an entity out, and says whether it was a member.
    pub fn remove(&mut self, entity: Entity) -> bool {
        let Some(at) = self.find(entity) else { return false };
        let last = self.len() - 1;
        self.unlink(at);
        if at != last {
            self.unlink(last);
            self.nodes[at] = self.nodes[last];
            self.node_of[self.nodes[at].member.entity.slot()] = at as u32;
            self.link(at, self.nodes[at].cell as usize);
        }
        self.nodes.pop();
        true
    }
}
