"""What the side panels say."""

from collections.abc import Iterable

from rich.text import Text

from ..._persistence.formats import records
from .. import texts
from ..history import EntityHistory
from ..state import State

_ROLES = {"component": "cyan", "tag": "yellow", "relation": "magenta"}
_ACTIONS = {"spawned": "green", "added": "green", "linked": "green", "changed": "", "set": ""}
_LINES = Text("\n")


def name(info: records.TypeInfo) -> Text:
    return Text.assemble((texts.name_of(info), _ROLES[info.role]))


def counted(label: Text, count: int, width: int) -> Text:
    figure = f" {count:,}"
    label.truncate(width - len(figure), overflow="ellipsis", pad=True)
    return label.append(figure, "" if count else "dim")


def _outline(contents: Iterable[tuple[records.TypeInfo, dict[str, str]]]) -> Text:
    lines = []
    for info, fields in contents:
        lines.append(name(info))
        lines.extend(Text.assemble((f"  {key} ", "dim"), text) for key, text in fields.items())
    return _LINES.join(lines)


def resources(state: State) -> Text:
    return _outline(
        (state.types[number], texts.fields_of(state.types[number], columns, 0))
        for number, columns in state.resources.items()
    )


def entity(state: State, chosen: int) -> Text:
    place = state.place_of(chosen)
    if place is None:
        return Text("not alive at this tick", "dim")
    contents = list(texts.contents(state, place))
    for number, links in state.links.items():
        if len(rows := links.rows_to(chosen)):
            info = state.types[number]
            contents.append((info, texts.edges(info, "from", links.sources, links.columns, rows)))
    return _outline(contents) or Text("no components", "dim")


def history_title(found: EntityHistory) -> Text:
    of_type = "" if found.type_name is None else f" of {texts.short_name(found.type_name)}"
    return Text(f"History{of_type}: ticks {found.first} to {found.last}")


def history(found: EntityHistory) -> Text:
    lines = []
    for entry in found.entries:
        tick = (f"{entry.tick} ", "bold" if entry.tick == found.last else "dim")
        subject = (entry.subject and f"{entry.subject} ", "cyan")
        action = (entry.action, _ACTIONS.get(entry.action, "red"))
        lines.append(Text.assemble(tick, subject, action, f" {entry.detail}"))
    if not lines:
        lines.append(Text("no changes", "dim"))
    if not found.is_complete:
        lines.append(Text(f"press m for the ticks before {found.first}", "dim"))
    return _LINES.join(lines)
