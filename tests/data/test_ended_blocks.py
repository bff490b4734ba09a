"""After a block, its fields read as it left them, whatever has happened to the world since."""

import random

import numpy as np
import pytest

from components import Frozen, Health, Position, Velocity
from ecsreact import arrays

# So large that a few changes are noted one by one, and many make the block copy its fields.
SIZE = 8192
XS = np.arange(SIZE, dtype=float)


@pytest.fixture
def ids(world):
    return world.spawn_batch(SIZE, arrays(Position, x=XS), Velocity())


def moved(world):
    """Return the columns of a block that has ended, none of whose arrays is held."""
    with world.query(Position).columns() as (_, position):
        position.x += 1
        position.y -= 1
    return position


def assert_as_left(position):
    assert np.array_equal(position.x, XS + 1)
    assert np.array_equal(position.y, np.full(SIZE, -1.0))


def change_one_row(world, rng, ids):
    entity = int(rng.choice([*ids[:3], *ids[-3:], rng.choice(ids)]))
    choice = rng.randrange(6)
    if entity not in world or choice == 0:
        world.spawn(Position(-5.0, -5.0), Velocity())
    elif choice == 1:
        world.despawn(entity)
    elif choice == 2:
        world.add(entity, Frozen)
    elif choice == 3:
        world.remove(entity, Frozen)
    elif choice == 4:
        world.set(entity, Position(rng.random(), rng.random()))
    else:
        world.get(entity, Position).x = rng.random()


@pytest.mark.parametrize("changes", [1, 20, 200])
@pytest.mark.parametrize("seed", range(4))
def test_changes_to_single_rows_do_not_show(world, ids, seed, changes):
    position, rng = moved(world), random.Random(seed)
    for _ in range(changes):
        change_one_row(world, rng, ids)
    assert_as_left(position)


def test_no_way_of_writing_shows(world, ids, write):
    position = moved(world)
    write(world, int(ids[7]), Position(-7.0, -7.0))
    assert world.get(ids[7], Position) == Position(-7.0, -7.0)
    assert_as_left(position)


def test_a_table_that_has_shrunk_and_grown_again_does_not_show(world, ids):
    position = moved(world)
    world.despawn_batch(ids[-4:])
    world.spawn_batch(2, Position(-5.0), Velocity())
    assert_as_left(position)


def test_later_blocks_do_not_show(world, ids):
    world.spawn_batch(3, Health())
    position = moved(world)
    world.get(ids[0], Position).x = -1.0
    with world.query(Velocity).columns() as (_, velocity):
        velocity.x += 3
    with world.query(Health).columns() as (_, health):
        health.current += 1
    later = moved(world)
    world.get(ids[1], Position).x = -2.0
    world.get(ids[1], Velocity).x = -2.0
    assert_as_left(position)
    assert (later.x[:2].tolist(), velocity.x[:2].tolist()) == ([0.0, 3.0], [3.0, 3.0])


def test_a_restore_does_not_show(world, ids):
    past = world.checkpoint()
    position = moved(world)
    world.despawn(ids[0])
    world.restore(past)
    assert_as_left(position)


def test_a_subscription_hears_of_the_block_and_of_the_write_after_it(world, ids):
    subscription = world.subscribe(Position)
    world.tick()
    position = moved(world)
    world.get(ids[0], Position).x = -1.0
    world.tick()
    assert subscription.drain().values.x.tolist() == [-1.0, *(XS[1:] + 1)]
    assert_as_left(position)
