"""What a kernel that sees the world does without Numba, case by case.

`tests/model/test_kernel_oracle.py` holds compiled kernels to the same.
"""

import copy
import sys

import numpy as np
import pytest

from ecsreact import (
    ChildOf,
    ComponentExistsError,
    DeadEntityError,
    Disabled,
    EcsError,
    OnAdd,
    This,
    Vec2,
    World,
    col,
    kernel,
)
from model.kernels.schema import Badge, Body, Contact, Health, Likes, Red, Scored, Tile, Twin

pytestmark = pytest.mark.filterwarnings("ignore:kernel .* runs row by row")


@pytest.fixture(autouse=True)
def _without_numba(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)


@pytest.fixture
def line(world):
    """Four entities, at x = 0 to 3."""
    return [world.spawn(Body(Vec2(x, 0)), Health()) for x in range(4)]


def in_a_kernel(world, *spaces):
    """A decorator that calls its function at once, in a kernel, with what that is given."""

    def run(action):
        @kernel
        def once(_: This, inner, first=None):
            action(inner, *([first] if spaces else []))

        query = world.query()
        query.among(query.entities()[:1]).run(once, world, *spaces)

    return run


def test_a_despawn_shows_at_once_with_its_cascade(world, line):
    first, parent, child, last = line
    world.relate(child, ChildOf, parent)
    world.relate(first, Likes, child)
    world.relate(first, Contact, child)
    turns = []

    @kernel
    def hunt(me: This, world: World, space):
        turns.append(me)
        world.despawn(parent)
        assert child not in world
        assert not world.has(child, Body)
        assert not world.has(first, Likes)
        assert world.try_get(child, Body) is None
        assert world.try_edge(first, Contact, child) is None
        assert world.target(first, Likes) is None
        assert list(space.nearest(first, 1)) == list(space.near(first, 9)) == [last]
        assert (len(space), child in space) == (2, False)

    world.query().run(hunt, world, world.space(col(Body).pos, cell=1))
    assert sorted(turns) == sorted(world) == [first, last]


def test_the_handles_of_a_despawned_entity_raise_as_in_python(world, line):
    handle = world.get(line[0], Body)

    @kernel
    def expire(me: This, body: Body, world: World):
        world.despawn(me)
        body.heat = 1

    with pytest.raises(DeadEntityError) as in_kernel:
        world.query(Body).run(expire, world)
    with pytest.raises(DeadEntityError) as in_python:
        handle.heat = 1
    assert str(in_kernel.value) == str(in_python.value)
    assert sorted(world) == line[1:]


def test_a_cascade_spares_what_an_earlier_call_cuts_off(world, line):
    heir, parent, child, twin = line
    world.relate(child, ChildOf, parent)
    world.relate(twin, Twin, parent)

    @in_a_kernel(world)
    def _(world):
        world.relate(child, ChildOf, heir)
        world.unrelate(parent, Twin)
        world.despawn(parent)
        assert child in world
        assert twin in world

    assert sorted(world) == [heir, child, twin]
    assert world.target(child, ChildOf) == heir


def test_set_assigns_what_the_entity_has_and_records_the_rest(world, line):
    entity = line[0]
    world.add(entity, Badge(1))

    @in_a_kernel(world)
    def _(world):
        badge = world.get(entity, Badge)
        world.remove(entity, Health)
        world.set(entity, Badge(2), Health(9), Tile(), Red)
        assert (badge.rank, world.get(entity, Badge).rank) == (1, 2)
        assert world.get(entity, Health).current == 3
        assert not world.has(entity, Tile)

    assert world.get(entity, Health).current == 9
    assert world.has(entity, Tile, Red)


def test_a_clone_has_the_values_of_its_call_and_cannot_be_read_until_the_end(world, line):
    made = []

    @in_a_kernel(world)
    def _(world):
        world.get(line[0], Health).current = 7
        made.append(world.clone(line[0]))
        world.get(line[0], Health).current = 8
        world.despawn(line[0])
        world.add(made[0], Red)
        with pytest.raises(DeadEntityError, match="does not exist yet"):
            world.get(made[0], Health)

    assert world.get(made[0], Health).current == 7
    assert world.has(made[0], Red)


def test_recorded_calls_follow_the_rules_of_commands_after_an_exception_too(world, line):
    def fail(world):
        world.despawn(line[1])
        world.add(line[1], Red)
        world.add(line[2], Health())
        world.add(line[3], Disabled)
        raise ArithmeticError

    with pytest.raises(ComponentExistsError) as caught:
        in_a_kernel(world)(fail)
    assert isinstance(caught.value.__context__, ArithmeticError)
    assert sorted(world.query().entities()) == [line[0], line[2]]


