"""Kernels compute the same values compiled and plain, and report exactly what they changed."""

import math
import pickle
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from components import (
    OTHER_NATIVES,
    Cell,
    Frozen,
    Health,
    Inventory,
    Natives,
    Position,
    Team,
    Velocity,
)
from ecsreact import ChangeKind, ChildOf, Disabled, OnChanged, World, arrays, col, kernel
from scenes import drained, spawn_many

pytestmark = pytest.mark.filterwarnings("ignore:kernel .* runs row by row")


@pytest.fixture(params=["compiled", "plain"])
def either(request, monkeypatch):
    """Return a function that gives a kernel, or a copy of it that finds no Numba."""
    if request.param == "compiled":
        return lambda compiled: compiled
    monkeypatch.setitem(sys.modules, "numba", None)
    return lambda compiled: kernel(compiled.__wrapped__)


@kernel
def move(position: Position, velocity: Velocity, dt: float = 1.0):
    position.x += velocity.x * dt
    position.y += velocity.y * dt


@kernel
def look_up(table, health: Health):
    if health.current < 0:
        raise ValueError("negative health")
    health.maximum = table[health.current]


@kernel
def store(own: Natives, int8, flag, team, target):
    own.int8, own.flag, own.team, own.target = int8, flag, team, target


def xs(world, ids):
    return world.get_batch(ids, Position).x.tolist()


@pytest.fixture
def movers(world):
    """100 entities at the origin, of which every seventh has a velocity of (1, 2)."""
    speed = (np.arange(100) % 7 == 0).astype(float)
    return spawn_many(world, 100, Position(), arrays(Velocity, x=speed, y=2 * speed))


@kernel
def swap(own: Natives, position: Position, other):
    position.x = own.double + own.single + own.whole + own.int8 + own.int16 + own.int32
    position.y = own.uint8 + own.uint16 + own.uint32 + float(own.uint64) + own.target
    own.double, own.single, own.whole, own.int8, own.int16, own.int32 = other[:6]
    own.uint8, own.uint16, own.uint32, own.uint64 = other[6:10]
    own.flag = not own.flag
    own.team = Team.BLUE if own.team == Team.RED else Team.RED
    own.target = other[12]
    own.owner = other[13] if own.owner is None else None


def test_every_native_type_is_read_and_written(world, either):
    entity, query = world.spawn(Natives(), Position()), world.query(Natives, Position)
    other = tuple(OTHER_NATIVES.values())
    query.run(either(swap), other)
    assert world.get(entity, Natives) == Natives(**OTHER_NATIVES)

    world.set(
        entity, Natives(0.25, 0.5, -1, -2, -4, -8, 255, 65535, 2**32 - 1, 2**40, True, 5, 3, 9)
    )
    query.run(either(swap), other)
    assert world.get(entity, Position) == Position(-14.25, 255 + 65535 + 2**32 - 1 + 2**40 + 3)
    flipped = {"flag": False, "team": Team.RED, "owner": None}
    assert world.get(entity, Natives) == Natives(**OTHER_NATIVES | flipped)


@numba.njit
def clamp(value, most):
    return max(-most, min(most, value))


@kernel
def steer(limit: float, position: Position, weights, velocity: "Velocity"):
    speed = math.hypot(velocity.x, velocity.y)
    if speed < 0.5:
        return
    for weight in weights:
        position.x += clamp(weight * math.sin(velocity.x), limit)
    position.y = np.sqrt(speed) if velocity.y > 0 else -speed


def test_branches_math_helpers_and_arguments_give_what_python_gives(world):
    speeds, weights = np.random.default_rng(0).normal(size=(200, 2)), np.array([0.5, 2.0])
    ids = spawn_many(world, 200, Position(), arrays(Velocity, x=speeds[:, 0], y=speeds[:, 1]))
    world.query(Velocity, Position).run(steer, 0.75, weights=weights)
    for entity, speed in zip(ids, speeds, strict=True):
        expected, got = Position(), world.get(entity, Position)
        steer(0.75, expected, weights, Velocity(*speed))
        assert (got.x, got.y) == pytest.approx((expected.x, expected.y))


NARROWINGS = {
    "all": lambda query, parent: query,
    "without": lambda query, parent: query.without(Frozen),
    "having": lambda query, parent: query.having(Frozen),
    "including": lambda query, parent: query.including(Disabled),
    "where": lambda query, parent: query.where(col(Velocity).x > 60),
    "related": lambda query, parent: query.related(ChildOf, parent),
    "nothing": lambda query, parent: query.having(Cell),
}


