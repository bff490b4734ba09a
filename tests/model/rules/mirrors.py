"""Observers that only keep mirrors. They need no more than a `world` and a current `model`."""

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from ..mirrors import MatchMirror, StructureMirror, TypeMirror
from ..schema import FOLLOWED, Alive
from ..strategies import aimed, aims, choices, followed_types, watched_queries


class MirrorRules(RuleBasedStateMachine):
    def __init__(self):
        self.mirrors = []
        super().__init__()

    # Some runs start with none, since a world that nobody observes takes other paths.
    @initialize(specs=st.lists(watched_queries, max_size=4), bare=st.booleans())
    def mirror_everything(self, specs, bare):
        if not bare:
            for cls in FOLLOWED:
                self.mirror_a_type(cls)
        for spec in specs:
            self.mirror_a_query(spec, None)

    @rule(cls=followed_types)
    def mirror_a_type(self, cls):
        if cls is Alive:
            self.mirrors.append(StructureMirror(self.world, self.model))
        else:
            self.mirrors.append(TypeMirror(self.world, cls))

    @rule(spec=watched_queries, aim=aims)
    def mirror_a_query(self, spec, aim):
        self.mirrors.append(MatchMirror(self.world, aimed(spec, self.model, aim)))

    @precondition(lambda self: self.mirrors)
    @rule(choice=choices)
    def close_a_mirror(self, choice):
        self.mirrors.pop(choice % len(self.mirrors)).close()

    @invariant()
    def mirrors_kept_by_observers_equal_the_world(self):
        for mirror in self.mirrors:
            mirror.check(self.model)
