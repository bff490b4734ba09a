//! The way of an operation that callbacks take part in:
//! plan, before-callbacks, commit, after-callbacks, and then the queue.

use crate::stack;
use crate::storage::{Link, room};
use crate::world::react::call_state::MAX_DEPTH;
use crate::world::react::effects::{Effects, WHOLE, What};
use crate::world::react::running::ITSELF;
use crate::world::{Data, Host, Op, Refusal};
use std::ops::{Deref, DerefMut};

/// A thread's turn at a world. It holds the lock, except while user code runs.
pub(crate) struct Run<'h, H: Host> {
    pub host: &'h H,
    data: Option<H::Guard<'h>>,
    /// Whether this claimed the gate, and so must apply the queue and release it.
    is_outermost: bool,
}

impl<H: Host> Deref for Run<'_, H> {
    type Target = Data<H::Object>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        self.data.as_deref().expect("the lock is held")
    }
}

impl<H: Host> DerefMut for Run<'_, H> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.data.as_deref_mut().expect("the lock is held")
    }
}

/// [`crate::world::perform`], inside a callback or for an operation that may have some.
#[inline(never)]
pub(crate) fn perform_observed<'h, H: Host>(
    host: &'h H,
    data: H::Guard<'h>,
    op: &mut Op<H::Object>,
) -> Result<(), H::Error> {
    let mut run = Run::begin(host, data);
    run.perform(op)?;
    run.finish()
}

/// Runs user code as a callback is run: other threads wait, and its own calls are queued.
pub fn exclusively<'h, H: Host, R>(
    host: &'h H,
    data: H::Guard<'h>,
    work: impl FnOnce() -> Result<R, H::Error>,
) -> Result<R, H::Error> {
    let mut run = Run::begin(host, data);
    let result = run.frozen(work);
    run.finish().and(result)
}

impl<'h, H: Host> Run<'h, H> {
    #[inline]
    pub fn begin(host: &'h H, mut data: H::Guard<'h>) -> Self {
        let is_outermost = !data.gate.is_claimed();
        if is_outermost {
            data.gate.claim();
            data.call_state.allowance = data.call_state.limit;
        }
        Self { host, data: Some(data), is_outermost }
    }

    pub fn is_outermost(&self) -> bool {
        self.is_outermost
    }

    /// Adds to the callbacks' allowance for this many entities of the outer operation.
    #[inline]
    pub fn allow(&mut self, entities: usize) {
        self.call_state.allowance =
            self.call_state.allowance.saturating_add(entities.saturating_mul(10));
    }

    /// Runs user code, and keeps its error for the end.
    #[inline]
    pub fn unlocked<R>(&mut self, work: impl FnOnce(&H) -> Result<R, H::Error>) -> Option<R> {
        self.call_state.depth += 1;
        self.data = None;
        let result = work(self.host).map_err(|error| self.host.keep(error));
        self.data = Some(self.host.lock_past_gate());
        self.call_state.depth -= 1;
        result
            .map_err(|(error, interrupts)| {
                self.call_state.failures.add(error, interrupts);
                self.call_state.is_dropping |= interrupts;
            })
            .ok()
    }

