//! Which observers an event concerns.

mod members;
mod named;
mod observer;
mod route;
pub mod triggers;

pub use observer::{Event, Observer, ObserverId, ObserverIds};

use crate::storage::{Entity, Object, Place, Storage, TypeId};
use members::Members;
use named::NamedEntities;
use observer::WRITTEN;
use route::Route;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

/// The observers that have to do with one type.
#[derive(Default)]
struct OfType {
    /// How many care that an entity gains or loses the type.
    interested: usize,
    /// By event, and then the route of all who care about writes.
    routes: [Route; WRITTEN + 1],
}

type All<O> = FxHashMap<ObserverId, Observer<O>>;

/// All observers of a world, filed by what they are about.
pub struct Observers<O> {
    all: All<O>,
    last_id: ObserverId,
    /// A type that nobody observes has none.
    types: Vec<Option<Box<OfType>>>,
    /// How many care about every structural change, whatever its type.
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
        Self {
            all: All::default(),
            last_id: 0,
            types: Vec::new(),
            interested_in_all: 0,
            structural: BTreeSet::new(),
            of_ticks: BTreeSet::new(),
            pinned: BTreeSet::new(),
            following: Route::default(),
            members: Members::default(),
            named: NamedEntities::default(),
        }
    }
}

impl<O: Object> Observers<O> {
    #[inline]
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
        self.last_id += 1;
        let id = self.last_id;
        let focus = observer.focus();
        match observer.interests() {
            Some(types) => {
                for ty in types {
                    self.of_type(ty).interested += 1;
                }
            }
            None => self.interested_in_all += 1,
        }
        for (ty, route) in observer.routes() {
            self.of_type(ty).routes[route].insert(focus, id);
        }
        if observer.follows_members() {
            self.following.insert(focus, id);
            for entity in members {
                self.members.insert(*entity, id);
            }
        }
        self.named.add(storage, focus);
        if observer.event == Event::Structural {
            self.structural.insert(id);
        }
        if observer.event == Event::Ticked {
            self.of_ticks.insert(id);
        }
        if let Some(entity) = observer.entity {
            self.pinned.insert((entity, id));
        }
        self.all.insert(id, observer);
        id
    }

    pub fn close(&mut self, id: ObserverId) {
        let Some(observer) = self.all.remove(&id) else { return };
        let focus = observer.focus();
        for (ty, route) in observer.routes() {
            self.of_type(ty).routes[route].remove(focus, id);
        }
        let interests = observer.interests();
        match &interests {
            Some(types) => {
                for ty in types {
                    self.of_type(*ty).interested -= 1;
                }
            }
            None => self.interested_in_all -= 1,
        }
        for ty in interests.iter().flatten() {
            self.types[ty.index()].take_if(|of_type| of_type.interested == 0);
        }
        if observer.follows_members() {
            self.following.remove(focus, id);
            self.members.forget(id);
        }
        self.named.remove(focus);
        self.structural.remove(&id);
        self.of_ticks.remove(&id);
        if let Some(entity) = observer.entity {
            self.pinned.remove(&(entity, id));
        }
    }

    /// Closes the observers that were about this entity alone.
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
            .and_then(|of_storage| of_storage.stores.get(place.store as usize));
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

    /// What judging enter and exit for this many entities allocates.
    #[inline]
    pub fn growth_bytes(&self, entities: usize) -> usize {
        if self.any_follow_members() { self.members.growth_bytes(entities) } else { 0 }
    }

    /// Called when the tables have been numbered anew.
    pub fn forget_tables(&mut self) {
        let routes = self.types.iter_mut().flatten().flat_map(|of_type| &mut of_type.routes);
        for route in routes {
            route.forget_tables();
        }
        self.following.forget_tables();
    }

    pub fn objects(&self) -> impl Iterator<Item = &O> {
        self.all
            .values()
            .flat_map(|observer| observer.query.objects().into_iter().chain([&observer.callback]))
    }
}
