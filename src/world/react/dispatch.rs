//! Calls the observers of an operation's effects, in the order that the manual gives.

use crate::observers::{Event, Observer, ObserverId};
use crate::storage::{End, Entity, Object, Storage, TypeId};
use crate::tracking::ChangeKind;
use crate::world::op::{Effect, Effects, ValueAt, WHOLE, What};
use crate::world::react::turn::Turn;
use crate::world::{Detail, Host, Notice};

impl<O: Object> Notice<'_, O> {
    /// A notice that names no type and has no detail.
    pub(super) fn plain(event: Event, entity: Entity) -> Self {
        Self { event, entity, ty: WHOLE, detail: Detail::Nothing }
    }

    /// Whether an observer that was a candidate is to be told, as the world is now.
    #[inline]
    fn is_for(&self, observer: &Observer<O>, storage: &Storage<O>) -> bool {
        match self.event {
            // For these, the candidates are exactly those to tell.
            Event::Enter | Event::Exit | Event::Structural | Event::Ticked => true,
            _ => self.suits_targets(observer) && observer.still_covers(storage, self.entity),
        }
    }

    /// Whether the observer's query allows the edge, if any, that this is about.
    #[inline]
    fn suits_targets(&self, observer: &Observer<O>) -> bool {
        match self.detail {
            Detail::Targets { new: Some(target), .. } => observer.allows_target(self.ty, target),
            Detail::Targets { old: Some(target), .. } => observer.allows_target(self.ty, target),
            Detail::EdgeValues { target, .. } => observer.allows_target(self.ty, target),
            _ => true,
        }
    }
}

