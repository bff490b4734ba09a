"""The deep types in play, the edits that are made inside them, and an exact comparison."""

import copy
import dataclasses
import heapq
import math
import struct
from collections import deque
from collections.abc import Callable
from types import SimpleNamespace

import numpy as np

from ecsreact import Component, Entity, Tag, deep


@dataclasses.dataclass
class Gem:
    carats: float
    marks: list[int]


class Roughly:
    """Equal to any other of its class, so `==` shows no edit."""

    def __init__(self, amount):
        self.amount = amount

    def __eq__(self, other):
        return isinstance(other, Roughly)


class Texture:
    """Has no `__eq__`, so it is a reference that is never copied."""

    def __deepcopy__(self, memo):
        return self


@deep
class Pack(Component):
    count: int
    items: list[int]
    shelves: dict[str, list[int]]
    labels: set[int]
    grid: np.ndarray
    gem: Gem
    owners: list[Entity]


@deep
@dataclasses.dataclass
class Diary:
    """A plain class, whose instance is the component."""

    items: list[int]
    gem: Gem


@deep
class Knot(Component):
    """Holds what no file can: cycles and references."""

    web: object


class Marked(Tag):
    """Moves an entity to another table."""


TYPES = (Pack, Diary, Knot)
SAVED = (Pack, Diary)
WITH_COLUMNS = (Pack, Knot)
NAMES = {cls: [field.name for field in dataclasses.fields(cls)] for cls in TYPES}

_REALS = (0.0, -0.0, 1.0, 1.0 + 1e-12, math.nan)
_TEXTURES = (Texture(), Texture())
_LOOKALIKES = (1, True, 1.0, None, *_TEXTURES)


def _pick(options, salt):
    return options[salt % len(options)]


def make(cls, salt):
    """Return a new value. There are few different ones, so that equal assignments are common."""
    number = salt % 2
    if cls is Pack:
        shelves = {"top": [number], "low": []}
        return Pack(number, [number], shelves, {1}, np.zeros(3), Gem(1.0, []), [])
    if cls is Diary:
        return Diary([number], Gem(1.0, []))
    web = {"loose": [number], "pair": ("fixed", [1]), "queue": deque([1]), "near": Roughly(1.0)}
    web["bytes"] = bytearray(2)
    if number:
        web["loose"].append(web)
    return Knot(web)


def twin_of(cls, component, memo=None):
    """Return a deep copy that is made of nothing of the library's."""
    if cls is Diary:
        return copy.deepcopy(component, memo)
    fields = {name: getattr(component, name) for name in NAMES[cls]}
    return SimpleNamespace(**{name: copy.deepcopy(value, memo) for name, value in fields.items()})


def key(cls, component):
    """Return something that is equal for two components exactly when they are the same."""
    if component is None:
        return None
    return tuple(_key(getattr(component, name), ()) for name in NAMES[cls])


def _key(value, outer):
    kind = type(value)
    if id(value) in outer:
        return "cycle", outer.index(id(value))
    outer = (*outer, id(value))
    if kind is float:
        return struct.pack("d", value)
    if kind is np.ndarray:
        return value.dtype.str, value.shape, value.tobytes()
    if kind in (set, bytearray):
        return kind, sorted(value) if kind is set else bytes(value)
    if kind in (list, tuple, deque):
        return kind, [_key(item, outer) for item in value]
    if kind is dict:
        return kind, [(name, _key(item, outer)) for name, item in value.items()]
    if kind in (Gem, Roughly):
        return kind, {name: _key(item, outer) for name, item in vars(value).items()}
    return kind, value


def _edit_heap(numbers, salt):
    if salt % 3 == 0 and numbers:
        heapq.heappop(numbers)
    elif salt % 3 == 1:
        heapq.heappush(numbers, salt % 4)
    else:
        numbers.sort(reverse=salt % 2 == 0)


def _edit_shelves(shelves, salt):
    if salt % 2:
        shelves["top"] = shelves.pop("top")
    elif shelves.pop("low", None) is None:
        shelves["low"] = []


def _edit_set(labels, salt):
    # These collide, so that equal sets come to differ in their order.
    labels ^= {_pick((1, 9, 17), salt)}


def _edit_array(array, salt):
    array[salt % len(array)] = _pick(_REALS, salt // 3)


def _edit_gem(gem, salt):
    gem.carats = _pick(_REALS, salt)


def _edit_attributes(attributes, salt):
    attributes["carats"] = _pick(_REALS, salt)


def _edit_diary(diary, salt):
    diary.items = [salt % 2]


def _edit_first(sequence, salt):
    sequence[0] = _pick(_LOOKALIKES, salt)


def _edit_cycle(loose, salt):
    if len(loose) > 1:
        loose.pop()
    else:
        loose.append(loose)


def _edit_roughly(near, salt):
    near.amount = _pick(_REALS, salt)


def _edit_bytes(buffer, salt):
    buffer[0] = salt % 3


@dataclasses.dataclass(frozen=True)
class Part:
    """Something mutable inside a component: how to reach it, and how to edit it."""

    reach: Callable
    edit: Callable
    weakly: bool = False
    """Whether a program can keep a weak reference to it."""


_COMMON_PARTS = (
    Part(lambda owner: owner.items, _edit_heap),
    Part(lambda owner: owner.gem, _edit_gem, weakly=True),
    Part(lambda owner: owner.gem.marks, _edit_heap),
    Part(lambda owner: vars(owner.gem), _edit_attributes),
)
PARTS = {
    Pack: (
        *_COMMON_PARTS,
        Part(lambda pack: pack.shelves, _edit_shelves),
        Part(lambda pack: pack.shelves["top"], _edit_heap),
        Part(lambda pack: pack.labels, _edit_set, weakly=True),
        Part(lambda pack: pack.grid, _edit_array, weakly=True),
        Part(lambda pack: pack.grid[1:], _edit_array),
    ),
    Diary: (*_COMMON_PARTS, Part(lambda diary: diary, _edit_diary, weakly=True)),
    Knot: (
        Part(lambda knot: knot.web["loose"], _edit_first),
        Part(lambda knot: knot.web["loose"], _edit_cycle),
        Part(lambda knot: knot.web["pair"][1], _edit_first),
        Part(lambda knot: knot.web["queue"], _edit_first, weakly=True),
        Part(lambda knot: knot.web["near"], _edit_roughly, weakly=True),
        Part(lambda knot: knot.web["bytes"], _edit_bytes),
    ),
}


def is_same_part(one, other):
    """Say whether an edit of one is an edit of the other."""
    if type(one) is type(other) is np.ndarray:
        return one.shape == other.shape and np.shares_memory(one, other)
    return one is other
