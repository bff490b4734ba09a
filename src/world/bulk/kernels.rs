//! Runs compiled code over columns, and records the rows that it says it changed.

use super::plan::{Feed, Plan, plan_bytes};
use crate::query::{Matches, Ordered, Query};
use crate::storage::room::Shortage;
use crate::storage::{CHUNK, Column, Ids, Object, Selection, TypeId, bits, mask_of, vectorised};
use crate::world::react::turn::Turn;
use crate::world::unobserved::Change;
use crate::world::{Data, Host, Op, Patch, Pick};

/// The memory that a kernel works on.
pub(super) struct Pass<O> {
    pub plan: Plan,
    rows: Matches,
    /// By type, a byte for each matching row, which the kernel sets if it changes a value there.
    flags: Vec<Vec<u8>>,
    /// By type and field. Empty if the kernel works on the world's own columns.
    copies: Vec<Vec<Column<O>>>,
    /// The entities of the copies' rows.
    ids: Ids,
}

impl<O: Object> Data<O> {
    /// Copies of a type's fields as handles show them: with the values that are queued.
    fn newest_columns(&mut self, rows: &Matches, ty: TypeId) -> Vec<Column<O>> {
        let fields = 0..self.storage.kinds(ty).len();
        let mut columns: Vec<_> =
            fields.map(|field| rows.column(&self.storage, ty, field)).collect();
        if !self.callback_state.queue.is_empty() {
            for (at, entity) in rows.ids(&self.storage).iter().enumerate() {
                let mut cells = Column::row(&columns, at);
                self.callback_state.queue.overlay(*entity, ty, &mut cells);
                for (column, cell) in columns.iter_mut().zip(&cells) {
                    column.replace(at, cell);
                }
            }
        }
        columns
    }

    /// Lays out the memory for a kernel over `types` in `rows`.
    pub(super) fn begin_pass(
        &mut self,
        rows: Ordered,
        types: &[TypeId],
        in_place: bool,
    ) -> Result<Pass<O>, Shortage> {
        let of_types: usize = types.iter().map(|ty| 1 + self.storage.kinds(*ty).len()).sum();
        let addresses = 1 + of_types;
        self.ask_for_pass(&rows, types, in_place, plan_bytes(&rows, addresses))?;
        let copied = if in_place { &[] } else { types };
        let mut copies: Vec<Vec<_>> =
            copied.iter().map(|ty| self.newest_columns(&rows.matches, *ty)).collect();
        let ids = if in_place { Ids::default() } else { rows.matches.ids(&self.storage) };
        let mut plan = Plan::new(&rows, addresses);
        let count = rows.count();
        let mut flags: Vec<_> = types.iter().map(|_| vec![0; count]).collect();
        if in_place {
            self.before_change();
        }
        for (table, _) in &rows.matches.0 {
            let ids = if in_place { &self.storage.table(*table).ids[..] } else { &ids[..] };
            plan.push_address(ids.as_ptr() as usize);
            for (at, ty) in types.iter().enumerate() {
                if !self.storage.table(*table).has(*ty) {
                    for _ in 0..=self.storage.kinds(*ty).len() {
                        plan.push_address(0);
                    }
                    continue;
                }
                plan.push_address(flags[at].as_mut_ptr() as usize);
                let columns = match copies.get_mut(at) {
                    Some(copies) => &mut copies[..],
                    None => self.storage.columns_mut(self.storage.first_place(*table, *ty)),
                };
                for column in columns {
                    plan.push_address(column.address());
                }
            }
        }
        plan.push_stretches(&rows, in_place);
        Ok(Pass { plan, rows: rows.matches, flags, copies, ids })
    }

    /// Stores the copies of a pass as if it had been in place, which nobody may be observing.
    pub(super) fn store_copies(&mut self, pass: &mut Pass<O>, types: &[TypeId]) {
        self.before_change();
        for ((ty, copies), flags) in types.iter().zip(pass.copies.drain(..)).zip(&pass.flags) {
            if !flags.contains(&1) {
                continue;
            }
            let mut offset = 0;
            for (table, rows) in &pass.rows.0 {
                if self.storage.table(*table).has(*ty) {
                    let columns = self.storage.columns_mut(self.storage.first_place(*table, *ty));
                    for (column, copy) in columns.iter_mut().zip(&copies) {
                        if !matches!(copy, Column::Objects(_)) {
                            column.scatter(rows, copy, offset);
                        }
                    }
                }
                offset += rows.len();
            }
        }
    }

