"""Spaces, each beside a search of every position in the model."""

import dataclasses
import math

import pytest

from brute_space import BruteSpace, is_finite
from ecsreact import col

from .queries import QuerySpec
from .schema import FIELDS

_POINTS = ((0, 0, 0), (0.1, 1, 2), (-1, 2.5, 1))
_DISTANCES = (0, 1, math.sqrt(2), 200, math.inf)


@dataclasses.dataclass(frozen=True)
class SpaceSpec:
    fields: tuple
    """Pairs of a class and a field's name: one vector, or two or three numbers."""
    cell: float
    sizes: tuple | None
    """Three sizes to wrap at, of which a flat space takes two."""
    query: QuerySpec | None

    @property
    def dimensions(self):
        cls, name = self.fields[0]
        return len(getattr(cls(), name) if len(self.fields) == 1 else self.fields)

    @property
    def wrap(self):
        return self.sizes and self.sizes[: self.dimensions]

    def types(self):
        return {cls for cls, _ in self.fields} | (self.query or QuerySpec()).types()

    def build(self, world):
        columns = [getattr(col(cls), name) for cls, name in self.fields]
        query = self.query and self.query.build(world)
        return world.space(*columns, cell=self.cell, query=query, wrap=self.wrap)

    def places(self, model):
        """Return the position of each entity that has the fields, member or not."""
        return {
            entity: self._position(own)
            for entity, own in model.entities.items()
            if all(cls in own for cls, _ in self.fields)
        }

    def positions(self, model):
        """Return the position of each member."""
        places = self.places(model)
        return {each: places[each] for each in (self.query or QuerySpec()).matching(model, places)}

    def _position(self, own):
        values = [
            own[cls][[field.name for field in FIELDS[cls]].index(name)].value
            for cls, name in self.fields
        ]
        return tuple(values[0] if len(values) == 1 else values)


def is_exact(point):
    """Whether floats hold each integer of a point."""
    return all(float(at) == at for at in point if isinstance(at, int))


class CheckedSpace:
    def __init__(self, world, spec):
        self.spec, self.space = spec, spec.build(world)
        self.points = [point[: spec.dimensions] for point in _POINTS]
        self.follows = spec.types()
        self.close = self.space.close

    def check(self, model):
        space, positions = self.space, self.spec.positions(model)
        assert len(space) == len(positions)
        known = {*model.entities, *model.dead[-3:]}
        assert {entity for entity in known if entity in space} == positions.keys()
        if not all(map(is_exact, positions.values())):
            with pytest.raises(OverflowError, match="no float equals"):
                space.near(self.points[0], 1)
            return
        brute = BruteSpace(positions, self.spec.wrap)
        for point in self.points:
            self._check_around(brute, point, point, None)
            low, high = [at - 1 for at in point], [at + 0.5 for at in point]
            assert space.within(low, high) == brute.within(low, high)
        for entity, point in list(self.spec.places(model).items())[-3:]:
            if is_exact(point):
                self._check_around(brute, entity, point, entity)

    def _check_around(self, brute, place, point, without):
        for r in _DISTANCES:
            assert self.space.near(place, r) == brute.near(point, r, without)
        assert self.space.nearest(place, 3) == brute.nearest(point, 3, without)
        assert self.space.at(point) == brute.within(point, point)
        if is_finite(point):
            origin = self.points[0]
            assert self.space.offset(place, origin) == brute.offset(point, origin)
