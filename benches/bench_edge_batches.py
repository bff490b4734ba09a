"""Linking and listing the edges of a large weighted network."""

from functools import partial
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from benches.race import Race
from benches.sides import Side
from ecsreact import Relation, World, arrays, f32

# For each 100,000 of a run's size: 200,000 people, 1,000,000 edges, and 20,000 sources to list.
PEOPLE = 2
EDGES = 10
LISTED = 0.2


class Knows(Relation):
    weight: f32 = 1.0


def network(size: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The sources, targets and weights of distinct edges between uniform people, in no order."""
    rng = np.random.default_rng(0)
    people = PEOPLE * size
    sources, targets = np.divmod(rng.choice(people**2, EDGES * size, replace=False), people)
    return sources, targets, rng.random(len(sources), np.float32)


def listed(size: int) -> NDArray[Any]:
    return np.random.default_rng(1).choice(PEOPLE * size, int(LISTED * size), replace=False)


def in_order(*columns: NDArray[Any]) -> list[NDArray[Any]]:
    """Sources, targets and weights, sorted by their ends."""
    order = np.lexsort((columns[1], columns[0]))
    return [column[order] for column in columns]


def linking(size: int) -> Side:
    sources, targets, weights = network(size)
    world: Any = None
    ids: Any = None
    ends: Any = None

    def prepare() -> None:
        nonlocal world, ids, ends
        world = World()
        ids = world.spawn_batch(PEOPLE * size)
        ends = ids[sources], ids[targets]

    def run() -> None:
        world.relate_batch(ends[0], arrays(Knows, weight=weights), ends[1])

    def result() -> object:
        found = world.edges(Knows)
        return in_order(*np.searchsorted(ids, [found.sources, found.targets]), found.values.weight)

    return Side(run, result, prepare)


def linking_in_networkx(size: int) -> Side:
    import networkx

    rows = list(zip(*(column.tolist() for column in network(size)), strict=True))
    graph: Any = None

    def prepare() -> None:
        nonlocal graph
        graph = networkx.DiGraph()
        graph.add_nodes_from(range(PEOPLE * size))

    def result() -> object:
        return in_order(*map(np.array, zip(*graph.edges(data="weight"), strict=True)))

    return Side(lambda: graph.add_weighted_edges_from(rows), result, prepare)


@pytest.mark.row("29a", "`relate_batch` of weighted edges", first=20, goal=60)
def test_relate_batch(race: Race, size: int) -> None:
    rivals = {"NetworkX": partial(linking_in_networkx, size)}
    race(partial(linking, size), rivals, per=EDGES * size, unit="ns/edge", turns=4)


def listing(size: int) -> Side:
    sources, targets, weights = network(size)
    world = World()
    ids = world.spawn_batch(PEOPLE * size)
    world.relate_batch(ids[sources], arrays(Knows, weight=weights), ids[targets])
    chosen = ids[listed(size)]

    def run() -> tuple[NDArray[Any], ...]:
        found = world.edges(Knows, sources=chosen)
        return found.sources, found.targets, found.values.weight

    def result() -> object:
        *ends, found_weights = run()
        return in_order(*np.searchsorted(ids, ends), found_weights)

    return Side(run, result)


def listing_in_scipy(size: int) -> Side:
    from scipy.sparse import csr_array

    sources, targets, weights = network(size)
    ends = sources.astype(np.int32), targets.astype(np.int32)
    matrix = csr_array((weights, ends), shape=(PEOPLE * size, PEOPLE * size))
    chosen = listed(size)

    def result() -> object:
        rows = matrix[chosen]
        return in_order(np.repeat(chosen, np.diff(rows.indptr)), rows.indices, rows.data)

    return Side(lambda: matrix[chosen], result)


@pytest.mark.row("29b", "`edges` of a tenth of the sources", first=0.2, goal=0.7)
def test_edges(race: Race, size: int) -> None:
    rivals = {"SciPy's CSR rows": partial(listing_in_scipy, size)}
    race(partial(listing, size), rivals, per=int(LISTED * size), unit="ns/source", runs=5)
