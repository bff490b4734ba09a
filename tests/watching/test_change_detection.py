"""Changed means different: what is reported, by every write path and for every sort of type."""

import copy
import math

import numpy as np
import pytest

from components import (
    OTHER_NATIVES,
    VALUE_SORTS,
    Box,
    Fieldless,
    Frozen,
    Health,
    Inventory,
    Mood,
    Natives,
    Position,
    Sprite,
    Team,
    Velocity,
    cells_of,
)
from ecsreact import ChangeKind, arrays

ADDED = ChangeKind.COMPONENT_ADDED
CHANGED = ChangeKind.VALUE_CHANGED
REMOVED = ChangeKind.COMPONENT_REMOVED

pytestmark = pytest.mark.filterwarnings("ignore:this batch gives one list")


def test_an_addition_is_reported_with_its_value(world, published, give, sort):
    changes = world.subscribe(type(sort[1]))
    entity = give(world, sort[1])
    assert published(changes) == [(ADDED, entity, None, sort[1])]


def test_a_write_is_reported_once_with_old_and_new(world, published, rewrite):
    write, first, second = rewrite
    _, entity, _ = world.spawn_batch(3, first).tolist()
    changes = world.subscribe(type(first))
    write(world, entity, second)
    assert published(changes) == [(CHANGED, entity, first, second)]
    assert published(changes) == []


@pytest.mark.parametrize("name", OTHER_NATIVES)
def test_a_write_of_any_one_native_field_is_a_change(world, published, write, name):
    entity = world.spawn(Natives())
    changes = world.subscribe(Natives)
    other = Natives(**{name: OTHER_NATIVES[name]})
    write(world, entity, other)
    assert published(changes) == [(CHANGED, entity, Natives(), other)]


def test_a_removal_drained_500_ticks_later_has_the_last_value(world, take_away, sort):
    kind = type(sort[0])
    entity = world.spawn(sort[0])
    changes = world.subscribe(kind)
    take_away(world, entity, kind)
    for _ in range(500):
        world.tick()
    [change] = changes.drain()
    assert (change.kind, change.entity, change.tick) == (REMOVED, entity, 0)
    assert (change.old, change.value) == (sort[0], None)


def test_each_write_is_seen_once_before_or_after_the_readers_turn(world, rewrite):
    write, first, second = rewrite
    entity = world.spawn(first)
    changes = world.subscribe(type(first))
    write(world, entity, second)
    seen = list(changes.drain())
    world.tick()
    seen += changes.drain()
    write(world, entity, first)
    for _ in range(2):
        world.tick()
        seen += changes.drain()
    assert [(c.tick, c.old, c.value) for c in seen] == [(0, first, second), (1, second, first)]


def test_a_write_of_another_component_is_not_reported(world, published, write, sort):
    entity = world.spawn(sort[0], Health(1))
    changes, healths = world.subscribe(type(sort[0])), world.subscribe(Health)
    write(world, entity, Health(2))
    assert published(changes) == []
    assert len(healths.drain()) == 1


@pytest.mark.parametrize("moves", [False, True], ids=["swapped", "swapped-and-moved"])
def test_a_change_stays_with_its_entity_when_rows_swap(world, published, rewrite, moves):
    write, first, second = rewrite
    # Enough rows that the swap carries the written one into a stretch that was quiet.
    neighbour, *_, entity = world.spawn_batch(700, first).tolist()
    changes = world.subscribe(type(first))
    world.tick()
    write(world, entity, second)
    world.despawn(neighbour)
    if moves:
        world.add(entity, Frozen)
    seen = published(changes)
    assert len(seen) == 2
    assert (CHANGED, entity, first, second) in seen
    assert (REMOVED, neighbour, first, None) in seen


def test_moving_between_tables_is_no_change(world, published, sort):
    ids = world.spawn_batch(3, sort[0]).tolist()
    changes = world.subscribe(type(sort[0]))
    for move in [
        lambda: world.add(ids[0], Frozen),
        lambda: world.set(ids[1], Velocity()),
        lambda: world.set_batch(ids, Frozen, Health()),
        lambda: world.remove(ids[1], Velocity),
        lambda: world.remove_batch(ids, Frozen),
    ]:
        move()
        assert published(changes) == []


