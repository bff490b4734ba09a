"""A kernel may call other kernels, and the classes of components."""

import copy
import math
import sys
from dataclasses import field

import numpy as np
import pytest

from components import OTHER_NATIVES, Cell, Damaged, Label, Natives, Position, Team, Velocity
from ecsreact import Component, Entity, Relation, This, Vec2, World, kernel, u64

this_module = sys.modules[__name__]
GAIN = 2.0


@kernel
def heading(velocity: Velocity, bias=Vec2(0, 1)):  # noqa: B008
    return Vec2(velocity.x, velocity.y) * GAIN + bias


@kernel
def jitter(rng, spread):
    return None if rng.random() < 0.5 else rng.normal(0, spread)


@kernel
def push(position: Position, by: Vec2):
    position.x += by.x
    position.y += by.y


def wander(position: Position, velocity: Velocity, rng):
    push(position, heading(velocity))
    this_module.push(by=heading(velocity, bias=(1, 1)), position=position)
    if (noise := jitter(rng, 2)) is not None:
        position.x += noise
    return position.x


def test_a_called_kernel_takes_handles_and_values_and_may_return_one(world):
    ids = [world.spawn(Position(), Velocity(index, 1)) for index in range(8)]
    world.query(Position, Velocity).run(kernel(wander), np.random.default_rng(0))
    twin = np.random.default_rng(0)
    for index, entity in enumerate(ids):
        expected = Position()
        assert kernel(wander)(expected, Velocity(index, 1), twin) == expected.x
        assert world.get(entity, Position) == expected


def test_a_called_kernel_reads_the_globals_as_they_are_when_its_caller_compiles(world, monkeypatch):
    def steer(position: Position, velocity: Velocity):
        position.x = heading(velocity).x

    entity = world.spawn(Position(), Velocity(1))
    for gain in (3.0, 4.0):
        monkeypatch.setattr(this_module, "GAIN", gain)
        world.query(Position, Velocity).run(kernel(steer))
        assert world.get(entity, Position).x == gain


@kernel
def maybe(number):
    return None if number < 0 else number


@kernel
def compare(table, natives: Natives, velocity: Velocity | None):
    for index in range(len(table)):
        left, right = maybe(index // 3 - 1), maybe(index % 3 - 1)
        aim = Vec2(left, 0) if left is not None else None
        table[index, :6] = left == right, left != right, left == 1, left != 0, not left, bool(aim)
        table[index, 6:10] = not aim, not velocity, bool(natives), left == None  # noqa: E711
        table[index, 10] = 1 if left else 2 if velocity else 3
        if found := maybe(index - 4):
            table[index, 11] = int(found) + float(found) + min(found, 2) + table[found, 0]
            table[index, 11] += abs(found) + round(found) + len(range(found)) + math.sqrt(found)
        while (index := index - 5) > 0 and natives.owner != index:
            table[index, 12] += tuple(Vec2(index, 1)) < tuple(Vec2(2, 2))


def test_what_may_be_none_is_tested_and_compared_as_in_python(world):
    query, entity = world.query(Natives).optional(Velocity), world.spawn(Natives())
    for velocity in (None, Velocity()):
        table, expected = np.zeros((2, 9, 13), np.int64)
        query.run(compare, table)
        compare(expected, Natives(), velocity)
        assert table.tolist() == expected.tolist()
        world.set(entity, Velocity())


class Seed(Component):
    state: u64 = 0
    side: int = 0


@kernel
def advanced(state):
    return state * 6364136223846793005 + 1442695040888963407


@kernel
def draw(seed: Seed):
    made = Seed(advanced(advanced(seed.state)), side=seed.state % 3 - 2)
    seed.state, seed.side = made.state, made.side


def test_u64_arithmetic_holds_in_called_kernels_and_constructors(world):
    entity = world.spawn(Seed(2**63 + 1))
    world.query(Seed).run(draw)
    assert world.get(entity, Seed) == Seed(advanced(advanced(2**63 + 1)) % 2**64, -2)


@kernel
def copy_into(own, made):
    own.double, own.single, own.whole, own.int8 = made.double, made.single, made.whole, made.int8
    own.int16, own.int32, own.uint8, own.uint16 = made.int16, made.int32, made.uint8, made.uint16
    own.uint32, own.uint64, own.flag, own.team = made.uint32, made.uint64, made.flag, made.team
    own.target, own.owner = Entity(made.target), made.owner


@kernel
def rebuild(own: Natives, values, has_defaults):
    copy_into(own, Natives() if has_defaults else Natives(*values))


def test_a_constructor_takes_every_native_type_and_has_the_defaults(world):
    entity, values = world.spawn(Natives()), tuple(OTHER_NATIVES.values())
    world.query(Natives).run(rebuild, values, False)
    assert world.get(entity, Natives) == Natives(**OTHER_NATIVES)
    world.query(Natives).run(rebuild, values, True)
    assert world.get(entity, Natives) == Natives()


class Shot(Component, kw_only=True):
    aim: Vec2 = Vec2(1, 2)
    team: Team = Team.BLUE
    age: int = field(default=3, init=False)
    name: str = "shot"


class Spring(Relation):
    length: float = 1.5


@kernel
def assemble(position: Position, team):
    shot = Shot(team=team, name="flare")
    position.x = shot.aim.y + shot.team.value * 10 + shot.age * 100 + Shot(aim=(0, 1000)).aim.y
    position.y = Cell(column=2, row=1).column + Spring().length + Damaged(10).amount
    Label("unused")


def test_keywords_vectors_frozen_components_edges_and_events_can_be_made(world, refused):
    entity = world.spawn(Position())
    world.query(Position).run(assemble, 1)
    assert world.get(entity, Position) == Position(1312, 13.5)
    with refused(ValueError, r"Shot\.team takes only members of Team"):
        world.query(Position).run(assemble, 2)


@kernel
def swap(me: This, position: Position, cell: Cell, world: World, other, table):
    theirs = world.try_get(other, Position)
    table[:4] = position == theirs, position != theirs, cell == Cell(1, 2), position == cell
    mine = copy.copy(position)
    position.x = theirs.x
    world.set(other, mine)


@pytest.mark.parametrize(
    ("mine", "theirs", "is_equal"), [(1, 2, 0), (0.0, -0.0, 1), (math.nan, math.nan, 1)]
)
def test_whole_components_are_compared_and_copied(world, mine, theirs, is_equal):
    me, other = world.spawn(Position(mine), Cell(1, 2)), world.spawn(Position(theirs))
    table = np.zeros(4, np.int64)
    world.query(Position, Cell).run(swap, world, other, table)
    assert table.tolist() == [is_equal, 1 - is_equal, 1, 0]
    assert repr(world.get_batch([me, other], Position).x) == repr(np.array([theirs, mine], float))


def test_none_equals_no_component_and_has_no_field(world):
    world.spawn(Position(), Cell(0, 0))
    table = np.zeros(4, np.int64)
    with pytest.raises(AttributeError, match="'NoneType' object"):
        world.query(Position, Cell).run(swap, world, world.spawn(), table)
    assert table.tolist() == [0, 1, 0, 0]
