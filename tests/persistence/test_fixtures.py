"""Files of each format version open for ever. What they hold is spelled out here."""

import math
import pickle
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import camp
import valued_edges
from components import (
    OTHER_NATIVES,
    Cell,
    Fieldless,
    Inventory,
    Label,
    Mood,
    Natives,
    Position,
    Sprite,
)
from ecsreact import CodecRegistry, Journal, Replica, Vec2, World
from generated_values import picture
from specimens import (
    CODECS,
    FLEET_CODECS,
    Cargo,
    Craft,
    Fleet,
    Share,
    Tagged,
    Wind,
    content,
    rows,
    tagged,
)
from valued_edges import Capital, Road, Treaty, edges_of

FIXTURES = Path(__file__).parents[1] / "fixtures"
SHIP, GAUGE, ROCK, DUST, CREW, PREFAB, BLANK = range(1, 8)
REUSED = 1 << 32
PROBE = DUST + REUSED
TICKS = range(3)


def row(*parts, **edges):
    """A row as `rows` gives it. A tag is given by its name."""
    tags = dict.fromkeys(part for part in parts if isinstance(part, str))
    values = {type(part).__name__: repr(part) for part in parts if not isinstance(part, str)}
    return tags | values | {name.replace("_", " "): ids for name, ids in edges.items() if ids}


def entities_at(tick, local=lambda entity: entity):
    def ids(*by_tick):
        return [local(entity) for entity in by_tick[tick]]

    ship = [local(SHIP)]
    grid = np.array([[0, 1, 2], [3, 4, 5]], np.int16)
    pointers = {name: local(OTHER_NATIVES[name]) for name in ("target", "owner")}
    entities = {
        SHIP: row(
            Position(-0.0 if tick else 1.5, -2),
            Label('a "quote", a \0 and a \U0001f680'),
            Cargo(Mood.ANGRY, b"\0\xff", {"ore": (3, 1.5)}, grid, [None, {"deep": [1, 2.5, True]}]),
            Share(Fraction(2, 3)),
            ChildOf_from=[local(CREW)],
            Targeting_to=ids([ROCK, DUST, GAUGE], [ROCK, GAUGE], [GAUGE, ROCK]),
            GroupOf_from=ids([GAUGE], [], []),
            Needs_from=ids([], [], [PROBE]),
        ),
        GAUGE: row(
            Natives(**OTHER_NATIVES | pointers),
            Fieldless(),
            *([Cell(3, 4)] if tick < 2 else []),
            Targeting_from=ship,
            GroupOf_to=ids([SHIP], [CREW], [CREW]),
            BoundTo_from=ids([], [], [PROBE]),
        ),
        ROCK: row(
            Position(math.inf, math.nan),
            Sprite("rock.png"),
            "Disabled" if tick else "Frozen",
            Targeting_from=ship,
        ),
        CREW: row(
            Inventory(local(SHIP), ["key", "map"]),
            Natives(target=local(DUST)),
            ChildOf_to=ship,
            GroupOf_from=ids([], [GAUGE], [GAUGE]),
        ),
        PREFAB: row("Abstract", Label("prefab")),
        BLANK: row(),
    }
    if tick == 0:
        entities[DUST] = row(Position(7, 8), Targeting_from=ship)
    if tick == 2:
        entities[PROBE] = row(Position(9, 10), "Frozen", Needs_to=ship, BoundTo_to=[local(GAUGE)])
    return {local(entity): own for entity, own in entities.items()}


def content_at(tick):
    order = [
        [ROCK, DUST, PREFAB, BLANK, CREW, SHIP, GAUGE],
        [PREFAB, BLANK, CREW, SHIP, GAUGE, ROCK],
        [PREFAB, BLANK, CREW, SHIP, ROCK, PROBE, GAUGE],
    ][tick]
    return {
        "tick": tick + 1,
        "clock": (tick + 1, [0.25, 0.5, 1.0][tick]),
        "rows": [(entity, entities_at(tick)[entity]) for entity in order],
        "positions": [[ROCK, DUST, SHIP], [SHIP], [SHIP, PROBE]][tick],
        "resources": {Wind: repr(Wind([3.0, 3.0, 4.5][tick]))},
        "next ids": [[*range(8, 16)], [PROBE, *range(8, 15)], [8 + REUSED, *range(9, 16)]][tick],
    }


