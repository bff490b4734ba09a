//! Entities filed by a key that is made from their fields.
//!
//! Making and comparing keys is the host's work, and may run user code. So the upkeep has two
//! halves, with the world unlocked in between: [`Index::begin_refiling`] copies what the keys are
//! made from, and [`Index::finish_refiling`] takes the bucket that the host found for each.

use super::View;
use super::buckets::Buckets;
use crate::storage::room::{self, Shortage};
use crate::storage::{Column, Entity, Object, Place, Storage, TypeId};
use crate::tracking::Tracking;

/// About what filing one entity takes, apart from its values and a new key.
const REFILED_BYTES: usize = 64;
/// About what a new key takes, with its bucket and the host's record of it.
const BUCKET_BYTES: usize = 256;

pub struct Index<O> {
    pub view: View,
    /// The fields that a key is made from, each as its type and its position there.
    fields: Vec<(TypeId, usize)>,
    buckets: Buckets<O>,
}

/// The entities whose keys must be made again.
pub struct Refiling<O> {
    pub members: Vec<Entity>,
    /// A column for each of the index's fields, with a row for each of `members`.
    pub columns: Vec<Column<O>>,
    departed: Vec<Entity>,
}

impl<O: Object> Index<O> {
    /// The query of `view` requires the type of each field.
    pub fn new(view: View, fields: Vec<(TypeId, usize)>) -> Self {
        Self { view, fields, buckets: Buckets::default() }
    }

    pub fn begin_refiling(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
    ) -> Result<Refiling<O>, Shortage> {
        let count = self.view.outdated_count(storage, tracking);
        room::ask(count * (REFILED_BYTES + storage.widest_row))?;
        let outdated = self.view.take_outdated(storage, tracking);
        let is_member = |entity: &Entity| self.view.has_member(storage, tracking, *entity);
        let (members, departed): (Vec<_>, Vec<_>) = outdated.into_iter().partition(is_member);
        let copy_field = |&(ty, field): &(TypeId, usize)| {
            let mut column = Column::new(storage.kinds(ty)[field]);
            let cell_at = |place: Place| (&storage.columns(place)[field], place.row as usize);
            column.push_each(members.iter().map(|entity| storage.place(*entity, ty).map(cell_at)));
            column
        };
        let columns = self.fields.iter().map(copy_field).collect();
        Ok(Refiling { members, columns, departed })
    }

    /// Returns the number of a new bucket, for a key that has none.
    pub fn open_bucket(&mut self, key: O) -> Result<usize, Shortage> {
        room::ask_to_keep(BUCKET_BYTES)?;
        Ok(self.buckets.open(key))
    }

    /// Files the first members in `buckets`, one each, and leaves the others for the next time.
    /// Returns the number and the key of each bucket that this has emptied, and so closed.
    pub fn finish_refiling(
        &mut self,
        refiling: &Refiling<O>,
        buckets: &[usize],
    ) -> Vec<(usize, O)> {
        let mut emptied = Vec::new();
        for entity in &refiling.departed {
            emptied.extend(self.buckets.put(*entity, None));
        }
        let (filed, unfiled) = refiling.members.split_at(buckets.len());
        for (entity, bucket) in filed.iter().zip(buckets) {
            emptied.extend(self.buckets.put(*entity, Some(*bucket)));
        }
        self.view.defer(unfiled.iter().copied());
        // A bucket may have been filled again since it was emptied.
        let close = |number| Some((number, self.buckets.close_if_empty(number)?));
        emptied.into_iter().filter_map(close).collect()
    }

    /// The entities of one bucket, ascending.
    #[inline]
    pub fn ids(&mut self, bucket: usize) -> &[Entity] {
        self.buckets.ids(bucket)
    }

    /// The keys that have an entity, in the order of their lowest ids.
    pub fn keys_in_order(&mut self) -> Vec<&O> {
        self.buckets.keys_in_order()
    }

    /// Each reference to an object that the index owns.
    pub fn objects(&self) -> impl Iterator<Item = &O> {
        self.buckets.keys()
    }
}
