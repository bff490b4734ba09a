"""A relation with fields is declared as a component is, and one without stays a plain class."""

import abc
import copy
import dataclasses
import enum
import gc
import pickle
import subprocess
import sys
import weakref
from typing import ClassVar, Generic, Protocol, TypeVar

import cloudpickle
import pytest

from ecsreact import ChildOf, Component, EcsError, Entity, IVec3, Relation, deep, i16

T = TypeVar("T")


class Mood(enum.IntEnum):
    CALM = 0
    CROSS = 1


class Bond(Relation):
    strength: i16 = 1
    mood: Mood = Mood.CALM
    witness: Entity | None = None
    step: IVec3 = IVec3(0, 0, 1)
    is_open: bool = False
    label: str = ""


class Meta(type): ...


class Slotted:
    __slots__ = ("extra",)


class Mixin:
    def doubled(self):
        return 2 * self.weight


class Shaped(Protocol): ...


def stored(world, value):
    a, b = world.spawn(), world.spawn()
    world.relate(a, value, b)
    return world.edge(a, type(value), b)


def test_a_relation_with_fields_is_a_dataclass(world):
    bond = Bond(-3, Mood.CROSS, world.spawn(), IVec3(1, 2, 3), True, label="old")
    handle = stored(world, bond)
    assert type(handle) is Bond
    assert isinstance(handle, Relation)
    assert not isinstance(handle, Component)
    assert handle.mood is Mood.CROSS
    assert handle == bond == copy.deepcopy(handle) == pickle.loads(pickle.dumps(handle))
    assert dataclasses.replace(handle, strength=4).strength == 4
    assert repr(handle) == repr(bond)


def test_fields_and_options_are_inherited(world):
    class Socket(ChildOf):
        slot: int = 0

    class Hinge(Socket):
        angle: float = 0.0

    class Door(Hinge): ...

    door, wall, other = world.spawn_batch(3).tolist()
    world.relate(door, Door(1, 0.5), other)
    world.relate(door, Door(2, 1.5), wall)
    assert world.targets(door, Door) == [wall]
    assert dataclasses.astuple(world.edge(door, Door, wall)) == (2, 1.5)
    with pytest.raises(AttributeError):
        Door().angel = 1.0
    world.despawn(wall)
    assert door not in world


@pytest.mark.parametrize("other", [Mixin, abc.ABC, Shaped, Generic[T]], ids=str)
@pytest.mark.parametrize("is_first", [False, True])
def test_a_relation_with_fields_may_have_other_bases(world, other, is_first):
    class Edge(*((other, Relation) if is_first else (Relation, other))):
        weight: float = 1.0

    class Heavier(Edge):
        more: float = 2.0

    assert stored(world, Edge(3.0)).weight == 3.0
    assert stored(world, Heavier(3.0)) == Heavier(3.0, 2.0)


def test_methods_hooks_and_options_of_a_dataclass_work(world):
    class Leash(Mixin, Relation, kw_only=True):
        LIMIT: ClassVar[float] = 5.0
        weight: float = 9.0

        def __post_init__(self):
            self.weight = min(self.weight, self.LIMIT)

    a = world.spawn()
    world.relate(a, Leash, a)
    assert world.edge(a, Leash, a).doubled() == 10.0
    with pytest.raises(TypeError):
        Leash(1.0)


def test_a_postponed_annotation_is_read_where_the_class_is_defined(world):
    class Local(enum.IntEnum):
        ONE = 1

    class Edge(Relation):
        kind: "Local" = Local.ONE

    assert stored(world, Edge(1)).kind is Local.ONE


def test_a_metaclass_that_suits_a_component_suits_a_relation(world):
    class Registered(type(Component)): ...

    class Edge(Relation, metaclass=Registered, frozen=True):
        weight: float = 1.0

    assert type(Edge) is Registered
    assert {stored(world, Edge(2.0))} == {Edge(2.0)}


def test_a_relation_without_fields_stays_a_plain_class(world):
    class Simple(Relation): ...

    @dataclasses.dataclass
    class Old(Relation, Slotted, metaclass=Meta, exclusive=True):
        cost: ClassVar[int] = 3
        colour = "red"

        def describe(self):
            return f"{self.colour} {self.cost}"

    assert type(Simple) is type
    assert Simple.__mro__ == (Simple, Relation, object)
    assert Old().describe() == "red 3"
    a = world.spawn()
    world.relate(a, Old, a)
    assert world.target(a, Old) == a


@pytest.mark.parametrize(
    ("bases", "options", "cause"),
    [((Slotted,), {}, "slots"), ((dict,), {}, "built-in"), ((), {"metaclass": Meta}, "metaclass")],
)
def test_what_cannot_go_with_fields_is_refused(bases, options, cause):
    with pytest.raises(TypeError, match=cause) as caught:

        class Edge(Relation, *bases, **options):
            weight: float = 1.0

    assert isinstance(caught.value, EcsError)


def test_a_class_that_has_an_instance_already_is_refused():
    class Eager(Relation):
        def __init_subclass__(cls):
            cls.sample = cls()
            super().__init_subclass__()

    with pytest.raises(TypeError, match="before its fields"):

        class Edge(Eager):
            weight: float = 1.0


def test_deep_and_dataclass_are_refused():
    with pytest.raises(TypeError, match="assign a new object"):
        deep(Bond)
    with pytest.raises(TypeError, match="dataclass already"):
        dataclasses.dataclass(Bond)


def test_an_unused_class_is_freed():
    class Edge(Relation):
        weight: float = 1.0

    assert Edge(2.0).weight == 2.0
    alive = weakref.ref(Edge)
    del Edge
    gc.collect()
    assert alive() is None


def test_cloudpickle_sends_the_class_with_its_options():
    class Edge(Relation, symmetric=True):
        weight: float = 1.0

    program = """
import pickle, sys, ecsreact
value = pickle.load(sys.stdin.buffer)
world = ecsreact.World()
a, b = world.spawn(), world.spawn()
world.relate(a, value, b)
print(world.edge(b, type(value), a).weight, type(value)().weight)
"""
    sent = cloudpickle.dumps(Edge(2.0))
    printed = subprocess.check_output([sys.executable, "-c", program], input=sent)
    assert printed.split() == [b"2.0", b"1.0"]
