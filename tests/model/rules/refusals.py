"""Calls that must be refused. They leave the model alone, so the invariants prove no change."""

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from ecsreact import DeadEntityError, arrays

from ..schema import FIELDS, TYPES, Likes, Position, arguments
from ..strategies import batches, bundles, choices, pick, spread, spreads
from .base import Base, with_entities

bad_values = st.sampled_from(
    [
        (cls, field, value, error)
        for cls, fields in FIELDS.items()
        for field in fields
        for value, error in field.refused
    ]
)


class RefusalRules(Base):
    @precondition(lambda self: self.model.dead)
    @rule(choice=choices, how=spreads, bundle=bundles)
    def use_a_dead_id(self, choice, how, bundle):
        world, dead = self.world, pick(self.model.dead, choice)
        ids = [*spread(self.model.entities, how), dead]
        for call, *rest in [
            (world.set, dead, *arguments(bundle)),
            (world.get, dead, Position),
            (world.touch, dead, Position),
            (world.clone, dead),
            (world.relate, dead, Likes, ids[0]),
            (world.relate, ids[0], Likes, dead),
            (world.targets, dead, Likes),
            (world.sources, Likes, dead),
            (world.set_batch, ids, *arguments(bundle)),
            (world.remove_batch, ids, *TYPES),
        ]:
            with pytest.raises(DeadEntityError):
                call(*rest)
        assert world.try_get(dead, Position) is None
        self.do_despawn(dead)

    @with_entities
    @rule(how=spreads, parts=batches, bad=bad_values)
    def pass_a_bad_value_last_in_a_batch(self, how, parts, bad):
        cls, field, value, error = bad
        ids = [*spread(self.model.entities, how), self.entity(0)]
        good = [part.argument(len(ids)) for part in parts if part.cls is not cls]
        column = {field.name: [field.pool[1]] * (len(ids) - 1) + [value]}
        with pytest.raises(error):
            self.world.set_batch(ids, *good, arrays(cls, **column))
        with pytest.raises(error):
            self.world.spawn_batch(len(ids), *good, arrays(cls, **column))
