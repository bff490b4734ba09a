"""Kernels that look things up in a space, while they move and despawn its members."""

import math
import random
import threading

import numpy as np
import pytest

from brute_space import BruteSpace, assert_drains
from ecsreact import (
    ClosedError,
    Component,
    Disabled,
    EcsError,
    IVec2,
    OnChanged,
    OnSet,
    Space,
    Tag,
    This,
    Vec2,
    World,
    arrays,
    col,
    f32,
    i8,
    kernel,
    u64,
)


class Flat(Component):
    pos: Vec2
    size: int = 0


class Tile(Component):
    pos: IVec2


class Ground(Component):
    x: f32
    y: i8


class Height(Component, frozen=True):
    z: u64


class Seeker(Tag): ...


def new_log():
    """An array for a kernel to append to. Its first item counts the others."""
    return np.zeros(400_000)


def entries(log):
    return log[1 : 1 + int(log[0])].tolist()


@kernel
def note(log: np.ndarray, number: float) -> None:
    log[0] += 1
    log[int(log[0])] = number


@kernel
def note_all(log: np.ndarray, numbers) -> None:
    note(log, len(numbers))
    for number in numbers:
        note(log, number)


@kernel
def survey(me: This, space: Space, low, high, r: float, k: int, log: np.ndarray) -> None:
    note_all(log, space.near(me, r))
    note_all(log, space.near(r=r, place=low))
    note_all(log, space.nearest(me))
    note_all(log, space.nearest(low, k=k))
    note_all(log, space.within(low, high))
    note_all(log, space.at(low))
    note_all(log, space.offset(me, low))
    note(log, len(space))
    note(log, me in space)


def brute_survey(brute, me, own, low, high, r, k):
    lists = [brute.near(own, r, me), brute.near(low, r), brute.nearest(own, 1, me)]
    lists += [brute.nearest(low, k), brute.within(low, high), brute.within(low, low)]
    lists.append(brute.offset(own, low))
    counted = [number for numbers in lists for number in (len(numbers), *numbers)]
    return [*counted, len(brute.positions), me in brute.positions]


@kernel
def stir(me: This, world: World, space: Space, script, points, log: np.ndarray) -> None:
    """Move one entity twice and perhaps despawn another, with a survey after each move."""
    moved, doomed, r, k = script[me & 0xFFFF]
    for point in points[me & 0xFFFF]:
        if moved in world:
            world.get(moved, Tile).pos = point
        low = IVec2(point[0], point[1]) - k % 3
        survey(me, space, low, low + r, r, k, log)
    world.despawn(doomed)


@pytest.mark.parametrize("spread", [2, 12, 10**6], ids=["crowded", "close", "sparse"])
@pytest.mark.parametrize(("cell", "is_paired"), [(1, False), (20, False), (1, True)])
@pytest.mark.parametrize("wrap", [None, (14, 9)], ids=["open", "wrapped"])
def test_moves_and_deaths_show_at_once_and_afterwards(wrap, cell, is_paired, spread):
    draws, world = random.Random(spread), World()
    space = world.space(col(Tile).pos, cell=cell, wrap=wrap)
    contacts, paired = space.contacts(2), []

    def point():
        return draws.randint(-spread, spread), draws.randint(-spread, spread)

    positions = {}
    for count in (70, 10, 5):
        positions |= {world.spawn(Tile(at)): at for at in [point() for _ in range(count)]}
        ids = [entity for entity, _ in world.query(Tile)]
        script, points = np.zeros((300, 4), np.int64), np.zeros((300, 2, 2), np.int64)
        expected = []
        for me in ids:
            if me not in positions:
                continue
            moved, doomed = draws.choice(ids), draws.choice(ids if me % 4 == 0 else [10**6])
            r, k, moves = draws.randint(0, 8), draws.randint(0, 40), [point(), point()]
            script[me & 0xFFFF], points[me & 0xFFFF] = (moved, doomed, r, k), moves
            for at in moves:
                if moved in positions:
                    positions[moved] = at
                low, brute = IVec2(*at) - k % 3, BruteSpace(positions, wrap)
                expected += brute_survey(brute, me, positions[me], low, low + r, r, k)
            positions.pop(doomed, None)
        log = new_log()
        world.query(Tile).run(stir, world, space, script, points, log)
        assert entries(log) == expected
        assert len(space) == len(positions)
        brute = BruteSpace(positions, wrap)
        assert space.near((0, 0), spread) == brute.near((0, 0), spread)
        if is_paired:
            assert_drains(contacts, paired, paired := brute.pairs(2))


