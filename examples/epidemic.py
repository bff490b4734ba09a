"""An SIR epidemic among 100,000 agents. It needs pandas and matplotlib.

Each infectious agent meets others at random and infects the susceptible ones, until it recovers.
The population is never recounted: a subscription reports each change of stage with its old and new
value, and the counts follow from those. They are collected into a data frame and plotted.
"""

import argparse
import math
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ecsreact import ChangeKind, Component, Time, World, col

DT = 0.25  # days a step
INFECTIOUS_DAYS = 5.0  # on average
FIRST_CASES = 20


class Stage(IntEnum):
    SUSCEPTIBLE = 0
    INFECTIOUS = 1
    RECOVERED = 2


class Health(Component):
    stage: Stage = Stage.SUSCEPTIBLE


def populate(agents: int, r0: float, seed: int) -> World:
    """Make a world in which one case would cause `r0` others, if everyone were susceptible."""
    world, random = World(), np.random.default_rng(seed)
    everyone = world.spawn_batch(agents, Health())
    world.set_batch(everyone[:FIRST_CASES], Health(Stage.INFECTIOUS))
    infectious = world.query().where(col(Health).stage == Stage.INFECTIOUS)

    @world.system
    def spread(world: World, time: Time) -> None:
        cases = infectious.entities()
        met = random.choice(everyone, random.poisson(len(cases) * r0 / INFECTIOUS_DAYS * time.dt))
        infected = met[world.get_batch(met, Health).stage == Stage.SUSCEPTIBLE]
        recovered = cases[random.random(len(cases)) < time.dt / INFECTIOUS_DAYS]
        world.set_batch(infected, Health(Stage.INFECTIOUS))
        world.set_batch(recovered, Health(Stage.RECOVERED))

    return world


def daily_counts(world: World) -> Iterator[list[int]]:
    """Yield the number of agents at each stage, from day 0 until nobody is infectious."""
    counts = np.zeros(len(Stage), np.int64)
    with world.subscribe(Health, existing=True) as subscription:
        world.tick()  # This reports everyone as added, which gives the counts of day 0.
        while True:
            changes = subscription.drain()
            came = changes.of(ChangeKind.COMPONENT_ADDED, ChangeKind.VALUE_CHANGED).values
            went = changes.of(ChangeKind.COMPONENT_REMOVED, ChangeKind.VALUE_CHANGED).old
            counts += np.bincount(came.stage, minlength=len(Stage))
            counts -= np.bincount(went.stage, minlength=len(Stage))
            yield counts.tolist()
            if not counts[Stage.INFECTIOUS]:
                return
            world.run(round(1 / DT), DT)


def simulate(world: World) -> pd.DataFrame:
    """Run the epidemic to its end. The result has a row a day and a column a stage."""
    columns = [stage.name.lower() for stage in Stage]
    return pd.DataFrame(daily_counts(world), columns=columns).rename_axis("day")


def final_size(r0: float, susceptible: float) -> float:
    """Solve z = 1 - susceptible * exp(-r0 * z) for the share that is ever infected."""
    low, high = 0.0, 1.0
    while high - low > 1e-12:
        share = (low + high) / 2
        if share < 1 - susceptible * math.exp(-r0 * share):
            low = share
        else:
            high = share
    return high


def plot(counts: pd.DataFrame, r0: float, expected: float) -> Figure:
    figure, axes = plt.subplots(figsize=(8, 4.2), layout="constrained")
    counts.plot(ax=axes, color=["#0072b2", "#d55e00", "#009e73"], linewidth=2.2)
    axes.axhline(expected, color="#555555", linestyle=":", label="final-size equation")
    axes.set_title(f"{counts.iloc[0].sum():,} agents, $R_0$ = {r0:g}", loc="left")
    axes.set(ylabel="agents", ylim=(0, None))
    axes.margins(x=0)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    axes.legend(frameon=False, loc="center right")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate an SIR epidemic and plot its course.")
    parser.add_argument("--agents", type=int, default=100_000, help="default: %(default)s")
    parser.add_argument(
        "--r0", type=float, default=2.5, help="basic reproduction number (default: %(default)s)"
    )
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="save the plot here instead of showing it"
    )
    options = parser.parse_args()
    if options.agents < FIRST_CASES or not 0 <= options.r0 <= 100 or options.seed < 0:
        parser.error(f"--agents must be {FIRST_CASES} or more, --r0 0 to 100, and --seed 0 or more")

    counts = simulate(populate(options.agents, options.r0, options.seed))
    expected = options.agents * final_size(options.r0, 1 - FIRST_CASES / options.agents)
    print(f"peak: {counts.infectious.max():,} infectious on day {counts.infectious.idxmax()}")
    print(f"ever infected: {counts.recovered.iloc[-1]:,} by day {counts.index[-1]}")
    print(f"final-size equation: {expected:,.0f}")

    figure = plot(counts, options.r0, expected)
    if options.plot is None:
        plt.show()
        return
    try:
        figure.savefig(options.plot)
    except (OSError, ValueError) as error:
        parser.error(f"cannot save the plot: {error}")


if __name__ == "__main__":
    main()
