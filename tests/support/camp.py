"""Encoded classes inside fields, generators and an order of types, for the fixtures.

The pickle in fixtures/ names this module's classes, so they keep their names.
"""

import random
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ecsreact import ChildOf, CodecRegistry, Component, Tag, col


class Cook(Component):
    meals: int
    rations: dict[str, Fraction | None]
    luck: np.random.Generator


class Hungry(Tag): ...


class Asleep(Tag): ...


@dataclass
class Dice:
    plain: random.Random
    numpy: list[np.random.Generator]


CODECS = CodecRegistry(Cook, Hungry, Asleep, Dice, random.Random, np.random.Generator)
CODECS.register(
    Fraction,
    name="ratio",
    version=3,
    encode=Fraction.as_integer_ratio,
    decode=lambda ratio: Fraction(*ratio),
)


def generator(name="PCG64"):
    """One that has had a child, and holds half of its last draw."""
    rng = np.random.Generator(getattr(np.random, name)(2**70))
    rng.spawn(1)
    rng.integers(2**32, dtype=np.uint32)
    return rng


def dice():
    plain = random.Random(1)
    plain.gauss()
    return Dice(plain, list(map(generator, ["MT19937", "PCG64DXSM", "Philox", "SFC64"])))


def meet_types(world):
    """In the reverse of the codecs' order. No entity ever has the tags."""
    world.query().any_of(Asleep, Hungry, Cook)


def story(world):
    """It yields after each of two ticks."""
    cook = world.spawn(Cook(0, {"rice": None}, generator()))
    world.tick()
    yield
    world.set(cook, Cook(2, {"rice": Fraction(1, 3), "tea": None}, generator()))
    world.tick()
    yield


def chosen_rows(world):
    busy = world.query(Cook).without(Asleep).where((col(Cook).meals > 1) | (col(Cook).meals < 0))
    return busy.by_depth(ChildOf)
