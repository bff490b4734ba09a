//! Decides when a call takes effect: at once, or from the queue after the running operation.

use crate::stack;
use crate::storage::{Entity, Link, TypeId, room};
use crate::world::react::callback_state::MAX_DEPTH;
use crate::world::react::turn::Turn;
use crate::world::{Host, Op, Refusal};

impl<H: Host> Turn<'_, H> {
    /// Carries out the call's own operation, a checked one, or from a callback queues it.
    #[inline(always)]
    pub fn perform(&mut self, op: &mut Op<H::Object>) -> Result<(), H::Error> {
        if !self.is_outermost() {
            return self.call_from_callback(op);
        }
        self.issue_ids(op);
        self.allow(op.rows());
        match op {
            // `execute` would first ask once more whether it is observed.
            Op::Trigger { entity, ty, payload, bubble } => {
                self.trigger(*entity, *ty, payload, *bubble);
            }
            _ => self.execute(op),
        }
        Ok(())
    }

    /// Queues a callback's call, or makes it at once if it is an assignment that may be.
    pub fn call_from_callback(&mut self, op: &mut Op<H::Object>) -> Result<(), H::Error> {
        if matches!(
            op,
            Op::Assign { .. } | Op::AssignEdge { .. } | Op::Spawn { .. } | Op::SpawnBatch { .. }
        ) {
            self.check(op).map_err(|refusal| self.host.refuse(self, refusal))?;
        }
        let asked = room::ask(self.callback_state.queue.growth_bytes());
        asked.map_err(|shortage| self.host.refuse(self, shortage.into()))?;
        self.issue_ids(op);
        self.spend_allowance(op.rows().max(1));
        let is_traced = self.callback_state.traces > 0;
        let origin = if is_traced { self.unlocked(|host| host.origin()) } else { None };
        if self.callback_state.is_dropping {
            self.abandon(op);
        } else if self.is_immediate(op) {
            let outer_origin = self.callback_state.origin.take();
            self.execute(op);
            self.callback_state.origin = outer_origin;
        } else {
            self.callback_state.queue.push(op.take(), origin);
        }
        Ok(())
    }

    /// Counts calls of callbacks. From the first that passes the limit on, all are dropped.
    fn spend_allowance(&mut self, calls: usize) {
        if let Some(left) = self.callback_state.allowance.checked_sub(calls) {
            self.callback_state.allowance = left;
        } else if !self.callback_state.is_dropping {
            self.callback_state.is_dropping = true;
            self.fail(Refusal::ReactionLimit);
        }
    }

    /// Whether a callback's call is an assignment that need not wait in the queue.
    fn is_immediate(&mut self, op: &Op<H::Object>) -> bool {
        match *op {
            Op::Assign { entity, ty, .. } => self.can_assign_at_once(entity, ty),
            // A call about its target may concern an edge too, as a despawn does.
            Op::AssignEdge { link: Link { ty, source, target }, .. } => {
                self.can_assign_at_once(source, ty) && self.can_assign_at_once(target, ty)
            }
            _ => false,
        }
    }

    /// An assignment must not make a plan untrue, overtake a queued call, or nest too deeply.
    fn can_assign_at_once(&mut self, entity: Entity, ty: TypeId) -> bool {
        let state = &mut self.callback_state;
        state.depth < MAX_DEPTH
            && !state.operations.concerns(entity, ty)
            && !state.queue.concerns(entity, ty)
            && !stack::is_running_out()
    }

    /// Carries out a queued or buffered call. One whose entity has died is dropped.
    pub fn apply(&mut self, op: &Op<H::Object>) {
        match (self.check_late(op), op) {
            (Ok(()), _) => self.execute(op),
            (Err(Refusal::Dead(dead)), &Op::Link(Link { ty, source, .. }, _)) if dead != source => {
                // The target has died. Do what its death would have done, had the link come first.
                let rules = self.storage.edges.of(ty).rules;
                if rules.cascades {
                    self.execute(&Op::Despawn { entity: source });
                } else if rules.exclusive {
                    self.execute(&Op::Unlink { source, ty, target: None });
                }
            }
            (Err(refusal), _) => {
                self.abandon(op);
                if !matches!(refusal, Refusal::Dead(_)) {
                    self.fail(refusal);
                }
            }
        }
    }

    /// Applies the queue, and what its callbacks add to it, until it is empty.
    #[inline]
    pub fn flush(&mut self) {
        if !self.callback_state.queue.is_empty() {
            self.apply_queue();
        }
    }

    #[inline(never)]
    fn apply_queue(&mut self) {
        self.callback_state.is_outer_operation = false;
        while let Some((op, origin)) = self.callback_state.queue.pop() {
            self.callback_state.origin = origin;
            if self.callback_state.is_dropping { self.abandon(&op) } else { self.apply(&op) }
        }
        self.callback_state.is_outer_operation = true;
        self.callback_state.looks_that_asked = 0;
        self.callback_state.origin = None;
    }
}
