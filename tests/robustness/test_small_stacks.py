"""Nested calls do on a thread with a small stack what they do on a large one."""

import sys

import pytest

from components import Health, Position
from ecsreact import Component, OnChanged, ReactiveEntitySet, World, col
from isolated import isolated
from probes import on_a_stack_of

LENGTH = 200


class Link(Component, frozen=True):
    next: object = None


def callbacks_of_one_world():
    world, order = World(), []
    ids = [world.spawn(Health(0)) for _ in range(LENGTH)]

    @world.on(OnChanged, Health)
    def pass_on(event):
        if event.entity != ids[-1]:
            world.get(ids[ids.index(event.entity) + 1], Health).current += 1
        order.append(event.entity)

    world.set(ids[0], Health(1))
    assert [world.get(entity, Health).current for entity in ids] == [1] * LENGTH
    return order


def callbacks_of_many_worlds():
    worlds, order = [World() for _ in range(LENGTH)], []

    def pass_on(event):
        if event.value.current + 1 < LENGTH:
            worlds[event.value.current + 1].spawn(Health(event.value.current + 1))
        order.append(event.value.current)

    for world in worlds:
        world.observe(OnChanged, Health, pass_on)
    worlds[0].spawn(Health(0))
    return order


def callbacks_of_many_sets():
    sets, order = [ReactiveEntitySet(Health) for _ in range(LENGTH)], []

    def pass_on(id):
        if id + 1 < LENGTH:
            sets[id + 1][id + 1] = Health()
        order.append(id)

    for each in sets:
        each.on_item_added.connect(pass_on)
    sets[0][0] = Health()
    return order


def keys_of_many_indexes():
    world = World()
    index = world.index(Health, key=lambda _: 0)
    for _ in range(LENGTH):
        index = world.index(Health, key=lambda _, inner=index: next(iter(inner)) + 1)
    world.spawn(Health())
    return list(index)


def the_deepest_condition():
    world, passes, fails = World(), col(Position).x > 0, col(Position).y > 0
    condition = passes
    entity = world.spawn(Position(1))
    for level in range(63):
        condition = passes & condition if level % 2 else fails | condition
    return entity in world.query(Position).where(condition)


def comparing_and_hashing_nested_components():
    one = other = None
    for _ in range(LENGTH * 2):
        one, other = Link(one), Link(other)
    return one == other, hash(one)


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="a call cannot move to a new stack")
@pytest.mark.parametrize(
    "work",
    [
        callbacks_of_one_world,
        callbacks_of_many_worlds,
        callbacks_of_many_sets,
        keys_of_many_indexes,
        the_deepest_condition,
        comparing_and_hashing_nested_components,
    ],
)
@isolated
def test_the_size_of_the_stack_makes_no_difference(work):
    expected = work()
    for kibibytes in 256, 128:
        assert on_a_stack_of(kibibytes, work) == expected


@isolated
def test_a_chain_of_assignments_reaches_its_end():
    assert len(on_a_stack_of(256, callbacks_of_one_world)) == LENGTH


@isolated
def test_callbacks_that_nest_without_end_are_a_recursion_error():
    def descend(_=None):
        world = World()
        world.observe(OnChanged, Health, descend)
        world.spawn(Health())

    with pytest.raises(RecursionError):
        on_a_stack_of(256, descend)