def test_an_emit_keeps_its_place_among_the_calls(world, line):
    scores = world.events(Scored)
    world.observe(OnAdd, Red, lambda _: world.emit(Scored(None, 2)))

    @in_a_kernel(world)
    def _(world):
        world.emit(Scored(None, 1))
        world.add(line[0], Red)
        world.emit(Scored(None, 3))
        assert scores.drain() == []

    assert [score.points for score in scores.drain()] == [1, 2, 3]


def test_conditions_are_judged_before_the_loop(world, line):
    world.get(line[3], Health).current = 0
    healthy = world.query(Health).where(col(Health).current > 0)
    turns = []

    @kernel
    def swap(me: This, world: World, space):
        turns.append(me)
        for entity in line:
            world.get(entity, Health).current = int(entity == line[3])
        world.get(line[2], Body).pos = Vec2(2.5, 0)
        assert list(space.nearest((3, 0), 2)) == [line[2], line[1]]
        assert list(space.at((2.5, 0))) == [line[2]]
        assert len(space) == 3

    healthy.run(swap, world, world.space(col(Body).pos, cell=1, query=healthy))
    assert turns == line[:3]


def test_the_id_that_a_generator_chooses_is_an_id_everywhere(world, line):
    @in_a_kernel(world, world.space(col(Body).pos, cell=1))
    def _(world, space):
        chosen = np.random.default_rng(0).choice(space.at((2, 0)))
        world.get(line[0], Health).friend = chosen
        world.set(chosen, Health(5))
        assert world.get(chosen, Health).current == 5
        world.despawn(chosen)
        assert chosen not in world
        with pytest.raises(DeadEntityError, match=f"entity {line[2]} is not alive"):
            space.near(chosen, 1)

    assert world.get(line[0], Health).friend == line[2]
    assert line[2] not in world


def test_the_world_meets_the_types_in_the_order_that_the_kernel_names_them(world, line):
    @kernel
    def decorate(me: This, world: World):
        world.add(me, Red) if me != line[0] else world.add(me, Badge())

    world.query().run(decorate, world)
    assert world.type_index(Red) < world.type_index(Badge)


def test_a_handle_still_passes_for_its_class(world, line):
    @in_a_kernel(world)
    def _(world):
        health = world.get(line[0], Health)
        assert isinstance(health, Health)
        assert health == copy.copy(health) == Health()
        assert repr(health) == repr(Health())


def test_the_overrides_of_a_subclass_are_not_called():
    class Guarded(World):
        def has(self, *_):
            raise AssertionError

    world = Guarded()
    entity = world.spawn(Body())

    @in_a_kernel(world)
    def _(world):
        assert world.has(entity, Body)


def test_what_a_compiled_kernel_cannot_use_is_refused(world, line):
    @in_a_kernel(world, world.space(col(Body).pos, cell=1))
    def _(world, space):
        with pytest.raises(TypeError, match="the world's clear"):
            world.clear()
        with pytest.raises(TypeError, match="a space's pairs"):
            space.pairs(1)


def test_a_parallel_kernel_sees_every_entity_as_it_was_before_the_loop(world, line):
    @kernel(parallel=True)
    def shift(me: This, body: Body, world: World, space):
        body.pos += (10, 0)
        body.heat = body.pos.x + world.get(me, Body).pos.x / 4
        body.heat += sum(100 * world.get(other, Body).pos.x for other in space.near(me, 1))

    world.query(Body).run(shift, world, world.space(col(Body).pos, cell=1))
    assert [world.get(entity, Body).heat for entity in line] == [110, 211.25, 412.5, 213.75]


def test_every_row_of_a_parallel_kernel_runs_and_the_first_error_is_raised(world, line):
    @kernel(parallel=True)
    def warm(body: Body):
        body.heat = 1
        if body.pos.x in (1, 2):
            raise ArithmeticError(body.pos.x)

    with pytest.raises(ArithmeticError, match="1"):
        world.query(Body).run(warm)
    assert [body.heat for _, body in world.query(Body)] == [1] * 4


@pytest.mark.parametrize(
    "write",
    [
        lambda me, world, arrays: world.despawn(me),
        lambda me, world, arrays: world.set(me, Health(0)),
        lambda me, world, arrays: setattr(world.get(me, Health), "current", 0),
        lambda me, world, arrays: arrays[0].__setitem__(0, 1),
    ],
)
def test_a_parallel_kernel_may_write_only_its_own_row(world, line, refused, write):
    @kernel(parallel=True)
    def intrude(me: This, world: World, arrays):
        write(me, world, arrays)

    array = np.zeros(1)
    with refused(TypeError, "parallel"):
        world.query().run(intrude, world, (array,))
    assert array.flags.writeable
    assert not array.any()


def test_a_parallel_kernel_takes_no_generator(world):
    @kernel(parallel=True)
    def jitter(body: Body, rng):
        body.heat = rng.random()

    with pytest.raises(TypeError, match="Generator") as caught:
        world.query(Body).run(jitter, np.random.default_rng())
    assert isinstance(caught.value, EcsError)
