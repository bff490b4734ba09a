"""Descriptions of chosen rows, which build the real thing and say what its order must be."""

import dataclasses
import functools
import random

from hypothesis import strategies as st

from .schema import ACYCLIC
from .strategies import choices, spread, spreads


class Everything:
    def build(self, query, model):
        return query

    def order(self, query, model):
        return query.entities().tolist()


@dataclasses.dataclass(frozen=True)
class Among:
    how: tuple

    def _ids(self, model):
        return spread([*model.dead[-2:], *reversed(model.entities)], self.how)

    def build(self, query, model):
        return query.among(self._ids(model))

    def order(self, query, model):
        matching = set(query.entities().tolist())
        return [entity for entity in dict.fromkeys(self._ids(model)) if entity in matching]


@dataclasses.dataclass(frozen=True)
class Shuffled:
    seed: int

    def build(self, query, model):
        return query.shuffled(random.Random(self.seed))

    def order(self, query, model):
        order = self.build(query, model).entities().tolist()
        assert sorted(order) == sorted(query.entities().tolist())
        return order


@dataclasses.dataclass(frozen=True)
class ByDepth:
    relation: type

    def build(self, query, model):
        return query.by_depth(self.relation)

    def order(self, query, model):
        @functools.cache
        def depth(entity):
            targets = model.edges[self.relation].targets(entity)
            return max((depth(target) + 1 for target in targets), default=0)

        return sorted(query.entities().tolist(), key=depth)


EVERYTHING = Everything()
_chosen = (
    st.builds(Among, spreads)
    | st.builds(Shuffled, choices)
    | st.builds(ByDepth, st.sampled_from(ACYCLIC))
)
row_choices = st.booleans().flatmap(lambda is_chosen: _chosen if is_chosen else st.just(EVERYTHING))
"""Half of them take the whole query."""
