"""Which edits a deep type finds inside each kind of value, and what its copies hold."""

import array
import copy
import enum
import gc
import heapq
import math
import threading
import weakref
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePosixPath
from types import SimpleNamespace

import numpy as np
import pytest

from ecsreact import Component, EcsError, Vec2, World, deep


@deep
class Box(Component):
    held: object = None


class Stats(Component):
    level: int = 0
    perks: list = field(default_factory=list)


class Watched:
    """One entity with a `Box`, and a subscription to it."""

    def __init__(self, value):
        self.world = World()
        self.entity = self.world.spawn(Box(value))
        self.subscription = self.world.subscribe(Box)
        self.changes()

    @property
    def value(self):
        return self.world.get(self.entity, Box).held

    @value.setter
    def value(self, value):
        self.world.get(self.entity, Box).held = value

    def changes(self):
        """Tick, and return the old and the new value of each change."""
        self.world.tick()
        drained = self.subscription.drain()
        return [(change.old.held, change.value.held) for change in drained if change.old]

    def copy(self):
        return self.world.get(self.world.clone(self.entity), Box).held


Pair = namedtuple("Pair", "left right")


class Colour(enum.Enum):
    RED = 1


@dataclass
class Record:
    x: object


@dataclass(slots=True)
class Slotted:
    x: object


@dataclass(frozen=True)
class Frozen:
    x: object


@dataclass(frozen=True, slots=True)
class FrozenSlotted:
    x: object


@dataclass(eq=False)
class Unequal:
    x: object


class Plain:
    def __init__(self, x=None):
        self.x = x

    def method(self):
        return self.x


class Tolerant(Plain):
    def __eq__(self, other):
        return True


class Named(Plain):
    def __eq__(self, other):
        return self.x == other.x

    def __hash__(self):
        return hash(self.x)


class Reducing(Tolerant):
    def __reduce__(self):
        return type(self), (self.x,)


class Stateful(Tolerant):
    def __getstate__(self):
        return [self.x]

    def __setstate__(self, state):
        (self.x,) = state


class Copying(Tolerant):
    def __deepcopy__(self, memo):
        return Copying(copy.deepcopy(self.x, memo))


class Singleton(Tolerant):
    def __deepcopy__(self, memo):
        return self


class Uncopyable(Tolerant):
    def __reduce__(self):
        raise TypeError("this cannot be copied")


class Stack(list):
    def __init__(self, x):
        self.x = x


class Tree(defaultdict):
    def __init__(self):
        super().__init__(Tree)


def add_one(values):
    values += 1


