"""Making and removing edges, and despawning along them."""

from functools import partial
from typing import Any

import pytest

from benches.bench_entities import SURVIVORS
from benches.contenders.ours import Ours
from benches.contenders.with_esper import Esper
from benches.contenders.with_tcod import Tcod
from benches.race import Race
from benches.scene import starts
from benches.sides import Side

SOURCES_PER_TARGET = 100
CHILDREN_PER_PARENT = 10


def linking(library: type[Any], size: int) -> Side:
    world = library()
    sources = world.spawn(starts(size))
    targets = world.spawn(starts(size // SOURCES_PER_TARGET))
    edges = [(source, targets[index % len(targets)]) for index, source in enumerate(sources)]

    def run() -> None:
        world.relate(edges)
        world.unrelate(edges)

    def result() -> object:
        left = world.count_sources(targets)
        world.relate(edges[::3])
        linked = world.count_sources(targets)
        world.unrelate(edges[::3])
        return left, linked

    return Side(run, result)


@pytest.mark.row("16", "`relate`, then `unrelate`", first=15, goal=60)
def test_relate(race: Race, size: int) -> None:
    rivals = {"tcod-ecs": partial(linking, Tcod, size)}
    race(partial(linking, Ours, size), rivals, per=size, unit="ns/edge")


def felling(library: type[Any], size: int) -> Side:
    world: Any = None
    root: Any = None

    def prepare() -> None:
        nonlocal world, root
        world = library()
        root, *rest = nodes = world.spawn(starts(size + SURVIVORS))[:size]
        world.adopt([(child, nodes[at // CHILDREN_PER_PARENT]) for at, child in enumerate(rest)])

    return Side(lambda: world.despawn_tree(root), lambda: world.state(), prepare)


@pytest.mark.row("17", "`despawn` a tree", first=3, goal=20)
def test_despawn_a_tree(race: Race, size: int) -> None:
    rivals = {"esper with child lists": partial(felling, Esper, size)}
    race(partial(felling, Ours, size), rivals, per=size)