    /// Runs user code whose calls are all queued, assignments too.
    pub fn frozen<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let depth = std::mem::replace(&mut self.call_state.depth, MAX_DEPTH);
        let result =
            self.unlocked(|_| Ok(stack::with_room(work))).expect("any error is in the result");
        self.call_state.depth = depth;
        result
    }

    /// Carries out the call's own operation, a checked one, or from a callback queues it.
    #[inline]
    pub fn perform(&mut self, op: &mut Op<H::Object>) -> Result<(), H::Error> {
        if !self.is_outermost {
            return self.call_from_callback(op);
        }
        self.issue_ids(op);
        self.allow(op.rows());
        self.execute(op);
        Ok(())
    }

    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.call_state.failures.interrupt.is_some()
    }

    #[cold]
    pub fn fail(&mut self, refusal: Refusal) {
        let error = self.host.refuse(self, refusal);
        self.unlocked(|_| Err::<(), _>(error));
    }

    /// Queues a callback's call, or makes it at once if it is an assignment that may be.
    pub fn call_from_callback(&mut self, op: &mut Op<H::Object>) -> Result<(), H::Error> {
        if matches!(op, Op::Assign { .. } | Op::Spawn { .. } | Op::SpawnBatch { .. }) {
            self.check(op).map_err(|refusal| self.host.refuse(self, refusal))?;
        }
        let asked = room::ask(self.call_state.queue.growth_bytes());
        asked.map_err(|shortage| self.host.refuse(self, shortage.into()))?;
        self.issue_ids(op);
        match self.call_state.allowance.checked_sub(op.rows().max(1)) {
            Some(left) => self.call_state.allowance = left,
            None if self.call_state.is_dropping => {}
            None => {
                self.call_state.is_dropping = true;
                self.fail(Refusal::ReactionLimit);
            }
        }
        let origin =
            (self.call_state.traces > 0).then(|| self.unlocked(|host| host.origin())).flatten();
        let call_state = &mut self.call_state;
        match *op {
            _ if call_state.is_dropping => self.abandon(op),
            Op::Assign { entity, ty, .. }
                if call_state.depth < MAX_DEPTH
                    && !call_state.running.concerns(entity, ty)
                    && !call_state.queue.concerns(entity, ty)
                    && !stack::is_running_out() =>
            {
                let outer = call_state.origin.take();
                self.execute(op);
                self.call_state.origin = outer;
            }
            _ => call_state.queue.push(op.take(), origin),
        }
        Ok(())
    }

    /// Carries out a checked operation, with its callbacks.
    pub fn execute(&mut self, op: &Op<H::Object>) {
        match op {
            Op::Clone { entity, source, parts } => self.clone_tree(*entity, *source, parts),
            Op::Assign { entity, ty, field, cell } => {
                if let Some(place) = self.storage.place(*entity, *ty) {
                    self.rewrite(*entity, place, |at| (at == *field).then_some(cell));
                }
            }
            Op::Insert { entity, parts, .. }
                if parts.len() == 1 && self.storage.place(*entity, parts[0].ty).is_some() =>
            {
                let (place, cells) = (
                    self.storage.place(*entity, parts[0].ty).expect("just found"),
                    &parts[0].cells[..],
                );
                self.rewrite(*entity, place, |at| cells.get(at));
            }
            _ if !self.is_observed(op) => self.commit(op),
            Op::Tick => {
                self.commit(op);
                self.report_tick();
            }
            Op::Trigger { entity, ty, payload, bubble } => {
                self.trigger(*entity, *ty, payload, *bubble)
            }
            _ => self.with_effects(
                |data, effects| data.preview(op, effects),
                |run, effects| {
                    let running = &mut run.call_state.running;
                    op.for_each_concern(&mut |concern| running.concerns.push(concern));
                    run.around(effects, |data| data.commit(op));
                },
            ),
        }
    }

    /// Carries out `steps` one after another, as one operation: enter and exit are judged at the
    /// end. `commit_last` stands in for the commit of the last.
    pub fn in_steps(
        &mut self,
        steps: &[Op<H::Object>],
        commit_last: impl FnOnce(&mut Data<H::Object>, &Op<H::Object>),
    ) {
        let (last, earlier) = steps.split_last().expect("a step");
        if self.observers.is_empty() {
            earlier.iter().for_each(|op| self.commit(op));
            return commit_last(self, last);
        }
        self.with_effects(
            |_, _| {},
            |run, _| {
                let concerns = &mut run.call_state.running.concerns;
                steps
                    .iter()
                    .for_each(|op| op.for_each_concern(&mut |concern| concerns.push(concern)));
                let effects_of = |run: &Self, op| {
                    let mut effects = Effects::default();
                    run.preview(op, &mut effects);
                    effects
                };
                earlier
                    .iter()
                    .for_each(|op| run.around(&effects_of(run, op), |data| data.commit(op)));
                run.around(&effects_of(run, last), |data| commit_last(data, last));
            },
        );
    }

    /// Runs `work` as one operation, on the effects that `plan` lists.
    #[inline]
    pub fn with_effects(
        &mut self,
        plan: impl FnOnce(&Data<H::Object>, &mut Effects<H::Object>),
        work: impl FnOnce(&mut Self, &Effects<H::Object>),
    ) {
        let mut effects = self.call_state.spare_effects.pop().unwrap_or_default();
        plan(self, &mut effects);
        let first = self.call_state.running.begin();
        work(self, &effects);
        self.judge_from(first);
        self.call_state.running.end();
        if effects.list.capacity() <= 1024 {
            effects.list.clear();
            effects.cells.clear();
            self.call_state.spare_effects.push(effects);
        }
    }

    /// Calls `commit` between the callbacks that come before and after its effects.
    #[inline]
    pub fn around(
        &mut self,
        effects: &Effects<H::Object>,
        commit: impl FnOnce(&mut Data<H::Object>),
    ) {
        let mut dying = 0;
        for effect in &effects.list {
            let ty = match effect.what {
                What::Dying => WHOLE,
                What::Created | What::Unlinked { .. } => ITSELF,
                _ => continue,
            };
            dying += usize::from(ty == WHOLE);
            self.call_state.running.concerns.push((effect.entity, ty));
        }
        if self.is_outermost && self.call_state.is_outer_operation {
            // A cascade is larger than its call shows.
            self.allow(dying.saturating_sub(1));
        }
        self.before(effects);
        commit(self);
        self.after(effects);
    }

    /// Carries out a queued or buffered call. One whose entity has died is dropped.
    pub fn apply(&mut self, op: &Op<H::Object>) {
        match (self.check_late(op), op) {
            (Ok(()), _) => self.execute(op),
            (Err(Refusal::Dead(dead)), &Op::Link(Link { ty, source, .. })) if dead != source => {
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

    #[inline]
    pub fn flush(&mut self) {
        self.call_state.is_outer_operation = false;
        while let Some((op, origin)) = self.call_state.queue.pop() {
            self.call_state.origin = origin;
            if self.call_state.is_dropping { self.abandon(&op) } else { self.apply(&op) }
        }
        (self.call_state.is_outer_operation, self.call_state.origin) = (true, None);
    }

    /// Ends the call. The outermost applies the queue, and raises what went wrong.
    #[inline]
    pub fn finish(mut self) -> Result<(), H::Error> {
        let host = self.host;
        if !self.is_outermost {
            // An interrupt also ends the callback that made this call.
            let interrupt = self.call_state.failures.interrupt.clone();
            drop(self);
            return interrupt.map_or(Ok(()), |interrupt| Err(host.raise_again(&interrupt)));
        }
        self.flush();
        self.call_state.is_dropping = false;
        let failures = (!self.call_state.failures.is_empty())
            .then(|| std::mem::take(&mut self.call_state.failures));
        let was_awaited = self.gate.release();
        self.is_outermost = false;
        drop(self);
        if was_awaited {
            host.give_way();
        }
        failures.map_or(Ok(()), |failures| Err(host.raise(failures)))
    }
}

impl<H: Host> Drop for Run<'_, H> {
    /// Only a panic leaves the gate claimed, and other threads must not wait for ever.
    #[inline]
    fn drop(&mut self) {
        if self.is_outermost {
            let mut data = self.data.take().unwrap_or_else(|| self.host.lock_past_gate());
            data.call_state = crate::world::react::call_state::CallState {
                limit: data.call_state.limit,
                ..Default::default()
            };
            data.gate.release();
        }
    }
}
