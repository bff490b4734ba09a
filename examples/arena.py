"""Balls fall through a windy arena, bounce, get hurt, and are replaced when they break.

Kernels do the arithmetic, so it needs Numba to be fast. Each system learns what changed in its own
way: collisions and seekers from collectors, new targets from a history, low health from a
subscription, and replacement from events. A second thread counts spawns and despawns.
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
    This,
    Time,
    World,
    arrays,
    col,
    kernel,
)

DT = 1 / 60  # seconds a step
WIDTH, HEIGHT = 200.0, 40.0  # metres
GRAVITY = 9.81  # metres a second, a second
WIND = 4.0  # metres a second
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
    """The index of the nearest beacon, or -1 before the first look."""

    beacon: int = -1


class Resting(Tag):
    """Lies on the floor. It no longer moves, so the collision system never sees it."""


class Wounded(Tag):
    """Has low health."""


class Broke(Event):
    """Some balls ran out of health."""

    count: int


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


@kernel
def fly(position: Position, velocity: Velocity, gust: float, dt: float) -> None:
    position.x += (velocity.x + gust) * dt
    position.y += (velocity.y - GRAVITY * dt / 2) * dt
    velocity.y -= GRAVITY * dt


def move(world: World, time: Time) -> None:
    flying = world.query(Position, Velocity).without(Resting)
    flying.run(fly, world.resources[Wind].speed * math.sin(time.elapsed), time.dt)
    world.resources[Summary].moves += len(flying)


@kernel
def bounce(me: This, position: Position, velocity: Velocity, health: Health, world: World) -> None:
    wall, floor = not 0 <= position.x <= WIDTH, position.y < 0
    health.current -= int(DAMAGE * math.hypot(velocity.x * wall, velocity.y * floor))
    if wall:
        position.x = min(max(position.x, 0.0), WIDTH)
        velocity.x *= -BOUNCE
    if floor:
        position.y = 0.0
        velocity.y *= -BOUNCE
        if velocity.y < REST_SPEED:
            world.add(me, Resting)


class Collision(ReactiveSystem):
    """Bounces the balls that moved into a wall or the floor. Only those that moved are tested."""

    changed = (Position,)

    def define_query(self, world: World) -> Query[Position, Velocity, Health]:
        position = col(Position)
        is_outside = (position.x < 0) | (position.x > WIDTH) | (position.y < 0)
        return world.query(Position, Velocity, Health).where(is_outside)

    def execute(self, found: Collected[Position, Velocity, Health], time: Time) -> None:
        found.run(bounce, self.world)
        self.world.resources[Summary].collisions += len(found)


@kernel
def aim(position: Position, target: Target) -> None:
    least = math.inf
    for beacon, (x, y) in enumerate(BEACONS):
        square = (position.x - x) ** 2 + (position.y - y) ** 2
        if square < least:
            least, target.beacon = square, beacon


class TargetAcquisition(ReactiveSystem):
    """Finds the nearest beacon for each seeker that moved, and counts those that got a new one."""

    changed = (Position,)

    def define_query(self, world: World) -> Query[Position, Target]:
        return world.query(Position, Target)

    def setup(self, world: World) -> None:
        self.targets = world.history(Target)

    def execute(self, found: Collected[Position, Target], time: Time) -> None:
        found.run(aim)
        acquired = [diff for diff in self.targets.balance_all() if diff.is_added_or_updated]
        self.world.resources[Summary].acquisitions += len(acquired)

    def teardown(self) -> None:
        self.targets.close()


class LowHealth(QuerySystem):
    """Tags the balls whose health became low in the last step, and despawns those with none."""

    def define_query(self, world: World) -> Query[Health]:
        return world.query(Health)

    def setup(self, world: World) -> None:
        self.healths = world.subscribe(Health)

    def update(self, time: Time) -> None:
        world, summary = self.world, self.world.resources[Summary]
        hurt = self.healths.drain().of(ChangeKind.VALUE_CHANGED)
        before, now = hurt.old.current, hurt.values.current
        wounded = hurt.entities[(now > 0) & (now <= LOW_HEALTH) & (before > LOW_HEALTH)]
        broken = hurt.entities[now <= 0]
        world.set_batch(wounded, Wounded)
        world.despawn_batch(broken)
        if len(broken):
            world.emit(Broke(len(broken)))
        summary.health_changes += len(hurt)
        summary.wounded += len(wounded)

    def teardown(self) -> None:
        self.healths.close()


def add_systems(world: World, random: np.random.Generator) -> None:
    world.resources[Wind] = Wind(WIND)
    world.resources[Summary] = Summary()
    broke = world.events(Broke)

    # A subscription reports as of the last tick, so this runs before anything is hurt again.
    world.add_system(LowHealth())

    @world.system
    def replace_broken(world: World, time: Time) -> None:
        count = sum(event.count for event in broke.drain())
        drop_balls(world, count, random)
        world.resources[Summary].broken += count

    world.add_system(move)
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
