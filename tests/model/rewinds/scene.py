"""A world with watchers of every sort. A move follows from its seed and from the world's state."""

import contextlib
import dataclasses
import random

from ecsreact import (
    ChildOf,
    Component,
    Disabled,
    Event,
    OnAdd,
    OnChanged,
    ReactiveSystem,
    Relation,
    RelationError,
    Tag,
    Vec2,
    World,
    arrays,
    col,
    deep,
)

MOST_ENTITIES = 50


class Body(Component):
    pos: Vec2 = Vec2(0, 0)
    mass: int = 0


class Note(Component):
    content: object = None


@deep
class Pack(Component):
    items: list[int] = dataclasses.field(default_factory=list)


class Red(Tag): ...


class Road(Relation, symmetric=True):
    length: int = 0
    name: str = ""


class Pinged(Event):
    entity: int


CONTENTS = (None, "a", [1], [2])


class Noting(ReactiveSystem):
    changed = (Body, Pack)

    def __init__(self):
        self.runs = []

    def define_query(self, world):
        return world.query(Body).without(Red)

    def execute(self, found, time):
        self.runs.append((time.step, _collected(found)))


def _collected(found):
    with found.columns() as (ids, *_):
        in_block = ids.tolist()
    return found.entered.tolist(), found.changed.tolist(), found.exited.tolist(), in_block


def _diffs(diffs):
    return [(diff.entity, repr(diff.old), repr(diff.value), diff.is_changed) for diff in diffs]


class Scene:
    """It has up to three of each watcher, so that named ones share a type with unnamed ones.

    Args:
        kept: The numbers of the watchers to make. A type with few takes other paths.
    """

    def __init__(self, kept, observes):
        self.world = world = World()
        self.steps = {}
        """The step that each tick has ended. Steps are rewound, so reports give those for ticks."""
        world.add_system(lambda world, time: self.steps.update({world.current_tick: time.step}))
        self.group = world.system_group()
        world.spawn_batch(6, Body(), Note(), Pack())
        makers = [make for _ in range(3) for make in self._makers()]
        self.watchers = {number: make() for number, make in enumerate(makers) if number in kept}
        if observes:
            world.observe(OnAdd, Red, lambda event: world.emit(Pinged(event.entity)))
            world.observe(OnChanged, Body, lambda event: world.set(event.entity, Note("a")))

    def _makers(self):
        world = self.world
        heavy = world.query(Body).where(col(Body).mass > 0)
        for cls in Body, Note, Pack, Red, Road, ChildOf:
            yield lambda cls=cls: (world.subscribe(cls), self._changes)
            yield lambda cls=cls: (
                world.subscribe(cls, coalesce=True, existing=True),
                self._changes,
            )
        yield lambda: (world.subscribe(Body, fields=["mass"], limit=10**6), self._changes)
        yield lambda: (world.subscribe(Body, coalesce=True, limit=999), self._changes)
        yield lambda: (world.subscribe_entity_lifecycle(), self._changes)
        yield lambda: (world.subscribe_entity_lifecycle(existing=True), self._changes)
        for query, changed in (Body, Body), (heavy, [Note, Road]), (Pack, [Pack, Body]):
            yield lambda q=query, c=changed: (world.collector(q, changed=c), self._collected)
        for cls in Body, Note, Pack, Red:
            yield lambda cls=cls: (world.history(cls), self._diffs)
        yield lambda: (self._space().contacts(1), self._contacts)
        yield lambda: (self._space().contacts(2, self._space(heavy)), self._contacts)
        yield lambda: (world.events(Pinged), lambda reader, dice: reader.drain())
        yield lambda: (world.add_system(Noting()), None)
        yield lambda: (self.group.add_system(Noting()), None)

    def _space(self, query=None):
        return self.world.space(col(Body).pos, cell=2, query=query)

    def _changes(self, subscription, dice):
        return [
            (c.kind, c.entity, c.related, repr(c.old), repr(c.value), self.steps[c.tick])
            for c in subscription.drain()
        ]

    def _collected(self, collector, dice):
        return _collected(collector.drain())

    def _diffs(self, history, dice):
        match dice.randrange(4):
            case 0:
                return _diffs(history.balance_all())
            case 1:
                return _diffs(history.diff_all())
        some = [diff.entity for diff in history.diff_all()] if dice.random() < 0.5 else self._ids()
        return _diffs(map(history.balance, some[::3]))

    def _contacts(self, contacts, dice):
        changes = contacts.drain()
        return changes.began.tolist(), changes.ended.tolist()

    def _ids(self):
        return self.world.query().including(Disabled).entities().tolist()

    def read(self, seed, share):
        """Read about this share of the watchers, and return what each reports, by its number."""
        reports = {}
        for number, (watcher, read) in self.watchers.items():
            dice = random.Random(seed * 1000 + number)
            if read is not None and dice.random() < share:
                reports[number] = read(watcher, dice)
        return reports

    def step(self):
        """Step and tick, and return what each reactive system was given, by its number."""
        self.world.step(1)
        reports = {}
        for number, (watcher, read) in self.watchers.items():
            if read is None:
                reports[number], watcher.runs = watcher.runs, []
        return reports

    def change(self, seed):
        dice, world, ids = random.Random(seed), self.world, self._ids()
        one, other = (dice.choice(ids), dice.choice(ids)) if ids else (None, None)
        small = dice.randrange(3)
        match dice.randrange(16) if ids else 0:
            case 0 | 1 if len(ids) < MOST_ENTITIES:
                places = [(dice.randrange(6), dice.randrange(6)) for _ in range(1 + 4 * small)]
                world.spawn_batch(len(places), arrays(Body, pos=places), Note(), Pack())
            case 2:
                world.despawn(one)
            case 3 | 4:
                world.set(one, Body((dice.randrange(6), 0), small))
            case 5:
                world.set(one, Note(dice.choice(CONTENTS)), Pack([small]))
            case 6:
                world.remove(one, dice.choice([Body, Note, Pack, Red, Disabled]))
            case 7:
                world.set(one, dice.choice([Red, Red, Disabled]))
            case 8 if world.has(one, Note):
                self._touch(dice, one)
            case 9 if pack := world.try_get(one, Pack):
                pack.items[:] = [small]
            case 10:
                with world.query(Body).columns(write=Body) as (_, body):
                    body.mass = (body.mass + 1) % 3
            case 11:
                world.relate(one, Road(small, dice.choice("ab")), other)
            case 12 | 13 if edges := world.edges(Road):
                at = dice.randrange(len(edges))
                source, target = edges.sources[at], edges.targets[at]
                world.edge(source, Road, target).length = small
                if dice.random() < 0.2:
                    world.unrelate(source, Road, target)
            case 14:
                with contextlib.suppress(RelationError):
                    world.relate(one, ChildOf, other)
            case _:
                world.emit(Pinged(one))

    def _touch(self, dice, entity):
        """Touch many notes, or take some away and put them back, which ends their touches."""
        notes = self.world.query(Note).entities().tolist()[:: dice.randrange(1, 4)]
        is_touching = dice.random() < 0.7
        for each in {entity, *notes}:
            if is_touching:
                self.world.touch(each, Note)
            else:
                content = self.world.get(each, Note).content
                self.world.remove(each, Note)
                self.world.add(each, Note(content))
