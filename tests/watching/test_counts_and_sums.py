"""`Index.count` and `Index.sum` equal a recount."""

import enum
import gc
import math
import random
import struct
import sys
import weakref
from fractions import Fraction

import numpy as np
import pytest

from ecsreact import (
    ClosedError,
    Component,
    Disabled,
    EcsError,
    Entity,
    IVec2,
    OnChanged,
    Tag,
    Vec2,
    World,
    arrays,
    col,
    f32,
    i8,
    u64,
)

LARGEST = sys.float_info.max


class Stage(enum.IntEnum):
    WELL = 0
    ILL = 1


class Item(Component):
    owner: int = 0
    weight: float = 0.0


class Price(Component):
    coins: int = 0


class Assorted(Component):
    single: f32 = 0.0
    tiny: i8 = 0
    huge: u64 = 0
    is_rare: bool = False
    pos: Vec2 = Vec2(0, 0)
    cell: IVec2 = IVec2(0, 0)
    stage: Stage = Stage.WELL
    friend: Entity | None = None
    name: str = ""
    maybe: int | None = None


class Worn(Tag): ...


@pytest.fixture
def load(world):
    return world.index(col(Item).owner, sum=col(Item).weight)


def add_items(world, weights, owner=0):
    return world.spawn_batch(len(weights), arrays(Item, owner=owner, weight=np.array(weights)))


def test_a_count_follows_entities_that_come_change_and_go(world):
    stages = world.index(col(Item).owner, col(Assorted).stage)
    ids = world.spawn_batch(5, Item(3), Assorted())
    assert (stages.count((3, Stage.WELL)), stages.count((3, Stage.ILL))) == (5, 0)
    world.get(ids[0], Assorted).stage = Stage.ILL
    world.despawn(ids[1])
    world.add(ids[2], Disabled)
    world.remove(ids[3], Item)
    assert (stages.count((3, Stage.WELL)), stages.count((3, Stage.ILL))) == (1, 1)
    assert stages.count((3.0, np.int64(1))) == 1
    assert stages.count("no such key") == 0


@pytest.mark.parametrize("keys", [1, 7, 5000])
def test_counts_of_large_batches_equal_a_recount(world, keys):
    draw = np.random.default_rng(keys).integers
    owners, tinies = draw(keys, size=20_000), draw(-2, 2, size=20_000)
    ids = world.spawn_batch(20_000, arrays(Item, owner=owners), arrays(Assorted, tiny=tinies))
    index = world.index(col(Item).owner, col(Assorted).tiny)
    for _ in range(3):
        counts = [index.count((owner, tiny)) for owner in range(keys) for tiny in range(-2, 2)]
        assert counts == np.bincount(4 * owners + tinies + 2, minlength=4 * keys).tolist()
        owners[::2] = draw(keys, size=10_000)
        world.set_batch(ids, arrays(Item, owner=owners))


def test_ids_are_ascending_when_first_asked_for_after_only_counting(world):
    index = world.index(col(Item).owner)
    first = world.spawn_batch(300, Item(1)).tolist()
    assert index.count(1) == 300
    world.despawn_batch(first[:100:2])
    later = world.spawn_batch(80, Item(1)).tolist()
    assert index.count(1) == 330
    assert index[1] == sorted({*first, *later} - {*first[:100:2]})
    world.set(first[1], Item(2))
    assert (index.count(1), len(index[1]), index.one(2)) == (329, 329, first[1])


def test_keys_that_came_and_went_while_only_the_length_was_read_are_looked_up_rightly(world):
    index, rng = world.index(col(Item).owner, sum=col(Item).weight), random.Random(0)
    owners = dict.fromkeys(world.spawn_batch(6, Item(0, 1.0)).tolist(), 0)
    for _ in range(500):
        entity = rng.choice(list(owners))
        owners[entity] = world.get(entity, Item).owner = rng.randrange(-5, 5)
        assert len(index) == len(set(owners.values()))
        if rng.random() < 0.15:
            for key in range(-5, 5):
                assert index.count(key) == index.sum(key) == [*owners.values()].count(key)
                assert (key in index) == (key in owners.values())


def test_members_of_an_enum_that_calls_them_equal_share_a_key(world):
    class Side(enum.IntEnum):
        LEFT = -1
        RIGHT = 1

        def __eq__(self, other):
            return abs(self) == abs(other)

        def __hash__(self):
            return abs(self)

    class Wing(Component):
        side: Side

    world.spawn_batch(2, arrays(Wing, side=np.array([-1, 1])))
    index = world.index(col(Wing).side)
    assert (len(index), index.count(Side.LEFT)) == (1, 2)


