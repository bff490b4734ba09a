"""The table of entities. It reads only the rows that are on the screen."""

from typing import ClassVar

import numpy as np
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from ..._display import plain
from ..._persistence.formats.records import Ids
from ..._schema.kinds import ENTITY, FLOAT64, OBJECT, OPTIONAL_ENTITY
from .. import texts
from ..state import State
from . import panels

_CELL_WIDTHS = {OBJECT: 32, FLOAT64: 23, ENTITY: 16, OPTIONAL_ENTITY: 16}
_CELL_WIDTH = 13


class EntityTable(ScrollView, can_focus=True):
    """One entity a line, under a fixed heading. With a type chosen, its fields are the columns."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"entity-table--cursor"}
    DEFAULT_CSS = """
    EntityTable > .entity-table--cursor { background: $primary 25%; }
    EntityTable:focus > .entity-table--cursor { background: $primary 55%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "end(-1)", show=False),
        Binding("end", "end(1)", show=False),
    ]

    class Picked(Message):
        def __init__(self, entity: int) -> None:
            super().__init__()
            self.entity = entity

    def __init__(self) -> None:
        super().__init__(id="entities")
        self._state: State | None = None
        self._places: Ids = np.zeros(0, np.int64)
        self._number: int | None = None
        self._headings: list[tuple[str, int]] = []
        self._id_width = 2
        self._cursor: int | None = None

    def show(self, state: State, places: Ids, chosen: str | None, cursor: int | None) -> None:
        self._state = state
        self._places = places
        number = None if chosen is None else state.numbers.get(chosen)
        fields = [] if number is None else state.types[number].fields
        self._number = number if fields else None
        self._headings = [
            (plain(field.name), max(len(field.name), _CELL_WIDTHS.get(field.kind, _CELL_WIDTH)))
            for field in fields
        ]
        self._id_width = max(len(str(state.ids[places[-1]])), 2) if len(places) else 2
        width = self._id_width + sum(width + 2 for _, width in self._headings)
        self.virtual_size = Size(width, len(places) + 1)
        if cursor != self._cursor:
            self._cursor = cursor
            # The scrollbars know the new size only after a layout.
            self.call_after_refresh(self._reveal)
        self.refresh()

    def _cells(self, cells: list[str]) -> Text:
        parts = [Text(cell) for cell in cells]
        for part, (_, width) in zip(parts, self._headings, strict=False):
            part.truncate(width, overflow="ellipsis", pad=True)
        return Text("  ").join(parts)

    def _row(self, state: State, place: int) -> Text:
        if (number := self._number) is not None:
            row = state.rows_at(place)[number]
            fields = texts.fields_of(state.types[number], state.columns[number], row)
            return self._cells(list(fields.values()))
        line = Text()
        for info, fields in texts.contents(state, place):
            line += panels.name(info)
            line += f"({texts.assignments(fields)}) " if fields else " "
            if len(line) > self.size.width:
                break
        return line

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        style = self.rich_style
        row = top + y - 1
        state = self._state
        if y == 0:
            headings = self._cells([name for name, _ in self._headings] or ["types"])
            line = Text.assemble(f"{'id':>{self._id_width}}  ", headings)
            line.stylize("bold")
        elif state is not None and row < len(self._places):
            place = int(self._places[row])
            line = Text.assemble(f"{state.ids[place]:>{self._id_width}}  ", self._row(state, place))
            if row == self._cursor:
                style += self.get_component_rich_style("entity-table--cursor").background_style
        else:
            line = Text()
        strip = Strip(line.render(self.app.console)).apply_style(style)
        return strip.crop_extend(left, left + self.size.width, style)

    @property
    def _page(self) -> int:
        return max(self.scrollable_content_region.height - 1, 1)

    def _reveal(self) -> None:
        if self._cursor is not None:
            top = min(max(self.scroll_offset.y, self._cursor - self._page + 1), self._cursor)
            self.scroll_to(y=top, animate=False, immediate=True)

    def _pick(self, row: int) -> None:
        if self._state is not None and len(self._places):
            self._cursor = min(max(row, 0), len(self._places) - 1)
            self._reveal()
            self.refresh()
            self.post_message(self.Picked(int(self._state.ids[self._places[self._cursor]])))

    def action_move(self, rows: int) -> None:
        self._pick(self.scroll_offset.y if self._cursor is None else self._cursor + rows)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * self._page)

    def action_end(self, direction: int) -> None:
        self._pick(direction * len(self._places))

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None and offset.y:
            self._pick(self.scroll_offset.y + offset.y - 1)
