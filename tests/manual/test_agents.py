"""Each step of examples/agents.py equals its rules, worked out with no kernel and no space."""

import copy
import importlib
import itertools
from collections import Counter

import matplotlib.image
import matplotlib.pyplot as plt
import numpy as np
import pytest

from ecsreact import ChangeKind
from example_programs import EXAMPLES


@pytest.fixture
def agents(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    matplotlib.use("agg")
    yield importlib.import_module("agents")
    plt.close("all")


@pytest.mark.parametrize(("side", "birds", "vision"), [(20, 60, 4.0), (100, 5, 1.5)])
def test_a_bird_steers_by_those_that_it_sees_where_they_are_now(agents, side, birds, vision):
    rng = np.random.default_rng(0)
    model = agents.Flocking(rng, side, birds, vision)
    flock = model.world.query(agents.Body)
    for _ in range(20):
        # These rows come in the order that the step will draw.
        with flock.shuffled(copy.deepcopy(rng)).columns(write=()) as (ids, body):
            places, headings = body.pos.copy(), body.heading.copy()
        for me in range(birds):
            offsets = (places - places[me] + side / 2) % side - side / 2
            distances = np.hypot(*offsets.T)
            seen = (distances <= vision) & (ids != ids[me])
            steer = (0.03 * offsets + 0.05 * headings)[seen].sum(axis=0)
            steer -= 0.015 * offsets[seen & (distances < 1)].sum(axis=0)
            heading = headings[me] + steer / max(seen.sum(), 1)
            headings[me] = heading / np.hypot(*heading)
            places[me] = (places[me] + headings[me]) % side
        model.step()
        body = model.world.get_batch(ids, agents.Body)
        np.testing.assert_allclose([body.pos, body.heading], [places, headings], atol=1e-12)


def town_of(agents, model):
    rows = model.world.query(agents.Place, agents.Resident)
    return {place.cell: (one, resident.group, resident.is_happy) for one, place, resident in rows}


@pytest.mark.parametrize("name", ["Schelling", "SchellingOnGrid"])
@pytest.mark.parametrize(("radius", "need"), [(1, 3), (2, 8)])
def test_an_unhappy_resident_jumps_to_an_empty_cell(agents, name, radius, need):
    rng, side, residents = np.random.default_rng(1), 16, 180
    model = getattr(agents, name)(rng, side, residents, radius, need)
    town, twin = town_of(agents, model), copy.deepcopy(rng)
    assert Counter(group for _, group, _ in town.values()) == {0: 90, 1: 90}
    square = set(itertools.product(range(-radius, radius + 1), repeat=2)) - {(0, 0)}
    for _ in range(15):
        cells = {entity: cell for cell, (entity, _, _) in town.items()}
        for entity in model.world.query().shuffled(twin).entities():
            x, y = cell = cells[entity]
            _, group, _ = town[cell]
            around = [town[x + dx, y + dy] for dx, dy in square if (x + dx, y + dy) in town]
            is_happy = sum(theirs == group for _, theirs, _ in around) >= need
            while not is_happy and cell in town:
                cell = twin.integers(side), twin.integers(side)
            del town[x, y]
            town[cell] = entity, group, is_happy
        model.step()
        assert town_of(agents, model) == town
    assert sum(is_happy for _, _, is_happy in town.values()) > 0.9 * residents


def animals_of(rows):
    return [(place.cell, animal.energy) for _, place, animal in rows]


def after_their_turns(rows, rng, side, eat, least, fertility):
    """The cells and energies of the survivors and of their young."""
    animals = []
    for start, energy in animals_of(rows.shuffled(rng)):
        cell = start
        while cell == start or min(cell) < 0 or max(cell) >= side:
            cell = start[0] + rng.integers(-1, 2), start[1] + rng.integers(-1, 2)
        energy += eat(cell) - 1
        if energy >= least:
            animals += [(cell, energy / 2)] * 2 if rng.random() < fertility else [(cell, energy)]
    return animals


def test_sheep_eat_grass_and_wolves_eat_sheep(agents):
    rng, side, regrowth = np.random.default_rng(2), 25, 10
    model = agents.WolfSheep(rng, side, (80, 30), (0.4, 0.2), regrowth)
    twin, grass, herd = copy.deepcopy(rng), model.grass.copy(), Counter()

    def graze(cell):
        if grass[cell] > 0:
            return 0
        grass[cell] = regrowth
        return 5

    def hunt(cell):
        if not herd[cell]:
            return 0
        twin.choice(herd[cell])
        herd[cell] -= 1
        return 13

    for _ in range(30):
        sheep = after_their_turns(model.sheep, twin, side, graze, 1, 0.4)
        herd = Counter(cell for cell, _ in sheep)
        wolves = after_their_turns(model.wolves, twin, side, hunt, 0, 0.2)
        grass[grass > 0] -= 1
        model.step()
        assert Counter(animals_of(model.wolves)) == Counter(wolves)
        assert Counter(animals_of(model.sheep)) <= Counter(sheep)
        assert Counter(cell for cell, _ in animals_of(model.sheep)) == herd
        np.testing.assert_array_equal(model.grass, grass)
    assert sheep and wolves


def test_a_subscription_hears_every_birth_move_and_death(agents):
    model = agents.WolfSheep(np.random.default_rng(3), 25, (80, 30), (0.4, 0.2), 10)
    places, mirror, kinds = model.world.subscribe(agents.Place, existing=True), {}, set()
    for _ in range(10):
        model.step()
        model.world.tick()
        for change in places.drain():
            assert mirror.pop(change.entity, None) == change.old
            kinds.add(change.kind)
            if change.kind is not ChangeKind.COMPONENT_REMOVED:
                mirror[change.entity] = change.value
        assert mirror == dict(iter(model.world.query(agents.Place)))
    assert len(kinds) == 3


@pytest.mark.parametrize(
    ("name", "words"), [("flocking", "birds"), ("schelling", "happy"), ("wolf-sheep", "wolves")]
)
def test_the_program_saves_a_picture(agents, monkeypatch, tmp_path, name, words):
    path = tmp_path / "picture.png"
    monkeypatch.setattr("sys.argv", ["agents.py", name, "--steps=3", f"--picture={path}"])
    agents.main()
    assert plt.gca().get_title().startswith("Step 3: ")
    assert plt.gca().get_title().endswith(words)
    assert matplotlib.image.imread(path).std() > 0.1


def test_the_animation_shows_each_step_once(agents, monkeypatch):
    titles = []

    def play():
        timer = timers.pop()
        plt.gcf().canvas.draw()
        titles.append(plt.gca().get_title())
        for _ in range(4):
            for callback, _, _ in timer.callbacks:
                callback()
            titles.append(plt.gca().get_title())

    timers = [matplotlib.backend_bases.TimerBase()]
    monkeypatch.setattr(
        "matplotlib.backend_bases.FigureCanvasBase.new_timer", lambda *_, **__: timers[0]
    )
    monkeypatch.setattr(plt, "show", play)
    monkeypatch.setattr("sys.argv", ["agents.py", "--steps=3"])
    agents.main()
    assert titles == [f"Step {step}: 1,000 birds" for step in (0, 1, 2, 3, 3)]


@pytest.mark.parametrize("option", ["--steps=0", "--seed=-1", "ants", "--picture=x.unknown"])
def test_a_bad_option_is_refused(agents, monkeypatch, capsys, tmp_path, option):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["agents.py", option])
    with pytest.raises(SystemExit, match="2"):
        agents.main()
    assert "agents.py: error" in capsys.readouterr().err