def test_a_kept_change_stays_as_it_was(world, rewrite):
    write, first, second = rewrite
    entity = world.spawn(first)
    changes = world.subscribe(type(first))
    write(world, entity, second)
    world.tick()
    drained = changes.drain()
    change = drained[0]
    write(world, entity, first)
    world.tick()
    world.despawn(entity)
    changes.close()
    assert (change.old, change.value) == (drained[0].old, drained[0].value) == (first, second)
    assert change.old is not change.value


EQUAL = [
    *((pair[1], copy.deepcopy(pair[1])) for name, pair in VALUE_SORTS.items() if name != "frozen"),
    (Natives(double=math.nan, single=math.nan), Natives(double=math.nan, single=math.nan)),
    (Natives(single=0.1), Natives(single=0.1 + 1e-12)),
    (Position(1), Position(1.0)),
    (Fieldless(), Fieldless()),
    (Box("ab" * 20), Box("".join(["ab"] * 20))),
    (Box(b"ab"), Box(bytes([97, 98]))),
    (Box(None), Box(None)),
    (Box(Mood.CALM), Box(Mood("calm"))),
    (Box(Team.RED), Box(Team(1))),
    (Box(10**30), Box(int(str(10**30)))),
    (Box(float("nan")), Box(float("nan"))),
    (Box((1.5, ("a", None, Mood.CALM))), Box((float("1.5"), ("a", None, Mood.CALM)))),
]


@pytest.mark.parametrize(("first", "equal"), EQUAL, ids=lambda value: repr(value)[:24])
def test_writing_an_equal_value_is_no_change(world, published, write, first, equal):
    entity = world.spawn(first)
    changes = world.subscribe(type(first))
    write(world, entity, equal)
    assert published(changes) == []


class Text(str): ...


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (Position(0.0), Position(-0.0)),
        (Natives(single=0.0), Natives(single=-0.0)),
        (Box(0.0), Box(-0.0)),
        (Box((0.0,)), Box((-0.0,))),
        (Box(1), Box(1.0)),
        (Box(1), Box(True)),
        (Box(1), Box(Team.RED)),
        (Box("a"), Box(b"a")),
        (Box((1,)), Box((1, 2))),
        (Box([1]), Box([1])),
        (Box(([1],)), Box(([1],))),
        (Box(Text("a")), Box(Text("a"))),
        (Box(np.arange(2)), Box(np.arange(2))),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_value_that_only_looks_equal_is_a_change(world, published, write, first, second):
    entity = world.spawn(first)
    changes = world.subscribe(type(first))
    write(world, entity, second)
    [(kind, _, old, value)] = published(changes)
    assert (kind, repr(old), repr(value)) == (CHANGED, repr(first), repr(second))


def test_assigning_the_same_object_again_is_a_change(world, published, assign):
    box = Box(["key"])
    entity = world.spawn(box)
    changes = world.subscribe(Box)
    assign(world, entity, box)
    assert published(changes) == [(CHANGED, entity, box, box)]


def test_a_value_that_ends_where_it_began_is_no_change(world, published, rewrite):
    write, first, second = rewrite
    entity = world.spawn(first)
    changes = world.subscribe(type(first))
    for value in (first, second, first):
        write(world, entity, value)
    assigned_an_object = isinstance(first, Inventory | Sprite)
    assert published(changes) == ([(CHANGED, entity, first, first)] if assigned_an_object else [])


def test_many_writes_in_a_tick_are_one_change(world, published, write):
    entity = world.spawn(Health(0))
    changes = world.subscribe(Health)
    for current in range(1, 4):
        write(world, entity, Health(current))
    assert published(changes) == [(CHANGED, entity, Health(0), Health(3))]


def test_reading_is_no_change(world, published, sort):
    kind = type(sort[0])
    entity = world.spawn(sort[0])
    changes, query = world.subscribe(kind), world.query(kind)
    assert cells_of(world.get(entity, kind)) == cells_of(sort[0])
    assert [cells_of(handle) for _, handle in query] == [cells_of(sort[0])]
    with query.columns() as (_, columns):
        assert columns.to_dict().keys() == world.get_batch([entity], kind).to_dict().keys()
        assert all(len(getattr(columns, name)) == 1 for name in cells_of(sort[0]))
    assert published(changes) == []


