"""What `near`, `within`, `at`, `nearest` and `offset` give."""

import itertools
import math
import random

import numpy as np
import pytest

from brute_space import BruteSpace
from ecsreact import (
    Component,
    Disabled,
    IVec2,
    IVec3,
    Tag,
    Vec2,
    Vec3,
    World,
    col,
    f32,
    i8,
    i16,
    i32,
    u8,
    u16,
    u32,
    u64,
)


class Flat(Component):
    pos: Vec2


class Solid(Component):
    pos: Vec3


class Tile(Component):
    pos: IVec2


class Voxel(Component):
    pos: IVec3


class Hostile(Tag):
    pass


def filled(cls, points, cell=1, **options):
    world = World()
    ids = [world.spawn(cls(point)) for point in points]
    return world, world.space(col(cls).pos, cell=cell, **options), ids


@pytest.mark.parametrize("cell", [1e-300, 0.03, 1, 3.7, 1e300])
@pytest.mark.parametrize("sizes", [None, (20, 13, 5)], ids=["open", "wrapped"])
@pytest.mark.parametrize("cls", [Flat, Solid, Tile, Voxel])
def test_every_lookup_equals_a_search_of_all_whatever_the_cell(cls, sizes, cell):
    draws = random.Random(0)
    axes = 2 if cls in (Flat, Tile) else 3
    wrap = sizes and sizes[:axes]

    def point():
        draw = draws.uniform if cls in (Flat, Solid) and draws.random() < 0.7 else draws.randint
        return tuple(draw(-12, 12) for _ in range(axes))

    points = [point() for _ in range(120)]
    _, space, ids = filled(cls, points, cell, wrap=wrap)
    brute = BruteSpace(dict(zip(ids, points, strict=True)), wrap)
    for entity, own in list(zip(ids, points, strict=True))[:12]:
        other, r, k = point(), draws.choice([0, 1, 2, 2.5, 5, 9, 40]), draws.choice([1, 2, 9, 200])
        assert space.near(other, r) == brute.near(other, r)
        assert space.near(entity, r) == brute.near(own, r, entity)
        assert space.nearest(other, k) == brute.nearest(other, k)
        assert space.nearest(entity, k) == brute.nearest(own, k, entity)
        assert space.offset(entity, other) == brute.offset(own, other)
        high = tuple(at + draws.choice([0, 2, 4.5, 12, 30]) for at in other)
        assert space.within(other, high) == brute.within(other, high)
        assert entity in space.at(own) == brute.within(own, own)


@pytest.mark.parametrize("wrap", [None, (7.3, 5.1, 9.9)], ids=["open", "wrapped"])
def test_near_finds_an_entity_at_exactly_the_length_of_its_offset(wrap):
    points = np.random.default_rng(0).uniform(-9, 9, (40, 3))
    _, space, ids = filled(Solid, points, wrap=wrap)
    for a, b in itertools.permutations(ids, 2):
        distance = space.offset(a, b).length()
        assert b in space.near(a, distance)
        assert b not in space.near(a, math.nextafter(distance, 0))


@pytest.mark.parametrize("unit", [2.0**-1070, 2.0**-600, 2.0**600, 2.0**1020])
def test_distances_whose_squares_no_float_holds_are_compared_rightly(unit):
    _, space, (far, close, origin) = filled(Flat, [(6 * unit, 0), (3 * unit, 4 * unit), (0, 0)])
    assert space.near(origin, 0) == space.near(origin, 4 * unit) == []
    assert space.near(origin, 5 * unit) == [close]
    assert space.nearest(origin, 2) == [close, far]


def test_the_largest_floats_are_positions():
    most = np.finfo(float).max
    _, space, ids = filled(Flat, [(-most, most), (most, -most)] * 50)
    assert space.near((0, 0), math.inf) == ids
    assert space.near(ids[0], 1) == ids[2::2]
    assert space.nearest(ids[0], 51) == [*ids[2::2], ids[1], ids[3]]


def test_of_equally_near_entities_the_lower_id_comes_first():
    _, space, ids = filled(Tile, [(5, 0), (0, -5), (3, 4), (-4, 3), (1, 0)])
    assert space.nearest((0, 0)) == [ids[4]]
    assert space.nearest((0, 0), k=3) == [ids[4], ids[0], ids[1]]
    assert space.nearest((0, 0), 0) == []
    assert space.nearest((0, 0), np.int8(9)) == space.nearest((0, 0), 10**30) == [ids[4], *ids[:4]]


def test_ids_ascend_although_a_slot_is_used_again():
    world, space, ids = filled(Flat, [(0, 0)] * 3)
    world.despawn(ids[0])
    late = world.spawn(Flat((0, 0)))
    assert space.at((0, 0)) == space.nearest((1, 1), 3) == sorted([*ids[1:], late])