@pytest.mark.parametrize("observed", [False, True])
@pytest.mark.parametrize("narrow", NARROWINGS.values(), ids=NARROWINGS)
def test_only_matching_rows_change_in_every_table(world, either, published, hear, narrow, observed):
    speeds = np.random.default_rng(0).permutation(300) + 1
    parent, ids = world.spawn(), spawn_many(world, 300, Position(), arrays(Velocity, x=speeds))
    world.set_batch(ids[::3], Frozen)
    world.set_batch(ids[::11], Disabled)
    for child in ids[::5]:
        world.relate(child, ChildOf, parent)
    query = narrow(world.query(Position, Velocity), parent)
    matching, changes = set(query.entities().tolist()), world.subscribe(Position)
    if observed:
        hear(Position, OnChanged)
    query.run(either(move))
    assert xs(world, ids) == [s * (e in matching) for e, s in zip(ids, speeds, strict=True)]
    assert sorted(entity for _, entity, *_ in published(changes)) == sorted(matching)


@kernel
def drift(position: Position, velocity: Velocity | None, cell: Cell):
    if velocity is None:
        position.x = cell.row
    else:
        position.x = velocity.x
        velocity.x = 0


def test_an_optional_component_is_none_where_absent(world, either, refused):
    ids = [world.spawn(Position(), Cell(3, 4), *more) for more in ([], [Velocity(8)])]
    query = world.query(Position, Cell).optional(Velocity)
    query.run(either(drift))
    assert (xs(world, ids), world.get(ids[1], Velocity)) == ([3, 8], Velocity())
    with refused(TypeError, r"Velocity \| None"):
        query.run(either(move))


def test_a_collectors_result_runs_on_those_that_entered_or_changed(world, either, movers):
    collector = world.collector(world.query(Position, Velocity), changed=Velocity)
    collector.drain()
    world.set_batch(movers[1:4], Velocity(5))
    late = world.spawn(Position(), Velocity(6), Frozen)
    found = collector.drain()
    world.despawn(movers[3])
    found.run(either(move), dt=2.0)
    assert xs(world, [*movers[:3], late]) == [0, 10, 10, 12]


def test_every_watcher_sees_exactly_the_rows_that_differ(world, either, movers, published):
    changes, speeds = world.subscribe(Position), world.subscribe(Velocity)
    collector = world.collector(Position, changed=Position)
    history, index = world.history(Position), world.index(col(Position).x)
    collector.drain()
    history.balance_all()
    assert len(index[0.0]) == len(movers)
    world.query(Position, Velocity).run(either(move))
    moved = movers[::7]
    assert sorted(index[1.0]) == moved
    assert sorted(diff.entity for diff in history.balance_all()) == moved
    assert drained(collector) == ([], moved, [])
    assert published(changes) == [
        (ChangeKind.VALUE_CHANGED, entity, Position(), Position(1, 2)) for entity in moved
    ]
    assert published(speeds) == []


def test_observers_hear_one_change_for_each_changed_component(world, movers, hear):
    heard = hear(Position, OnChanged)
    hear(Velocity, OnChanged, into=heard)
    world.query(Position, Velocity).run(move)
    assert heard == [(OnChanged, entity, Position(), Position(1, 2)) for entity in movers[::7]]


def test_a_kernel_runs_in_a_callback(world, either, movers, inside, published):
    changes = world.subscribe(Position)
    inside(lambda: world.query(Position, Velocity).run(either(move)))
    assert [change[1:] for change in published(changes)] == [
        (entity, Position(), Position(1, 2)) for entity in movers[::7]
    ]


def test_compiled_writes_in_a_callback_are_queued(world, movers, inside):
    def action():
        world.query(Position, Velocity).run(move)
        return xs(world, movers[:1]), world.get(movers[0], Position).x

    assert inside(action) == ([0], 1)


def test_a_second_run_in_a_callback_builds_on_the_first(world, either, movers, inside):
    query = world.query(Position, Velocity)
    inside(lambda: [query.run(either(move)) for _ in range(2)])
    assert world.get(movers[0], Position) == Position(2, 4)


def test_an_open_block_keeps_its_copy_and_both_writes_last(world, either, movers):
    query = world.query(Position, Velocity)
    with query.columns() as (_, position, _):
        query.run(either(move))
        assert not position.x.any()
        position.y[:] = 9
    assert world.get(movers[0], Position) == Position(1, 9)


@pytest.mark.parametrize("observed", [False, True])
@pytest.mark.parametrize(("bad", "error"), [(-1, ValueError), (2, IndexError), (2**40, IndexError)])
def test_rows_before_an_error_are_kept_and_reported(
    world, either, published, hear, observed, bad, error
):
    ids = spawn_many(world, 4, arrays(Health, current=[0, 1, bad, 0]))
    changes = world.subscribe(Health)
    heard = hear(Health, OnChanged) if observed else None
    with pytest.raises(error):
        world.query(Health).run(either(look_up), np.array([7, 8]))
    assert world.get_batch(ids, Health).maximum.tolist() == [7, 8, 100, 100]
    assert [entity for _, entity, *_ in published(changes)] == ids[:2]
    assert heard is None or [entity for _, entity, *_ in heard] == ids[:2]


