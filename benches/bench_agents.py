"""The models of examples/agents.py, beside hand-tuned loops and Mesa. Set-up is timed."""

import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import pytest
from examples import agents as example
from numpy.testing import assert_allclose, assert_array_less
from numpy.typing import NDArray
from scipy.ndimage import convolve

from benches.lines import lines_of_code
from benches.programs import agent_limits as limit
from benches.programs import agents as ours
from benches.programs import agents_on_mesa as mesa
from benches.programs import program_side
from benches.race import Check, Race

# Without Numba a kernel warns and runs row by row, which is not what these rows measure.
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

Settings = dict[str, Any]
Simulate = Callable[..., NDArray[Any]]

LIMIT, MESA = "a hand-tuned loop", "Mesa"
SEED = 0
STEPS_IN_GROWTH = 3
# A result is compared with those of this many other seeds, and may be this far from their mean.
OTHER_SEEDS, MOST_DEVIATIONS = 60, 5

SMALL_FLOCK = {"steps": 100, "side": 100, "birds": 200, "vision": 5.0}
LARGE_FLOCK = {"steps": 100, "side": 150, "birds": 400, "vision": 15.0}
SMALL_TOWN = {"steps": 20, "side": 40, "residents": 1000, "radius": 1, "need": 3}
LARGE_TOWN = {"steps": 20, "side": 100, "residents": 8000, "radius": 2, "need": 8}
SMALL_PASTURE = {"steps": 100, "side": 25, "animals": (60, 40)}
SMALL_PASTURE |= {"fertilities": (0.2, 0.1), "regrowth": 20}
LARGE_PASTURE = {"steps": 100, "side": 100, "animals": (1000, 500)}
LARGE_PASTURE |= {"fertilities": (0.4, 0.2), "regrowth": 10}

FLOCKING_LINES = {
    "ecsreact": lines_of_code(example.Body, example.Instinct, example.fly, example.Flocking),
    MESA: lines_of_code(mesa.Bird, mesa.Flocking),
}
TOWN = example.Place, example.Resident, example.populate_town
SCHELLING_LINES = {
    "ecsreact": lines_of_code(*TOWN, example.settle, example.Schelling),
    MESA: lines_of_code(mesa.Resident, mesa.Schelling),
}
GRID_LINES = SCHELLING_LINES | {
    "ecsreact": lines_of_code(*TOWN, example.settle_on_grid, example.SchellingOnGrid)
}
WOLF_SHEEP_LINES = {
    "ecsreact": lines_of_code(example.Place, example.Animal, example.Sheep, example.Wolf)
    + lines_of_code(example.wander, example.die_or_breed, example.graze, example.hunt)
    + lines_of_code(example.WolfSheep),
    MESA: lines_of_code(mesa.Animal, mesa.Sheep, mesa.Wolf, mesa.WolfSheep),
}


def grown(settings: Settings, population: str, size: int) -> Settings:
    """A few steps of the same model with about `size` agents, as densely as before."""
    factor = size / np.sum(settings[population])
    counts = np.multiply(settings[population], factor).astype(int).tolist()
    side = round(settings["side"] * math.sqrt(factor))
    return settings | {"steps": STEPS_IN_GROWTH, "side": side, population: counts}


def race_model(
    race: Race,
    size: int,
    settings: Settings,
    population: str,
    simulators: tuple[Simulate, Simulate, Simulate],
    checks: Mapping[str, Check],
) -> None:
    """Race ours, the limit and Mesa. Only `--growth` alters the size, and runs ours alone."""
    on_ours, on_limit, on_mesa = (partial(one, SEED, **settings) for one in simulators)
    compile_ours = partial(on_ours, steps=1)
    if race.alone:
        large = partial(on_ours, **grown(settings, population, size))
        side = partial(program_side, large, compile_ours)
        race(side, {}, per=size * STEPS_IN_GROWTH, unit="ns/entity a step")
        return
    rivals = {
        LIMIT: partial(program_side, on_limit, partial(on_limit, steps=1)),
        MESA: partial(program_side, on_mesa),
    }
    race(
        partial(program_side, on_ours, compile_ours),
        rivals,
        per=1_000_000,
        unit="ms/run",
        runs=5,
        asides=[MESA],
        slow=[MESA],
        checks=checks,
    )


