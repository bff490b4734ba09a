"""Components and events as classes, apart from their storage."""

import copy
import dataclasses
import pickle
import weakref
from typing import ClassVar

import numpy as np
import pytest

from components import Box, Cell, Damaged, Fieldless, Inventory, Natives, Position, Team, declare
from ecsreact import Component, Entity, Event, Relation, Tag, f32


class Position3(Position):
    z: float = 0.0


class Circle(Component):
    sides: ClassVar[int] = 0
    radius: float = 1.0

    @property
    def diameter(self):
        return 2 * self.radius

    @diameter.setter
    def diameter(self, value):
        self.radius = value / 2

    def grow(self, by):
        self.radius += by


class Ring(Circle):
    def grow(self, by):
        super().grow(2 * by)


class Span(Component):
    low: int
    high: int

    def __post_init__(self):
        if self.low > self.high:
            self.low, self.high = self.high, self.low


class Postponed(Component):
    size: "f32" = 0.0
    owner: "Entity | None" = None
    team: "Team" = Team.RED
    later: "DeclaredLater | None" = None


class DeclaredLater: ...


@pytest.fixture(params=["detached", "handle"])
def view(request, world):
    """Return a component as it is, or a live handle to the same value."""
    if request.param == "detached":
        return lambda value: value
    return lambda value: world.get(world.spawn(value), type(value))


def test_the_constructor_takes_positions_keywords_and_defaults():
    assert Position(1, 2) == Position(y=2, x=1)
    assert (Position(1).x, Position(1).y) == (1.0, 0.0)
    assert Damaged(amount=3).amount == 3


@pytest.mark.parametrize(
    "build",
    [
        lambda: Position(1, 2, 3),
        lambda: Position(z=1),
        lambda: Position(1, x=1),
        lambda: Cell(1),
        lambda: Damaged(),
    ],
)
def test_the_constructor_refuses_wrong_arguments(build):
    with pytest.raises(TypeError):
        build()


def test_a_default_factory_runs_for_each_instance():
    assert Inventory().items == []
    assert Inventory().items is not Inventory().items


def test_a_mutable_default_is_refused_as_in_a_dataclass():
    with pytest.raises(ValueError, match="default_factory"):
        declare("Shared", {"items": list}, items=[])


def test_post_init_runs(view):
    assert view(Span(5, 2)).low == 2


def test_equality_needs_the_same_class_and_fields(view):
    position = view(Position(1, 2))
    assert position == Position(1, 2)
    assert Position(1, 2) == position
    assert position != Position(1, 3)
    assert position != Position3(1, 2)
    assert position != (1.0, 2.0)


def test_nan_equals_nan(view):
    assert view(Position(float("nan"))) == Position(float("nan"))


def test_repr_reads_like_the_constructor(view):
    assert repr(view(Position(1.5, 2.0))) == "Position(x=1.5, y=2.0)"
    assert repr(Damaged(3)) == "Damaged(amount=3)"


def test_match_takes_fields_by_position_and_name(view):
    match view(Position(1, 2)):
        case Position(x, y=y):
            assert (x, y) == (1, 2)
        case _:
            pytest.fail("no match")


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled, dataclasses.replace])
@pytest.mark.parametrize(
    "value", [Position3(1, 2, 3), Natives(), Inventory(3, ["key"]), Cell(1, 2), Fieldless()]
)
def test_a_duplicate_is_equal_and_outlives_the_entity(world, view, duplicate, value):
    twin = duplicate(view(value))
    world.clear()
    assert twin == value
    assert type(twin) is type(value)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickled])
def test_an_event_can_be_duplicated(duplicate):
    assert duplicate(Damaged(3)) == Damaged(3) != Damaged(4)


def test_copy_shares_objects_and_deepcopy_does_not(view):
    inventory = view(Inventory(items=["key"]))
    assert copy.copy(inventory).items is inventory.items
    assert copy.deepcopy(inventory).items is not inventory.items


def test_the_dataclasses_functions_work(view):
    position = view(Position(1, 2))
    assert dataclasses.asdict(position) == {"x": 1, "y": 2}
    assert dataclasses.replace(position, y=5) == Position(1, 5)
    assert position.y == 2


def test_methods_properties_and_class_variables_work(view):
    circle = view(Circle())
    circle.diameter = 6
    circle.grow(1)
    assert (circle.radius, circle.diameter, circle.sides) == (4, 8, 0)
    assert [each.name for each in dataclasses.fields(circle)] == ["radius"]


def test_a_method_can_call_super(view):
    ring = view(Ring(1))
    ring.grow(1)
    assert ring.radius == 3


def test_postponed_annotations_give_the_same_columns(world):
    entity = world.spawn(Postponed(later=DeclaredLater()))
    columns = world.get_batch([entity], Postponed).to_dict()
    assert [each.dtype for each in columns.values()] == [np.float32, np.int64, np.int64, object]


def test_a_subclass_is_a_separate_type_with_the_inherited_fields(world):
    entity = world.spawn(Position3(1, 2, 3))
    assert not world.has(entity, Position)
    assert len(world.query(Position)) == 0
    world.add(entity, Position(7, 8))
    assert dataclasses.astuple(world.get(entity, Position3)) == (1, 2, 3)


def test_a_misspelt_field_is_an_attribute_error(view):
    for value in (view(Position()), Damaged(1)):
        with pytest.raises(AttributeError, match="typo"):
            value.typo
        with pytest.raises(AttributeError, match="typo"):
            value.typo = 1


def test_a_field_cannot_be_deleted_from_the_world(world):
    position = world.get(world.spawn(Position(1, 2)), Position)
    with pytest.raises((AttributeError, TypeError)):
        del position.x
    assert position == Position(1, 2)


def test_there_is_no_dict_and_no_weak_reference(view):
    for value in (view(Box()), Damaged(1)):
        assert not hasattr(value, "__dict__")
        with pytest.raises(TypeError):
            weakref.ref(value)


def test_a_finalizer_is_refused():
    with pytest.raises(TypeError, match="__del__"):
        declare("Mortal", {"x": int}, __del__=lambda self: None)


@pytest.mark.parametrize("base", [Component, Event, Tag, Relation])
def test_the_base_classes_have_no_public_attributes(base):
    assert [name for name in dir(base) if not name.startswith("_")] == []


@pytest.mark.parametrize(
    "name", ["entity", "world", "type", "id", "value", "self", "cls", "fields", "name", "größe"]
)
def test_every_field_name_is_the_users(world, write, name):
    kind = declare("Named", {name: int})
    entity = world.spawn(kind(**{name: 1}))
    write(world, entity, kind(2))
    assert getattr(world.get(entity, kind), name) == 2


def test_only_a_frozen_component_is_hashable():
    assert len({Cell(1, 2), Cell(1, 2), Cell(2, 1)}) == 2
    with pytest.raises(TypeError):
        hash(Position())


def test_a_frozen_component_refuses_assignment(view):
    cell = view(Cell(1, 2))
    with pytest.raises(AttributeError):
        cell.row = 5
    assert cell == Cell(1, 2)


def test_a_frozen_component_is_returned_detached_and_replaced_by_set(world):
    entity = world.spawn(Cell(1, 2))
    kept = [world.get(entity, Cell), world.query(Cell).single()[1]]
    world.set(entity, Cell(3, 4))
    assert world.get(entity, Cell) == Cell(3, 4)
    world.despawn(entity)
    assert set(kept) == {Cell(1, 2)}


def test_entity_is_a_new_type_of_int():
    assert Entity.__supertype__ is int
    assert type(Entity(5)) is int
