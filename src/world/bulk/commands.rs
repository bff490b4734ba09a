//! Applies a buffer of commands, merging those that a later one makes pointless.

use crate::storage::room::{self, Grant};
use crate::storage::{Entity, Link, Object};
use crate::world::react::turn::Turn;
use crate::world::{Data, Host, Op, Refusal};
use rustc_hash::FxHashMap;

/// By source, the links held back for a later one to replace, each with its place in the buffer.
type Held = FxHashMap<Entity, Vec<(usize, Link)>>;

/// Whether a command is of a sort that may merge with another.
pub(super) fn can_merge<O>(op: &Op<O>) -> bool {
    matches!(op, Op::Insert { replace: true, .. } | Op::Link(..))
}

impl<O: Object> Data<O> {
    /// Merges sets, and says of each command whether it is a link that a later one replaces.
    fn merge(&self, ops: &mut [Op<O>]) -> Vec<bool> {
        let mut is_replaced = vec![false; ops.len()];
        let mut last_on: FxHashMap<Entity, usize> = FxHashMap::default();
        let mut last_despawn = None;
        for at in 0..ops.len() {
            if let Op::Despawn { .. } = ops[at] {
                last_despawn = Some(at);
            }
            let Some(before) = ops[at].entity().and_then(|entity| last_on.insert(entity, at))
            else {
                continue;
            };
            match ops.get_disjoint_mut([before, at]).expect("two commands") {
                [
                    Op::Insert { parts, replace: true, .. },
                    Op::Insert { parts: later, replace: true, .. },
                ] => {
                    parts.retain(|part| !later.iter().any(|later| later.ty == part.ty));
                }
                [Op::Link(link, _), Op::Link(later, _)] => {
                    is_replaced[before] = link.ty == later.ty
                        && self.storage.edge_kinds(link.ty).is_empty()
                        && last_despawn < Some(before)
                        && self.storage.edges.of(link.ty).rules.exclusive;
                }
                _ => {}
            }
        }
        is_replaced
    }

    /// The held links to make before `link` after all, because it is not valid without them or
    /// cannot replace them.
    fn unmerged(&self, link: Link, held: &mut Held) -> Vec<(usize, Link)> {
        let mut links = held.remove(&link.source).unwrap_or_default();
        let Err(refusal) = self.check_rules(&Op::link(link)) else { return Vec::new() };
        let last_valid =
            links.iter().rposition(|(_, link)| self.check_rules(&Op::link(*link)).is_ok());
        links.drain(..last_valid.unwrap_or(0));
        if let Refusal::Cycle(_) = refusal {
            links.extend(held.drain().flat_map(|(_, others)| others));
            links.sort_unstable_by_key(|(at, _)| *at);
        }
        links
    }
}

/// Applies `ops`, whose ids are issued, in order. Inside a callback they join the queue.
///
/// Each asks for memory again at its turn, and draws on the `grant` for them all.
pub fn apply_commands<H: Host>(
    host: &H,
    ops: Vec<Op<H::Object>>,
    grant: Grant,
) -> Result<(), H::Error> {
    let mut turn = Turn::begin(host, host.lock()?);
    if turn.observers.is_empty() {
        room::prepaid(grant, || turn.apply_in_order(ops))?;
    } else {
        // Callbacks would draw on the grant too, for memory that nobody has asked for.
        turn.apply_in_order(ops)?;
    }
    turn.finish()
}

impl<H: Host> Turn<'_, H> {
    /// Merges a buffer of commands and applies them.
    pub(super) fn apply_in_order(&mut self, mut ops: Vec<Op<H::Object>>) -> Result<(), H::Error> {
        if self.is_outermost() {
            self.allow(ops.len());
        }
        let is_replaced = self.merge(&mut ops);
        let mut held = Held::default();
        for (at, op) in ops.into_iter().enumerate() {
            let earlier = match op {
                Op::Link(link, _) if is_replaced[at] => {
                    held.entry(link.source).or_default().push((at, link));
                    continue;
                }
                Op::Link(link, _) if !held.is_empty() => self.unmerged(link, &mut held),
                _ => Vec::new(),
            };
            for op in earlier.into_iter().map(|(_, link)| Op::link(link)).chain([op]) {
                self.apply_command(op)?;
            }
        }
        Ok(())
    }

    /// Applies one command with all its reactions, or inside a callback queues it.
    #[inline]
    pub(super) fn apply_command(&mut self, mut op: Op<H::Object>) -> Result<(), H::Error> {
        if !self.is_outermost() {
            return self.call_from_callback(&mut op);
        }
        if self.is_interrupted() {
            self.abandon(&op);
        } else {
            self.apply(&op);
            self.flush();
        }
        Ok(())
    }
}
