"""`Journal.changes`. tests/model/test_journal_changes.py compares it with live subscriptions."""

import enum
import random
import shutil
from dataclasses import field
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import specimens
from components import Position
from ecsreact import (
    ChangeKind,
    Changes,
    CodecRegistry,
    Component,
    EcsError,
    Entity,
    FormatError,
    Journal,
    Relation,
    Tag,
    Vec2,
    deep,
    i32,
)
from ecsreact._persistence.formats.journal_reader import JournalRecords
from mutations import execute, mutate

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "v1" / "journal.db"


class Mood(enum.IntEnum):
    CALM = 1
    ANGRY = 2


class Health(Component):
    hp: i32


class Mind(Component):
    mood: Mood
    home: Vec2
    foe: Entity | None
    notes: list[str]


class Sick(Tag): ...


class Road(Relation):
    length: float


CODECS = CodecRegistry(Health, Mind, Sick, Road)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


@pytest.fixture
def countdown(world, path):
    """In ticks 0 to 19, entity 1 has 100 less the tick. Entity 2 changes in tick 15 alone."""
    world.spawn_batch(2, Health(100))
    with Journal(world, path, CODECS, frame_every=10):
        for tick in range(20):
            world.set(1, Health(100 - tick))
            world.set(2, Health(100 if tick < 15 else 0))
            world.tick()
    return path


def told(changes, name="hp"):
    return [
        (each.tick, each.entity, getattr(each.old, name, None), getattr(each.value, name, None))
        for each in changes
    ]


def record(world, path, codecs, *edits):
    """Records a tick after each edit."""
    with Journal(world, path, codecs):
        for edit in edits:
            edit()
            world.tick()


def nothing():
    pass


@pytest.mark.parametrize("cls", [Mind, Sick, Road])
def test_it_gives_the_arrays_and_tables_of_a_subscription(world, path, cls):
    subscription = world.subscribe(cls)
    record(
        world,
        path,
        CODECS,
        lambda: [world.spawn(Mind(Mood.CALM, Vec2(1, 2), None, []), Sick) for _ in range(2)],
        lambda: world.relate(1, Road(2.5), 2),
        lambda: world.set(1, Mind(Mood.ANGRY, Vec2(3, 4), 2, ["grr"])),
        lambda: world.relate(1, Road(4), 2),
        lambda: world.despawn(2),
    )
    live, read = subscription.drain(), Journal.changes(path, CODECS, cls)
    assert type(read) is Changes
    assert read.to_arrow().equals(live.to_arrow())
    np.testing.assert_equal(read.to_dict(), live.to_dict())
    assert repr(read) == repr(live)
    assert (read[-1].type, read[-1].type_index) == (cls, -1)
    assert read[1:].ticks.tolist() == live[1:].ticks.tolist()
    assert Journal.changes(path, CODECS, cls, entities=[]).to_arrow().equals(live[:0].to_arrow())


@pytest.mark.parametrize(
    "ids",
    [
        2,
        np.int32(2),
        (2, 2, 77),
        {2},
        range(2, 9),
        np.array([2, 9, 3], np.uint8)[::2],
        pd.Series([2], dtype="Int64"),
        pl.Series([2]),
        pa.array([2]),
        [2, -1, 2**80],
    ],
    ids=lambda ids: type(ids).__name__,
)
def test_entities_are_given_as_to_a_batch(countdown, ids):
    changes = Journal.changes(countdown, CODECS, Health, entities=ids)
    assert told(changes) == [(0, 2, None, 100), (15, 2, 100, 0)]


@pytest.mark.parametrize(
    ("ticks", "found"),
    [
        (range(8, 12), [8, 9, 10, 11]),
        (range(18, 0, -8), [2, 10, 18]),
        (range(17, 10**30), [17, 18, 19]),
        (range(-(10**30), 0), []),
        (range(20, 30), []),
        (range(5, 5), []),
        (np.array([12, 3, 3, 50]), [3, 12]),
        (7, [7]),
        ([], []),
    ],
)
def test_ticks_only_filter(countdown, ticks, found):
    changes = Journal.changes(countdown, CODECS, Health, entities=[1], ticks=ticks)
    assert told(changes) == [(tick, 1, 101 - tick, 100 - tick) for tick in found]


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"type": Position}, KeyError, "Position has no codec"),
        ({"type": Health(1)}, TypeError, "not a type"),
        ({"codecs": [Health]}, TypeError, "CodecRegistry"),
        ({"path": 3}, TypeError, "path"),
        ({"entities": "12"}, TypeError, "ids are"),
        ({"entities": [1.5]}, TypeError, "row 0"),
        ({"entities": pl.Series([1, None])}, TypeError, "row 1"),
        ({"entities": np.array([True])}, TypeError, "mask"),
        ({"ticks": slice(1, 2)}, TypeError, "ticks="),
        ({"ticks": [0.5]}, TypeError, "ticks="),
        ({"ticks": -1}, ValueError, "0 or more"),
    ],
)
def test_a_wrong_argument_is_refused(countdown, arguments, error, words):
    with pytest.raises(error, match=words) as caught:
        Journal.changes(**{"path": countdown, "codecs": CODECS, "type": Health} | arguments)
    assert isinstance(caught.value, EcsError)


