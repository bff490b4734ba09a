"""Finding the edits inside the objects of a deep type."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytest

from benches.race import Race
from benches.scene import picks
from benches.sides import Side
from ecsreact import Component, World, arrays, deep

ITEMS = 5
SMALL_WORLD = 1000
QUIET_TICKS = 1000


@deep
class Inventory(Component):
    items: list[int]


@dataclass(slots=True)
class PlainInventory:
    items: list[int]


def starting_items(size: int) -> list[list[int]]:
    return [list(range(index, index + ITEMS)) for index in range(size)]


class Watched:
    """A world of inventories with a subscriber, in which the program holds none of the lists."""

    def __init__(self, size: int) -> None:
        self.world = World()
        ids = self.world.spawn_batch(size, arrays(Inventory, items=starting_items(size)))
        self.entities = ids.tolist()
        self.subscription: Any = self.world.subscribe(Inventory)
        self.world.tick()


def our_appending(size: int) -> Side:
    ours, choices = Watched(size), picks(size, size // 100)
    world, chosen, total = ours.world, [], 0

    def prepare() -> None:
        chosen[:] = [ours.entities[index] for index in next(choices)]

    def run() -> None:
        nonlocal total
        for entity in chosen:
            world.get(entity, Inventory).items.append(1)
        world.tick()
        for change in ours.subscription.drain():
            total += change.old.items[-1] + len(change.value.items)

    return Side(run, lambda: total, prepare)


def python_appending(size: int) -> Side:
    inventories = dict(enumerate(map(PlainInventory, starting_items(size))))
    seen = dict(enumerate(starting_items(size)))
    choices, chosen, total = picks(size, size // 100), [], 0

    def prepare() -> None:
        chosen[:] = next(choices)

    def run() -> None:
        nonlocal total
        for entity in chosen:
            inventories[entity].items.append(1)
        changes = []
        for (entity, inventory), old in zip(inventories.items(), seen.values(), strict=True):
            if inventory.items != old:
                seen[entity] = value = deepcopy(inventory.items)
                changes.append((entity, old, value))
        for _, old, value in changes:
            total += old[-1] + len(value)

    return Side(run, lambda: total, prepare)


@pytest.mark.row("27a", "append to 1% of deep lists, tick, read each `Change`", first=5, goal=15)
def test_appending(race: Race, size: int) -> None:
    rivals = {"`==` and `deepcopy`": partial(python_appending, size)}
    race(partial(our_appending, size), rivals, per=size // 100, unit="ns/change", turns=10, runs=5)


def quiet_ticks(size: int) -> Side:
    """Every list was read once, long ago, which must cost the later ticks nothing."""
    ours, changes = Watched(size), 0
    tick, drain = ours.world.tick, ours.subscription.drain
    assert all(len(inventory.items) == ITEMS for _, inventory in ours.world.query(Inventory))
    tick()

    def run() -> None:
        nonlocal changes
        for _ in range(QUIET_TICKS):
            tick()
            changes += len(drain())

    def result() -> int:
        assert changes == 0
        return changes

    return Side(run, result)


@pytest.mark.row("27b", "tick and drain a deep type, nothing changed", first=0.7, goal=0.95)
def test_quiet_tick(race: Race, size: int) -> None:
    rivals = {f"ours in {SMALL_WORLD:,}": partial(quiet_ticks, SMALL_WORLD)}
    race(partial(quiet_ticks, size), rivals, per=QUIET_TICKS, unit="ns/tick", turns=15, runs=10)
