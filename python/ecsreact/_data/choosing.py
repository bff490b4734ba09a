"""The arguments of `Query.among` and `Query.shuffled`."""

import random

import numpy as np

from .._core import Collected, Query, Rows
from .._errors import EcsTypeError, shown


def chosen_ids(ids: object) -> object:
    """What `among` was given, as something that the core reads as ids or refuses."""
    if isinstance(ids, Collected):
        return np.concatenate([ids.entered, ids.changed])
    refuse_query(ids, "among()")
    return ids


def refuse_query(ids: object, taker: str) -> None:
    if isinstance(ids, Query | Rows):
        raise EcsTypeError(f"{taker} takes ids, not {shown(ids)}; give it that one's entities()")


def check_generator(rng: object) -> None:
    if not isinstance(rng, (random.Random, np.random.Generator)):
        raise EcsTypeError(
            f"shuffled() takes a NumPy Generator or a random.Random, not {shown(rng)}; "
            "make one with numpy.random.default_rng(seed)"
        )
