"""A journal gives back the world that each tick published."""

import random
import sqlite3
from contextlib import closing

import pytest

from components import Frozen, Health, Position, Targeting
from ecsreact import ClosedError, CodecRegistry, FormatError, Journal, OnAdd, World
from specimens import CODECS, Wind, churn, churned, content, story_journal


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


def loaded(path, ticks):
    return {tick: content(Journal.load(path, CODECS, tick=tick)) for tick in ticks}


def ticks_in(path, table):
    with closing(sqlite3.connect(path)) as database:
        return [tick for (tick,) in database.execute(f"SELECT tick FROM {table} ORDER BY tick")]


def test_every_sort_of_data_loads_at_each_tick(path):
    published = story_journal(path)
    assert loaded(path, published) == published


@pytest.mark.parametrize(("seed", "frame_every"), [(0, 1), (1, 7), (2, 256), (3, 256), (4, 256)])
def test_each_tick_loads_as_it_was_published(world, path, seed, frame_every):
    churned(world, 5, seed)
    with Journal(world, path, CODECS, frame_every=frame_every):
        published = churned(world, 50, seed)
    assert loaded(path, published) == published


def test_a_loaded_world_goes_on_as_the_original_does(world, path):
    with Journal(world, path, CODECS):
        churned(world, 40)
    assert churned(Journal.load(path, CODECS), 20, seed=9) == churned(world, 20, seed=9)


def test_changes_that_cancel_out_still_reorder_rows_and_edges(world, path):
    first, second, third = world.spawn_batch(3, Position()).tolist()
    edges = [(first, third), (second, third), (first, second)]
    for source, target in edges:
        world.relate(source, Targeting, target)
    with Journal(world, path, CODECS):
        world.tick()
        world.add(first, Frozen)
        world.remove(first, Frozen)
        world.unrelate(first, Targeting, third)
        world.relate(first, Targeting, third)
        world.despawn(world.spawn())
        world.tick()
    assert content(Journal.load(path, CODECS)) == content(world)


def test_what_callbacks_change_is_recorded(world, path):
    world.observe(OnAdd, Frozen, lambda event: world.set(event.entity, Position(4, 2)))
    with Journal(world, path, CODECS):
        published = churned(world, 25)
    assert loaded(path, published) == published


def test_changes_after_the_last_tick_or_after_closing_are_left_out(world, path):
    with Journal(world, path, CODECS) as journal:
        *_, last = churned(world, 3).values()
        world.spawn(Position())
    world.tick()
    journal.close()
    assert content(Journal.load(path, CODECS)) == last
    with pytest.raises(ClosedError):
        journal.drop_before(1)


def test_frames_are_never_further_apart_than_asked(world, path):
    world.spawn_batch(500, Position())
    with Journal(world, path, CODECS, frame_every=4):
        world.run(10, 0.1)
    assert ticks_in(path, "frames") == ticks_in(path, "ticks")[::4]


def test_heavy_ticks_bring_frames_closer(world, path):
    world.spawn_batch(2000, Position())
    with Journal(world, path, CODECS):
        for _ in range(30):
            with world.query(Position).columns() as (_, positions):
                positions.x += 1
            world.tick()
    assert 2 < len(ticks_in(path, "frames")) < 10


def test_keep_bounds_the_history_and_leaves_the_latest_ticks(world, path):
    with Journal(world, path, CODECS, frame_every=4, keep=6):
        published = churned(world, 30)
    kept = ticks_in(path, "ticks")
    assert 6 <= len(kept) < 6 + 2 * 4
    assert loaded(path, kept) == dict(list(published.items())[-len(kept) :])


def test_drop_before_leaves_that_tick_and_the_later_ones(world, path):
    with Journal(world, path, CODECS, frame_every=4) as journal:
        published = churned(world, 14)
        ticks = list(published)
        journal.drop_before(ticks[10])
        published |= churned(world, 3)
    wanted = dict(list(published.items())[10:])
    assert loaded(path, wanted) == wanted
    with pytest.raises(LookupError, match=f"no tick {ticks[6]}"):
        Journal.load(path, CODECS, tick=ticks[6])


def test_dropping_everything_leaves_the_last_tick(world, path):
    with Journal(world, path, CODECS, frame_every=4) as journal:
        churned(world, 10)
        journal.drop_before(10**9)
    assert content(Journal.load(path, CODECS)) == content(world)


