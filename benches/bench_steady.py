"""Work whose cost should stay as it is when what surrounds it grows tenfold."""

import io
import sqlite3
from collections.abc import Callable
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from types import new_class
from typing import NamedTuple

import numpy as np
import pytest
from numpy.typing import NDArray

from benches.bench_memory import resident_bytes
from benches.contenders.ours import Frozen, GroupOf, Position
from benches.growth import Growth
from benches.sides import Side, fresh_process, timings
from ecsreact import (
    ChildOf,
    CodecRegistry,
    DeltaStream,
    Journal,
    ReactiveEntitySet,
    Replica,
    Tag,
    World,
    arrays,
)

CODECS = CodecRegistry(Position, Frozen)
RUNS = 15
# A run that only checks the assertions makes each world this many times smaller.
SHRINKING = 10


def microseconds(run: Callable[[], object], prepare: Callable[[], object] = lambda: None) -> float:
    """The median time. The quickest would hide a cost that most runs pay."""
    return median(islice(timings(Side(run, lambda: None, prepare)), RUNS)) * 1e6


def populated(entities: int) -> tuple[World, NDArray[np.int64]]:
    world = World()
    return world, world.spawn_batch(entities, arrays(Position, x=np.arange(entities)))


def deal(world: World, ids: NDArray[np.int64], tables: int) -> list[type]:
    """Spread entities evenly over tables, and return the tags that it took."""
    tags = [new_class(f"Bit{bit}", (Tag,)) for bit in range((tables - 1).bit_length())]
    table = np.arange(len(ids)) % tables
    for bit, tag in enumerate(tags):
        world.set_batch(ids[table >> bit & 1 == 1], tag)
    return tags


def journaled_spawns(world: World, codecs: CodecRegistry) -> float:
    def frame() -> None:
        world.spawn(Position())
        world.tick()

    with TemporaryDirectory() as folder:
        path = Path(folder, "run.db")
        with Journal(world, path, codecs):
            world.tick()
            cost = microseconds(frame)
        assert list(Journal.load(path, codecs)) == list(world)
    return cost


def journal_among_entities(entities: int) -> float:
    world, _ = populated(entities)
    return journaled_spawns(world, CODECS)


def journal_among_empty_tables(tables: int) -> float:
    world, ids = populated(tables)
    tags = deal(world, ids, tables)
    world.despawn_batch(ids)
    return journaled_spawns(world, CodecRegistry(Position, *tags))


def journal_start(entities: int) -> float:
    """Its first tick, against saving to memory and having SQLite alone store those bytes."""
    world, _ = populated(entities)
    ours, bare = [], []
    for _ in range(3):
        with TemporaryDirectory() as folder:
            with Journal(world, Path(folder, "run.db"), CODECS):
                start = perf_counter()
                world.tick()
                ours.append(perf_counter() - start)
            assert len(Journal.load(Path(folder, "run.db"), CODECS)) == entities
            bare.append(seconds_to_save_and_insert(world, Path(folder, "bare.db")))
    return min(ours) / min(bare)


def seconds_to_save_and_insert(world: World, path: Path) -> float:
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE saves (world)"
        )
        start, file = perf_counter(), io.BytesIO()
        world.save(file, CODECS)
        database.execute("INSERT INTO saves VALUES (?)", (file.getbuffer(),))
        return perf_counter() - start


def full_buffer(changes: int) -> float:
    world, ids = populated(changes)
    subscription = world.subscribe(Position, existing=True, coalesce=True, limit=changes)
    world.tick()
    position = world.get(ids[0], Position)

    def frame() -> None:
        position.y += 1
        world.tick()

    cost = microseconds(frame)
    drained = subscription.drain()
    assert (len(drained), drained[-1].value) == (changes, Position(0, RUNS))
    return cost


