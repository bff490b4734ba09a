"""A long loop reads its ids as it goes, and still visits exactly those that it started with."""

import random

import pytest

from components import Burning, Frozen, Health, Position
from ecsreact import ReactiveEntitySet

# Many times the part that a loop copies at once.
SIZE = 6000


def divided(world):
    """Deal entities over three tables, and return the query that has them all."""
    ids = world.spawn_batch(SIZE, Position())
    world.set_batch(ids[::3], Frozen)
    world.set_batch(ids[1::7], Burning)
    return world.query(Position)


def disturb(world, rng, ids):
    """Move, remove or add a row. The ends of a table are the likeliest to go wrong."""
    entity = rng.choice([rng.choice(ids), *world.query(Position).entities()[-2:].tolist()])
    if entity not in world:
        world.spawn(Position())
    elif rng.random() < 0.4:
        world.despawn(entity)
    elif world.has(entity, Frozen):
        world.remove(entity, Frozen)
    else:
        world.add(entity, Frozen)


def assert_visits(loop, ids, is_there, between):
    """`loop` gives each of `ids` that is there at its turn, though `between` follows each."""
    for entity in ids:
        if is_there(entity):
            assert next(loop) == entity
            between()
    assert list(loop) == []


# With the lower chances, a loop notes each displaced id to its end. With 0.3 it copies the rest.
@pytest.mark.parametrize("chance", [0, 0.003, 0.01, 0.3])
@pytest.mark.parametrize("seed", range(2))
def test_rows_that_move_during_a_loop_are_visited_once_and_in_order(world, seed, chance):
    query, rng = divided(world), random.Random(seed)
    ids = query.entities().tolist()
    loop = (entity for entity, _ in query)

    def between():
        if rng.random() < chance:
            disturb(world, rng, ids)

    assert_visits(loop, ids, world.__contains__, between)


def test_loops_that_started_at_different_times_each_keep_their_own_entities(world):
    query, rng = divided(world), random.Random(0)
    loops = []
    for _ in range(6):
        ids = query.entities().tolist()
        loops.append((ids, iter(query)))
        iter(query)  # One that is dropped at once.
        for _ in range(20):
            disturb(world, rng, ids)
    for ids, loop in loops:
        assert [entity for entity, _ in loop] == [entity for entity in ids if entity in world]


def test_a_loop_ignores_the_entities_that_refill_its_tables(world):
    loop = iter(divided(world))
    world.clear()
    divided(world)
    assert list(loop) == []


@pytest.mark.parametrize("is_watched", [False, True])
def test_a_loop_keeps_its_order_through_a_restore(world, is_watched):
    query = divided(world)
    subscription = world.subscribe(Position) if is_watched else None
    past = world.checkpoint()
    world.set_batch(query.entities()[::2], Health())
    ids = query.entities().tolist()
    loop = iter(query)
    world.restore(past)
    assert [entity for entity, _ in loop] == ids != query.entities().tolist()
    del subscription


@pytest.mark.parametrize("chance", [0, 0.005, 0.3])
def test_a_loop_over_a_set_visits_the_ids_that_it_started_with(chance):
    items, rng = ReactiveEntitySet(Position), random.Random(0)
    ids = list(range(-SIZE // 2, SIZE // 2))
    for id in ids:
        items[id] = Position()

    def between():
        if rng.random() < chance:
            items.popitem()
            items.unregister(rng.choice(ids))
            items[rng.randrange(-SIZE, SIZE)] = Position()

    assert_visits(iter(items), ids, items.__contains__, between)


def test_a_loop_over_a_set_that_is_cleared_and_refilled_keeps_its_order():
    items = ReactiveEntitySet(Position)
    for id in range(SIZE):
        items[id] = Position()
    loop = iter(items)
    items.clear()
    for id in reversed(range(0, 2 * SIZE, 2)):
        items[id] = Position()
    assert list(loop) == list(range(0, SIZE, 2))
