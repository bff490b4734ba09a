"""The programs in examples/ give the right answers, as modules and from the command line."""

import cmath
import importlib
import math
import random
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from ecsreact import Abstract, ChangeKind, ChildOf, Disabled, World, col
from example_programs import EXAMPLES, run_example


@pytest.fixture
def life(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("life")


@pytest.fixture
def arena(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("arena")


@pytest.fixture
def scene(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module("scene_graph")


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
    world.resources[arena.Wind], world.resources[arena.Summary] = arena.Wind(4.0), arena.Summary()
    with world.subscribe(arena.Position) as positions:
        world.add_system(arena.move)
        world.step(arena.DT)
        assert positions.drain().of(ChangeKind.VALUE_CHANGED).entities.tolist() == [flying]


def test_low_health_wounds_and_no_health_despawns(arena):
    world = World()
    fit, low, gone = (world.spawn(arena.Health()) for _ in range(3))
    world.resources[arena.Summary] = arena.Summary()
    world.add_system(arena.LowHealth())
    broke = world.events(arena.Broke)
    for entity, health in [(fit, arena.LOW_HEALTH + 1), (low, arena.LOW_HEALTH), (gone, 0)]:
        world.set(entity, arena.Health(health))
    world.run(2, arena.DT)
    assert broke.drain() == [arena.Broke(1)]
    assert set(world) == {fit, low}
    assert world.query().having(arena.Wounded).single() == (low,)


def balls_of(arena, world):
    rows = world.query(arena.Position, arena.Velocity, arena.Health).optional(arena.Target)
    return [
        SimpleNamespace(
            x=position.x,
            y=position.y,
            vx=velocity.x,
            vy=velocity.y,
            health=health.current,
            is_resting=world.has(entity, arena.Resting),
            is_wounded=world.has(entity, arena.Wounded),
            is_seeker=target is not None,
            beacon=None if target is None else target.beacon,
        )
        for entity, position, velocity, health, target in rows
    ]


def new_balls(arena, count, chance):
    world = World()
    arena.drop_balls(world, count, chance)
    return balls_of(arena, world)


def recompute(arena, ball, gust):
    """One step of one ball, with no notion of what changed."""
    ball.is_wounded = ball.health <= arena.LOW_HEALTH
    if not ball.is_resting:
        ball.x = ball.x + ball.vx * arena.DT + gust * arena.DT
        ball.y = ball.y + ball.vy * arena.DT - arena.GRAVITY * arena.DT**2 / 2
        ball.vy -= arena.GRAVITY * arena.DT
    wall, floor = not 0 <= ball.x <= arena.WIDTH, ball.y < 0
    ball.health -= int(arena.DAMAGE * math.hypot(ball.vx * wall, ball.vy * floor))
    if wall:
        ball.x, ball.vx = min(max(ball.x, 0), arena.WIDTH), -arena.BOUNCE * ball.vx
    if floor:
        ball.y, ball.vy = 0, -arena.BOUNCE * ball.vy
        ball.is_resting = ball.vy < arena.REST_SPEED
    if ball.is_seeker:
        nearest = min(arena.BEACONS, key=lambda beacon: math.dist(beacon, (ball.x, ball.y)))
        ball.beacon = arena.BEACONS.index(nearest)


def table_of(balls):
    return np.array(sorted(tuple(vars(ball).values()) for ball in balls), float)


@pytest.mark.parametrize("seed", range(2))
def test_the_systems_equal_a_recomputation_of_everything_at_each_step(arena, monkeypatch, seed):
    monkeypatch.setattr(arena, "SEEKERS", 0.5)
    world, chance, same_chance = World(), np.random.default_rng(seed), np.random.default_rng(seed)
    arena.drop_balls(world, 100, chance)
    arena.add_systems(world, chance)
    balls = new_balls(arena, 100, same_chance)
    for step in range(500):
        world.step(arena.DT)
        balls = [ball for ball in balls if ball.health > 0]
        balls += new_balls(arena, 100 - len(balls), same_chance)
        gust = world.resources[arena.Wind].speed * math.sin(step * arena.DT)
        for ball in balls:
            recompute(arena, ball, gust)
        np.testing.assert_allclose(table_of(balls_of(arena, world)), table_of(balls), atol=1e-9)
    summary = world.resources[arena.Summary]
    assert summary.broken > 0 < summary.wounded
    assert any(ball.is_resting and ball.is_seeker for ball in balls)


def test_a_seeker_at_rest_acquires_its_target_once(arena):
    world = World()
    arena.add_systems(world, np.random.default_rng(0))
    at_rest = arena.Position(arena.BEACONS[1][0], 0), arena.Velocity(), arena.Resting
    seeker = world.spawn(*at_rest, arena.Target())
    world.run(5, arena.DT)
    summary = world.resources[arena.Summary]
    assert (summary.moves, summary.acquisitions) == (0, 1)
    assert world.get(seeker, arena.Target).beacon == 1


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


def assert_transforms_equal_a_recomputation(scene, world):
    """Work each node's place out from the `Local`s alone, as complex numbers."""
    for entity, kept in world.query(scene.Global).including(Disabled):
        place, turn = 0j, 1 + 0j
        for link in [entity, *world.ancestors(entity, ChildOf)]:
            local = world.get(link, scene.Local)
            factor = cmath.rect(local.scale, local.angle)
            place, turn = complex(local.x, local.y) + factor * place, factor * turn
        assert complex(kept.x, kept.y) == pytest.approx(place, abs=1e-9)
        assert cmath.rect(kept.scale, kept.angle) == pytest.approx(turn)


def edit_at_random(scene, world, prefab, chance):
    nodes = world.query(scene.Local).including(Disabled)
    node, other = chance.choices(nodes.entities().tolist(), k=2)
    local = scene.Local(*(chance.uniform(0.5, 1.5) for _ in range(4)))
    match chance.randrange(9):
        case 0:
            world.get(node, scene.Local).angle += 1
        case 1:
            world.set(node, local)
        case 2:
            with nodes.columns() as (ids, columns):
                columns.x[ids % 3 == node % 3] += 1
        case 3 if node not in [other, *world.ancestors(other, ChildOf)]:
            world.relate(node, ChildOf, other)
        case 4:
            world.unrelate(node, ChildOf)
        case 5 if len(world.descendants(node, ChildOf)) < len(nodes) // 2:
            world.despawn(node)
        case 6:
            world.relate(world.clone(prefab, local), ChildOf, node)
        case 7 if len(nodes) < 100:
            world.clone(node, local)
        case 8:
            world.add(node, Disabled)


@pytest.mark.parametrize("seed", range(3))
def test_observed_transforms_equal_a_recomputation_after_every_edit(scene, seed):
    world, chance = World(), random.Random(seed)
    scene.build_fleet(world, 4)
    scene.keep_transforms(world)
    prefab = scene.ship_prefab(world)
    for _ in range(150):
        assert_transforms_equal_a_recomputation(scene, world)
        edit_at_random(scene, world, prefab, chance)


def test_a_fleet_shows_its_clones_and_hides_its_prefab(scene):
    world = World()
    fleet = scene.build_fleet(world, 3)
    assert len(world.descendants(fleet, ChildOf)) == 15
    assert len(world.query().having(scene.Muzzle)) == 6
    assert len(world.query().having(scene.Muzzle, Abstract)) == 2


def test_the_scene_graph_changes_only_the_subtree_that_moved():
    result = run_example("scene_graph.py", "--ships", "3")
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == [
        "the fleet sails: 16 transforms changed; the muzzle is at (99.5, 0.0)",
        "a turret turns: 2 transforms changed; the muzzle is at (98.0, 1.5)",
        "its ship leaves the fleet: 5 transforms changed; the muzzle is at (-2.0, 1.5)",
        "the ship sinks: 5 transforms changed; the muzzle is gone",
    ]


@pytest.mark.parametrize(
    ("name", "option"),
    [("arena.py", "--entities"), ("life.py", "--generations"), ("scene_graph.py", "--ships")],
)
def test_a_negative_count_is_refused_by_name(name, option):
    result = run_example(name, option, "-1")
    assert result.returncode == 2
    assert option in result.stderr.splitlines()[-1]
