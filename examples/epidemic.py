"""An epidemic on a network of 200,000 people. It needs pandas and matplotlib.

The people and their contacts are loaded from two data frames. A contact is a symmetric edge, whose
weight says how close it is. Each day the infectious expose some of their contacts, who fall ill a
few days later and then recover. Nobody is ever recounted: indexes keep the counts by stage, by
district and by household. The number who were ever infected is checked against theory.
"""

import argparse
import math
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ecsreact import Component, Relation, Time, World, arrays, col, f32

DISTRICTS = 50
LARGEST_HOUSEHOLD = 5
CONTACTS_A_PERSON = 5  # Each has two ends, so a person meets about ten others.
HOME_WEIGHT = 2.0
FIRST_CASES = 20
FEWEST_PEOPLE = 100
ONSET = 1 / 3  # The daily chance that an exposed person becomes infectious.
RECOVERY = 1 / 5  # The daily chance that an infectious person recovers.


class Stage(IntEnum):
    SUSCEPTIBLE = 0
    EXPOSED = 1
    INFECTIOUS = 2
    RECOVERED = 3


class Person(Component):
    household: int
    district: int


class Health(Component):
    stage: Stage = Stage.SUSCEPTIBLE


class Contact(Relation, symmetric=True):
    weight: f32 = 1.0


