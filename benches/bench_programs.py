"""Whole programs, timed from an empty world to their last step. See also `bench_agents.py`."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benches.programs import arena, epidemic, program_side
from benches.race import Race
from benches.sides import Side

# Without Numba a kernel warns and runs row by row, which is not what these rows measure.
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ARENA_STEPS = 600


def epidemic_side(simulate: Callable[[epidemic.Population], epidemic.History], size: int) -> Side:
    people = epidemic.population(size)
    history: epidemic.History = []

    def run() -> None:
        history[:] = simulate(people)

    def result() -> epidemic.History:
        last_counts, _ = history[-1]
        recovered = sum(last_counts[epidemic.Stage.RECOVERED :: len(epidemic.Stage)])
        assert recovered > size / 2, "the epidemic died out, so there was little to time"
        return history

    return Side(run, result)


@pytest.mark.row("W8", "an epidemic on a weighted network, with counts", first=0.7, goal=1.5)
def test_epidemic(race: Race, size: int) -> None:
    people = 2 * size
    rivals = {"NumPy and SciPy": partial(epidemic_side, epidemic.on_scipy, people)}
    race(partial(epidemic_side, epidemic.on_ecsreact, people), rivals, per=people)


def assert_same_arena(ours: arena.Outcome, theirs: arena.Outcome, err_msg: str) -> None:
    """The balls are in different orders, and the sides' clocks round differently."""
    assert ours[0] == theirs[0], err_msg
    assert_allclose(np.sort(ours[1:]), np.sort(theirs[1:]), rtol=0, atol=1e-9, err_msg=err_msg)


@pytest.mark.row("W9", "the arena example", first=0.33, goal=0.6)
def test_arena(race: Race, size: int) -> None:
    compile_it = partial(arena.on_ecsreact, 1000, 10)
    race(
        partial(program_side, partial(arena.on_ecsreact, size, ARENA_STEPS), compile_it),
        {"NumPy, untracked": partial(program_side, partial(arena.on_numpy, size, ARENA_STEPS))},
        per=size * ARENA_STEPS,
        unit="ns/entity a step",
        turns=3,
        checks={"NumPy, untracked": assert_same_arena},
    )
