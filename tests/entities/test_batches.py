"""Calls that take many entities at once."""

import array
import copy

import numpy as np
import pytest

from components import Box, Cell, Frozen, Health, Inventory, Label, Position, Sprite, Velocity
from ecsreact import arrays
from probes import add_through


def values(world, ids, kind):
    return [world.get(entity, kind) for entity in ids]


def test_spawn_batch_mixes_arrays_scalars_instances_and_tags(world):
    ids = world.spawn_batch(3, arrays(Position, x=[1, 2, 3], y=9.0), Velocity(1, 0), Frozen)
    assert ids.dtype == np.int64
    assert list(world.query(Position, Velocity).having(Frozen)) == [
        (entity, Position(x, 9), Velocity(1, 0)) for entity, x in zip(ids, [1, 2, 3], strict=True)
    ]


def test_the_world_keeps_no_array_that_it_took_or_gave(world):
    source = np.array([1.0, 2.0])
    returned = world.spawn_batch(np.int64(2), arrays(Position, x=source))
    ids, read = returned.tolist(), world.get_batch(returned, Position)
    source += 10
    add_through(returned, [0, 1], 5)
    assert list(world.query(Position)) == [(ids[0], Position(1)), (ids[1], Position(2))]
    world.set_batch(ids, Position(7))
    assert read.x.tolist() == [1, 2]


@pytest.mark.parametrize("none", [[], (), range(0), np.array([], dtype=np.int64)], ids=repr)
def test_an_empty_batch_does_nothing(world, none):
    entity = world.spawn(Health(1))
    assert world.spawn_batch(0, arrays(Health, current=[])).shape == (0,)
    world.set_batch(none, Health(2))
    world.remove_batch(none, Health)
    world.despawn_batch(none)
    assert world.get_batch(none, Health).current.shape == (0,)
    assert list(world.query(Health)) == [(entity, Health(1))]


def test_get_batch_is_read_only_and_in_the_order_of_ids(world):
    a, b, c = world.spawn(Health(1)), world.spawn(Health(2), Frozen), world.spawn(Health(3))
    health = world.get_batch([c, b, a, c], Health)
    assert health.current.tolist() == [3, 2, 1, 3]
    assert not health.current.flags.writeable
    with pytest.raises((AttributeError, ValueError)):
        health.current = 0


def test_set_batch_writes_the_fields_named_and_defaults_for_a_new_component(world):
    ids = [world.spawn(Health(1, 50)), world.spawn(), world.spawn(Health(1, 60), Frozen)]
    world.set_batch(ids, arrays(Health, current=[7, 8, 9]))
    assert values(world, ids, Health) == [Health(7, 50), Health(8, 100), Health(9, 60)]


def test_set_batch_takes_several_types_across_tables(world):
    ids = [world.spawn(Health(1, 50)), world.spawn(Position(5, 5)), world.spawn(Frozen)]
    world.set_batch(ids, Health(2), arrays(Position, y=[1, 2, 3]), Frozen)
    assert values(world, ids, Health) == [Health(2)] * 3
    assert values(world, ids, Position) == [Position(0, 1), Position(5, 2), Position(0, 3)]
    assert len(world.query().having(Frozen)) == 3


def test_a_default_factory_runs_for_each_new_row(world):
    ids = world.spawn_batch(2, arrays(Inventory)).tolist()
    ids += world.spawn_batch(2).tolist()
    world.set_batch(ids, arrays(Inventory, owner=7))
    assert len({id(inventory.items) for inventory in values(world, ids, Inventory)}) == 4


def test_a_field_with_no_default_is_needed_only_where_the_component_is_new(world, refused):
    placed, bare = world.spawn(Cell(1, 2)), world.spawn()
    with refused(TypeError, match=r"Cell.*column"):
        world.spawn_batch(2, arrays(Cell, row=5))
    with refused(TypeError, match=r"Cell.*column"):
        world.set_batch([placed, bare], arrays(Cell, row=5))
    world.set_batch([placed], arrays(Cell, row=5))
    assert world.get(placed, Cell) == Cell(5, 2)


@pytest.mark.parametrize("start", [[], [Health(3)]], ids=["new", "present"])
def test_of_a_repeated_id_the_last_value_counts(world, published, start):
    a, b = world.spawn_batch(2, *start).tolist()
    healths = world.subscribe(Health)
    world.set_batch([a, b, a], arrays(Health, current=[1, 2, 4]))
    assert values(world, [a, b], Health) == [Health(4), Health(2)]
    assert sorted((e, value.current) for _, e, _, value in published(healths)) == [(a, 4), (b, 2)]


def test_remove_batch_ignores_absent_types_and_repeats(world):
    a, b, c = (world.spawn(Health(n), *[Frozen, Position()][:n]) for n in range(3))
    world.remove_batch([c, a, c, b], Frozen, Position, Velocity)
    assert [world.types_of(entity) for entity in (a, b, c)] == [(Health,)] * 3
    assert values(world, [a, b, c], Health) == [Health(0), Health(1), Health(2)]


