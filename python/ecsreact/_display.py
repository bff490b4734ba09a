"""Worlds, queries and changes as text, and as tables for Jupyter."""

import html
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ._data.columns import Columns
from ._schema.bases import ChangeKind
from ._schema.layout import layout_of

SHOWN_ROWS = 20
_CELL_WIDTH = 200


def plain(text: str) -> str:
    """Text with its control characters spelt out, so that a terminal does not obey them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def text_of(value: object) -> str:
    """A class's name or a value's repr, on one line of bounded length, whatever the repr does."""
    try:
        # A repr may be a subclass of str, with methods of its own.
        text = str.__str__(value.__name__ if isinstance(value, type) else repr(value))
    except Exception as error:
        text = f"<{type(value).__name__}, whose repr raised {type(error).__name__}>"
    return plain(text if len(text) <= _CELL_WIDTH else f"{text[:_CELL_WIDTH]}...")


def counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"


def _escaped(text: str) -> str:
    # MathJax would typeset what lies between two dollar signs.
    return html.escape(text).replace("$", "<span>$</span>")


def _table(caption: str, header: Sequence[str], rows: Iterable[Sequence[str]], total: int) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{_escaped(cell)}</{tag}>' for cell in cells)}</tr>"

    body = [line("td", row) for row in itertools.islice(rows, SHOWN_ROWS)]
    if total > len(body):
        body.append(f'<tr><td colspan="{len(header)}">and {total - len(body):,} more</td></tr>')
    head = f"<caption>{_escaped(caption)}</caption><thead>{line('th', header)}</thead>"
    return (
        f'<table class="tex2jax_ignore mathjax_ignore">{head}<tbody>{"".join(body)}</tbody></table>'
    )


def world_repr(world: Any) -> str:
    size = counted(len(world), "entity", "entities")
    return f"<{text_of(type(world))}: {size}, tick {world.current_tick}>"


def world_html(world: Any) -> str:
    counts: Counter[type] = Counter()
    for types, ids in world._tables()[1]:
        counts.update(dict.fromkeys(types, len(ids)))
    used = (+counts).most_common()
    kinds = {"tag": "tag", "relation": "relation"}
    rows = (
        (text_of(cls), kinds.get(layout_of(cls).role, "component"), f"{count:,}")
        for cls, count in used
    )
    return _table(world_repr(world)[1:-1], ("type", "kind", "entities"), rows, len(used))


def query_repr(query: Any) -> str:
    calls = (f"{name}({', '.join(map(text_of, arguments))})" for name, arguments in query._calls())
    return f"<{'.'.join(calls)}: {counted(len(query), 'entity', 'entities')}>"


def query_html(query: Any) -> str:
    header = ["entity", *(text_of(cls) for cls, _ in query._selected())]
    rows = ([str(entity), *map(_cell, items)] for entity, *items in query)
    return _table(query_repr(query)[1:-1], header, rows, len(query))


def _cell(value: object) -> str:
    return "" if value is None else text_of(value)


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
    some = changes[:SHOWN_ROWS]
    details: list[str] = []
    if some.related.any():
        details = ["related"]
    elif Columns.to_dict(some.values):
        details = ["old", "value"]
    rows = (
        [
            str(change.tick),
            str(change.entity),
            change.kind.name,
            *(_cell(getattr(change, name)) for name in details),
        ]
        for change in some
    )
    return _table(
        changes_repr(changes)[1:-1], ["tick", "entity", "kind", *details], rows, len(changes)
    )
