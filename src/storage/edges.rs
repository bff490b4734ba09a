//! The edges of relations, indexed from both ends.
//!
//! Each edge is in two circular lists, its source's and its target's, in link order. So linking,
//! unlinking and finding an entity's first edge all take constant time.

mod bulk;
mod by_ends;
#[cfg(test)]
mod invariants;
mod listing;
mod ranks;
mod slots;

use super::room::Grow;
use super::{Entity, TypeId};
pub use bulk::LinkedRow;
use by_ends::{ByEnds, Hash};
use ranks::SERIAL_STEP;

/// What a relation permits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    /// Whether a source has one target at most.
    pub exclusive: bool,
    /// Whether an edge that would close a cycle is refused.
    pub acyclic: bool,
    /// Whether despawning a target despawns its sources.
    pub cascades: bool,
    /// Whether each edge is kept together with its reverse.
    pub symmetric: bool,
}

/// Which end of its edges an entity is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Source = 0,
    Target = 1,
}

/// Names one edge: its relation and its two ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link {
    pub ty: TypeId,
    pub source: Entity,
    pub target: Entity,
}

/// Stands for the first edge of an empty list.
const NONE: u32 = u32::MAX;
/// How many entities share a page of [`Relation::firsts`].
const PAGE: usize = 512;

/// An edge as it is stored, with its neighbours in two lists. Its arrays are indexed by [`End`].
#[derive(Clone, Copy, PartialEq)]
struct Edge {
    ends: [Entity; 2],
    previous: [u32; 2],
    next: [u32; 2],
    /// Orders edges by when they were linked, here or in a replica's source. 0 in a free slot.
    serial: u64,
}

/// The edges of one relation.
#[derive(Clone)]
pub struct Relation {
    pub ty: TypeId,
    pub rules: Rules,
    edges: Vec<Edge>,
    /// The positions in `edges` that can be used again.
    free: Vec<u32>,
    /// Each entity's first edge at either end, by its slot, in pages made on demand.
    firsts: Vec<Option<Box<[[u32; 2]; PAGE]>>>,
    /// Empty if the relation is exclusive, where the source alone finds the edge.
    by_ends: ByEnds,
}

impl Relation {
    /// What an edge takes, with the first edges of its two ends.
    pub const BYTES_EACH: usize = size_of::<Edge>() + 2 * size_of::<[u32; 2]>();

    /// What listing one edge in link order takes.
    pub const LISTING_BYTES: usize = 2 * size_of::<(TypeId, &Edge)>() + size_of::<Link>();

    /// How many edges it has.
    #[inline]
    pub fn len(&self) -> usize {
        self.edges.len() - self.free.len()
    }

    /// What the index by both ends allocates to take `more` edges.
    #[inline]
    pub fn rehash_bytes(&self, more: usize) -> usize {
        if self.rules.exclusive { 0 } else { self.by_ends.growth_bytes(more) }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.edges.len() == self.free.len()
    }

    /// The position of the earliest edge of which `entity` is this `end`.
    #[inline]
    fn first(&self, end: End, entity: Entity) -> Option<u32> {
        let slot = entity.slot();
        let at = self.firsts.get(slot / PAGE)?.as_ref()?[slot % PAGE][end as usize];
        (self.edges.get(at as usize)?.ends[end as usize] == entity).then_some(at)
    }

    /// Where an entity's first edge is noted. Its page is made if need be.
    #[inline(always)]
    fn first_mut(&mut self, end: usize, entity: Entity) -> &mut u32 {
        let slot = entity.slot();
        if self.firsts.len() <= slot / PAGE {
            self.firsts.resize(slot / PAGE + 1, None);
        }
        let page = self.firsts[slot / PAGE].get_or_insert_with(|| Box::new([[NONE; 2]; PAGE]));
        &mut page[slot % PAGE][end]
    }