def survey(size: int, random: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Make up a table of people, and one of contacts, whose `a` and `b` are rows of the first."""
    sizes = random.integers(1, LARGEST_HOUSEHOLD + 1, size)
    households = np.repeat(np.arange(size), sizes)[:size]
    people = pd.DataFrame({"household": households, "district": households % DISTRICTS})
    people["stage"] = Stage.SUSCEPTIBLE.name
    people.loc[random.choice(size, FIRST_CASES, replace=False), "stage"] = Stage.INFECTIOUS.name

    members = people[["household"]].reset_index()
    housemates = members.merge(members, on="household").query("index_x < index_y")
    at_home = pd.DataFrame({"a": housemates.index_x, "b": housemates.index_y})
    a, b = np.sort(random.integers(size, size=(2, CONTACTS_A_PERSON * size - len(at_home))), axis=0)
    elsewhere = pd.DataFrame({"a": a, "b": b, "weight": random.uniform(0.2, 1.4, len(a))})
    elsewhere = elsewhere[households[a] != households[b]].drop_duplicates(["a", "b"])
    return people, pd.concat([at_home.assign(weight=HOME_WEIGHT), elsewhere], ignore_index=True)


def populate(
    people: pd.DataFrame, contacts: pd.DataFrame, rate: float, random: np.random.Generator
) -> World:
    """Make a world in which a day's contact infects with the chance 1 - exp(-rate * weight)."""
    world = World()
    ids = world.spawn_batch(
        len(people),
        arrays(Person, household=people.household, district=people.district),
        arrays(Health, stage=people.stage),
    )
    world.relate_batch(ids[contacts.a], arrays(Contact, weight=contacts.weight), ids[contacts.b])
    exposed = world.query().where(col(Health).stage == Stage.EXPOSED)
    infectious = world.query().where(col(Health).stage == Stage.INFECTIOUS)

    @world.system
    def spread(world: World, time: Time) -> None:
        cases, incubating = infectious.entities(), exposed.entities()
        met = world.edges(Contact, sources=cases)
        reached = met.targets[random.random(len(met)) >= np.exp(-rate * met.values.weight)]
        infected = reached[world.get_batch(reached, Health).stage == Stage.SUSCEPTIBLE]
        ill = incubating[random.random(len(incubating)) < ONSET]
        recovered = cases[random.random(len(cases)) < RECOVERY]
        world.set_batch(infected, Health(Stage.EXPOSED))
        world.set_batch(ill, Health(Stage.INFECTIOUS))
        world.set_batch(recovered, Health(Stage.RECOVERED))

    return world


def daily_counts(world: World) -> Iterator[dict[str, int]]:
    """Yield the people at each stage, and the households and districts that have a case.

    It starts at day 0, and steps the world until the epidemic is over.
    """
    infectious = world.query().where(col(Health).stage == Stage.INFECTIOUS)
    with (
        world.index(col(Health).stage) as stages,
        world.index(col(Person).household, query=infectious) as households,
        world.index(col(Person).district, query=infectious) as districts,
    ):
        while True:
            counts = {stage.name.lower(): stages.count(stage) for stage in Stage}
            yield counts | {"households": len(households), "districts": len(districts)}
            if Stage.EXPOSED not in stages and Stage.INFECTIOUS not in stages:
                return
            world.step(1.0)


def simulate(world: World) -> pd.DataFrame:
    """Run the epidemic to its end. The result has a row a day."""
    return pd.DataFrame(daily_counts(world)).rename_axis("day")


def share_by_district(world: World) -> pd.Series:
    """The share of each district's people who have had the disease."""
    with world.index(col(Person).district, col(Health).stage) as index:
        table = pd.DataFrame(index.to_dict())
    counts = table.pivot(index="Person.district", columns="Health.stage", values="count")
    return counts.reindex(columns=[Stage.RECOVERED]).sum(axis=1) / counts.sum(axis=1)


def final_size(people: pd.DataFrame, contacts: pd.DataFrame, rate: float) -> float:
    """The share that is ever infected, by the theory of epidemics among households.

    It holds for a large population whose contacts outside the home are random.
    """
    households = people.household.to_numpy()
    outside = contacts.weight[households[contacts.a] != households[contacts.b]]
    # How many people outside the home one case would infect, if all were susceptible.
    reach = 2 * (1 - escape(rate * outside)).sum() / len(people)
    sizes = people.household.value_counts().value_counts()
    share = 1.0
    for _ in range(1000):
        spared = (1 - FIRST_CASES / len(people)) * math.exp(-reach * share)
        cases = (count * cases_at_home(size, spared, rate) for size, count in sizes.items())
        share = sum(cases) / len(people)
    return share


def escape(daily_hazard: Any) -> Any:
    """The chance to escape one case, for as long as that is infectious."""
    for_a_day = np.exp(-daily_hazard)
    return RECOVERY * for_a_day / (1 - (1 - RECOVERY) * for_a_day)


def cases_at_home(size: int, spared: float, rate: float) -> float:
    """The mean cases in a household, if the outside spares each member with the chance `spared`."""
    # A member stays well if the outside spares its circle: itself, and those whose disease would
    # reach it. A circle is a group whose disease would all reach it, and that escapes the others.
    all_reach = {1: 1.0}

    def has_circle(circle: int, members: int) -> float:
        shut_out = escape(rate * HOME_WEIGHT * circle) ** (members - circle)
        return float(math.comb(members - 1, circle - 1) * all_reach[circle] * shut_out)

    for members in range(2, size + 1):
        all_reach[members] = 1 - sum(has_circle(circle, members) for circle in range(1, members))
    return size * (1 - sum(has_circle(circle, size) * spared**circle for circle in all_reach))


def plot(counts: pd.DataFrame, expected: float) -> Figure:
    stages = counts[[stage.name.lower() for stage in Stage]]
    figure, axes = plt.subplots(figsize=(8, 4.2), layout="constrained")
    stages.plot(ax=axes, color=["#0072b2", "#e69f00", "#d55e00", "#009e73"], linewidth=2.2)
    axes.axhline(expected, color="#555555", linestyle=":", label="final size in theory")
    axes.set_title(f"{stages.iloc[0].sum():,} people on a contact network", loc="left")
    axes.set(ylabel="people", ylim=(0, None))
    axes.margins(x=0)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    axes.legend(frameon=False, loc="center right")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate an epidemic and plot its course.")
    parser.add_argument("--agents", type=int, default=200_000, help="default: %(default)s")
    parser.add_argument(
        "--rate", type=float, default=0.06, help="daily hazard of a contact (default: %(default)s)"
    )
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="save the plot here instead of showing it"
    )
    options = parser.parse_args()
    if options.agents < FEWEST_PEOPLE or not 0 <= options.rate <= 10 or options.seed < 0:
        parser.error(
            f"--agents must be {FEWEST_PEOPLE} or more, --rate 0 to 10, and --seed 0 or more"
        )

    random = np.random.default_rng(options.seed)
    people, contacts = survey(options.agents, random)
    world = populate(people, contacts, options.rate, random)
    counts = simulate(world)
    expected = options.agents * final_size(people, contacts, options.rate)
    shares = share_by_district(world)
    print(f"peak: {counts.infectious.max():,} infectious on day {counts.infectious.idxmax()}")
    print(f"most households with a case at once: {counts.households.max():,}")
    print(f"ever infected: {counts.recovered.iloc[-1]:,} by day {counts.index[-1]}")
    print(f"in theory: {expected:,.0f}")
    print(f"by district: from {shares.min():.1%} to {shares.max():.1%}")

    figure = plot(counts, expected)
    if options.plot is None:
        plt.show()
        return
    try:
        figure.savefig(options.plot)
    except (OSError, ValueError) as error:
        parser.error(f"cannot save the plot: {error}")


if __name__ == "__main__":
    main()
