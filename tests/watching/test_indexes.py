"""Indexes: entities by key, correct at every lookup."""

import numpy as np
import pytest

from components import (
    OTHER_NATIVES,
    Box,
    Frozen,
    Health,
    Inventory,
    Label,
    Natives,
    Position,
    Team,
    cells_of,
)
from ecsreact import Disabled, Index, OnChanged, col
from scenes import spawn_many


def listing(index):
    found = {key: sorted(index[key]) for key in index}
    assert len(index) == len(found)
    assert all(key in index for key in found)
    return found


def text_of(value):
    return repr(cells_of(value))


def test_an_index_lists_entities_by_field(world, refused):
    pair, single = spawn_many(world, 2, Health(1)), world.spawn(Health(2), Frozen)
    index = world.index(col(Health).current)
    assert isinstance(index, Index)
    index[1].clear()
    assert (index[3], 3 in index, index.one(2)) == ([], False, single)
    assert listing(index) == {1: pair, 2: [single]}
    for key in (1, 3):
        with refused(LookupError):
            index.one(key)


@pytest.mark.parametrize("name", OTHER_NATIVES)
def test_every_write_moves_an_entity_to_its_new_key(world, write, name):
    entity = world.spawn(Natives())
    index = world.index(getattr(col(Natives), name))
    assert index[getattr(Natives(), name)] == [entity]
    write(world, entity, Natives(**OTHER_NATIVES))
    assert index[getattr(Natives(), name)] == []
    assert listing(index) == {OTHER_NATIVES[name]: [entity]}


@pytest.mark.parametrize(("kind", "name"), [(Label, "text"), (Box, "content")])
def test_text_and_objects_are_keys(world, write, kind, name):
    entity = world.spawn(kind("old"))
    index = world.index(getattr(col(kind), name))
    assert index["old"] == [entity]
    write(world, entity, kind("new"))
    assert listing(index) == {"new": [entity]}


def test_a_key_function_follows_every_write_to_every_sort(world, rewrite):
    write, first, second = rewrite
    stays, moves = spawn_many(world, 2, first)
    index = world.index(type(first), key=text_of)
    assert listing(index) == {text_of(first): [stays, moves]}
    write(world, moves, second)
    assert listing(index) == {text_of(first): [stays], text_of(second): [moves]}


def test_additions_and_removals_show_at_once(world, give, take_away):
    index = world.index(col(Health).current)
    entity = give(world, Health(1))
    assert listing(index) == {1: [entity]}
    take_away(world, entity, Health)
    assert listing(index) == {}


def test_touches_clones_and_writes_in_callbacks_reach_an_index(world, inside, write):
    entity = world.spawn(Inventory())
    index = world.index(Inventory, key=lambda inventory: len(inventory.items))
    assert listing(index) == {0: [entity]}
    world.get(entity, Inventory).items.append("key")
    world.touch(entity, Inventory)
    twin = world.clone(entity)
    assert listing(index) == {1: [entity, twin]}
    inside(lambda: write(world, twin, Inventory()))
    assert listing(index) == {0: [twin], 1: [entity]}


def test_several_fields_give_tuple_keys(world):
    entity = world.spawn(Health(1), Label("a"))
    world.spawn(Health(1))
    index = world.index(col(Health).current, col(Label).text)
    assert listing(index) == {(1, "a"): [entity]}
    world.set(entity, Label("b"))
    assert listing(index) == {(1, "b"): [entity]}


def test_keys_match_as_in_a_dict(world):
    entity = world.spawn(Position(-0.0), Natives(team=Team.BLUE))
    by_x, by_team = world.index(col(Position).x), world.index(col(Natives).team)
    assert by_x[0] == by_x[np.float32(0)] == by_team[5] == by_team[np.int8(5)] == [entity]
    assert by_x["0"] == by_x[None] == by_team[2**70] == []


def test_a_query_narrows_an_index(world):
    a, b, c, d = spawn_many(world, 4, Health(1), Position(1))
    query = world.query(Position).without(Frozen).where(col(Position).x > 0)
    index = world.index(col(Health).current, query=query)
    assert listing(index) == {1: [a, b, c, d]}
    world.add(a, Frozen)
    world.add(b, Disabled)
    world.set(c, Position(0))
    assert listing(index) == {1: [d]}


def test_a_lookup_in_a_callback_sees_the_write(world):
    entity, seen = world.spawn(Health(1)), []
    index = world.index(col(Health).current)
    world.observe(OnChanged, Health, lambda _: seen.append(listing(index)))
    world.get(entity, Health).current = 2
    assert seen == [{2: [entity]}]


def test_a_key_function_gets_detached_values_of_written_rows_alone(world):
    ids, given = spawn_many(world, 500, Health(1)), []
    index = world.index(Health, key=lambda health: given.append(health) or health.current)
    assert len(index[1]) == 500
    given.clear()
    world.set(ids[7], Health(2))
    assert index[2] == [ids[7]]
    world.despawn(ids[7])
    assert (index[2], given) == ([], [Health(2)])
    with pytest.raises(AttributeError):
        given[0].current = 3


@pytest.mark.parametrize(
    ("key", "error"),
    [(lambda h: 1 // h.current, ZeroDivisionError), (lambda h: h.current or [], TypeError)],
)
@pytest.mark.parametrize("mend", ["set", "despawn"])
def test_a_failing_key_fails_every_lookup_until_mended(world, key, error, mend):
    index = world.index(Health, key=key)
    before, bad, after = (world.spawn(Health(n)) for n in (1, 0, 1))
    for _ in range(2):
        with pytest.raises(error):
            index[1]
    if mend == "set":
        world.set(bad, Health(1))
    else:
        world.despawn(bad)
    assert listing(index) == {1: [e for e in (before, bad, after) if e in world]}


def test_world_calls_in_a_key_function_are_queued(world):
    entity, seen = world.spawn(Health()), []
    index = world.index(Health, key=lambda _: seen.append(world.spawn(Frozen) in world))
    assert (index[None], seen, len(world.query().having(Frozen))) == ([entity], [False], 1)


@pytest.mark.parametrize(
    ("what", "options"),
    [
        ((), {}),
        ((Health,), {}),
        (("current",), {}),
        ((col(Health),), {}),
        ((Health,), {"key": 3}),
        ((Frozen,), {"key": id}),
        ((col(Health).current,), {"key": id}),
        ((col(Health).current,), {"query": 3}),
    ],
)
def test_an_index_needs_fields_or_a_class_with_a_key(world, refused, what, options):
    with refused(TypeError):
        world.index(*what, **options)
