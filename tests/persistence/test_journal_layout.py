"""A journal's steps, which list only the rows and spare ids that changed, keep all their orders."""

import random

import pytest

from components import Burning, Frozen, Position
from ecsreact import CodecRegistry, Journal
from ecsreact._persistence.formats.journal_reader import JournalReader
from round_trips import saved

CODECS = CodecRegistry(Position, Frozen, Burning)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


def bytes_of(world):
    return saved(world, CODECS).getvalue()


def change(world, rng, commands):
    ids = list(world)
    entity, tag = rng.choice(ids), rng.choice([Frozen, Burning])
    match rng.randrange(7):
        case 0:
            world.spawn_batch(rng.randrange(5), Position(), tag)
        case 1:
            world.despawn_batch(rng.sample(ids, 2))
        case 2:
            world.despawn(world.spawn())
        case 3:
            commands.spawn(Position())  # Its id is reserved, perhaps for several ticks.
        case 4:
            world.add(entity, tag)
        case 5:
            world.remove(entity, tag)
        case 6 if rng.random() < 0.2:
            commands.apply()


@pytest.mark.parametrize("most_changes", [2, 10, 150])
@pytest.mark.parametrize("seed", range(3))
def test_each_tick_loads_as_the_world_would_have_been_saved(world, path, seed, most_changes):
    rng, commands = random.Random(seed), world.commands()
    world.despawn_batch(world.spawn_batch(400, Position())[::4])
    published = []
    with Journal(world, path, CODECS):
        for _ in range(25):
            for _ in range(rng.randrange(most_changes + 1)):
                change(world, rng, commands)
            world.tick()
            published.append(bytes_of(world))
    for tick, expected in enumerate(published):
        assert bytes_of(Journal.load(path, CODECS, tick=tick)) == expected


def test_rows_that_move_more_often_than_there_are_rows_keep_their_order(world, path):
    ids, rng = world.spawn_batch(12, Position()).tolist(), random.Random(0)
    with Journal(world, path, CODECS):
        world.tick()
        for _ in range(200):
            entity = rng.choice(ids)
            world.add(entity, Frozen)
            world.remove(entity, Frozen)
        world.tick()
    assert bytes_of(Journal.load(path, CODECS)) == bytes_of(world)


def test_two_journals_of_one_world_each_have_every_change(world, path):
    rng, commands = random.Random(0), world.commands()
    world.spawn_batch(100, Position())
    journals = {}
    for tick in range(12):
        if tick in (0, 5):
            own = path.with_name(f"{tick}.db")
            journals[own] = Journal(world, own, CODECS)
        for _ in range(5):
            change(world, rng, commands)
        world.tick()
    for own, journal in journals.items():
        journal.close()
        assert bytes_of(Journal.load(own, CODECS)) == bytes_of(world)


def test_a_step_lists_only_what_changed_even_while_an_id_is_reserved(world, path):
    ids = world.spawn_batch(2000, Position())
    world.despawn_batch(ids[1000:])
    commands = world.commands()
    with Journal(world, path, CODECS):
        world.tick()
        world.despawn(ids[0])
        commands.spawn()
        commands.spawn()
        world.tick()
    step = JournalReader(path).read(lambda journal: journal.step(1))
    [table] = step.tables
    assert (len(table.patch.ids) // 8, len(step.spare.ids) // 8) == (1, 2)
