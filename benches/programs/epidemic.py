"""An epidemic on a weighted network, with counts by household and by district.

Both sides draw the same random numbers for the same contacts, so their histories are equal.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ecsreact import Component, Relation, World, arrays, col, f32

DAYS = 150
DISTRICTS = 50
CONTACTS_A_PERSON = 5
FIRST_CASES = 20
TRANSMISSION = 0.06
ONSET = 1 / 3
RECOVERY = 1 / 5

Integers = NDArray[np.int64]
History = list[tuple[list[int], int]]
"""For each day, the people of each district at each stage, and the households that have a case."""


class Stage(IntEnum):
    SUSCEPTIBLE = 0
    EXPOSED = 1
    INFECTIOUS = 2
    RECOVERED = 3


@dataclass(frozen=True)
class Population:
    """What both sides start from. People are numbered from 0, and each contact is listed once."""

    households: Integers
    districts: Integers
    lower: Integers
    higher: Integers
    weights: NDArray[np.float32]
    first_cases: Integers


def population(size: int) -> Population:
    """Households of 1 to 5, whose members all meet, and contacts between random people."""
    random = np.random.default_rng(0)
    households = np.repeat(np.arange(size), random.integers(1, 6, size))[:size]
    districts = households * DISTRICTS // (households[-1] + 1)

    # A pair is one number here. Sorted pairs give each person's contacts in ascending order.
    at_home = np.concatenate(
        [
            np.flatnonzero(households[:-gap] == households[gap:]) * (size + 1) + gap
            for gap in range(1, 5)
        ]
    )
    wanted = CONTACTS_A_PERSON * size
    lower, higher = np.sort(random.integers(size, size=(2, wanted)), axis=0)
    elsewhere = np.unique((lower * size + higher)[households[lower] != households[higher]])
    elsewhere = random.choice(elsewhere, wanted - len(at_home), replace=False)
    lower, higher = np.divmod(np.sort(np.concatenate([at_home, elsewhere])), size)

    is_at_home = households[lower] == households[higher]
    weights = np.where(is_at_home, 2.0, random.uniform(0.2, 1.4, wanted)).astype(np.float32)
    first_cases = random.choice(size, FIRST_CASES, replace=False)
    return Population(households, districts, lower, higher, weights, first_cases)


def transmits(random: np.random.Generator, weights: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Which contacts of these weights pass the infection on today."""
    return random.random(len(weights), np.float32) >= np.exp(-TRANSMISSION * weights)


class Person(Component):
    household: int
    district: int


class Health(Component):
    stage: Stage = Stage.SUSCEPTIBLE


class Contact(Relation, symmetric=True):
    weight: f32 = 1.0


def on_ecsreact(people: Population) -> History:
    world, random = World(), np.random.default_rng(1)
    homes = arrays(Person, household=people.households, district=people.districts)
    ids = world.spawn_batch(len(people.households), homes, Health())
    weights = arrays(Contact, weight=people.weights)
    world.relate_batch(ids[people.lower], weights, ids[people.higher])
    world.set_batch(ids[people.first_cases], Health(Stage.INFECTIOUS))

    exposed = world.query().where(col(Health).stage == Stage.EXPOSED)
    infectious = world.query().where(col(Health).stage == Stage.INFECTIOUS)
    by_district = world.index(col(Person).district, col(Health).stage)
    stricken_households = world.index(col(Person).household, query=infectious)
    keys = [(district, stage) for district in range(DISTRICTS) for stage in Stage]

    history = []
    for _ in range(DAYS):
        # Linking reorders the rows, and both sides must draw for the same people in turn.
        cases, incubating = np.sort(infectious.entities()), np.sort(exposed.entities())
        contacts = world.edges(Contact, sources=cases)
        reached = contacts.targets[transmits(random, contacts.values.weight)]
        infected = reached[world.get_batch(reached, Health).stage == Stage.SUSCEPTIBLE.value]
        ill = incubating[random.random(len(incubating)) < ONSET]
        recovered = cases[random.random(len(cases)) < RECOVERY]
        world.set_batch(infected, Health(Stage.EXPOSED))
        world.set_batch(ill, Health(Stage.INFECTIOUS))
        world.set_batch(recovered, Health(Stage.RECOVERED))
        history.append(([by_district.count(key) for key in keys], len(stricken_households)))
    return history


def on_scipy(people: Population) -> History:
    size, random = len(people.households), np.random.default_rng(1)
    ends = people.lower.astype(np.int32), people.higher.astype(np.int32)
    one_way = csr_array((people.weights, ends), shape=(size, size))
    network = one_way + one_way.T
    stages = np.full(size, Stage.SUSCEPTIBLE.value, np.int8)
    stages[people.first_cases] = Stage.INFECTIOUS.value
    first_keys = people.districts * len(Stage)

    history = []
    cases = np.flatnonzero(stages == Stage.INFECTIOUS.value)
    for _ in range(DAYS):
        incubating = np.flatnonzero(stages == Stage.EXPOSED.value)
        contacts = network[cases]
        reached = contacts.indices[transmits(random, contacts.data)]
        stages[reached[stages[reached] == Stage.SUSCEPTIBLE.value]] = Stage.EXPOSED.value
        stages[incubating[random.random(len(incubating)) < ONSET]] = Stage.INFECTIOUS.value
        stages[cases[random.random(len(cases)) < RECOVERY]] = Stage.RECOVERED.value
        cases = np.flatnonzero(stages == Stage.INFECTIOUS.value)
        by_district = np.bincount(first_keys + stages, minlength=DISTRICTS * len(Stage))
        by_household = np.bincount(people.households[cases])
        history.append((by_district.tolist(), int(np.count_nonzero(by_household))))
    return history
