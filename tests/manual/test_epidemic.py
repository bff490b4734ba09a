"""examples/epidemic.py agrees with theory, and its counts agree with its world."""

import importlib

import matplotlib.image
import numpy as np
import pytest

from example_programs import EXAMPLES

AGENTS = 100_000


@pytest.fixture
def epidemic(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("epidemic")


def start(epidemic, size, rate, seed):
    random = np.random.default_rng(seed)
    people, contacts = epidemic.survey(size, random)
    return people, contacts, epidemic.populate(people, contacts, rate, random)


def recount(epidemic, world):
    table = world.query(epidemic.Person, epidemic.Health).to_dict()
    stages = table["Health.stage"]
    is_case = stages == epidemic.Stage.INFECTIOUS
    return {stage.name.lower(): np.sum(stages == stage) for stage in epidemic.Stage} | {
        "households": len(np.unique(table["Person.household"][is_case])),
        "districts": len(np.unique(table["Person.district"][is_case])),
    }


# Each tolerance is about four standard deviations of the final size at this population.
@pytest.mark.parametrize(("rate", "tolerance"), [(0.04, 0.02), (0.06, 0.006), (0.12, 0.0025)])
def test_the_final_size_is_that_of_an_epidemic_among_households(epidemic, rate, tolerance):
    people, contacts, world = start(epidemic, AGENTS, rate, seed=1)
    last = epidemic.simulate(world).iloc[-1]
    assert last.exposed == last.infectious == 0
    expected = epidemic.final_size(people, contacts, rate)
    assert last.recovered / AGENTS == pytest.approx(expected, abs=tolerance)


def test_the_theory_gives_the_known_answer_for_a_couple(epidemic):
    spared, rate = 0.7, 0.1
    days = np.arange(1, 500)
    lasts = epidemic.RECOVERY * (1 - epidemic.RECOVERY) ** (days - 1)
    passes_on = 1 - lasts @ np.exp(-rate * epidemic.HOME_WEIGHT * days)
    each = 1 - spared * (1 - (1 - spared) * passes_on)
    assert epidemic.cases_at_home(2, spared, rate) == pytest.approx(2 * each)


def test_each_contact_of_the_frame_is_an_edge_both_ways_with_its_weight(epidemic):
    _, contacts, world = start(epidemic, 1000, 0.06, seed=0)
    ids = np.sort(world.query().entities())
    assert len(world.edges(epidemic.Contact)) == 2 * len(contacts)
    for a, b, weight in contacts.itertuples(index=False):
        assert world.edge(ids[b], epidemic.Contact, ids[a]).weight == np.float32(weight)


def test_the_counts_of_the_indexes_equal_a_recount_every_day(epidemic):
    people, _, world = start(epidemic, 10_000, 0.06, seed=2)
    for counts in epidemic.daily_counts(world):
        assert counts == recount(epidemic, world)
    assert counts["recovered"] > len(people) / 2
    has_recovered = world.get_batch(np.sort(world.query().entities()), epidemic.Health).stage > 0
    shares = people.assign(share=has_recovered).groupby("district").share.mean()
    assert epidemic.share_by_district(world).to_dict() == pytest.approx(shares.to_dict())


def test_with_no_transmission_only_the_first_cases_recover(epidemic):
    people, contacts, world = start(epidemic, 1000, 0, seed=0)
    assert epidemic.simulate(world).recovered.iloc[-1] == epidemic.FIRST_CASES
    assert 1000 * epidemic.final_size(people, contacts, 0) == pytest.approx(epidemic.FIRST_CASES)


def test_a_seed_repeats_an_epidemic(epidemic):
    worlds = [start(epidemic, 2000, 0.06, seed)[-1] for seed in (5, 5, 6)]
    first, again, other = map(epidemic.simulate, worlds)
    assert first.equals(again)
    assert not first.equals(other)


def test_the_program_prints_a_summary_and_saves_the_plot(epidemic, monkeypatch, capsys, tmp_path):
    path = tmp_path / "plot.png"
    matplotlib.use("agg")
    monkeypatch.setattr("sys.argv", ["epidemic.py", "--agents=2000", f"--plot={path}"])
    epidemic.main()
    assert "ever infected" in capsys.readouterr().out
    assert matplotlib.image.imread(path).std() > 0


@pytest.mark.parametrize("option", ["--agents=5", "--rate=nan", "--rate=-1", "--seed=-1"])
def test_an_option_out_of_range_is_refused(epidemic, monkeypatch, capsys, option):
    monkeypatch.setattr("sys.argv", ["epidemic.py", option])
    with pytest.raises(SystemExit, match="2"):
        epidemic.main()
    assert "must be" in capsys.readouterr().err
