"""A world's entities as plain arrays, in terms of the program's classes."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._data.arrays import Arrays
from ..._schema.layout import layout_of
from ..._systems.clock import Clock
from ..formats.records import Ids

Tables = list[tuple[tuple[type, ...], Ids]]


@dataclass
class WorldArrays:
    tick: int
    clock: Clock
    spare: Ids
    """The ids that are to be issued next."""
    tables: Tables
    values: dict[type, dict[str, Any]]
    """For each component, a column for each field, over all the tables that have it, in order.
    A relation's columns run through its edges."""
    edges: dict[type, tuple[Ids, Ids]]


def _used_types(tables: Tables) -> dict[type, None]:
    """The types that some entity has, in the order met."""
    return dict.fromkeys(chain.from_iterable(types for types, ids in tables if len(ids)))


def capture(world: Any, is_wanted: Callable[[type], bool]) -> WorldArrays:
    """Must be called through `_exclusively`. The tables keep their unwanted types."""
    spare, tables = world._tables()
    layouts = [layout_of(cls) for cls in _used_types(tables) if is_wanted(cls)]
    values = {layout.cls: world._values(layout.cls) for layout in layouts if layout.is_component}
    edges = {}
    for layout in layouts:
        if layout.role == "relation":
            sources, targets, columns = world._edges(layout.cls)
            edges[layout.cls] = sources, targets
            if columns:
                values[layout.cls] = columns
    return WorldArrays(world.current_tick, world._ecs_schedule.clock, spare, tables, values, edges)


def edge_values(relation: type, columns: dict[str, Any]) -> object:
    """The values of some edges as the core takes them: the class alone, if it has no fields."""
    if not layout_of(relation).fields and not columns:
        return relation
    for name in columns:
        layout_of(relation).field(name)
    return Arrays(relation, columns)


def build(world: Any, arrays: WorldArrays) -> None:
    """Fills a new world."""
    used = _used_types(arrays.tables)
    values = {
        cls: Arrays(cls, columns)
        for cls, columns in arrays.values.items()
        if cls in used and cls not in arrays.edges
    }
    edges = [
        (edge_values(cls, arrays.values.get(cls, {})), *ends) for cls, ends in arrays.edges.items()
    ]
    world._load(arrays.tick, arrays.spare, arrays.tables, values, edges)
    world._ecs_schedule.clock = arrays.clock


def rows_of(columns: dict[str, Any], rows: NDArray[np.intp]) -> dict[str, Any]:
    """Those rows of each array or list."""
    return {
        name: column[rows]
        if isinstance(column, np.ndarray)
        else [column[row] for row in rows.tolist()]
        for name, column in columns.items()
    }
