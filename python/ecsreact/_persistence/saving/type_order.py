"""The order in which a world has met its types.

It decides the order of an entity's types, and so of events and of the tables that a despawn makes.
A copy must therefore meet them in the same order, the unused ones too.
"""

import graphlib
import itertools
import pkgutil
from collections.abc import Iterable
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


class _Unused:
    """Holds a class that no table has. A copy keeps it, and a pickle has only its name.

    So such a class cannot stop pickling by being local, nor unpickling by having been deleted.
    """

    def __init__(self, cls: type) -> None:
        self.cls = cls

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (f"{self.cls.__module__}:{self.cls.__qualname__}",)


def for_pickle(world: Any) -> list[type | _Unused]:
    return [cls if has_table else _Unused(cls) for cls, has_table in world._ecs_types()]


def from_pickle(order: list[type | _Unused | str]) -> list[type]:
    """The classes of what `for_pickle` gave, without the unused ones that cannot be found."""
    return [cls for cls in map(_class_of, order) if isinstance(cls, type)]


def _class_of(entry: type | _Unused | str) -> object:
    if not isinstance(entry, str):
        return entry.cls if isinstance(entry, _Unused) else entry
    try:
        return pkgutil.resolve_name(entry)
    except (ImportError, AttributeError, ValueError):
        return None
