//! Which observers an event concerns.

mod members;
mod named;
mod route;
pub mod triggers;

use crate::query::{ABSTRACT, DISABLED, Query};
use crate::storage::{Entity, Object, Place, Storage, TypeId, Types};
use members::Members;
use named::NamedEntities;
use route::{Route, Scope};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::BTreeSet;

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
const WRITTEN: usize = Event::Enter as usize;

pub struct Observer<O> {
    pub event: Event,
    pub query: Query<O>,
    /// The types that fire it.
    pub triggers: Types,
    pub entity: Option<Entity>,
    pub is_enabled: bool,
    pub callback: O,
}

impl<O: Object> Observer<O> {
    pub fn follows_members(&self) -> bool {
        matches!(self.event, Event::Enter | Event::Exit)
    }

    fn scope(&self) -> Scope {
        match (self.entity, self.query.targets.first()) {
            (Some(entity), _) => Scope::Entity(entity),
            (_, Some((ty, target))) => Scope::Target(*ty, *target),
            _ => Scope::Tables,
        }
    }

    /// The types whose routes list it, each with the route's number.
    fn routes(&self) -> Vec<(TypeId, usize)> {
        let own = |route| self.triggers.iter().map(move |ty| (*ty, route));
        match self.event {
            Event::Structural | Event::Ticked => Vec::new(),
            Event::Enter | Event::Exit => {
                self.query.tested_types().iter().map(|ty| (*ty, WRITTEN)).collect()
            }
            Event::Set | Event::Changed => own(self.event as usize).chain(own(WRITTEN)).collect(),
            event => own(event as usize).collect(),
        }
    }

    /// The types whose coming and going concerns it, or `None` for every structural change.
    fn interests(&self) -> Option<Types> {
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
    #[inline(always)]
    pub fn still_covers(&self, storage: &Storage<O>, entity: Entity) -> bool {
        self.entity.is_none() && self.query.takes_whole_tables() || self.covers(storage, entity)
    }

    /// Whether it is about `entity`, as that is now.
    #[inline]
    pub fn covers(&self, storage: &Storage<O>, entity: Entity) -> bool {
        self.entity.is_none_or(|own| own == entity) && self.query.matches(storage, entity)
    }
}

#[derive(Default)]
struct OfType {
    interested: usize,
    routes: [Route; WRITTEN + 1],
}

type All<O> = FxHashMap<ObserverId, Observer<O>>;

pub struct Observers<O> {
    all: All<O>,
    registered: ObserverId,
    /// A type that nobody observes has none.
    types: Vec<Option<Box<OfType>>>,
    interested_in_all: usize,
    structural: BTreeSet<ObserverId>,
    pub of_ticks: BTreeSet<ObserverId>,
    /// Those that close when an entity dies.
    pinned: BTreeSet<(Entity, ObserverId)>,
    /// Those of enter and exit.
    following: Route,
    members: Members,
    pub named: NamedEntities,
}

impl<O> Default for Observers<O> {
    fn default() -> Self {
        let (all, types, structural, of_ticks, pinned, following, members, named) =
            Default::default();
        Self {
            all,
            registered: 0,
            types,
            interested_in_all: 0,
            structural,
            of_ticks,
            pinned,
            following,
            members,
            named,
        }
    }
}

impl<O: Object> Observers<O> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    #[inline]
    pub fn get(&self, id: ObserverId) -> Option<&Observer<O>> {
        self.all.get(&id)
    }

    /// Says whether the observer is still open.
    pub fn set_enabled(&mut self, id: ObserverId, is_enabled: bool) -> bool {
        self.all.get_mut(&id).map(|observer| observer.is_enabled = is_enabled).is_some()
    }

    fn of_type(&mut self, ty: TypeId) -> &mut OfType {
        if self.types.len() <= ty.index() {
            self.types.resize_with(ty.index() + 1, || None);
        }
        self.types[ty.index()].get_or_insert_default()
    }

    /// `members` are the entities that an observer of enter or exit starts with.
    pub fn register(
        &mut self,
        storage: &Storage<O>,
        observer: Observer<O>,
        members: &[Entity],
    ) -> ObserverId {
        self.registered += 1;
        let (id, scope) = (self.registered, observer.scope());
        match observer.interests() {
            Some(types) => types.iter().for_each(|ty| self.of_type(*ty).interested += 1),
            None => self.interested_in_all += 1,
        }
        for (ty, route) in observer.routes() {
            self.of_type(ty).routes[route].insert(scope, id);
        }
        if observer.follows_members() {
            self.following.insert(scope, id);
            members.iter().for_each(|entity| self.members.insert(*entity, id));
        }
        self.named.add(storage, scope);
        self.structural.extend((observer.event == Event::Structural).then_some(id));
        self.of_ticks.extend((observer.event == Event::Ticked).then_some(id));
        self.pinned.extend(observer.entity.map(|entity| (entity, id)));
        self.all.insert(id, observer);
        id
    }