def test_a_key_function_is_called_for_each_entity_even_with_equal_values(world):
    seen = []
    index = world.index(Price, key=lambda price: seen.append(price.coins))
    world.spawn_batch(50, Price(4))
    assert index.count(None) == len(seen) == 50


def test_a_key_with_no_members_has_a_zero_of_the_fields_type(world, load):
    coins = world.index(col(Item).owner, sum=col(Price).coins)
    assert repr((load.sum(9), coins.sum(9), load.count(9))) == "(0.0, 0, 0)"


def test_a_sum_follows_a_write_that_leaves_the_key_alone(world, load):
    first, _ = add_items(world, [1.5, 2.0])
    assert load.sum(0) == 3.5
    world.get(first, Item).weight = 4.0
    assert load.sum(0) == 6.0
    world.set(first, Item(1, 0.25))
    assert (load.sum(0), load.sum(1)) == (2.0, 0.25)


def test_a_summed_field_of_another_type_narrows_the_index_and_is_followed(world):
    index = world.index(col(Item).owner, sum=col(Price).coins, query=world.query().having(Worn))
    priced, free = world.spawn(Item(), Price(5), Worn), world.spawn(Item(), Worn)
    world.spawn(Item(), Price(100))
    assert (index[0], index.sum(0)) == ([priced], 5)
    world.get(priced, Price).coins = 6
    world.add(free, Price(1))
    assert (index.count(0), index.sum(0)) == (2, 7)
    world.remove(priced, Price)
    assert (index[0], index.sum(0)) == ([free], 1)


@pytest.mark.parametrize("coins", [2**63 - 1, -(2**63)])
def test_a_sum_of_integers_is_exact_beyond_64_bits(world, coins):
    index = world.index(col(Item).owner, sum=col(Price).coins)
    ids = world.spawn_batch(1000, Item(), Price(coins))
    world.spawn(Item(), Price(1))
    assert index.sum(0) == 1000 * coins + 1
    world.despawn_batch(ids)
    assert index.sum(0) == 1


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (col(Assorted).single, 3 * float(np.float32(0.1))),
        (col(Assorted).tiny, -384),
        (col(Assorted).huge, 3 * (2**64 - 1)),
        (col(Assorted).is_rare, 3),
        (col(Assorted).pos.y, 7.5),
        (col(Assorted).cell.x, -12),
    ],
    ids=["f32", "i8", "u64", "bool", "float axis", "integer axis"],
)
def test_every_kind_of_number_can_be_summed(world, column, expected):
    index = world.index(col(Assorted).name, sum=column)
    world.spawn_batch(3, Assorted(0.1, -128, 2**64 - 1, True, Vec2(1, 2.5), IVec2(-4, 9)))
    assert repr(index.sum("")) == repr(expected)


def any_finite_float(rng):
    while not math.isfinite(value := struct.unpack("d", rng.randbytes(8))[0]):
        pass
    return value


def nearest_float(terms):
    exact = sum(map(Fraction, terms))
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


DRAWS = {
    "everyday": lambda rng: rng.uniform(-100, 100),
    "any bits": any_finite_float,
    "spread": lambda rng: rng.gauss(0, 1) * 2.0 ** rng.randint(-90, 90),
    "ties": lambda rng: rng.choice([-1, 1]) * 2.0 ** rng.choice([0, 1, 53, 54, -53, 106, -200]),
    "subnormal": lambda rng: rng.randint(-(2**53), 2**53) * 5e-324 * rng.choice([1, 2**-40, 2**20]),
    "huge": lambda rng: rng.choice([-1, 1]) * rng.choice([LARGEST, 2.0**970, 2.0**969, 5e-324]),
}


@pytest.mark.parametrize("kind", DRAWS)
def test_a_sum_of_floats_is_the_exact_sum_rounded_once(world, load, kind):
    rng = random.Random(kind)
    weights = {}
    for _ in range(1500):
        if len(weights) > rng.randrange(12):
            leaving = rng.choice(list(weights))
            world.despawn(leaving)
            del weights[leaving]
        else:
            weight = DRAWS[kind](rng)
            weights[world.spawn(Item(0, weight))] = weight
        assert load.sum(0) == nearest_float(weights.values())
        if kind not in ("any bits", "huge"):  # There `fsum` may overflow on its way.
            assert load.sum(0) == math.fsum(weights.values())


def test_a_large_value_that_leaves_takes_no_digits_along(world, load):
    large, *_ = add_items(world, [1e300, 0.1, 0.2, 1e-300])
    assert load.sum(0) == 1e300
    world.despawn(large)
    assert load.sum(0) == math.fsum([0.1, 0.2, 1e-300])


