"""Entities, their components, and live handles."""

import copy
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from components import Burning, Fieldless, Frozen, Health, Position, Velocity
from ecsreact import ComponentExistsError, DeadEntityError, MissingComponentError, World


def test_a_world_is_a_collection_of_its_entities(world):
    assert (len(world), list(world)) == (0, [])
    entities = [world.spawn(), world.spawn(Position()), world.spawn(Position(), Frozen)]
    assert len(world) == 3
    assert sorted(world) == sorted(entities)
    assert all(type(entity) is int and entity in world for entity in [*entities, *world])


def test_has_needs_every_type_and_types_of_lists_them(world):
    entity = world.spawn(Position(), Frozen, Fieldless())
    assert world.has(entity, Position, Frozen, Fieldless)
    assert not world.has(entity, Position, Health)
    assert type(world.types_of(entity)) is tuple
    assert set(world.types_of(entity)) == {Position, Frozen, Fieldless}
    assert world.types_of(world.spawn()) == ()


def test_add_keeps_the_other_components(world):
    entity = world.spawn(Position(1, 2))
    world.add(entity, Health(5), Frozen)
    assert (world.get(entity, Position), world.get(entity, Health)) == (Position(1, 2), Health(5))
    assert world.has(entity, Frozen)


def test_add_refuses_a_component_that_is_there(world, refused, sort):
    entity = world.spawn(sort[0])
    with refused(ComponentExistsError, match=rf"{entity}.*{type(sort[0]).__name__}.*set"):
        world.add(entity, Velocity(), Frozen, sort[1])


def test_a_tag_twice_is_fine(world):
    entity = world.spawn(Frozen, Frozen)
    world.add(entity, Frozen)
    assert world.types_of(entity) == (Frozen,)


def test_one_type_twice_is_refused_by_spawn_and_add(world, refused):
    entity = world.spawn()
    with refused(ComponentExistsError, match="Health"):
        world.spawn(Health(1), Health(2))
    with refused(ComponentExistsError, match="Health"):
        world.add(entity, Health(1), Health(2))


def test_set_adds_or_replaces_all_fields_and_the_last_wins(world):
    entity = world.spawn(Health(1, 2))
    world.set(entity, Health(7), Position(1), Frozen, Health(80), Position(2))
    assert (world.get(entity, Health), world.get(entity, Position)) == (Health(80), Position(2))
    assert world.has(entity, Frozen)


def test_remove_ignores_what_is_absent_and_leaves_the_entity_alive(world):
    entity = world.spawn(Position(), Frozen)
    world.remove(entity, Health, Frozen, Burning, Frozen)
    assert world.types_of(entity) == (Position,)
    world.remove(entity, Position)
    assert entity in world


def test_an_absent_component_is_an_error_that_names_the_remedy(world, refused):
    entity = world.spawn(Position())
    assert world.try_get(entity, Health) is None
    assert world.try_get(entity, Position) == Position()
    with refused(MissingComponentError, match=rf"^entity {entity} .*Health.*Position.*try_get"):
        world.get(entity, Health)
    with refused(MissingComponentError, match="Health"):
        world.touch(entity, Health)


def test_clear_despawns_everything_and_the_world_goes_on(world):
    gone = [world.spawn(Position()), world.spawn(), world.spawn(Frozen)]
    world.clear()
    assert len(world) == len(world.query()) == 0
    assert {world.spawn() for _ in gone}.isdisjoint(gone)
    assert not any(entity in world for entity in gone)


def test_the_world_can_be_emptied_while_it_is_iterated(world):
    world.spawn_batch(5, Position())
    for entity in world:
        world.despawn(entity)
    assert len(world) == 0


def test_ids_are_positive_exact_in_a_float_and_never_repeat(world):
    issued = []
    for _ in range(70_000):
        issued.append(world.spawn())
        world.despawn(issued[-1])
    issued += world.spawn_batch(100).tolist()
    assert len(set(issued)) == len(issued)
    assert 0 < min(issued) <= max(issued) < 2**53


def test_a_numpy_integer_is_an_id(world):
    entity = world.spawn(Health(5))
    for same in (np.int64(entity), np.uint64(entity)):
        assert same in world
        assert same in world.query(Health)
        assert world.get(same, Health).current == 5


