"""The model of one relation's edges."""

import dataclasses


@dataclasses.dataclass
class Edges:
    """Both directions, as lists in link order. An entity with no edge has no key."""

    outgoing: dict = dataclasses.field(default_factory=dict)
    incoming: dict = dataclasses.field(default_factory=dict)

    def __iter__(self):
        return ((source, target) for source, own in self.outgoing.items() for target in own)

    def copy(self):
        sides = self.outgoing, self.incoming
        return Edges(*({end: list(own) for end, own in side.items()} for side in sides))

    def has(self, source, target=None):
        return source in self.outgoing and (target is None or target in self.outgoing[source])

    def targets(self, source):
        return list(self.outgoing.get(source, ()))

    def sources(self, target):
        return list(self.incoming.get(target, ()))

    def ancestors(self, entity):
        return _reach(self.outgoing, entity)

    def descendants(self, entity):
        return _reach(self.incoming, entity)

    def link(self, source, target):
        self.outgoing.setdefault(source, []).append(target)
        self.incoming.setdefault(target, []).append(source)

    def unlink(self, source, target):
        for lists, end, other in (self.outgoing, source, target), (self.incoming, target, source):
            lists[end].remove(other)
            if not lists[end]:
                del lists[end]


def _reach(neighbours, start):
    """Walk breadth first, and return all but the start."""
    found = [start]
    for entity in found:
        found += [each for each in neighbours.get(entity, ()) if each not in found]
    return found[1:]
