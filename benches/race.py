"""Timing our side and its rivals in turns, and checking that they agree."""

import gc
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import count, islice
from time import perf_counter

from numpy.testing import assert_equal
from pytest_benchmark.fixture import BenchmarkFixture

from benches.sides import Rival, Side, SideFactory, build, timings

# A rival this many times slower than the best in the first turn cannot become the baseline.
_HOPELESS = 2.5
# Without rivals, a side runs for this many seconds, but at least this often.
_SECONDS_ALONE = 0.5
_FEWEST_RUNS_ALONE = 3

Record = Callable[[str, float, Mapping[str, float], Collection[str]], None]
"""Enters a row in the table: the unit, our figure, the rivals', and which of those are asides."""
Check = Callable[..., None]
"""Asserts that our result and a rival's agree. It is called as `numpy.testing.assert_equal` is."""


@dataclass(frozen=True)
class Race:
    """The `race` fixture. pytest-benchmark times our side; rivals take turns between its rounds."""

    benchmark: BenchmarkFixture
    record: Record
    alone: bool
    """Whether to leave the rivals out, as `--growth` does."""

    def __call__(
        self,
        ours: SideFactory,
        rivals: Mapping[str, SideFactory],
        *,
        per: int,
        unit: str = "ns/entity",
        turns: int = 7,
        runs: int = 1,
        asides: Collection[str] = (),
        slow: Collection[str] = (),
        changes: int | None = None,
        checks: Mapping[str, Check] = {},
    ) -> None:
        """Give each side `turns` turns of `runs` runs, and record its best time divided by `per`.

        The factories of `rivals` must pickle: use `functools.partial` on a module's function.
        The fastest rival that is not named in `asides` is the baseline. A row that is timed as a
        whole gives the `changes` in a run, so that worlds of different sizes can be compared.
        A rival's result must equal ours, unless `checks` has another test under its name. A
        rival that is named in `slow` has one run in a turn.
        """
        if self.alone:
            cost = _time_alone(ours, turns * runs) * 1e9 / (changes or per)
            self.record("ns/change" if changes else unit, cost, {}, ())
            return
        if self.benchmark.disabled:
            turns = runs = 1
        best = dict.fromkeys(rivals, float("inf"))
        with ExitStack() as stack:
            stack.callback(gc.unfreeze)
            racing = {name: stack.enter_context(closing(Rival(rivals[name]))) for name in rivals}
            side = build(ours)
            for rival in racing.values():
                rival.built.result()
            rounds = count()

            def retire_the_hopeless() -> None:
                limit = _HOPELESS * min(best[name] for name in racing if name not in asides)
                for name in [name for name in racing if best[name] > limit]:
                    racing.pop(name).close()

            def before_round() -> None:
                turn, run = divmod(next(rounds), runs)
                if (turn, run) == (1, 0):
                    _assert_agreement(side, racing, checks)
                    retire_the_hopeless()
                if run == 0:
                    for name, rival in racing.items():
                        best[name] = min(best[name], rival.take_turn(1 if name in slow else runs))
                side.prepare()
                if run == 0:
                    gc.collect()

            self.benchmark.pedantic(side.run, setup=before_round, rounds=turns * runs)
            _assert_agreement(side, racing, checks)

        if self.benchmark.enabled:
            scale = 1e9 / per
            times = {name: seconds * scale for name, seconds in best.items()}
            self.benchmark.extra_info.update(unit=unit, rivals=times)
            self.record(unit, self.benchmark.stats.stats.min * scale, times, asides)


def _time_alone(factory: SideFactory, most_runs: int) -> float:
    times = []
    try:
        side = build(factory)
        deadline = perf_counter() + _SECONDS_ALONE
        for seconds in islice(timings(side), most_runs):
            times.append(seconds)
            if len(times) >= _FEWEST_RUNS_ALONE and perf_counter() > deadline:
                break
    finally:
        gc.unfreeze()
    return min(times)


def _assert_agreement(side: Side, rivals: Mapping[str, Rival], checks: Mapping[str, Check]) -> None:
    theirs = {name: rival.result() for name, rival in rivals.items()}
    ours = side.result()
    for name, result in theirs.items():
        check = checks.get(name, assert_equal)
        check(ours, result.result(), err_msg=f"ecsreact and {name} got different results")
