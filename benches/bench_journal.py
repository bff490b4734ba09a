"""Reading one entity's history out of a journal."""

import shutil
import tempfile
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from benches.programs.epidemic import DAYS, ONSET, RECOVERY, Health, Person, Stage
from benches.race import Race
from benches.sides import Side
from ecsreact import CodecRegistry, Component, Journal, Tag, Vec2, World, arrays, col

INFECTIONS_A_DAY = 0.4
MOVING_A_DAY = 0.05
SAMPLED_DAYS = (DAYS // 4, DAYS // 2, 3 * DAYS // 4)


class Place(Component):
    pos: Vec2


class Isolating(Tag): ...


CODECS = CodecRegistry(Person, Health, Place, Isolating)


def record_epidemic(path: Path, size: int) -> int:
    """Writes the journal of an epidemic among people who move. Returns one who caught it."""
    world, random = World(), np.random.default_rng(0)
    numbers = np.arange(size)
    homes = arrays(Person, household=numbers // 3, district=numbers % 50)
    ids = world.spawn_batch(size, homes, Health(), arrays(Place, pos=random.random((size, 2))))
    world.set_batch(ids[:20], Health(Stage.INFECTIOUS))
    susceptible, exposed, infectious, _ = (
        world.query().where(col(Health).stage == stage) for stage in Stage
    )
    patient = 0
    with Journal(world, path, CODECS):
        for day in range(DAYS):
            healthy, incubating, cases = (q.entities() for q in (susceptible, exposed, infectious))
            infected = healthy[random.random(len(healthy)) < INFECTIONS_A_DAY * len(cases) / size]
            ill = incubating[random.random(len(incubating)) < ONSET]
            recovered = cases[random.random(len(cases)) < RECOVERY]
            moving = ids[random.random(size) < MOVING_A_DAY]
            world.set_batch(infected, Health(Stage.EXPOSED))
            world.set_batch(ill, Health(Stage.INFECTIOUS), Isolating)
            world.set_batch(recovered, Health(Stage.RECOVERED))
            world.remove_batch(recovered, Isolating)
            world.set_batch(moving, arrays(Place, pos=random.random((len(moving), 2))))
            world.tick()
            if len(infected) and day <= SAMPLED_DAYS[1]:
                patient = int(infected[0])
    return patient


def from_history(path: Path, patient: int) -> list[Stage]:
    history = Journal.changes(path, CODECS, Health, entities=[patient])
    latest = history.ticks.searchsorted(SAMPLED_DAYS, "right") - 1
    return [Stage(stage) for stage in history.values.stage[latest]]


def from_worlds(path: Path, patient: int) -> list[Stage]:
    return [Journal.load(path, CODECS, tick=day).get(patient, Health).stage for day in SAMPLED_DAYS]


def reading(read: Callable[[Path, int], list[Stage]], size: int) -> Side:
    path = Path(tempfile.mkdtemp(), "run.db")
    stages: list[Stage] = []

    def run() -> None:
        stages[:] = read(path, patient)

    def result() -> list[Stage]:
        assert len(set(stages)) > 1, "the patient has no history to read"
        return stages

    weakref.finalize(run, shutil.rmtree, path.parent)
    patient = record_epidemic(path, size)
    return Side(run, result)


@pytest.mark.row("33", "one entity's history from a journal", first=1, goal=3, grows=False)
def test_history(race: Race, size: int) -> None:
    people = 2 * size if race.benchmark.enabled else 2000
    rivals = {"ours loading three ticks": partial(reading, from_worlds, people)}
    race(partial(reading, from_history, people), rivals, per=1, unit="ns/history", turns=5)