@pytest.mark.parametrize("cls", [Flat, Tile])
@pytest.mark.parametrize("reuses", [0, 2**15], ids=["short ids", "long ids"])
def test_any_number_of_ids_ascend(cls, reuses):
    draws, world = random.Random(0), World()
    space = world.space(col(cls).pos, cell=1)
    world.spawn_batch(2 * reuses, Hostile)
    for _ in range(reuses):
        world.despawn(world.spawn())
    ids = [world.spawn(cls((0, 0)))]
    for _ in range(140):
        ids += [world.spawn(cls((draws.randint(0, 1), 0))) for _ in range(2)]
        world.despawn(ids.pop(draws.randrange(1, len(ids))))
        assert space.near((0, 0), 1) == sorted(ids)


@pytest.mark.parametrize("cls", [Flat, Tile])
def test_members_are_found_as_they_multiply_spread_and_leave(cls):
    draws, world, points = random.Random(0), World(), {}
    space = world.space(col(cls).pos, cell=2)

    def check(around):
        brute, high = BruteSpace(points), (around[0] + 4, around[1] + 2)
        assert space.within(around, high) == brute.within(around, high)
        assert space.nearest(around, 3) == brute.nearest(around, 3)

    for reach in [*range(1, 30), 10**9]:
        for _ in range(20):
            point = draws.randint(-reach, reach), draws.randint(-reach, reach)
            points[world.spawn(cls(point))] = point
        check(point)
    while points:
        for entity in draws.sample(sorted(points), 20):
            world.despawn(entity)
            point = points.pop(entity)
        check(point)


def test_an_empty_space_finds_nothing():
    _, space, _ = filled(Flat, [])
    assert space.near((0, 0), math.inf) == space.nearest((0, 0)) == space.at((0, 0)) == []
    assert len(space) == 0


def test_an_entity_is_left_out_but_not_another_at_its_position():
    _, space, (a, b) = filled(Flat, [(1, 1), (1, 1)])
    assert space.near(a, 0) == space.nearest(a, 2) == space.near(np.int64(a), 1) == [b]
    assert space.near((1, 1), 0) == [a, b]


def test_a_place_need_not_be_a_member(world):
    hero, sleeper = world.spawn(Flat((0, 0))), world.spawn(Flat((1, 0)), Hostile, Disabled)
    orc = world.spawn(Flat((2, 0)), Hostile)
    enemies = world.space(col(Flat).pos, cell=1, query=world.query().having(Hostile))
    assert enemies.near(hero, 5) == enemies.nearest(sleeper, 5) == [orc]
    assert enemies.offset(hero, sleeper) == (1, 0)
    assert len(enemies) == 1
    assert [each in enemies for each in (hero, sleeper, orc, "orc")] == [False, False, True, False]


def test_a_point_is_any_sequence_of_real_numbers():
    from pygame import Vector2

    _, space, ids = filled(Tile, [(1, 2)])
    points = [1, 2], np.array([1, 2]), np.float32([1, 2]), Vector2(1, 2), (np.int8(1), 2.0)
    for point in (*points, range(1, 3), Vec2(1, 2), IVec2(1, 2)):
        assert space.at(point) == space.near(point, np.float32(0)) == ids


@pytest.mark.parametrize("wrap", [None, (10, 10)], ids=["open", "wrapped"])
@pytest.mark.parametrize("count", [1, 100])
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_position_that_is_not_finite_is_in_no_result(bad, count, wrap):
    world, space, (good, *lost) = filled(Flat, [(1, 1), *[(1, bad)] * count], wrap=wrap)
    assert space.near((0, 0), math.inf) == space.nearest((0, 0), 5) == [good]
    assert space.within((-math.inf, -math.inf), (math.inf, math.inf)) == [good]
    for place in lost[0], (1, bad):
        assert space.near(place, math.inf) == space.nearest(place) == []
    assert space.at((1, bad)) == []
    assert len(space) == count + 1
    assert lost[0] in space
    world.set(lost[0], Flat((1, 1)))
    world.set(good, Flat((bad, 1)))
    assert space.near((0, 0), math.inf) == [lost[0]]


def test_a_box_has_its_edges_and_is_empty_when_reversed():
    _, space, ids = filled(Flat, [(0, 0), (2, 3), (2, math.nextafter(3, 4)), (-0.0, 1)])
    assert space.within((0, 0), (2, 3)) == [ids[0], ids[1], ids[3]]
    assert space.within((2, 0), (0, 3)) == space.within((0, math.nan), (2, 3)) == []
    assert space.within((1, -math.inf), (math.inf, math.inf)) == ids[1:3]


def test_a_wrapped_position_counts_modulo_the_size():
    _, space, ids = filled(Flat, [(0, 5), (100, 5), (-300, 105), (-1e-20, 5)], wrap=(100, 100))
    assert space.at((0, 5)) == space.at((200, -95)) == space.near((99.5, 5), 0.5) == ids


