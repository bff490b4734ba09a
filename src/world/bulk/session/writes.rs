//! The components that a session has changed, and how those changes are made known.
//!
//! Observers must hear of a change before it is stored, and a callback's changes must be queued.
//! For them the old values are saved, and put back at the end for an ordinary operation to replace.

use super::Session;
use super::marks::Mark;
use crate::storage::room::{self, Grow, Shortage};
use crate::storage::{Cell, Column, Entity, Ids, Object, Place, Selection, Storage, TypeId, Types};
use crate::world::unobserved::Change;
use crate::world::{Data, Op, Patch};
use smallvec::SmallVec;

/// How many notes the first allocation has room for.
const FIRST_NOTES: usize = 256;

/// A note that a component has changed.
#[derive(Clone, Copy)]
struct Note {
    entity: Entity,
    place: Place,
    class: u32,
}

/// The new value of a field whose old one has been put back.
struct NewValue<O> {
    note: Note,
    field: usize,
    cell: Cell<O>,
}

#[derive(Default)]
pub(super) struct Writes {
    /// The first change of each component.
    notes: Vec<Note>,
    /// How many of those have been taken as fresh.
    taken: usize,
    /// The components that have changed again since they were taken.
    repeated: Vec<Note>,
    /// By class, whether its old values are saved.
    is_saving: SmallVec<[bool; 16]>,
    /// The types that nothing watched at the start, whose changes compiled code does not note.
    unnoted: Types,
    /// The old bits of each native field, in the order of the notes.
    saved: Vec<u64>,
    /// What one change may take, from its note to its commit.
    bytes_each: usize,
}

impl Writes {
    pub fn new<O: Object>(data: &mut Data<O>, types: &[TypeId], is_in_callback: bool) -> Self {
        let mut is_saving = SmallVec::new();
        let mut unnoted = Types::new();
        let mut commit_bytes = 0;
        for &ty in types {
            let saves = is_in_callback || !data.is_unobserved(Change::WritesTo(ty));
            is_saving.push(saves);
            if saves {
                let field_bytes = size_of::<NewValue<O>>() + 2 * size_of::<u64>();
                commit_bytes += data.storage.kinds(ty).len() * field_bytes + data.effect_bytes(ty);
            } else if data.tracking.tracker(ty).is_none() {
                unnoted.push(ty);
            }
        }
        Self {
            notes: Vec::new(),
            taken: 0,
            repeated: Vec::new(),
            is_saving,
            unnoted,
            saved: Vec::new(),
            bytes_each: 2 * size_of::<Note>() + commit_bytes,
        }
    }

    /// Whether compiled code must note its changes to this type.
    pub fn needs_notes(&self, ty: TypeId) -> bool {
        !self.unnoted.contains(&ty)
    }

    /// Stamps every row of the unnoted types that a signal's handler has begun to watch since.
    fn stamp_unnoted<O: Object>(&self, data: &mut Data<O>) {
        for &ty in &self.unnoted {
            let Some(tracker) = data.tracking.tracker(ty) else { continue };
            for (position, store) in data.storage.stores(ty).iter().enumerate() {
                let len = data.storage.table(store.table).ids.len();
                tracker.written_masks(position, &Selection::all(len).masks(len));
            }
        }
    }

    /// Makes room for more notes. The commit cannot be refused, so its memory is asked for here.
    #[cold]
    fn grow(&mut self) -> Result<(), Shortage> {
        let more = self.notes.len().max(FIRST_NOTES);
        room::ask((self.notes.len() + more) * self.bytes_each)?;
        self.notes.reserve_exact(more);
        Ok(())
    }
}

/// The columns that compiled code can change, each with its field.
fn native<C: std::borrow::Borrow<Column<O>>, O>(
    columns: impl IntoIterator<Item = C>,
) -> impl Iterator<Item = (usize, C)> {
    let is_native = |(_, column): &(usize, C)| !matches!(column.borrow(), Column::Objects(_));
    columns.into_iter().enumerate().filter(is_native)
}