impl<H: Host> Turn<'_, H> {
    /// Calls those of `ids` that are still listening. Says whether one stopped the event.
    #[inline]
    pub(super) fn tell(&mut self, ids: &[ObserverId], notice: &Notice<'_, H::Object>) -> bool {
        let mut is_stopped = false;
        for id in ids {
            if let Some(observer) = self.observers.get(*id)
                && observer.is_enabled
                && !self.is_interrupted()
                && notice.is_for(observer, &self.storage)
            {
                let callback = observer.callback.clone();
                let is_restoring = self.callback_state.is_restoring;
                let call = move |host: &H| host.call(&callback, notice, is_restoring);
                is_stopped |= self.unlocked(call) == Some(true);
            }
        }
        is_stopped
    }

    /// Announces an event about a type, to `only` or to all, and says whether it was stopped.
    /// `detail` is given the number of the type's fields.
    #[inline(always)]
    pub(super) fn announce<'a>(
        &mut self,
        only: Option<ObserverId>,
        event: Event,
        (entity, ty): (Entity, TypeId),
        detail: impl FnOnce(usize) -> Detail<'a, H::Object>,
    ) -> bool
    where
        H::Object: 'a,
    {
        let data = &mut **self;
        let mut ids = data.observers.candidates(&data.storage, event, ty, entity);
        if let Some(only) = only {
            ids.retain(|id| *id == only);
        }
        if ids.is_empty() {
            return false;
        }
        let detail = detail(self.storage.kinds(ty).len());
        self.tell(&ids, &Notice { event, entity, ty, detail })
    }

    /// Announces an effect with its new and its old value.
    #[inline]
    fn announce_values(
        &mut self,
        only: Option<ObserverId>,
        event: Event,
        effects: &Effects<H::Object>,
        effect: &Effect,
        [value, old]: [Option<ValueAt>; 2],
    ) {
        self.announce(only, event, effect.subject(), |len| {
            let cells = |at: ValueAt| &effects.cells[at..at + len];
            Detail::Values { value: value.map(cells), old: old.map(cells) }
        });
    }

    /// Calls the observers that see the world as it is before the commit.
    pub(super) fn report_before(&mut self, effects: &Effects<H::Object>) {
        for effect in &effects.list {
            match effect.what {
                What::Dying => self.judge(effect.entity, true),
                What::Changed { value, old } => {
                    self.announce_values(
                        None,
                        Event::Set,
                        effects,
                        effect,
                        [Some(value), Some(old)],
                    );
                }
                What::Removed { old } => {
                    self.announce_values(None, Event::Remove, effects, effect, [None, Some(old)])
                }
                What::Unlinked { old } => {
                    self.announce(None, Event::RelationRemove, effect.subject(), |_| {
                        Detail::Targets { old: Some(old), new: None }
                    });
                }
                _ => {}
            }
        }
    }

    /// Calls the observers that see the world as it is after the commit, entity by entity.
    pub(super) fn report_after(&mut self, effects: &Effects<H::Object>) {
        for of_entity in effects.list.chunk_by(|a, b| a.entity == b.entity) {
            if self.observers.any_structural() {
                for effect in of_entity {
                    self.report_structure(effect);
                }
            }
            for effect in of_entity {
                self.report_done(None, effects, effect);
            }
        }
    }

    /// Announces one effect that has been committed, to `only` or to all.
    #[inline]
    pub(super) fn report_done(
        &mut self,
        only: Option<ObserverId>,
        effects: &Effects<H::Object>,
        effect: &Effect,
    ) {
        match effect.what {
            What::Added { value } => {
                for event in [Event::Add, Event::Set, Event::Changed] {
                    self.announce_values(only, event, effects, effect, [Some(value), None]);
                }
            }
            What::Changed { value, old } => {
                self.announce_values(
                    only,
                    Event::Changed,
                    effects,
                    effect,
                    [Some(value), Some(old)],
                );
            }
            What::Linked { old, new } => {
                self.announce(only, Event::RelationSet, effect.subject(), |_| Detail::Targets {
                    old,
                    new: Some(new),
                });
            }
            What::EdgeChanged { target, value, is_new } => {
                let len = self.storage.value_kinds(effect.ty).len();
                let cells = |at: ValueAt| &effects.cells[at..at + len];
                self.announce(only, Event::Changed, effect.subject(), |_| Detail::EdgeValues {
                    target,
                    value: cells(value),
                    old: (!is_new).then(|| cells(value - len)),
                });
            }
            _ => {}
        }
    }

    #[inline]
    fn report_structure(&mut self, &Effect { entity, ty, what }: &Effect) {
        let mut report = |kind, target| {
            let notice = Notice {
                event: Event::Structural,
                entity,
                ty,
                detail: Detail::Structure { kind, target },
            };
            self.tell(&self.observers.structural(), &notice);
        };
        match what {
            What::Created => report(ChangeKind::EntityCreated, None),
            What::Destroyed => report(ChangeKind::EntityDestroyed, None),
            What::Added { .. } => report(ChangeKind::ComponentAdded, None),
            What::Removed { .. } => report(ChangeKind::ComponentRemoved, None),
            What::Unlinked { old } => report(ChangeKind::RelationUnlinked, Some(old)),
            What::Linked { old, new } => {
                if old.is_some() {
                    report(ChangeKind::RelationUnlinked, old);
                }
                report(ChangeKind::RelationLinked, Some(new))
            }
            What::Dying | What::Changed { .. } | What::EdgeChanged { .. } => {}
        }
    }

    /// The tick is published whatever happens here, so after Ctrl-C each listener, which may have
    /// been cut short or passed over, is called once more. A second Ctrl-C stops that call.
    pub(crate) fn report_tick(&mut self) {
        let ids: Vec<_> = self.observers.of_ticks.iter().copied().collect();
        let notice = &Notice::plain(Event::Ticked, Entity::NONE);
        self.tell(&ids, notice);
        if self.is_interrupted() {
            for id in ids {
                if let Some(observer) = self.observers.get(id) {
                    let callback = observer.callback.clone();
                    self.unlocked(move |host| host.call(&callback, notice, false));
                }
            }
        }
    }

    /// Announces an event at `origin`, and then along the relation `bubble` until it is stopped.
    pub(super) fn trigger(
        &mut self,
        origin: Entity,
        ty: TypeId,
        payload: &H::Object,
        bubble: Option<TypeId>,
    ) {
        let ancestors =
            bubble.map(|relation| self.storage.edges.of(relation).reach(End::Source, origin));
        for entity in ancestors.as_deref().unwrap_or(&[origin]) {
            let detail = |_| Detail::Payload { payload, origin };
            let is_stopped = self.announce(None, Event::Triggered, (*entity, ty), detail);
            if is_stopped {
                break;
            }
        }
    }
}
