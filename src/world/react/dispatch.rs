//! Calls the observers of an operation's effects, in the order that the manual gives.

use crate::observers::{Event, Observer, ObserverId};
use crate::storage::{Cell, End, Entity, Object, Place, Row, TypeId, same_row};
use crate::tracking::ChangeKind;
use crate::world::react::effects::{Effect, Effects, ValueAt, WHOLE, What};
use crate::world::react::run::Run;
use crate::world::{Host, Refusal};

/// What a callback is told.
pub struct Notice<'a, O> {
    pub event: Event,
    pub entity: Entity,
    pub ty: TypeId,
    pub detail: Detail<'a, O>,
}

pub enum Detail<'a, O> {
    Nothing,
    Values {
        value: Option<&'a [Cell<O>]>,
        old: Option<&'a [Cell<O>]>,
    },
    Targets {
        old: Option<Entity>,
        new: Option<Entity>,
    },
    Payload {
        payload: &'a O,
        origin: Entity,
    },
    /// The addition and removal of a tag are given as those of a component.
    Structure {
        kind: ChangeKind,
        target: Option<Entity>,
    },
}

impl<O: Object> Notice<'_, O> {
    /// Whether a relation's event is about an edge that the observer's query names.
    #[inline]
    fn suits(&self, observer: &Observer<O>) -> bool {
        !matches!(self.detail, Detail::Targets { .. })
            || observer.query.targets.is_empty()
            || self.has_named_target(observer)
    }

    // Inlined, rustc 1.95 can read `new.or(old)` before it tests the variant, from a wild address.
    #[inline(never)]
    fn has_named_target(&self, observer: &Observer<O>) -> bool {
        let Detail::Targets { old, new } = self.detail else { return true };
        let mut named = observer.query.targets.iter().filter(|(ty, _)| *ty == self.ty).peekable();
        named.peek().is_none() || named.any(|(_, target)| Some(*target) == new.or(old))
    }
}

