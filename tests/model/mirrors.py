"""Copies of a world that are kept from its reports alone, and refuse a report that does not fit."""

import contextlib

from ecsreact import (
    ChangeKind,
    OnAdd,
    OnChanged,
    OnEnter,
    OnExit,
    OnRelationRemove,
    OnRelationSet,
    OnRemove,
    OnSet,
)

from .schema import EXCLUSIVE, FIELDS, FOLLOWED, HIDING, RELATIONS, Alive, fields_of, read

_ADDITIONS = {
    ChangeKind.COMPONENT_ADDED,
    ChangeKind.TAG_ADDED,
    ChangeKind.RELATION_LINKED,
    ChangeKind.ENTITY_CREATED,
}


def subject_of(change):
    return change.entity if change.related is None else (change.entity, change.related)


class SubscriptionMirror:
    """One type as `{entity or edge: keys of the fields followed}`, kept from drains."""

    def __init__(self, world, cls, options):
        self.world, self.cls, self.coalesce = world, cls, options.get("coalesce")
        names = [field.name for field in fields_of(cls)]
        self.followed = [names.index(name) for name in options.get("fields", names)]
        self.mirror = {}
        if cls is Alive:
            self.subscription = world.subscribe_entity_lifecycle(**options)
        elif cls in RELATIONS:
            self.subscription = world.subscribe_relation(cls, **options)
        elif cls in FIELDS or self.coalesce:
            self.subscription = world.subscribe(cls, **options)
        else:
            self.subscription = world.subscribe_tag(cls, **options)

    def drain(self):
        changes = self.subscription.drain()
        for change in changes:
            self._apply(change)
        return changes

    def _narrow(self, value):
        return None if value is None else tuple(value[at] for at in self.followed)

    def _apply(self, change):
        subject = subject_of(change)
        if self.cls is not Alive:
            assert change.type is self.world.type_of(change.type_index) is self.cls
        if change.kind in _ADDITIONS:
            assert subject not in self.mirror
            if self.cls in EXCLUSIVE and not self.coalesce:
                assert change.entity not in dict(self.mirror.keys()), "a link before its unlink"
        else:
            assert self.mirror.pop(subject) == self._narrow(read(self.cls, change.old) or ())
        if change.kind in _ADDITIONS or change.kind is ChangeKind.VALUE_CHANGED:
            self.mirror[subject] = self._narrow(read(self.cls, change.value) or ())


class ObserverMirror:
    """A mirror kept by callbacks. `truth(model)` is what it must hold between operations."""

    def __init__(self, world):
        self.world, self.mirror = world, {}
        self.observers = contextlib.ExitStack()

    def observe(self, event, query, callback, existing=False):
        self.observers.enter_context(self.world.observe(event, query, callback, existing=existing))

    def check(self, model):
        assert self.mirror == self.truth(model)

    def catch_up(self, model):
        """Start again from the truth, after events were rightly missed."""
        self.mirror = self.truth(model)

    def close(self):
        self.observers.close()


class TypeMirror(ObserverMirror):
    """One component, tag or relation, on hidden entities too."""

    def __init__(self, world, cls):
        super().__init__(world)
        self.cls = cls
        everything = world.query(*[cls] * (cls in FIELDS)).including(*HIDING)
        if cls in RELATIONS:
            self.observe(OnRelationSet, everything.related(cls), self._linked, existing=True)
            self.observe(OnRelationRemove, everything.related(cls), self._unlinking)
            return
        self.observe(OnAdd, everything.having(cls), self._added, existing=True)
        self.observe(OnRemove, everything.having(cls), self._removing)
        if cls in FIELDS:
            self.observe(OnSet, everything, self._setting)
            self.observe(OnChanged, everything, self._changed)

    def truth(self, model):
        return model.keyed(self.cls)

    def _added(self, event):
        assert event.type is self.cls
        assert event.entity not in self.mirror
        assert self.world.has(event.entity, self.cls)
        self.mirror[event.entity] = read(self.cls, event.value) or ()

    def _setting(self, event):
        known = event.value if event.old is None else event.old
        assert self.mirror[event.entity] == read(self.cls, known)

    def _changed(self, event):
        self._setting(event)
        self.mirror[event.entity] = read(self.cls, event.value)

    def _removing(self, event):
        assert self.world.has(event.entity, self.cls)
        assert self.mirror.pop(event.entity) == (read(self.cls, event.old) or ())

    def _linked(self, event):
        assert event.relation is self.cls
        assert event.new_target in self.world.targets(event.entity, self.cls)
        assert (event.entity, event.new_target) not in self.mirror
        if event.old_target is not None:
            del self.mirror[event.entity, event.old_target]
        self.mirror[event.entity, event.new_target] = ()

    def _unlinking(self, event):
        assert event.old_target in self.world.targets(event.entity, self.cls)
        del self.mirror[event.entity, event.old_target]


class StructureMirror(ObserverMirror):
    """Which entities, components, tags and edges exist, as a set of `(subject, type)`."""

    def __init__(self, world, model):
        super().__init__(world)
        self.catch_up(model)
        self.observers.enter_context(world.observe_structural_changes(self))

    def truth(self, model):
        return {(subject, cls) for cls in FOLLOWED for subject in model.column(cls)}

    def on_entity_created(self, entity):
        self._add(entity, Alive)

    def on_entity_destroyed(self, entity):
        self.mirror.remove((entity, Alive))

    def on_component_added(self, entity, type_index):
        self._add(entity, self.world.type_of(type_index))

    def on_component_removed(self, entity, type_index):
        self.mirror.remove((entity, self.world.type_of(type_index)))

    on_tag_added, on_tag_removed = on_component_added, on_component_removed

    def on_relation_linked(self, entity, type_index, target):
        self.on_component_added((entity, target), type_index)

    def on_relation_unlinked(self, entity, type_index, target):
        self.on_component_removed((entity, target), type_index)

    def _add(self, subject, cls):
        assert (subject, cls) not in self.mirror
        self.mirror.add((subject, cls))


class MatchMirror(ObserverMirror):
    """The entities that entered a query and have not left it."""

    def __init__(self, world, spec, existing=True):
        super().__init__(world)
        self.spec, self.query, self.mirror = spec, spec.build(world), set()
        # Without `existing`, an entity's first event may be an exit, until `catch_up`.
        self.knows_all, self.exited = existing, set()
        self.observe(OnEnter, self.query, self._entered, existing)
        self.observe(OnExit, self.query, self._exited)

    def truth(self, model):
        return self.spec.matching(model)

    def check(self, model):
        if not self.knows_all:
            assert self.mirror <= self.truth(model)
            assert self.truth(model).isdisjoint(self.exited - self.mirror)
            self.catch_up(model)
        super().check(model)
        assert self.mirror == set(self.query.entities().tolist())

    def catch_up(self, model):
        super().catch_up(model)
        self.knows_all = True

    def _entered(self, event):
        assert event.entity not in self.mirror, "two enters in a row"
        self.mirror.add(event.entity)

    def _exited(self, event):
        if self.knows_all or event.entity in self.exited:
            assert event.entity in self.mirror, "an exit without an enter"
        self.mirror.discard(event.entity)
        self.exited.add(event.entity)
