"""Declared classes among other bases, in other processes, and at the end of their lives."""

import abc
import gc
import subprocess
import sys
import weakref
from typing import ClassVar, Generic, Protocol, TypeVar, runtime_checkable

import pytest

from ecsreact import Component, Event, Tag, arrays, kernel

T = TypeVar("T")


class Shape(Component, abc.ABC):
    scale: float = 1.0

    @property
    @abc.abstractmethod
    def side(self): ...

    @abc.abstractmethod
    def area(self): ...


@runtime_checkable
class Sized(Protocol):
    @abc.abstractmethod
    def area(self): ...


class Square(Shape, Sized, kw_only=True):
    side: float

    def area(self):
        return (self.scale * self.side) ** 2


def test_a_component_can_derive_from_abc_and_a_protocol(world):
    square = world.get(world.spawn(Square(2, side=3)), Square)
    assert square.area() == 36
    assert all(isinstance(square, base) for base in (Shape, Sized, abc.ABC))
    assert not isinstance(3, Shape)


def test_an_abstract_class_has_no_instances(world, refused):
    class Unfinished(Sized, Event): ...

    for make in (Shape, Unfinished, lambda: world.spawn_batch(1, arrays(Shape))):
        with refused(TypeError, "abstract; use a subclass that defines area"):
            make()


def test_abstract_methods_count_only_under_abc():
    class Loose(Component):
        register: int

        @abc.abstractmethod
        def area(self): ...

    assert Loose(1).register == 1
    with pytest.raises(TypeError, match="register"):
        Loose()


def test_a_component_can_be_generic(world):
    class Slot(Component, Generic[T]):
        count: int
        item: T

    class Marked(Tag, abc.ABC): ...

    @kernel
    def fill(slot: Slot[str]):
        slot.count += 1

    entity = world.spawn(Slot[str](1, "key"), Marked)
    world.query(Slot).having(Marked).run(fill)
    assert world.get(entity, Slot) == Slot(2, "key")


HOLDINGS = {
    "attribute": lambda cls: setattr(cls, "ZERO", cls()),
    "nested": lambda cls: setattr(cls, "NAMED", ({"zero": [cls()]},)),
    "appended": lambda cls: cls.known.append(cls()),
    "subclass": lambda cls: setattr(cls, "DEFAULT", type(cls)("Child", (cls,), {})()),
}


@pytest.mark.parametrize("how", HOLDINGS)
def test_a_class_that_holds_its_own_instance_is_freed(how):
    class Point(Component):
        x: float = 0.0
        if how == "appended":
            known: ClassVar[list] = []

    HOLDINGS[how](Point)
    reference = weakref.ref(Point)
    del Point
    gc.collect()
    assert reference() is None


SCRIPT = """
from __future__ import annotations
import abc, dataclasses, enum, pickle, subprocess, sys
from typing import TYPE_CHECKING, Generic, TypeVar
import cloudpickle
from ecsreact import Component, Event, Relation, RelationError, Tag, World, kernel
if TYPE_CHECKING:
    from ecsreact import Entity, u8

T = TypeVar("T")

class Side(enum.IntEnum):
    LEFT = 1
    RIGHT = 2

class Position(Component):
    x: float
    level: u8 = 0
    side: Side = Side.LEFT
    owner: Entity | None = None
    def __add__(self, other): return Position(self.x + other.x + ONE.x)

ONE = Position.ONE = Position(1)

class Bag(Position, Generic[T]):
    items: list[T] = dataclasses.field(default_factory=lambda: ["key"])
    def __post_init__(self): self.level += 1

class Keyed(Component, abc.ABC, frozen=True):
    @abc.abstractmethod
    def key(self): ...

class Cell(Keyed, frozen=True, order=True):
    row: int
    def key(self): return self.row

class Near(Relation, exclusive=True, acyclic=True): ...
class Hit(Event, bubble=Near):
    damage: int = 1
class Marked(Tag): ...
class Game(World): ...

@kernel
def move(position: Position, by): position.x += by

def raises(error, function, *arguments):
    try:
        function(*arguments)
    except error:
        return True
    return False

def check(world, first, second):
    assert type(world) is Game and world.has(first, Marked)
    assert (Position.ONE + Position(2)).x == 4 and Position.ONE == ONE
    assert world.get_batch([first], Position).level.dtype == "uint8"
    assert world.get(first, Position).side is Side.LEFT
    assert world.get(second, Bag) == Bag(5) and (Bag(5).level, Bag(5).items) == (1, ["key"])
    assert {world.get(first, Cell)} == {Cell(3)} and Cell(3) < Cell(4)
    assert raises(AttributeError, setattr, Cell(3), "row", 4)
    assert raises(TypeError, Keyed) and raises(TypeError, Position)
    assert raises(RelationError, world.relate, first, Near, second)
    assert repr(Hit(2)) == "Hit(damage=2)" and dataclasses.asdict(Hit()) == {"damage": 1}

    class Heavy(Position):
        mass: float = 2.0

    assert raises(TypeError, Heavy) and raises(OverflowError, Heavy, 0, 256)
    heard = []
    with world.observe(Hit, None, heard.append, entity=first):
        world.trigger(second, Hit())
    assert len(heard) == 1
    world.query(Position).run(move, 1.0)
    return world, Position, Hit(2), move

world = Game()
first, second = world.spawn(Position(1), Cell(3), Marked), world.spawn(Bag(5))
world.relate(second, Near, first)
WORKER = '''
import cloudpickle, pickle, sys
sent = sys.stdin.buffer.read()
(check, arguments), (_, again) = pickle.loads(sent), pickle.loads(sent)
assert type(again[0]) is type(arguments[0])
sys.stdout.buffer.write(cloudpickle.dumps(check(*arguments)))
'''
sent = cloudpickle.dumps((check, (world, first, second)))
answer = subprocess.check_output([sys.executable, "-c", WORKER], input=sent)
world, cls, hit, move = pickle.loads(answer)
assert cls is Position and hit == Hit(2)
check(world, first, second)
assert world.get(first, Position).x == 3
assert Position.__ecs_plain__ and not [name for name in dir(Hit()) if not name.isidentifier()]
"""


def test_what_a_script_declares_goes_through_cloudpickle_and_comes_back(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("order", [1, -1])
def test_a_programs_own_metaclass_may_combine_with_abcmeta(world, order):
    class Meta(*(abc.ABCMeta, type(Component))[::order]): ...

    class Sided(Component, abc.ABC, metaclass=Meta):
        sides: int = 3

    assert world.get(world.spawn(Sided(4)), Sided).sides == 4
