//! Applies the calls of a session that has ended, as a buffer of commands is applied.

use super::{Call, Calls, Shape};
use crate::storage::room::{self, Shortage};
use crate::storage::{Cell, Object, Row, Storage, TableId};
use crate::world::bulk::commands::can_merge;
use crate::world::commit::turnover::{Birth, Turnover};
use crate::world::react::turn::Turn;
use crate::world::{Data, Host, Op, Part, WALK_BYTES};
use smallvec::{SmallVec, smallvec};

/// The calls that are still to be applied.
struct Waiting<'a, O> {
    list: &'a [Call],
    words: &'a [u64],
    ops: std::vec::Drain<'a, Op<O>>,
    shapes: &'a [Shape],
    /// The table of each shape, once one of its spawns has had its turn.
    tables: SmallVec<[Option<TableId>; 8]>,
}

impl<O: Object> Waiting<'_, O> {
    /// Takes the next call, as an operation.
    fn next_op(&mut self, storage: &Storage<O>) -> Option<Op<O>> {
        Some(match *self.list.split_off_first()? {
            Call::Despawn(entity) => Op::Despawn { entity },
            Call::NativeSpawn { entity, shape } => {
                let Shape { types, width, .. } = &self.shapes[shape as usize];
                let fields = self.words.split_off(..*width).expect("each spawn has its words");
                Birth { types, fields }.to_spawn(storage, entity)
            }
            Call::AddTag(entity, ty) => {
                let parts = smallvec![Part { ty, is_tag: true, cells: Row::new() }];
                Op::Insert { entity, parts, replace: false }
            }
            Call::RemoveTag(entity, ty) => Op::Remove { entity, types: smallvec![ty] },
            Call::Other => self.ops.next().expect("each has its operation"),
        })
    }

    /// Commits calls for as long as they need no operation and run no user code.
    #[inline(never)]
    fn commit_unobserved(&mut self, data: &mut Data<O>) {
        let mut turnover = Turnover::default();
        let (mut list, mut words) = (self.list, self.words);
        while let [call, later @ ..] = list {
            let is_done = match *call {
                Call::Despawn(entity) => data.despawn_lagging(&mut turnover, entity),
                Call::NativeSpawn { entity, shape } => {
                    let Shape { types, width, .. } = &self.shapes[shape as usize];
                    let table = *self.tables[shape as usize]
                        .get_or_insert_with(|| data.storage.table_for(types.clone()));
                    let (fields, rest) = words.split_at(*width);
                    let birth = Birth { types, fields };
                    let is_done = data.spawn_lagging(&mut turnover, entity, table, birth);
                    if is_done {
                        words = rest;
                    }
                    is_done
                }
                Call::AddTag(entity, ty) | Call::RemoveTag(entity, ty) => {
                    data.catch_up(&mut turnover);
                    data.tag_unobserved(entity, ty, matches!(call, Call::AddTag(..)))
                }
                Call::Other => false,
            };
            if !is_done {
                break;
            }
            list = later;
        }
        (self.list, self.words) = (list, words);
        data.catch_up(&mut turnover);
    }
}

impl<O: Object> Calls<O> {
    /// Applies the calls in order. Inside a callback they join the queue.
    pub fn apply<H: Host<Object = O>>(&mut self, turn: &mut Turn<'_, H>) -> Result<(), H::Error> {
        if self.list.is_empty() {
            return Ok(());
        }
        let may_merge = self.ops.iter().filter(|op| can_merge(op)).nth(1).is_some();
        if turn.is_outermost() && !may_merge {
            self.apply_one_by_one(turn)
        } else {
            self.apply_as_buffer(turn)
        }
    }

    fn apply_one_by_one<H: Host<Object = O>>(
        &mut self,
        turn: &mut Turn<'_, H>,
    ) -> Result<(), H::Error> {
        // Without the memory for them all, each goes as an operation and asks for its own.
        let has_room = self.ask_for_turnover(turn).is_ok();
        turn.allow(self.list.len());
        let mut waiting = self.waiting();
        loop {
            if has_room && !turn.is_interrupted() {
                waiting.commit_unobserved(turn);
            }
            let Some(op) = waiting.next_op(&turn.storage) else { return Ok(()) };
            turn.apply_command(op)?;
        }
    }

    fn apply_as_buffer<H: Host<Object = O>>(
        &mut self,
        turn: &mut Turn<'_, H>,
    ) -> Result<(), H::Error> {
        let count = self.list.len();
        let each = size_of::<Op<O>>() + WALK_BYTES;
        let asked = room::ask(count * each + self.words.len() * size_of::<Cell<O>>());
        let mut waiting = self.waiting();
        if let Err(shortage) = asked {
            while let Some(op) = waiting.next_op(&turn.storage) {
                turn.abandon(&op);
            }
            turn.fail(shortage.into());
            return Ok(());
        }
        let mut ops = Vec::with_capacity(count);
        ops.extend(std::iter::from_fn(|| waiting.next_op(&turn.storage)));
        turn.apply_in_order(ops)
    }

    fn waiting(&mut self) -> Waiting<'_, O> {
        let Self { list, shapes, words, ops, .. } = self;
        Waiting { list, words, ops: ops.drain(..), tables: smallvec![None; shapes.len()], shapes }
    }

    /// Asks for what the calls take if all are part of a turnover.
    fn ask_for_turnover(&self, data: &Data<O>) -> Result<(), Shortage> {
        room::ask_to_keep(
            self.list.len() * (size_of::<Birth<'_>>() + data.tracking.entity_bytes() + WALK_BYTES)
                + 2 * size_of_val(&self.words[..])
                + data.storage.entities.birth_bytes(self.list.len())
                + data.deferred_bytes(),
        )
    }
}
