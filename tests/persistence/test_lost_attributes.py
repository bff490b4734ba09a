"""Saving warns of an attribute that is no field, unless loading makes it again."""

import functools
import gc
import io
import threading
import warnings
from dataclasses import dataclass, field

import attrs
import numpy as np
import pytest

from ecsreact import CodecRegistry, Component, DeltaStream, EcsWarning, Journal, World


@pytest.fixture
def item_class():
    """A new class for each test, since a class is warned of once."""

    @dataclass(unsafe_hash=True)
    class Item:
        weight: int

    return Item


def holding(value, annotation=None):
    """A world with the value in a field, or else as a component, and its codecs."""
    if annotation is not None:

        class Holder(Component):
            value: annotation

        value = Holder(value)
    world = World()
    world.spawn(value)
    return world, CodecRegistry(type(value))


def warnings_of_saving(world, codecs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        world.save(io.BytesIO(), codecs)
    return caught


def test_an_added_attribute_is_warned_of_once_at_the_programs_line(item_class):
    item = item_class(1)
    item.charges = 3
    world, codecs = holding(item)
    (warning,) = warnings_of_saving(world, codecs)
    assert (warning.category, warning.filename) == (EcsWarning, __file__)
    assert "Item.charges is no field" in str(warning.message)
    assert "encode=" in str(warning.message)
    assert not warnings_of_saving(world, codecs)


@pytest.mark.parametrize("container", [list, set, dict])
def test_an_attribute_is_found_inside_a_container(item_class, container):
    items = [item_class(weight) for weight in range(20)]
    items[7].charges = 3
    if container is dict:
        world, codecs = holding(dict(enumerate(items)), dict[int, item_class] | None)
    else:
        world, codecs = holding(container(items), container[item_class])
    assert len(warnings_of_saving(world, codecs)) == 1


def test_an_attribute_that_is_made_again_is_warned_of_only_once_it_differs():
    @dataclass
    class Wand:
        capacity: int

        def __post_init__(self):
            self.charges = self.capacity
            self.lock = threading.Lock()
            self.grid = [np.full(3, np.nan)]

        @functools.cached_property
        def price(self):
            return self.capacity * 2

    wand = Wand(3)
    assert wand.price == 6
    world, codecs = holding(wand)
    assert not warnings_of_saving(world, codecs)
    wand.charges -= 1
    (warning,) = warnings_of_saving(world, codecs)
    assert "Wand.charges" in str(warning.message)


def test_an_attribute_that_the_parent_makes_again_is_no_loss(item_class):
    @dataclass
    class Bag:
        items: list[item_class]

        def __post_init__(self):
            for item in self.items:
                item.bag = self

    assert not warnings_of_saving(*holding(Bag([item_class(1)])))


def test_a_slot_that_is_no_field_is_warned_of_once_it_is_set():
    class Named:
        __slots__ = ("name",)

    @attrs.define
    class Pet(Named):
        age: int

    pet = Pet(2)
    world, codecs = holding(pet)
    assert not warnings_of_saving(world, codecs)
    pet.name = "Rex"
    assert len(warnings_of_saving(world, codecs)) == 1


@pytest.mark.parametrize("has_dictionary", [False, True])
@pytest.mark.parametrize("value", [1, {}], ids=type)
@pytest.mark.parametrize("row", [0, 2])
def test_an_attribute_is_found_whether_or_not_a_dictionary_was_made(row, value, has_dictionary):
    @dataclass
    class Crate:
        content: type(value)

    crates = [Crate(value) for _ in range(3)]
    if has_dictionary:
        vars(crates[row])
    world, codecs = holding(crates, list[Crate])
    assert not warnings_of_saving(world, codecs)
    crates[row].label = value
    assert len(warnings_of_saving(world, codecs)) == 1


def test_a_field_that_is_left_to_its_default_does_not_hide_an_attribute():
    @dataclass
    class Door:
        width: int
        knocks: int = field(default=0, init=False)

    door = Door(1)
    door.kicks = 0
    (warning,) = warnings_of_saving(*holding(door))
    assert "Door.kicks" in str(warning.message)


def test_an_attribute_in_the_place_of_one_that_is_made_again_is_found():
    @dataclass
    class Lamp:
        watts: int

        def __post_init__(self):
            self.heat = self.watts

    lamps = [Lamp(1), Lamp(2)]
    del lamps[1].heat
    lamps[1].dents = 1
    (warning,) = warnings_of_saving(*holding(lamps, list[Lamp]))
    assert "Lamp.dents" in str(warning.message)


def test_saving_does_not_enlarge_instances_with_dictionaries(item_class):
    item = item_class(1)
    assert not warnings_of_saving(*holding(item))
    assert dict not in map(type, gc.get_referents(item))


def test_a_resource_is_warned_of():
    class Notes:
        pass

    class Score(Notes, Component):
        points: int

    world = World()
    world.resources[Score] = Score(1)
    assert not warnings_of_saving(world, CodecRegistry(Score))
    world.resources[Score].best = 5
    assert len(warnings_of_saving(world, CodecRegistry(Score))) == 1


def test_a_type_with_encode_is_not_warned_of(item_class):
    item = item_class(1)
    item.charges = 3
    codecs = CodecRegistry()
    codecs.register(item_class, encode=lambda item: item.weight, decode=item_class)
    assert not warnings_of_saving(holding(item)[0], codecs)


@pytest.mark.filterwarnings("error")
def test_a_warning_that_is_an_error_leaves_the_old_file(item_class, tmp_path):
    item = item_class(1)
    world, codecs = holding(item)
    world.save(path := tmp_path / "world.ecs", codecs)
    before = path.read_bytes()
    item.weight = item.charges = 3
    with pytest.raises(EcsWarning):
        world.save(path, codecs)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_stream_warns(item_class):
    item = item_class(1)
    item.charges = 3
    world, codecs = holding(item)
    with DeltaStream(world, codecs) as stream:
        world.tick()
        with pytest.warns(EcsWarning, match="Item.charges"):
            stream.drain()


def test_a_journal_warns(item_class, tmp_path):
    item = item_class(1)
    item.charges = 3
    world, codecs = holding(item)
    with Journal(world, tmp_path / "run.db", codecs), pytest.warns(EcsWarning, match="charges"):
        world.tick()
