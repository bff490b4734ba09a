"""A world's entities as plain arrays, in terms of the program's classes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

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


def capture(world: Any, is_wanted: Callable[[type], bool]) -> WorldArrays:
    """Must be called through `_exclusively`. The tables keep their unwanted types."""
    spare, tables = world._tables()
    used = dict.fromkeys(
        cls for types, ids in tables if len(ids) for cls in types if is_wanted(cls)
    )
    layouts = [layout_of(cls) for cls in used]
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
    taken = {cls: 0 for cls in arrays.values if cls not in arrays.edges}

    def part(cls: type, count: int) -> object:
        """The next `count` values of a component, or the class alone if there are none."""
        if not count or cls not in taken:
            return cls
        rows = slice(taken[cls], taken[cls] + count)
        taken[cls] += count
        return Arrays(cls, {name: column[rows] for name, column in arrays.values[cls].items()})

    tables = [(ids, [part(cls, len(ids)) for cls in types]) for types, ids in arrays.tables]
    edges = [
        (edge_values(cls, arrays.values.get(cls, {})), *ends) for cls, ends in arrays.edges.items()
    ]
    world._load(arrays.tick, arrays.spare, tables, edges)
    world._ecs_schedule.clock = arrays.clock