def assert_surveys_as_python(world, space, *arguments):
    """Check that a compiled survey gives the bits that the space's methods do, or their error."""
    outcomes = []
    seekers = world.query().having(Seeker)
    for run in (
        lambda log: seekers.run(survey, space, *arguments, log),
        lambda log: [survey(me, space, *arguments, log) for (me,) in seekers],
    ):
        log, error = new_log(), None
        try:
            run(log)
        except EcsError as caught:
            error = type(caught), str(caught)
        outcomes.append(([number.hex() for number in entries(log)], error))
    assert outcomes[0] == outcomes[1]
    return outcomes[0][1]


ODD_FLOATS = [0.0, -0.0, -1e-20, 7.3, 3.65, -7.3, 5.1, 1e300, -1e17, math.inf, math.nan]


@pytest.mark.parametrize("wrap", [None, (7.3, 5.1)], ids=["open", "wrapped"])
def test_lookups_and_offsets_of_floats_are_those_of_python_to_the_bit(wrap):
    draws, world = random.Random(0), World()

    def point():
        return Vec2(*(draws.choice([*ODD_FLOATS, *[draws.uniform(-9, 9)] * 30]) for _ in "xy"))

    for _ in range(200):
        world.spawn(Flat(point()), Seeker)
    space = world.space(col(Flat).pos, cell=2, wrap=wrap)
    for r in (0.0, 1.0, 2.5, math.inf) * 8:
        low = point()
        assert assert_surveys_as_python(world, space, low, low + Vec2(3, r), r, 3) is None


def mixed_world():
    """A space of three kinds of axis, in two components, of which one is frozen."""
    draws, world = random.Random(0), World()
    for _ in range(40):
        ground = Ground(draws.uniform(-3, 3), draws.randint(-3, 3))
        world.spawn(ground, Height(draws.randint(0, 4)), Seeker)
    return world, world.space(col(Ground).x, col(Ground).y, col(Height).z, cell=2)


def test_the_axes_may_be_of_any_kinds_and_components():
    world, space = mixed_world()
    world.spawn(Ground(0, 0), Height(2**63), Seeker)
    assert assert_surveys_as_python(world, space, (0.5, -1, 2), (9.0, 2, 2**62), 2.0, 5) is None


@pytest.mark.parametrize(
    ("change", "arguments", "words"),
    [
        (None, {"r": -1.5}, "the distance is -1.5"),
        (None, {"r": math.nan}, "the distance is nan"),
        (None, {"k": -2}, "k is -2"),
        (None, {"low": (0.0, 2**53 + 1, 0)}, "no float equals the coordinate"),
        (None, {"high": (0.0, 0, -(2**60) - 1)}, "no float equals the coordinate"),
        (lambda world: world.spawn(Seeker), {}, "Ground"),
        (lambda world: world.spawn(Seeker), {"r": -1.0}, "the distance"),
        (lambda world: world.spawn(Ground(0, 0), Seeker), {}, "Height"),
        (lambda world: world.spawn(Ground(0, 0), Height(2**64 - 1)), {}, "has a coordinate"),
    ],
)
def test_errors_are_those_of_python(change, arguments, words):
    world, space = mixed_world()
    if change:
        change(world)
    given = {"low": (0.0, 0, 0), "high": (1.0, 1, 1), "r": 1.0, "k": 1} | arguments
    _, message = assert_surveys_as_python(world, space, *given.values())
    assert words in message


@kernel
def measure(me: This, space: Space, other, steps: np.ndarray) -> None:
    steps[0], steps[1] = space.offset(a=me, b=other)
    steps[2] = other in space
    steps[3] = len(space.near(other, 0))