@pytest.mark.parametrize(
    ("entity", "ticks", "steps"),
    [
        (1, [7], [7, 6]),
        (1, range(3, 9, 4), [7, 6, 3, 2]),
        (1, [10], [10, 9]),
        (2, [13], [13]),
        (2, [15], [15, 14, 13, 12, 11]),
    ],
)
def test_it_goes_back_only_for_an_old_value(countdown, monkeypatch, entity, ticks, steps):
    read, step = [], JournalRecords.step
    monkeypatch.setattr(
        JournalRecords, "step", lambda journal, tick: read.append(tick) or step(journal, tick)
    )
    Journal.changes(countdown, CODECS, Health, entities=[entity], ticks=ticks)
    assert read == steps


def test_only_the_values_that_are_reported_are_decoded(world, path):
    decoded = []

    def decode(hp):
        decoded.append(hp)
        return Health(hp)

    codecs = CodecRegistry(Mind)
    codecs.register(Health, encode=lambda health: health.hp, decode=decode)
    world.spawn(Health(1), Mind(Mood.CALM, Vec2(), None, []))
    world.spawn(Health(2))
    record(world, path, codecs, nothing, lambda: world.set_batch([1, 2], Health(3)))
    decoded.clear()
    assert len(Journal.changes(path, CodecRegistry(Mind), Mind)) == 1
    assert told(Journal.changes(path, codecs, Health, entities=[2], ticks=[1])) == [(1, 2, 2, 3)]
    assert sorted(decoded) == [2, 3]


def test_the_first_tick_that_is_kept_reports_additions(countdown):
    with Journal(Journal.load(countdown, CODECS), countdown, CODECS) as journal:
        journal.drop_before(12)
    assert told(Journal.changes(countdown, CODECS, Health, ticks=range(12))) == [
        (10, 2, None, 100),
        (10, 1, None, 90),
        (11, 1, 90, 89),
    ]


def test_a_value_that_returns_after_a_gap_is_no_change(world, path):
    world.spawn_batch(2, Health(1))
    record(world, path, CODECS, nothing)
    world.set_batch([1, 2], Health(2))
    world.tick()
    record(world, path, CODECS, lambda: world.set(1, Health(1)))
    assert told(Journal.changes(path, CODECS, Health, ticks=[1, 2])) == [(2, 2, 1, 2)]


def test_overwritten_ticks_leave_no_trace(countdown):
    world = Journal.load(countdown, CODECS, tick=3)
    world.despawn(1)
    with Journal(world, countdown, CODECS, overwrite=True):
        world.tick()
        assert told(Journal.changes(countdown, CODECS, Health, ticks=range(3, 99))) == [
            (3, 1, 98, 97),
            (4, 1, 97, None),
        ]


def test_an_old_object_is_as_it_was_and_is_shared_with_no_other_change(world, path):
    @deep
    class Bag(Component):
        items: list[int]

    codecs = CodecRegistry(Bag)
    items = world.get(world.spawn(Bag([])), Bag).items
    record(world, path, codecs, nothing, lambda: items.append(1), lambda: items.append(2))
    first, second, third = Journal.changes(path, codecs, Bag)
    second.value.items.append(9)
    assert (first.value.items, third.old.items, third.value.items) == ([], [1], [1, 2])


def test_an_edit_with_no_touch_is_reported_by_the_next_frame(world, path):
    notes = []
    world.spawn(Mind(Mood.CALM, Vec2(), None, notes))
    with Journal(world, path, CODECS, frame_every=2):
        world.tick()
        notes.append("unseen")
        world.tick()
        world.tick()
    changes = Journal.changes(path, CODECS, Mind)
    assert told(changes, "notes") == [(0, 1, None, []), (2, 1, [], ["unseen"])]


def test_equal_values_that_are_stored_differently_are_no_change(world, path):
    class Keys(Component):
        held: set[int]

    codecs = CodecRegistry(Keys)
    world.spawn(Keys({0, 8}))
    record(world, path, codecs, nothing)
    world.set(1, Keys({8, 0}))
    record(world, path, codecs, nothing)
    assert Journal.changes(path, codecs, Keys).ticks.tolist() == [0]


