"""The worlds that `--growth` measures, and its tables."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

from benches import report

RESULTS = report.ROOT / "target" / "growth.json"
GIANT = 10_000_000


class Shape(NamedTuple):
    """A world's size, and the tables that its entities are dealt over."""

    entities: int
    tables: int = 1

    def __str__(self) -> str:
        return f"{self.entities:,}" + (f" in {self.tables:,} tables" if self.tables > 1 else "")


_SIZES = (Shape(10_000), Shape(100_000), Shape(1_000_000))
_DIVIDED = Shape(100_000, tables=1000)
# The rows whose world is filled by `Ours`, in this process, before the timing starts.
_DIVISIBLE = {"3", "4", "5", "6a", "7", "8", "9", "10a", "10b", "11a", "11b", "11c", "13"}
_DIVISIBLE |= {"16", "17", "18", "19", "22a", "22b", "23", "24", "25"}


def shapes(row: str) -> tuple[Shape, ...]:
    """The worlds in which a row is measured."""
    return (*_SIZES, _DIVIDED) if row in _DIVISIBLE else _SIZES


@dataclass
class Growth:
    """The figures of one run."""

    rows: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each row's work, its unit, and its cost in each shape of world."""
    giant: list[tuple[str, float, int]] = field(default_factory=list)
    """Each step in the giant world, its seconds, and the resident bytes after it."""
    steady: list[tuple[str, str, str, float, float]] = field(default_factory=list)
    """Work that should not grow: what does, the unit, and its cost before and at ten times that."""

    @classmethod
    def saved(cls, run: Mapping[str, Any]) -> Self:
        """The figures that `save` wrote."""
        return cls(run["rows"], run["giant"], run["steady"])

    def enter(self, row: str, work: str, unit: str, shape: Shape, cost: float) -> None:
        self.rows.setdefault(row, {"work": work, "unit": unit})[str(shape)] = cost

    def save(self) -> None:
        report.write(RESULTS, asdict(self))

    def tables(self) -> str:
        """The table of costs, and then those of the steady work and the giant world, if run."""
        columns = [str(shape) for shape in (*_SIZES, _DIVIDED)]
        lines = []
        for name in sorted(self.rows, key=report.row_order):
            row = self.rows[name]
            costs = [report.figure(row[column]) if column in row else "" for column in columns]
            lines.append((name, row["work"], row["unit"], *costs))
        tables = [report.markdown(("Row", "Work", "Unit", *columns), lines)]
        if self.steady:
            tables.append(self._steady_table())
        if self.giant:
            tables.append(self._giant_table())
        return "\n\n".join(tables)

    def _steady_table(self) -> str:
        headings = ("Work that should not grow", "Among", "Unit", "Cost", "At 10 times", "Growth")
        lines = [
            (work, among, unit, *map(report.figure, (small, large, large / small)))
            for work, among, unit, small, large in self.steady
        ]
        return report.markdown(headings, lines)

    def _giant_table(self) -> str:
        headings = (f"With {GIANT:,} entities", "ms", "ns/entity", "MiB after", "B/entity after")
        lines = []
        for step, seconds, held in self.giant:
            figures = (seconds * 1e3, seconds * 1e9 / GIANT, held / 2**20, held / GIANT)
            lines.append((step, *map(report.figure, figures)))
        return report.markdown(headings, lines)