EDITS = {
    "list": (lambda: [3, 5], lambda it: heapq.heappush(it, 1)),
    "nested list": (lambda: [[1], [2]], lambda it: it[1].append(3)),
    "list in a tuple": (lambda: (1, ([],)), lambda it: it[1][0].append(3)),
    "list in a named tuple": (lambda: Pair(1, []), lambda it: it.right.append(3)),
    "dict": (lambda: {"a": 1}, lambda it: it.update(a=2)),
    "dict order": (lambda: {"a": 1, "b": 2}, lambda it: it.update(a=it.pop("a"))),
    "set": (lambda: {1, 2}, lambda it: it.symmetric_difference_update({2, 3})),
    "set of records": (lambda: {Frozen(1), Frozen(2)}, lambda it: it.add(Frozen(3))),
    "one to true": (lambda: [1], lambda it: it.__setitem__(0, True)),
    "one to a float": (lambda: [(1, 2)], lambda it: it.__setitem__(0, (1.0, 2))),
    "sign of zero": (lambda: [0.0], lambda it: it.__setitem__(0, -0.0)),
    "tuple to vector": (lambda: [(1.0, 2.0)], lambda it: it.__setitem__(0, Vec2(1, 2))),
    "digits of a decimal": (lambda: [Decimal("1.0")], lambda it: it.__setitem__(0, Decimal(1))),
    "bytearray": (lambda: bytearray(b"ab"), lambda it: it.reverse()),
    "deque": (lambda: deque([1, 2], maxlen=2), lambda it: it.append(3)),
    "ordered dict": (lambda: OrderedDict(a=1, b=2), lambda it: it.move_to_end("a")),
    "default dict": (lambda: defaultdict(list, a=[]), lambda it: it["a"].append(1)),
    "default dict subclass": (Tree, lambda it: it["a"]["b"]),
    "counter": (lambda: Counter("aab"), lambda it: it.update("b")),
    "list subclass": (lambda: Stack(1), lambda it: it.append(1)),
    "array module": (lambda: array.array("i", [1]), lambda it: it.append(2)),
    "namespace": (lambda: SimpleNamespace(x=[]), lambda it: it.x.append(1)),
    "array": (lambda: np.arange(6.0).reshape(2, 3), add_one),
    "strided array": (lambda: np.arange(9)[::2], add_one),
    "array of no dimensions": (lambda: np.array(1), add_one),
    "array of times": (lambda: np.array([1], "M8[s]"), lambda it: it.fill(np.datetime64(2, "s"))),
    "array of records": (lambda: np.zeros(500, [("a", "i8")]), lambda it: add_one(it["a"])),
    "array of objects": (lambda: np.array([{}, None]), lambda it: it[0].update(a=1)),
    "masked array": (
        lambda: np.ma.array([1, 2], mask=[False, False]),
        lambda it: it.__setitem__(0, np.ma.masked),
    ),
    "component": (Stats, lambda it: it.perks.append(1)),
    "number in a component": (Stats, lambda it: setattr(it, "level", 2)),
}


@pytest.mark.parametrize("name", EDITS)
@pytest.mark.parametrize("keeps_a_reference", [False, True])
def test_an_edit_is_one_change_that_a_restore_undoes(name, keeps_a_reference):
    make, edit = EDITS[name]
    edited = make()
    edit(edited)
    watched = Watched(make())
    checkpoint = watched.world.checkpoint()
    kept = watched.value if keeps_a_reference else None
    assert watched.changes() == []
    edit(kept if keeps_a_reference else watched.value)
    assert repr(watched.changes()) == repr([(make(), edited)])
    assert watched.changes() == []
    for _ in range(2):
        watched.world.restore(checkpoint)
        assert repr(watched.value) == repr(make())
        edit(watched.value)


@pytest.mark.parametrize("name", EDITS)
def test_assigning_an_equal_value_is_no_change(name):
    make, _ = EDITS[name]
    watched = Watched(make())
    watched.value = make()
    assert watched.changes() == []


HOLDERS = [
    *(Record, Slotted, Frozen, FrozenSlotted, Unequal),
    *(Tolerant, Reducing, Stateful, Copying, Stack),
]


@pytest.mark.parametrize("cls", HOLDERS)
def test_an_edit_is_found_through_a_kept_part_of_an_object(cls):
    inner = [1]
    watched = Watched(cls(inner))
    assert watched.changes() == []
    inner.append(2)
    [(old, new)] = watched.changes()
    assert (type(old), old.x, type(new), new.x) == (cls, [1], cls, [1, 2])
    assert new.x is not inner


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([math.nan], [-float("nan")]),
        ([10**30, "a" * 50], [int("1" + "0" * 30), "".join(["a"] * 50)]),
        ({0, 8, 16, -1, -2}, {-2, -1, 16, 8, 0}),
        ({(n, (n,)) for n in range(40)}, {(n, (n,)) for n in reversed(range(40))}),
        ({Frozen(-1), Frozen(-2)}, {Frozen(-2), Frozen(-1)}),
        ([Frozen(1)] * 2, [Frozen(1), Frozen(1)]),
        (SimpleNamespace(a=1, b=2), SimpleNamespace(b=2, a=1)),
        ([Vec2(1, 2), Pair(1, 2)], [Vec2(1, 2), Pair(1, 2)]),
        ([Decimal("1.5"), Fraction(1, 3)], [Decimal("1.5"), Fraction(2, 6)]),
        (datetime(2020, 1, 2, tzinfo=UTC), datetime(2020, 1, 2, tzinfo=UTC)),
        ([PurePosixPath("a/b"), complex(1, 2)], [PurePosixPath("a/b"), complex(1, 2)]),
        ([np.float32(1.5), range(3)], [np.float32(1.5), range(3)]),
    ],
)
def test_values_that_differ_only_in_identity_or_set_order_are_the_same(first, second):
    watched = Watched(first)
    watched.value = second
    assert watched.changes() == []
    assert type(watched.copy()) is type(first)


