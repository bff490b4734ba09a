"""`ecsreact dump`, and what both commands say about a bad file."""

import base64
import datetime
import enum
import json
import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pytest

from ecsreact import ChildOf, CodecRegistry, Component, Entity, Journal, Tag, World, arrays

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1"
COMMAND = [sys.executable, "-W", "error", "-m", "ecsreact"]


class Mood(enum.IntEnum):
    CALM = 0
    ANGRY = 1


class Body(Component):
    mass: float = 1.0
    mood: Mood = Mood.CALM
    foe: Entity | None = None


class Holder(Component):
    value: object


@dataclass(frozen=True)
class Cell:
    x: int


class Grid(Component):
    cells: dict[Cell, int]


class Frozen(Tag): ...


CODECS = CodecRegistry(Body, Holder, Grid, Cell, Frozen)


def run(*arguments, command=COMMAND):
    return subprocess.run(
        [*command, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


def dump(*arguments):
    result = run("dump", *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    lines = result.stdout.splitlines()
    assert all(line.isascii() and line.isprintable() for line in lines)
    return [json.loads(line, parse_constant=pytest.fail) for line in lines]


def entities(records):
    return {record["id"]: record for record in records if record["kind"] == "entity"}


def complaint(*arguments, **options):
    result = run(*arguments, **options)
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("ecsreact: ")
    return line


@pytest.fixture
def saved(tmp_path):
    def save(world):
        world.save(tmp_path / "world.ecs", CODECS)
        return tmp_path / "world.ecs"

    return save


def test_a_dump_lists_the_world_then_types_resources_and_entities(saved):
    world = World()
    parent = world.spawn()
    child = world.spawn(Body(2.5, Mood.ANGRY, parent), Cell(4), Frozen)
    world.relate(child, ChildOf, parent)
    world.resources[Body] = Body()
    world.tick()
    head, *records = dump(saved(world))
    assert head == {"kind": "world", "current_tick": 1, "entities": 2, "journal": None}
    assert list(dict.fromkeys(own["kind"] for own in records)) == ["type", "resource", "entity"]
    fields = {"mass": "float64", "mood": "enum", "foe": "entity?"}
    described = {"name": "Body", "role": "component", "version": 1, "fields": fields, "entities": 1}
    assert {"kind": "type", **described} in records
    value = {"mass": 1.0, "mood": "CALM", "foe": None}
    assert {"kind": "resource", "type": "Body", "value": value} in records
    assert entities(records)[parent]["components"] == {}
    assert entities(records)[child] == {
        "kind": "entity",
        "id": child,
        "components": {
            "Body": {"mass": 2.5, "mood": "ANGRY", "foe": parent},
            "Cell": {"object": {"x": 4}},
        },
        "tags": ["Frozen"],
        "relations": {"ecsreact.ChildOf": [parent]},
    }


def test_values_that_json_lacks_have_their_documented_forms(saved):
    forms = [
        ([math.nan, math.inf, -math.inf], ["NaN", "Infinity", "-Infinity"]),
        (b"\x00\xff", {"$bytes": "AP8="}),
        ({1: "a"}, {"$map": [[1, "a"]]}),
        ({"$bytes": 1}, {"$map": [["$bytes", 1]]}),
        ("\x1b[2J\x7f\x9b\né", "\x1b[2J\x7f\x9b\né"),
        (datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC), "2020-01-02T00:00:00+00:00"),
        (np.array([[1, np.nan]]), {"$array": [1, "NaN"], "dtype": "<f8", "shape": [1, 2]}),
        (np.array(1 + 2j), {"$array": [[1, 2]], "dtype": "<c16", "shape": []}),
        (np.array([3], "m8[s]"), {"$array": [3], "dtype": "<m8[s]", "shape": [1]}),
        (np.zeros((10**9, 0)), {"$array": [], "dtype": "<f8", "shape": [10**9, 0]}),
    ]
    world = World()
    ids = [world.spawn(Holder(value), Body(-math.inf)) for value, _ in forms]
    found = entities(dump(saved(world)))
    assert [found[own]["components"]["Holder"]["value"] for own in ids] == [to for _, to in forms]
    assert found[ids[0]]["components"]["Body"]["mass"] == "-Infinity"


def test_an_object_that_needs_its_classes_is_given_encoded(saved):
    world = World()
    keyed, empty = world.spawn(Grid({Cell(1): 2})), world.spawn(Grid({}))
    found = entities(dump(saved(world)))
    data = base64.b64decode(found[keyed]["components"]["Grid"]["cells"]["$msgpack"])
    assert msgspec.msgpack.decode(data, type=dict[Cell, int]) == {Cell(1): 2}
    assert found[empty]["components"]["Grid"]["cells"] == {}


def test_each_entity_of_large_tables_has_its_own_value(saved):
    world = World()
    ids = world.spawn_batch(15_000, arrays(Body, mass=np.arange(15_000)))
    world.set_batch(ids[::3], Frozen)
    found = entities(dump(saved(world)))
    assert [found[own]["components"]["Body"]["mass"] for own in ids] == list(range(15_000))


def test_tick_chooses_a_journals_tick_and_defaults_to_the_last(tmp_path):
    world, path = World(), tmp_path / "run.db"
    entity = world.spawn(Body())
    with Journal(world, path, CODECS):
        for tick in range(4):
            world.get(entity, Body).mass = tick * 10
            world.tick()
        assert entities(dump(path))[entity]["components"]["Body"]["mass"] == 30
    early = dump(path, "--tick", 1)
    assert early[0]["journal"] == {"tick": 1, "first": 0, "last": 3}
    assert entities(early)[entity]["components"]["Body"]["mass"] == 10
    for tick in -1, 4, 10**30:
        assert "its first is 0 and its last 3" in complaint("dump", path, "--tick", tick)


def test_tick_is_refused_for_a_saved_world():
    assert "--tick is for a journal" in complaint("dump", FIXTURES / "world.ecs", "--tick", 0)


def test_a_closed_pipe_is_quiet(saved):
    world = World()
    world.spawn_batch(20_000, Body())
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "dump", saved(world)], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 0)


@pytest.mark.parametrize("command", ["dump", "inspect"])
@pytest.mark.parametrize(
    ("name", "spoil", "said"),
    [
        ("world.ecs", lambda data: data[:-5], "cut short"),
        ("world.ecs", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        ("world.ecs", lambda data: b"hello", "not a saved world"),
        ("0.delta", lambda data: data, "this is a delta"),
        ("journal.db", lambda data: data[:200], "damaged"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_it(command, name, spoil, said, tmp_path):
    path = tmp_path / name
    path.write_bytes(spoil((FIXTURES / name).read_bytes()))
    line = complaint(command, path)
    assert said in line
    assert name in line


@pytest.mark.parametrize("command", ["dump", "inspect"])
def test_a_missing_file_is_named_without_its_control_characters(command, tmp_path):
    assert r"a\x1b[2J\n: No such file" in complaint(command, tmp_path / "a\x1b[2J\n")


def test_inspect_without_a_terminal_points_to_dump():
    assert "ecsreact dump" in complaint("inspect", FIXTURES / "world.ecs")


def test_only_inspect_needs_the_extra():
    program = "import runpy, sys; sys.modules['textual'] = sys.modules['rich'] = None; "
    bare = [sys.executable, "-c", program + "runpy.run_module('ecsreact', run_name='__main__')"]
    assert "ecsreact[inspect]" in complaint("inspect", FIXTURES / "world.ecs", command=bare)
    assert run("dump", FIXTURES / "world.ecs", command=bare).returncode == 0
