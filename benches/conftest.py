"""The options and fixtures of the benchmarks, and the table that ends a run."""

from collections.abc import Collection, Mapping

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from benches import report
from benches.race import Race, Record

_RESULTS = pytest.StashKey[list[report.Result]]()
_FEWEST_ENTITIES = 1000


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ecsreact benchmarks")
    group.addoption("--rows", default="", help="rows to run, such as 6a,8; 11 is 11a, 11b and 11c")
    group.addoption("--entities", type=int, default=100_000, help="the entities in a world")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "row(id, work, *, first, goal): a row of the table")
    if config.getoption("entities") < _FEWEST_ENTITIES:
        raise pytest.UsageError(f"--entities must be at least {_FEWEST_ENTITIES}")
    config.stash[_RESULTS] = []
    # pytest-benchmark's own table has our side alone; --benchmark-verbose brings it back.
    config.option.benchmark_quiet = True


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    wanted = set(config.getoption("rows").replace(",", " ").split())
    if not wanted:
        return
    rows = {item: mark.args[0] for item in items if (mark := item.get_closest_marker("row"))}
    names = {item: {row, row.rstrip("abcdef")} for item, row in rows.items()}
    if unknown := wanted.difference(*names.values()):
        known = ", ".join(rows.values())
        raise pytest.UsageError(f"no such rows: {sorted(unknown)}; the rows are {known}")
    chosen = [item for item in rows if names[item] & wanted]
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = chosen


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    results, entities = config.stash[_RESULTS], config.getoption("entities")
    if not results or config.getoption("benchmark_disable"):
        return
    report.save(results, entities)
    terminalreporter.section(f"{entities:,} entities; ratio = baseline / ours")
    terminalreporter.line(report.table(results))
    terminalreporter.line(f"Saved as {report.RESULTS.relative_to(report.ROOT)}")


@pytest.fixture
def size(pytestconfig: pytest.Config) -> int:
    """The number of entities in a world."""
    return int(pytestconfig.getoption("entities"))


@pytest.fixture
def record(request: pytest.FixtureRequest) -> Record:
    """Enters this benchmark's figures in the table, under its `row` mark."""
    mark = request.node.get_closest_marker("row")

    def enter(unit: str, ours: float, rivals: Mapping[str, float], asides: Collection[str]) -> None:
        baseline = min((name for name in rivals if name not in asides), key=rivals.__getitem__)
        result = report.Result(
            *mark.args, **mark.kwargs, unit=unit, ours=ours, baseline=baseline, rivals=dict(rivals)
        )
        request.config.stash[_RESULTS].append(result)

    return enter


@pytest.fixture
def race(benchmark: BenchmarkFixture, record: Record) -> Race:
    """Times our side against its rivals and enters the row in the table."""
    return Race(benchmark, record)
