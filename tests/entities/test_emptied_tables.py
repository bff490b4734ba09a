"""A table that its entities have left gives back its memory, and works as before."""

import numpy as np
import psutil
import pytest

from components import Frozen, Label, Position
from ecsreact import Tag, World, arrays
from isolated import isolated

SIZE = 3000
XS = np.arange(SIZE, dtype=float)


def by_ticks(world):
    for _ in range(600):
        world.tick()


def by_moves(world):
    entity = world.spawn()
    for _ in range(8 * SIZE):
        world.add(entity, Frozen)
        world.remove(entity, Frozen)
    world.despawn(entity)


@pytest.mark.parametrize("let_time_pass", [by_ticks, by_moves])
@pytest.mark.parametrize("staying", [0, 40])
def test_watchers_and_handles_go_on_through_a_table_that_shrinks(world, let_time_pass, staying):
    ids = world.spawn_batch(SIZE, arrays(Position, x=XS), Label("kept"))
    subscription = world.subscribe(Position)
    collector = world.collector(world.query(Position), changed=Position)
    collector.drain()
    world.set_batch(ids[staying:], Frozen)
    handle = world.get(ids[0], Position)
    handle.y = 1.0
    let_time_pass(world)
    world.remove_batch(ids, Frozen)
    handle.y = 2.0
    world.get(ids[-1], Position).y = 3.0
    world.tick()
    assert np.array_equal(world.get_batch(ids, Position).x, XS)
    assert set(world.get_batch(ids, Label).text) == {"kept"}
    assert sorted(collector.drain().changed.tolist()) == [ids[0], ids[-1]]
    latest = {change.entity: change.value.y for change in subscription.drain()}
    assert latest == {ids[0]: 2.0, ids[-1]: 3.0}


def test_a_checkpoint_keeps_the_rows_of_a_table_that_shrinks(world):
    ids = world.spawn_batch(SIZE, arrays(Position, x=XS))
    world.despawn_batch(ids[10:])
    past = world.checkpoint()
    by_ticks(world)
    world.clear()
    by_ticks(world)
    world.restore(past)
    assert np.array_equal(world.get_batch(ids[:10], Position).x, XS[:10])


@pytest.mark.parametrize("is_watched", [False, True])
@isolated
def test_trying_many_tags_takes_the_memory_of_a_few(is_watched):
    world, size, tags = World(), 50_000, 40
    ids = world.spawn_batch(size, Position())
    subscription = world.subscribe(Position) if is_watched else None

    def try_a_tag(number):
        tag = type(f"Tag{number}", (Tag,), {})
        world.set_batch(ids, tag)
        world.remove_batch(ids, tag)

    try_a_tag(tags)  # The allocator keeps the working memory of a first batch, whatever tables do.
    before = psutil.Process().memory_info().rss
    for number in range(tags):
        try_a_tag(number)
    one_table = size * (24 if subscription is None else 44)
    assert psutil.Process().memory_info().rss - before < tags * one_table / 4
