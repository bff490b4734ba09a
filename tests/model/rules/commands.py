"""A command buffer, which may be filled long before it is applied, and is used again."""

import contextlib

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from ..commands import Command, apply, leaves
from ..reactions import PlannedError
from ..schema import TYPES
from ..strategies import bundles, choices, pick, relations, spread, spreads, values
from .base import Base, with_entities

_NAMES = ("relate", "set", "spawn", "despawn", "add", "remove", "unrelate")


@st.composite
def _runs(draw):
    """Draw commands of one kind for one entity, as `(name, whom, [arguments])`: these may merge."""
    name = draw(st.sampled_from(_NAMES))
    if name == "relate":
        each = st.tuples(st.none(), st.just(draw(relations)), choices)
    elif name == "unrelate":
        each = st.tuples(st.none(), relations, st.none() | choices)
    elif name == "set":
        cls = draw(st.sampled_from(TYPES))
        each = st.tuples(st.fixed_dictionaries({cls: values(cls)}), st.none(), st.none())
    else:
        each = st.tuples(st.none() if name == "despawn" else bundles, st.none(), st.none())
    return name, draw(choices), draw(st.lists(each, min_size=1, max_size=3))


runs = st.lists(_runs(), min_size=1, max_size=6)


class CommandRules(Base):
    def __init__(self):
        super().__init__()
        self.buffer = self.world.commands()
        self.buffered = []

    @with_entities
    @rule(among=spreads, runs=runs, at_once=st.booleans())
    def fill_the_buffer(self, among, runs, at_once):
        self._fill(self.buffer, self.buffered, among, runs)
        if at_once:
            self.apply_the_buffer()

    @precondition(lambda self: self.buffered)
    @rule()
    def apply_the_buffer(self):
        errors = []
        try:
            self.buffer.apply()
        except* ValueError as group:
            errors = leaves(group)
        expected = apply(self.model, self.buffered)
        assert len(errors) == len(expected)
        assert all(map(isinstance, errors, expected))
        assert len(self.buffer) == 0
        self.buffered = []

    @with_entities
    @rule(among=spreads, runs=runs)
    def abandon_a_buffer(self, among, runs):
        with contextlib.suppress(PlannedError), self.world.commands() as commands:
            self._fill(commands, [], among, runs)
            raise PlannedError
        assert len(commands) == 0

    def _fill(self, commands, recorded, among, runs):
        known = [self.entity(0), *spread(self.model.entities, among)[:3], *self.model.dead[-1:]]
        for name, whom, arguments in runs:
            entity = pick(known, whom)
            for bundle, relation, target in arguments:
                target = None if target is None else pick(known, target)
                recorded.append(Command(name, entity, bundle, relation, target).record(commands))
                if name == "spawn":
                    known.append(recorded[-1].entity)
                    assert known[-1] not in self.world
                    assert known[-1] not in self.model.dead
