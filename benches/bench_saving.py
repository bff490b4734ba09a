"""Saving, replicating and rolling back, all in memory."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pytest
from numpy.typing import NDArray

from benches.bench_following import Nudged, after_writes
from benches.contenders import python_tracker
from benches.contenders.library import PlainPosition, PlainVelocity
from benches.contenders.ours import Position, Velocity
from benches.contenders.python_tracker import PythonTracker
from benches.contenders.with_esper import Esper
from benches.contenders.with_numpy import BareNumpy
from benches.race import Race
from benches.scene import Floats, picks, sorted_columns, sorted_rows, start_columns, starts
from benches.sides import Side
from ecsreact import CodecRegistry, DeltaStream, Replica, World, arrays


def codecs_of(ours: Nudged) -> CodecRegistry:
    """Codecs for the components, and for any tags that deal the entities over tables."""
    # The tables' tags are all in use within the first 1,000 entities.
    used = (cls for entity in ours.entities[:1000].tolist() for cls in ours.world.types_of(entity))
    return CodecRegistry(*dict.fromkeys(used))


def state_of(world: World) -> Floats:
    with world.query(Position, Velocity).columns(write=()) as (_, position, velocity):
        return sorted_columns([position.x, position.y, velocity.x, velocity.y])


def reloading(reload: Callable[[], Any], describe: Callable[[Any], Floats]) -> Side:
    """A side that times `reload`, but not the freeing of what it last loaded."""
    loaded: list[Any] = []
    return Side(lambda: loaded.append(reload()), lambda: describe(loaded[0]), loaded.clear)


def our_reload(size: int) -> Side:
    ours = Nudged(size)
    codecs = codecs_of(ours)

    def reload() -> World:
        file = io.BytesIO()
        ours.world.save(file, codecs)
        file.seek(0)
        return World.load(file, codecs)

    return reloading(reload, state_of)


def esper_reload(size: int) -> Side:
    world = Esper()
    world.spawn(starts(size))

    def describe(entities: dict[int, dict[type, Any]]) -> Floats:
        rows = ((own[PlainPosition], own[PlainVelocity]) for own in entities.values())
        return sorted_rows([(p.x, p.y, v.x, v.y) for p, v in rows])

    return reloading(world.through_pickle, lambda loaded: describe(loaded[0]))


@pytest.mark.row("23", "save, then load", first=30, goal=400)
def test_save_and_load(race: Race, size: int) -> None:
    rivals = {"esper with pickle": partial(esper_reload, size)}
    race(partial(our_reload, size), rivals, per=size, turns=4, runs=2)


def our_deltas(size: int) -> Side:
    ours, copy = Nudged(size), World()
    codecs = codecs_of(ours)
    stream, replica = DeltaStream(ours.world, codecs), Replica(copy, codecs)

    def send() -> World:
        ours.world.tick()
        replica.apply(stream.drain())
        return copy

    return after_writes(size, ours.nudge, send, state_of)


def python_deltas(size: int) -> Side:
    tracker = PythonTracker(starts(size))
    positions = {id: PlainPosition(x, y) for id, (x, y, _, _) in enumerate(starts(size))}
    encode = msgspec.msgpack.Encoder().encode
    decode = msgspec.msgpack.Decoder(list[tuple[int, float, float]]).decode

    def nudge(indexes: list[int]) -> None:
        for index in indexes:
            tracker.get(index, python_tracker.Position).x += 1.0

    def send() -> None:
        for entity, x, y in decode(encode(tracker.drain_values())):
            position = positions[entity]
            position.x = x
            position.y = y

    def describe(_: None) -> Floats:
        xs, ys = zip(*((own.x, own.y) for own in positions.values()), strict=True)
        return sorted_columns([xs, ys, *start_columns(size)[2:]])

    return after_writes(size, nudge, send, describe)


@pytest.mark.row("24", "make and apply a delta, 1% changed", first=3, goal=10)
def test_delta(race: Race, size: int) -> None:
    rivals = {"Python tracker with msgspec": partial(python_deltas, size)}
    race(partial(our_deltas, size), rivals, per=size // 100, unit="ns/change", runs=20)


def rewinding(
    entities: NDArray[np.int64],
    checkpoint: Callable[[], Any],
    change: Callable[[NDArray[np.int64]], object],
    restore: Callable[[Any], object],
    state: Callable[[], Floats],
) -> Side:
    """A side that changes a new random 1% of the entities between a checkpoint and its restore."""
    choices, chosen = picks(len(entities), len(entities) // 100), entities[:0]

    def prepare() -> None:
        nonlocal chosen
        chosen = entities[next(choices)]

    def run() -> None:
        saved = checkpoint()
        change(chosen)
        restore(saved)

    def result() -> object:
        # A side that neither changed nor restored anything would end in the right state too.
        saved = checkpoint()
        change(chosen)
        changed = state()
        restore(saved)
        return changed, state()

    return Side(run, result, prepare)


def our_rewinds(size: int) -> Side:
    ours = Nudged(size)
    world = ours.world
    return rewinding(
        ours.entities,
        world.checkpoint,
        lambda ids: world.set_batch(ids, arrays(Position, x=-1.0)),
        world.restore,
        partial(state_of, world),
    )


def numpy_rewinds(size: int) -> Side:
    bare = BareNumpy()
    bare.spawn_batch(start_columns(size))
    columns = bare.x, bare.y, bare.vx, bare.vy

    def change(rows: NDArray[np.int64]) -> None:
        bare.x[rows] = -1.0

    def restore(saved: list[Floats]) -> None:
        for column, copy in zip(columns, saved, strict=True):
            column[:] = copy

    return rewinding(
        np.arange(size), lambda: [own.copy() for own in columns], change, restore, bare.state
    )


@pytest.mark.row("25", "checkpoint, change 1%, restore", first=0.3, goal=1)
def test_checkpoint(race: Race, size: int) -> None:
    race(partial(our_rewinds, size), {"NumPy": partial(numpy_rewinds, size)}, per=size, runs=20)