    /// The edges of which `entity` is this `end`, in link order.
    #[inline]
    fn edges_at(&self, end: End, entity: Entity) -> impl Iterator<Item = &Edge> + use<'_> {
        let first = self.first(end, entity);
        let next = move |at: &u32| {
            Some(self.edges[*at as usize].next[end as usize]).filter(|at| Some(*at) != first)
        };
        std::iter::successors(first, next).map(|at| &self.edges[at as usize])
    }

    /// The other end of each edge of which `entity` is this `end`, in link order.
    #[inline]
    pub fn others(&self, end: End, entity: Entity) -> impl Iterator<Item = Entity> + use<'_> {
        self.edges_at(end, entity).map(move |edge| edge.ends[1 - end as usize])
    }

    /// The first of [`Self::others`].
    #[inline]
    pub fn first_other(&self, end: End, entity: Entity) -> Option<Entity> {
        Some(self.edges[self.first(end, entity)? as usize].ends[1 - end as usize])
    }

    #[inline(always)]
    fn find(&self, source: Entity, target: Entity) -> Option<u32> {
        if self.rules.exclusive {
            self.first(End::Source, source).filter(|at| self.edges[*at as usize].ends[1] == target)
        } else {
            self.find_by_ends([source, target])
        }
    }

    /// Kept apart, so that [`Self::find`] stays small enough to inline for an exclusive relation.
    #[inline(never)]
    fn find_by_ends(&self, ends: [Entity; 2]) -> Option<u32> {
        self.by_ends.find(Hash::of(ends), |at| self.edges[at as usize].ends == ends)
    }

    /// Whether there is an edge from `source` to `target`.
    #[inline]
    pub fn has(&self, source: Entity, target: Entity) -> bool {
        self.find(source, target).is_some()
    }

    /// Adds an edge at the end of both its lists, and returns its slot.
    #[inline]
    fn insert(&mut self, ends: [Entity; 2], serial: u64) -> usize {
        debug_assert!(!self.has(ends[0], ends[1]), "an edge is linked once");
        debug_assert!(
            !self.rules.exclusive || self.first(End::Source, ends[0]).is_none(),
            "a source has one edge of an exclusive relation"
        );
        let at = self.store(ends, serial);
        self.append(End::Source, ends[0], at);
        self.append(End::Target, ends[1], at);
        at as usize
    }

    /// Gives an edge a position, at which its ends find it. It is in no list yet.
    #[inline(always)]
    fn store(&mut self, ends: [Entity; 2], serial: u64) -> u32 {
        let at = self.free.pop().unwrap_or(self.edges.len() as u32);
        let edge = Edge { ends, previous: [at; 2], next: [at; 2], serial };
        match self.edges.get_mut(at as usize) {
            Some(slot) => *slot = edge,
            None => self.edges.put(edge),
        }
        if !self.rules.exclusive {
            self.by_ends.insert(Hash::of(ends), at);
        }
        at
    }

    /// Puts a stored edge at the end of an entity's list, and says whether it is alone there.
    #[inline(always)]
    fn append(&mut self, end: End, entity: Entity, at: u32) -> bool {
        let end = end as usize;
        let first = self.first_mut(end, entity);
        if *first == NONE {
            *first = at;
            return true;
        }
        let first = *first;
        let last = std::mem::replace(&mut self.edges[first as usize].previous[end], at);
        self.edges[last as usize].next[end] = at;
        let edge = &mut self.edges[at as usize];
        edge.previous[end] = last;
        edge.next[end] = first;
        false
    }

    /// Removes an edge, and says whether it was there.
    #[inline]
    pub fn remove(&mut self, source: Entity, target: Entity) -> bool {
        let found = if self.rules.exclusive {
            self.find(source, target)
        } else {
            let ends = [source, target];
            self.by_ends.remove(Hash::of(ends), |at| self.edges[at as usize].ends == ends)
        };
        let Some(at) = found else { return false };
        self.detach(at);
        self.edges[at as usize].serial = 0;
        self.free.put(at);
        true
    }

    /// Takes an edge out of both its lists.
    #[inline(always)]
    fn detach(&mut self, at: u32) {
        let Edge { ends, previous, next, .. } = self.edges[at as usize];
        for end in 0..2 {
            debug_assert_eq!(self.edges[previous[end] as usize].next[end], at, "a list is whole");
            debug_assert_eq!(self.edges[next[end] as usize].previous[end], at, "a list is whole");
            self.edges[previous[end] as usize].next[end] = next[end];
            self.edges[next[end] as usize].previous[end] = previous[end];
            let first = self.first_mut(end, ends[end]);
            if *first == at {
                *first = if next[end] == at { NONE } else { next[end] };
            }
        }
    }

    /// Whether one is a copy of the other, and neither has changed since.
    pub fn is_identical(&self, other: &Self) -> bool {
        self.edges == other.edges
    }

    /// Every edge, in link order.
    pub fn links(&self) -> Vec<Link> {
        in_link_order(self.edges.iter().filter(|edge| edge.serial != 0).map(|edge| (self.ty, edge)))
    }
}