def test_despawn_batch_ignores_dead_ids_and_repeats(world):
    ids = world.spawn_batch(5, arrays(Health, current=np.arange(5))).tolist()
    world.despawn(ids[1])
    world.despawn_batch([ids[0], ids[1], ids[4], ids[0]])
    assert dict(iter(world.query(Health))) == {ids[2]: Health(2), ids[3]: Health(3)}


def unaligned(numbers):
    plain = np.array(numbers, dtype=np.int64)
    return np.frombuffer(b"\0" + plain.tobytes(), dtype=np.int64, offset=1)


LAYOUTS = {
    "list": list,
    "tuple": tuple,
    "numpy-scalars": lambda numbers: [np.int64(n) for n in numbers],
    "array.array": lambda numbers: array.array("q", numbers),
    "uint64": lambda numbers: np.array(numbers, dtype=np.uint64),
    "big-endian": lambda numbers: np.array(numbers, dtype=">i8"),
    "strided": lambda numbers: np.repeat(numbers, 3)[::3],
    "reversed": lambda numbers: np.array(numbers[::-1])[::-1],
    "record-field": lambda numbers: np.array([(0, n) for n in numbers], dtype="u1,i8")["f1"],
    "unaligned": unaligned,
    "objects": lambda numbers: np.array(numbers, dtype=object),
}


@pytest.fixture(params=LAYOUTS.values(), ids=LAYOUTS)
def layout(request):
    return request.param


def test_ids_come_in_any_layout(world, layout):
    spared, *ids = world.spawn_batch(4, Frozen).tolist()
    world.set_batch(layout(ids), arrays(Health, current=[1, 2, 3]))
    assert values(world, ids, Health) == [Health(1), Health(2), Health(3)]
    assert world.get_batch(layout(ids), Health).current.tolist() == [1, 2, 3]
    world.remove_batch(layout(ids), Frozen)
    assert world.query().having(Frozen).single() == (spared,)
    world.despawn_batch(layout(ids))
    assert list(world) == [spared]


def test_values_come_in_any_layout(world, layout):
    ids = world.spawn_batch(2, arrays(Health, current=layout([1, 2])))
    world.set_batch(ids, arrays(Position, x=layout([3, 4])))
    with world.query(Health).columns() as (_, health):
        health.maximum = layout([5, 6])
    assert values(world, ids, Health) == [Health(1, 5), Health(2, 6)]
    assert values(world, ids, Position) == [Position(3), Position(4)]


@pytest.mark.parametrize("dtype", [">f8", ">f4", "f2", "f4", "i1", ">u2", np.longdouble])
def test_a_float_field_takes_any_real_dtype(world, dtype):
    ids = world.spawn_batch(2, arrays(Position, x=np.array([1, 2], dtype), y=np.array(3, dtype)))
    assert values(world, ids, Position) == [Position(1, 3), Position(2, 3)]


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("ab", ["ab", "ab"]),
        ({"k": 1}, [{"k": 1}, {"k": 1}]),
        (None, [None, None]),
        (["a", "b"], ["a", "b"]),
        (([1, 2], [3, 4]), [[1, 2], [3, 4]]),
        (np.array(["a", "b"]), ["a", "b"]),
    ],
)
@pytest.mark.filterwarnings("ignore:this batch gives one dict")
def test_an_object_field_takes_one_value_a_row_or_broadcasts(world, given, stored):
    ids = world.spawn_batch(2, arrays(Box, content=given))
    contents = world.get_batch(ids, Box).content.tolist()
    assert contents == stored
    assert [type(each) for each in contents] == [type(each) for each in stored]


@pytest.mark.filterwarnings("ignore:this batch gives one list")
def test_an_instance_is_broadcast_whole(world):
    items = ["key", "map"]
    ids = world.spawn_batch(2, Inventory(items=items), Label("ab"))
    assert all(inventory.items is items for inventory in values(world, ids, Inventory))


def test_a_plain_object_has_one_field_named_object(world):
    sprites = [Sprite("a"), Sprite("b")]
    ids = world.spawn_batch(2, arrays(Sprite, object=sprites))
    assert world.get(ids[1], Sprite) is world.get_batch(ids, Sprite).object[1] is sprites[1]


def test_copying_columns_is_refused_with_the_remedy(world):
    columns = world.get_batch([world.spawn(Position())], Position)
    with pytest.raises(TypeError, match="to_dict"):
        copy.copy(columns)


def test_get_batch_reads_many_shuffled_ids_of_several_tables(world):
    numbers = np.arange(1000)
    ids = world.spawn_batch(1000, arrays(Position, x=numbers, y=-numbers))
    world.set_batch(ids[::3], Velocity(1, 0))
    order = np.random.default_rng(0).integers(1000, size=1500)
    read = world.get_batch(ids[order], Position)
    assert (read.x.tolist(), read.y.tolist()) == (order.tolist(), (-order).tolist())
    world.remove(ids[700], Position)
    world.despawn(ids[701])
    with pytest.raises(KeyError, match=f"entity {ids[700]} has no Position"):
        world.get_batch(ids, Position)
