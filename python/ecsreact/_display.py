"""Worlds, entities, queries and changes as text, as figures, and as tables for Jupyter."""

import copy
import html
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict, cast

from ._core import WorldBase
from ._data.columns import Columns
from ._schema.bases import ChangeKind, Component
from ._schema.layout import layout_of

SHOWN_ROWS = 20
_CELL_WIDTH = 200


class Stats(TypedDict):
    """What `World.stats` returns."""

    entities: int
    tables: int
    memory: int
    """The bytes in the world's columns, ids, edges and change tracking; not those of objects."""
    tracked_types: tuple[type, ...]
    scans_run: int
    rows_scanned: int
    undrained_changes: int
    system_seconds: dict[str, float]
    """The time that each system has taken since it was added, by name, in running order."""


def stats(world: WorldBase, system_seconds: dict[str, float]) -> Stats:
    """Join the core's figures with those of the systems."""
    return cast(Stats, world._stats() | {"system_seconds": system_seconds})


def plain(text: str) -> str:
    """Text with its control characters spelt out, so that a terminal does not obey them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def text_of(value: object) -> str:
    """A class's name or a value's repr, on one line of bounded length, whatever the repr does."""
    try:
        # A repr may be a subclass of str, with methods of its own.
        text = str.__str__(value.__name__ if isinstance(value, type) else repr(value))
    except Exception as error:
        text = f"<{type(value).__name__}, whose repr raised {type(error).__name__}>"
    return plain(text if len(text) <= _CELL_WIDTH else f"{text[:_CELL_WIDTH]}...")


def counted(count: int, one: str, several: str) -> str:
    """A number with its noun, as in "1 entity" or "2,000 entities"."""
    return f"{count:,} {one if count == 1 else several}"


def describe(world: WorldBase, entity: Any) -> str:
    """Carry out `World.describe`."""

    def read() -> tuple[list[object], list[tuple[object, str]]]:
        edges = _edges_of(world, entity)
        return [_detached(world, entity, cls) for cls in world.types_of(entity)], edges

    # Reprs are the user's code, and may use the world or wait, so they run after the reading.
    parts, edges = world._exclusively(read)
    edge_lines = (f"{text_of(relation)} {others}" for relation, others in edges)
    return "\n  ".join([f"entity {int(entity)}", *map(text_of, parts), *edge_lines])


def _detached(world: WorldBase, entity: Any, cls: type) -> object:
    """The class of a tag, or the value of a component in a form that no longer reads the world."""
    if not layout_of(cls).is_component:
        return cls
    value: object = world.get(entity, cls)
    return copy.copy(value) if issubclass(cls, Component) else value


def _edges_of(world: WorldBase, entity: Any) -> list[tuple[object, str]]:
    """Lines, each a relation or one edge's value, and the text of the entities at the far end."""
    lines: list[tuple[object, str]] = []
    for relation in world._relations():
        targets = world.targets(entity, relation)
        for arrow, others in ("->", targets), ("<-", world.sources(relation, entity)):
            if not layout_of(relation).fields:
                lines += [(relation, f"{arrow} {_listed(others)}")] if others else []
                continue
            for other in others[:SHOWN_ROWS]:
                source, target = (entity, other) if arrow == "->" else (other, entity)
                value: object = WorldBase.edge(world, source, relation, target)
                lines.append((copy.copy(value), f"{arrow} {other}"))
            if len(others) > SHOWN_ROWS:
                lines.append((relation, f"{arrow} {len(others) - SHOWN_ROWS:,} more"))
    return lines


def _listed(ids: Sequence[int]) -> str:
    listed = ", ".join(map(str, ids[:SHOWN_ROWS]))
    hidden = len(ids) - SHOWN_ROWS
    return f"{listed} and {hidden:,} more" if hidden > 0 else listed


def world_repr(world: WorldBase) -> str:
    size = counted(len(world), "entity", "entities")
    return f"<{text_of(type(world))}: {size}, tick {world.current_tick}>"


def world_html(world: WorldBase) -> str:
    """A table of the types that some entity has, the most common first."""
    counts: Counter[type] = Counter()
    _, tables = world._tables()
    for types, ids in tables:
        for cls in types:
            counts[cls] += len(ids)
    used = [(cls, count) for cls, count in counts.most_common() if count > 0]
    rows = ((text_of(cls), _role_name(cls), f"{count:,}") for cls, count in used)
    return _table(_caption(world_repr(world)), ("type", "kind", "entities"), rows, len(used))


def _role_name(cls: type) -> str:
    role = layout_of(cls).role
    return role if role in ("tag", "relation") else "component"


def query_repr(query: Any) -> str:
    return f"<{_calls_text(query)}: {counted(len(query), 'entity', 'entities')}>"


def rows_repr(rows: Any, query: Any, call: str) -> str:
    return f"<{_calls_text(query)}.{call}: {counted(len(rows), 'entity', 'entities')}>"


def _calls_text(query: Any) -> str:
    calls = (f"{name}({', '.join(map(text_of, arguments))})" for name, arguments in query._calls())
    return ".".join(calls)


def query_html(query: Any) -> str:
    header = ["entity", *map(text_of, query._selected())]
    rows = ([str(entity), *map(_cell, items)] for entity, *items in query)
    return _table(_caption(query_repr(query)), header, rows, len(query))


def changes_repr(changes: Any) -> str:
    if not len(changes):
        return "<Changes: none>"
    subject = "entities" if changes[0].type is None else text_of(changes[0].type)
    sizes = ((len(changes.of(kind)), kind.name) for kind in ChangeKind)
    first, last = changes.ticks.min(), changes.ticks.max()
    ticks = f"tick {first}" if first == last else f"ticks {first} to {last}"
    kinds = ", ".join(f"{size:,} {name}" for size, name in sizes if size)
    return f"<Changes of {subject}: {kinds}; {ticks}>"


def changes_html(changes: Any) -> str:
    first_changes = changes[:SHOWN_ROWS]
    details: list[str] = []
    if first_changes.related.any():
        details = ["related"]
    if Columns.to_dict(first_changes.values):
        details += ["old", "value"]
    rows = (
        [
            str(change.tick),
            str(change.entity),
            change.kind.name,
            *(_cell(getattr(change, name)) for name in details),
        ]
        for change in first_changes
    )
    header = ["tick", "entity", "kind", *details]
    return _table(_caption(changes_repr(changes)), header, rows, len(changes))


def _caption(text: str) -> str:
    """A repr without its angle brackets."""
    return text[1:-1]


def _cell(value: object) -> str:
    return "" if value is None else text_of(value)


def _escaped(text: str) -> str:
    # MathJax would typeset what lies between two dollar signs.
    return html.escape(text).replace("$", "<span>$</span>")


def _table_row(tag: str, cells: Sequence[str]) -> str:
    content = "".join(f"<{tag}>{_escaped(cell)}</{tag}>" for cell in cells)
    return f"<tr>{content}</tr>"


def _table(caption: str, header: Sequence[str], rows: Iterable[Sequence[str]], total: int) -> str:
    """An HTML table of the first rows, which says how many of the `total` it leaves out."""
    lines = [_table_row("td", row) for row in itertools.islice(rows, SHOWN_ROWS)]
    if total > len(lines):
        lines.append(f'<tr><td colspan="{len(header)}">and {total - len(lines):,} more</td></tr>')
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<caption>{_escaped(caption)}</caption>"
        f"<thead>{_table_row('th', header)}</thead>"
        f"<tbody>{''.join(lines)}</tbody>"
        "</table>"
    )
