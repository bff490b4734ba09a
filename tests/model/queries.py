"""Descriptions of queries, which build the real thing and say what it must match."""

import dataclasses
import operator

from ecsreact import col

from .schema import FIELDS, HIDING, Field


@dataclasses.dataclass(frozen=True)
class Comparison:
    cls: type
    field: Field
    compare: object
    constant: object
    axis: str | None = None
    """The part of a vector field that is compared."""

    def types(self):
        return {self.cls}

    def build(self):
        return self._compare(getattr(col(self.cls), self.field.name))

    def holds(self, own):
        cell = own[self.cls][FIELDS[self.cls].index(self.field)]
        return self._compare(cell.value)

    def _compare(self, value):
        return self.compare(getattr(value, self.axis) if self.axis else value, self.constant)


@dataclasses.dataclass(frozen=True)
class Combination:
    """`&` or `|` of two conditions, or `~` of one."""

    combine: object
    parts: tuple

    def types(self):
        return set().union(*(part.types() for part in self.parts))

    def build(self):
        return self.combine(*(part.build() for part in self.parts))

    def holds(self, own):
        combine = operator.not_ if self.combine is operator.invert else self.combine
        return combine(*(part.holds(own) for part in self.parts))


@dataclasses.dataclass(frozen=True)
class QuerySpec:
    select: tuple = ()
    having: tuple = ()
    without: tuple = ()
    any_of: tuple = ()
    including: tuple = ()
    optional: tuple = ()
    where: tuple = ()
    related: tuple = ()
    """The arguments of each `related` term: a relation, and perhaps a target."""

    def build(self, world):
        query = world.query(*self.select)
        for builder in ("having", "without", "any_of", "including", "optional"):
            if types := getattr(self, builder):
                query = getattr(query, builder)(*types)
        for term in self.related:
            query = query.related(*term)
        for condition in self.where:
            query = query.where(condition.build())
        return query

    def types(self):
        """Return every type whose coming, going or value can decide a match."""
        named = {*self.select, *self.having, *self.without, *self.any_of, *HIDING}
        named.update(relation for relation, *_ in self.related)
        return named.union(*(part.types() for part in self.where))

    def matching(self, model, among=None):
        """Return the set of the model's entities that match."""
        required = {*self.select, *self.having}.union(*(part.types() for part in self.where))
        hiding = set(HIDING).difference(self.having, self.any_of, self.including)
        excluded = hiding.union(self.without)
        unwanted = [model.edges[cls] for cls in self.without if cls in model.edges]
        return {
            entity
            for entity in (model.entities if among is None else among)
            if (own := model.entities.get(entity)) is not None
            and required <= own.keys()
            and excluded.isdisjoint(own)
            and (not self.any_of or any(cls in own for cls in self.any_of))
            and all(condition.holds(own) for condition in self.where)
            and all(model.edges[cls].has(entity, *target) for cls, *target in self.related)
            and not any(edges.has(entity) for edges in unwanted)
        }
