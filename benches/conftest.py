"""The options and fixtures of the benchmarks, and the table that ends a run."""

from collections.abc import Collection, Mapping

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from benches import growth, report
from benches.contenders.ours import Ours, spreading
from benches.race import Race, Record

_RESULTS = pytest.StashKey[list[report.Result]]()
_GROWTH = pytest.StashKey[growth.Growth]()
_FEWEST_ENTITIES = 1000


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ecsreact benchmarks")
    group.addoption("--rows", default="", help="rows to run, such as 6a,8; 11 is 11a, 11b and 11c")
    group.addoption("--entities", type=int, default=100_000, help="the entities in a world")
    group.addoption("--growth", action="store_true", help="our side alone, in several worlds")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "row(id, work, *, first, goal, lines={}, grows=True): a row of the table. `lines` gives "
        "each side's lines of code, and --growth leaves out a row of a fixed size",
    )
    if config.getoption("entities") < _FEWEST_ENTITIES:
        raise pytest.UsageError(f"--entities must be at least {_FEWEST_ENTITIES}")
    config.stash[_RESULTS] = []
    config.stash[_GROWTH] = growth.Growth()
    # pytest-benchmark's own table has our side alone; --benchmark-verbose brings it back.
    config.option.benchmark_quiet = True
    if config.getoption("growth"):
        config.addinivalue_line("filterwarnings", "ignore:Benchmark fixture was not used")


def _grows(mark: pytest.Mark) -> bool:
    return bool(mark.kwargs.get("grows", True))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    mark = metafunc.definition.get_closest_marker("row")
    if mark and metafunc.config.getoption("growth") and _grows(mark):
        metafunc.parametrize("shape", growth.shapes(mark.args[0]), indirect=True, ids=str)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    wanted = set(config.getoption("rows").replace(",", " ").split())
    marks = {item: mark for item in items if (mark := item.get_closest_marker("row"))}
    names = {item: {mark.args[0], mark.args[0].rstrip("abcdefs")} for item, mark in marks.items()}
    if unknown := wanted.difference(*names.values()):
        known = ", ".join(dict.fromkeys(mark.args[0] for mark in marks.values()))
        raise pytest.UsageError(f"no such rows: {sorted(unknown)}; the rows are {known}")
    chosen = [item for item in marks if names[item] & wanted] if wanted else items[:]
    if config.getoption("growth"):
        chosen = [item for item in chosen if item not in marks or _grows(marks[item])]
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = chosen


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    results, entities = config.stash[_RESULTS], config.getoption("entities")
    measured = config.stash[_GROWTH]
    if config.getoption("benchmark_disable"):
        return
    if config.getoption("growth") and (measured.rows or measured.steady):
        measured.save()
        title, text, path = "our cost as the world grows", measured.tables(), growth.RESULTS
    elif results:
        report.save(results, entities)
        title = f"{entities:,} entities; ratio = baseline / ours"
        text, path = report.table(results), report.RESULTS
    else:
        return
    terminalreporter.section(title)
    terminalreporter.line(f"{text}\nSaved as {path.relative_to(report.ROOT)}")


@pytest.fixture
def alone(pytestconfig: pytest.Config) -> bool:
    """Whether only our side is measured."""
    return bool(pytestconfig.getoption("growth"))


@pytest.fixture
def measured_growth(pytestconfig: pytest.Config) -> growth.Growth:
    """The figures that `--growth` ends with."""
    return pytestconfig.stash[_GROWTH]


@pytest.fixture
def shape(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> growth.Shape:
    """The world to measure in: one of `--growth`'s, or else that of `--entities`."""
    chosen = getattr(request, "param", growth.Shape(request.config.getoption("entities")))
    if chosen.tables > 1:
        for name in ("spawn", "spawn_batch"):
            monkeypatch.setattr(Ours, name, spreading(getattr(Ours, name), chosen.tables))
    return chosen


@pytest.fixture
def size(shape: growth.Shape) -> int:
    """The number of entities in a world."""
    return shape.entities


@pytest.fixture
def record(request: pytest.FixtureRequest, shape: growth.Shape, alone: bool) -> Record:
    """Enters this benchmark's figures in the table, under its `row` mark."""
    mark = request.node.get_closest_marker("row")

    def enter(unit: str, ours: float, rivals: Mapping[str, float], asides: Collection[str]) -> None:
        if alone:
            request.config.stash[_GROWTH].enter(*mark.args, unit, shape, ours)
            return
        baseline = min((name for name in rivals if name not in asides), key=rivals.__getitem__)
        result = report.Result(
            *mark.args, **mark.kwargs, unit=unit, ours=ours, baseline=baseline, rivals=dict(rivals)
        )
        request.config.stash[_RESULTS].append(result)

    return enter


@pytest.fixture
def race(benchmark: BenchmarkFixture, record: Record, alone: bool) -> Race:
    """Times our side against its rivals and enters the row in the table."""
    return Race(benchmark, record, alone)
