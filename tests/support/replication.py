"""A source world joined to a replica, for the tests of streams and replicas."""

from dataclasses import is_dataclass

import components as c
from ecsreact import (
    ChangeKind,
    ChildOf,
    CodecRegistry,
    DeltaStream,
    OnAdd,
    OnChanged,
    OnRemove,
    Relation,
    Replica,
    Tag,
    World,
)
from scenes import EDGE_EVENTS, VALUE_EVENTS

VALUES = (c.Position, c.Health, c.Label, c.Cell, c.Sprite)
TAGS = (c.Frozen, c.Burning)
RELATIONS = (c.Targeting, c.GroupOf, c.Needs, c.BoundTo)
CODECS = CodecRegistry(*VALUES, *TAGS, *RELATIONS, c.Inventory, c.Natives, c.Fieldless)
VERBS = {
    ChangeKind.VALUE_CHANGED: "changed",
    ChangeKind.COMPONENT_REMOVED: "removed",
    ChangeKind.TAG_REMOVED: "removed",
    ChangeKind.RELATION_UNLINKED: "removed",
}


def contents(world, ids, rename=lambda entity: entity):
    """Return the values, tags and owners of `ids`, and the edges between them in order."""

    def row(entity):
        bag = world.try_get(entity, c.Inventory)
        return (
            [world.try_get(entity, kind) for kind in VALUES],
            [world.has(entity, tag) for tag in TAGS],
            bag and (bag.items, bag.owner and bag.owner in ids and rename(bag.owner)),
            [
                [rename(other) for other in others if other in ids]
                for relation in (*RELATIONS, ChildOf)
                for others in (world.targets(entity, relation), world.sources(relation, entity))
            ],
        )

    return {rename(entity): row(entity) for entity in ids}


class Link:
    """A stream of `source`, and its replica in `world`."""

    def __init__(self, source, world=None, query=None, codecs=CODECS, own_codecs=None):
        if world is None:
            world = World()
            # Its ids then differ from the source's, so an unmapped id shows.
            world.despawn_batch(world.spawn_batch(50))
        self.source = source
        self.world = world
        self.query = query
        self.codecs = codecs
        self.stream = DeltaStream(source, codecs, query=query)
        self.replica = Replica(world, own_codecs or codecs)
        self.local = self.replica.local

    def reconnect(self):
        """Go over to a new stream. What the old one had not sent is lost."""
        self.stream.close()
        self.stream = DeltaStream(self.source, self.codecs, query=self.query)
        self.replica.reconnect()
        return self

    def delta(self):
        self.source.tick()
        return self.stream.drain()

    def sync(self):
        """Tick the source, and apply its delta to the replica."""
        self.replica.apply(self.delta())
        return self

    def get(self, entity, kind):
        return self.world.get(self.local(entity), kind)

    def assert_mirrored(self):
        sent = set(self.source if self.query is None else self.query.entities().tolist())
        mirrored = contents(self.world, set(self.world), self.replica.source)
        assert mirrored == contents(self.source, sent)


class Listener:
    """Subscribes to some types in a replica's world, and observes them too."""

    def __init__(self, link, *types):
        self.link, self.observed, self.sources = link, set(), {}
        link.world.tick()
        self.subscriptions = [link.world.subscribe(cls) for cls in types]
        for cls in types:
            for event in _events_of(cls):
                link.world.observe(event, cls, self._note, user_data=cls)

    def _note(self, event):
        self.sources[event.entity] = self.link.replica.source(event.entity)
        self.observed.add((event.entity, event.user_data))

    def heard(self):
        """Each change as a verb, the source's id and the type's name. The observers must agree."""
        self.link.world.tick()
        changes = [change for each in self.subscriptions for change in each.drain()]
        assert self.observed == {(change.entity, change.type) for change in changes}
        return sorted(
            (VERBS.get(each.kind, "added"), self.sources[each.entity], each.type.__name__)
            for each in changes
        )


def _events_of(cls):
    if not issubclass(cls, Relation):
        return (OnAdd, OnRemove) if issubclass(cls, Tag) else VALUE_EVENTS
    return (*EDGE_EVENTS, OnChanged) if is_dataclass(cls) else EDGE_EVENTS
