//! Registers an observer, and tells it of what is already there.

use crate::observers::{Event, Observer, ObserverId};
use crate::storage::{Column, End, Entity, Link, Object, TypeId};
use crate::world::op::{Effect, Effects, ITSELF, What};
use crate::world::react::turn::Turn;
use crate::world::{Data, Host, Notice, Refusal};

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
                if observer.covers(&data.storage, entity) {
                    matching.push(entity);
                }
            }
            None => {
                let rows = data.find(&observer.query);
                let asked = data.ask_to_observe(rows.count(), existing);
                asked.map_err(|shortage| host.refuse(&data, shortage.into()))?;
                matching.extend_from_slice(&rows.ids(&data.storage));
            }
        }
        if data.gate.is_claimed() {
            matching.retain(|entity| !data.callback_state.operations.is_dying(*entity));
        }
    }
    let id = data.register(observer, &matching);
    if !existing {
        return Ok(id);
    }
    let mut turn = Turn::begin(host, data);
    if turn.is_outermost() {
        turn.allow(matching.len());
    }
    turn.catch_up(id, &matching);
    turn.finish().map(|()| id).inspect_err(|_| host.lock_past_gate().observers.close(id))
}

impl<H: Host> Turn<'_, H> {
    /// Tells a new observer of `entities` as though they had just come to be as they are.
    fn catch_up(&mut self, id: ObserverId, entities: &[Entity]) {
        let Some(observer) = self.observers.get(id) else { return };
        let event = observer.event;
        let triggers = observer.triggers.clone();
        let plan = |data: &Data<H::Object>, effects: &mut Effects<H::Object>| {
            for entity in entities {
                data.plan_as_new(*entity, event, &triggers, effects);
            }
        };
        self.as_one_operation(plan, |turn, effects| {
            // What it has yet to hear of must stay as it is until then.
            turn.callback_state
                .operations
                .concerns
                .extend(effects.list.iter().map(Effect::subject));
            for effect in &effects.list {
                if effect.what == What::Created {
                    turn.tell(&[id], &Notice::plain(event, effect.entity));
                } else {
                    turn.report_done(Some(id), effects, effect);
                }
            }
        });
    }
}

impl<O: Object> Data<O> {
    /// Lists the effects that an observer of `event` would have heard as `entity` came to be.
    fn plan_as_new(
        &self,
        entity: Entity,
        event: Event,
        triggers: &[TypeId],
        effects: &mut Effects<O>,
    ) {
        if event == Event::Enter {
            effects.push(entity, ITSELF, What::Created);
        }
        for &ty in triggers {
            if event == Event::RelationSet {
                for new in self.storage.edges.of(ty).others(End::Source, entity) {
                    effects.push(entity, ty, What::Linked { old: None, new });
                }
            } else if self.storage.edges.is_relation(ty) {
                for target in self.storage.edges.of(ty).others(End::Source, entity) {
                    if let Some((columns, at)) = self.storage.edge_value(ty, [entity, target]) {
                        let link = Link { ty, source: entity, target };
                        effects.change_edge(link, None, &Column::row(columns, at));
                    }
                }
            } else if let Some(place) = self.storage.place(entity, ty) {
                let value = effects.copy(&self.storage, place);
                effects.push(entity, ty, What::Added { value });
            }
        }
    }
}
