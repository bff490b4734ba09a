"""The inspector: its layout, its keys, and what is loaded when."""

import time
from dataclasses import dataclass, replace
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Footer, Input, OptionList, Static

from ..._display import counted, plain
from ..._errors import EcsError, EcsValueError
from ..._persistence.formats.records import Ids
from ..filters import matching, saved_name
from ..history import EntityHistory, history_of
from ..source import Source, complaint
from ..state import State
from . import panels
from .sparkline import Sparkline
from .table import EntityTable
from .worker import Finished, Worker

_POLL_SECONDS = 0.25
_TYPES_WIDTH = 23
_JOURNAL_ACTIONS = ("step", "edge", "ask_tick", "follow", "more", "ask_type")


@dataclass(frozen=True)
class Request:
    """What the user wants to see: a tick, the type chosen in the list, and the filter's text."""

    tick: int | None
    chosen: str | None
    filter: str


@dataclass(frozen=True)
class View:
    """The answer to a request: the matching places, or else what is wrong with the filter."""

    request: Request
    state: State
    places: Ids
    problem: str


def _load(source: Source, request: Request) -> View:
    state = source.state(request.tick)
    try:
        return View(request, state, matching(state, request.filter, request.chosen), "")
    except EcsValueError as error:
        return View(request, state, state.by_id[:0], complaint(error))


