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
class State:
    tick: int
    clock: Clock
    spare: Ids
    tables: Tables
    values: dict[type, dict[str, Any]]
    """By field, over all the tables that have the component, in their order."""
    edges: dict[type, tuple[Ids, Ids]]


def capture(world: Any, is_wanted: Callable[[type], bool]) -> State:
    """Must be called through `_exclusively`. The tables keep their unwanted types."""
    spare, tables = world._tables()
    used = dict.fromkeys(
        cls for types, ids in tables if len(ids) for cls in types if is_wanted(cls)
    )
    layouts = [layout_of(cls) for cls in used]
    values = {own.cls: world._values(own.cls) for own in layouts if own.is_component}
    edges = {own.cls: world._edges(own.cls) for own in layouts if own.role == "relation"}
    return State(world.current_tick, world._ecs_schedule.clock, spare, tables, values, edges)


def build(world: Any, state: State) -> None:
    """Fills a new world."""
    taken = dict.fromkeys(state.values, 0)

    def part(cls: type, count: int) -> object:
        if not count or cls not in taken:
            return cls
        rows = slice(taken[cls], taken[cls] + count)
        taken[cls] += count
        return Arrays(cls, {name: column[rows] for name, column in state.values[cls].items()})

    tables = [(ids, [part(cls, len(ids)) for cls in types]) for types, ids in state.tables]
    world._load(
        state.tick, state.spare, tables, [(cls, *ends) for cls, ends in state.edges.items()]
    )
    world._ecs_schedule.clock = state.clock
