"""Whole programs, timed from an empty world to their last step."""

from collections.abc import Callable
from functools import partial

import pytest

from benches.programs import epidemic
from benches.race import Race
from benches.sides import Side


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
