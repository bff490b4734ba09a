"""A checkpoint shares memory with its world, and no way of writing to the world reaches it."""

import ctypes

import numpy as np
import pytest

from ecsreact import Component, OnSet, Tag, Vec2, World, arrays, f32, kernel


class Body(Component):
    mass: float = 1.0
    heat: f32 = 0.0
    is_awake: bool = False
    place: Vec2 = Vec2(0, 0)


class Age(Component):
    years: int = 0


class Marked(Tag): ...


@kernel
def grow(age: Age) -> None:
    age.years += 1


def state(world):
    flat = world.query(Body, Age).to_dict()
    marked = world.query().having(Marked).entities().tolist()
    return {name: values.tolist() for name, values in flat.items()}, marked, list(world)


def in_a_block(world, ids):
    with world.query(Body).columns() as (_, body):
        body.mass += 1


def in_a_block_whose_array_is_kept(world, ids):
    with world.query(Body).columns() as (_, body):
        heat = body.heat
        heat += 1


def in_a_row_loop(world, ids):
    for _, body in world.query(Body):
        body.mass += 1.0


def by_commands(world, ids):
    commands = world.commands()
    commands.set(ids[2], Age(-1))
    commands.apply()


WRITES = {
    "float": lambda world, ids: setattr(world.get(ids[0], Body), "mass", 5.0),
    "f32": lambda world, ids: setattr(world.get(ids[0], Body), "heat", 5.0),
    "bool": lambda world, ids: setattr(world.get(ids[0], Body), "is_awake", True),
    "vector": lambda world, ids: setattr(world.get(ids[0], Body), "place", Vec2(1, 2)),
    "set": lambda world, ids: world.set(ids[1], Age(-1)),
    "set_batch": lambda world, ids: world.set_batch(ids[::2], arrays(Age, years=-1)),
    "spawn": lambda world, ids: world.spawn(Body(), Age()),
    "spawn_batch": lambda world, ids: world.spawn_batch(100, Body(), Age()),
    "add": lambda world, ids: world.add(ids[0], Marked),
    "remove": lambda world, ids: world.remove(ids[0], Age),
    "despawn": lambda world, ids: world.despawn(ids[0]),
    "clear": lambda world, ids: world.clear(),
    "kernel": lambda world, ids: world.query(Age).run(grow),
    "block": in_a_block,
    "kept array": in_a_block_whose_array_is_kept,
    "row loop": in_a_row_loop,
    "commands": by_commands,
}

WATCHERS = {
    "unwatched": lambda world: None,
    "subscribed": lambda world: [world.subscribe(cls) for cls in (Body, Age)],
    "observed": lambda world: [world.observe(OnSet, cls, lambda _: None) for cls in (Body, Age)],
}


@pytest.fixture
def world():
    world = World()
    world.spawn_batch(70, Body(), arrays(Age, years=np.arange(70)))
    return world


@pytest.mark.parametrize("watch", WATCHERS.values(), ids=WATCHERS)
@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_no_write_reaches_a_checkpoint_or_the_world_restored_from_it(world, write, watch):
    ids, _watchers = list(world), watch(world)
    start, first, second = state(world), world.checkpoint(), world.checkpoint()
    for checkpoint in (first, second, first):
        write(world, ids)
        written, later = state(world), world.checkpoint()
        assert written != start
        world.restore(checkpoint)
        assert state(world) == start
        world.restore(later)
        assert state(world) == written
        world.restore(checkpoint)
        world.tick()


def test_a_handle_from_before_a_checkpoint_writes_only_to_the_world(world):
    entity = next(iter(world))
    body = world.get(entity, Body)
    body.mass = 2.0
    checkpoint = world.checkpoint()
    body.mass = 3.0
    assert body.mass == 3.0
    world.restore(checkpoint)
    assert body.mass == 2.0


def test_writing_through_a_read_only_array_reaches_neither(world):
    start, checkpoint = state(world), world.checkpoint()
    with world.query(Age).columns(write=()) as (ids, age):
        for array in (ids, age.years):
            ctypes.memset(array.ctypes.data, 0, array.nbytes)
    assert state(world) == start
    world.restore(checkpoint)
    assert state(world) == start
