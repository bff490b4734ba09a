"""Balls fall through a windy arena, bounce, get hurt, and are replaced when they break.

Wind, gravity and movement work on NumPy columns. The other steps never search the world: collisions
look at the positions that changed, the low-health step at the health that changed, and a second
thread counts spawns and despawns.
"""

import argparse
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from tqdm import trange

from ecsreact import ChangeKind, Changes, Component, Subscription, Tag, World, arrays

DT = 1 / 60  # seconds a step
WIDTH, HEIGHT = 200.0, 40.0  # metres
GRAVITY, WIND = 9.81, 4.0  # metres a second, a second
BOUNCE = 0.6  # the share of its speed that a ball keeps
REST_SPEED = 1.5  # a ball that leaves the floor slower than this stays on it
DAMAGE = 3.0  # health lost for each metre a second of impact
LOW_HEALTH = 30


class Position(Component):
    x: float = 0.0
    y: float = 0.0


class Velocity(Component):
    x: float = 0.0
    y: float = 0.0


class Health(Component):
    current: int = 100


class Resting(Tag):
    """Lies on the floor. It no longer moves, so the collision step never sees it."""


class Wounded(Tag):
    """Has low health."""


@dataclass
class Summary:
    """What the subscriptions reported during a run."""

    moves: int = 0
    collisions: int = 0
    health_changes: int = 0
    wounded: int = 0
    broken: int = 0
    created: int = 0
    destroyed: int = 0
    seconds: float = 0.0


def drop_balls(world: World, count: int, random: np.random.Generator) -> None:
    world.spawn_batch(
        count,
        arrays(Position, x=random.uniform(0, WIDTH, count), y=random.uniform(0, HEIGHT, count)),
        arrays(Velocity, x=random.normal(0, 5, count), y=random.normal(0, 2, count)),
        Health(),
    )


def apply_wind_and_gravity(world: World, elapsed: float) -> None:
    with world.query(Velocity).without(Resting).columns() as (_, velocity):
        velocity.x += WIND * math.sin(elapsed) * DT
        velocity.y -= GRAVITY * DT


def move(world: World) -> None:
    flying = world.query(Position, Velocity).without(Resting)
    with flying.columns(write=Position) as (_, position, velocity):
        position.x += velocity.x * DT
        position.y += velocity.y * DT


def collide(world: World, moved: Changes[Position]) -> int:
    """Bounce the balls that moved into a wall or the floor, and return how many did."""
    x, y = moved.values.x, moved.values.y
    hit = (x < 0) | (x > WIDTH) | (y < 0)
    ids, x, y = moved.entities[hit], x[hit], y[hit]
    wall, floor = (x < 0) | (x > WIDTH), y < 0

    velocity = world.get_batch(ids, Velocity)
    impact = np.hypot(velocity.x * wall, velocity.y * floor)
    vx = np.where(wall, -BOUNCE * velocity.x, velocity.x)
    vy = np.where(floor, -BOUNCE * velocity.y, velocity.y)
    health = world.get_batch(ids, Health).current - (DAMAGE * impact).astype(np.int64)
    world.set_batch(
        ids,
        arrays(Position, x=x.clip(0, WIDTH), y=y.clip(0, None)),
        arrays(Velocity, x=vx, y=vy),
        arrays(Health, current=health),
    )
    world.set_batch(ids[floor & (vy < REST_SPEED)], Resting)
    return len(ids)


def tend(world: World, hurt: Changes[Health], summary: Summary) -> int:
    """Tag the balls whose health just became low, despawn those with none, and count the latter."""
    broken = 0
    for change in hurt:
        if change.kind is not ChangeKind.VALUE_CHANGED:
            continue
        summary.health_changes += 1
        if change.value.current <= 0:
            world.despawn(change.entity)
            broken += 1
        elif change.value.current <= LOW_HEALTH < change.old.current:
            world.add(change.entity, Wounded)
            summary.wounded += 1
    return broken


def take_census(lifecycle: Subscription[None], finished: threading.Event) -> tuple[int, int]:
    """Count the entities created and destroyed. This runs in the second thread."""
    created = destroyed = 0
    while True:
        # Read the flag before draining, so that the last drain follows the last tick.
        last = finished.is_set()
        changes = lifecycle.drain(timeout=0.05)
        created += len(changes.of(ChangeKind.ENTITY_CREATED))
        destroyed += len(changes.of(ChangeKind.ENTITY_DESTROYED))
        if last:
            return created, destroyed


def simulate(world: World, entities: int, steps: int, random: np.random.Generator) -> Summary:
    summary = Summary()
    drop_balls(world, entities, random)
    with world.subscribe(Position) as positions, world.subscribe(Health) as healths:
        start = time.perf_counter()
        for step in trange(steps, unit="step"):
            apply_wind_and_gravity(world, step * DT)
            move(world)
            world.tick()

            moved = positions.drain().of(ChangeKind.VALUE_CHANGED)
            summary.moves += len(moved)
            # Collisions go first: the low-health step despawns balls that `moved` still lists.
            summary.collisions += collide(world, moved)
            broken = tend(world, healths.drain(), summary)
            summary.broken += broken
            drop_balls(world, broken, random)
        summary.seconds = time.perf_counter() - start
    return summary


def run(world: World, entities: int, steps: int, seed: int) -> Summary:
    """Simulate an arena in an empty world while a second thread takes the census."""
    finished = threading.Event()
    with world.subscribe_entity_lifecycle() as lifecycle, ThreadPoolExecutor(1) as pool:
        census = pool.submit(take_census, lifecycle, finished)
        try:
            summary = simulate(world, entities, steps, np.random.default_rng(seed))
            world.tick()
        finally:
            finished.set()
        summary.created, summary.destroyed = census.result()
    return summary


def report(world: World, steps: int, summary: Summary) -> None:
    changes = summary.moves + summary.health_changes
    lines = {
        "entities": len(world),
        "at rest": len(world.query().having(Resting)),
        "position changes": summary.moves,
        "collisions": summary.collisions,
        "health changes": summary.health_changes,
        "wounded": summary.wounded,
        "broken and replaced": summary.broken,
        "created (second thread)": summary.created,
        "destroyed (second thread)": summary.destroyed,
        "changes per second": round(changes / summary.seconds),
        "steps per second": round(steps / summary.seconds, 1),
    }
    for label, number in lines.items():
        print(f"{label:<26}{number:>14,}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate bouncing balls and report what changed.")
    parser.add_argument("--entities", type=int, default=100_000, help="default: %(default)s")
    parser.add_argument("--steps", type=int, default=600, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    options = parser.parse_args()
    if options.entities < 1 or options.steps < 1 or options.seed < 0:
        parser.error("--entities and --steps must be 1 or more, and --seed 0 or more")
    world = World()
    report(world, options.steps, run(world, options.entities, options.steps, options.seed))


if __name__ == "__main__":
    main()
