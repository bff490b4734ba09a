"""A stream or a journal that starts in the middle of a tick, of which others have seen a part."""

import random

import pytest

from components import Frozen, Health, Position, Targeting
from ecsreact import Journal, World
from ecsreact._persistence.formats.journal_reader import JournalReader
from replication import CODECS, Link


def change(world, rng, count):
    """With so few values and entities, many changes undo earlier ones."""
    for _ in range(count):
        entity, other = rng.sample(list(world), 2)
        match rng.randrange(9):
            case 0:
                world.despawn(entity)
                world.spawn(Health(0), Frozen)
            case 1 | 2 | 3:
                world.set(entity, Health(rng.randrange(2)))
            case 4:
                world.remove(entity, Health)
            case 5:
                world.add(entity, Frozen)
            case 6:
                world.remove(entity, Frozen)
            case 7:
                world.relate(entity, Targeting, other)
            case 8:
                world.unrelate(entity, Targeting)


@pytest.mark.parametrize("is_scoped", [False, True])
@pytest.mark.parametrize("drains_at_once", [False, True])
def test_a_second_stream_mirrors_the_world(is_scoped, drains_at_once):
    for seed in range(25):
        world, rng = World(), random.Random(seed)
        world.spawn_batch(4, Health(0), Frozen)
        world.spawn_batch(2, Health(0))
        first = Link(world).sync()
        change(world, rng, 12)
        second = Link(world, query=world.query().having(Frozen) if is_scoped else None)
        if drains_at_once:
            second.replica.apply(second.stream.drain())
            second.assert_mirrored()
        for _ in range(2):
            change(world, rng, 12)
            second.sync().assert_mirrored()
            first.sync().assert_mirrored()


def test_what_was_changed_before_the_start_is_not_sent_again(world):
    entity = world.spawn(Health(1))
    first = Link(world).sync()
    world.set(entity, Health(2))
    world.spawn(Position())
    second = Link(world)
    second.replica.apply(second.stream.drain())
    assert second.delta() == b""
    first.sync().assert_mirrored()


def test_a_journals_first_step_has_the_changes_since_it_was_opened(world, tmp_path):
    before, undone, after = world.spawn_batch(3, Health(1)).tolist()
    other = Link(world).sync()
    world.set(before, Health(2))
    world.set(undone, Health(2))
    world.relate(undone, Targeting, after)
    with Journal(world, tmp_path / "run.db", CODECS):
        world.set(undone, Health(1))
        world.set(after, Health(2))
        world.unrelate(undone, Targeting, after)
        other.sync()
    reader = JournalReader(tmp_path / "run.db")
    types, step = reader.read(lambda journal: (journal.frame(1)[1].types, journal.step(1)))
    found = {
        types[changes.type].name: (
            list(changes.removed.cast("q")),
            sorted(changes.stored.cast("q")),
        )
        for changes in step.net.changes
    }
    assert found == {"Health": ([], [undone, after]), "Targeting": ([undone], [])}
