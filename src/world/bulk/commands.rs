//! Applies a buffer of commands, merging those that a later one makes pointless.

use crate::storage::room::{self, Grant};
use crate::storage::{Entity, Link, Object};
use crate::world::react::turn::Turn;
use crate::world::{Data, Host, Op, Refusal};
use rustc_hash::FxHashMap;

/// By source, the links held back for a later one to replace, each with its place in the buffer.
type Held = FxHashMap<Entity, Vec<(usize, Link)>>;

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
    let turn = Turn::begin(host, host.lock()?);
    if turn.observers.is_empty() {
        room::prepaid(grant, || apply_in_order(turn, ops))
    } else {
        // Callbacks would draw on the grant too, for memory that nobody has asked for.
        apply_in_order(turn, ops)
    }
}

fn apply_in_order<H: Host>(
    mut turn: Turn<'_, H>,
    mut ops: Vec<Op<H::Object>>,
) -> Result<(), H::Error> {
    if turn.is_outermost() {
        turn.allow(ops.len());
    }
    let is_replaced = turn.merge(&mut ops);
    let mut held = Held::default();
    for (at, op) in ops.into_iter().enumerate() {
        let earlier = match op {
            Op::Link(link, _) if is_replaced[at] => {
                held.entry(link.source).or_default().push((at, link));
                continue;
            }
            Op::Link(link, _) if !held.is_empty() => turn.unmerged(link, &mut held),
            _ => Vec::new(),
        };
        for mut op in earlier.into_iter().map(|(_, link)| Op::link(link)).chain([op]) {
            if !turn.is_outermost() {
                turn.call_from_callback(&mut op)?;
            } else if turn.is_interrupted() {
                turn.abandon(&op);
            } else {
                turn.apply(&op);
                turn.flush();
            }
        }
    }
    turn.finish()
}
