"""Three classic agent-based models: flocking, Schelling's segregation, and wolves and sheep.

Each rule is the body of an ordinary row loop, which `@kernel` compiles. Agents act one at a time,
in a fresh random order each step, and see the moves of those before them. The program draws one
model, live or to a picture. It needs Numba and matplotlib.
"""

import argparse
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.random import Generator
from numpy.typing import NDArray

from ecsreact import Component, IVec2, Space, Tag, This, Vec2, World, arrays, col, kernel

Grid = NDArray[np.int8]

# Flocking


class Body(Component):
    pos: Vec2
    heading: Vec2


class Instinct(Component):
    """How strongly a bird steers toward others, along with them, and away from the very near."""

    cohere: float = 0.03
    match: float = 0.05
    separate: float = 0.015


@kernel
def fly(
    me: This, body: Body, instinct: Instinct, world: World, sky: Space, side: int, vision: float
) -> None:
    steer = Vec2(0, 0)
    others = sky.near(me, vision)
    for other in others:
        offset = sky.offset(me, other)
        steer += instinct.cohere * offset + instinct.match * world.get(other, Body).heading
        if offset.length_squared() < 1:
            steer -= instinct.separate * offset
    body.heading = (body.heading + steer / max(len(others), 1)).normalized()
    body.pos = (body.pos + body.heading) % side


class Flocking:
    """Birds on a torus, each of which steers by the others that it can see."""

    def __init__(self, rng: Generator, side: int, birds: int, vision: float) -> None:
        self.world, self.side, self.vision = World(), side, vision
        places, angles = rng.uniform(0, side, (birds, 2)), rng.uniform(0, 2 * np.pi, birds)
        headings = np.column_stack([np.cos(angles), np.sin(angles)])
        self.world.spawn_batch(birds, arrays(Body, pos=places, heading=headings), Instinct())
        self.sky = self.world.space(col(Body).pos, cell=vision, wrap=(side, side))
        self.birds = self.world.query(Body, Instinct).shuffled(rng)

    def step(self) -> None:
        self.birds.run(fly, self.world, self.sky, self.side, self.vision)


# Schelling's segregation


class Place(Component):
    cell: IVec2


class Resident(Component):
    group: int
    is_happy: bool = False


def populate_town(rng: Generator, side: int, residents: int) -> World:
    """Make a world with two equal groups of residents, each in a cell of its own."""
    world = World()
    cells = np.column_stack(np.divmod(rng.choice(side * side, residents, replace=False), side))
    groups = np.arange(residents) % 2
    world.spawn_batch(residents, arrays(Place, cell=cells), arrays(Resident, group=groups))
    return world


@kernel
def settle(
    me: This,
    place: Place,
    resident: Resident,
    world: World,
    town: Space,
    rng: Generator,
    side: int,
    radius: int,
    need: int,
) -> None:
    alike = 0
    for other in town.within(place.cell - radius, place.cell + radius):
        if other != me and world.get(other, Resident).group == resident.group:
            alike += 1
    resident.is_happy = alike >= need
    if not resident.is_happy:
        cell = place.cell
        while town.at(cell):
            cell = IVec2(rng.integers(side), rng.integers(side))
        place.cell = cell


class Schelling:
    """A resident jumps to an empty cell unless `need` of its group live within `radius`."""

    def __init__(self, rng: Generator, side: int, residents: int, radius: int, need: int) -> None:
        self.world, self.rng = populate_town(rng, side, residents), rng
        self.side, self.radius, self.need = side, radius, need
        self.town = self.world.space(col(Place).cell, cell=1)
        self.residents = self.world.query(Place, Resident).shuffled(rng)

    def step(self) -> None:
        rules = self.side, self.radius, self.need
        self.residents.run(settle, self.world, self.town, self.rng, *rules)


# The same with an array in place of the space. It is faster, but the kernel must keep it right.

VACANT = -1


@kernel
def settle_on_grid(
    place: Place, resident: Resident, groups: Grid, rng: Generator, radius: int, need: int
) -> None:
    cell, side = place.cell, len(groups)
    alike = -1  # The square includes this resident.
    for x in range(max(cell.x - radius, 0), min(cell.x + radius + 1, side)):
        for y in range(max(cell.y - radius, 0), min(cell.y + radius + 1, side)):
            if groups[x, y] == resident.group:
                alike += 1
    resident.is_happy = alike >= need
    if not resident.is_happy:
        while groups[cell] != VACANT:
            cell = IVec2(rng.integers(side), rng.integers(side))
        groups[place.cell], groups[cell] = VACANT, resident.group
        place.cell = cell


class SchellingOnGrid:
    def __init__(self, rng: Generator, side: int, residents: int, radius: int, need: int) -> None:
        self.world, self.rng = populate_town(rng, side, residents), rng
        self.side, self.radius, self.need = side, radius, need
        self.groups = np.full((side, side), VACANT, np.int8)
        with self.world.query(Place, Resident).columns(write=()) as (_, place, resident):
            self.groups[tuple(place.cell.T)] = resident.group
        self.residents = self.world.query(Place, Resident).shuffled(rng)

    def step(self) -> None:
        self.residents.run(settle_on_grid, self.groups, self.rng, self.radius, self.need)


# Wolves and sheep

SHEEP_GAIN, WOLF_GAIN = 5, 13  # The energy in a meal.


class Animal(Component):
    energy: float
    fertility: float


class Sheep(Tag): ...


class Wolf(Tag): ...


@kernel
def wander(place: Place, animal: Animal, rng: Generator, side: int) -> None:
    cell = place.cell
    while cell == place.cell or not (0 <= cell.x < side and 0 <= cell.y < side):
        cell = place.cell + IVec2(rng.integers(-1, 2), rng.integers(-1, 2))
    place.cell = cell
    animal.energy -= 1


