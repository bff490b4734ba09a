"""A random generator is saved with no `encode=`, and goes on as the original does."""

import copy
import random
from dataclasses import dataclass

import msgspec
import numpy as np
import pytest

from ecsreact import CodecRegistry, Component, EcsError, FormatError, Journal, World
from ecsreact._persistence.formats import value_forms
from mutations import edited
from round_trips import reloaded, saved

Generator = np.random.Generator
BITS = "MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"


class Gambler(Component):
    dice: random.Random | None
    streams: dict[str, Generator]


@dataclass
class Weather:
    rng: Generator


CODECS = CodecRegistry(Gambler, Weather, random.Random, Generator)


def used_random():
    rng = random.Random(7)
    rng.gauss()  # It draws two values, and keeps one.
    return rng


def used_generator(name="PCG64", seed=7):
    rng = Generator(getattr(np.random, name)(seed))
    rng.spawn(2)
    rng.integers(10, dtype=np.uint32)  # It draws 64 bits, and keeps half.
    return rng


def future(rng):
    if isinstance(rng, random.Random):
        return [rng.gauss(), rng.gauss(), *(rng.random() for _ in range(700))]
    draws = rng.integers(2**32, size=701, dtype=np.uint32).tolist()
    return type(rng.bit_generator), draws, [child.random() for child in rng.spawn(2)]


@pytest.mark.parametrize("name", ["Random", *BITS])
def test_a_generator_goes_on_as_a_resource_and_as_a_component(world, name):
    rng = used_random() if name == "Random" else used_generator(name)
    world.resources[type(rng)] = rng
    entity = world.spawn(copy.deepcopy(rng))
    loaded = reloaded(world, CODECS)
    expected = future(rng)
    assert future(loaded.resources[type(rng)]) == expected
    assert future(loaded.get(entity, type(rng))) == expected


def test_a_generator_goes_on_inside_fields(world):
    entity = world.spawn(Gambler(used_random(), {name: used_generator(name) for name in BITS}))
    idle = world.spawn(Gambler(None, {}))
    world.resources[Weather] = Weather(used_generator())

    def futures(world):
        gambler = world.get(entity, Gambler)
        held = gambler.dice, *gambler.streams.values(), world.resources[Weather].rng
        return list(map(future, held)), world.get(idle, Gambler).dice

    assert futures(reloaded(world, CODECS)) == futures(world)


@pytest.mark.parametrize(
    "seed",
    [
        None,
        2**200,
        [1, 2**70],
        (1, 2),
        range(3),
        np.arange(3),
        np.int64(5),
        np.random.SeedSequence(1, pool_size=8).spawn(3)[2],
    ],
    ids=lambda seed: type(seed).__name__,
)
def test_spawn_goes_on_from_any_seed(world, seed):
    world.resources[Generator] = rng = used_generator(seed=seed)
    assert future(reloaded(world, CODECS).resources[Generator]) == future(rng)


def test_a_generator_that_has_no_seed_sequence_gains_none(world):
    world.resources[Generator] = rng = Generator(np.random.Philox(key=5))
    loaded = reloaded(world, CODECS).resources[Generator]
    assert (loaded.random(), loaded.bit_generator.seed_seq) == (rng.random(), None)


def test_a_journal_has_the_generator_of_each_tick(world, tmp_path):
    world.resources[random.Random] = rng = random.Random(1)
    drawn = []
    with Journal(world, tmp_path / "run.db", CODECS):
        for _ in range(3):
            world.tick()
            drawn.append(rng.random())
    past = [Journal.load(tmp_path / "run.db", CODECS, tick=tick) for tick in range(3)]
    assert [each.resources[random.Random].random() for each in past] == drawn


def test_an_encode_of_the_programs_own_wins(world):
    codecs = CodecRegistry()
    codecs.register(random.Random, encode=lambda rng: 3, decode=random.Random)
    world.resources[random.Random] = used_random()
    assert future(reloaded(world, codecs).resources[random.Random]) == future(random.Random(3))


class PCG64(np.random.PCG64): ...


@pytest.mark.parametrize(
    "value",
    [
        Generator(PCG64(1)),
        np.random.default_rng(np.random.SeedSequence(1, pool_size=1025)),
        Gambler(random.SystemRandom(), {}),
    ],
    ids=["a subclass of a bit generator", "a huge pool", "a subclass of Random"],
)
def test_a_generator_that_would_not_load_as_it_is_is_refused(world, value):
    world.spawn(value)
    with pytest.raises(EcsError, match="encode="):
        saved(world, CODECS)


@pytest.mark.parametrize(
    ("name", "path", "wrong"),
    [
        ("PCG64", "state.bit_generator", "seed"),
        ("PCG64", "state.bit_generator", "MT19937"),
        ("PCG64", "seed.pool_size", 2**30),
        ("PCG64", "seed.entropy", None),
        ("MT19937", "state.state.pos", 10**8),
        ("MT19937", "state.state.pos", -1),
        ("MT19937", "state.state.key", [1]),
        ("Philox", "state.buffer_pos", -(10**8)),
        ("Random", "pos", 625),
        ("Random", "gauss", "1"),
    ],
)
def test_a_damaged_state_is_refused(world, tmp_path, name, path, wrong):
    rng = used_random() if name == "Random" else used_generator(name)
    world.resources[type(rng)] = rng

    def damage(tree):
        columns = tree["resources"][0]["columns"]
        (data,) = msgspec.msgpack.decode(columns[0])
        *outer, last = path.split(".")
        holder = data
        for key in outer:
            holder = holder[key]
        holder[last] = wrong
        columns[0] = bytes(value_forms.encode([data]))

    (tmp_path / "world.ecs").write_bytes(edited(saved(world, CODECS).getvalue(), damage))
    with pytest.raises(FormatError, match=type(rng).__name__):
        World.load(tmp_path / "world.ecs", CODECS)
