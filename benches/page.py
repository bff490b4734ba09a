"""Puts the last runs' figures into docs/performance.md, and draws its chart."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from benches import chart, growth, report
from benches.report import Result

PAGE = report.ROOT / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")


def update_page() -> None:
    """Replace the generated parts of the page. Nothing is written if a run lacks rows."""
    run, grown = _load(report.RESULTS, "bench"), _load(growth.RESULTS, "bench-growth")
    fields = Result.__dataclass_fields__
    results = report.in_order([Result(**{key: row[key] for key in fields}) for row in run["rows"]])
    raced = {result.row for result in results}
    page = PAGE.read_text(encoding="utf-8")
    every_row = raced.union(grown["rows"], re.findall(r"^\| (W?\d\w*) ", page, re.M))
    fixed = {result.row for result in results if not result.grows}
    for target, rows in (("bench", raced), ("bench-growth", fixed.union(grown["rows"]))):
        if missing := sorted(every_row.difference(rows), key=report.row_order):
            sys.exit(f"the last run lacks rows {', '.join(missing)}; run `make {target}` whole")

    costs = growth.Growth(grown["rows"], grown["giant"]).tables()
    if _setting(grown) != _setting(run):
        costs += f"\n\n{_setting(grown)}"
    parts = {
        "ratios": f"![Each row's ratio and its goal]({CHART.name})\n\n{report.table(results)}\n\n"
        f"- World: {run['entities']:,} entities.\n{_setting(run)}",
        "losses": _losses(results),
        "growth": costs,
    }
    for name, text in parts.items():
        page = _replace(page, name, text)
    chart.draw(results, run["entities"], CHART)
    PAGE.write_text(page, encoding="utf-8")


def _load(path: Path, target: str) -> Any:
    if not path.exists():
        sys.exit(f"there is no {path.relative_to(report.ROOT)} yet; run `make {target}` first")
    return json.loads(path.read_text())


def _replace(page: str, part: str, text: str) -> str:
    start, end = f"<!-- make bench-docs: {part} -->", "<!-- end -->"
    before, _, rest = page.partition(start)
    _, found, after = rest.partition(end)
    if not found:
        sys.exit(f"{PAGE.name} lacks the lines {start} and {end}")
    return f"{before}{start}\n\n{text}\n\n{end}{after}"


def _setting(run: Any) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    return f"- Hardware: {run['machine']}.\n- Versions: {versions}."


def _losses(results: list[Result]) -> str:
    """The rows in which another library or hand-written code, baseline or not, did better."""
    lines = []
    for result in results:
        ahead = [name for name, cost in result.others.items() if cost < result.ours]
        if ahead:
            lines.append(f"- Row {result.row}, {result.work}: behind {', '.join(ahead)}.")
    return "\n".join(lines) or "No rival was ahead in any row."


if __name__ == "__main__":
    update_page()
