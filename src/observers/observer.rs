//! One observer, and the events that it can be for.

use super::route::Focus;
use crate::query::{ABSTRACT, DISABLED, Query};
use crate::storage::{Entity, Object, Storage, TypeId, Types};
use smallvec::SmallVec;

/// Ascending in the order of registration.
pub type ObserverId = u64;
pub type ObserverIds = SmallVec<[ObserverId; 4]>;

/// The events before `Enter` are about one type, and are routed by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Add,
    Set,
    Changed,
    Remove,
    RelationSet,
    RelationRemove,
    Triggered,
    Enter,
    Exit,
    Structural,
    /// A tick has been published. Only the library listens.
    Ticked,
}

/// Beside a route for each event, a type has one for all who care when its value is written.
pub(super) const WRITTEN: usize = Event::Enter as usize;

/// A callback, and the events that it is for.
pub struct Observer<O> {
    pub event: Event,
    pub query: Query<O>,
    /// The types that fire it.
    pub triggers: Types,
    /// The only entity that it is about, if it has one. It closes when that dies.
    pub entity: Option<Entity>,
    pub is_enabled: bool,
    pub callback: O,
}

impl<O: Object> Observer<O> {
    /// Whether it needs to know which entities match its query.
    pub fn follows_members(&self) -> bool {
        matches!(self.event, Event::Enter | Event::Exit)
    }

    pub(super) fn focus(&self) -> Focus {
        match (self.entity, self.query.targets.first()) {
            (Some(entity), _) => Focus::Entity(entity),
            (_, Some((ty, target))) => Focus::Target(*ty, *target),
            _ => Focus::Tables,
        }
    }

    /// The types whose routes list it, each with the route's number.
    pub(super) fn routes(&self) -> Vec<(TypeId, usize)> {
        let of_triggers = |route| self.triggers.iter().map(move |ty| (*ty, route));
        match self.event {
            Event::Structural | Event::Ticked => Vec::new(),
            Event::Enter | Event::Exit => {
                self.query.tested_types().iter().map(|ty| (*ty, WRITTEN)).collect()
            }
            Event::Set | Event::Changed => {
                of_triggers(self.event as usize).chain(of_triggers(WRITTEN)).collect()
            }
            event => of_triggers(event as usize).collect(),
        }
    }

    /// The types whose coming and going concerns it, or `None` for every structural change.
    pub(super) fn interests(&self) -> Option<Types> {
        match self.event {
            Event::Structural => None,
            Event::Enter | Event::Exit if self.query.filter.requires_nothing() => None,
            Event::Enter | Event::Exit => {
                Some(self.query.filter.types().chain([DISABLED, ABSTRACT]).collect())
            }
            _ => Some(self.triggers.clone()),
        }
    }

    /// [`Self::covers`], for a candidate. One filed by table is known to pass its filter.
    #[inline]
    pub fn still_covers(&self, storage: &Storage<O>, entity: Entity) -> bool {
        self.entity.is_none() && self.query.takes_whole_tables() || self.covers(storage, entity)
    }

    /// Whether its query names `target` for the relation `ty`, or names no target for it.
    pub fn allows_target(&self, ty: TypeId, target: Entity) -> bool {
        let targets = &self.query.targets;
        targets.contains(&(ty, target)) || targets.iter().all(|(relation, _)| *relation != ty)
    }

    /// Whether it is about `entity`, as that is now.
    #[inline]
    pub fn covers(&self, storage: &Storage<O>, entity: Entity) -> bool {
        self.entity.is_none_or(|only| only == entity) && self.query.matches(storage, entity)
    }
}
