"""Spaces: the first is read after every step, and the rest at random."""

import sys

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from ..queries import QuerySpec
from ..schema import HIDING, Bag, Body, Mind, Position, Square, Widths
from ..spaces import CheckedSpace, SpaceSpec
from ..strategies import choices, spread, spreads, watched_queries

_AXES = [
    ((Position, "x"), (Position, "y")),
    ((Body, "pos"),),
    ((Body, "cell"),),
    ((Widths, "single"), (Widths, "tiny"), (Widths, "byte")),
    ((Square, "row"), (Square, "column")),
    ((Position, "y"), (Body, "mass"), (Position, "x")),
    ((Widths, "short"), (Widths, "huge")),
    ((Bag, "count"), (Mind, "mood")),
]
specs = st.builds(
    SpaceSpec,
    st.sampled_from(_AXES),
    st.sampled_from([1, 0.01, 50]),
    st.sampled_from([None, (2, 3, 4), None, (100, 7, 1)]),
    st.sampled_from([None, QuerySpec(including=HIDING)]) | watched_queries,
)


class SpaceRules(RuleBasedStateMachine):
    """It comes before `WatcherRules`, to whose watched types it adds."""

    def __init__(self):
        self.spaces = []
        super().__init__()

    # Some runs start with none, since a type that nobody watches takes other paths.
    @initialize(count=st.sampled_from([3, 3, 0]), first=st.tuples(specs, specs, specs))
    def open_spaces(self, count, first):
        for spec in first[:count]:
            self.open_a_space(spec)

    @rule(spec=specs)
    def open_a_space(self, spec):
        self.spaces.append(CheckedSpace(self.world, spec))

    @rule(choice=choices)
    def close_a_space(self, choice):
        if self.spaces:
            self.spaces.pop(choice % len(self.spaces)).close()

    @rule(how=spreads)
    def read_some_spaces(self, how):
        for space in spread(self.spaces, how):
            space.check(self.model)

    @invariant()
    def the_first_space_is_current(self):
        for space in self.spaces[:1]:
            space.check(self.model)

    def teardown(self):
        if sys.exception() is None:
            for space in self.spaces:
                space.check(self.model)
        super().teardown()

    def watched_types(self):
        return super().watched_types().union(*(space.follows for space in self.spaces))
