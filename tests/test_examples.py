"""The programs in examples/ give the right answers, as modules and from the command line."""

import importlib
import subprocess
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pytest

from ecsreact import ChangeKind, World, col

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def life(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("life")


@pytest.fixture
def arena(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("arena")


def run_example(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def test_the_r_pentomino_has_116_cells_at_generation_1103():
    result = run_example("life.py")
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[-1] == "generation 1103: 116 cells"


def test_the_population_kept_from_changes_equals_the_worlds(life):
    world = World()
    for population in islice(life.populations(world, life.R_PENTOMINO), 200):
        assert population == len(world) > 0


def test_a_blinker_turns_and_keeps_its_three_cells(life):
    world = World()
    assert list(islice(life.populations(world, [(-1, 0), (0, 0), (1, 0)]), 2)) == [3, 3]
    assert {(cell.x, cell.y) for _, cell in world.query(life.Cell)} == {(0, -1), (0, 0), (0, 1)}


def test_the_second_thread_counts_every_spawn_and_despawn(arena):
    world = World()
    summary = arena.run(world, entities=500, steps=400, seed=1)
    assert summary.destroyed == summary.broken > 0
    assert summary.created - summary.destroyed == len(world) == 500


def test_collisions_found_from_changes_keep_every_ball_in_the_arena(arena):
    world = World()
    summary = arena.run(world, entities=500, steps=400, seed=2)
    position = col(arena.Position)
    outside = (position.x < 0) | (position.x > arena.WIDTH) | (position.y < 0)
    assert summary.collisions > 500
    assert len(world.query().where(outside)) == 0


def test_a_ball_at_rest_is_not_reported_as_moved(arena):
    world = World()
    world.spawn(arena.Position(5, 0), arena.Velocity(1, 1), arena.Resting)
    flying = world.spawn(arena.Position(5, 9), arena.Velocity(1, 1))
    with world.subscribe(arena.Position) as positions:
        arena.move(world)
        world.tick()
        assert positions.drain().of(ChangeKind.VALUE_CHANGED).entities.tolist() == [flying]


def test_low_health_wounds_and_no_health_despawns(arena):
    world = World()
    fit, low, gone = (world.spawn(arena.Health()) for _ in range(3))
    with world.subscribe(arena.Health) as healths:
        for entity, health in [(fit, arena.LOW_HEALTH + 1), (low, arena.LOW_HEALTH), (gone, 0)]:
            world.set(entity, arena.Health(health))
        world.tick()
        assert arena.tend(world, healths.drain(), arena.Summary()) == 1
    assert set(world) == {fit, low}
    assert world.query().having(arena.Wounded).single() == (low,)


def test_one_seed_gives_one_arena(arena):
    first, second = (arena.run(World(), entities=200, steps=300, seed=3) for _ in range(2))
    assert replace(first, seconds=0) == replace(second, seconds=0)


def test_the_arena_shows_progress_and_a_summary():
    result = run_example("arena.py", "--entities", "1000", "--steps", "5")
    assert result.returncode == 0, result.stderr
    assert "5/5" in result.stderr
    summary = dict(line.rsplit(maxsplit=1) for line in result.stdout.splitlines())
    assert summary["entities"] == "1,000"
    assert summary["position changes"] == "5,000"
    assert {"changes per second", "steps per second"} <= summary.keys()


@pytest.mark.parametrize(
    ("name", "option"), [("arena.py", "--entities"), ("life.py", "--generations")]
)
def test_a_negative_count_is_refused_by_name(name, option):
    result = run_example(name, option, "-1")
    assert result.returncode == 2
    assert option in result.stderr.splitlines()[-1]
