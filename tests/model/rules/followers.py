"""A journal and replicas, which follow the world tick by tick."""

import contextlib
import pathlib
import sys
import tempfile

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from ..copies import CheckedJournal, CheckedReplica
from ..queries import QuerySpec
from ..strategies import aimed, aims, choices, pick, watched_queries

_scopes = st.just(QuerySpec()) | watched_queries


class FollowerRules(RuleBasedStateMachine):
    def __init__(self):
        self.journal, self.replicas = None, []
        self.exits = contextlib.ExitStack()
        super().__init__()

    # Some runs start with none, since a journal or a stream has every type tracked.
    @initialize(bare=st.booleans(), frame_every=st.sampled_from([256, 3]), spec=_scopes)
    def follow_the_world(self, bare, frame_every, spec):
        if not bare:
            self.open_a_journal(frame_every)
            self.open_a_replica(None, None)
            self.open_a_replica(spec, None)

    @precondition(lambda self: self.journal is None)
    @rule(frame_every=st.sampled_from([256, 3, 1]))
    def open_a_journal(self, frame_every):
        path = pathlib.Path(self.exits.enter_context(tempfile.TemporaryDirectory()), "run.db")
        self.journal = CheckedJournal(self.world, self.model, self.codecs, path, frame_every)
        self.exits.enter_context(self.journal.journal)
        self.follow(self.journal)

    @precondition(lambda self: self.journal and self.journal.moments)
    @rule(choice=choices)
    def load_a_tick(self, choice):
        self.journal.check(pick(self.journal.moments, choice))

    @precondition(lambda self: len(self.replicas) < 4)
    @rule(spec=st.none() | _scopes, aim=aims)
    def open_a_replica(self, spec, aim):
        spec = spec and aimed(spec, self.model, aim)
        self.replicas.append(CheckedReplica(self.world, self.model, self.codecs, spec))
        self.exits.callback(self.replicas[-1].close)
        self.follow(self.replicas[-1])

    @precondition(lambda self: self.replicas)
    @rule(
        choice=choices, spec=st.none() | _scopes, aim=aims, keeps=st.booleans(), now=st.booleans()
    )
    def reconnect_a_replica(self, choice, spec, aim, keeps, now):
        replica = pick(self.replicas, choice)
        spec = replica.spec if keeps else spec and aimed(spec, self.model, aim)
        replica.reconnect(self.model, spec)
        if now:
            replica.check()

    def follow(self, follower):
        """Have a new follower told of each tick, where the model can tell it."""

    def teardown(self):
        with self.exits:
            super().teardown()
            if sys.exception() is None:
                for replica in self.replicas:
                    replica.check()
                for tick in [*self.journal.moments, None] if self.journal else ():
                    self.journal.check(tick)