impl<H: Host> Run<'_, H> {
    /// Calls those of `ids` that are still listening. Says whether one stopped the event.
    #[inline]
    fn tell(&mut self, ids: &[ObserverId], notice: &Notice<'_, H::Object>) -> bool {
        let mut is_stopped = false;
        for id in ids {
            let Some(observer) = self.observers.get(*id).filter(|observer| observer.is_enabled)
            else {
                continue;
            };
            let is_decided = matches!(
                notice.event,
                Event::Enter | Event::Exit | Event::Structural | Event::Ticked
            );
            if !self.is_interrupted()
                && (is_decided
                    || notice.suits(observer)
                        && observer.still_covers(&self.storage, notice.entity))
            {
                let callback = observer.callback.clone();
                is_stopped |= self.unlocked(move |host| host.call(&callback, notice)) == Some(true);
            }
        }
        is_stopped
    }

    /// Announces an event about a type, to `only` or to all.
    #[inline(always)]
    fn announce<'a>(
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
        !ids.is_empty() && {
            let detail = detail(self.storage.kinds(ty).len());
            self.tell(&ids, &Notice { event, entity, ty, detail })
        }
    }

    #[inline(always)]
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

    /// A write to one existing component, which is most of what observers hear. It is what
    /// `preview`, `before`, `commit` and `after` come to for that, without their lists.
    #[inline(always)]
    pub(crate) fn rewrite<'a>(
        &mut self,
        entity: Entity,
        place: Place,
        new: impl Fn(usize) -> Option<&'a Cell<H::Object>>,
    ) where
        H::Object: 'a,
    {
        let (mut old, mut value) = (Row::new(), Row::new());
        for (field, column) in self.storage.columns(place).iter().enumerate() {
            let stored = column.get(place.row as usize);
            value.push(new(field).unwrap_or(&stored).clone());
            old.push(stored);
        }
        let (old, value) = (&old[..], &value[..]);
        if same_row(old, value) {
            return;
        }
        let first = self.call_state.running.begin();
        self.call_state.running.concerns.push((entity, place.ty));
        let detail = |_| Detail::Values { value: Some(value), old: Some(old) };
        self.announce(None, Event::Set, (entity, place.ty), detail);
        value.iter().enumerate().for_each(|(field, cell)| self.write(place, field, cell));
        self.announce(None, Event::Changed, (entity, place.ty), detail);
        self.judge_from(first);
        self.call_state.running.end();
    }

    pub(crate) fn before(&mut self, effects: &Effects<H::Object>) {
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

    pub(crate) fn after(&mut self, effects: &Effects<H::Object>) {
        for of_entity in effects.list.chunk_by(|a, b| a.entity == b.entity) {
            if self.observers.any_structural() {
                of_entity.iter().for_each(|effect| self.report_structure(effect));
            }
            of_entity.iter().for_each(|effect| self.report(None, effects, effect));
        }
    }

    #[inline]
    fn report(&mut self, only: Option<ObserverId>, effects: &Effects<H::Object>, effect: &Effect) {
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
            self.tell(&self.observers.structural(), &notice)
        };
        match what {
            What::Created => report(ChangeKind::EntityCreated, None),
            What::Destroyed => report(ChangeKind::EntityDestroyed, None),
            What::Added { .. } => report(ChangeKind::ComponentAdded, None),
            What::Removed { .. } => report(ChangeKind::ComponentRemoved, None),
            What::Unlinked { old } => report(ChangeKind::RelationUnlinked, Some(old)),
            What::Linked { old, new } => {
                old.inspect(|old| _ = report(ChangeKind::RelationUnlinked, Some(*old)));
                report(ChangeKind::RelationLinked, Some(new))
            }
            What::Dying | What::Changed { .. } => false,
        };
    }

    /// The tick is published whatever happens here, so after Ctrl-C each listener, which may have
    /// been cut short or passed over, is called once more. A second Ctrl-C stops that call.
    pub(crate) fn report_tick(&mut self) {
        let ids: Vec<_> = self.observers.of_ticks.iter().copied().collect();
        let notice = &Notice {
            event: Event::Ticked,
            entity: Entity::NONE,
            ty: WHOLE,
            detail: Detail::Nothing,
        };
        self.tell(&ids, notice);
        if self.is_interrupted() {
            for id in ids {
                if let Some(observer) = self.observers.get(id) {
                    let callback = observer.callback.clone();
                    self.unlocked(move |host| host.call(&callback, notice));
                }
            }
        }
    }

    fn judge(&mut self, entity: Entity, is_dying: bool) {
        let data = &mut **self;
        if data.observers.any_follow_members() {
            let [left, joined] = data.observers.judge(&data.storage, entity, is_dying);
            for (ids, event) in [(left, Event::Exit), (joined, Event::Enter)] {
                self.tell(&ids, &Notice { event, entity, ty: WHOLE, detail: Detail::Nothing });
            }
        }
    }

    /// Judges enter and exit for the entities of the innermost operation's concerns.
    #[inline]
    pub(crate) fn judge_from(&mut self, first: usize) {
        if !self.observers.any_follow_members() {
            return;
        }
        let concerns = self.call_state.running.concerns[first..].iter();
        let mut entities: Vec<Entity> = concerns.map(|(entity, _)| *entity).collect();
        while !entities.is_empty() {
            entities.dedup();
            for entity in entities {
                if !self.call_state.running.leave_to_outer_operation(entity) {
                    self.judge(entity, false);
                }
            }
            entities = self.call_state.running.take_left_by_inner_operations();
        }
    }

    pub(crate) fn trigger(
        &mut self,
        origin: Entity,
        ty: TypeId,
        payload: &H::Object,
        bubble: Option<TypeId>,
    ) {
        let ancestors =
            bubble.map(|relation| self.storage.edges.of(relation).reach(End::Source, origin));
        for entity in ancestors.as_deref().unwrap_or(&[origin]) {
            if self.announce(None, Event::Triggered, (*entity, ty), |_| Detail::Payload {
                payload,
                origin,
            }) {
                break;
            }
        }
    }

    /// Tells a new observer of `entities` as though they had just come to be as they are.
    fn catch_up(&mut self, id: ObserverId, entities: &[Entity]) {
        let Some(observer) = self.observers.get(id) else { return };
        let (event, triggers) = (observer.event, observer.triggers.clone());
        let plan = |data: &crate::world::Data<H::Object>, effects: &mut Effects<H::Object>| {
            for entity in entities.iter().copied() {
                if event == Event::Enter {
                    effects.push(entity, crate::world::react::running::ITSELF, What::Created);
                }
                for ty in triggers.iter().copied() {
                    if event == Event::RelationSet {
                        let targets = data.storage.edges.of(ty).others(End::Source, entity);
                        targets.for_each(|new| {
                            effects.push(entity, ty, What::Linked { old: None, new })
                        });
                    } else if let Some(place) = data.storage.place(entity, ty) {
                        let value = effects.copy(data, place);
                        effects.push(entity, ty, What::Added { value });
                    }
                }
            }
        };
        self.with_effects(plan, |run, effects| {
            // What it has yet to hear of must stay as it is until then.
            run.call_state
                .running
                .concerns
                .extend(effects.list.iter().map(|effect| (effect.entity, effect.ty)));
            for effect @ &Effect { entity, .. } in &effects.list {
                match effect.what {
                    What::Created => {
                        _ = run.tell(
                            &[id],
                            &Notice { event, entity, ty: WHOLE, detail: Detail::Nothing },
                        )
                    }
                    _ => run.report(Some(id), effects, effect),
                }
            }
        });
    }
}

/// Registers an observer. With `existing`, it first hears of what is already there.
pub fn observe<H: Host>(
    host: &H,
    observer: Observer<H::Object>,
    existing: bool,
) -> Result<ObserverId, H::Error> {
    let mut data = host.lock()?;
    if let Some(entity) = observer.entity {
        // A callback may observe an entity whose spawn it has just queued.
        match data.locate(entity) {
            Ok(_) | Err(Refusal::Queued(_)) => {}
            Err(refusal) => return Err(host.refuse(&data, refusal)),
        }
    }
    let mut matching = Vec::new();
    if existing || observer.follows_members() {
        match observer.entity {
            Some(entity) => {
                matching.extend(observer.covers(&data.storage, entity).then_some(entity))
            }
            None => {
                let rows = data.find(&observer.query);
                let asked = data.ask_to_observe(rows.count(), existing);
                asked.map_err(|shortage| host.refuse(&data, shortage.into()))?;
                matching.extend_from_slice(&rows.ids(&data.storage));
            }
        }
        if data.gate.is_claimed() {
            matching.retain(|entity| !data.call_state.running.is_dying(*entity));
        }
    }
    let id = data.register(observer, &matching);
    if !existing {
        return Ok(id);
    }
    let mut run = Run::begin(host, data);
    if run.is_outermost() {
        run.allow(matching.len());
    }
    run.catch_up(id, &matching);
    run.finish().map(|()| id).inspect_err(|_| host.lock_past_gate().observers.close(id))
}
