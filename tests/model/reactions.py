"""Calls that are made both from outside and from callbacks, and the observers that make them."""

import dataclasses

from hypothesis import strategies as st

from ecsreact import (
    ChildOf,
    OnAdd,
    OnChanged,
    OnEnter,
    OnExit,
    OnRelationRemove,
    OnRelationSet,
    OnRemove,
    OnSet,
)

from .mirrors import MatchMirror
from .queries import QuerySpec
from .schema import (
    COMPONENTS,
    FIELDS,
    HIDING,
    RELATIONS,
    TAGS,
    TYPES,
    WITH_HANDLES,
    Poked,
    build,
    fields_of,
)
from .strategies import choices, pick, spread

CROWD = 24
"""Nothing is spawned in a world this large, so that calls keep meeting on the same entities."""


class PlannedError(Exception):
    """Raised by a callback on purpose."""


class PlannedInterrupt(KeyboardInterrupt):
    """Stands for Ctrl-C in a callback."""


def _instance(cls, salt):
    return build(cls, {field.name: pick(field.pool, salt) for field in fields_of(cls)})


def _topics():
    """Yield each `(event, query)` that a reactor may observe."""
    for event in (OnChanged, OnAdd, OnSet, OnRemove):
        for select in (COMPONENTS[:1], COMPONENTS[2:3], COMPONENTS[:2]):
            yield event, QuerySpec(select, including=HIDING)
    for event in (OnAdd, OnRemove):
        yield event, QuerySpec(having=TAGS[:1])
    for event in (OnRelationSet, OnRelationRemove, OnEnter, OnExit):
        for relation in RELATIONS:
            yield event, QuerySpec(related=((relation,),))
    for event in (OnEnter, OnExit, Poked):
        for cls in WITH_HANDLES:
            yield event, QuerySpec((cls,))


TOPICS = tuple(_topics())


@dataclasses.dataclass(frozen=True)
class Call:
    """A method of `Stage`, whom it is for, and a number from which it picks all the rest."""

    name: str
    whom: int | None
    """`None` is the event's own entity."""
    salt: int


@dataclasses.dataclass(eq=False)
class Reactor:
    """An observer that makes calls. It has a few turns a step, so that its reactions end."""

    stage: object
    calls: list
    turns: int = 0
    listening: bool = True
    observer: object = None

    def __call__(self, event):
        assert self.listening, "a closed or disabled observer ran"
        assert event.user_data is self
        self.turns += 1
        if self.turns <= 3:
            for call in self.calls:
                self.stage.make(call, event.entity)


