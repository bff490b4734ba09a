"""The model of a world: `{entity: {type: value}}`, a value being cells, and edges."""

import dataclasses

from .edges import Edges
from .schema import (
    ACYCLIC,
    CASCADING,
    EXCLUSIVE,
    RELATIONS,
    Alive,
    compares_by_value,
    defaults,
    fields_of,
    key,
)


@dataclasses.dataclass(frozen=True, slots=True)
class Cell:
    """One field's content. Two cells are equal when going from one to the other is no change."""

    value: object = dataclasses.field(compare=False)
    key: object
    assignment: object
    """Unique where assigning the same object again is a change, else `None`."""

    @classmethod
    def of(cls, value):
        return cls(value, key(value), None if compares_by_value(value) else object())


def keys(value):
    """Return what `schema.read` must give for a model value."""
    return None if value is None else tuple(cell.key for cell in value)


class Listener:
    """The reference for something that watches a world."""

    def changed(self, entity, cls, old, new):
        """Hear a store. `old` is `None` for an addition, and `new` for a removal.

        An edge is heard like a tag, with `(source, target)` for its entity.
        """

    def touched(self, entity, cls):
        """Hear a change that no value shows."""

    def ticked(self, tick):
        """Hear that `tick` is over."""


class Model:
    def __init__(self):
        self.entities = {}
        self.edges = {relation: Edges() for relation in RELATIONS}
        self.dead = []
        self.current_tick = 0
        self.listeners = []

    def copy(self):
        """Return the state alone, with no listeners."""
        twin = Model()
        twin.entities = {entity: dict(own) for entity, own in self.entities.items()}
        twin.edges = {relation: edges.copy() for relation, edges in self.edges.items()}
        twin.dead = list(self.dead)
        return twin

    def restore(self, past, survivors):
        """Change only what differs. Any id but a survivor's is of another entity in `past`."""
        for relation, edges in self.edges.items():
            for source, target in list(edges):
                if not ({source, target} <= survivors and past.edges[relation].has(source, target)):
                    self.unrelate(source, relation, target)
        for entity in [each for each in self.entities if each not in survivors]:
            self.despawn(entity)
        for entity, own in past.entities.items():
            if entity not in survivors:
                self.spawn(entity)
            self._restore_types(entity, own)
        for relation, edges in past.edges.items():
            for source, target in edges:
                self.relate(source, relation, target)
            self.edges[relation] = edges.copy()
        self.dead = list(past.dead)

    def _restore_types(self, entity, past):
        own = self.entities[entity]
        for cls in [each for each in own if each not in past]:
            self.remove(entity, cls)
        for cls, cells in past.items():
            if (old := own.get(cls)) != cells:
                own[cls] = cells
                self._announce(entity, cls, old, cells)

    def has(self, entity, cls):
        return cls in self.entities.get(entity, ())

    def column(self, cls):
        if cls in RELATIONS:
            return dict.fromkeys(self.edges[cls], ())
        return {entity: own[cls] for entity, own in self.entities.items() if cls in own}

    def keyed(self, cls):
        """Return what a mirror of this type must hold."""
        return {subject: keys(value) for subject, value in self.column(cls).items()}

    def spawn(self, entity):
        self.entities[entity] = {}
        self.write(entity, Alive, {})

    def despawn(self, entity):
        doomed = [entity]
        for each in doomed:
            if each not in self.entities:
                continue
            for relation, edges in self.edges.items():
                for source in edges.sources(each):
                    self.unrelate(source, relation, each)
                    if relation in CASCADING:
                        doomed.append(source)
                self.unrelate(each, relation)
            for cls in reversed(list(self.entities[each])):
                self.remove(each, cls)
            del self.entities[each]
            self.dead.append(each)

    def refuses(self, source, relation, target):
        """Say whether this edge would close a cycle that its relation forbids."""
        if relation not in ACYCLIC:
            return False
        return source == target or source in self.edges[relation].ancestors(target)

    def relate(self, source, relation, target):
        if target not in self.edges[relation].targets(source):
            if relation in EXCLUSIVE:
                self.unrelate(source, relation)
            self.edges[relation].link(source, target)
            self._announce((source, target), relation, None, ())

    def unrelate(self, source, relation, target=None):
        for each in self.edges[relation].targets(source):
            if target in (None, each):
                self.edges[relation].unlink(source, each)
                self._announce((source, each), relation, (), None)

    def write(self, entity, cls, values):
        """Store the fields named, and add the type with its defaults if it is absent."""
        old = self.entities[entity].get(cls)
        if old is None:
            values = defaults(cls) | values
        new = tuple(
            Cell.of(field.stored(values[field.name])) if field.name in values else old[at]
            for at, field in enumerate(fields_of(cls))
        )
        self.entities[entity][cls] = new
        self._announce(entity, cls, old, new)

    def remove(self, entity, cls):
        if self.has(entity, cls):
            self._announce(entity, cls, self.entities[entity].pop(cls), None)

    def touch(self, entity, cls):
        for listener in self.listeners:
            listener.touched(entity, cls)

    def tick(self):
        for listener in self.listeners:
            listener.ticked(self.current_tick)
        self.current_tick += 1

    def _announce(self, subject, cls, old, new):
        for listener in self.listeners:
            listener.changed(subject, cls, old, new)
