"""Fireworks on a Dask cluster: one world for each actor, and their deltas merged in one replica.

The merged world is compared with one world that runs every launcher in this process.
It needs `pip install distributed`, and ecsreact on each worker.
"""

import argparse
import importlib
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster

from ecsreact import (
    ChildOf,
    CodecRegistry,
    Component,
    DeltaStream,
    Replica,
    Time,
    World,
    arrays,
    col,
)

DT, GRAVITY, SPARKS, STEPS_PER_DELTA = 0.1, 9.8, 5, 10


class Launcher(Component):
    number: int


class Spark(Component):
    x: float
    y: float
    vx: float
    vy: float


CODECS = CodecRegistry(Launcher, Spark)


def launch(world: World, time: Time) -> None:
    for entity, launcher in world.query(Launcher):
        # The seed does not depend on which world the launcher is in.
        vx, vy = np.random.default_rng([launcher.number, time.step]).uniform(1, 15, (2, SPARKS))
        sparks = arrays(Spark, x=100.0 * launcher.number, y=0.0, vx=vx, vy=vy)
        for spark in world.spawn_batch(SPARKS, sparks):
            world.relate(spark, ChildOf, entity)


def fly(world: World, time: Time) -> None:
    with world.query(Spark).columns() as (_, spark):
        spark.x += spark.vx * time.dt
        spark.y += spark.vy * time.dt
        spark.vy -= GRAVITY * time.dt
    world.despawn_batch(world.query().where(col(Spark).y < 0).entities())


def fireworks(launchers: Iterable[int]) -> World:
    world = World()
    for number in launchers:
        world.spawn(Launcher(number))
    world.add_system(launch)
    world.add_system(fly)
    return world


class Shard:
    """The actor. Its world stays on one worker, and only bytes come back."""

    def __init__(self, launchers: Iterable[int]) -> None:
        self._world = fireworks(launchers)
        self._stream = DeltaStream(self._world, CODECS)

    def advance(self, steps: int) -> bytes:
        self._world.run(steps, DT)
        return self._stream.drain()


def run_on(client: Client, shards: int, launchers: int, steps: int) -> World:
    """Share the launchers among actors, and return the world that their deltas make."""
    # Workers import this file by name, so that they need no copy and no class is pickled.
    client.upload_file(__file__)
    shard = importlib.import_module(Path(__file__).stem).Shard
    shares = [range(first, launchers, shards) for first in range(shards)]
    futures = [client.submit(shard, share, actor=True, pure=False) for share in shares]
    actors, merged = client.gather(futures), World()
    replicas = [Replica(merged, CODECS) for _ in actors]
    for done in range(0, steps, STEPS_PER_DELTA):
        deltas = [actor.advance(min(STEPS_PER_DELTA, steps - done)) for actor in actors]
        for replica, delta in zip(replicas, deltas, strict=True):
            replica.apply(delta.result())
        merged.tick()
    return merged


def sky(world: World) -> list[tuple[int, float, float]]:
    """Each spark's launcher and place, in an order that does not depend on ids."""
    return sorted(
        (launcher.number, world.get(spark, Spark).x, world.get(spark, Spark).y)
        for entity, launcher in world.query(Launcher)
        for spark in world.sources(ChildOf, entity)
    )


def local_cluster() -> LocalCluster:
    """Two worker processes on loopback, on ports that the system chooses."""
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        # Even with no dashboard, the scheduler serves its health checks, by default on port 8787.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Run one world for each Dask actor, and merge.")
    parser.add_argument("scheduler", nargs="?", help="its address; default: a LocalCluster")
    counts = {"shards": 4, "launchers": 20, "steps": 100}
    for name, default in counts.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    options = parser.parse_args()
    for name in counts:
        if getattr(options, name) < 1:
            parser.error(f"--{name} must be 1 or more")
    with ExitStack() as stack:
        scheduler = options.scheduler or stack.enter_context(local_cluster())
        client = stack.enter_context(Client(scheduler))
        merged = run_on(client, options.shards, options.launchers, options.steps)
    single = fireworks(range(options.launchers))
    single.run(options.steps, DT)
    if sky(merged) != sky(single):
        sys.exit("the merged world differs from a single process's")
    print(f"{len(sky(merged))} sparks from {options.shards} worlds, the same as in one process")


if __name__ == "__main__":
    main()
