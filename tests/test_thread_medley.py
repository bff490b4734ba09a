"""Threads that use every feature of one world at once leave all its followers in agreement."""

import contextlib
import copy
import gc
import io
import random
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
    def __init__(self):
        self.world = world = World()
        world.spawn_batch(200, Position())
        self.query, self.checkpoints = world.query(Position), [world.checkpoint()]
        self.query.run(drift)
        self.changes = world.subscribe(Position, existing=True)
        self.collector = world.collector(self.query, changed=Position)
        self.history = world.history(Position)
        self.index = world.index(Position, key=lambda position: position.x % 3)
        self.stream = DeltaStream(world, CODECS, query=self.query.without(Frozen))
        self.remote, self.sending = World(), threading.Lock()
        self.replica = Replica(self.remote, CODECS)

    def send(self):
        with self.sending:
            self.replica.apply(self.stream.drain())

    def play(self, seed):
        world, query, choice = self.world, self.query, random.Random(seed).choice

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
                assert "restore" in str(error)

        calls = [
            *(in_a_block, in_a_loop, observed, by_commands, self.send),
            *(world.tick, world.stats, self.history.balance_all),
            lambda: world.spawn(Position(), Label("new")),
            lambda: world.despawn(pick()),
            lambda: world.clone(pick()),
            lambda: world.add(pick(), Frozen),
            lambda: world.relate(pick(), Targeting, pick()),
            lambda: query.run(drift),
            lambda: list(self.collector.drain()),
            lambda: self.index[1],
            lambda: self.checkpoints.append(world.checkpoint()),
            lambda: world.restore(choice(self.checkpoints)),
            lambda: world.save(io.BytesIO(), CODECS),
        ]
        for _ in range(2_000):
            with contextlib.suppress(DeadEntityError, MissingComponentError):
                choice(calls)()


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
    medley.send()

    expected, mirror = positions(world), {}
    for change in medley.changes.drain():
        assert change.old == mirror.pop(change.entity, None)
        if change.value is not None:
            mirror[change.entity] = change.value
    assert mirror == expected
    assert (list(loaded), positions(loaded)) == (list(world), expected)
    sent = {medley.replica.source(e): value for e, value in positions(medley.remote).items()}
    assert sent == {e: value for e, value in expected.items() if not world.has(e, Frozen)}
    assert sorted(e for key in medley.index for e in medley.index[key]) == sorted(expected)