@pytest.mark.parametrize("durability", ["process", "power"])
def test_a_journal_resumes_on_the_world_that_it_loads(world, path, durability):
    published = {}
    for seed in range(3):
        with Journal(world, path, CODECS, durability=durability):
            published |= churned(world, 6, seed)
        world = Journal.load(path, CODECS)
    assert len(published) == 18
    assert loaded(path, published) == published


def test_ticks_that_ran_unrecorded_are_a_gap(world, path):
    with Journal(world, path, CODECS):
        published = churned(world, 3)
    missed = churned(world, 2)
    with Journal(world, path, CODECS):
        published |= churned(world, 3)
    assert loaded(path, published) == published
    with pytest.raises(LookupError):
        loaded(path, missed)


def test_recorded_ticks_are_replaced_only_with_overwrite(world, path):
    with Journal(world, path, CODECS, frame_every=3):
        published = dict(list(churned(world, 12).items())[:5])
    branch = Journal.load(path, CODECS, tick=max(published))
    with pytest.raises(ValueError, match="overwrite=True"):
        Journal(branch, path, CODECS)
    assert content(Journal.load(path, CODECS)) == content(world)
    with Journal(branch, path, CODECS, overwrite=True):
        published |= churned(branch, 2, seed=5)
    assert loaded(path, ticks_in(path, "ticks")) == published


def test_a_second_writer_is_refused(world, path):
    other = World()
    with Journal(world, path, CODECS), Journal(other, path, CODECS):
        published = churned(world, 2)
        for _ in range(3):
            with pytest.raises(RuntimeError, match="another writer"):
                other.tick()
    assert loaded(path, ticks_in(path, "ticks")) == published


@pytest.mark.parametrize("seed", range(3))
def test_restores_are_recorded_like_any_change(world, path, seed):
    dice, published = random.Random(seed), {}
    world.resources[Wind] = Wind(0.0)
    checkpoints = [world.checkpoint(resources=[Wind])]
    with Journal(world, path, CODECS):
        for _ in range(30):
            if dice.random() < 0.3:
                checkpoints.append(world.checkpoint(resources=[Wind]))
            if dice.random() < 0.2:
                world.restore(dice.choice(checkpoints))
            churn(world, dice)
            published[world.current_tick - 1] = content(world)
    assert loaded(path, published) == published


def test_a_type_with_no_codec_is_named_unless_it_is_skipped(world, path):
    entity = world.spawn(Position(1, 2), Health())
    with pytest.raises(TypeError, match="Health"):
        Journal(world, path, CODECS)
    with Journal(world, path, CODECS, skip=Health):
        world.tick()
        world.remove(entity, Health)
        other = world.spawn(Position(3, 4), Health())
        world.tick()
    again = Journal.load(path, CODECS)
    assert dict(again.query(Position)) == {entity: Position(1, 2), other: Position(3, 4)}
    assert not again.has(other, Health)


def test_recording_goes_on_once_a_type_with_no_codec_has_gone(world, path):
    with Journal(world, path, CODECS):
        published = churned(world, 2)
        stranger = world.spawn(Health())
        with pytest.raises(TypeError, match="Health"):
            world.tick()
        world.despawn(stranger)
        published |= churned(world, 3)
    assert loaded(path, ticks_in(path, "ticks")) == published


def test_loading_names_what_is_missing(world, path):
    with pytest.raises(FileNotFoundError):
        Journal.load(path, CODECS)
    with Journal(world, path, CODECS):
        with pytest.raises(FormatError, match="no whole tick"):
            Journal.load(path, CODECS)
        world.spawn(Position())
        world.tick()
    with pytest.raises(FormatError, match="Position"):
        Journal.load(path, CodecRegistry())
    for tick in world.current_tick, 2**62:
        with pytest.raises(LookupError, match=f"no tick {tick}"):
            Journal.load(path, CODECS, tick=tick)


@pytest.mark.parametrize("option", [{"frame_every": 0}, {"keep": 0}, {"durability": "some"}])
def test_a_bad_option_is_named_before_a_file_is_made(world, path, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        Journal(world, path, CODECS, **option)
    assert not path.exists()


def test_a_path_may_hold_the_characters_of_a_url(tmp_path):
    path = tmp_path / "a run?mode=rw#100%é.db"
    published = story_journal(path)
    assert loaded(path, published) == published