@pytest.fixture(params=["v1", "v2"])
def folder(request):
    return FIXTURES / request.param


def test_the_saved_world_opens(folder):
    assert content(World.load(folder / "world.ecs", CODECS)) == content_at(2)


def test_the_pickled_world_opens(folder):
    assert content(pickle.loads((folder / "world.pickle").read_bytes())) == content_at(2)


@pytest.fixture
def journal(folder, tmp_path):
    """A copy, because resuming writes to it."""
    return shutil.copy(folder / "journal.db", tmp_path)


@pytest.mark.parametrize("tick", TICKS)
def test_the_journal_opens_at_each_tick(journal, tick):
    assert content(Journal.load(journal, CODECS, tick=tick)) == content_at(tick)


def test_the_journal_resumes(journal):
    world = Journal.load(journal, CODECS)
    with Journal(world, journal, CODECS):
        world.tick()
    assert content(Journal.load(journal, CODECS)) == content_at(2) | {"tick": 4}


def test_the_deltas_apply_in_turn(world, folder):
    replica, local = Replica(world, CODECS), {}
    for tick in TICKS:
        replica.apply((folder / f"{tick}.delta").read_bytes())
        local |= {replica.source(entity): entity for entity in world}
        stand_in = world.get(local[GAUGE], Natives).target
        assert stand_in not in world
        expected = entities_at(tick, (local | {OTHER_NATIVES["target"]: stand_in}).get)
        # Version 1 does not send an edge that is unlinked and linked again, so it keeps its place.
        if tick == 2 and folder.name == "v1":
            expected[local[SHIP]]["Targeting to"].reverse()
        assert (replica.tick, dict(rows(world))) == (tick, expected)


def test_a_replica_reconnects_to_a_stream_of_version_1(world):
    replica = Replica(world, CODECS)
    for tick in TICKS:
        replica.apply((FIXTURES / "v2" / f"{tick}.delta").read_bytes())
    ship = replica.local(SHIP)
    replica.reconnect()
    replica.apply((FIXTURES / "v1" / "0.delta").read_bytes())
    local = {replica.source(entity): entity for entity in world}
    local[OTHER_NATIVES["target"]] = world.get(local[GAUGE], Natives).target
    assert (local[SHIP], dict(rows(world))) == (ship, entities_at(0, local.get))


def test_each_extension_type_of_version_2_opens():
    ((_, loaded),) = World.load(FIXTURES / "v2" / "tags.ecs", CodecRegistry(Tagged)).query(Tagged)
    assert picture(loaded.values) == picture(tagged().values)


def world_from(name, codecs, tmp_path):
    """The world in a fixture of version 2, and a function that gives the ids as they were saved."""
    path = FIXTURES / "v2" / name
    if path.suffix == ".ecs":
        return World.load(path, codecs), int
    if path.suffix == ".pickle":
        return pickle.loads(path.read_bytes()), int
    if path.suffix == ".db":
        return Journal.load(shutil.copy(path, tmp_path), codecs), int
    world = World()
    world.spawn_batch(5)
    replica = Replica(world, codecs)
    replica.apply(path.with_name(name.replace("1", "0")).read_bytes())
    replica.apply(path.read_bytes())
    return world, replica.source


@pytest.mark.parametrize("name", ["fleet.ecs", "fleet.pickle", "fleet.db", "fleet1.delta"])
def test_vectors_and_deep_types_of_version_2_open(name, tmp_path):
    world, saved_id = world_from(name, FLEET_CODECS, tmp_path)
    local = {saved_id(entity): entity for entity in world if world.types_of(entity)}
    craft, fleet = local[1], local[2]
    assert repr(world.get(craft, Craft)) == (
        "Craft(pos=Vec2(2.5, 2.0), heading=Vec3(0.0, 0.0, 1.0), cell=IVec2(3, -4), "
        "chunk=IVec3(5, 6, 7), route=[Vec2(0.5, 1.0), IVec3(1, 2, 3)])"
    )
    assert world.get(fleet, Fleet) == Fleet([craft], {craft: 1})


