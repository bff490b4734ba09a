"""Queries: what they match as the world moves on, and loops that change the world."""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from ..choices import row_choices
from ..queries import QuerySpec
from ..schema import COMPONENTS, FIELDS, HIDING, TYPES, WITH_HANDLES, read
from ..strategies import aimed, aims, bundles, choices, conditions, pick, queries, some
from ..world import keys
from .base import Base, with_entities

specs = queries(some(COMPONENTS)) | st.builds(
    QuerySpec, including=st.just(HIDING), where=st.tuples(conditions)
)


class QueryRules(Base):
    def __init__(self):
        super().__init__()
        self.queries = []

    @rule(spec=specs, aim=aims)
    def build_a_query(self, spec, aim):
        spec = aimed(spec, self.model, aim)
        query, expected = spec.build(self.world), spec.matching(self.model)
        rows = list(query)
        assert [row[0] for row in rows] == query.entities().tolist()
        for row in rows:
            self._check_row(spec, row)
        known = [*self.model.entities, *self.model.dead]
        assert {entity for entity in known if entity in query} == expected
        if len(expected) == 1:
            assert query.single()[0] in expected
        else:
            with pytest.raises(LookupError):
                query.single()
        self.queries = [*self.queries[-3:], (spec, query)]

    @with_entities
    @rule(spec=queries(some(WITH_HANDLES, 1, 1)), which=choices, value=choices)
    def assign_in_a_loop(self, spec, which, value):
        (cls,) = spec.select
        field = pick(FIELDS[cls], which)
        for turn, (entity, handle, *_) in enumerate(spec.build(self.world)):
            self.do_assign(handle, entity, cls, field, pick(field.pool, value + turn))

    @with_entities
    @rule(spec=specs, choice=row_choices, data=st.data())
    def change_the_world_in_a_loop(self, spec, choice, data):
        query = spec.build(self.world)
        order = choice.order(query, self.model)
        # Lazy, so that each entity is judged when its turn comes.
        due = (entity for entity in order if spec.matching(self.model, [entity]))
        for turn, row in enumerate(choice.build(query, self.model)):
            assert row[0] == next(due, None)
            self._check_row(spec, row)
            if turn < 3:
                self._disturb(pick(order, data.draw(choices)), data)
        assert next(due, None) is None

    @invariant()
    def kept_queries_are_current(self):
        for spec, query in self.queries:
            expected = sorted(spec.matching(self.model))
            assert sorted(query.entities().tolist()) == expected
            assert len(query) == len(expected)

    def _check_row(self, spec, row):
        entity, *items = row
        for cls, item in zip(spec.select + spec.optional, items, strict=True):
            assert read(cls, item) == keys(self.model.entities[entity].get(cls))

    def _disturb(self, entity, data):
        action = data.draw(st.sampled_from(["despawn", "set", "remove", "spawn"]))
        if action == "spawn" or entity not in self.model.entities:
            self.do_spawn(data.draw(bundles))
        elif action == "despawn":
            self.do_despawn(entity)
        elif action == "set":
            self.do_set(entity, data.draw(bundles))
        else:
            self.do_remove(entity, data.draw(some(TYPES, 1, 4)))
