"""Vectors in a dump, in the inspector's filters and histories, and in a world's own texts."""

import json
import math
from dataclasses import dataclass

import pytest

from ecsreact import CodecRegistry, Component, EcsError, IVec3, Journal, Vec2, World
from ecsreact._inspector import dump, filters, history, texts
from ecsreact._inspector.source import Source


class Body(Component):
    pos: Vec2
    chunk: IVec3 = IVec3(1, 2, 3)
    goal: Vec2 | None = None


@dataclass
class Marker:
    at: Vec2


@pytest.fixture
def source(tmp_path):
    world = World()
    with Journal(world, tmp_path / "run.db", CodecRegistry(Body, Marker)):
        world.tick()
        first = world.spawn(Body(Vec2(1, 2), goal=Vec2(5, 6)))
        world.spawn(Body(Vec2(3, math.inf)), Marker(Vec2(7, 8)))
        world.tick()
        world.get(first, Body).pos += (0, 1)
        world.tick()
    return Source(tmp_path / "run.db")


def test_a_dump_has_a_vector_as_an_array(source):
    records = [json.loads(line) for line in dump.lines(source, None)]
    (described,) = (record for record in records if record.get("name") == "Body")
    assert described["fields"] == {"pos": "Vec2", "chunk": "IVec3", "goal": "object"}
    assert [record["components"] for record in records[-2:]] == [
        {"Body": {"pos": [1, 3], "chunk": [1, 2, 3], "goal": [5, 6]}},
        {
            "Body": {"pos": [3, "Infinity"], "chunk": [1, 2, 3], "goal": None},
            "Marker": {"object": {"at": [7, 8]}},
        },
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Body.pos.x>2", [2]),
        ("Body.pos.y=3 Body.chunk.z=3", [1]),
        ("!Body.pos.y=inf", [1]),
        ("Body.goal.y=6", [1]),
        ("Body.goal.z!=6", []),
        ("Marker.at.x>=7", [2]),
    ],
)
def test_a_filter_compares_an_axis(source, text, expected):
    state = source.state(2)
    assert state.ids[filters.matching(state, text)].tolist() == expected


@pytest.mark.parametrize("text", ["Body.pos>2", "Body.pos.z>2"])
def test_a_filter_that_names_no_axis_is_told_them(source, text):
    with pytest.raises(EcsError, match=r"it has pos\.x, pos\.y, chunk\.x"):
        filters.matching(source.state(2), text)


def test_an_entity_is_shown_by_axis(source):
    state = source.state(2)
    ((_, fields),) = texts.contents(state, state.place_of(1))
    assert texts.assignments(fields) == (
        "pos.x=1.0, pos.y=3.0, chunk.x=1, chunk.y=2, chunk.z=3, goal=Vec2(5.0, 6.0)"
    )


def test_a_history_names_the_axis_that_changed(source):
    latest = history.history_of(source, 1, 2, 1, lambda: True).entries[0]
    assert (latest.subject, latest.action, latest.detail) == ("Body", "changed", "pos.y: 2.0 → 3.0")


def test_a_world_shows_whole_vectors(world):
    entity = world.spawn(Body(Vec2(1, 2)))
    world.tick()
    subscription = world.subscribe(Body)
    world.get(entity, Body).pos = 3, 4
    world.tick()
    assert "Body(pos=Vec2(3.0, 4.0), chunk=IVec3(1, 2, 3), goal=None)" in world.describe(entity)
    assert "pos=Vec2(3.0, 4.0)" in world.query(Body)._repr_html_()
    assert "pos=Vec2(1.0, 2.0)" in subscription.drain()._repr_html_()
