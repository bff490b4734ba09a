"""Races in a small world, where the cost of a call decides."""

from collections.abc import Collection, Mapping
from functools import partial

from benches.race import Race
from benches.scene import SMALL
from benches.sides import SideFactory, repeated

_REPEATS = 50


def race_small(
    race: Race, ours: SideFactory, rivals: Mapping[str, SideFactory], asides: Collection[str] = ()
) -> None:
    """Race sides that have `SMALL` entities, and whose work needs no preparation."""
    rivals = {name: partial(repeated, rival, _REPEATS) for name, rival in rivals.items()}
    ours = partial(repeated, ours, _REPEATS)
    race(ours, rivals, per=SMALL * _REPEATS, turns=10, runs=10, asides=asides)
