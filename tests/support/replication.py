"""A source world joined to a replica, for the tests of streams and replicas."""

import components as c
from ecsreact import ChildOf, CodecRegistry, DeltaStream, Replica, World

VALUES = (c.Position, c.Health, c.Label, c.Cell, c.Sprite)
TAGS = (c.Frozen, c.Burning)
RELATIONS = (c.Targeting, c.GroupOf, c.Needs, c.BoundTo)
CODECS = CodecRegistry(*VALUES, *TAGS, *RELATIONS, c.Inventory, c.Natives, c.Fieldless)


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

    def __init__(self, source, world=None, query=None):
        if world is None:
            world = World()
            # Its ids then differ from the source's, so an unmapped id shows.
            world.despawn_batch(world.spawn_batch(50))
        self.source = source
        self.world = world
        self.query = query
        self.stream = DeltaStream(source, CODECS, query=query)
        self.replica = Replica(world, CODECS)
        self.local = self.replica.local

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