def test_a_value_changed_and_then_removed_reports_both(world, published, rewrite, take_away):
    write, first, second = rewrite
    entity = world.spawn(first)
    changes = world.subscribe(type(first))
    write(world, entity, second)
    take_away(world, entity, type(first))
    assert published(changes) == [(CHANGED, entity, first, second), (REMOVED, entity, second, None)]


def test_a_value_added_and_then_changed_reports_both(world, published, rewrite):
    write, first, second = rewrite
    changes = world.subscribe(type(first))
    entity = world.spawn(first)
    write(world, entity, second)
    assert published(changes) == [(ADDED, entity, None, first), (CHANGED, entity, first, second)]


def test_a_life_within_one_tick_is_reported_unless_coalesced(
    world, published, give, take_away, sort
):
    kind = type(sort[0])
    every, net = world.subscribe(kind), world.subscribe(kind, coalesce=True)
    entity = give(world, sort[0])
    take_away(world, entity, kind)
    assert published(every) == [(ADDED, entity, None, sort[0]), (REMOVED, entity, sort[0], None)]
    assert published(net) == []


def test_a_removal_and_an_addition_in_one_tick_are_both_reported(world, published, sort):
    first, kind = sort[0], type(sort[0])
    entity = world.spawn(first)
    changes = world.subscribe(kind)
    world.remove(entity, kind)
    world.add(entity, first)
    assert published(changes) == [(REMOVED, entity, first, None), (ADDED, entity, None, first)]


@pytest.mark.parametrize("coalesce", [False, True])
@pytest.mark.parametrize(
    ("make", "edit"),
    [
        (Inventory, lambda inventory: inventory.items.append("key")),
        (lambda: Sprite("a.png"), lambda sprite: setattr(sprite, "path", "b.png")),
    ],
    ids=["list-field", "plain"],
)
def test_an_edit_inside_an_object_is_unseen_until_touched(world, published, make, edit, coalesce):
    kind = type(make())
    entity = world.spawn(make())
    changes = world.subscribe(kind, coalesce=coalesce)
    edited = world.get(entity, kind)
    edit(edited)
    assert published(changes) == []
    world.touch(entity, kind)
    world.touch(entity, kind)
    world.add(entity, Frozen)
    assert published(changes) == [(CHANGED, entity, edited, edited)]
    assert published(changes) == []


def test_touch_reports_any_sort_of_component_even_when_it_is_then_removed(world, published, sort):
    value, kind = sort[0], type(sort[0])
    entity = world.spawn(value)
    changes = world.subscribe(kind)
    world.touch(entity, kind)
    world.despawn(entity)
    assert published(changes) == [(CHANGED, entity, value, value), (REMOVED, entity, value, None)]


def test_a_write_while_nobody_subscribes_leaves_no_trace(world, published, rewrite):
    write, first, second = rewrite
    entity = world.spawn(first)
    with world.subscribe(type(first)):
        world.spawn(first)
    write(world, entity, second)
    changes = world.subscribe(type(first))
    assert published(changes) == []
    write(world, entity, first)
    assert published(changes) == [(CHANGED, entity, second, first)]


@pytest.mark.parametrize("count", [1, 63, 64, 65, 257, 5000])
@pytest.mark.parametrize("step", [1, 2, 61])
def test_a_bulk_write_reports_exactly_the_rows_that_differ(world, count, step):
    ids = np.concatenate([world.spawn_batch(count, Health(0), *tags) for tags in ([], [Frozen])])
    changes = world.subscribe(Health)
    wanted = np.zeros(len(ids), dtype=np.int64)
    wanted[::-step] = ids[::-step]
    with world.query(Health).columns() as (_, health):
        health.current += wanted
    world.tick()
    world.set_batch(ids, arrays(Health, current=0))
    world.tick()
    drained = changes.drain()
    for tick, reported in enumerate([drained.values.current, drained.old.current]):
        chosen = drained.ticks == tick
        assert sorted(drained.entities[chosen]) == sorted(ids[wanted != 0])
        assert reported[chosen].tolist() == drained.entities[chosen].tolist()
