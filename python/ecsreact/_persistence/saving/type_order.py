"""The order in which a world has met its types.

It decides the order of an entity's types, and so of events and of the tables that a despawn makes.
A copy must therefore meet them in the same order, the unused ones too.
"""

import functools
import graphlib
import itertools
import sys
from collections.abc import Iterable
from types import NoneType
from typing import Any, Self

from ..._core import WorldBase


def meet(world: WorldBase, classes: Iterable[type]) -> None:
    for cls in classes:
        WorldBase.type_index(world, cls)


def agreeing_with(tables: Iterable[tuple[type, ...]]) -> list[type]:
    """For data of version 1: an order of the classes that agrees with each table's, if any does."""
    sorter: graphlib.TopologicalSorter[type] = graphlib.TopologicalSorter()
    pairs = itertools.chain.from_iterable(map(itertools.pairwise, tables))
    for earlier, later in dict.fromkeys(pairs):
        sorter.add(later, earlier)
    try:
        return list(sorter.static_order())
    except graphlib.CycleError:
        return []


class _Unpicklable:
    """Holds a class that has no importable name. A copy keeps it, and a pickle has `None`."""

    def __init__(self, cls: type) -> None:
        self.cls = cls

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return NoneType, ()


def for_pickle(world: Any) -> list[Any]:
    """The world's types in order. One that no table has must not make pickling fail."""
    return [
        cls if has_table or _is_importable(cls) else _Unpicklable(cls)
        for cls, has_table in world._ecs_types()
    ]


def from_pickle(order: list[Any]) -> list[type]:
    return [
        each.cls if isinstance(each, _Unpicklable) else each for each in order if each is not None
    ]


def _is_importable(cls: type) -> bool:
    found: object = functools.reduce(
        lambda holder, name: getattr(holder, name, None),
        cls.__qualname__.split("."),
        sys.modules.get(cls.__module__),
    )
    return found is cls