@pytest.mark.parametrize("other", [0, -1, 2, 5, 2**32 + 1, 2**53, 2**63 - 1, -(2**63) + 1, None])
def test_a_place_that_is_no_live_entity_raises_as_in_python(other):
    world = World()
    me = world.spawn(Tile((0, 0)), Seeker)
    world.despawn(world.spawn(Tile((1, 1))))
    space = world.space(col(Tile).pos, cell=1)
    with pytest.raises(EcsError) as expected:
        space.offset(me, other)
    with pytest.raises(type(expected.value)) as raised:
        world.query().having(Seeker).run(measure, space, other, np.zeros(4, np.int64))
    assert str(raised.value) == str(expected.value)


def test_a_place_need_not_be_a_member_and_a_whole_offset_is_exact():
    world = World()
    world.spawn(Tile((-1, 3)), Seeker)
    hidden = world.spawn(Tile((2**60, 1)), Disabled)
    space, steps = world.space(col(Tile).pos, cell=1), np.zeros(4, np.int64)
    world.query().having(Seeker).run(measure, space, hidden, steps)
    assert steps.tolist() == [2**60 + 1, -2, False, 0]
    world.get(hidden, Tile).pos += (1, 0)
    with pytest.raises(OverflowError, match=f"entity {hidden} has a coordinate"):
        world.query().having(Seeker).run(measure, space, hidden, steps)


def test_a_closed_or_foreign_space_is_refused_before_anything_is_drawn():
    world, rng, steps = World(), np.random.default_rng(0), np.zeros(4, np.int64)
    me = world.spawn(Tile((0, 0)))
    rows = world.query(Tile).shuffled(rng)
    with world.space(col(Tile).pos, cell=1) as closed:
        world.query(Tile).run(measure, closed, me, steps)
    with pytest.raises(ClosedError, match="space is closed"):
        rows.run(measure, closed, me, steps)
    with pytest.raises(ValueError, match="another world"):
        rows.run(measure, World().space(col(Tile).pos, cell=1), me, steps)
    assert rng.random() == np.random.default_rng(0).random()


@kernel
def shift(me: This, flat: Flat, first: Space, second: Space, step: Vec2, log: np.ndarray) -> None:
    flat.pos += step
    flat.size += 1
    if flat.pos.x != flat.pos.x:
        flat.pos = step
    note_all(log, first.at(flat.pos))
    note_all(log, second.near(me, 1))


def flat_world(*xs):
    world = World()
    ids = [world.spawn(Flat((x, 0))) for x in xs]
    return world, world.space(col(Flat).pos, cell=1), ids


def test_each_space_keeps_the_members_that_it_had_before_the_loop():
    world, _, (a, b, c) = flat_world(0, 1, math.nan)
    world.get(b, Flat).size = -1
    fresh = world.space(col(Flat).pos, cell=1, query=world.query().where(col(Flat).size == 0))
    everyone, log = world.space(col(Flat).pos, cell=3), new_log()
    world.query(Flat).run(shift, fresh, everyone, Vec2(1, 0), log)
    assert entries(log) == [1, a, 1, b, 0, 1, a, 2, a, c, 2, a, b]
    assert (fresh.near((0, 0), 9), len(fresh)) == ([b], 1)


def test_one_space_may_be_given_twice():
    world, space, (a, b) = flat_world(0, 2)
    log = new_log()
    world.query(Flat).run(shift, space, space, Vec2(1, 0), log)
    assert entries(log) == [1, a, 1, b, 1, b, 0]


@pytest.mark.parametrize("count", [3, 300])
def test_a_space_and_its_contacts_follow_what_observers_make_of_the_writes(count):
    world, space, ids = flat_world(*range(0, 10 * count, 10))
    contacts, seen = space.contacts(1), []
    assert not contacts.drain()

    def look(event):
        seen.append(space.at(world.get(event.entity, Flat).pos) == [event.entity])

    def interfere(event):
        if event.value.size == 1:
            x = 10 if event.entity == ids[0] else event.old.pos.x
            world.set(event.entity, Flat((x, 0), 2))

    with (
        world.observe(OnSet, Flat, callback=look),
        world.observe(OnChanged, Flat, callback=interfere),
    ):
        world.query(Flat).run(shift, space, space, Vec2(0, 50), new_log())
    assert seen[:count] == [True] * count
    assert space.within((0, 1), (10 * count, 99)) == []
    assert space.at((10, 0)) == ids[:2]
    assert contacts.drain().began.tolist() == [ids[:2]]


