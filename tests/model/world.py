"""The model of a world: `{entity: {type: value}}`, where a value is a tuple of cells."""

import dataclasses

from .schema import Alive, compares_by_value, defaults, fields_of, key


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
        """Hear a store. `old` is `None` for an addition, and `new` for a removal."""

    def touched(self, entity, cls):
        """Hear a change that no value shows."""

    def ticked(self, tick):
        """Hear that `tick` is over."""


class Model:
    def __init__(self):
        self.entities = {}
        self.dead = []
        self.current_tick = 0
        self.listeners = []

    def has(self, entity, cls):
        return cls in self.entities.get(entity, ())

    def column(self, cls):
        return {entity: own[cls] for entity, own in self.entities.items() if cls in own}

    def spawn(self, entity):
        self.entities[entity] = {}
        self.write(entity, Alive, {})

    def despawn(self, entity):
        if entity in self.entities:
            for cls in reversed(list(self.entities[entity])):
                self.remove(entity, cls)
            del self.entities[entity]
            self.dead.append(entity)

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
        for listener in self.listeners:
            listener.changed(entity, cls, old, new)

    def remove(self, entity, cls):
        if self.has(entity, cls):
            old = self.entities[entity].pop(cls)
            for listener in self.listeners:
                listener.changed(entity, cls, old, None)

    def touch(self, entity, cls):
        for listener in self.listeners:
            listener.touched(entity, cls)

    def tick(self):
        for listener in self.listeners:
            listener.ticked(self.current_tick)
        self.current_tick += 1
