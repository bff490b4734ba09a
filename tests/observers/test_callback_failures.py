"""Exceptions, interrupts and endless reactions leave a consistent world that goes on working."""

import pytest

from components import Damaged, Frozen, Health, Position
from ecsreact import (
    ChildOf,
    EcsError,
    OnAdd,
    OnChanged,
    OnEnter,
    OnExit,
    OnRelationRemove,
    OnRemove,
    OnSet,
    ReactionLimitError,
    World,
)
from isolated import isolated
from scenes import chain, press_ctrl_c_soon, raising, spawn_many

INTERRUPTS = [KeyboardInterrupt, SystemExit]


def assert_works(world):
    """Require that calls are immediate again, and that nothing was left in the queue."""
    before, heard = list(world), []
    with world.observe(OnAdd, Frozen, heard.append):
        entity = world.spawn(Frozen)
    assert len(heard) == 1 and sorted(world) == sorted([*before, entity])


@pytest.mark.parametrize("event", [OnSet, OnChanged])
def test_a_write_its_other_callbacks_and_the_queue_outlast_an_exception(world, hear, write, event):
    entity, error = world.spawn(Health(1)), ZeroDivisionError()

    @world.on(event, Health)
    def fail(_):
        world.add(entity, Position())
        raise error

    heard = hear(Health, OnSet, OnChanged)
    with pytest.raises(ZeroDivisionError) as caught:
        write(world, entity, Health(2))
    assert caught.value is error and len(heard) == 2
    assert world.query(Health, Position).single() == (entity, Health(2), Position())
    assert_works(world)


@pytest.mark.parametrize("error", [ZeroDivisionError, StopIteration, *INTERRUPTS])
@pytest.mark.parametrize("event", [OnAdd, OnEnter])
def test_an_addition_is_stored_whatever_is_raised(world, give, event, error):
    world.observe(event, Health, raising(error()))
    with pytest.raises(error):
        give(world, Health(1))
    assert world.query(Health).single()[1] == Health(1)
    assert_works(world)


@pytest.mark.parametrize("error", [ZeroDivisionError, *INTERRUPTS])
@pytest.mark.parametrize("event", [OnRemove, OnExit])
def test_a_removal_is_stored_and_published_whatever_is_raised(
    world, published, take_away, event, error
):
    entity = world.spawn(Health())
    changes = world.subscribe(Health)
    world.observe(event, Health, raising(error()))
    with pytest.raises(error):
        take_away(world, entity, Health)
    assert (len(published(changes)), len(world.query(Health))) == (1, 0)
    assert_works(world)


def test_several_exceptions_come_as_one_group_in_order(world):
    ids = chain(world, 4)
    world.observe(OnRelationRemove, ChildOf, lambda event: raising(KeyError(event.entity))())
    with pytest.raises(ExceptionGroup) as caught:
        world.despawn(ids[0])
    assert [error.args[0] for error in caught.value.exceptions] == ids[:0:-1]
    assert len(world) == 0


def test_a_nested_exception_is_raised_from_the_outermost_call(world, inside):
    entity = world.spawn(Health(1))
    world.observe(OnChanged, Health, raising(ZeroDivisionError()))

    def act():
        world.get(entity, Health).current = 2
        world.add(entity, Position())

    with pytest.raises(ZeroDivisionError):
        inside(act)
    assert world.query(Health, Position).single() == (entity, Health(2), Position())


@pytest.mark.parametrize("interrupt", INTERRUPTS)
def test_an_interrupt_stores_skips_the_rest_and_discards_the_queue(world, hear, write, interrupt):
    entity, queued = world.spawn(Health(1)), []
    world.observe(OnSet, Health, raising(ZeroDivisionError()))

    @world.on(OnSet, Health)
    def stop(_):
        queued.append(world.spawn())
        world.set(entity, Health(3))
        raise interrupt

    heard = hear(Health, OnSet, OnChanged)
    with pytest.raises(interrupt):
        write(world, entity, Health(2))
    assert (heard, list(world), world.get(entity, Health)) == ([], [entity], Health(2))
    assert_works(world)
    assert queued[0] not in world


