"""examples/arena.py, and the same in bare NumPy, which tracks nothing and has no second thread.

Both sides draw the same random numbers, so they end with the same balls.
"""

import contextlib
import io
import math

import numpy as np
from examples import arena
from examples.arena import BOUNCE, DAMAGE, DT, GRAVITY, HEIGHT, LOW_HEALTH, REST_SPEED, WIDTH
from numpy.typing import NDArray

from ecsreact import World

Outcome = tuple[dict[str, int], NDArray[np.float64], NDArray[np.float64], NDArray[np.int64]]
"""Some counts of what happened, and then each ball's x, y and health."""


def on_ecsreact(balls: int, steps: int) -> Outcome:
    world = World()
    with contextlib.redirect_stderr(io.StringIO()):  # The progress bar.
        summary = arena.run(world, balls, steps, seed=0)
    names = "moves", "collisions", "acquisitions", "wounded", "broken"
    with world.query(arena.Position, arena.Health).columns(write=()) as (_, position, health):
        counts = {name: getattr(summary, name) for name in names}
        return counts, position.x, position.y, health.current


def on_numpy(balls: int, steps: int) -> Outcome:
    random = np.random.default_rng(0)
    counts = dict.fromkeys(("moves", "collisions", "acquisitions", "wounded", "broken"), 0)
    x, y, vx, vy, dt, shift = np.empty((6, balls))  # A ball at rest has a `dt` of 0.
    health, beacon = np.empty((2, balls), np.int64)
    is_seeker, is_wounded = np.empty((2, balls), bool)
    beacon_x, beacon_y = np.transpose(arena.BEACONS)[:, :, None]

    def drop(rows: NDArray[np.int64]) -> None:
        count = len(rows)
        x[rows], y[rows] = random.uniform(0, WIDTH, count), random.uniform(0, HEIGHT, count)
        vx[rows], vy[rows] = random.normal(0, 5, count), random.normal(0, 2, count)
        is_seeker[rows] = random.random(count) < arena.SEEKERS
        dt[rows], health[rows], beacon[rows], is_wounded[rows] = DT, 100, -1, False

    drop(np.arange(balls))
    hit, resting = np.arange(0), 0
    for step in range(steps):
        left = health[hit]
        wounded, broken = hit[(left > 0) & (left <= LOW_HEALTH) & ~is_wounded[hit]], hit[left <= 0]
        is_wounded[wounded] = True
        resting -= np.count_nonzero(dt[broken] == 0)
        drop(broken)

        x += np.multiply(np.add(vx, arena.WIND * math.sin(step * DT), out=shift), dt, out=shift)
        y += np.multiply(np.subtract(vy, GRAVITY * DT / 2, out=shift), dt, out=shift)
        vy -= GRAVITY * DT  # At rest, a ball's velocity is never used again.
        counts["moves"] += balls - resting

        hit = np.flatnonzero((x < 0) | (x > WIDTH) | (y < 0))
        hit_x, hit_y, hit_vx, hit_vy = x[hit], y[hit], vx[hit], vy[hit]
        wall, floor = (hit_x < 0) | (hit_x > WIDTH), hit_y < 0
        health[hit] -= (DAMAGE * np.hypot(hit_vx * wall, hit_vy * floor)).astype(np.int64)
        x[hit], y[hit] = hit_x.clip(0, WIDTH), hit_y.clip(0, None)
        vx[hit[wall]] *= -BOUNCE
        vy[hit[floor]] *= -BOUNCE
        stopped = hit[floor & (hit_vy * -BOUNCE < REST_SPEED)]
        dt[stopped] = 0
        resting += len(stopped)

        seekers = np.flatnonzero(is_seeker)
        nearest = ((x[seekers] - beacon_x) ** 2 + (y[seekers] - beacon_y) ** 2).argmin(axis=0)
        counts["acquisitions"] += np.count_nonzero(nearest != beacon[seekers])
        beacon[seekers] = nearest

        counts["collisions"] += len(hit)
        counts["wounded"] += len(wounded)
        counts["broken"] += len(broken)
    return counts, x, y, health
