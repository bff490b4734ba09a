"""Puts the last runs' figures into docs/performance.md and the README, and draws the chart."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benches import chart, growth, report
from benches.report import HEADINGS, Result, figure

README = report.ROOT / "README.md"
PAGE = report.ROOT / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")

_OURS, _MESA = "ecsreact", "Mesa"


def update_pages() -> None:
    """Replace the generated parts of the pages. Nothing is written if a run lacks rows."""
    run, grown = _load(report.RESULTS, "bench"), _load(growth.RESULTS, "bench-growth")
    fields = Result.__dataclass_fields__
    results = report.in_order([Result(**{key: row[key] for key in fields}) for row in run["rows"]])
    _require_every_row(results, grown)

    programs = [result for result in results if result.row.startswith("W")]
    calls = [result for result in results if result not in programs]
    costs = growth.Growth.saved(grown).tables()
    if _setting(grown) != _setting(run):
        costs += f"\n\n{_setting(grown)}"
    parts = {
        "programs": _programs(programs),
        "calls": f"![Each row's ratio]({CHART.name})\n\n{_calls(calls)}",
        "losses": _losses(results),
        "growth": costs,
        "setting": f"- World: {run['entities']:,} entities.\n{_setting(run)}",
    }
    headlines = _headlines({result.row: result for result in results}, run["entities"])
    texts = {PAGE: _filled(PAGE, parts), README: _filled(README, {"headlines": headlines})}
    chart.draw(calls, run["entities"], CHART)
    for path, text in texts.items():
        path.write_text(text, encoding="utf-8")


def _require_every_row(results: list[Result], grown: Any) -> None:
    raced = {result.row for result in results}
    fixed = {result.row for result in results if not result.grows}
    shown = re.findall(r"^\| (W?\d+[a-z]?) ", PAGE.read_text(encoding="utf-8"), re.M)
    every_row = raced.union(grown["rows"], shown)
    for target, rows in (("bench", raced), ("bench-growth", fixed.union(grown["rows"]))):
        if missing := sorted(every_row.difference(rows), key=report.row_order):
            sys.exit(f"the last run lacks rows {', '.join(missing)}; run `make {target}` whole")


def _load(path: Path, target: str) -> Any:
    if not path.exists():
        sys.exit(f"there is no {path.relative_to(report.ROOT)} yet; run `make {target}` first")
    return json.loads(path.read_text())


def _filled(path: Path, parts: Mapping[str, str]) -> str:
    """The text of a page, with each of `parts` between the comments that name it."""
    page = path.read_text(encoding="utf-8")
    for part, text in parts.items():
        start, end = f"<!-- make bench-docs: {part} -->", "<!-- end -->"
        before, _, rest = page.partition(start)
        _, found, after = rest.partition(end)
        if not found:
            sys.exit(f"{path.name} lacks the lines {start} and {end}")
        page = f"{before}{start}\n\n{text}\n\n{end}{after}"
    return page


def _setting(run: Any) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    return f"- Hardware: {run['machine']}.\n- Versions: {versions}."


def _programs(results: list[Result]) -> str:
    def beside_mesa(result: Result) -> tuple[str, ...]:
        if _MESA not in result.rivals:
            return "", "", ""
        cost = result.rivals[_MESA]
        lines = f"{result.lines[_OURS]} and {result.lines[_MESA]}"
        return figure(cost), figure(cost / result.ours), lines

    headings = (*HEADINGS, _MESA, "Ratio to Mesa", "Our lines and Mesa's")
    return report.markdown(headings, [(*row.cells, *beside_mesa(row)) for row in results])


def _calls(results: list[Result]) -> str:
    rows = [(*row.cells, row.also_measured) for row in results]
    return report.markdown((*HEADINGS, "Also measured"), rows)


def _losses(results: list[Result]) -> str:
    """The rows in which another library or hand-written code, baseline or not, did better."""
    rows_by_winner = defaultdict(list)
    for result in results:
        for name, cost in result.others.items():
            if cost < result.ours:
                rows_by_winner[name].append(result.row)
    lines = [(name, ", ".join(rows)) for name, rows in rows_by_winner.items()]
    return report.markdown(("Ahead of ecsreact", "In rows"), lines)


def _headlines(rows: Mapping[str, Result], entities: int) -> str:
    flock, moving, quiet = rows["W2"], rows["22b"], rows["11a"]
    return (
        f"- A flocking model runs **{figure(flock.rivals[_MESA] / flock.ours)} times as fast as "
        f"on Mesa**, at {flock.ratio:.0%} of the speed of a hand-tuned Numba loop.\n"
        f"- Moving {entities:,} entities and draining every old and new value takes "
        f"**{figure(moving.ours * entities / 1e6)} ms**, which is {moving.ratio:.1f} times as fast "
        "as doing it in NumPy.\n"
        f"- A tick and a drain in which nothing changed take **{figure(quiet.ours)} ns**, whatever "
        "the size of the world."
    )


if __name__ == "__main__":
    update_pages()