def test_in_a_callback_the_loop_sees_queued_values_and_the_space_goes_back_until_they_apply():
    world, space, (a, b) = flat_world(0, 9)
    log, inside = new_log(), []

    def callback(event):
        world.set(b, Flat((2, 0)))
        world.query(Flat).run(shift, space, space, Vec2(1, 0), log)
        inside.append(space.at((0, 0)) + space.at((9, 0)))

    trigger = world.spawn(Tile((0, 0)))
    world.observe(OnSet, Tile, callback=callback)
    world.set(trigger, Tile((1, 1)))
    assert entries(log) == [1, a, 1, b, 1, b, 0]
    assert inside == [[a, b]]
    assert space.at((1, 0)) + space.at((3, 0)) == [a, b]


@kernel
def hoard(me: This, flat: Flat, space: Space, rounds: int, log: np.ndarray) -> None:
    first = space.near(me, math.inf)
    flat.pos += (1000, 0)
    kept = [space.at((0, 0)) for _ in range(rounds)]
    last = kept[-1]
    [second] = first[1:2]
    for number in first[0], first[-1], second, len(first[:-1]), len(first[5:2]), max(last):
        note(log, number)
    for answer in me in first, second in first, None in first, bool(first), not first:
        note(log, answer)
    note(log, len(kept[0]))
    note(log, first[rounds])


def test_a_result_is_a_sequence_that_nothing_later_in_its_row_alters():
    world, space, ids = flat_world(*[0] * 100)
    me, *others = ids
    world.add(me, Seeker)
    seeker = world.query(Flat).having(Seeker)
    numbers = [others[0], others[-1], others[1], 98, 0, others[-1]]
    expected = [*numbers, False, True, False, True, False, 99]
    log = new_log()
    seeker.run(hoard, space, 98, log)
    assert entries(log) == [*expected, others[98]]
    log = new_log()
    with pytest.raises(IndexError, match="out of range"):
        seeker.run(hoard, space, 99, log)
    assert entries(log) == expected
    assert space.at((2000, 0)) == [me]


@kernel
def wait_and_look(me: This, space: Space, flags: np.ndarray) -> None:
    flags[0] = 1
    for _ in range(2000):
        flags[1] += len(space.near(me, 1))


def test_a_space_that_another_thread_closes_during_the_loop_raises():
    world, flags = World(), np.zeros(2, np.int64)
    world.spawn_batch(100_000, arrays(Flat, pos=np.arange(200_000.0).reshape(-1, 2)))
    space, is_over = world.space(col(Flat).pos, cell=1), threading.Event()

    def close_once_begun():
        while not flags[0] and not is_over.wait(0.001):
            pass
        space.close()

    closer = threading.Thread(target=close_once_begun)
    closer.start()
    try:
        with pytest.raises(ClosedError):
            world.query(Flat).run(wait_and_look, space, flags)
    finally:
        is_over.set()
        closer.join()
    assert flags[0]


@kernel
def overwrite(me: This, space: Space) -> None:
    space.near(me, 1)[0] = 0


@kernel
def ask_in_three(me: This, space: Space) -> None:
    space.at((0, 0, 0))


@kernel
def ask_for_a_fraction(me: This, space: Space) -> None:
    space.nearest(me, 1.5)


@kernel
def ask_for_pairs(me: This, space: Space) -> None:
    space.pairs(1)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (overwrite, "read-only"),
        (ask_in_three, "a sequence of 2 numbers"),
        (ask_for_a_fraction, "k takes an integer"),
        (ask_for_pairs, "it may call near, within, at, nearest and offset"),
    ],
)
def test_what_a_kernel_may_not_do_with_a_space_is_named(function, words):
    world, space, _ = flat_world(0)
    with pytest.raises(TypeError, match=words):
        world.query(Flat).run(function, space)