fn in_link_order<'a>(edges: impl Iterator<Item = (TypeId, &'a Edge)>) -> Vec<Link> {
    let mut edges: Vec<_> = edges.collect();
    edges.sort_unstable_by_key(|(ty, edge)| (*ty, edge.serial));
    edges
        .iter()
        .map(|(ty, edge)| Link { ty: *ty, source: edge.ends[0], target: edge.ends[1] })
        .collect()
}

/// The edges of all of a world's relations.
#[derive(Clone, Default)]
pub struct Edges {
    /// In the order of their types.
    pub relations: Vec<Relation>,
    /// No edge has a higher serial.
    linked: u64,
    /// How many times adopted ranks have changed the order of edges.
    pub reorders: u64,
}

impl Edges {
    /// Makes a type a relation. It must be later than every other relation's type.
    pub fn add_relation(&mut self, ty: TypeId, rules: Rules) {
        debug_assert!(self.relations.last().is_none_or(|last| last.ty < ty), "relations ascend");
        self.relations.push(Relation {
            ty,
            rules,
            edges: Vec::new(),
            free: Vec::new(),
            firsts: Vec::new(),
            by_ends: ByEnds::default(),
        });
    }

    #[inline]
    fn position(&self, ty: TypeId) -> Option<usize> {
        self.relations.binary_search_by_key(&ty, |relation| relation.ty).ok()
    }

    /// Whether [`Self::add_relation`] was called for `ty`.
    #[inline]
    pub fn is_relation(&self, ty: TypeId) -> bool {
        self.position(ty).is_some()
    }

    /// The edges of a type that is known to be a relation.
    #[inline]
    pub fn of(&self, ty: TypeId) -> &Relation {
        &self.relations[self.position(ty).expect("a relation")]
    }

    /// [`Self::of`], for changing them.
    #[inline]
    pub fn of_mut(&mut self, ty: TypeId) -> &mut Relation {
        let at = self.position(ty).expect("a relation");
        &mut self.relations[at]
    }

    /// Adds an edge that is absent, and for an exclusive relation its source's only one. Returns
    /// its slot.
    #[inline]
    pub fn insert(&mut self, link: Link) -> usize {
        self.linked += SERIAL_STEP;
        let serial = self.linked;
        self.of_mut(link.ty).insert([link.source, link.target], serial)
    }

    /// How many edges there are, of all relations.
    pub fn count(&self) -> usize {
        self.relations.iter().map(Relation::len).sum()
    }

    /// The relations that have an edge.
    #[inline]
    pub fn in_use(&self) -> impl Iterator<Item = &Relation> {
        self.relations.iter().filter(|relation| !relation.is_empty())
    }

    /// The edges of which `entity` is this `end`, relation by relation.
    #[inline]
    pub fn links_at(&self, end: End, entity: Entity) -> impl Iterator<Item = Link> + use<'_> {
        self.in_use().flat_map(move |relation| {
            let link =
                |edge: &Edge| Link { ty: relation.ty, source: edge.ends[0], target: edge.ends[1] };
            relation.edges_at(end, entity).map(link)
        })
    }

    /// The edges that start at any of `sources`: relation by relation, in link order.
    pub fn links_from(&self, sources: &[Entity]) -> Vec<Link> {
        in_link_order(self.in_use().flat_map(|relation| {
            let edges = sources.iter().flat_map(|source| relation.edges_at(End::Source, *source));
            edges.map(|edge| (relation.ty, edge))
        }))
    }

    /// About how many bytes the edges and their indexes take.
    pub fn memory(&self) -> usize {
        let bytes_of = |relation: &Relation| {
            size_of_val(&relation.edges[..])
                + relation.firsts.iter().flatten().count() * size_of::<[[u32; 2]; PAGE]>()
                + relation.by_ends.memory()
        };
        self.relations.iter().map(bytes_of).sum()
    }
}
