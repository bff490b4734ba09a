"""One of the twin worlds, with whatever watches it."""

import numpy as np

from ecsreact import (
    Abstract,
    CodecRegistry,
    DeltaStream,
    Disabled,
    IVec2,
    OnAdd,
    OnChanged,
    OnEnter,
    OnExit,
    OnRelationRemove,
    OnRelationSet,
    OnRemove,
    OnSet,
    Replica,
    Tag,
    Vec2,
    World,
    col,
)
from scenes import summary

from .schema import (
    COMPONENTS,
    RELATIONS,
    WITH_VALUES,
    Badge,
    Bag,
    Body,
    Contact,
    Health,
    Likes,
    Owes,
    Poked,
    Red,
    Scored,
    Tile,
)

CODECS = CodecRegistry(*COMPONENTS, Red, *RELATIONS[1:])


def contents(world):
    """Return each entity in row order, with its values, and its edges in link order."""

    def values(entity):
        return [
            cls.__name__ if issubclass(cls, Tag) else repr(world.get(entity, cls))
            for cls in world.types_of(entity)
        ]

    def edges(entity, relation):
        targets = world.targets(entity, relation)
        held = [world.edge(entity, relation, at) for at in targets if relation in WITH_VALUES]
        return relation.__name__, targets, world.sources(relation, entity), repr(held)

    return [
        (entity, values(entity), [edges(entity, relation) for relation in RELATIONS])
        for entity in world.query().including(Disabled, Abstract).entities().tolist()
    ]


class Scene:
    """All its choices are drawn from `random`, so that one seed gives two equal scenes."""

    def __init__(self, random):
        self.random = random
        self.world = World()
        self.generator = np.random.default_rng(random.getrandbits(32))
        self.readers = {}
        self.heard = []
        self.known = []
        self.populate(random.choice([3, 12, 12, 40, 90]))
        self.plane = self.open_space(col(Body).pos, (4, 3))
        self.board = self.open_space(col(Tile).at, (3, 3))
        self.readers["events"] = self.world.events(Scored).drain
        watchers = (self.subscribe, self.collect, self.remember, self.index, self.replicate)
        for attach in (*watchers, self.touch, self.listen, self.follow_values, self.react):
            if random.random() < 0.4:
                attach()

    def populate(self, count):
        random, world = self.random, self.world
        world.despawn_batch(world.spawn_batch(random.randrange(4)))
        for _ in range(count):
            parts = [
                (0.9, Body(Vec2(random.randrange(5) * 0.75, random.randrange(-1, 3)))),
                (0.6, Tile(IVec2(random.randrange(4), random.randrange(-1, 3)))),
                (0.7, Health(random.randrange(4), random.choice([None, *self.known[-3:]]))),
                (0.3, Badge()),
                (0.2, Bag(0, [len(self.known)])),
                (0.4, Red),
                (0.08, random.choice([Disabled, Abstract])),
            ]
            self.known.append(
                world.spawn(*(part for odds, part in parts if random.random() < odds))
            )
        living = list(world)
        for relation, odds in zip(RELATIONS, (0.3, 1, 0.3, 0.1, 0.05, 0.6, 0.6), strict=True):
            for _ in range(int(odds * count + random.random())):
                source, target = random.choice(living), random.choice(living)
                if source != target and source not in world.ancestors(target, RELATIONS[0]):
                    world.relate(source, relation, target)

    def query(self, *types):
        query = self.world.query(*types)
        return self.random.choice(
            [
                query,
                query,
                query.including(Disabled),
                query.having(Red),
                query.related(Likes),
                query.where(col(Health).current > 0),
                query.where(col(Body).pos.x < 2),
            ]
        )

    def open_space(self, column, size):
        cell, wrap = self.random.choice([1, 1, 0.3, 5]), self.random.choice([None, size])
        return self.world.space(column, cell=cell, wrap=wrap, query=self.query())

    def report(self):
        """Return all that can be seen, by name. The watchers are drained."""
        self.world.tick()
        heard, self.heard[:] = list(map(repr, self.heard)), []
        spaces = (self.plane, self.board)
        return {
            "world": contents(self.world),
            "generator": self.generator.bit_generator.state,
            "spaces": [(len(space), space.pairs(1).tolist()) for space in spaces],
            "heard": heard,
            **{name: repr(read()) for name, read in self.readers.items()},
        }

    def some(self, types):
        return [cls for cls in types if self.random.random() < 0.6]

    def subscribe(self):
        def follow(name, subscription):
            self.readers[f"subscription to {name}"] = lambda: [
                (each.kind, each.entity, each.related, each.old, each.value)
                for each in subscription.drain()
            ]

        for cls in self.some([*COMPONENTS, Red]):
            follow(cls.__name__, self.world.subscribe(cls))
        for relation in self.some(RELATIONS):
            follow(relation.__name__, self.world.subscribe_relation(relation))
        follow("lives", self.world.subscribe_entity_lifecycle())

    def collect(self):
        query, types = self.query(), self.some([*COMPONENTS, Contact])
        collector = self.world.collector(
            query, changed=[cls for cls in types if cls is not Contact]
        )
        if Contact in types:
            self.readers["collector of edges"] = EdgeCollector(self.world, query, Contact).check

        def read():
            found = collector.drain()
            return [sorted(ids.tolist()) for ids in (found.entered, found.changed, found.exited)]

        self.readers["collector"] = read

    def remember(self):
        histories = [self.world.history(cls) for cls in self.some(COMPONENTS)]
        self.readers["histories"] = lambda: [
            sorted(repr((diff.entity, diff.old, diff.value)) for diff in history.balance_all())
            for history in histories
        ]

    def index(self):
        index = self.world.index(col(Health).current, sum=col(Tile).at.x, query=self.query())
        self.readers["index"] = lambda: [(key, index[key], index.sum(key)) for key in index]

    def touch(self):
        contacts = self.random.choice([self.plane, self.board]).contacts(1)

        def read():
            changes = contacts.drain()
            return changes.began.tolist(), changes.ended.tolist()

        self.readers["contacts"] = read

    def replicate(self):
        stream, copy = DeltaStream(self.world, CODECS), World()
        replica = Replica(copy, CODECS)

        def read():
            replica.apply(stream.drain())
            assert len(copy) == len(self.world)
            for entity in self.world:
                local = replica.local(entity)
                for cls in (Body, Tile, Badge, Bag):
                    assert repr(copy.try_get(local, cls)) == repr(self.world.try_get(entity, cls))
                for target in self.world.targets(entity, Owes):
                    debt = copy.edge(local, Owes, replica.local(target))
                    assert debt == self.world.edge(entity, Owes, target)
            return contents(copy)

        self.readers["replica"] = read

    def listen(self):
        """Hear the events that come in the same order either way: all but those of assignments."""

        def hear(event):
            self.heard.append(summary(event))

        for cls in self.some([*COMPONENTS, Red]):
            self.world.observe(OnAdd, cls, hear)
            self.world.observe(OnRemove, cls, hear)
        for relation in self.some(RELATIONS):
            self.world.observe(OnRelationSet, relation, hear)
            self.world.observe(OnRelationRemove, relation, hear)
        self.world.observe(OnEnter, self.world.query(Tile).having(Red), hear)
        self.world.observe(OnExit, self.world.query(Tile).having(Red), hear)
        self.world.observe(Poked, None, hear)
        self.world.observe_structural_changes(StructureRecorder(self.world, self.heard))

    def follow_values(self):
        """Keep mirrors by observers, which hear of assignments at other times when compiled."""
        for cls in self.some(COMPONENTS[:4]):
            self.readers[f"mirror of {cls.__name__}"] = ValueMirror(self.world, cls).check
        if self.random.random() < 0.5:
            self.readers["mirror of edges"] = EdgeMirror(self.world, Contact).check
        self.readers["mirror of a query"] = MatchMirror(self.world, self.query()).check

    def react(self):
        """Have observers change the world between the recorded calls."""
        world = self.world

        @world.on(Poked, None)
        def poked(event):
            world.emit(Scored(event.entity, -1))
            if event.payload.force % 3 == 0:
                world.despawn(event.entity)
            elif event.payload.force % 7 == 1:
                raise LookupError("an observer fails")

        @world.on(OnAdd, Red)
        def reddened(event):
            world.set(event.entity, Badge(9))
            world.relate(world.spawn(), Likes, event.entity)


