//! Entities filed by a key that is made from their fields, and counted and summed by it.
//!
//! Making and comparing keys is the host's work, and may run user code. So the upkeep has two
//! halves, with the world unlocked in between: [`Index::begin_refiling`] copies what the keys are
//! made from, and [`Index::finish_refiling`] takes the bucket that the host found for each.

use super::View;
use super::buckets::Buckets;
use super::repeats::{bits_at, earlier_alike};
use super::sums::{Sum, Sums};
use crate::storage::room::{self, Shortage};
use crate::storage::{Column, Entity, Kind, Object, Place, Storage, TypeId};
use crate::tracking::Tracking;

/// About what filing one entity takes, apart from its values and a new key.
const REFILED_BYTES: usize = 64;
/// About what summing takes for one entity, at worst.
const SUMMED_BYTES: usize = 64;
/// About what a new key takes, with its bucket and the host's record of it.
const BUCKET_BYTES: usize = 256;
/// How many entities ahead filing asks for memory.
const AHEAD: usize = 16;

/// A field, as its type and its position there.
pub type FieldAt = (TypeId, usize);

pub struct Index<O> {
    pub view: View,
    /// The fields that a key is made from.
    fields: Vec<FieldAt>,
    buckets: Buckets<O>,
    summed: Option<(FieldAt, Sums)>,
}

/// The entities whose keys must be made again.
pub struct Refiling<O> {
    pub members: Vec<Entity>,
    /// A column for each of the index's fields, with a row for each of `members`.
    pub columns: Vec<Column<O>>,
    /// The values of the summed field, likewise.
    terms: Option<Column<O>>,
    /// For each row, one that is no later and has the same integers. It is empty if none were sought.
    alike: Vec<u32>,
    departed: Vec<Entity>,
}

impl<O> Refiling<O> {
    /// An earlier row with the very same values, if one is known.
    #[inline]
    pub fn repeated_row(&self, row: usize) -> Option<usize> {
        self.alike.get(row).map(|alike| *alike as usize).filter(|alike| *alike < row)
    }
}

impl<O: Object> Index<O> {
    /// The query of `view` requires the type of each field. `summed` is a native one, with its kind.
    pub fn new(view: View, fields: Vec<FieldAt>, summed: Option<(FieldAt, Kind)>) -> Self {
        let summed = summed.map(|(field, kind)| (field, Sums::new(kind)));
        Self { view, fields, buckets: Buckets::default(), summed }
    }

    pub fn begin_refiling(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
    ) -> Result<Refiling<O>, Shortage> {
        let count = self.view.outdated_count(storage, tracking);
        let summed_bytes = if self.summed.is_some() { SUMMED_BYTES } else { 0 };
        room::ask(count * (REFILED_BYTES + summed_bytes + storage.widest_row))?;
        let mut members = self.view.take_outdated(storage, tracking);
        let has_left = |entity: &mut Entity| !self.view.has_member(storage, tracking, *entity);
        let departed = members.extract_if(.., has_left).collect();
        let copy_field = |&(ty, field): &FieldAt| {
            let mut column = Column::new(storage.kinds(ty)[field]);
            let cell_at = |place: Place| (&storage.columns(place)[field], place.row as usize);
            column.push_each(members.iter().map(|entity| storage.place(*entity, ty).map(cell_at)));
            column
        };
        let columns: Vec<_> = self.fields.iter().map(copy_field).collect();
        let terms = self.summed.as_ref().map(|(field, _)| copy_field(field));
        let alike = if self.expects_repeats(storage, members.len()) {
            earlier_alike(&columns)
        } else {
            Vec::new()
        };
        Ok(Refiling { members, columns, terms, alike, departed })
    }

    /// Whether so many entities are likely to share keys, in a way that their bits show.
    fn expects_repeats(&self, storage: &Storage<O>, count: usize) -> bool {
        // Each NaN is a key of its own, whatever its bits.
        let holds_integers = |&(ty, field): &FieldAt| {
            !matches!(storage.kinds(ty)[field], Kind::F64 | Kind::F32 | Kind::Object)
        };
        count > self.buckets.open_count()
            && !self.fields.is_empty()
            && self.fields.iter().all(holds_integers)
    }

    /// Returns the number of a new bucket, for a key that has none.
    pub fn open_bucket(&mut self, key: O) -> Result<usize, Shortage> {
        room::ask_to_keep(BUCKET_BYTES)?;
        let bucket = self.buckets.open(key);
        if let Some((_, sums)) = &mut self.summed {
            sums.open(bucket);
        }
        Ok(bucket)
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
            self.file(*entity, None, 0, &mut emptied);
        }
        let (filed, unfiled) = refiling.members.split_at(buckets.len());
        for (row, (entity, bucket)) in filed.iter().zip(buckets).enumerate() {
            if let Some(ahead) = filed.get(row + AHEAD) {
                self.buckets.prefetch(*ahead);
            }
            let term = refiling.terms.as_ref().map_or(0, |terms| bits_at(terms, row));
            self.file(*entity, Some(*bucket), term, &mut emptied);
        }
        self.view.defer(unfiled.iter().copied());
        // A bucket may have been filled again since it was emptied.
        let close = |number| Some((number, self.buckets.close_if_empty(number)?));
        emptied.into_iter().filter_map(close).collect()
    }

    /// Puts an entity in a bucket or in none. `term` is the bits of its summed value.
    #[inline]
    fn file(&mut self, entity: Entity, to: Option<usize>, term: u64, emptied: &mut Vec<usize>) {
        let moved = self.buckets.put(entity, to);
        if let Some((_, sums)) = &mut self.summed {
            sums.follow(entity, moved, term);
        }
        if let Some(from) = moved.from
            && self.buckets.count(from) == 0
        {
            emptied.push(from);
        }
    }

    /// Whether the ids of each bucket are kept. An index that is only counted does without them.
    #[inline]
    pub fn is_listing(&self) -> bool {
        self.buckets.is_listing()
    }

    /// Keeps the ids of each bucket from now on. No entity may have died since the last refiling.
    pub fn start_listing(&mut self, storage: &Storage<O>) -> Result<(), Shortage> {
        room::ask(self.buckets.listing_bytes())?;
        let in_slot = |slot| storage.entities.in_slot(slot).expect("a member is alive").0;
        self.buckets.start_listing(in_slot);
        Ok(())
    }

    /// The entities of one bucket, ascending. The index must be listing.
    #[inline]
    pub fn ids(&mut self, bucket: usize) -> &[Entity] {
        self.buckets.ids(bucket)
    }

    /// How many entities a bucket has.
    #[inline]
    pub fn count(&self, bucket: usize) -> usize {
        self.buckets.count(bucket)
    }

    /// The field that is summed, if there is one.
    pub fn summed_field(&self) -> Option<FieldAt> {
        self.summed.as_ref().map(|(field, _)| *field)
    }

    /// The sum over a bucket, or with `None` over nothing, if a field is summed.
    #[inline]
    pub fn sum(&self, bucket: Option<usize>) -> Option<Sum> {
        self.summed.as_ref().map(|(_, sums)| sums.of(bucket))
    }

    /// The number and the key of each bucket that has an entity, in no particular order.
    pub fn filled(&self) -> Vec<(usize, &O)> {
        self.buckets.filled().collect()
    }

    /// Like [`Self::filled`], in the order of their lowest ids. The index must be listing.
    pub fn filled_in_order(&mut self) -> Vec<(usize, &O)> {
        self.buckets.filled_in_order()
    }

    /// Each reference to an object that the index owns.
    pub fn objects(&self) -> impl Iterator<Item = &O> {
        self.buckets.keys()
    }
}
