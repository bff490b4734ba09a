"""examples/epidemic.py agrees with the SIR model, and its counts agree with its world."""

import importlib
import math

import matplotlib.image
import numpy as np
import pytest

from example_programs import EXAMPLES

AGENTS = 100_000


@pytest.fixture
def epidemic(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("epidemic")


def recount(epidemic, world):
    stages = world.get_batch(world.query().entities(), epidemic.Health).stage
    return np.bincount(stages, minlength=len(epidemic.Stage)).tolist()


# Each tolerance is about four standard deviations of the final size at this population.
@pytest.mark.parametrize(("r0", "tolerance"), [(1.5, 0.023), (2.5, 0.007), (4.0, 0.002)])
def test_the_final_size_solves_the_sir_final_size_equation(epidemic, r0, tolerance):
    shares = epidemic.simulate(epidemic.populate(AGENTS, r0, seed=1)) / AGENTS
    expected = 1.0
    for _ in range(1000):
        expected = 1 - shares.susceptible.iloc[0] * math.exp(-r0 * expected)
    assert shares.infectious.iloc[-1] == 0
    assert shares.recovered.iloc[-1] == pytest.approx(expected, abs=tolerance)
    assert epidemic.final_size(r0, shares.susceptible.iloc[0]) == pytest.approx(expected)


def test_counts_kept_from_changes_equal_a_recount_every_day(epidemic):
    world = epidemic.populate(AGENTS, 2.5, seed=2)
    for counts in epidemic.daily_counts(world):
        assert counts == recount(epidemic, world)
    assert counts[epidemic.Stage.RECOVERED] > AGENTS / 2


def test_with_no_contacts_only_the_first_cases_recover(epidemic):
    counts = epidemic.simulate(epidemic.populate(1000, 0, seed=0))
    assert counts.iloc[-1].tolist() == [1000 - epidemic.FIRST_CASES, 0, epidemic.FIRST_CASES]


def test_a_seed_repeats_an_epidemic(epidemic):
    first, again, other = (epidemic.simulate(epidemic.populate(2000, 3, s)) for s in (5, 5, 6))
    assert first.equals(again)
    assert not first.equals(other)


def test_the_program_prints_a_summary_and_saves_the_plot(epidemic, monkeypatch, capsys, tmp_path):
    path = tmp_path / "plot.png"
    matplotlib.use("agg")
    monkeypatch.setattr("sys.argv", ["epidemic.py", "--agents=2000", f"--plot={path}"])
    epidemic.main()
    assert "ever infected" in capsys.readouterr().out
    assert matplotlib.image.imread(path).std() > 0


@pytest.mark.parametrize("option", ["--agents=5", "--r0=nan", "--r0=-1", "--seed=-1"])
def test_an_option_out_of_range_is_refused(epidemic, monkeypatch, capsys, option):
    monkeypatch.setattr("sys.argv", ["epidemic.py", option])
    with pytest.raises(SystemExit, match="2"):
        epidemic.main()
    assert "must be" in capsys.readouterr().err
