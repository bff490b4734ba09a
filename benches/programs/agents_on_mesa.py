"""The models of examples/agents.py on Mesa, after its own examples.

They use its cell space and its array-backed continuous space, collect no data, and keep the grass
in a property layer, which is quicker than an agent for each patch.
"""

from typing import Any

import numpy as np
from mesa import Model
from mesa.discrete_space import Cell, CellAgent, OrthogonalMooreGrid
from mesa.experimental.continuous_space import ContinuousSpace, ContinuousSpaceAgent
from numpy.typing import NDArray

from ecsreact import World


class Bird(ContinuousSpaceAgent):
    def __init__(self, model: Model, position: NDArray, heading: NDArray) -> None:
        super().__init__(model.space, model)
        self.position, self.heading = position, heading
        self.cohere, self.match, self.separate = 0.03, 0.05, 0.015

    def step(self) -> None:
        others, distances = self.get_neighbors_in_radius(self.model.vision)
        if others:
            offsets = self.space.calculate_difference_vector(self.position, agents=others)
            steer = np.where(distances < 1, self.cohere - self.separate, self.cohere) @ offsets
            steer += self.match * np.array([other.heading for other in others]).sum(axis=0)
            heading = self.heading + steer / len(others)
            self.heading = heading / np.hypot(*heading)
        self.position += self.heading


class Flocking(Model):
    def __init__(self, seed: int, side: int, birds: int, vision: float) -> None:
        super().__init__(rng=seed)
        self.vision = vision
        self.space = ContinuousSpace([[0, side]] * 2, True, self.random, n_agents=birds)
        places = self.rng.uniform(0, side, (birds, 2))
        angles = self.rng.uniform(0, 2 * np.pi, birds)
        Bird.create_agents(self, birds, places, np.column_stack([np.cos(angles), np.sin(angles)]))

    def step(self) -> None:
        self.agents.shuffle_do("step")


class Resident(CellAgent):
    def __init__(self, model: Model, cell: Cell, group: int) -> None:
        super().__init__(model)
        self.cell, self.group, self.is_happy = cell, group, False

    def step(self) -> None:
        alike = 0
        for other in self.cell.get_neighborhood(self.model.radius).agents:
            if other.group == self.group:
                alike += 1
        self.is_happy = alike >= self.model.need
        if not self.is_happy:
            self.cell = self.model.grid.select_random_empty_cell()


class Schelling(Model):
    def __init__(self, seed: int, side: int, residents: int, radius: int, need: int) -> None:
        super().__init__(rng=seed)
        self.radius, self.need = radius, need
        self.grid = OrthogonalMooreGrid((side, side), capacity=1, random=self.random)
        cells = self.random.sample(self.grid.all_cells.cells, residents)
        Resident.create_agents(self, residents, cells, [index % 2 for index in range(residents)])

    def step(self) -> None:
        self.agents.shuffle_do("step")


class Animal(CellAgent):
    def __init__(self, model: Model, cell: Cell, energy: float, fertility: float) -> None:
        super().__init__(model)
        self.cell, self.energy, self.fertility = cell, energy, fertility

    def step(self) -> None:
        self.cell = self.cell.neighborhood.select_random_cell()
        self.energy -= 1
        self.eat()
        if self.energy < self.least:
            self.remove()
        elif self.random.random() < self.fertility:
            self.energy /= 2
            type(self)(self.model, self.cell, self.energy, self.fertility)


class Sheep(Animal):
    gain, least = 5, 1

    def eat(self) -> None:
        if self.cell.grass == 0:
            self.cell.grass = self.model.regrowth
            self.energy += self.gain


class Wolf(Animal):
    gain, least = 13, 0

    def eat(self) -> None:
        if prey := [animal for animal in self.cell.agents if isinstance(animal, Sheep)]:
            self.random.choice(prey).remove()
            self.energy += self.gain


class WolfSheep(Model):
    def __init__(
        self,
        seed: int,
        side: int,
        animals: tuple[int, int],
        fertilities: tuple[float, float],
        regrowth: int,
    ) -> None:
        super().__init__(rng=seed)
        self.regrowth = regrowth
        self.grid = OrthogonalMooreGrid((side, side), random=self.random)
        for kind, count, fertility in zip((Sheep, Wolf), animals, fertilities, strict=True):
            cells = self.random.choices(self.grid.all_cells.cells, k=count)
            energies = self.rng.integers(1, 2 * kind.gain + 1, count).tolist()
            kind.create_agents(self, count, cells, energies, fertility)
        self.grass = self.grid.create_property_layer("grass", default_value=0, dtype=int).data
        self.grass[:] = self.rng.integers(1, regrowth + 1, (side, side))
        self.grass[self.rng.random((side, side)) < 0.5] = 0

    def step(self) -> None:
        self.agents_by_type[Sheep].shuffle_do("step")
        self.agents_by_type[Wolf].shuffle_do("step")
        self.grass -= self.grass > 0


# What follows runs the models, and gives what the functions of `agent_limits.py` give.


def flocking(seed: int, steps: int, **settings: Any) -> NDArray[np.float64]:
    model = Flocking(seed, **settings)
    # The birds take their turns in the example's order, so that their paths can be compared.
    # This is quicker than the shuffle that it replaces.
    world = World()
    ids, turns = world.spawn_batch(len(model.agents)), world.query().shuffled(model.rng)

    def shuffle(birds: list[object]) -> None:
        birds[:] = [birds[index] for index in np.searchsorted(ids, turns.entities()).tolist()]

    model.random.shuffle = shuffle
    for _ in range(steps):
        model.step()
    return model.space.agent_positions


def schelling(seed: int, steps: int, **settings: Any) -> NDArray[np.int64]:
    model = Schelling(seed, **settings)
    for _ in range(steps):
        model.step()
    return np.array([(*one.cell.coordinate, one.group, one.is_happy) for one in model.agents])


def wolf_sheep(seed: int, steps: int, **settings: Any) -> NDArray[np.int64]:
    model, census = WolfSheep(seed, **settings), []
    for _ in range(steps):
        model.step()
        census.append((len(model.agents_by_type[Sheep]), len(model.agents_by_type[Wolf])))
    return np.array(census)