    pub fn close(&mut self, id: ObserverId) {
        let Some(observer) = self.all.remove(&id) else { return };
        let (scope, routes, interests) =
            (observer.scope(), observer.routes(), observer.interests());
        routes.iter().for_each(|(ty, route)| self.of_type(*ty).routes[*route].remove(scope, id));
        match &interests {
            Some(types) => types.iter().for_each(|ty| self.of_type(*ty).interested -= 1),
            None => self.interested_in_all -= 1,
        }
        for ty in interests.iter().flatten() {
            self.types[ty.index()].take_if(|of_type| of_type.interested == 0);
        }
        if observer.follows_members() {
            self.following.remove(scope, id);
            self.members.forget(id);
        }
        self.named.remove(scope);
        self.structural.remove(&id);
        self.of_ticks.remove(&id);
        self.pinned.remove(&(observer.entity.unwrap_or(Entity::NONE), id));
    }

    #[inline]
    pub fn entity_died(&mut self, entity: Entity) {
        while let Some((_, id)) = self.pinned.range((entity, 0)..=(entity, ObserverId::MAX)).next()
        {
            self.close(*id);
        }
    }

    /// Whether anyone may care that an entity gains or loses one of `types`.
    #[inline]
    pub fn care_about(&self, mut types: impl Iterator<Item = TypeId>) -> bool {
        self.interested_in_all > 0
            || types.any(|ty| self.types.get(ty.index()).is_some_and(Option::is_some))
    }

    /// Whether anyone may care about a write to any entity's `ty`.
    #[inline]
    pub fn care_about_writes(&self, ty: TypeId) -> bool {
        matches!(self.types.get(ty.index()), Some(Some(of_type)) if !of_type.routes[WRITTEN].is_empty())
    }

    /// Whether it is plain at a glance that nobody cares about a write here. It cannot panic.
    #[inline(always)]
    pub fn ignore_write(&self, storage: &Storage<O>, entity: Entity, place: Place) -> bool {
        let Some(Some(of_type)) = self.types.get(place.ty.index()) else { return true };
        let store = storage
            .types
            .get(place.ty.index())
            .and_then(|own| own.stores.get(place.store as usize));
        store.is_some_and(|store| of_type.routes[WRITTEN].is_known_to_skip(store.table))
            && !self.named.may_include(entity)
    }

    /// Whether anyone may care about a write to this entity's `ty`.
    #[inline(always)]
    pub fn hear_write(&mut self, storage: &Storage<O>, entity: Entity, ty: TypeId) -> bool {
        match self.types.get_mut(ty.index()) {
            Some(Some(of_type)) => of_type.routes[WRITTEN].has_any(&self.all, storage, entity),
            _ => false,
        }
    }

    /// Those that may hear an event about a type, in the order registered.
    #[inline(always)]
    pub fn candidates(
        &mut self,
        storage: &Storage<O>,
        event: Event,
        ty: TypeId,
        entity: Entity,
    ) -> ObserverIds {
        let mut ids = ObserverIds::new();
        if let Some(Some(of_type)) = self.types.get_mut(ty.index())
            && !of_type.routes[event as usize].is_empty()
        {
            of_type.routes[event as usize].collect(&self.all, storage, entity, &mut ids);
        }
        ids
    }

    #[inline]
    pub fn any_structural(&self) -> bool {
        !self.structural.is_empty()
    }

    pub fn structural(&self) -> ObserverIds {
        self.structural.iter().copied().collect()
    }

    #[inline]
    pub fn any_follow_members(&self) -> bool {
        !self.following.is_empty()
    }

    /// Brings the entity's memberships up to date. Returns the observers of exit that it has left,
    /// and the observers of enter that it has joined.
    pub fn judge(
        &mut self,
        storage: &Storage<O>,
        entity: Entity,
        is_dying: bool,
    ) -> [ObserverIds; 2] {
        let mut now = ObserverIds::new();
        if !is_dying {
            self.following.collect(&self.all, storage, entity, &mut now);
            now.retain(|id| self.all[id].covers(storage, entity));
        }
        let [mut left, mut joined] = self.members.replace(entity, now);
        left.retain(|id| self.all[id].event == Event::Exit);
        joined.retain(|id| self.all[id].event == Event::Enter);
        [left, joined]
    }

    /// Called when the tables have been numbered anew.
    /// What judging enter and exit for this many entities allocates.
    #[inline]
    pub fn growth_bytes(&self, entities: usize) -> usize {
        if self.any_follow_members() { self.members.growth_bytes(entities) } else { 0 }
    }

    pub fn forget_tables(&mut self) {
        let routes = self.types.iter_mut().flatten().flat_map(|of_type| &mut of_type.routes);
        routes.chain([&mut self.following]).for_each(Route::forget_tables);
    }

    pub fn objects(&self) -> impl Iterator<Item = &O> {
        self.all
            .values()
            .flat_map(|observer| observer.query.objects().into_iter().chain([&observer.callback]))
    }
}