class Stage:
    """A world with its reactors. Each call takes an entity and a salt."""

    def __init__(self, world, mirrors, subscriptions, maybe_touched):
        self.world, self.mirrors, self.subscriptions = world, mirrors, subscriptions
        self.maybe_touched = maybe_touched
        """Each `(entity, type)` given to `touch`, which may have been queued and dropped."""
        self.reactors = []
        self.raised = []
        self.newest = []
        """Ids from this step's spawns, which may be queued or already dead."""

    def start_step(self):
        self.raised, self.newest = [], []
        for reactor in self.reactors:
            reactor.turns = 0

    def make(self, call, own=None):
        known = [*self.newest, *self.world]
        if call.whom is None and own is not None:
            getattr(self, call.name)(own, call.salt)
        elif known:
            getattr(self, call.name)(pick(known, call.whom or 0), call.salt)
        else:
            self.spawn(None, call.salt)

    def open_reactor(self, topic, calls, existing=False, entity=None):
        event, spec = topic
        reactor = Reactor(self, calls)
        existing &= event in (OnAdd, OnSet, OnChanged, OnRelationSet, OnEnter)
        options = {"user_data": reactor, "existing": existing, "entity": entity}
        try:
            reactor.observer = self.world.observe(event, spec.build(self.world), reactor, **options)
        except BaseException:
            reactor.listening = False
            raise
        # One that is tied to an entity closes by itself, and could then not be enabled.
        if entity is None:
            self.reactors.append(reactor)

    def _other(self, salt):
        return pick([*self.newest, *self.world] or [None], salt // 5)

    def _several(self, entity, salt):
        return [entity, *spread(self.world, (salt, 1 + salt % 3, salt % 5))]

    def spawn(self, _, salt):
        if len(self.world) < CROWD:
            types = spread(TYPES, (salt, 3, salt % 4))
            self.newest.append(self.world.spawn(*(_instance(cls, salt) for cls in types)))

    def spawn_batch(self, _, salt):
        if len(self.world) < CROWD:
            parts = [_instance(cls, salt) for cls in (*WITH_HANDLES, TAGS[0])]
            self.newest += self.world.spawn_batch(1 + salt % 4, *parts).tolist()

    def clone(self, entity, salt):
        if len(self.world) < CROWD:
            self.newest.append(self.world.clone(entity, _instance(pick(TYPES, salt), salt)))

    def despawn(self, entity, _):
        self.world.despawn(entity)

    def despawn_batch(self, entity, salt):
        self.world.despawn_batch(self._several(entity, salt))

    def clear(self, _, salt):
        if salt % 4 == 3:
            self.world.clear()

    def add(self, entity, salt):
        self.world.add(entity, _instance(pick(TYPES, salt), salt // 10))

    def set(self, entity, salt):
        types = spread(TYPES, (salt, 1, 1 + salt % 3))
        self.world.set(entity, *(_instance(cls, salt // 10) for cls in types))

    def set_batch(self, entity, salt):
        self.world.set_batch(self._several(entity, salt), _instance(pick(TYPES, salt), salt // 10))

    def remove(self, entity, salt):
        self.world.remove(entity, *spread(TYPES, (salt, 1, 1 + salt % 3)))

    def remove_batch(self, entity, salt):
        self.world.remove_batch(self._several(entity, salt), pick(TYPES, salt))

    def assign(self, entity, salt):
        for cls in WITH_HANDLES:
            if (handle := self.world.try_get(entity, cls)) is not None:
                field = pick(FIELDS[cls], salt)
                setattr(handle, field.name, pick(field.pool, salt // 5))

    def touch(self, entity, salt):
        if self.world.has(entity, cls := pick(COMPONENTS, salt)):
            self.maybe_touched.add((entity, cls))
            self.world.touch(entity, cls)

    def write_a_block(self, _, salt):
        cls = pick(WITH_HANDLES, salt)
        field = pick(FIELDS[cls], salt // 4)
        with self.world.query(cls).columns() as (ids, columns):
            setattr(columns, field.name, field.to_array([pick(field.pool, salt // 7)] * len(ids)))

    def relate(self, entity, salt):
        self.world.relate(entity, pick(RELATIONS, salt), self._other(salt) or entity)

    def unrelate(self, entity, salt):
        self.world.unrelate(entity, pick(RELATIONS, salt))

    def trigger(self, entity, _):
        self.world.trigger(entity, Poked())

    def apply_a_buffer(self, entity, salt):
        with self.world.commands() as commands:
            child = commands.spawn(_instance(COMPONENTS[0], salt))
            commands.relate(child, ChildOf, entity)
            for turn in range(salt, salt + 2):
                commands.set(entity, _instance(pick(TYPES, salt), turn))
            for turn in (salt, salt + 5):
                commands.relate(entity, pick(RELATIONS, salt), self._other(turn) or child)
            commands.trigger(child, Poked())
            if salt % 2 or len(self.world) >= CROWD:
                commands.despawn(child)

    def tick(self, *_):
        self.world.tick()

    def drain(self, _, salt):
        pick(self.subscriptions, salt).drain()

    def open(self, entity, salt):
        if len(self.reactors) < 16:
            call = Call(pick(CHANGES, salt), None, salt)
            tied = entity if salt % 5 == 4 and entity in self.world else None
            self.open_reactor(pick(TOPICS, salt), [call], salt % 3 == 2, tied)

    def close(self, _, salt):
        if self.reactors:
            reactor = self.reactors.pop(salt % len(self.reactors))
            reactor.listening = False
            reactor.observer.close()

    def toggle(self, _, salt):
        if self.reactors:
            reactor = pick(self.reactors, salt)
            reactor.listening = not reactor.listening
            (reactor.observer.enable if reactor.listening else reactor.observer.disable)()

    def replace_a_mirror(self, _, salt):
        if matches := [each for each in self.mirrors if isinstance(each, MatchMirror)]:
            old = pick(matches, salt)
            old.close()
            self.mirrors[self.mirrors.index(old)] = MatchMirror(self.world, old.spec, False)

    def fail(self, *_):
        self.raised.append(PlannedError())
        raise self.raised[-1]

    def interrupt(self, *_):
        self.raised.append(PlannedInterrupt())
        raise self.raised[-1]


# A name that is repeated is drawn more often.
CHANGES = (
    *("assign", "set", "relate") * 3,
    *("despawn", "remove", "spawn", "spawn_batch", "clone", "add", "unrelate", "trigger", "touch"),
    *("set_batch", "remove_batch", "despawn_batch", "write_a_block", "apply_a_buffer", "clear"),
)
_WATCHING = ("open", "close", "toggle", "replace_a_mirror", "tick", "drain")
_RAISING = ("fail", "fail", "interrupt", "interrupt")


def _calls(names):
    return st.builds(Call, st.sampled_from(names), st.none() | choices, choices)


outer_calls = _calls((*CHANGES, *_WATCHING))
scripts = st.lists(_calls((*CHANGES, *_WATCHING, *_RAISING)), min_size=1, max_size=3)
topics = st.sampled_from(TOPICS)
