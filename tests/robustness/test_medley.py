"""Every feature used at once, from threads or from callbacks, leaves all followers in agreement."""

import contextlib
import copy
import gc
import io
import random
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path

from components import Frozen, Label, Position, Targeting
from ecsreact import (
    ChildOf,
    CodecRegistry,
    DeadEntityError,
    DeltaStream,
    EcsError,
    Journal,
    MissingComponentError,
    OnChanged,
    OnEnter,
    OnRemove,
    Replica,
    World,
    kernel,
)
from isolated import isolated
from probes import run_together

CODECS = CodecRegistry(Position, Label, Frozen, Targeting)


@kernel
def drift(position: Position) -> None:
    position.x += 1


def positions(world):
    return {entity: copy.copy(position) for entity, position in world.query(Position)}


class Medley:
    def __init__(self, size=200):
        self.world = world = World()
        world.spawn_batch(size, Position())
        self.query, self.checkpoints = world.query(Position), [world.checkpoint()]
        self.query.run(drift)
        self.changes = world.subscribe(Position, existing=True)
        self.collector = world.collector(self.query, changed=Position)
        self.history = world.history(Position)
        self.index = world.index(Position, key=lambda position: position.x % 3)
        self.stream = DeltaStream(world, CODECS, query=self.query.without(Frozen))
        self.remote, self.sending = World(), threading.Lock()
        self.unsaved = []
        self.replica = Replica(self.remote, CODECS)

    def send(self):
        if self.sending.acquire(blocking=False):
            try:
                self.replica.apply(self.stream.drain())
            finally:
                self.sending.release()

    def calls(self, choice):
        world, query = self.world, self.query

        def pick():
            return choice(list(world) or [1])

        def in_a_block():
            with query.columns() as (_, position):
                position.y += 1

        def in_a_loop():
            for _, position in query:
                position.x += 1

        def observed():
            with world.observe(choice([OnChanged, OnEnter, OnRemove]), query, lambda e: e.row):
                query.run(drift)

        def by_commands():
            commands = world.commands()
            commands.relate(commands.spawn(Position()), ChildOf, pick())
            try:
                commands.apply()
            except RuntimeError as error:
                if "recorded before a restore" not in str(error):
                    raise

        return [
            *(in_a_block, in_a_loop, observed, by_commands, self.send),
            *(world.tick, world.stats, self.history.balance_all),
            lambda: world.spawn(Position(), Label("new")),
            lambda: world.despawn(pick()),
            lambda: world.clone(pick()),
            lambda: world.clone_batch(pick(), 2, Frozen),
            lambda: world.add(pick(), Frozen),
            lambda: world.relate(pick(), Targeting, pick()),
            lambda: query.run(drift),
            lambda: list(self.collector.drain()),
            lambda: self.index[1],
            lambda: self.checkpoints.append(world.checkpoint()),
            lambda: world.restore(choice(self.checkpoints)),
            lambda: world.save(io.BytesIO(), CODECS, skip=self.unsaved),
        ]

    def play(self, seed):
        choice = random.Random(seed).choice
        calls = self.calls(choice)
        for _ in range(2_000):
            with contextlib.suppress(DeadEntityError, MissingComponentError):
                choice(calls)()

    def check(self):
        """Returns the positions, which the subscription, the replica and the index agree on."""
        self.send()
        world, expected, mirror = self.world, positions(self.world), {}
        for change in self.changes.drain():
            assert change.old == mirror.pop(change.entity, None)
            if change.value is not None:
                mirror[change.entity] = change.value
        assert mirror == expected
        sent = {self.replica.source(e): value for e, value in positions(self.remote).items()}
        assert sent == {e: value for e, value in expected.items() if not world.has(e, Frozen)}
        assert sorted(e for key in self.index for e in self.index[key]) == sorted(expected)
        return expected


@isolated
def test_subscriptions_replicas_journals_and_indexes_all_end_equal_to_the_world():
    medley = Medley()
    world = medley.world
    gc.set_threshold(50)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.db")
        with Journal(world, path, CODECS):
            run_together([partial(medley.play, seed) for seed in range(5)])
            world.tick()
        loaded = Journal.load(path, CODECS)
    assert (list(loaded), positions(loaded)) == (list(world), medley.check())


def play_in_callbacks(seed):
    medley, choice = Medley(size=30), random.Random(seed).choice
    world, budget = medley.world, 0
    calls = medley.calls(choice)
    kept = world.commands()
    calls += [lambda: kept.spawn(Position()), kept.apply]

    def act(*_):
        nonlocal budget
        budget -= 1
        if budget > 0:
            choice(calls)()

    class Finalized:
        __del__ = act

    medley.unsaved.append(Finalized)
    calls.append(lambda: world.set(choice(list(world) or [1]), Finalized()))
    with world.observe(choice([OnChanged, OnEnter, OnRemove]), medley.query, act):
        for _ in range(200):
            budget = 8
            try:
                act()
            except* EcsError as errors:
                assert "report" not in repr(errors)
    budget = 0
    world.tick()
    medley.check()


@isolated
def test_callbacks_and_finalizers_may_call_anything():
    unraisable = []
    sys.unraisablehook = lambda report: unraisable.append(report.exc_value)
    for seed in range(150):
        play_in_callbacks(seed)
    for error in unraisable:
        assert isinstance(error, EcsError | ExceptionGroup) and "report" not in repr(error)