impl<O: Object> Session<O> {
    /// Must be called before a component is changed in place.
    #[inline]
    pub fn note_write(
        &mut self,
        data: &Data<O>,
        class: usize,
        entity: Entity,
        place: Place,
    ) -> Result<(), Shortage> {
        let note = Note { entity, place, class: class as u32 };
        let writes = &mut self.writes;
        if self.marks.is(class, entity, Mark::Unwritten) {
            if writes.notes.len() == writes.notes.capacity() {
                writes.grow()?;
            }
            writes.notes.push(note);
            if writes.is_saving[class] {
                for (_, column) in native::<_, O>(data.storage.columns(place)) {
                    writes.saved.put(column.bits(place.row as usize));
                }
            }
        } else if self.marks.is(class, entity, Mark::Taken) {
            writes.repeated.put(note);
        }
        self.marks.set(class, entity, Mark::Fresh);
        Ok(())
    }

    /// Whether [`Self::take_fresh_writes`] has any to give.
    #[inline]
    pub fn has_fresh_writes(&self) -> bool {
        self.writes.taken < self.writes.notes.len() || !self.writes.repeated.is_empty()
    }

    /// Visits each component that has changed since the last call, once.
    #[inline]
    pub fn take_fresh_writes(&mut self, mut visit: impl FnMut(Entity, Place)) {
        let writes = &mut self.writes;
        for note in writes.repeated.iter().chain(&writes.notes[writes.taken..]) {
            self.marks.set(note.class as usize, note.entity, Mark::Taken);
            visit(note.entity, note.place);
        }
        writes.repeated.clear();
        writes.taken = writes.notes.len();
    }

    /// Stamps what stays in place, and puts the saved values back. Gives the operation that stores
    /// the new ones again.
    pub(super) fn settle_writes(&mut self, data: &mut Data<O>) -> Option<Op<O>> {
        self.writes.stamp_unnoted(data);
        let mut saved = self.writes.saved.iter().copied();
        let mut new_values = Vec::new();
        for &note in &self.writes.notes {
            let Note { entity, place, class } = note;
            self.marks.set(class as usize, entity, Mark::Unwritten);
            let earlier_count = new_values.len();
            if self.writes.is_saving[class as usize] {
                let columns = native::<_, O>(data.storage.columns_mut(place));
                for ((field, column), old) in columns.zip(&mut saved) {
                    let bits = column.bits(place.row as usize);
                    if column.replace(place.row as usize, &Cell::Bits(old)) {
                        new_values.put(NewValue { note, field, cell: Cell::Bits(bits) });
                    }
                }
            }
            // The operation stamps its own rows. A value that the kernel changed and changed back
            // counts as a write here, as it does through a handle.
            if new_values.len() == earlier_count
                && let Some(tracker) = data.tracking.tracker(place.ty)
            {
                tracker.written(place);
            }
        }
        for (entity, place, field, cell) in self.new_objects.iter() {
            let class = self.class_of(place.ty).expect("only a class is assigned") as u32;
            new_values.put(NewValue {
                note: Note { entity, place, class },
                field,
                cell: cell.clone(),
            });
        }
        (!new_values.is_empty()).then(|| patch_of(&data.storage, new_values))
    }
}

/// One operation that stores all these values, class by class and in the order of the rows.
fn patch_of<O: Object>(storage: &Storage<O>, mut new_values: Vec<NewValue<O>>) -> Op<O> {
    let row_of = |entity: Entity| storage.entities.locate(entity).map(|at| (at.table, at.row));
    let mut ids: Ids = new_values.iter().map(|new| new.note.entity).collect();
    ids.sort_unstable_by_key(|entity| row_of(*entity));
    ids.dedup();
    // A type's stores are in the order of their tables.
    new_values.sort_unstable_by_key(|NewValue { note, field, .. }| {
        (note.class, *field, note.place.store, note.place.row)
    });
    let mut patches = Vec::new();
    for group in new_values.chunk_by(|a, b| (a.note.class, a.field) == (b.note.class, b.field)) {
        let (ty, field) = (group[0].note.place.ty, group[0].field);
        let mut values = Column::new(storage.kinds(ty)[field]);
        values.push_blanks(ids.len());
        let mut rows = Selection::default();
        let mut positions = ids.iter().enumerate();
        for new in group {
            let (at, _) = positions.find(|(_, id)| **id == new.note.entity).expect("one order");
            values.replace(at, &new.cell);
            rows.push_row(at);
        }
        patches.push(Patch { ty, field, values, rows });
    }
    Op::Patch { ids, patches }
}