def test_a_box_crosses_the_seam_and_lists_no_id_twice():
    _, space, ids = filled(Tile, [(x, 0) for x in range(8)], wrap=(8, 8))
    assert space.within((-1, -1), (1, 1)) == space.within((7, 8), (9, 8)) == [*ids[:2], ids[7]]
    assert space.within((-2, 0), (4, 0)) == ids[:5] + ids[6:]
    assert space.within((-2, 0), (5, 0)) == space.within((-99, -99), (99, 99)) == ids
    assert space.near((0, 0), 1000) == ids


def test_a_box_of_nearly_a_whole_turn_is_not_rounded_to_a_line():
    _, space, ids = filled(Flat, [(50, 0)], wrap=(100, 100))
    for low in np.linspace(-3, -0.001, 200).tolist():
        assert space.within((low, 0), (math.nextafter(low + 100, 0), 0)) == ids


def test_an_offset_takes_the_shorter_way_and_reverses_with_its_places():
    _, space, (a, b) = filled(Flat, [(1, 0), (9, 3)], wrap=(10, 6))
    assert space.offset(a, b) == -space.offset(b, a) == (-2, 3)


@pytest.mark.parametrize(
    ("cls", "to", "wrap", "expected"),
    [
        (Flat, (3, 4), None, Vec2(2, 3)),
        (Solid, (3, 4, 5), None, Vec3(2, 3, 4)),
        (Tile, (3, np.int16(4)), None, IVec2(2, 3)),
        (Voxel, (3, 4, 5), (5, 5, 5.0), IVec3(2, -2, -1)),
        (Tile, (3.5, 4), None, Vec2(2.5, 3)),
        (Tile, (3, 4), (9, 4.5), Vec2(2, -1.5)),
    ],
)
def test_an_offset_is_an_integer_vector_where_all_is_whole(cls, to, wrap, expected):
    _, space, [entity] = filled(cls, [(1,) * len(to)], wrap=wrap)
    offset = space.offset(entity, to)
    assert (offset, type(offset)) == (expected, type(expected))


@pytest.mark.parametrize("kind", [float, f32, int, i8, i16, i32, u8, u16, u32, u64], ids=range(10))
@pytest.mark.parametrize("count", [1, 100])
def test_any_kind_of_number_is_an_axis(world, kind, count):
    class Spot(Component):
        x: kind
        y: kind

    x = 200 if kind in (u8, u16, u32, u64) else -100
    ids = world.spawn_batch(count, Spot(x, 7)).tolist()
    space = world.space(col(Spot).x, col(Spot).y, cell=2)
    assert space.at((x, 7)) == space.near((x - 3, 3), 5) == ids
    assert space.offset((0, 0), ids[0]) == (x, 7)


def test_axes_may_come_from_vectors_and_from_several_components(world):
    entity, _ = world.spawn(Solid((1, 2, 3)), Tile((4, 5))), world.spawn(Solid((1, 2, 3)))
    ground = world.space(col(Solid).pos.z, col(Tile).pos.y, col(Solid).pos.x, cell=1)
    assert ground.at((3, 5, 1)) == [entity]
    world.get(entity, Tile).pos = (4, 6)
    assert (ground.at((3, 5, 1)), ground.at((3, 6, 1)), len(ground)) == ([], [entity], 1)


def test_large_integers_that_floats_hold_are_exact():
    _, space, (a, b, c) = filled(Tile, [(2**53, 0), (2**53 - 1, 0), (-(2**63), 10**18)])
    assert space.at((2**53, 0)) == space.near(b, 1) == [a]
    assert space.offset(c, b) == IVec2(2**63 + 2**53 - 1, -(10**18))


@pytest.mark.parametrize("count", [2, 100])
def test_an_integer_that_no_float_equals_is_refused_until_it_is_mended(count):
    world, space, ids = filled(Tile, [(2**53 + 1, 0), *[(0, 0)] * count])
    for _ in range(2):
        with pytest.raises(OverflowError, match=f"entity {ids[0]} has a coordinate"):
            space.at((2**53, 0))
    with pytest.raises(OverflowError, match=f"entity {ids[0]} has a coordinate"):
        space.offset(ids[0], (0, 0))
    assert len(space) == count + 1
    world.set(ids[0], Tile((5, 0)))
    assert space.at((5, 0)) == [ids[0]]
    with pytest.raises(OverflowError, match="no float equals the coordinate"):
        space.at((2**53 + 1, 0))
    world.set(ids[1], Tile((0, 2**63 - 1)))
    with pytest.raises(OverflowError):
        space.nearest((0, 0))
    world.despawn(ids[1])
    assert space.at((0, 0)) == ids[2:]
