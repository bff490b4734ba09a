"""Values on edges in a dump, in the inspector's panels and histories, and in a world's texts."""

import json

import pytest

from ecsreact import CodecRegistry, Journal, Relation, World
from ecsreact._inspector import dump, history
from ecsreact._inspector.source import Source
from ecsreact._inspector.ui import panels
from valued_edges import CODECS, Capital, story


@pytest.fixture
def source(tmp_path):
    world = World()
    with Journal(world, tmp_path / "run.db", CODECS):
        list(story(world))
    return Source(tmp_path / "run.db")


def test_a_dump_has_a_value_for_each_target(source):
    records = [json.loads(line) for line in dump.lines(source, None)]
    assert [each["name"] for each in records if each.get("symmetric")] == ["Treaty", "Borders"]
    (first,) = (each for each in records if each.get("id") == 1)
    assert first["relations"] == {"Road": [2, 3], "Treaty": [2]}
    assert first["edge_values"] == {
        "Road": [
            {"length": 3.5, "via": 4, "bend": [1, 2]},
            {"length": 1, "via": None, "bend": [0, 0]},
        ],
        "Treaty": [{"weight": 0.25, "terms": ["peace"]}],
    }


def test_the_panel_shows_the_value_at_both_ends(source):
    state = source.state(1)
    assert "to 2 since=1871" in panels.entity(state, 4).plain
    assert "from 4 since=1871" in panels.entity(state, 2).plain


def test_a_history_tells_a_new_value_from_a_new_edge(source):
    found = history.history_of(source, 1, 1, 1, lambda: True)
    entries = {(each.tick, each.subject, each.action, each.detail) for each in found.entries}
    assert entries >= {
        (0, "Capital", "linked", "from 4 since=1815"),
        (1, "Capital", "unlinked", "from 4 since=1815"),
        (1, "Road", "changed", "to 2 length: 2.5 → 3.5"),
    }


def test_describe_has_a_line_for_each_of_the_first_values(world):
    hub = world.spawn()
    for year, town in enumerate(world.spawn_batch(23).tolist()):
        world.relate(town, Capital(year), hub)
    lines = world.describe(hub).split("\n  ")
    assert (lines[1], lines[-1], len(lines)) == ("Capital(since=0) <- 2", "Capital <- 3 more", 22)
    assert world.describe(3).endswith("Capital(since=1) -> 1")


def test_the_memory_in_the_stats_counts_the_values():
    class Bare(Relation, exclusive=True): ...

    def memory(relation):
        world = World()
        hub = world.spawn()
        for town in world.spawn_batch(1000).tolist():
            world.relate(town, relation, hub)
        return world.stats()["memory"]

    assert memory(Capital) - memory(Bare) >= 8000


def test_text_on_an_edge_stays_text(world, tmp_path):
    class Loud:
        def __repr__(self):
            return "\x1b[2J<b>"

    class Note(Relation):
        text: object

    notes = world.subscribe_relation(Note)
    world.relate(world.spawn(), Note(Loud()), world.spawn())
    world.tick()
    assert r"\x1b[2J<b>" in world.describe(1)
    assert r"\x1b[2J&lt;b&gt;" in notes.drain()._repr_html_()
    world.edge(1, Note, 2).text = "\x1b[2J[bold]"
    world.save(tmp_path / "world.ecs", CodecRegistry(Note))
    panel = panels.entity(Source(tmp_path / "world.ecs").state(None), 1)
    assert r"\x1b[2J[bold]" in panel.plain
