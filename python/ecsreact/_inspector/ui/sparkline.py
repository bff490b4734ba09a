"""The changes in each tick as bars. Unlike Textual's own, it marks a tick and takes clicks."""

import numpy as np
from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from ..._persistence.formats.records import Ids
from ..source import Timeline

_BLOCKS = " ▁▂▃▄▅▆▇█"
_LEVELS = len(_BLOCKS) - 1


class Sparkline(Widget):
    """The whole journal across the width. A bar that covers several ticks shows the busiest."""

    class Picked(Message):
        def __init__(self, tick: int) -> None:
            super().__init__()
            self.tick = tick

    def __init__(self) -> None:
        super().__init__(id="changes")
        self._timeline = Timeline([])
        self._index = 0
        self._is_marked = False

    def show(self, timeline: Timeline, tick: int) -> None:
        self._timeline = timeline
        self._index = timeline.index(tick)
        changes = timeline.changes[self._index]
        most = timeline.changes.max()
        self._is_marked = timeline.at(self._index) == tick
        now = f"{changes:,} in this tick" if self._is_marked else "this tick was dropped"
        self.border_title = f"Changes: {now}, at most {most:,}"
        self.border_subtitle = f"ticks {timeline.at(0)} to {timeline.at(len(timeline))}"
        self.refresh()

    def _starts(self) -> Ids:
        """For each bar, the index of its first tick."""
        width = max(self.size.width, 1)
        return np.arange(width, dtype=np.int64) * len(self._timeline) // width

    def render(self) -> Text:
        if not self._timeline:
            return Text()
        starts = self._starts()
        height = self.size.height
        bars = np.maximum.reduceat(self._timeline.changes, starts)
        # The tick that spawns the world would flatten all the others, so outliers are cut off.
        usual = np.percentile(bars[bars > 0], 90, method="lower") if bars.any() else 1
        levels = np.ceil(bars / max(min(bars.max(), 1.5 * usual), 1) * height * _LEVELS)
        levels = levels.clip(0, height * _LEVELS).astype(int)
        marked = np.flatnonzero(starts == starts[starts <= self._index][-1])
        lines = []
        for row in reversed(range(height)):
            heights = (levels - row * _LEVELS).clip(0, _LEVELS)
            line = Text("".join(_BLOCKS[level] for level in heights))
            if self._is_marked:
                line.stylize("yellow on grey35", int(marked[0]), int(marked[-1]) + 1)
            lines.append(line)
        return Text("\n", no_wrap=True).join(lines)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None and self._timeline:
            self.post_message(self.Picked(self._timeline.at(int(self._starts()[offset.x]))))
