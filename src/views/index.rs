//! Entities filed by a key that is made from their fields, and counted and summed by it.
//!
//! Making and comparing keys is the host's work, and may run user code. So the upkeep has two
//! halves, with the world unlocked in between: [`Index::begin_refiling`] copies what the keys are
//! made from, and [`Index::finish_refiling`] takes the bucket that the host found for each.
//!
//! Keys that consist of integers are compared here, by [`Index::find_buckets`]. The host then makes
//! one key for each new bucket, and only once a lookup needs them.

use super::View;
use super::buckets::Buckets;
use super::integer_keys::IntegerKeys;
use super::sums::{Sum, Sums};
use crate::storage::room::{self, Shortage};
use crate::storage::{Cell, Column, Entity, Kind, Object, Storage, TypeId};
use crate::tracking::Tracking;
use std::slice::from_mut;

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
    /// Each has the host's key, unless it waits for that in `integer_keys`.
    buckets: Buckets<Option<O>>,
    integer_keys: Option<IntegerKeys>,
    summed: Option<(FieldAt, Sums)>,
}

/// The entities whose keys must be made again.
pub struct Refiling<O> {
    pub members: Vec<Entity>,
    /// A column for each of the index's fields, with a row for each of `members`.
    pub columns: Vec<Column<O>>,
    /// The values of the summed field, likewise.
    terms: Option<Column<O>>,
    departed: Vec<Entity>,
}

impl<O: Object> Index<O> {
    /// The query of `view` requires the type of each field. `summed` is a native one, with its kind.
    /// `compares_bits` promises that two keys are equal exactly if their fields have the same bits.
    pub fn new(
        view: View,
        fields: Vec<FieldAt>,
        summed: Option<(FieldAt, Kind)>,
        compares_bits: bool,
    ) -> Self {
        let summed = summed.map(|(field, kind)| (field, Sums::new(kind)));
        let integer_keys = compares_bits.then(|| IntegerKeys::new(fields.len()));
        Self { view, fields, buckets: Buckets::default(), integer_keys, summed }
    }

    pub fn begin_refiling(
        &mut self,
        storage: &Storage<O>,
        tracking: &mut Tracking<O>,
    ) -> Result<Refiling<O>, Shortage> {
        let count = self.view.outdated_count(storage, tracking);
        let summed_bytes = if self.summed.is_some() { SUMMED_BYTES } else { 0 };
        room::ask(count * (REFILED_BYTES + summed_bytes + storage.widest_row))?;
        let (members, departed) = self.view.take_members_and_departed(storage, tracking);
        let copy_field = |&(ty, field): &FieldAt| {
            let mut column = Column::new(storage.kinds(ty)[field]);
            let copied = storage.copy_values(&members, ty, field..=field, from_mut(&mut column));
            copied.expect("a member has each type that the query requires");
            column
        };
        let columns = self.fields.iter().map(copy_field).collect();
        let terms = self.summed.as_ref().map(|(field, _)| copy_field(field));
        Ok(Refiling { members, columns, terms, departed })
    }

    /// Appends the bucket of each member to `found`, if the keys consist of integers.
    pub fn find_buckets(
        &mut self,
        refiling: &Refiling<O>,
        found: &mut Vec<usize>,
    ) -> Result<(), Shortage> {
        let Some(mut keys) = self.integer_keys.take() else { return Ok(()) };
        let mut key = vec![0; self.fields.len()];
        let outcome = (0..refiling.members.len()).try_for_each(|row| {
            for (word, column) in key.iter_mut().zip(&refiling.columns) {
                *word = column.bits(row);
            }
            found.push(match keys.find(&key) {
                Some(bucket) => bucket,
                None => {
                    let bucket = self.open_bucket(None)?;
                    keys.open(bucket, &key);
                    bucket
                }
            });
            Ok(())
        });
        self.integer_keys = Some(keys);
        outcome
    }

    /// Whether some bucket may lack the host's key.
    #[inline]
    pub fn lacks_keys(&self) -> bool {
        self.integer_keys.as_ref().is_some_and(|keys| !keys.waiting().is_empty())
    }

    /// The buckets that lack the host's key, and a column for each field to make those from.
    pub fn keyless(&self, storage: &Storage<O>) -> Result<(Vec<usize>, Vec<Column<O>>), Shortage> {
        let Some(keys) = &self.integer_keys else { return Ok(Default::default()) };
        room::ask(keys.waiting().len() * (1 + self.fields.len()) * size_of::<u64>())?;
        let waiting = keys.waiting().iter().map(|bucket| *bucket as usize);
        let buckets: Vec<_> =
            waiting.filter(|at| matches!(self.buckets.key(*at), Some(None))).collect();
        let column_of = |(position, &(ty, field)): (usize, &FieldAt)| {
            let mut column = Column::new(storage.kinds(ty)[field]);
            for bucket in &buckets {
                column.push(&Cell::Bits(keys.key(*bucket)[position]));
            }
            column
        };
        let columns = self.fields.iter().enumerate().map(column_of).collect();
        Ok((buckets, columns))
    }

    /// Gives one of the [`Self::keyless`] buckets the host's key.
    pub fn give_key(&mut self, bucket: usize, key: O) {
        *self.buckets.key_mut(bucket).expect("the bucket is open") = Some(key);
    }

    /// Notes that all of the [`Self::keyless`] buckets have been given their keys.
    pub fn end_giving_keys(&mut self) {
        if let Some(keys) = &mut self.integer_keys {
            keys.end_waiting();
        }
    }

    /// Leaves all keys to the host from now on, unless some bucket still waits for its key.
    pub fn stop_comparing_bits(&mut self) {
        if !self.lacks_keys() {
            self.integer_keys = None;
        }
    }

    /// Returns the number of a new bucket, for a key that has none.
    pub fn open_bucket(&mut self, key: Option<O>) -> Result<usize, Shortage> {
        room::ask_to_keep(BUCKET_BYTES)?;
        let bucket = self.buckets.open(key);
        if let Some((_, sums)) = &mut self.summed {
            sums.open(bucket);
        }
        Ok(bucket)
    }

    /// Files the first members in `buckets`, one each, and leaves the others for the next time.
    /// Closes the buckets that this empties, and returns the number and key of those that had one.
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
            let term = refiling.terms.as_ref().map_or(0, |terms| terms.bits(row));
            self.file(*entity, Some(*bucket), term, &mut emptied);
        }
        self.view.defer(unfiled.iter().copied());
        // A bucket may have been filled again since it was emptied.
        let close = |number| {
            let key = self.buckets.close_if_empty(number)?;
            if let Some(keys) = &mut self.integer_keys {
                keys.close(number);
            }
            Some((number, key?))
        };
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

    /// How many keys have an entity.
    pub fn key_count(&self) -> usize {
        self.buckets.open_count()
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
        self.buckets.filled().filter_map(with_key).collect()
    }

    /// Like [`Self::filled`], in the order of their lowest ids. The index must be listing.
    pub fn filled_in_order(&mut self) -> Vec<(usize, &O)> {
        self.buckets.filled_in_order().into_iter().filter_map(with_key).collect()
    }

    /// Each reference to an object that the index owns.
    pub fn objects(&self) -> impl Iterator<Item = &O> {
        self.buckets.keys().flatten()
    }
}

fn with_key<O>((bucket, key): (usize, &Option<O>)) -> Option<(usize, &O)> {
    Some((bucket, key.as_ref()?))
}
