"""What a space must find, by a search of every position."""

import math


class BruteSpace:
    """`positions` maps ids to points. A place is a point, with an id to leave out."""

    def __init__(self, positions, wrap=None):
        self.wrap = wrap
        self.positions = {
            entity: self.reduced(point)
            for entity, point in sorted(positions.items())
            if is_finite(point)
        }

    def reduced(self, point):
        if self.wrap is None:
            return tuple(point)
        # The remainder of a tiny negative number rounds to the size, and so is taken twice.
        return tuple(at % size % size for at, size in zip(point, self.wrap, strict=True))

    def offset(self, a, b):
        steps = [end - start for start, end in zip(self.reduced(a), self.reduced(b), strict=True)]
        for axis, size in enumerate(self.wrap or ()):
            if abs(steps[axis]) > size / 2:
                steps[axis] -= size if steps[axis] > 0 else -size
        return tuple(steps)

    def distance(self, a, b):
        # `sum` would round differently from one addition after another.
        total = 0.0
        for step in self.offset(a, b):
            total += float(step) * float(step)
        return math.sqrt(total)

    def distances(self, point, without):
        if not is_finite(point):
            return {}
        others = (entity for entity in self.positions if entity != without)
        return {entity: self.distance(point, self.positions[entity]) for entity in others}

    def near(self, point, r, without=None):
        return [entity for entity, gap in self.distances(point, without).items() if gap <= r]

    def nearest(self, point, k, without=None):
        distances = self.distances(point, without)
        return sorted(distances, key=distances.get)[:k]

    def pairs(self, r, other=None):
        if other is None:
            return [[a, b] for a, b in self.pairs(r, self) if a < b]
        return [[a, b] for a, point in self.positions.items() for b in other.near(point, r, a)]

    def within(self, low, high):
        return [
            entity
            for entity, point in self.positions.items()
            if all(self._lies_between(axis, at, low, high) for axis, at in enumerate(point))
        ]

    def _lies_between(self, axis, at, low, high):
        length = high[axis] - low[axis]
        if self.wrap is None or not length >= 0:
            return low[axis] <= at <= high[axis]
        if length >= self.wrap[axis]:
            return True
        start, end = self.reduced(low)[axis], self.reduced(high)[axis]
        return start <= at <= end if start <= end else at >= start or at <= end


def assert_drains(contacts, before, now):
    """Check that a drain gives the differences between two lists of pairs."""
    before, now = set(map(tuple, before)), set(map(tuple, now))
    changes = contacts.drain()
    assert list(map(tuple, changes.began.tolist())) == sorted(now - before)
    assert list(map(tuple, changes.ended.tolist())) == sorted(before - now)
    assert bool(changes) == (before != now)


def is_finite(point):
    return all(map(math.isfinite, point))
