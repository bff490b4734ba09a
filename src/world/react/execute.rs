//! The way of an operation that callbacks take part in: plan, before-callbacks, commit,
//! after-callbacks, and then exits and enters.

use crate::observers::Event;
use crate::shortcuts;
use crate::storage::{Cell, Entity, Place, Row, same_row};
use crate::world::op::{Effects, ITSELF, Tree, WHOLE, What};
use crate::world::react::turn::Turn;
use crate::world::unobserved::Change;
use crate::world::{Data, Detail, Host, Op};

/// A list of effects that has grown past this is freed, and not kept for the next operation.
const MOST_SPARE_EFFECTS: usize = 1024;

impl<H: Host> Turn<'_, H> {
    /// Carries out a checked operation, with its callbacks.
    pub fn execute(&mut self, op: &Op<H::Object>) {
        match op {
            Op::Clone { entity, source, parts } => return self.clone_tree(*entity, *source, parts),
            Op::SpawnTree(tree) => return self.spawn_tree(Tree::clone(tree)),
            Op::Emit(event) => return self.unlocked(|host| host.emit(event)).unwrap_or_default(),
            Op::Look => return self.look(),
            Op::Edges(batch) => return self.execute_edge_batch(op, batch),
            Op::Assign { entity, ty, field, cells }
                if shortcuts::ENABLED && !self.deep.has(*ty) =>
            {
                if let Some(place) = self.storage.place(*entity, *ty) {
                    return self.rewrite(*entity, place, |at| cells.get(at.checked_sub(*field)?));
                }
            }
            Op::Insert { entity, parts, .. } if shortcuts::ENABLED => {
                if let [part] = &parts[..]
                    && !self.deep.has(part.ty)
                    && let Some(place) = self.storage.place(*entity, part.ty)
                {
                    let cells = &part.cells[..];
                    return self.rewrite(*entity, place, |at| cells.get(at));
                }
            }
            _ => {}
        }
        if self.is_unobserved(Change::Op(op)) {
            return self.commit_all(std::slice::from_ref(op));
        }
        match op {
            Op::Trigger { entity, ty, payload, bubble } => {
                self.trigger(*entity, *ty, payload, *bubble)
            }
            Op::Tick => {
                self.commit(op);
                self.report_tick();
            }
            _ => self.as_one_operation(
                |data, effects| data.plan(op, effects),
                |turn, effects| {
                    turn.note_concerns(op);
                    turn.commit_between_callbacks(effects, |data| data.commit(op));
                },
            ),
        }
    }

    /// Carries out `steps` one after another, as one operation: enter and exit are judged at the
    /// end. `commit_last` stands in for the commit of the last.
    pub fn execute_in_steps(
        &mut self,
        steps: &[Op<H::Object>],
        commit_last: impl FnOnce(&mut Data<H::Object>, &Op<H::Object>),
    ) {
        let (last, earlier) = steps.split_last().expect("there is a step");
        if self.is_unobserved(Change::Any) {
            self.commit_all(earlier);
            return commit_last(self, last);
        }
        let first_concern = self.callback_state.operations.begin();
        for step in steps {
            self.note_concerns(step);
        }
        for step in earlier {
            self.execute_step(step, |data| data.commit(step));
        }
        self.execute_step(last, |data| commit_last(data, last));
        self.end_operation(first_concern);
    }

    /// A step is planned only once those before it have been committed.
    fn execute_step(&mut self, step: &Op<H::Object>, commit: impl FnOnce(&mut Data<H::Object>)) {
        let mut effects = Effects::default();
        self.plan(step, &mut effects);
        self.commit_between_callbacks(&effects, commit);
    }

    /// Runs `work` as one operation, on the effects that `plan` lists.
    #[inline]
    pub(super) fn as_one_operation(
        &mut self,
        plan: impl FnOnce(&Data<H::Object>, &mut Effects<H::Object>),
        work: impl FnOnce(&mut Self, &Effects<H::Object>),
    ) {
        let mut effects = self.callback_state.spare_effects.pop().unwrap_or_default();
        plan(self, &mut effects);
        let first_concern = self.callback_state.operations.begin();
        work(self, &effects);
        self.end_operation(first_concern);
        if effects.list.capacity() <= MOST_SPARE_EFFECTS {
            effects.list.clear();
            effects.cells.clear();
            self.callback_state.spare_effects.push(effects);
        }
    }

    /// Makes callbacks' assignments to what `op` may change wait until the operation has ended.
    #[inline]
    fn note_concerns(&mut self, op: &Op<H::Object>) {
        let concerns = &mut self.callback_state.operations.concerns;
        op.for_each_concern(&mut |concern| concerns.push(concern));
    }

    #[inline]
    fn end_operation(&mut self, first_concern: usize) {
        self.report_exits_and_enters(first_concern);
        self.callback_state.operations.end();
    }

    /// Calls `commit` between the callbacks that come before and after its effects.
    #[inline]
    fn commit_between_callbacks(
        &mut self,
        effects: &Effects<H::Object>,
        commit: impl FnOnce(&mut Data<H::Object>),
    ) {
        // A cascade concerns more entities than its call shows.
        let mut dying: usize = 0;
        let data: &mut Data<H::Object> = self;
        let concerns = &mut data.callback_state.operations.concerns;
        for effect in &effects.list {
            match effect.what {
                What::Dying => {
                    dying += 1;
                    concerns.push((effect.entity, WHOLE));
                }
                What::Created | What::Unlinked { .. } => concerns.push((effect.entity, ITSELF)),
                _ => {}
            }
            // A call on a symmetric relation changes its target as well as its source.
            if matches!(effect.what, What::Linked { .. } | What::Unlinked { .. })
                && data.storage.edges.of(effect.ty).rules.symmetric
            {
                concerns.push(effect.subject());
            }
        }
        if self.is_outermost() && self.callback_state.is_outer_operation {
            self.allow(dying.saturating_sub(1));
        }
        self.report_before(effects);
        debug_assert!(effects.start_from(&self.storage), "a plan stays true until its commit");
        commit(self);
        self.report_after(effects);
    }

    /// A shortcut for a write to one existing component, which is most of what observers hear. It
    /// takes the same steps without a list of effects. `new` gives the fields that are written.
    /// It is not for deep types, which also store what is no change.
    #[inline(always)]
    fn rewrite<'a>(
        &mut self,
        entity: Entity,
        place: Place,
        new: impl Fn(usize) -> Option<&'a Cell<H::Object>>,
    ) where
        H::Object: 'a,
    {
        let mut old = Row::new();
        let mut value = Row::new();
        for (field, column) in self.storage.columns(place).iter().enumerate() {
            let stored = column.get(place.row as usize);
            value.push(new(field).unwrap_or(&stored).clone());
            old.push(stored);
        }
        let (old, value) = (&old[..], &value[..]);
        if same_row(old, value) {
            return;
        }
        let first_concern = self.callback_state.operations.begin();
        self.callback_state.operations.concerns.push((entity, place.ty));
        let detail = |_| Detail::Values { value: Some(value), old: Some(old) };
        self.announce(None, Event::Set, (entity, place.ty), detail);
        debug_assert!(
            self.storage.place(entity, place.ty) == Some(place)
                && same_row(&self.storage.read(place), old),
            "a component stays as it is until its write"
        );
        for (field, cell) in value.iter().enumerate() {
            self.write(place, field, cell);
        }
        self.announce(None, Event::Changed, (entity, place.ty), detail);
        self.end_operation(first_concern);
    }
}
