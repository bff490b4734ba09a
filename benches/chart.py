"""The chart of ratios."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benches.report import Result, figure

_FASTER, _SLOWER, _OURSELVES, _INK = "#0072b2", "#d55e00", "#999999", "#222222"
# Text stays text, and the same results give the same file.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "ecsreact", "font.size": 9}


def draw(results: list[Result], entities: int, path: Path) -> None:
    """Draw a bar from 1 to each row's ratio."""
    with matplotlib.rc_context(_STYLE):
        chart = Figure(figsize=(9, 1.4 + 0.27 * len(results)), layout="constrained")
        axes = chart.subplots()
        for colour, label in (
            (_FASTER, "ecsreact wins"),
            (_SLOWER, "ecsreact loses"),
            (_OURSELVES, "against itself"),
        ):
            ratios = {at: row.ratio for at, row in enumerate(results) if _colour(row) == colour}
            if ratios:
                widths = [ratio - 1 for ratio in ratios.values()]
                axes.barh(list(ratios), widths, left=1, color=colour, label=label)
        places = range(len(results))
        axes.axvline(1, color=_INK, linewidth=0.8)

        shown = [1, *(row.ratio for row in results)]
        axes.set(xscale="log", xlim=(min(shown) / 1.5, max(shown) * 1.5))
        axes.set_ylim(len(results) - 0.4, -0.6)
        axes.set_xlabel(
            f"baseline / ecsreact, with {entities:,} entities unless a row says otherwise"
        )
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_yticks(places, [f"{row.work.replace('`', '')} ({row.row})" for row in results])
        axes.secondary_yaxis("right").set_yticks(places, [figure(row.ratio) for row in results])
        axes.grid(axis="x", alpha=0.3)
        axes.set_axisbelow(True)
        chart.legend(loc="outside upper right", ncols=3, frameon=False)
        chart.savefig(path, metadata={"Date": None})


def _colour(result: Result) -> str:
    if result.baseline not in result.others:
        return _OURSELVES
    return _FASTER if result.ratio >= 1 else _SLOWER
