"""Conway's Life on an endless board, with each live cell as an entity.

The population is never counted in the world: it is kept from the drained changes alone.
"""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from ecsreact import ChangeKind, Component, World

R_PENTOMINO = [(1, 0), (2, 0), (0, 1), (1, 1), (1, 2)]
NEIGHBOURS = [(dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy]


class Cell(Component, frozen=True):
    x: int
    y: int


def advance(world: World) -> None:
    """One generation: a cell is born with three neighbours, and survives with two or three."""
    alive = {(cell.x, cell.y): entity for entity, cell in world.query(Cell)}
    neighbours = Counter((x + dx, y + dy) for x, y in alive for dx, dy in NEIGHBOURS)
    for place, entity in alive.items():
        if neighbours[place] not in (2, 3):
            world.despawn(entity)
    for place, count in neighbours.items():
        if count == 3 and place not in alive:
            world.spawn(Cell(*place))


def populations(world: World, pattern: Iterable[tuple[int, int]]) -> Iterator[int]:
    """Seed an empty world, and yield the population of generation 0, 1, 2 and so on."""
    population = 0
    with world.subscribe(Cell) as subscription:
        for x, y in pattern:
            world.spawn(Cell(x, y))
        while True:
            world.tick()
            changes = subscription.drain()
            population += len(changes.of(ChangeKind.COMPONENT_ADDED))
            population -= len(changes.of(ChangeKind.COMPONENT_REMOVED))
            yield population
            advance(world)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run Conway's Life from the R-pentomino.")
    parser.add_argument("--generations", type=int, default=1103, help="default: %(default)s")
    last = parser.parse_args().generations
    if last < 0:
        parser.error("--generations must be 0 or more")
    for generation, population in enumerate(islice(populations(World(), R_PENTOMINO), last + 1)):
        if generation % 100 == 0 or generation == last:
            print(f"generation {generation}: {population} cells")


if __name__ == "__main__":
    main()
