//! Applies a buffer of commands, merging those that a later one makes pointless.

use super::run::Run;
use super::{Data, Host, Op};
use crate::storage::{Entity, Link, Object};
use rustc_hash::FxHashMap;

struct Command<O> {
    op: Op<O>,
    /// For a link: the targets of earlier links merged into it, to fall back on. Oldest first.
    merged: Vec<Entity>,
}

impl<O: Object> Data<O> {
    fn merge(&self, ops: Vec<Op<O>>) -> Vec<Command<O>> {
        let mut commands: Vec<Option<Command<O>>> = Vec::with_capacity(ops.len());
        let mut last_on: FxHashMap<Entity, usize> = FxHashMap::default();
        let mut last_despawn = None;
        for op in ops {
            let (at, mut merged) = (commands.len(), Vec::new());
            if let Some(before) = op.entity().and_then(|entity| last_on.insert(entity, at)) {
                let earlier = commands[before].as_mut().expect("only a later command removes one");
                match (&mut earlier.op, &op) {
                    (
                        Op::Insert { parts, replace: true, .. },
                        Op::Insert { parts: later, replace: true, .. },
                    ) => {
                        parts.retain(|part| !later.iter().any(|later| later.ty == part.ty));
                    }
                    (Op::Link(link), Op::Link(later))
                        if link.ty == later.ty
                            && last_despawn < Some(before)
                            && self.storage.edges.of(link.ty).rules.exclusive =>
                    {
                        merged = std::mem::take(&mut earlier.merged);
                        merged.push(link.target);
                        commands[before] = None;
                    }
                    _ => {}
                }
            }
            if let Op::Despawn { .. } = op {
                last_despawn = Some(at);
            }
            commands.push(Some(Command { op, merged }));
        }
        commands.into_iter().flatten().collect()
    }

    /// The merged links that must be made after all: from the last that is valid now, onward.
    fn unmerged(&self, command: &Command<O>) -> Vec<Op<O>> {
        let Op::Link(link) = command.op else { return Vec::new() };
        let to = |target: &Entity| Op::Link(Link { target: *target, ..link });
        if command.merged.is_empty() || self.check(&command.op).is_ok() {
            return Vec::new();
        }
        let first = command.merged.iter().rposition(|target| self.check(&to(target)).is_ok());
        command.merged[first.unwrap_or(0)..].iter().map(to).collect()
    }
}

/// Applies `ops`, whose ids are issued, in order. Inside a callback they join the queue.
pub fn apply_commands<H: Host>(host: &H, ops: Vec<Op<H::Object>>) -> Result<(), H::Error> {
    let mut run = Run::begin(host, host.lock()?);
    if run.is_outermost() {
        run.allow(ops.len());
    }
    for command in run.merge(ops) {
        for mut op in run.unmerged(&command).into_iter().chain([command.op]) {
            if !run.is_outermost() {
                run.call_from_callback(&mut op)?;
            } else if run.is_interrupted() {
                run.abandon(&op);
            } else {
                run.apply(&op);
                run.flush();
            }
        }
    }
    run.finish()
}