def test_an_array_differs_by_its_dtype_and_its_shape():
    watched = Watched(np.zeros(4, "i8"))
    for value in np.zeros(4, "f8"), np.zeros((2, 2), "f8"):
        watched.value = value
        [(_, new)] = watched.changes()
        assert (new.dtype, new.shape) == (value.dtype, value.shape)


ROUTES = {
    "view": (lambda: np.zeros(4), lambda it: it[1:], add_one),
    "base": (lambda: np.zeros(4)[1:], lambda it: it.base, add_one),
    "sibling view": (lambda: np.zeros(4)[1:], lambda it: it.base[2:], add_one),
    "buffer": (lambda: np.frombuffer(bytearray(8)), lambda it: np.frombuffer(it.base), add_one),
    "memoryview": (lambda: bytearray(2), memoryview, lambda it: it.__setitem__(0, 1)),
    "weak reference": (lambda: Record(1), weakref.ref, lambda it: setattr(it(), "x", 2)),
    "weak set reference": (lambda: [{1}], lambda it: weakref.ref(it[0]), lambda it: it().add(2)),
    "attributes": (lambda: Record(1), vars, lambda it: it.update(x=2)),
    "inner tuple": (lambda: [([],)], lambda it: it[0], lambda it: it[0].append(1)),
    "bound method": (lambda: {"a": []}, lambda it: it["a"].append, lambda it: it(1)),
    "part met twice": (lambda: [[]] * 2, lambda it: it[0], lambda it: it.append(1)),
    "item of a deque": (lambda: deque([[]]), lambda it: it[0], lambda it: it.append(1)),
    "item of an array": (lambda: np.array([{}]), lambda it: it[0], lambda it: it.update(a=1)),
    "field of a component": (Stats, lambda it: it.perks, lambda it: it.append(1)),
}


@pytest.mark.parametrize("name", ROUTES)
def test_an_edit_is_found_by_a_route_kept_over_many_ticks(name):
    make, reach, edit = ROUTES[name]
    watched = Watched(make())
    route = reach(watched.value)
    for _ in range(3):
        assert watched.changes() == []
    edit(route)
    del route
    assert len(watched.changes()) == 1


def test_references_are_kept_and_never_looked_into():
    world = World()
    handle = world.get(world.spawn(Stats()), Stats)
    plain, singleton, uncopyable = Plain(), Singleton(), Uncopyable()
    locked = Tolerant([threading.Lock()])
    references = [plain, singleton, uncopyable, locked, plain.method, len, add_one, Plain]
    references += [Colour.RED, world, handle, weakref.ref(plain), weakref.proxy(plain)]
    watched = Watched(list(references))
    plain.x = singleton.x = uncopyable.x = handle.level = 5
    locked.x.append(5)
    assert watched.changes() == []
    assert [id(item) for item in watched.copy()] == [id(item) for item in references]
    watched.value[0] = Plain(5)
    assert len(watched.changes()) == 1


def test_a_dataclass_is_looked_into_although_it_holds_a_lock():
    lock = threading.Lock()
    watched = Watched(Record([lock]))
    watched.value.x.append(1)
    assert watched.changes() == [(Record([lock]), Record([lock, 1]))]


def test_a_key_that_is_hashed_by_identity_is_a_reference():
    key = Unequal(1)
    watched = Watched([{key: 1, (key, 2): 2, Frozen(key): 3}, {key}])
    key.x = 2
    assert watched.changes() == []
    assert watched.copy() == [{key: 1, (key, 2): 2, Frozen(key): 3}, {key}]


