"""Column blocks: a working copy, written back at the end."""

import gc

import numpy as np
import pytest

from components import Box, Frozen, Health, Natives, Position, Sprite, Velocity
from ecsreact import ChangeKind, ClosedError, Columns, World, arrays
from probes import add_through


@pytest.fixture
def ids(world):
    """Four moving entities in two tables, at x = 0, 1, 2, 3."""
    return [world.spawn(Position(n), Velocity(10), *[Frozen][: n // 2]) for n in range(4)]


def xs(world):
    return {entity: position.x for entity, position in world.query(Position)}


def test_a_block_covers_every_matching_row_and_writes_at_its_end(world, ids):
    world.spawn(Velocity())
    before = xs(world)
    with world.query(Position, Velocity).columns() as (found, position, velocity):
        assert isinstance(position, Columns)
        assert (found.dtype, found.tolist()) == (np.int64, ids)
        position.x += velocity.x * 0.5
        velocity.y[3] = 7
        assert xs(world) == before
    assert xs(world) == {entity: x + 5 for entity, x in before.items()}
    assert world.get(ids[3], Velocity) == Velocity(10, 7)


def test_a_block_may_have_no_rows_or_no_types(world):
    with world.query(Position).columns() as (found, position):
        position.x += 1
        assert found.shape == position.x.shape == (0,)
    entity = world.spawn()
    with world.query().columns() as (found,):
        assert found.tolist() == [entity]


def test_an_exception_discards_the_working_copy(world, ids):
    with pytest.raises(ZeroDivisionError), world.query(Position).columns() as (_, position):
        position.x += 100
        world.get(ids[0], Position).y = 1
        1 / 0
    assert [world.get(entity, Position) for entity in ids[:2]] == [Position(0, 1), Position(1, 0)]


def test_a_cell_written_by_another_call_is_kept_unless_the_block_changed_it(world, ids, write):
    with world.query(Position).columns() as (_, position):
        position.x[0] = 50
        write(world, ids[0], Position(-1, -1))
        write(world, ids[1], Position(-2, -2))
    assert [world.get(entity, Position) for entity in ids[:2]] == [
        Position(50, -1),
        Position(-2, -2),
    ]


@pytest.mark.parametrize("writable", [Position, Velocity])
def test_a_field_first_used_after_a_write_has_its_starting_values(world, ids, write, writable):
    with world.query(Position, Velocity).columns(write=writable) as (_, position, _):
        write(world, ids[1], Position(-2))
        assert position.x.tolist() == [0, 1, 2, 3]
    assert xs(world)[ids[1]] == -2


def test_a_field_first_used_after_a_removal_has_its_starting_values(world, ids, take_away):
    with world.query(Position).columns() as (found, position):
        take_away(world, ids[0], Position)
        assert (found.tolist(), position.x.tolist()) == (ids, [0, 1, 2, 3])


def test_assigning_the_starting_values_keeps_another_calls_write(world, ids):
    with world.query(Position).columns() as (_, position):
        position.y = 0
        world.get(ids[0], Position).y = 9
    assert world.get(ids[0], Position).y == 9


def test_rows_that_lost_the_component_are_skipped(world, ids, take_away):
    with world.query(Position).columns() as (_, position):
        position.x += 100
        take_away(world, ids[0], Position)
        newcomer = world.spawn(Position(-1), Velocity())
    survivors = {entity: 100 + n for n, entity in enumerate(ids) if n and entity in world}
    assert xs(world) == survivors | {newcomer: -1}


def test_rows_that_moved_or_stopped_matching_are_still_written(world, ids):
    with world.query(Position).without(Health).columns() as (_, position):
        world.add(ids[0], Health())
        world.remove(ids[2], Frozen)
        position.x += 100
    assert xs(world) == {entity: 100 + n for n, entity in enumerate(ids)}


def test_a_block_can_despawn_by_its_own_arrays(world, ids):
    with world.query(Position, Velocity).columns(write=Position) as (found, position, velocity):
        position.x += velocity.x
        world.despawn_batch(found[position.x % 2 == 0])
    assert xs(world) == {ids[1]: 11, ids[3]: 13}


def test_a_tick_inside_a_block_publishes_none_of_it(world, ids, published):
    positions = world.subscribe(Position)
    with world.query(Position).columns() as (_, position):
        position.x[1] = 5
        assert published(positions) == []
    assert published(positions) == [(ChangeKind.VALUE_CHANGED, ids[1], Position(1), Position(5))]


@pytest.mark.parametrize("writable", [Position, (Position,), [Position, Health]])
def test_write_makes_the_other_types_read_only(world, writable):
    entity = world.spawn(Position(), Velocity(1), Health())
    query = world.query(Position, Velocity, Health)
    with query.columns(write=writable) as (found, position, velocity, _):
        position.x += 1
        assert not found.flags.writeable
        with pytest.raises(ValueError, match="read-only"):
            velocity.x[0] = 5
        with pytest.raises((AttributeError, ValueError), match="write="):
            velocity.x = 5
    assert query.single() == (entity, Position(1), Velocity(1), Health())


def test_assigning_a_field_copies_the_array(world, ids):
    source = np.array([5.0, 6.0, 7.0, 8.0])
    with world.query(Position).columns() as (_, position):
        position.x = source
        position.y = position.x
        source[:] = -1
        position.x += 1
    assert world.get(ids[0], Position) == Position(6, 5)
    assert source.tolist() == [-1] * 4


def test_a_field_can_be_assigned_a_view_of_itself(world, ids):
    with world.query(Position).columns() as (_, position):
        position.x = position.x[::-1]
    assert [xs(world)[entity] for entity in ids] == [3, 2, 1, 0]


def test_arithmetic_in_place_follows_numpy(world):
    entity = world.spawn(Natives(uint8=255, int8=127))
    with world.query(Natives).columns() as (_, natives):
        natives.uint8 += 1
        natives.int8 += 1
        with pytest.raises(TypeError):
            natives.whole += 0.5
    assert world.get(entity, Natives) == Natives(uint8=0, int8=-128)


@pytest.mark.parametrize(
    ("name", "value", "error"), [("team", 3, ValueError), ("target", -1, OverflowError)]
)
def test_an_invalid_cell_refuses_the_whole_write_back(world, refused, name, value, error):
    world.spawn_batch(3, Position(), Natives())
    block = world.query(Position, Natives).columns()
    with refused(error, match=rf"Natives\.{name}"), block as (_, position, natives):
        position.x += 1
        natives.whole += 1
        getattr(natives, name)[2] = value


def test_a_misspelt_column_is_an_attribute_error(world, ids):
    with world.query(Position).columns() as (_, position):
        with pytest.raises(AttributeError, match="typo"):
            position.typo
        with pytest.raises(AttributeError, match="typo"):
            position.typo = 1


def test_a_finished_block_is_closed_but_its_arrays_stay_readable(world, ids, refused):
    with world.query(Position).columns() as (_, position):
        kept = position.x
        kept += 1
    assert kept.tolist() == [1, 2, 3, 4]
    with refused(ClosedError):
        position.y
    with refused(ClosedError):
        position.x = 0


def test_to_dict_gives_flat_names(world):
    sprite = Sprite("a.png")
    entity = world.spawn(Position(1, 2), sprite)
    query = world.query(Position, Sprite)
    assert [(name, column.tolist()) for name, column in query.to_dict().items()] == [
        ("entity", [entity]),
        ("Position.x", [1]),
        ("Position.y", [2]),
        ("Sprite.object", [sprite]),
    ]
    with query.columns() as (_, position, _):
        assert {name: column.tolist() for name, column in position.to_dict().items()} == {
            "x": [1],
            "y": [2],
        }


@pytest.mark.parametrize("writable", [Position, ()])
def test_a_kept_array_outlives_growth_later_blocks_and_the_world(writable):
    world = World()
    ids = world.spawn_batch(1000, arrays(Position, x=np.arange(1000)), Box("kept")).tolist()
    with world.query(Position, Box).columns(write=writable) as (found, position, box):
        view, contents = position.x[::2], box.content
    for _ in range(3):
        with world.query(Position).columns() as (_, position):
            position.x -= 1
    world.spawn_batch(1_000_000, Position(-1), Box())
    del world, position, box
    gc.collect()
    assert view.tolist() == list(range(0, 1000, 2))
    assert contents.tolist() == ["kept"] * 1000
    assert found.tolist() == ids


def from_a_block(pick, **options):
    def take(world, changes):
        with world.query(Health).columns(**options) as block:
            array = pick(*block)
            if not array.flags.writeable:
                add_through(array, [0, 1], 1)
        return array

    return take


HANDED_OUT = {
    "entities": lambda world, changes: world.query(Health).entities(),
    "query-dict": lambda world, changes: world.query(Health).to_dict()["Health.current"],
    "get_batch": lambda world, changes: world.get_batch(list(world), Health).current,
    "block-ids": from_a_block(lambda ids, health: ids),
    "block-read-only": from_a_block(lambda ids, health: health.current, write=()),
    "block-finished": from_a_block(lambda ids, health: health.current),
    "change-entities": lambda world, changes: changes.entities,
    "change-kinds": lambda world, changes: changes.kinds,
    "change-ticks": lambda world, changes: changes.ticks,
    "change-related": lambda world, changes: changes.related,
    "change-values": lambda world, changes: changes.values.current,
    "change-old": lambda world, changes: changes.old.current,
    "change-dict": lambda world, changes: changes.to_dict()["value.current"],
}


@pytest.mark.parametrize("take", HANDED_OUT.values(), ids=HANDED_OUT)
def test_no_array_reaches_the_world_or_another_subscriber(world, published, take):
    ids = world.spawn_batch(2, Health(1)).tolist()
    mine, theirs = world.subscribe(Health), world.subscribe(Health)
    world.set_batch(ids, Health(2))
    world.tick()
    add_through(take(world, mine.drain()), [0, 1], 1)
    assert list(world.query(Health)) == [(entity, Health(2)) for entity in ids]
    assert published(mine) == []
    assert [(c.entity, c.kind, c.tick, c.related, c.old, c.value) for c in theirs.drain()] == [
        (entity, ChangeKind.VALUE_CHANGED, 0, None, Health(1), Health(2)) for entity in ids
    ]


def test_editing_a_blocks_ids_does_not_redirect_its_writes(world, ids):
    with world.query(Position).columns() as (found, position):
        add_through(found, [0], ids[1] - ids[0])
        world.add(ids[3], Health())
        position.x[0] = 50
    assert [xs(world)[entity] for entity in ids] == [50, 1, 2, 3]


AFTERWARDS = {
    "nothing": lambda world, ids: None,
    "handle": lambda world, ids: setattr(world.get(ids[0], Position), "x", -1),
    "set_batch": lambda world, ids: world.set_batch(ids, Position(-1)),
    "blocks": lambda world, ids: [shift(world) for _ in range(3)],
    "spawn": lambda world, ids: world.spawn_batch(5000, Position(-1)),
    "move": lambda world, ids: world.add(ids[0], Health()),
    "despawn": lambda world, ids: world.despawn(ids[0]),
    "clear": lambda world, ids: (world.clear(), world.spawn_batch(len(ids), Position(-1))),
}


def shift(world):
    """Add 1 to every x, holding no array at the block's end. Return the `Columns`."""
    with world.query(Position).columns() as (_, position):
        position.x += 1
    return position


@pytest.mark.parametrize("afterwards", AFTERWARDS.values(), ids=AFTERWARDS)
@pytest.mark.parametrize("tables", [1, 2])
@pytest.mark.parametrize("count", [3, 5000])
@pytest.mark.parametrize("tracked", [False, True])
def test_a_used_field_keeps_its_last_values_apart_from_the_world(
    world, afterwards, tables, count, tracked
):
    ids = world.spawn_batch(count, arrays(Position, x=np.arange(count))).tolist()
    if tables == 2:
        world.add(ids[-1], Frozen)
    with world.subscribe(Position if tracked else Health):
        position = shift(world)
        afterwards(world, ids)
        world.tick()
        assert position.x.tolist() == list(range(1, count + 1))
        before = xs(world)
        add_through(position.x, [0, 1], 100)
        assert xs(world) == before


def test_a_used_field_outlives_its_world():
    world = World()
    world.spawn_batch(5000, Position(1))
    position = shift(world)
    del world
    gc.collect()
    assert position.x.tolist() == [2] * 5000


def test_each_finished_block_keeps_its_own_values(world, published):
    ids = world.spawn_batch(5000, Position()).tolist()
    feed = world.subscribe(Position)
    finished = [shift(world) for _ in range(4)]
    assert [set(position.x.tolist()) for position in finished] == [{1}, {2}, {3}, {4}]
    add_through(finished[-1].x, [0], 100)
    assert published(feed) == [(ChangeKind.VALUE_CHANGED, e, Position(), Position(4)) for e in ids]
    world.set(ids[1], Position(9))
    assert finished[-1].x[1] == 4


@pytest.mark.parametrize("hold", [lambda x: x, lambda x: x[:], memoryview])
def test_an_array_or_view_held_past_the_block_is_apart_from_the_world(world, hold):
    ids = world.spawn_batch(5000, Position()).tolist()
    with world.query(Position).columns() as (_, position):
        position.x += 1
        held = hold(position.x)
    world.set(ids[0], Position(7))
    add_through(np.asarray(held), [1], 100)
    assert (held[0], world.get(ids[1], Position).x) == (1, 1)