def test_worlds_are_independent(world):
    other = World()
    other.spawn(Velocity(), Position(9, 9))
    entity = world.spawn(Position(1, 2))
    copied = other.spawn(world.get(entity, Position))
    other.get(copied, Position).x = 5
    assert (len(world), world.get(entity, Position)) == (1, Position(1, 2))


REPLAY = """
from components import SORTS, Burning, Frozen, Position
from ecsreact import World

world = World()
feeds = [world.subscribe(Position, coalesce=flag) for flag in (False, True)]
feeds.append(world.subscribe_entity_lifecycle())
extras = [pair[0] for pair in SORTS.values()][1:] + [Frozen, Burning]
for step in range(60):
    entity = world.spawn(Position(step), extras[step % 7])
    world.set(entity, extras[step % 5])
    if step % 4 == 3:
        world.despawn_batch(world.query().entities()[::5])
        world.set_batch(list(world), Position(step, step))
        world.tick()
print(list(world), list(world.query(Position)), [world.types_of(e) for e in world])
print([[(c.entity, c.kind, c.value) for c in feed.drain()] for feed in feeds])
"""


def test_the_same_calls_give_the_same_ids_and_order_on_every_run():
    def run(seed):
        return subprocess.check_output(
            [sys.executable, "-c", REPLAY],
            cwd=Path(__file__).parent,
            env=os.environ | {"PYTHONHASHSEED": seed},
            timeout=60,
        )

    assert run("1") == run("2") != b""


def test_the_instance_passed_stays_detached(world, give):
    position = Position(1, 2)
    handle = world.get(give(world, position), Position)
    position.x = 10
    handle.y = 20
    assert (position, handle) == (Position(10, 2), Position(1, 20))


def test_a_handle_shows_writes_by_every_path(world, write):
    entity = world.spawn(Position())
    handle = world.get(entity, Position)
    write(world, entity, Position(3, 4))
    assert handle == Position(3, 4)


def test_a_handle_follows_its_entity_through_moves_swaps_and_growth(world):
    neighbour, entity = world.spawn(Health(1)), world.spawn(Health(2))
    handle = world.get(entity, Health)
    for move in [
        lambda: world.despawn(neighbour),
        lambda: world.spawn_batch(5000, Health(0)),
        lambda: world.add(entity, Frozen, Position()),
        lambda: world.remove_batch([entity], Frozen, Position),
    ]:
        move()
        handle.current += 1
    assert world.get(entity, Health).current == 6
    assert world.query(Health).to_dict()["Health.current"].sum() == 6


@pytest.mark.parametrize("use", [lambda h: h.x, lambda h: setattr(h, "x", 5), copy.copy])
def test_a_handle_raises_once_its_data_is_gone(world, refused, take_away, use):
    entity = world.spawn(Position(1, 2))
    handle = world.get(entity, Position)
    assert handle.x == 1
    take_away(world, entity, Position)
    world.spawn(Position(8, 9))
    with refused(MissingComponentError if entity in world else DeadEntityError, match=str(entity)):
        use(handle)


def test_a_stale_handle_cannot_be_stored(world, give):
    entity = world.spawn(Position())
    handle = world.get(entity, Position)
    world.despawn(entity)
    with pytest.raises(DeadEntityError):
        give(world, handle)
    assert len(world.query(Position)) == 0


def test_a_handle_works_again_when_its_component_returns(world):
    entity = world.spawn(Position(1, 2))
    handle = world.get(entity, Position)
    world.remove(entity, Position)
    world.add(entity, Position(3, 4))
    assert handle == Position(3, 4)


def test_the_freed_slot_gets_a_different_id(world, give):
    old = world.spawn(Position(1))
    world.despawn(old)
    new = give(world, Position(2))
    world.despawn(old)
    assert new != old
    assert (old in world, world.try_get(old, Position), list(world)) == (False, None, [new])


def test_a_handle_keeps_its_world_usable():
    world = World()
    handle = world.get(world.spawn(Position(1)), Position)
    del world
    handle.x += 1
    assert handle.x == 2


def test_copy_detaches_a_handle_for_a_swap(world):
    first, second = world.spawn(Position(1)), world.spawn(Position(2))
    saved = copy.copy(world.get(first, Position))
    world.set(first, world.get(second, Position))
    world.set(second, saved)
    saved.x = 99
    assert [world.get(entity, Position).x for entity in (first, second)] == [2, 1]