def both_typical(simulate: Simulate, settings: Settings, measure: Simulate) -> Check:
    """A check for sides that draw other numbers: both must measure as `simulate` usually does."""

    @cache
    def usual() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        seeds = range(SEED + 1, SEED + 1 + OTHER_SEEDS)
        measures = [measure(simulate(seed, **settings)) for seed in seeds]
        return np.mean(measures, axis=0), np.std(measures, axis=0, ddof=1)

    def check(*outcomes: NDArray[Any], err_msg: str) -> None:
        mean, deviation = usual()
        for outcome in outcomes:
            assert_array_less(abs(measure(outcome) - mean) / deviation, MOST_DEVIATIONS, err_msg)

    return check


def race_flocking(race: Race, size: int, settings: Settings) -> None:
    # The sides add up a bird's neighbours in different orders, so they round differently.
    checks = dict.fromkeys((LIMIT, MESA), partial(assert_allclose, rtol=0, atol=1e-6))
    simulators = ours.flocking, limit.flocking, mesa.flocking
    race_model(race, size, settings, "birds", simulators, checks)


def mixing(settings: Settings, residents: NDArray[np.int64]) -> NDArray[np.float64]:
    """A resident's mean neighbours of its own group and of the other, and the share unhappy."""
    x, y, group, is_happy = residents.T
    grids = np.zeros((2, settings["side"], settings["side"]))
    grids[group, x, y] = 1
    assert grids.max(axis=0).sum() == settings["residents"], "each resident has a cell of its own"
    width = 2 * settings["radius"] + 1
    around = convolve(grids, np.ones((1, width, width)), mode="constant") - grids
    return np.mean([around[group, x, y], around[1 - group, x, y], 1 - is_happy], axis=1)


def race_schelling(race: Race, size: int, settings: Settings, model: type) -> None:
    checks = {MESA: both_typical(limit.schelling, settings, partial(mixing, settings))}
    simulators = partial(ours.schelling, model), limit.schelling, mesa.schelling
    race_model(race, size, settings, "residents", simulators, checks)


def populations(census: NDArray[np.int64]) -> NDArray[np.float64]:
    """The mean numbers of sheep, of wolves and of both, over ever longer stretches of the run."""
    census = np.column_stack([census, census.sum(axis=1)])
    return np.array([census[:steps].mean(axis=0) for steps in (1, 3, 6, 12, 25, 50, len(census))])


def race_wolf_sheep(race: Race, size: int, settings: Settings) -> None:
    checks = dict.fromkeys((LIMIT, MESA), both_typical(limit.wolf_sheep, settings, populations))
    simulators = ours.wolf_sheep, limit.wolf_sheep, mesa.wolf_sheep
    race_model(race, size, settings, "animals", simulators, checks)


@pytest.mark.row("W1", "Flocking, small", first=0.5, goal=0.75, lines=FLOCKING_LINES)
def test_small_flock(race: Race, size: int) -> None:
    race_flocking(race, size, SMALL_FLOCK)


@pytest.mark.row("W2", "Flocking, large", first=0.5, goal=0.75, lines=FLOCKING_LINES)
def test_large_flock(race: Race, size: int) -> None:
    race_flocking(race, size, LARGE_FLOCK)


@pytest.mark.row("W3", "Schelling, small", first=0.11, goal=0.45, lines=SCHELLING_LINES)
def test_small_town(race: Race, size: int) -> None:
    race_schelling(race, size, SMALL_TOWN, example.Schelling)


@pytest.mark.row("W4", "Schelling, large", first=0.05, goal=0.2, lines=SCHELLING_LINES)
def test_large_town(race: Race, size: int) -> None:
    race_schelling(race, size, LARGE_TOWN, example.Schelling)


@pytest.mark.row("W5", "Schelling, large, on a NumPy grid", first=0.28, goal=0.5, lines=GRID_LINES)
def test_large_town_on_a_grid(race: Race, size: int) -> None:
    race_schelling(race, size, LARGE_TOWN, example.SchellingOnGrid)


@pytest.mark.row("W6", "Wolf-Sheep, small", first=0.08, goal=0.25, lines=WOLF_SHEEP_LINES)
def test_small_pasture(race: Race, size: int) -> None:
    race_wolf_sheep(race, size, SMALL_PASTURE)


@pytest.mark.row("W7", "Wolf-Sheep, large", first=0.1, goal=0.3, lines=WOLF_SHEEP_LINES)
def test_large_pasture(race: Race, size: int) -> None:
    race_wolf_sheep(race, size, LARGE_PASTURE)
