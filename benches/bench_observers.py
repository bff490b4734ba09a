"""Callbacks at the moment of a change."""

from functools import partial
from types import new_class
from typing import Any

import pytest

from benches.contenders.ours import Ours, Position, Velocity
from benches.contenders.with_esper import Esper
from benches.contenders.with_tcod import Tcod
from benches.race import Race
from benches.scene import start_columns, starts
from benches.sides import Side
from ecsreact import ChildOf, Component, Entity, OnChanged, Tag, World

# There are this many bystanders of each of four sorts.
BYSTANDERS = 250


def setting(library: type[Any], size: int) -> Side:
    world = library()
    entities = world.spawn(starts(size))
    heard = world.sum_each_set_x()
    x = 0.0

    def run() -> None:
        nonlocal x
        x -= 1.0
        world.set_positions(entities, x)

    return Side(run, lambda: (heard(), world.state()))


@pytest.mark.row("13", "`set` with one callback", first=3, goal=6)
def test_set_with_a_callback(race: Race, size: int) -> None:
    race(partial(setting, Ours, size), {"tcod-ecs": partial(setting, Tcod, size)}, per=size, runs=2)


def bystanders(world: World) -> list[tuple[Any, Entity | None]]:
    """The `what` and `entity=` of observers for other types, tables, entities and targets.

    Each is given an entity that it does match.
    """
    positions = world.query(Position)
    watched: list[tuple[Any, Entity | None]] = []
    for index in range(BYSTANDERS):
        component = new_class(f"Other{index}", (Component,))
        tag = new_class(f"Mark{index}", (Tag,))
        world.spawn(component())
        world.spawn(Position(), Velocity(), tag)
        # This one shares the table of the entities that are written.
        neighbour, parent = world.spawn(Position(), Velocity()), world.spawn()
        world.relate(neighbour, ChildOf, parent)
        watched += [
            (component, None),
            (positions.having(tag), None),
            (Position, neighbour),
            (positions.related(ChildOf, parent), None),
        ]
    return watched


def writing(size: int, *, observed: bool) -> Side:
    ours = Ours()
    world, parent = ours.world, ours.world.spawn()
    entities = ours.spawn_batch(start_columns(size)).tolist()
    for entity in entities:
        world.relate(entity, ChildOf, parent)
    heard: list[object] = []
    for what, only in bystanders(world):
        if observed:
            world.observe(OnChanged, what, heard.append, entity=only)

    def run() -> None:
        for entity in entities:
            world.get(entity, Position).x += 1.0

    return Side(run, lambda: (len(heard), ours.state()))


@pytest.mark.row("14", "a write beside 1,000 other observers", first=0.9, goal=0.98)
def test_write_beside_observers(race: Race, size: int) -> None:
    rivals = {"ours with none": partial(writing, size, observed=False)}
    race(partial(writing, size, observed=True), rivals, per=size, runs=5)


def announcing(library: type[Any], size: int) -> Side:
    world = library()
    entities = world.spawn(starts(size))
    heard = world.sum_each_damage()
    return Side(lambda: world.announce_damage(entities, 3), heard)


@pytest.mark.row("15", "`trigger` with one callback", first=0.6, goal=1.2)
def test_trigger(race: Race, size: int) -> None:
    rivals = {"esper": partial(announcing, Esper, size)}
    race(partial(announcing, Ours, size), rivals, per=size, unit="ns/event", runs=3)