    /// Stamps what the kernel changed in place. Gives the operation that stores its copies.
    pub(super) fn end_pass(&mut self, pass: Pass<O>, types: &[TypeId]) -> Option<Op<O>> {
        let Pass { rows, mut flags, copies, ids, .. } = pass;
        let patches = self.patches_of(&rows, types, copies);
        for (ty, flags) in types.iter().zip(&mut flags) {
            // A patch stamps its own rows. Any other that is flagged was changed and put back,
            // which counts as a write here as it does through a handle.
            for patch in patches.iter().filter(|patch| patch.ty == *ty) {
                patch.rows.for_each(|at| flags[at] = 0);
            }
            self.stamp_flagged(&rows, *ty, flags);
        }
        (!patches.is_empty()).then_some(Op::Patch { ids, patches })
    }

    fn tracks_any(&mut self, types: &[TypeId]) -> bool {
        types.iter().any(|ty| self.tracking.tracker(*ty).is_some())
    }

    /// Stamps those of `rows` whose flag the kernel has set.
    fn stamp_flagged(&mut self, rows: &Matches, ty: TypeId, mut flags: &[u8]) {
        self.tracking.rebuild_shadows(&self.storage);
        let Some(tracker) = self.tracking.tracker(ty) else { return };
        for (table, rows) in &rows.0 {
            let table = self.storage.table(*table);
            let table_flags = flags.split_off(..rows.len()).expect("each row has a flag");
            if let Some(store) = table.store_of(ty) {
                tracker.written_masks(store, &flagged_masks(rows, table_flags, table.ids.len()));
            }
        }
    }

    /// The cells in which the copies differ from the world, which has not changed since.
    fn patches_of(
        &mut self,
        rows: &Matches,
        types: &[TypeId],
        copies: Vec<Vec<Column<O>>>,
    ) -> Vec<Patch<O>> {
        let mut patches = Vec::new();
        let all = Selection::all(rows.count());
        for (ty, columns) in types.iter().copied().zip(copies) {
            for (field, (values, start)) in
                columns.into_iter().zip(self.newest_columns(rows, ty)).enumerate()
            {
                let rows = Column::differing(&[start], std::slice::from_ref(&values), &all);
                if !rows.is_empty() {
                    patches.push(Patch { ty, field, values, rows });
                }
            }
        }
        patches
    }
}

/// Turns a flag for each of `rows` into a mask for each chunk of a table of `table_len` rows.
fn flagged_masks(rows: &Selection, flags: &[u8], table_len: usize) -> Vec<u32> {
    let mut masks = vec![0; table_len.div_ceil(CHUNK)];
    let mut taken = 0;
    // Only what is inlined into `vectorised` is compiled with its wider instructions.
    vectorised(
        #[inline(always)]
        || {
            rows.for_each_chunk(
                #[inline(always)]
                |start, mask| {
                    let rest = &flags[taken..];
                    let count = mask.count_ones();
                    let all = u32::MAX >> (u32::BITS - count);
                    let flagged = mask_of(rest, rest, |flag, _| *flag != 0) & all;
                    masks[start / CHUNK] = match flagged {
                        _ if mask == all || flagged == 0 => flagged,
                        _ if flagged == all => mask,
                        _ => bits(mask)
                            .zip(0..)
                            .fold(0, |set, (at, nth)| set | (flagged >> nth & 1) << at),
                    };
                    taken += count as usize;
                },
            )
        },
    );
    masks
}

/// Calls `work` with the plan of a pass over `types` in the rows that `pick` takes. Whether or not
/// it fails, what it wrote is kept and reported. The addresses hold until it returns.
///
/// Observers must hear of a change before it is stored, so for them the kernel works on copies.
pub fn run_kernel<H: Host>(
    host: &H,
    query: &Query<H::Object>,
    pick: Pick<'_>,
    types: &[TypeId],
    work: impl FnOnce(Feed<'_>) -> Result<(), H::Error>,
) -> Result<(), H::Error> {
    let mut turn = Turn::begin(host, host.lock()?);
    let in_place = may_write_in_place(&mut turn, types);
    let begun = turn.pick(query, pick).and_then(|rows| turn.begin_pass(rows, types, in_place));
    let mut pass = match begun {
        Ok(pass) => pass,
        Err(shortage) => {
            let error = host.refuse(&turn, shortage.into());
            return turn.finish().and(Err(error));
        }
    };
    let needs_flags = !in_place || turn.tracks_any(types);
    let result = turn.frozen(|| work(pass.plan.feed().with_flags(needs_flags)));
    if !needs_flags && turn.tracks_any(types) {
        // A signal's handler began to watch while the loop paused, and must miss nothing.
        for flags in &mut pass.flags {
            flags.fill(1);
        }
    }
    if let Some(mut op) = turn.end_pass(pass, types) {
        turn.perform(&mut op)?;
    }
    turn.finish().and(result)
}

/// Whether writes to these types need be neither queued nor told to observers.
pub(super) fn may_write_in_place<H: Host>(turn: &mut Turn<'_, H>, types: &[TypeId]) -> bool {
    turn.is_outermost() && types.iter().all(|ty| turn.is_unobserved(Change::WritesTo(*ty)))
}