def joining_client(entities: int) -> float:
    world, ids = populated(entities)
    world.set_batch(ids[:: entities // 100], Frozen)
    visible, deltas = world.query().having(Frozen), []

    def join() -> None:
        with DeltaStream(world, CODECS, query=visible) as stream:
            world.tick()
            deltas.append(stream.drain())

    # A type's first subscriber has its values copied, which the later ones share.
    with DeltaStream(world, CODECS, query=visible):
        cost = microseconds(join)
    client = World()
    Replica(client, CODECS).apply(deltas[-1])
    assert len(client.query(Position)) == 100
    return cost


def growing_chain(depth: int) -> float:
    (server, ids), client = populated(depth), World()
    server.relate_batch(ids[1:], ChildOf, ids[:-1])
    stream, replica = DeltaStream(server, CODECS), Replica(client, CODECS)
    replica.apply(stream.drain())

    def add_leaf() -> None:
        server.relate(server.spawn(), ChildOf, ids[-1])
        server.tick()
        replica.apply(stream.drain())

    cost = microseconds(add_leaf)
    assert len(client.sources(ChildOf, replica.local(ids[-1]))) == RUNS
    return cost


def common_and_rare_targets(children: int) -> float:
    world, ids = populated(children)
    parent, group = world.spawn(), world.spawn()
    world.relate_batch(ids, ChildOf, parent)
    world.relate(ids[-1], GroupOf, group)
    query = world.query().related(ChildOf, parent).related(GroupOf, group)
    assert query.entities().tolist() == [ids[-1]]
    return microseconds(query.entities)


def write_after_a_block(entities: int) -> float:
    world, ids = populated(entities)
    first, columns, numbers = world.get(ids[0], Position), None, count(1)

    def move() -> None:
        nonlocal columns
        with world.query(Position).columns() as (_, columns):
            columns.y += 1

    def write() -> None:
        first.y = -next(numbers)

    cost = microseconds(write, move)
    assert (first.y, *columns.y[:2]) == (-RUNS, 2 - RUNS, RUNS)
    return cost


def first_row(entities: int) -> float:
    world, ids = populated(entities)
    query = world.query(Position)
    assert next(iter(query)) == (ids[0], Position())
    return microseconds(lambda: next(iter(query)))


def first_id(ids: int) -> float:
    positions = ReactiveEntitySet(Position)
    positions.update(dict.fromkeys(range(ids), Position()))
    assert next(iter(positions)) == 0
    return microseconds(lambda: next(iter(positions)))


def one_more_system(systems: int) -> float:
    """For each system that is there, as the order of all of them is worked out again."""
    world, ran, last = World(), [], None
    for number in range(systems):
        last = world.add_system(lambda world, time, number=number: ran.append(number), before=last)

    def add_and_remove() -> None:
        world.remove_system(world.add_system(lambda world, time: None, before=last))

    cost = microseconds(add_and_remove) / systems
    world.step(1)
    assert ran == sorted(ran, reverse=True)
    return cost


def weigh_tried_tags(tags: int) -> float:
    world, ids = populated(20_000)
    before = resident_bytes()
    for number in range(tags):
        tag = new_class(f"Tried{number}", (Tag,))
        world.set_batch(ids, tag)
        world.remove_batch(ids, tag)
    assert (len(world.query(Position)), world.stats()["tables"]) == (len(ids), tags + 1)
    return (resident_bytes() - before) / len(ids)


def tried_tags(tags: int) -> float:
    with fresh_process({}) as process:
        return process.submit(weigh_tried_tags, tags).result()


def divided_frame(tables: int) -> float:
    """What more tables cost a world of one size, as each adds a little to all bulk work."""
    world, ids = populated(100_000)
    deal(world, ids, tables)
    subscription, query = world.subscribe(Position), world.query(Position)

    def frame() -> None:
        with query.columns() as (_, position):
            position.x += 1
        world.tick()
        assert len(subscription.drain().values.x) == len(ids)

    return microseconds(frame)


class Case(NamedTuple):
    work: str
    measure: Callable[[int], float]
    """Gives the cost, beside so many of `things`."""
    amount: int
    things: str
    unit: str = "µs"


CASES = [
    Case("a journal's tick with one spawn", journal_among_entities, 100_000, "entities"),
    Case("a journal's tick with one spawn", journal_among_empty_tables, 400, "empty tables"),
    Case("a journal's first tick", journal_start, 100_000, "entities", "saves into SQLite"),
    Case("a tick into a coalescing buffer at its limit", full_buffer, 100_000, "changes"),
    Case("a second stream of 100 entities, to its first tick", joining_client, 100_000, "entities"),
    Case("a delta that adds a leaf to a chain", growing_chain, 10_000, "ancestors"),
    Case("two `related` terms, the rarer last", common_and_rare_targets, 100_000, "children"),
    Case("a write after a block whose name is kept", write_after_a_block, 100_000, "entities"),
    Case("the first row of a query", first_row, 100_000, "entities"),
    Case("the first id of a `ReactiveEntitySet`", first_id, 100_000, "ids"),
    Case("add a system and remove it", one_more_system, 30, "systems", "µs/system"),
    Case("memory kept by tags that 20,000 entities had", tried_tags, 20, "tags", "B/entity"),
    Case("a block on 100,000 entities, tick, drain arrays", divided_frame, 100, "tables"),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.measure.__name__)
def test_steady_work(case: Case, measured_growth: Growth, alone: bool) -> None:
    if not alone:
        case.measure(case.amount // SHRINKING)
        return
    costs = case.measure(case.amount), case.measure(10 * case.amount)
    among = f"{case.amount:,} {case.things}"
    measured_growth.steady.append((case.work, among, case.unit, *costs))
