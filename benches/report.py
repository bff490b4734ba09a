"""The table of ratios. Run as a module, it puts the last run's table into docs/performance.md."""

import json
import platform
import re
import subprocess
import sys
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

import psutil
from pytest_benchmark.plugin import get_cpu_info

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "target" / "bench.json"
PAGE = ROOT / "docs" / "performance.md"

_PACKAGES = ("ecsreact", "numpy", "esper", "snecs", "tcod-ecs", "xecs")
_HEADINGS = ("Row", "Work", "Unit", "Ours", "Baseline", "Ratio", "First", "Goal", "Verdict")
_GENERATED = re.compile(r"(?<=<!-- make bench-docs -->\n).*?(?=<!-- end -->)", re.S)


@dataclass(frozen=True)
class Result:
    """One row of the table."""

    row: str
    work: str
    first: float
    goal: float
    unit: str
    ours: float
    baseline: str
    rivals: dict[str, float]

    @property
    def ratio(self) -> float:
        return self.rivals[self.baseline] / self.ours

    @property
    def verdict(self) -> str:
        if self.ratio >= self.goal:
            return "goal"
        return "first" if self.ratio >= self.first else "MISS"


def table(results: list[Result]) -> str:
    """The results as a Markdown table whose columns also line up in a terminal."""
    lines = [(*_HEADINGS, "Also measured"), *map(_cells, sorted(results, key=_row_order))]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def save(results: list[Result], entities: int) -> None:
    """Write the results, with what they were measured on, as JSON."""
    rows = [asdict(row) | {"ratio": row.ratio, "verdict": row.verdict} for row in results]
    run = {"entities": entities, "machine": _machine(), "versions": _versions(), "rows": rows}
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text(json.dumps(run, indent=2) + "\n")


def update_page() -> None:
    """Replace the generated part of the page with the last run."""
    if not RESULTS.exists():
        sys.exit("there are no results yet; run `make bench` first")
    run, page = json.loads(RESULTS.read_text()), PAGE.read_text()
    generated = _GENERATED.search(page)
    if generated is None:
        sys.exit(f"{PAGE.name} lacks the lines <!-- make bench-docs --> and <!-- end -->")
    results = [
        Result(**{name: row[name] for name in Result.__dataclass_fields__}) for row in run["rows"]
    ]
    shown = set(re.findall(r"^\| (\d\w*) ", generated[0], re.M))
    if missing := sorted(shown - {result.row for result in results}):
        sys.exit(f"the last run lacks rows {', '.join(missing)}; run `make bench` without ROWS")
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    text = (
        f"\n{table(results)}\n\n- World: {run['entities']:,} entities.\n"
        f"- Hardware: {run['machine']}.\n- Versions: {versions}.\n\n"
    )
    PAGE.write_text(page[: generated.start()] + text + page[generated.end() :])


def _row_order(result: Result) -> tuple[int, str]:
    return int(re.sub(r"\D", "", result.row)), result.row


def _cells(result: Result) -> tuple[str, ...]:
    rivals = {name: f"{name}: {_figure(value)}" for name, value in result.rivals.items()}
    baseline = rivals.pop(result.baseline)
    return (
        result.row,
        result.work,
        result.unit,
        _figure(result.ours),
        baseline,
        _figure(result.ratio),
        f"{result.first:g}",
        f"{result.goal:g}",
        result.verdict,
        "; ".join(rivals.values()),
    )


def _figure(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _machine() -> str:
    processor = get_cpu_info().get("brand_raw", "unknown processor")
    memory = psutil.virtual_memory().total / 2**30
    system = f"{platform.system()} {platform.machine()}"
    return f"{processor}, {psutil.cpu_count()} logical cores, {memory:.0f} GiB, {system}"


def _versions() -> dict[str, str]:
    installed = {found.name: found.version for found in metadata.distributions()}
    rustc = subprocess.run(["rustc", "--version"], capture_output=True, text=True, check=True)
    return {
        platform.python_implementation(): platform.python_version(),
        "rustc": rustc.stdout.split()[1],
        **{name: installed[name] for name in _PACKAGES if name in installed},
    }


if __name__ == "__main__":
    update_page()
