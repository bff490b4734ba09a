"""What each type of field stores, gives back and refuses."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import pytest

from components import Box, Inventory, Label, Mood, Natives, Sprite, Team, cells_of, declare
from ecsreact import arrays

INTEGERS = {
    "whole": np.int64,
    "int8": np.int8,
    "int16": np.int16,
    "int32": np.int32,
    "uint8": np.uint8,
    "uint16": np.uint16,
    "uint32": np.uint32,
    "uint64": np.uint64,
}
DTYPES = INTEGERS | {
    "double": np.float64,
    "single": np.float32,
    "flag": np.bool_,
    "team": np.int64,
    "target": np.int64,
    "owner": np.int64,
}
RANGES = {name: (np.iinfo(dtype).min, np.iinfo(dtype).max) for name, dtype in INTEGERS.items()}

# (field, given, stored)
ACCEPTED = [
    *((name, end, end) for name, ends in RANGES.items() for end in ends),
    ("whole", np.uint8(7), 7),
    ("int8", np.int64(-7), -7),
    ("uint64", np.uint64(2**64 - 1), 2**64 - 1),
    ("double", 3, 3.0),
    ("double", 2**70, float(2**70)),
    ("double", np.float32(0.5), 0.5),
    ("double", np.int16(3), 3.0),
    ("double", -math.inf, -math.inf),
    ("single", 0.1, float(np.float32(0.1))),
    ("single", math.inf, math.inf),
    ("flag", np.True_, True),
    ("flag", 1, True),
    ("team", 5, Team.BLUE),
    ("team", np.int64(5), Team.BLUE),
    ("target", np.int64(9), 9),
    ("owner", 2**53 - 1, 2**53 - 1),
    ("owner", None, None),
    ("owner", 0, None),
]

REFUSED = [
    *((name, low - 1, OverflowError) for name, (low, _) in RANGES.items()),
    *((name, high + 1, OverflowError) for name, (_, high) in RANGES.items()),
    *((name, 1.0, TypeError) for name in [*INTEGERS, "flag", "team", "target"]),
    ("owner", 1.5, TypeError),
    ("whole", np.float32(1), TypeError),
    ("whole", "1", TypeError),
    ("whole", None, TypeError),
    ("uint8", np.int64(-1), OverflowError),
    ("double", "1.5", TypeError),
    ("double", 1j, TypeError),
    ("double", 10**400, OverflowError),
    ("single", 1e39, OverflowError),
    ("flag", 2, OverflowError),
    ("flag", "yes", TypeError),
    ("team", 2, ValueError),
    ("target", None, TypeError),
    ("target", -1, OverflowError),
    ("owner", 2**53, OverflowError),
]


def assign_column(world, entity, name, value):
    with world.query(Natives).columns() as (_, natives):
        setattr(natives, name, value)


def set_arrays(world, entity, name, value):
    world.set_batch([entity], arrays(Natives, **{name: value}))


def in_a_list(store):
    return lambda world, entity, name, value: store(world, entity, name, [value])


def in_an_array(store):
    return lambda world, entity, name, value: store(world, entity, name, np.array([value]))


STORES = {
    "handle": lambda world, entity, name, value: setattr(world.get(entity, Natives), name, value),
    "set": lambda world, entity, name, value: world.set(entity, Natives(**{name: value})),
    "batch-scalar": set_arrays,
    "batch-list": in_a_list(set_arrays),
    "batch-array": in_an_array(set_arrays),
    "block-scalar": assign_column,
    "block-array": in_an_array(assign_column),
}


@pytest.fixture(params=STORES.values(), ids=STORES)
def store(request):
    return request.param


def short(value):
    return repr(value)[:24]


@pytest.mark.parametrize(("name", "given", "stored"), ACCEPTED, ids=short)
def test_a_native_field_takes_python_and_numpy_numbers(world, store, name, given, stored):
    entity = world.spawn(Natives(owner=3))
    store(world, entity, name, given)
    read = getattr(world.get(entity, Natives), name)
    assert (read, type(read)) == (stored, type(stored))


@pytest.mark.parametrize(("name", "given", "error"), REFUSED, ids=short)
def test_a_bad_value_is_refused_with_the_fields_name(world, refused, store, name, given, error):
    entity = world.spawn(Natives())
    with refused(error, match=rf"Natives\.{name}"):
        store(world, entity, name, given)


def test_each_native_field_is_a_column_of_its_own_dtype(world):
    columns = world.get_batch([world.spawn(Natives())], Natives)
    assert {name: column.dtype for name, column in columns.to_dict().items()} == DTYPES
    assert columns.owner.tolist() == [0]


@pytest.mark.parametrize("annotation", [str, bytes, Mood, list[int], float | None, complex, object])
def test_any_other_annotation_is_a_column_of_objects(world, annotation):
    kind = declare("Other", {"value": annotation})
    thing = object()
    column = world.get_batch([world.spawn(kind(thing))], kind).value
    assert column.dtype == object
    assert column[0] is thing


@pytest.mark.parametrize("text", ["", "a\0b\0", "🦀 'quoted'", "\ud800"], ids=ascii)
def test_text_comes_back_as_it_went_in(world, write, text):
    entity = world.spawn(Label("before"))
    write(world, entity, Label(text))
    assert world.get(entity, Label).text == text


def test_a_component_comes_back_with_the_same_values_and_types(world, give, sort):
    value = sort[1]
    stored = world.get(give(world, value), type(value))
    assert cells_of(stored) == cells_of(value)
    assert isinstance(stored, type(value))


def test_an_object_in_a_field_is_shared(world, write):
    entity = world.spawn(Box())
    items = ["key"]
    write(world, entity, Box(items))
    assert world.get(entity, Box).content is items


@pytest.mark.parametrize("thing", [Sprite("a.png"), {"a": 1}, [1, 2], "text", 2.5, np.arange(3)])
def test_any_other_object_is_a_component_stored_by_reference(world, give, thing):
    entity = give(world, thing)
    assert world.get(entity, type(thing)) is thing
    assert world.query(type(thing)).single()[1] is thing


def test_a_plain_object_is_keyed_by_its_exact_class(world):
    @dataclass
    class Animated(Sprite): ...

    entity = world.spawn(Animated("a.png"))
    assert world.types_of(entity) == (Animated,)
    assert world.try_get(entity, Sprite) is None


@pytest.mark.filterwarnings("ignore:this world already has another class")
def test_two_classes_of_one_name_are_two_types(world):
    first, second = declare("Twin", {"a": int}), declare("Twin", {"b": str})
    entity = world.spawn(first(1), second("two"))
    assert copy.copy(world.get(entity, first)) == first(1)
    assert copy.copy(world.get(entity, second)) == second("two")


def test_an_entity_field_keeps_its_id_when_that_entity_dies(world):
    owner = world.spawn()
    chest = world.spawn(Inventory(owner))
    world.despawn(owner)
    world.spawn()
    assert world.get(chest, Inventory).owner == owner
    assert owner not in world