@pytest.mark.parametrize("name", ["roads.ecs", "roads.pickle", "roads.db", "roads1.delta"])
def test_valued_and_symmetric_edges_of_version_2_open(name, tmp_path):
    assert edges_of(*world_from(name, valued_edges.CODECS, tmp_path)) == {
        (1, "Road"): ([(2, Road(3.5, 4, Vec2(1, 2))), (3, Road(1, None, Vec2(0, 0)))], []),
        (2, "Road"): ([], [1]),
        (3, "Road"): ([], [1]),
        (1, "Treaty"): ([(2, Treaty(0.25, ["peace"]))], [2]),
        (2, "Treaty"): ([(1, Treaty(0.25, ["peace"]))], [1]),
        (3, "Treaty"): ([(3, Treaty(1, []))], [3]),
        (4, "Capital"): ([(2, Capital(1871))], []),
        (2, "Capital"): ([], [4]),
        (3, "Borders"): ([(4, None)], [4]),
        (4, "Borders"): ([(3, None)], [3]),
    }


def draws(rng):
    return rng.integers(2**32, size=3, dtype=np.uint32).tolist(), rng.spawn(1)[0].random()


@pytest.mark.parametrize("name", ["camp.ecs", "camp.pickle", "camp.db", "camp1.delta"])
def test_encoded_values_inside_fields_of_version_2_open(name, tmp_path):
    ((_, cook),) = world_from(name, camp.CODECS, tmp_path)[0].query(camp.Cook)
    assert (cook.meals, cook.rations) == (2, {"rice": Fraction(1, 3), "tea": None})
    assert draws(cook.luck) == draws(camp.generator())


@pytest.mark.parametrize("name", ["camp.ecs", "camp.pickle", "camp.db"])
def test_the_order_of_types_of_version_2_is_followed(name, tmp_path):
    world, cook = world_from(name, camp.CODECS, tmp_path)[0], 1
    world.add(cook, camp.Hungry, camp.Asleep)
    assert world.types_of(cook) == (camp.Asleep, camp.Hungry, camp.Cook)


def test_the_generators_of_version_2_go_on():
    loaded = World.load(FIXTURES / "v2" / "dice.ecs", camp.CODECS).resources[camp.Dice]
    expected = camp.dice()
    assert loaded.plain.getstate() == expected.plain.getstate()
    assert list(map(draws, loaded.numpy)) == list(map(draws, expected.numpy))


def test_pickled_rows_of_version_2_open():
    chosen = pickle.loads((FIXTURES / "v2" / "rows.pickle").read_bytes())
    ((_, cook),) = chosen
    cook.meals = 1
    assert (len(chosen), "without(Asleep)" in repr(chosen)) == (0, True)


def test_an_empty_first_delta_of_version_2_empties_a_replica_that_reconnects(world):
    replica = Replica(world, camp.CODECS)
    replica.apply((FIXTURES / "v2" / "camp0.delta").read_bytes())
    assert len(world) == 1
    replica.reconnect()
    replica.apply((FIXTURES / "v2" / "empty.delta").read_bytes())
    assert len(world) == 0


def test_no_pickle_names_a_private_module():
    for path in FIXTURES.glob("*/*.pickle"):
        assert b"ecsreact._" not in path.read_bytes(), path


def test_a_class_that_has_gained_an_encode_still_loads_from_a_field(folder):
    codecs = CodecRegistry(*(codec.type for codec in CODECS if codec.type is not Share))
    codecs.register(Mood, encode=pytest.fail, decode=pytest.fail)
    world = World.load(folder / "world.ecs", codecs, skip="share")
    assert world.get(SHIP, Cargo).mood is Mood.ANGRY
