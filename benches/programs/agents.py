"""Runs the models of examples/agents.py, and gives what the functions of `agent_limits.py` give."""

from collections.abc import Callable
from typing import Any

import numpy as np
from examples.agents import Body, Flocking, Place, Resident, WolfSheep
from numpy.typing import NDArray


def flocking(seed: int, steps: int, **settings: Any) -> NDArray[np.float64]:
    model = Flocking(np.random.default_rng(seed), **settings)
    for _ in range(steps):
        model.step()
    with model.world.query(Body).columns(write=()) as (_, body):
        return body.pos


def schelling(
    make: Callable[..., Any], seed: int, steps: int, **settings: Any
) -> NDArray[np.int64]:
    model = make(np.random.default_rng(seed), **settings)
    for _ in range(steps):
        model.step()
    with model.world.query(Place, Resident).columns(write=()) as (_, place, resident):
        return np.column_stack([place.cell, resident.group, resident.is_happy])


def wolf_sheep(seed: int, steps: int, **settings: Any) -> NDArray[np.int64]:
    model, census = WolfSheep(np.random.default_rng(seed), **settings), []
    for _ in range(steps):
        model.step()
        census.append((len(model.sheep), len(model.wolves)))
    return np.array(census)