@pytest.mark.parametrize("is_in_a_field", [False, True])
def test_a_new_version_is_no_change_to_a_class_with_no_equality(world, path, is_in_a_field):
    class Token:
        def __init__(self, number):
            self.number = number

    class Purse(Component):
        token: Token

    def codecs_at(version):
        codecs = CodecRegistry()
        codecs.register(Token, version=version, encode=lambda token: token.number, decode=Token)
        codecs.register(Purse, version=version)
        return codecs

    def holding(number):
        return Purse(Token(number)) if is_in_a_field else Token(number)

    world.spawn(holding(1))
    world.spawn(holding(1))
    record(world, path, codecs_at(1), nothing)
    world.set(2, holding(2))
    record(world, path, codecs_at(2), nothing)
    changes = Journal.changes(path, codecs_at(2), type(holding(1)), ticks=[1])
    assert changes.entities.tolist() == [2]


def test_a_class_that_changed_between_sessions_is_read_as_it_is_now(world, path):
    class Life(Component):
        hp: int
        foe: Entity | None = None
        mood: Mood = Mood.ANGRY
        home: Vec2 = Vec2(1, 2)
        scars: list[str] = field(default_factory=list)

    world.spawn_batch(2, Health(5))
    record(world, path, CODECS, nothing, lambda: world.set(1, Health(4)))
    codecs = CodecRegistry()
    codecs.register(Life, name="Health")
    world = Journal.load(path, codecs)
    record(world, path, codecs, lambda: world.set(2, Life(3)))
    changes = Journal.changes(path, codecs, Life)
    assert told(changes) == [(0, 1, None, 5), (0, 2, None, 5), (1, 1, 5, 4), (2, 2, 5, 3)]
    assert changes[-1].old == Life(5)


def test_new_fields_join_those_of_every_kind(world, path):
    class Wiser(Component):
        mood: Mood
        home: Vec2
        foe: Entity | None
        notes: list[str]
        age: int = 7

    world.spawn(Mind(Mood.ANGRY, Vec2(1, 2), None, ["a"]))
    record(world, path, CODECS, nothing)
    codecs = CodecRegistry()
    codecs.register(Wiser, name="Mind")
    assert Journal.changes(path, codecs, Wiser)[0].value == Wiser(Mood.ANGRY, (1, 2), None, ["a"])


def test_a_change_that_a_migration_hides_is_none_and_a_touch_stays(world, path):
    class Status(Component):
        is_alive: bool

    world.spawn(Health(5))
    edits = [lambda hp=hp: world.set(1, Health(hp)) for hp in (5, 4, 0)]
    record(world, path, CODECS, *edits, lambda: world.touch(1, Health))
    codecs = CodecRegistry()
    codecs.register(Status, name="Health", version=2, migrate=lambda old: Status(old["hp"] > 0))
    changes = told(Journal.changes(path, codecs, Status), "is_alive")
    assert changes == [(0, 1, None, True), (2, 1, True, False), (3, 1, False, False)]


class Picture:
    def __init__(self, file):
        self.file = file


class Look(Component):
    picture: Picture


def registry(**options):
    codecs = CodecRegistry(Look)
    codecs.register(Picture, encode=lambda picture: picture.file, decode=Picture, **options)
    return codecs


def test_a_set_inside_an_encoded_object_has_no_order_but_a_list_has(world, path):
    pictures = [Picture({0, 8}), Picture([0, 8])]
    ids = [world.spawn(Look(picture)) for picture in pictures]
    record(world, path, registry(), nothing)
    pictures[0].file, pictures[1].file = set([8, 0]), [8, 0]  # noqa: C405
    record(world, path, registry(), nothing)
    assert Journal.changes(path, registry(), Look, ticks=1).entities.tolist() == ids[1:]


def test_a_change_that_the_migration_of_a_nested_value_hides_is_none(world, path):
    world.spawn(Look(Picture("a")))
    edits = [lambda file=file: world.set(1, Look(Picture(file))) for file in "aAb"]
    record(world, path, registry(), *edits, lambda: world.touch(1, Look))
    changes = Journal.changes(path, registry(version=2, migrate=str.lower), Look)
    assert [(each.tick, each.value.picture.file) for each in changes] == [
        (0, "a"),
        (2, "b"),
        (3, "b"),
    ]


def test_a_query_and_a_saved_world_are_told_from_ids_and_a_journal(world, countdown, tmp_path):
    with pytest.raises(TypeError, match=r"entities= takes ids.*entities\(\)"):
        Journal.changes(countdown, CODECS, Health, entities=world.query(Health))
    world.save(saved := tmp_path / "world.ecs", CODECS)
    with pytest.raises(FormatError, match=r"is a saved world.*World\.load"):
        Journal.changes(saved, CODECS, Health)
    with pytest.raises(FormatError, match="is a saved world"):
        Journal(world, saved, CODECS)


