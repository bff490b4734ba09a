"""A generator gives a compiled kernel NumPy's own draws and errors."""

import math
import re

import numba
import numpy as np
import pytest

from components import Health, Position
from ecsreact import kernel

BIT_GENERATORS = [np.random.PCG64, np.random.MT19937, np.random.Philox, np.random.SFC64]


def assert_alike(world, function, component, bits, *arguments):
    """Run a kernel, and its function on as many components, each with a generator of its own."""
    ours, numpys = (np.random.Generator(bits(7)) for _ in range(2))
    ids = world.query(component).entities()
    expected = [component() for _ in ids]
    try:
        for each in expected:
            function(each, numpys, *arguments)
    except (ValueError, OverflowError) as error:
        with pytest.raises(type(error), match=f"^{re.escape(str(error))}$"):
            world.query(component).run(function, ours, *arguments)
    else:
        world.query(component).run(function, ours, *arguments)
        assert [repr(world.get(entity, component)) for entity in ids] == list(map(repr, expected))
    assert ours.integers(2**20, size=3).tolist() == numpys.integers(2**20, size=3).tolist()


@kernel
def roll(health: Health, rng, low, high):
    health.current = rng.integers(low, high=high)
    health.maximum = rng.integers(high) if high > -5 else 0


@pytest.mark.parametrize("bits", BIT_GENERATORS)
def test_integers_of_every_range(world, bits):
    world.spawn_batch(200, Health())
    counts = [1, 2, 6, 2**31 + 1, 2**32 - 1, 2**32, 2**32 + 1, 2**62 + 2**61]
    extremes = [(-(2**63), 2**63 - 1), (-(2**63), 5), (-9, -6), (0, 0), (3, 3), (4, 1), (-3, -1)]
    for low, high in [(0, count) for count in counts] + extremes:
        assert_alike(world, roll, Health, bits, low, high)


@kernel
def spread(position: Position, rng, first, second):
    position.x = rng.uniform(first, second) + rng.uniform() + rng.uniform(high=3) + rng.random()
    position.y = rng.normal() + rng.normal(scale=2) + rng.normal(1)


@kernel
def bell(position: Position, rng, centre, scale):
    position.x = rng.normal(centre, scale)


@pytest.mark.parametrize("function", [spread, bell])
def test_floats_and_bad_bounds(world, function):
    world.spawn_batch(50, Position())
    for bounds in [(-1.0, 2.5), (2.0, 2.0), (2.0, -1.0), (0.0, -0.0), (0.0, math.nan)]:
        assert_alike(world, function, Position, np.random.PCG64, *bounds)
    # Enough to reach the normal distribution's tail, which has a formula of its own.
    world.spawn_batch(20_000, Position())
    assert_alike(world, function, Position, np.random.PCG64, 0.0, 1.0)


@kernel
def pick(health: Health, rng, items, count):
    health.current = rng.choice(items) + rng.choice((10, 20, 30))
    health.maximum = rng.choice(count)


def test_a_generator_in_a_tuple_draws_alike(world):
    @kernel
    def roll_one(health: Health, dice):
        rng, sides = dice
        health.current = rng.integers(sides)

    entity = world.spawn(Health())
    world.query(Health).run(roll_one, (np.random.default_rng(1), 1000))
    assert world.get(entity, Health).current == np.random.default_rng(1).integers(1000)


def test_choice(world):
    world.spawn_batch(50, Health())
    for size, count in [(5, 9), (1, 1), (0, 1), (1, 0)]:
        assert_alike(world, pick, Health, np.random.PCG64, np.arange(size), count)


@numba.njit(numba.float64(numba.typeof(np.random.default_rng())))
def waiting_time(rng):
    return rng.exponential(2.0)


@kernel
def others(position: Position, rng):
    position.x = rng.integers(5, size=3).sum() + rng.integers(1, 6, endpoint=True)
    position.y = waiting_time(rng) + rng.poisson(3.0) + rng.uniform(0, 1, 2)[1]


def test_numbas_own_draws_still_work(world):
    world.spawn_batch(50, Position())
    assert_alike(world, others, Position, np.random.PCG64)