@pytest.mark.parametrize(
    ("passing", "meanwhile"),
    [
        ([math.nan], "nan"),
        ([math.inf, math.inf], "inf"),
        ([-math.inf], "-inf"),
        ([math.inf, -math.inf], "nan"),
        ([math.inf, math.nan], "nan"),
        ([LARGEST, LARGEST], "inf"),
        ([-LARGEST, -LARGEST], "-inf"),
        ([LARGEST, LARGEST, -math.inf], "-inf"),
    ],
    ids=str,
)
def test_nan_infinity_and_overflow_last_only_while_their_cause_does(
    world, load, passing, meanwhile
):
    add_items(world, [0.1] * 10)
    ids = add_items(world, passing)
    assert repr(load.sum(0)) == meanwhile
    world.set_batch(ids, arrays(Item, owner=1, weight=np.array(passing)))
    assert (load.sum(0), repr(load.sum(1))) == (1.0, meanwhile)
    world.despawn_batch(ids)
    assert load.sum(1) == 0.0
    add_items(world, [2.0], owner=2)
    assert load.sum(2) == 2.0


def test_one_key_with_a_million_members_is_right_after_each_change(world):
    weights = np.random.default_rng(0).normal(size=1_000_000)
    ids = add_items(world, weights)
    keyed = []
    index = world.index(col(Item).owner, sum=col(Item).weight)
    assert index.sum(0) == math.fsum(weights)
    assert len(index[0]) == len(ids)
    for moved, entity in enumerate(ids[:2000].tolist(), 1):
        world.get(entity, Item).owner = 1
        keyed.append(entity)
        assert (index.count(0), index.count(1)) == (len(ids) - moved, moved)
    assert (index.sum(0), index.sum(1)) == (math.fsum(weights[2000:]), math.fsum(weights[:2000]))
    assert index[1] == keyed


def test_sums_follow_a_restore(world, load):
    ids = add_items(world, [0.1, 0.2, 0.3])
    checkpoint = world.checkpoint()
    world.despawn(ids[0])
    world.spawn(Item(0, math.nan))
    assert math.isnan(load.sum(0))
    world.restore(checkpoint)
    assert (load.count(0), load.sum(0), load[0]) == (3, 0.6, ids.tolist())


def test_a_sum_is_current_inside_a_callback(world, load):
    item, heard = world.spawn(Item(0, 1.0)), []
    with world.observe(OnChanged, Item, lambda event: heard.append((load.sum(0), load[0]))):
        world.set(item, Item(0, 2.5))
    assert heard == [(2.5, [item])]


def test_sums_are_right_again_once_a_failing_key_is_mended(world):
    index = world.index(Item, key=lambda item: 6 // item.owner, sum=col(Item).weight)
    first, second = add_items(world, [1.0, 2.0], owner=3)
    assert index.sum(2) == 3.0
    world.set(first, Item(0, 10.0))
    world.set(second, Item(3, 20.0))
    with pytest.raises(ZeroDivisionError):
        index.sum(2)
    world.get(first, Item).owner = 6
    assert (index.sum(1), index.sum(2), index[1]) == (10.0, 20.0, [first])


@pytest.mark.parametrize(
    ("summed", "message"),
    [
        (col(Assorted).pos, r"sum one axis, as in sum=col\(Assorted\).pos.x"),
        (col(Assorted).stage, "Assorted.stage is no number field"),
        (col(Assorted).friend, "Assorted.friend is no number field"),
        (col(Assorted).name, "Assorted.name is no number field"),
        (col(Assorted).maybe, "Assorted.maybe is no number field"),
        ("weight", "sum= takes one field"),
        (Item, "sum= takes one field"),
        ([col(Item).weight], "sum= takes one field"),
    ],
    ids=["vector", "enum", "entity", "text", "optional", "name", "class", "list"],
)
def test_only_a_number_field_can_be_summed(world, summed, message):
    with pytest.raises(TypeError, match=message) as raised:
        world.index(col(Item).owner, sum=summed)
    assert isinstance(raised.value, EcsError)


def test_an_index_without_a_summed_field_says_how_to_get_one(world):
    with pytest.raises(EcsError, match=r"sums no field.*sum=col"):
        world.index(col(Item).owner).sum(0)


def test_a_closed_index_gives_no_totals(load):
    load.close()
    for call in (lambda: load.count(0), lambda: load.sum(0), load.to_dict, load.to_arrow):
        with pytest.raises(ClosedError):
            call()


def test_a_world_that_holds_its_summing_index_is_collected():
    class Game(World):
        def __init__(self):
            super().__init__()
            self.load = self.index(col(Item).owner, sum=col(Item).weight)

    game = Game()
    game.spawn(Item(0, 1.0))
    assert game.load.to_dict()["sum"].tolist() == [1.0]
    gone = weakref.ref(game)
    del game
    gc.collect()
    assert gone() is None
