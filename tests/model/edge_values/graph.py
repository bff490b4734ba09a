"""The relations in play, and a dict of edges that predicts what a world holds."""

import dataclasses

from ecsreact import ChildOf, CodecRegistry, Component, Entity, Relation, Vec2, f32


class Node(Component):
    shown: bool = True


class Road(Relation):
    length: float = 1.0
    name: str = ""


class Owner(Relation, exclusive=True):
    share: int = 1
    witness: Entity = Entity(0)


class Contact(Relation, symmetric=True):
    weight: f32 = 1.0
    offset: Vec2 = Vec2(0, 0)


RELATIONS = (Road, Owner, Contact)
CODECS = CodecRegistry(Node, *RELATIONS)

# Few values, so that one is often written again or put back.
POOLS = {
    "length": [1.0, 2.0],
    "name": ["", "lane"],
    "share": [1, 2, 3],
    "weight": [1.0, 0.5],
    "offset": [Vec2(0, 0), Vec2(0, 1), Vec2(2, 1)],
}


def fields_of(value):
    """A value or a handle, as a plain dict."""
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def read_edges(world):
    """All that a world holds, in the form of `Graph.edges`."""
    return {
        (source, relation, target): fields_of(world.edge(source, relation, target))
        for source in world.query(Node).entities().tolist()
        for relation in RELATIONS
        for target in world.targets(source, relation)
    }


@dataclasses.dataclass
class Graph:
    alive: list = dataclasses.field(default_factory=list)
    parents: dict = dataclasses.field(default_factory=dict)
    """The target of each `ChildOf` edge."""
    edges: dict = dataclasses.field(default_factory=dict)
    """The fields of each `(source, relation, target)`. They are replaced, and never edited."""

    def copy(self):
        return Graph(list(self.alive), dict(self.parents), dict(self.edges))

    def relate(self, source, relation, target, fields=None):
        """Without `fields`, do what the class alone does."""
        if fields is None:
            fields = self.edges.get((source, relation, target), fields_of(relation()))
        if relation is Owner:
            self.unrelate(source, Owner)
        self.edges[source, relation, target] = fields
        if relation is Contact:
            self.edges[target, relation, source] = fields

    def unrelate(self, source, relation, target=None):
        for other in self.alive if target is None else [target]:
            self.edges.pop((source, relation, other), None)
            if relation is Contact:
                self.edges.pop((other, relation, source), None)

    def subtree(self, root):
        found = [root]
        for parent in found:
            found += [child for child, its in self.parents.items() if its == parent]
        return found

    def despawn(self, entity):
        gone = set(self.subtree(entity))
        self.alive = [each for each in self.alive if each not in gone]
        self.parents = {child: its for child, its in self.parents.items() if child not in gone}
        self.edges = {key: fields for key, fields in self.edges.items() if gone.isdisjoint(key)}

    def clone(self, world, root, new_root):
        """Copy a subtree. The world says only which ids the copies were given."""
        below = world.descendants(new_root, ChildOf)
        copies = dict(zip(self.subtree(root), [new_root, *below], strict=True))
        self.alive += copies.values()
        for child, parent in list(self.parents.items()):
            if child in copies:
                self.parents[copies[child]] = copies.get(parent, parent)
        for (source, relation, target), fields in list(self.edges.items()):
            if source in copies:
                if relation is Owner:
                    fields = fields | {"witness": copies.get(fields["witness"], fields["witness"])}
                self.relate(copies[source], relation, copies.get(target, target), fields)