def test_a_narrow_integer_wraps(world):
    entity = world.spawn(Natives())
    world.query(Natives).run(store, 130, 0, 1, 1)
    assert world.get(entity, Natives).int8 == 130 - 256


@pytest.mark.parametrize(
    ("values", "error", "field"),
    [
        ((2, 1, 1), OverflowError, "flag"),
        ((0, 3, 1), ValueError, "team"),
        ((0, 1, -1), OverflowError, "target"),
        ((0, 1, 2**53), OverflowError, "target"),
    ],
)
def test_a_value_that_makes_no_sense_is_refused(world, either, refused, values, error, field):
    world.spawn(Natives())
    with refused(error, field):
        world.query(Natives).run(either(store), 0, *values)


def misspelt(position: Position):
    position.z = 1


def truncating(health: Health):
    health.current = 0.5


def thawing(cell: Cell):
    cell.row = 1


def counting(inventory: Inventory):
    inventory.owner = len(inventory.items)


def interpreted(position: Position):
    position.x = xs(None, None)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (misspelt, "no field 'z'"),
        (truncating, r"Health\.current cannot take a float"),
        (thawing, r"Cell\.row: it is frozen"),
        (counting, r"Inventory\.items holds objects"),
        (interpreted, "'xs'"),
    ],
)
def test_what_cannot_compile_names_its_cause(world, refused, function, cause):
    world.spawn(Position(), Health(), Cell(0, 0), Inventory())
    with refused(TypeError, f"(?s)kernel {function.__name__} .*line .*{cause}"):
        world.query(Position, Health, Cell, Inventory).run(kernel(function))


@pytest.mark.parametrize("argument", [object(), {"dt": 1}, [], 2**70, np.array([None])])
def test_an_argument_with_no_native_type_is_refused(world, movers, refused, argument):
    with refused(TypeError, "kernel move"):
        world.query(Position, Velocity).run(move, argument)


def twice(first: Position, second: Position): ...


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((move.__wrapped__,), "@kernel"),
        ((move, 1.0, 2.0), "takes dt"),
        ((steer, 1.0), "weights"),
        ((look_up, 0), "does not select"),
        ((kernel(twice),), "twice"),
        ((kernel(lambda x: None), 0), "no component"),
    ],
)
def test_a_bad_run_is_refused(world, movers, refused, arguments, cause):
    with refused(TypeError, cause):
        world.query(Position, Velocity).run(*arguments)


@pytest.mark.parametrize(
    "function", [None, Position, move, lambda *a: None, lambda *, a: None, lambda: (yield)]
)
def test_only_an_ordinary_function_becomes_a_kernel(refused, function):
    with refused(TypeError, "kernel"):
        kernel(function)


@pytest.mark.parametrize("how", ["missing", "disabled"])
def test_without_numba_a_kernel_warns_once_at_its_caller(world, movers, monkeypatch, how):
    if how == "missing":
        monkeypatch.setitem(sys.modules, "numba", None)
    else:
        monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    plain = kernel(move.__wrapped__)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(3):
            world.query(Position, Velocity).run(plain)
    assert [(each.category, each.filename) for each in caught] == [(RuntimeWarning, __file__)]
    assert xs(world, movers[:1]) == [3]


def test_an_old_numba_is_refused_in_one_line(world, movers, monkeypatch, refused):
    monkeypatch.setattr(numba, "__version__", "0.60.1")
    with refused(ImportError, r"^kernels need Numba 0\.61 or later, and this is 0\.60\.1; .*$"):
        world.query(Position, Velocity).run(kernel(move.__wrapped__))


@kernel
def scatter(position: Position, generator):
    position.x = generator.random()


def test_a_generator_gives_the_same_numbers_compiled_and_plain(world, either, movers):
    generator, twin = np.random.default_rng(1), np.random.default_rng(1)
    world.query(Position).run(either(scatter), generator)
    assert xs(world, movers) == twin.random(len(movers)).tolist()
    assert generator.random() == twin.random()


def test_a_kernel_of_a_module_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(move)) is move


def test_threads_lose_no_write_while_tables_grow():
    world, fresh = World(), kernel(move.__wrapped__)
    ids = spawn_many(world, 2000, Position(), Velocity(1))

    def work(_):
        for _ in range(50):
            world.query(Position, Velocity).run(fresh)
            world.spawn_batch(50, Position(), Velocity())
            assert len(set(xs(world, ids))) == 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert set(xs(world, ids)) == {4 * 50}
