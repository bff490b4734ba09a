"""`Space.pairs`, beside a search of every two positions."""

import math
import sys

import numpy as np
import pytest

from brute_space import BruteSpace
from ecsreact import ClosedError, Component, EcsError, IVec2, Tag, Vec2, Vec3, World, arrays, col
from isolated import isolated


class Flat(Component):
    pos: Vec2


class Solid(Component):
    pos: Vec3


class Tile(Component):
    pos: IVec2


class Chosen(Tag): ...


def scatter(world, cls, points, *tags):
    ids = world.spawn_batch(len(points), arrays(cls, pos=points), *tags)
    return dict(zip(ids.tolist(), points.tolist(), strict=True))


@pytest.mark.parametrize("r", [0, 1, 2.5, 7, math.inf])
@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize(("cls", "axes"), [(Flat, 2), (Solid, 3), (Tile, 2)])
def test_pairs_equal_those_of_a_full_search_whatever_the_cell(world, cls, axes, wraps, r):
    random = np.random.default_rng(axes)
    wrap = (12, 9, 5)[:axes] if wraps else None
    points = random.integers(-8, 8, (90, axes))
    if cls is not Tile:
        points = points + random.random(points.shape) * (random.random((90, 1)) < 0.5)
    # Reused slots put the order of the ids apart from that of the slots.
    world.despawn_batch(world.spawn_batch(60)[::2])
    chosen = scatter(world, cls, points[:40], Chosen)
    everyone = BruteSpace(chosen | scatter(world, cls, points[40:]), wrap)
    alone, between = everyone.pairs(r), everyone.pairs(r, BruteSpace(chosen, wrap))
    for cell in 1e-6, 1, 3, 1e6:
        space = world.space(col(cls).pos, cell=cell, wrap=wrap)
        few = world.space(col(cls).pos, cell=2, wrap=wrap, query=world.query().having(Chosen))
        assert space.pairs(r).tolist() == alone
        assert space.pairs(r, few).tolist() == between
        assert few.pairs(r, space).tolist() == sorted([b, a] for a, b in between)


def test_a_space_paired_with_itself_gives_both_orders(world):
    a, b = world.spawn(Flat(Vec2(0, 0))), world.spawn(Flat(Vec2(1, 0)))
    space = world.space(col(Flat).pos, cell=1)
    assert space.pairs(1, other=space).tolist() == [[a, b], [b, a]]


def test_an_entity_with_a_position_in_each_space_is_not_paired_with_itself(world):
    a, b = world.spawn(Flat(Vec2(0, 0)), Tile(IVec2(0, 1))), world.spawn(Tile(IVec2(1, 0)))
    flat, tiles = world.space(col(Flat).pos, cell=1), world.space(col(Tile).pos, cell=1)
    assert flat.pairs(1, tiles).tolist() == [[a, b]]


def test_positions_that_are_not_finite_are_in_no_pair(world):
    for x in math.nan, math.inf, math.inf, 0:
        world.spawn(Flat(Vec2(x, 0)))
    pairs = world.space(col(Flat).pos, cell=1).pairs(math.inf)
    assert (pairs.shape, pairs.dtype) == ((0, 2), np.int64)


@pytest.mark.parametrize("between", [False, True])
def test_a_result_of_millions_is_complete(world, between):
    ids = world.spawn_batch(1600, Flat(Vec2(3, 3)))
    space = world.space(col(Flat).pos, cell=1)
    ones = np.ones((len(ids), len(ids)))
    rows = np.argwhere(ones - np.eye(len(ids)) if between else np.triu(ones, 1))
    assert np.array_equal(space.pairs(0, space if between else None), ids[rows])


@pytest.mark.parametrize(
    ("spacing", "gap", "cell", "r"),
    [(1e15, 0, 1, 1e6), (1e15, 0, 1, 1), (1e7, 1e6, 1, 1e6), (10, 1, 1e9, 1), (1, 0, 1e9, 0)],
)
@isolated
def test_odd_scales_do_not_make_every_entity_look_at_every_other(spacing, gap, cell, r):
    world, count = World(), 150_000
    points = np.stack(np.divmod(np.arange(count), 400), axis=1) * float(spacing)
    firsts = world.spawn_batch(count, arrays(Flat, pos=points))
    seconds = world.spawn_batch(count, arrays(Flat, pos=points + np.array([gap, 0])))
    pairs = world.space(col(Flat).pos, cell=cell).pairs(r)
    assert np.array_equal(pairs, np.stack([firsts, seconds], axis=1))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how much memory is free")
@pytest.mark.parametrize("spread", [0, 100])
@isolated
def test_too_many_pairs_are_refused_before_they_fill_the_memory(spread):
    import resource

    world = World()
    points = np.random.default_rng(0).random((500_000, 2)) * spread
    world.spawn_batch(len(points), arrays(Flat, pos=points))
    space = world.space(col(Flat).pos, cell=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for call in (
        lambda: space.pairs(1e6),
        lambda: space.pairs(1e6, space),
        space.contacts(1e6).drain,
    ):
        with pytest.raises(MemoryError, match="more memory than is free") as caught:
            call()
        assert isinstance(caught.value, EcsError)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak < 400 * 1024


@pytest.mark.parametrize("method", ["pairs", "contacts"])
def test_bad_arguments_are_refused_with_the_cause(world, method):
    space, closed = world.space(col(Flat).pos, cell=1), world.space(col(Flat).pos, cell=1)
    closed.close()
    for arguments, error, words in [
        ((-1,), ValueError, "0 or more"),
        ((math.nan,), ValueError, "0 or more"),
        (("far",), TypeError, "distance"),
        ((1, world.query(Flat)), TypeError, "give a Space"),
        ((1, World().space(col(Flat).pos, cell=1)), ValueError, "different worlds"),
        ((1, world.space(col(Solid).pos, cell=1)), ValueError, "2 dimensions and the other has 3"),
        ((1, world.space(col(Flat).pos, cell=1, wrap=(8, 6))), ValueError, r"no wrap.*8.0, 6.0"),
        ((1, closed), ClosedError, "space is closed"),
    ]:
        with pytest.raises(error, match=words) as caught:
            getattr(space, method)(*arguments)
        assert isinstance(caught.value, EcsError)
    with pytest.raises(ClosedError, match="space is closed"):
        getattr(closed, method)(1)