@kernel
def die_or_breed(me: This, animal: Animal, world: World, rng: Generator, least: float) -> None:
    if animal.energy < least:
        world.despawn(me)
    elif rng.random() < animal.fertility:
        animal.energy /= 2
        world.clone(me)


@kernel
def graze(
    me: This, place: Place, animal: Animal, world: World, rng: Generator, grass: Grid, regrowth: int
) -> None:
    wander(place, animal, rng, len(grass))
    if grass[place.cell] == 0:
        grass[place.cell] = regrowth
        animal.energy += SHEEP_GAIN
    die_or_breed(me, animal, world, rng, 1.0)


@kernel
def hunt(
    me: This, place: Place, animal: Animal, world: World, rng: Generator, herd: Space, side: int
) -> None:
    wander(place, animal, rng, side)
    if prey := herd.at(place.cell):
        world.despawn(rng.choice(prey))
        animal.energy += WOLF_GAIN
    die_or_breed(me, animal, world, rng, 0.0)


class WolfSheep:
    """Sheep eat grass and wolves eat sheep. `grass` has the steps until each cell is grown."""

    def __init__(
        self,
        rng: Generator,
        side: int,
        animals: tuple[int, int],
        fertilities: tuple[float, float],
        regrowth: int,
    ) -> None:
        self.world, self.rng, self.side, self.regrowth = World(), rng, side, regrowth
        kinds = zip((Sheep, Wolf), (SHEEP_GAIN, WOLF_GAIN), animals, fertilities, strict=True)
        for kind, gain, count, fertility in kinds:
            places = arrays(Place, cell=rng.integers(side, size=(count, 2)))
            energies = rng.integers(1, 2 * gain + 1, count)
            lives = arrays(Animal, energy=energies, fertility=fertility)
            self.world.spawn_batch(count, kind, places, lives)
        self.grass = rng.integers(1, regrowth + 1, (side, side), np.int8)
        self.grass[rng.random((side, side)) < 0.5] = 0
        self.sheep = self.world.query(Place, Animal).having(Sheep)
        self.wolves = self.world.query(Place, Animal).having(Wolf)
        self.herd = self.world.space(col(Place).cell, cell=1, query=self.sheep)

    def step(self) -> None:
        self.sheep.shuffled(self.rng).run(graze, self.world, self.rng, self.grass, self.regrowth)
        self.wolves.shuffled(self.rng).run(hunt, self.world, self.rng, self.herd, self.side)
        self.grass -= self.grass > 0


# Drawing


def draw_birds(model: Flocking, axes: Axes) -> str:
    axes.set_facecolor("#14213d")
    with model.world.query(Body).columns(write=()) as (ids, body):
        angles = np.arctan2(body.heading[:, 1], body.heading[:, 0])
        axes.quiver(
            *body.pos.T, *body.heading.T, angles, cmap="hsv", clim=(-np.pi, np.pi), scale=60
        )
    return f"{len(ids):,} birds"


def draw_town(model: Schelling, axes: Axes) -> str:
    groups = np.full((model.side, model.side), np.nan)
    with model.world.query(Place, Resident).columns(write=()) as (_, place, resident):
        groups[tuple(place.cell.T)] = resident.group
        axes.pcolormesh(groups.T, cmap=ListedColormap(["#0072b2", "#e69f00"]))
        return f"{resident.is_happy.mean():.0%} are happy"


def draw_pasture(model: WolfSheep, axes: Axes) -> str:
    axes.pcolormesh(model.grass.T > 0, cmap=ListedColormap(["#5a9e4b", "#a67c52"]), vmin=0, vmax=1)
    for animals, colour in (model.sheep, "white"), (model.wolves, "black"):
        with animals.columns(write=()) as (_, place, _):
            axes.scatter(*place.cell.T + 0.5, s=9, color=colour, linewidths=0)
    return f"{len(model.sheep):,} sheep and {len(model.wolves):,} wolves"


MODELS = {
    "flocking": (partial(Flocking, side=150, birds=1000, vision=5.0), draw_birds),
    "schelling": (partial(Schelling, side=100, residents=8000, radius=2, need=11), draw_town),
    "wolf-sheep": (
        partial(WolfSheep, side=100, animals=(1000, 500), fertilities=(0.4, 0.2), regrowth=10),
        draw_pasture,
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Run an agent-based model and draw it.")
    parser.add_argument(
        "model", nargs="?", choices=MODELS, default="flocking", help="default: %(default)s"
    )
    parser.add_argument("--steps", type=int, default=100, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument(
        "--picture", type=Path, metavar="FILE", help="save the last step here instead of animating"
    )
    options = parser.parse_args()
    if options.steps < 1 or options.seed < 0:
        parser.error("--steps must be 1 or more, and --seed 0 or more")

    make, draw = MODELS[options.model]
    model = make(np.random.default_rng(options.seed))
    figure, axes = plt.subplots(figsize=(6, 6.3), layout="constrained")

    def show(step: int) -> None:
        axes.clear()
        axes.set(xlim=(0, model.side), ylim=(0, model.side), xticks=[], yticks=[], aspect="equal")
        axes.set_title(f"Step {step}: {draw(model, axes)}")

    def advance(step: int) -> None:
        model.step()
        show(step)

    if options.picture is None:
        steps = range(1, options.steps + 1)
        # An animation runs only while something refers to it.
        _playing = FuncAnimation(
            figure, advance, steps, partial(show, 0), interval=30, repeat=False
        )
        plt.show()
        return
    for _ in range(options.steps):
        model.step()
    show(options.steps)
    try:
        figure.savefig(options.picture)
    except (OSError, ValueError) as error:
        parser.error(f"cannot save the picture: {error}")


if __name__ == "__main__":
    main()
