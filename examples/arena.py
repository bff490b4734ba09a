"""Balls fall through a windy arena, bounce, get hurt, and are replaced when they break.

Movement, wind and gravity write `Position` as NumPy columns. Each of the other systems learns what
changed in its own way: collisions from a collector, target acquisition from a history, low health
from a subscription, and replacement from events. A second thread counts spawns and despawns.
"""

import argparse
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from ecsreact import (
    ChangeKind,
    Collected,
    Component,
    Event,
    Query,
    QuerySystem,
    ReactiveSystem,
    Subscription,
    Tag,
    Time,
    World,
    arrays,
)

DT = 1 / 60  # seconds a step
WIDTH, HEIGHT = 200.0, 40.0  # metres
GRAVITY = 9.81  # metres a second, a second
BOUNCE = 0.6  # the share of its speed that a ball keeps
REST_SPEED = 1.5  # a ball that leaves the floor slower than this stays on it
DAMAGE = 3.0  # health lost for each metre a second of impact
LOW_HEALTH = 30
SEEKERS = 0.01  # the share of balls that have a target
BEACONS = ((20.0, 30.0), (70.0, 5.0), (100.0, 35.0), (130.0, 5.0), (180.0, 30.0))


class Position(Component):
    x: float = 0.0
    y: float = 0.0


class Velocity(Component):
    x: float = 0.0
    y: float = 0.0


class Health(Component):
    current: int = 100


class Target(Component):
    """The index of the nearest beacon."""

    beacon: int | None = None


class Resting(Tag):
    """Lies on the floor. It no longer moves, so the collision system never sees it."""


class Wounded(Tag):
    """Has low health."""


class Broke(Event):
    """A ball ran out of health."""


@dataclass
class Wind:
    speed: float  # metres a second, in the strongest gust


@dataclass
class Summary:
    """What the systems and the second thread saw during a run."""

    moves: int = 0
    collisions: int = 0
    acquisitions: int = 0
    health_changes: int = 0
    wounded: int = 0
    broken: int = 0
    created: int = 0
    destroyed: int = 0
    seconds: float = 0.0


def drop_balls(world: World, count: int, random: np.random.Generator) -> None:
    ids = world.spawn_batch(
        count,
        arrays(Position, x=random.uniform(0, WIDTH, count), y=random.uniform(0, HEIGHT, count)),
        arrays(Velocity, x=random.normal(0, 5, count), y=random.normal(0, 2, count)),
        Health(),
    )
    world.set_batch(ids[random.random(count) < SEEKERS], Target())


def flying(world: World) -> Query[Position, Velocity]:
    return world.query(Position, Velocity).without(Resting)


def move(world: World, time: Time) -> None:
    with flying(world).columns(write=Position) as (_, position, velocity):
        position.x += velocity.x * time.dt
        position.y += velocity.y * time.dt


def wind(world: World, time: Time) -> None:
    with flying(world).columns(write=Position) as (_, position, _):
        position.x += world.resources[Wind].speed * math.sin(time.elapsed) * time.dt


def gravity(world: World, time: Time) -> None:
    with flying(world).columns() as (_, position, velocity):
        position.y -= GRAVITY * time.dt**2 / 2
        velocity.y -= GRAVITY * time.dt


class Collision(ReactiveSystem):
    """Bounces the balls that moved into a wall or the floor."""

    changed = (Position,)

    def define_query(self, world: World) -> Query[Position]:
        return world.query(Position)

    def execute(self, found: Collected[Position], time: Time) -> None:
        world = self.world
        with found.columns(write=()) as (ids, position):
            x, y = position.x, position.y
        hit = (x < 0) | (x > WIDTH) | (y < 0)
        ids, x, y = ids[hit], x[hit], y[hit]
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
        world.resources[Summary].moves += len(found)
        world.resources[Summary].collisions += len(ids)


class TargetAcquisition(QuerySystem):
    """Finds the nearest beacon for each seeker that has moved since this system last looked."""

    def define_query(self, world: World) -> Query[Target]:
        return world.query(Target)

    def setup(self, world: World) -> None:
        self.seen = world.history(Position)
        self.seekers = world.collector(self.query)

    def update(self, time: Time) -> None:
        # A history keeps a despawned entity's last value until that is balanced too.
        for entity in self.seekers.drain().exited:
            self.seen.balance(entity)
        for entity, target in self.query:
            diff = self.seen.balance(entity)
            if diff.is_changed and diff.value is not None:
                here = diff.value.x, diff.value.y
                distances = [math.dist(here, beacon) for beacon in BEACONS]
                target.beacon = distances.index(min(distances))
                self.world.resources[Summary].acquisitions += 1

    def teardown(self) -> None:
        self.seen.close()
        self.seekers.close()


class LowHealth(QuerySystem):
    """Tags the balls whose health became low in the last step, and despawns those with none."""

    def define_query(self, world: World) -> Query[Health]:
        return world.query(Health).without(Wounded)

    def setup(self, world: World) -> None:
        self.healths = world.subscribe(Health)

    def update(self, time: Time) -> None:
        world, summary = self.world, self.world.resources[Summary]
        for change in self.healths.drain():
            if change.kind is not ChangeKind.VALUE_CHANGED:
                continue
            summary.health_changes += 1
            if change.value.current <= 0:
                world.despawn(change.entity)
                world.emit(Broke())
            elif change.value.current <= LOW_HEALTH and change.entity in self.query:
                world.add(change.entity, Wounded)
                summary.wounded += 1

    def teardown(self) -> None:
        self.healths.close()


def add_systems(world: World, random: np.random.Generator) -> None:
    world.resources[Wind] = Wind(4.0)
    world.resources[Summary] = Summary()
    broke = world.events(Broke)

    # A subscription reports as of the last tick, so this runs before anything is hurt again.
    world.add_system(LowHealth())

    @world.system
    def replace_broken(world: World, time: Time) -> None:
        count = len(broke.drain())
        drop_balls(world, count, random)
        world.resources[Summary].broken += count

    for system in move, wind, gravity:
        world.add_system(system)
    world.add_system(Collision())
    world.add_system(TargetAcquisition())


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
    drop_balls(world, entities, random)
    add_systems(world, random)
    summary, start = world.resources[Summary], perf_counter()
    world.run(steps, DT, progress=True)
    summary.seconds = perf_counter() - start
    return summary


def run(world: World, entities: int, steps: int, seed: int) -> Summary:
    """Simulate an arena in an empty world while a second thread takes the census."""
    finished = threading.Event()
    with world.subscribe_entity_lifecycle() as lifecycle, ThreadPoolExecutor(1) as pool:
        census = pool.submit(take_census, lifecycle, finished)
        try:
            summary = simulate(world, entities, steps, np.random.default_rng(seed))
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
        "targets acquired": summary.acquisitions,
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