def test_a_tuple_serves_as_a_value_and_as_a_key_at_once():
    pair = (Unequal(1), 2)
    as_value, by_key = Watched([pair, {pair: 1}]).copy()
    assert as_value[0] is not pair[0]
    assert by_key[pair] == 1


def test_a_copy_has_the_cycles_and_the_sharing_of_its_original():
    shared, node = [], Record(None)
    node.x = (node, shared)
    value = {"node": node, "shared": shared}
    value["self"] = value
    watched = Watched(value)
    shared.append(1)
    [(old, new)] = watched.changes()
    assert (old["shared"], new["shared"]) == ([], [1])
    assert old["self"] is old
    assert old["node"].x[0] is old["node"]
    assert old["node"].x[1] is old["shared"]


def test_a_cycle_may_run_through_the_members_of_sets():
    first, second = Named("first"), Named("second")
    first.neighbours, second.neighbours = {second}, {first}
    copied = Watched(first).copy()
    [neighbour] = copied.neighbours
    assert next(iter(neighbour.neighbours)) is copied
    assert copied in neighbour.neighbours


def test_coming_to_share_a_list_is_a_change():
    watched = Watched([[], []])
    watched.value[1] = watched.value[0]
    [(old, new)] = watched.changes()
    assert old[0] is not old[1]
    assert new[0] is new[1]


def test_parts_that_are_shared_many_times_over_are_walked_once():
    value = [0]
    innermost = value
    for _ in range(100):
        value = (value, value)
    watched = Watched(value)
    innermost.append(1)
    assert len(watched.changes()) == 1


def chain(link, length):
    value = None
    for _ in range(length):
        value = link(value)
    return value


@pytest.mark.parametrize("link", [lambda rest: [rest], Record, Slotted])
def test_a_thousand_levels_are_allowed_and_more_are_refused(link):
    watched = Watched(chain(link, 1000))
    assert watched.copy() is not watched.value
    with pytest.raises(EcsError, match="1000 levels"):
        watched.value = chain(link, 1001)
        watched.changes()


def test_a_container_may_be_emptied_while_it_is_walked():
    class Emptying(Tolerant):
        def __reduce__(self):
            value.clear()
            return Tolerant, ()

    value = {}
    watched = Watched(value)
    value.update({number: [Emptying()] for number in range(50)})
    watched.changes()
    watched.changes()
    assert watched.copy() == {}


def test_a_world_is_collected_although_its_snapshots_refer_to_it():
    watched = Watched([])
    watched.value.append(watched)
    watched.checkpoint = watched.world.checkpoint()
    watched.changes()
    gone = weakref.ref(watched)
    del watched
    gc.collect()
    assert gone() is None


def test_pygame_values_are_compared_exactly():
    pygame = pytest.importorskip("pygame")

    class Labelled(pygame.Vector2):
        pass

    labelled = Labelled(1, 2)
    labelled.label = "a"
    watched = Watched([pygame.Vector2(1, 2), pygame.Rect(0, 0, 1, 1), pygame.Color(1, 2, 3)])
    watched.value[0].x += 1e-9
    watched.value[1].move_ip(3, 0)
    watched.value[2].r = 9
    [(old, new)] = watched.changes()
    assert (old[0].x, old[1].x, old[2].r) == (1, 0, 1)
    assert (new[0].x, new[1].x, new[2].r) == (1 + 1e-9, 3, 9)
    watched = Watched(labelled)
    labelled.label = "b"
    assert [(old.label, new.label) for old, new in watched.changes()] == [("a", "b")]


def test_an_edit_to_a_data_frame_is_found_and_reading_it_is_none():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": [1, 2], "b": [0.5, 1.5]})
    watched = Watched(frame)
    assert frame["a"].sum() + frame.loc[1, "b"] == 4.5
    assert watched.changes() == []
    frame.loc[0, "a"] = 7
    [(old, new)] = watched.changes()
    assert (list(old["a"]), list(new["a"])) == ([1, 2], [7, 2])
