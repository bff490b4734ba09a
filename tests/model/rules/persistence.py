"""Restores whose every report is predicted, and the journals and replicas that follow them."""

import contextlib
import pathlib
import sys
import tempfile

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from ecsreact import DeadEntityError

from ..copies import REPLAYED, CheckedJournal, CheckedReplica, row_order
from ..queries import QuerySpec
from ..schema import Mind, defaults, read
from ..strategies import (
    aimed,
    aims,
    bundles,
    choices,
    pick,
    relations,
    spread,
    spreads,
    watched_queries,
)
from .base import Base, with_entities
from .checkpoints import CheckpointRules

_scopes = st.just(QuerySpec()) | watched_queries


class PersistenceRules(CheckpointRules, Base):
    def __init__(self):
        super().__init__()
        self.journal, self.replicas, self.dead_handles = None, [], []
        self.exits = contextlib.ExitStack()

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
        self.model.listeners.append(self.journal)
        self.track_everything()

    @precondition(lambda self: self.journal and self.journal.moments)
    @rule(choice=choices)
    def load_a_tick(self, choice):
        self.journal.check(pick([None, *self.journal.moments], choice))

    @precondition(lambda self: len(self.replicas) < 4)
    @rule(spec=st.none() | _scopes, aim=aims)
    def open_a_replica(self, spec, aim):
        spec = spec and aimed(spec, self.model, aim)
        self.replicas.append(CheckedReplica(self.world, self.model, self.codecs, spec))
        self.exits.enter_context(self.replicas[-1].stream)
        self.model.listeners.append(self.replicas[-1])
        self.track_everything()

    @precondition(lambda self: self.replicas)
    @rule(how=spreads, tick=st.booleans())
    def update_some_replicas(self, how, tick):
        if tick:
            self.tick()
        for replica in spread(self.replicas, how):
            replica.check()

    @with_entities
    @rule(how=spreads, salt=choices)
    def point_at_entities(self, how, salt):
        known = [*self.model.entities, *self.model.dead[-2:]]
        for turn, entity in enumerate(spread(self.model.entities, how)[:8], salt):
            self.do_set(entity, {Mind: defaults(Mind) | {"target": pick(known, turn)}})

    @invariant()
    def handles_stay_dead_when_their_id_returns(self):
        for handle, _, cls in self.dead_handles:
            with pytest.raises(DeadEntityError):
                read(cls, handle)

    def do_change(self, data):
        for entity in spread(self.model.entities, data.draw(spreads))[:2]:
            self.do_despawn(entity)
        self.do_spawn(data.draw(bundles))
        self.do_scribble(data.draw(spreads), data.draw(choices))
        self.do_relate(self.entity(-1), data.draw(relations), self.entity(data.draw(choices)))
        self.do_relate(self.entity(data.draw(choices)), data.draw(relations), self.entity(-1))
        if data.draw(st.booleans(), label="publish"):
            self.update_some_replicas((0, 1, 4), tick=True)

    def do_restore(self, checkpoint, past, survivors):
        self.world.restore(checkpoint)
        self.model.restore(past, survivors)
        self.dead_handles += [each for each in self.handles if each[1] not in survivors]
        self.handles = [each for each in self.handles if each[1] in survivors]
        for block in self.blocks:
            block.ids = [entity if entity in survivors else None for entity in block.ids]
        if self.buffered:
            with pytest.raises(RuntimeError):
                self.buffer.apply()
            self.buffer, self.buffered = self.world.commands(), []

    def replay(self, moment):
        for bundle in REPLAYED:
            self.do_spawn(bundle)
        assert list(self.model.entities)[-len(REPLAYED) :] == moment.future.ids
        assert row_order(self.world) == moment.future.rows

    def teardown(self):
        with self.exits:
            super().teardown()
            if sys.exception() is None:
                for replica in self.replicas:
                    replica.check()
                for tick in self.journal.moments if self.journal else ():
                    self.journal.check(tick)
