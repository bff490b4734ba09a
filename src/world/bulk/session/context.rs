//! What compiled code reads for itself, so that it finds any entity's fields without a call.
//!
//! `_kernels/session.py` names the same words, so change the two together.

use super::marks::{Mark, Marks};
use crate::storage::{Entity, Object, Storage, TypeId};

/// The words at the start of a session. Only the arena, the batch and the last id change in a loop.
#[repr(C)]
pub struct Context {
    /// The slots as they were at the start, which tell where each entity's row is.
    slots: usize,
    slot_count: usize,
    /// A slot that names any later table belongs to no live entity.
    table_count: usize,
    directory: *const usize,
    marks: *mut u8,
    arena_start: *mut Entity,
    arena: Arena,
    /// The entities whose turns are next.
    pub(super) batch: *const Entity,
    /// The last id that was given as a `u64`, so that an error can show it as one.
    pub last_unsigned_id: Entity,
    /// For each of the run's spaces, the sizes at which its three axes wrap.
    pub wrap_sizes: *const f64,
}

/// The free part of the memory for one row's lookup results. Only compiled code uses it.
#[repr(C)]
struct Arena {
    next: *mut Entity,
    end: *mut Entity,
}

impl Context {
    /// The same for another thread, whose lookups put their results in `arena`.
    pub(super) fn with_arena(&self, arena: &mut Vec<Entity>) -> Self {
        let arena = arena.spare_capacity_mut().as_mut_ptr_range();
        Self {
            arena_start: arena.start.cast(),
            arena: Arena { next: arena.start.cast(), end: arena.end.cast() },
            ..*self
        }
    }

    /// This pins the slots, until the session ends.
    pub(super) fn new<O: Object>(
        storage: &mut Storage<O>,
        directory: &Directory,
        marks: &mut Marks,
        arena: &mut Vec<Entity>,
    ) -> Self {
        let arena = arena.spare_capacity_mut().as_mut_ptr_range();
        Self {
            slots: storage.entities.pin_slots(),
            slot_count: storage.entities.slot_count(),
            table_count: storage.tables.len(),
            directory: directory.entries.as_ptr(),
            marks: marks.address(),
            arena_start: arena.start.cast(),
            arena: Arena { next: arena.start.cast(), end: arena.end.cast() },
            batch: std::ptr::null(),
            last_unsigned_id: Entity::NONE,
            wrap_sizes: std::ptr::null(),
        }
    }
}

/// Where the columns of a session's classes are.
#[derive(Default)]
pub(super) struct Directory {
    /// For each table and each class, where the addresses of its columns are listed, or 0 if the
    /// table lacks it. The word before those addresses is the position of their store.
    ///
    /// Two more rows follow the tables': one for the values on edges, and one with the lowest
    /// [`Mark`] at which a change needs no note.
    entries: Vec<usize>,
    _addresses: Vec<usize>,
}

impl Directory {
    fn count_addresses<O: Object>(storage: &Storage<O>, types: &[TypeId]) -> usize {
        let of_type = |ty: &TypeId| {
            storage.stores(*ty).len() * (1 + storage.kinds(*ty).len())
                + storage.edge_kinds(*ty).len()
        };
        types.iter().map(of_type).sum()
    }

    pub fn bytes<O: Object>(storage: &Storage<O>, types: &[TypeId]) -> usize {
        let entries = (storage.tables.len() + 2) * types.len();
        (entries + Self::count_addresses(storage, types)) * size_of::<usize>()
    }

    pub fn new<O: Object>(
        storage: &mut Storage<O>,
        types: &[TypeId],
        needs_notes: impl Fn(TypeId) -> bool,
    ) -> Self {
        let table_count = storage.tables.len();
        let mut entries = vec![0; (table_count + 2) * types.len()];
        // It has room for all from the start, because the entries point into it.
        let mut addresses = Vec::<usize>::with_capacity(Self::count_addresses(storage, types));
        for (class, &ty) in types.iter().enumerate() {
            for store in 0..storage.stores(ty).len() {
                let table = storage.stores(ty)[store].table;
                addresses.push(store);
                entries[table.index() * types.len() + class] =
                    addresses.as_ptr_range().end as usize;
                let columns = storage.columns_mut(storage.first_place(table, ty));
                addresses.extend(columns.iter_mut().map(|column| column.address()));
            }
            let needs_none = if needs_notes(ty) { Mark::Fresh } else { Mark::Unwritten };
            entries[(table_count + 1) * types.len() + class] = needs_none as usize;
            entries[table_count * types.len() + class] = addresses.as_ptr_range().end as usize;
            addresses
                .extend(storage.edge_columns_mut(ty).iter_mut().map(|column| column.address()));
        }
        Self { entries, _addresses: addresses }
    }
}
