"""The table of ratios, and the file that keeps a run's results."""

import json
import platform
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path

import psutil
from pytest_benchmark.plugin import get_cpu_info

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "target" / "bench.json"

_PACKAGES = ("ecsreact", "numpy", "numba", "msgspec", "esper", "snecs", "tcod-ecs", "xecs")
_PACKAGES += ("microecs", "mesa", "pygame-ce", "scipy", "networkx")
HEADINGS = ("Row", "Work", "Unit", "Ours", "Baseline", "Ratio")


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
    lines: dict[str, int] = field(default_factory=dict)
    """The lines of code that a whole program takes, by the name of the side."""
    grows: bool = True
    """Whether `--growth` measures it."""

    @property
    def ratio(self) -> float:
        return self.rivals[self.baseline] / self.ours

    @property
    def others(self) -> dict[str, float]:
        """The rivals that are not ecsreact itself in another setting."""
        return {name: cost for name, cost in self.rivals.items() if not name.startswith("ours ")}

    @property
    def cells(self) -> tuple[str, ...]:
        """What every table shows of it, under `HEADINGS`."""
        baseline = self._named(self.baseline)
        return self.row, self.work, self.unit, figure(self.ours), baseline, figure(self.ratio)

    @property
    def also_measured(self) -> str:
        return "; ".join(self._named(name) for name in self.rivals if name != self.baseline)

    def _named(self, rival: str) -> str:
        return f"{rival}: {figure(self.rivals[rival])}"

    @property
    def verdict(self) -> str:
        if self.ratio >= self.goal:
            return "goal"
        return "first" if self.ratio >= self.first else "MISS"


def table(results: list[Result]) -> str:
    """The table of ratios, with each row's targets and the higher one that it reached."""
    rows = [
        (*row.cells, f"{row.first:g}", f"{row.goal:g}", row.verdict, row.also_measured)
        for row in in_order(results)
    ]
    return markdown((*HEADINGS, "First", "Goal", "Verdict", "Also measured"), rows)


def in_order(results: list[Result]) -> list[Result]:
    return sorted(results, key=lambda result: row_order(result.row))


def markdown(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table whose columns also line up in a terminal."""
    lines = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def save(results: list[Result], entities: int) -> None:
    rows = [asdict(row) | {"ratio": row.ratio, "verdict": row.verdict} for row in results]
    write(RESULTS, {"entities": entities, "rows": rows})


def write(path: Path, figures: Mapping[str, object]) -> None:
    """Write figures, with what they were measured on, as JSON."""
    run = {"machine": _machine(), "versions": _versions(), **figures}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(run, indent=2) + "\n")


def row_order(row: str) -> tuple[bool, int, str]:
    """The whole programs, which start with W, and then the single calls, each by their numbers."""
    return not row.startswith("W"), int(re.sub(r"\D", "", row)), row


def figure(value: float) -> str:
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