class StructureRecorder:
    """A structural observer with every method. It notes classes in the place of their numbers."""

    def __init__(self, world, heard):
        self.world, self.heard = world, heard

    def __getattr__(self, name):
        def hear(entity, *rest):
            self.heard.append((name, entity, *map(self.world.type_of, rest[:1]), *rest[1:]))

        return hear


class ValueMirror:
    """Each old value must be the one last heard, and `OnSet` must come before the store."""

    def __init__(self, world, cls):
        self.query = world.query(cls).including(Disabled, Abstract)
        self.values, self.faults = {}, []
        world.observe(OnSet, self.query, self.before)
        world.observe(OnChanged, self.query, self.after, existing=True)
        world.observe(OnRemove, self.query, lambda event: self.values.pop(event.entity))

    def stored(self):
        columns = self.query.to_dict()
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return {entity: repr(cells) for entity, *cells in rows}

    def before(self, event):
        if event.old is not None and self.stored()[event.entity] != self.values[event.entity][1]:
            self.faults.append(("stored before OnSet", summary(event)))

    def after(self, event):
        if repr(event.old) != self.values.get(event.entity, ("None",))[0]:
            self.faults.append(("wrong old value", summary(event)))
        self.values[event.entity] = repr(event.value), self.stored()[event.entity]

    def check(self):
        assert self.faults == []
        heard = {entity: value for entity, (value, _) in self.values.items()}
        assert heard == {entity: repr(value) for entity, value in self.query}


class EdgeMirror:
    def __init__(self, world, relation):
        self.world, self.relation, self.weights = world, relation, {}
        query = world.query().related(relation).including(Disabled, Abstract)
        world.observe(OnChanged, query, self.after, existing=True)

    def after(self, event):
        self.weights[event.entity, event.new_target] = event.value.weight

    def check(self):
        edges = self.world.edges(self.relation)
        for source, target, weight in zip(*edges.to_dict().values(), strict=True):
            assert self.weights[source, target] == weight


class EdgeCollector:
    """It must report each edge that differs. It may also report one that was changed and put back,
    which it does only for a plain kernel."""

    def __init__(self, world, query, relation):
        self.world, self.query, self.relation = world, query, relation
        self.collector, self.seen = world.collector(query, changed=relation), {}

    def edges_of(self, entity):
        targets = self.world.targets(entity, self.relation)
        return {at: self.world.edge(entity, self.relation, at).weight for at in targets}

    def check(self):
        found = self.collector.drain()
        now = {entity: self.edges_of(entity) for entity in self.query.entities().tolist()}
        differing = {entity for entity, edges in now.items() if edges != self.seen.get(entity)}
        assert differing <= {*found.entered.tolist(), *found.changed.tolist()}
        self.seen = now


class MatchMirror:
    def __init__(self, world, query):
        self.query, self.members = query, []
        world.observe(
            OnEnter, query, lambda event: self.members.append(event.entity), existing=True
        )
        world.observe(OnExit, query, lambda event: self.members.remove(event.entity))

    def check(self):
        assert sorted(self.members) == sorted(self.query.entities().tolist())