@pytest.mark.parametrize("interrupt", INTERRUPTS)
def test_an_interrupt_in_a_nested_callback_passes_unwrapped(world, inside, interrupt):
    entity = world.spawn(Health(1))
    world.observe(OnSet, Health, raising(interrupt()))
    with pytest.raises(interrupt):
        inside(lambda: setattr(world.get(entity, Health), "current", 2))
    assert world.get(entity, Health) == Health(2)
    assert_works(world)


def test_an_interrupt_does_not_lose_track_of_who_matches(world, hear):
    heard = hear(Health, OnEnter, OnExit)
    with (
        world.observe(OnAdd, Health, raising(KeyboardInterrupt())),
        pytest.raises(KeyboardInterrupt),
    ):
        world.spawn(Health())
    (entity,) = world
    world.add(entity, Position())
    world.despawn(entity)
    assert heard == [(OnExit, entity)]


@isolated
def test_ctrl_c_ends_a_reaction_that_no_limit_would():
    world = World(reaction_limit=10**15)
    entity = world.spawn()
    world.observe(Damaged, None, lambda event: world.trigger(entity, event.payload))
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        world.trigger(entity, Damaged(1))
    assert_works(world)


def bump(world, entity):
    world.get(entity, Health).current += 1


def remove_and_add(world, entity):
    world.remove(entity, Health)
    world.add(entity, Health())


def through_a_buffer(world, entity):
    with world.commands() as commands:
        commands.spawn(Health())


def through_a_block(world, entity):
    with world.query(Health).columns() as (_, health):
        health.current += 1


ENDLESS = {
    "assign": bump,
    "set": lambda world, entity: world.set(entity, Health(world.get(entity, Health).current + 1)),
    "touch": lambda world, entity: world.touch(entity, Health),
    "spawn": lambda world, entity: world.spawn(Health()),
    "spawn_batch": lambda world, entity: world.spawn_batch(100, Health()),
    "clone": lambda world, entity: world.clone(entity),
    "remove and add": remove_and_add,
    "buffer": through_a_buffer,
    "block": through_a_block,
}


@pytest.mark.parametrize("reaction", ENDLESS)
@isolated
def test_an_endless_reaction_ends_in_one_error(reaction):
    world, calls = World(reaction_limit=500), []
    world.observe(OnChanged, Health, calls.append)
    world.observe(OnChanged, Health, lambda event: ENDLESS[reaction](world, event.entity))
    with pytest.raises(ReactionLimitError, match="reaction_limit") as caught:
        world.spawn(Health())
    assert isinstance(caught.value, EcsError) and isinstance(caught.value, RuntimeError)
    assert 1 <= len(calls) <= 700
    assert_works(world)


@isolated
def test_fourteen_entities_that_each_assign_to_all_the_others_hit_the_default_limit():
    world = World()
    ids = spawn_many(world, 14, Health(0))
    mirror = dict.fromkeys(ids, 0)

    @world.on(OnChanged, Health)
    def spread(event):
        mirror[event.entity] = event.value.current
        for other in ids:
            if other != event.entity:
                bump(world, other)

    with pytest.raises(ReactionLimitError):
        bump(world, ids[0])
    assert mirror == {entity: health.current for entity, health in world.query(Health)}
    assert_works(world)


@pytest.mark.parametrize("rows", [1, 20])
def test_the_limit_grows_by_ten_for_each_entity_and_starts_afresh(rows):
    world, allowed = World(reaction_limit=5), 5 + 10 * rows
    ids = spawn_many(world, rows, Health(0))

    @world.on(OnChanged, Health, entity=ids[0])
    def react(event):
        for _ in range(event.value.current):
            world.spawn()

    world.set_batch(ids, Health(allowed))
    world.set_batch(ids, Health(allowed, 1))
    assert len(world) == rows + 2 * allowed
    with pytest.raises(ReactionLimitError):
        world.set_batch(ids, Health(allowed + 1))


@pytest.mark.parametrize(("limit", "error"), [(-1, ValueError), (1.5, TypeError), ("9", TypeError)])
def test_a_reaction_limit_must_be_a_count(refused, limit, error):
    with refused(error, match="reaction_limit"):
        World(reaction_limit=limit)