class Inspector(App[None]):
    """Opens at `tick`, or else follows the journal's last. Histories are of `history_type`."""

    TITLE = "ecsreact"
    AUTO_FOCUS = "#entities"
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    #status { height: 1; padding: 0 1; background: $panel; }
    #problem { display: none; padding: 0 1; color: $text-error; }
    #left { width: 26; }
    #middle { width: 3fr; }
    #right { width: 2fr; }
    #types { height: 2fr; padding: 0; text-wrap: nowrap; }
    #entities, VerticalScroll { height: 1fr; }
    #changes { height: 4; color: $primary; }
    #jump, #narrow { display: none; }
    #types, #entities, #changes, #filter, #jump, #narrow, VerticalScroll {
        border: round $primary 50%;
        border-title-color: $text;
        border-subtitle-color: $text-muted;
        background: $background;
        scrollbar-size: 1 1;
        &:focus { border: round $accent; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "ask_filter", "filter"),
        Binding("comma", "step(-1)", "back", key_display=","),
        Binding("full_stop", "step(1)", "next", key_display="."),
        Binding("less_than_sign", "step(-10)", show=False),
        Binding("greater_than_sign", "step(10)", show=False),
        Binding("left_square_bracket", "edge(-1)", "first", key_display="["),
        Binding("right_square_bracket", "edge(1)", "last", key_display="]"),
        Binding("g", "ask_tick", "go to tick"),
        Binding("f", "follow", "follow"),
        Binding("t", "ask_type", "history's type"),
        Binding("m", "more", show=False),
        Binding("escape", "leave_input", show=False),
        Binding("q", "quit", "quit"),
    ]

    def __init__(
        self, source: Source, tick: int | None = None, history_type: str | None = None
    ) -> None:
        super().__init__()
        self._source = source
        self._request = Request(source.resolve(tick), None, "")
        self._is_following = source.is_journal and tick is None
        self._view: View | None = None
        self._entity: int | None = None
        self._reach = 1
        self._history_type = history_type
        self._type_names: list[str | None] = []
        self._view_worker = Worker(self, self._show_view)
        self._history_worker = Worker(self, self._show_history)
        self._poll_worker = Worker(self, self._show_poll)
        self._failures: dict[object, str] = {}

    def compose(self) -> ComposeResult:
        yield Static(id="status")
        with Horizontal():
            with Vertical(id="left"):
                yield OptionList(id="types")
                yield VerticalScroll(Static(id="resources"), id="resources-box")
            with Vertical(id="middle"):
                yield Input(placeholder="Health.hp<30 !Dead id>=100", id="filter")
                yield EntityTable()
            with Vertical(id="right"):
                yield VerticalScroll(Static(id="entity"), id="entity-box")
                yield VerticalScroll(Static(id="history"), id="history-box")
        yield Static(id="problem")
        yield Input(placeholder="a tick's number", restrict="[0-9]{0,18}", id="jump")
        yield Input(placeholder="a type's name, or nothing for all", id="narrow")
        yield Sparkline()
        yield Footer()

    def on_mount(self) -> None:
        titles = {"types": "Types", "resources-box": "Resources", "filter": "Filter"}
        titles |= {"jump": "Go to tick", "narrow": "Narrow the history to"}
        for name, title in titles.items():
            self.query_one(f"#{name}").border_title = title
        for name in "#history-box", "#changes":
            self.query_one(name).display = self._source.is_journal
        self._ask(self._request)
        if self._source.is_journal:
            self._poll_after(0)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._source.is_journal or action not in _JOURNAL_ACTIONS

    def _write(self, name: str, text: Text) -> None:
        self.query_one(f"#{name}", Static).update(text)

    # Reading the file.

    def _ask(self, request: Request) -> None:
        self._request = request
        self._failures.pop(self._narrow, None)
        self._view_worker.submit(lambda: _load(self._source, request))
        self._show_status()

    def _ask_for_history(self) -> None:
        entity = self._entity
        reach = self._reach
        type_name = self._history_type
        tick = None if self._view is None else self._view.request.tick
        if entity is None or tick is None:
            return

        def is_wanted() -> bool:
            # While following, a history that is a little late is better than none ever.
            is_current = self._is_following or self._request.tick == tick
            is_chosen = (self._entity, self._history_type) == (entity, type_name)
            return is_current and is_chosen and self.is_running

        self.query_one("#history-box").border_subtitle = "reading"
        self._history_worker.submit(
            lambda: history_of(self._source, entity, tick, reach, is_wanted, type_name)
        )

    def _poll_after(self, seconds_spent: float) -> None:
        def poll() -> tuple[bool, float]:
            start = time.monotonic()
            return self._source.refresh(), time.monotonic() - start

        # A long journal is listed less often, so that looking takes a small share of a core.
        self.set_timer(
            max(_POLL_SECONDS, 5 * seconds_spent), lambda: self._poll_worker.submit(poll)
        )

    def on_finished(self, finished: Finished) -> None:
        if not self.is_running:
            return
        if finished.error is None:
            self._failures.pop(finished.show, None)
            finished.show(finished.result)
        elif isinstance(finished.error, EcsError | OSError | MemoryError):
            self._failures[finished.show] = complaint(finished.error)
            if finished.show == self._show_poll:
                self._poll_after(0)
            elif finished.show == self._show_history:
                self.query_one("#history-box").border_subtitle = None
        else:
            raise finished.error
        self._show_status()

    # Showing what was read.

    def _show_status(self) -> None:
        view = self._view
        parts = [plain(self._source.path.name)]
        if view is not None:
            tick = view.request.tick
            parts.append(
                f"saved at tick {view.state.current_tick}" if tick is None else f"tick {tick}"
            )
            parts.append(counted(len(view.state.ids), "entity", "entities"))
        if self._is_following:
            parts.append("following")
        is_outdated = view is None or view.request != self._request
        if is_outdated and self._show_view not in self._failures:
            parts.append("loading")
        self._write("status", Text("  ·  ".join(parts), "bold"))
        problem = next(iter(self._failures.values()), view.problem if view else "")
        self._write("problem", Text(problem))
        self.query_one("#problem").display = bool(problem)

    def _show_poll(self, result: tuple[bool, float]) -> None:
        has_changed, seconds_spent = result
        if has_changed and self._is_following:
            self._ask(replace(self._request, tick=self._source.resolve(None)))
        elif has_changed and self._view is not None and self._view.request.tick is not None:
            self.query_one(Sparkline).show(self._source.timeline, self._view.request.tick)
        self._poll_after(seconds_spent)

    def _show_view(self, view: View) -> None:
        before, self._view = self._view, view
        state = view.state
        places = view.places
        request = view.request
        cursor = None if self._entity is None else state.rank(self._entity, places)
        # Another tick keeps the entity, to show what became of it. Another filter does not.
        is_refiltered = before is None or replace(before.request, tick=request.tick) != request
        if cursor is None and len(places) and (is_refiltered or self._entity is None):
            cursor = 0
            self._select(int(state.ids[places[0]]))
        table = self.query_one(EntityTable)
        table.show(state, places, request.chosen, cursor)
        table.border_title = f"Entities: {len(places):,} of {len(state.ids):,}"
        if before is None or before.state is not state:
            self._show_types(state)
        if request.tick is not None:
            self.query_one(Sparkline).show(self._source.timeline, request.tick)
        self._show_entity()

    def _show_types(self, state: State) -> None:
        options = self.query_one(OptionList)
        labels: dict[str | None, Text] = {
            None: panels.counted(Text("all entities"), len(state.ids), _TYPES_WIDTH)
        }
        for number, (info, count) in enumerate(zip(state.types, state.counts, strict=True)):
            # Built-in types are in every file, and a resource has a panel of its own.
            is_clutter = info.name.startswith("ecsreact.") or number in state.resources
            if count or not is_clutter or info.name in self._type_names:
                labels[info.name] = panels.counted(panels.name(info), count, _TYPES_WIDTH)
        if list(labels) == self._type_names:
            for index, label in enumerate(labels.values()):
                options.replace_option_prompt_at_index(index, label)
        else:
            self._type_names = list(labels)
            chosen = self._request.chosen
            options.clear_options().add_options(labels.values())
            options.highlighted = self._type_names.index(chosen) if chosen in labels else 0
        self._write("resources", panels.resources(state))
        self.query_one("#resources-box").display = bool(state.resources)

    def _select(self, entity: int) -> None:
        if entity != self._entity:
            self._entity = entity
            self._clear_history()

    def _clear_history(self) -> None:
        self._reach = 1
        self._write("history", Text())
        self.query_one("#history-box").border_title = "History"

    def _show_entity(self) -> None:
        if self._view is not None and self._entity is not None:
            self.query_one("#entity-box").border_title = f"Entity {self._entity}"
            self._write("entity", panels.entity(self._view.state, self._entity))
            self._ask_for_history()

    def _show_history(self, found: EntityHistory | None) -> None:
        chosen = self._entity, self._history_type
        if found is not None and (found.entity, found.type_name) == chosen:
            box = self.query_one("#history-box")
            box.border_title = panels.history_title(found)
            box.border_subtitle = None
            self._write("history", panels.history(found))

    # What the user does.

    @on(EntityTable.Picked)
    def _entity_picked(self, event: EntityTable.Picked) -> None:
        self._select(event.entity)
        self._show_entity()

    @on(OptionList.OptionHighlighted)
    def _type_picked(self, event: OptionList.OptionHighlighted) -> None:
        chosen = self._type_names[event.option_list.highlighted or 0]
        if chosen != self._request.chosen:
            self._ask(replace(self._request, chosen=chosen))

    @on(Sparkline.Picked)
    def _tick_picked(self, event: Sparkline.Picked) -> None:
        self._go(self._source.timeline.index(event.tick))

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        if event.input.id == "filter":
            self._ask(replace(self._request, filter=event.value))
        elif event.input.id == "narrow":
            self._narrow(event.value.strip())
        elif event.value:
            self._go(self._source.timeline.index(int(event.value)))
        self.action_leave_input()

    def _narrow(self, name: str) -> None:
        if self._view is None:
            return
        self._failures.pop(self._narrow, None)
        try:
            self._history_type = saved_name(self._view.state, name) if name else None
        except EcsValueError as error:
            self._failures[self._narrow] = complaint(error)
        else:
            self._clear_history()
            self._ask_for_history()
        self._show_status()

    def _go(self, index: int, *, follow: bool = False) -> None:
        self._is_following = follow
        self._ask(replace(self._request, tick=self._source.timeline.at(index)))

    def action_step(self, ticks: int) -> None:
        self._go(self._source.timeline.index(self._request.tick or 0) + ticks)

    def action_edge(self, direction: int) -> None:
        self._go(direction * len(self._source.timeline))

    def action_follow(self) -> None:
        if self._is_following:
            self.action_step(0)
        else:
            self._go(len(self._source.timeline), follow=True)

    def action_more(self) -> None:
        self._reach = min(self._reach * 4, 1 << 20)
        self._ask_for_history()

    def action_ask_filter(self) -> None:
        self.set_focus(self.query_one("#filter"))

    def action_ask_tick(self) -> None:
        self._prompt("#jump", "")

    def action_ask_type(self) -> None:
        offered = self._request.chosen if self._history_type is None else None
        self._prompt("#narrow", offered or "")

    def _prompt(self, name: str, text: str) -> None:
        prompt = self.query_one(name, Input)
        prompt.display = True
        prompt.value = text
        self.set_focus(prompt)

    def action_leave_input(self) -> None:
        self.set_focus(self.query_one(EntityTable))
        for name in "#jump", "#narrow":
            self.query_one(name).display = False