def test_a_relation_that_has_lost_its_fields_only_links_and_unlinks(world, path):
    class Way(Relation): ...

    world.spawn_batch(2)
    edits = [lambda length=length: world.relate(1, Road(length), 2) for length in (1, 2)]
    record(world, path, CODECS, *edits)
    codecs = CodecRegistry()
    codecs.register(Way, name="Road", version=2, migrate=lambda old: {})
    world = Journal.load(path, codecs)
    record(world, path, codecs, nothing, lambda: world.despawn(2))
    changes = Journal.changes(path, codecs, Way)
    assert [(each.tick, each.kind, each.related) for each in changes] == [
        (0, ChangeKind.RELATION_LINKED, 2),
        (3, ChangeKind.RELATION_UNLINKED, 2),
    ]


def test_a_class_that_does_not_fit_is_refused(countdown):
    class Shrunk(Component):
        points: int = 0

    for cls, words in (Shrunk, "no such field"), (Sick, "is now a tag"):
        codecs = CodecRegistry()
        codecs.register(cls, name="Health")
        with pytest.raises(FormatError, match=words):
            Journal.changes(countdown, codecs, cls)


def test_a_type_that_was_never_recorded_is_refused_and_an_unused_one_is_not(countdown):
    with pytest.raises(LookupError, match=r"no type Position.*name="):
        Journal.changes(countdown, CodecRegistry(Position), Position)
    assert not Journal.changes(countdown, CODECS, Road)


def test_a_type_comes_and_goes_with_the_sessions_that_record_it(world, path):
    world.spawn(Health(1))
    for skip in Health, (), Health:
        with Journal(world, path, CODECS, skip=skip):
            world.tick()
    assert told(Journal.changes(path, CODECS, Health)) == [(1, 1, None, 1), (2, 1, 1, None)]
    assert not Journal.changes(path, CODECS, Health, ticks=[0])


def test_a_version_1_journal_gives_what_its_story_gives_now_and_resumes(world, path, tmp_path):
    def described(changes):
        return sorted(
            map(repr, ((c.tick, c.entity, c.related, c.kind, c.old, c.value) for c in changes))
        )

    codecs = specimens.CODECS
    specimens.story_journal(tmp_path / "now.db")
    shutil.copy(VERSION_1, path)
    record(Journal.load(path, codecs), path, codecs, nothing)
    for codec in codecs:
        now = described(Journal.changes(tmp_path / "now.db", codecs, codec.type))
        for old in VERSION_1, path:
            assert described(Journal.changes(old, codecs, codec.type)) == now
    assert told(Journal.changes(VERSION_1, codecs, Position, ticks=[1, 2]), "x") == [
        (1, 4, 7, None),
        (1, 1, 1.5, -0.0),
        (2, 4 + 2**32, None, 9),
    ]


def test_a_journal_with_no_tick_is_refused(world, path):
    with Journal(world, path, CODECS), pytest.raises(FormatError, match="no whole tick"):
        Journal.changes(path, CODECS, Health)


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM ticks WHERE tick = 0",
        "DELETE FROM ticks WHERE tick = 5",
        "DELETE FROM ticks WHERE tick = 10",
        "DELETE FROM frames WHERE tick = 0",
        "UPDATE ticks SET tick = 1 << 62 WHERE tick = 19",
        "UPDATE ticks SET step = 7 WHERE tick = 5",
        "UPDATE ticks SET step = substr(step, 1, 40) WHERE tick = 5",
        "UPDATE ticks SET step = (SELECT step FROM ticks WHERE tick = 6) WHERE tick = 5",
        "UPDATE frames SET snapshot = CAST(replace(snapshot, 'd', 'e') AS BLOB)",
    ],
)
def test_a_damaged_journal_is_refused(countdown, damage):
    execute(countdown, damage)
    for entities in None, [2]:
        with pytest.raises(FormatError):
            Journal.changes(countdown, CODECS, Health, entities=entities)


def test_damage_under_a_right_checksum_gives_sound_changes_or_is_refused(path):
    specimens.story_journal(path)
    types = [codec.type for codec in specimens.CODECS]
    records = [
        (f"UPDATE {table} SET {column} = ? WHERE tick = {tick}", data)
        for table, column in [("frames", "snapshot"), ("ticks", "step")]
        for tick, data in execute(path, f"SELECT tick, {column} FROM {table}")
    ]
    outcomes = set()
    for seed in range(60):
        update, data = records[seed % len(records)]
        dice = random.Random(seed)
        execute(path, update, mutate(data, dice))
        for cls in dice.sample(types, 6):
            try:
                changes = Journal.changes(path, specimens.CODECS, cls)
                outcomes.add(len(list(changes)) == len(changes.to_dict()["kind"]))
            except FormatError as error:
                outcomes.add("refused" if str(error).isprintable() else str(error))
            except LookupError as error:
                assert "has no type" in str(error)
        execute(path, update, data)
    assert outcomes == {True, "refused"}
