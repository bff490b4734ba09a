"""Compiled kernels. The model is written by the same function, run as plain Python."""

import contextlib

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import rule

from ecsreact import kernel

from ..choices import row_choices
from ..queries import QuerySpec
from ..schema import FIELDS, HIDING, IN_KERNELS, Bag, Mind, Mood, Position, Widths
from ..strategies import choices, conditions, some
from .base import Base, with_entities

REALS = np.array(FIELDS[Position][0].pool)


@kernel
def scribble(
    position: Position | None,
    widths: Widths | None,
    mind: Mind | None,
    bag: Bag | None,
    turns,
    failing_turn,
    reals,
):
    turn = turns[0]
    turns[0] += 1
    if position is not None:
        kept = position.y
        position.y = 7.0
        position.y = kept
        if turn % 3:
            position.x = reals[turn % len(reals)]
    if turn == failing_turn:
        raise ArithmeticError
    if widths is not None and turn % 2:
        widths.single = reals[turn % len(reals)]
        widths.tiny = turn % 3
    if mind is not None:
        mind.awake = turn % 4 == 0
        if turn % 5 == 0:
            mind.mood = Mood.ANGRY
            mind.target = None
    if bag is not None:
        bag.count = turn % 2


class ModelHandle:
    """One component of one entity of the model, with the attributes of a real handle."""

    def __init__(self, model, entity, cls):
        vars(self).update(model=model, entity=entity, cls=cls)

    def __getattr__(self, name):
        names = [field.name for field in FIELDS[self.cls]]
        return self.model.entities[self.entity][self.cls][names.index(name)].value

    def __setattr__(self, name, value):
        plain = value.item() if isinstance(value, np.generic) else value
        self.model.write(self.entity, self.cls, {name: plain})


class KernelRules(Base):
    @with_entities
    @rule(
        required=some(IN_KERNELS, 0, 1),
        including=st.sampled_from([HIDING, ()]),
        where=st.just(()) | st.tuples(conditions),
        salt=choices,
        fails_after=st.sampled_from([-1, -1, 0, 2]),
        choice=row_choices,
    )
    def run_a_kernel(self, required, including, where, salt, fails_after, choice):
        optional = tuple(cls for cls in IN_KERNELS if cls not in required)
        spec = QuerySpec(required, optional=optional, including=including, where=where)
        query, failing_turn = spec.build(self.world), salt + fails_after
        rows, order = choice.build(query, self.model), choice.order(query, self.model)
        assert sorted(query.entities().tolist()) == sorted(spec.matching(self.model))
        fails = 0 <= fails_after < len(order)
        with pytest.raises(ArithmeticError) if fails else contextlib.nullcontext():
            rows.run(scribble, np.array([salt]), failing_turn, REALS)
        turns = [salt]
        with contextlib.suppress(ArithmeticError):
            for entity in order:
                handles = [
                    ModelHandle(self.model, entity, cls) if self.model.has(entity, cls) else None
                    for cls in IN_KERNELS
                ]
                scribble(*handles, turns, failing_turn, REALS)
