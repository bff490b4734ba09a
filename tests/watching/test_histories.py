"""Histories: each entity's value against the one last balanced."""

import math

import pytest

from components import VALUE_SORTS, Damaged, Frozen, Inventory, Position, Targeting
from ecsreact import Diff, Disabled, History
from scenes import spawn_many


def balanced(world, kind):
    history = world.history(kind)
    history.balance_all()
    return history


def told(diff):
    """Return `(what happened, entity, old, value)`, once the flags are found to agree."""
    names = [name for name in ("added", "updated", "removed") if getattr(diff, f"is_{name}")]
    assert diff.is_changed is bool(names)
    assert diff.is_added_or_updated is (diff.is_added or diff.is_updated)
    return ("+".join(names) or "same", diff.entity, diff.old, diff.value)


def assert_differs_until_balanced(history, *expected):
    entity = expected[1]
    assert [told(diff) for diff in history.diff_all()] == [expected]
    assert told(history.diff(entity)) == told(history.balance(entity)) == expected
    assert not history.diff(entity).is_changed
    assert list(history.diff_all()) == list(history.balance_all()) == []


def test_a_new_history_has_seen_nothing(world, sort):
    entity = world.spawn(sort[0])
    history = world.history(type(sort[0]))
    assert isinstance(history, History)
    assert isinstance(history.diff(entity), Diff)
    assert_differs_until_balanced(history, "added", entity, None, sort[0])


def test_every_addition_is_added(world, give, sort):
    history = balanced(world, type(sort[0]))
    assert_differs_until_balanced(history, "added", give(world, sort[0]), None, sort[0])


def test_every_write_is_an_update(world, rewrite):
    write, first, second = rewrite
    _, entity, _ = spawn_many(world, 3, first)
    history = balanced(world, type(first))
    write(world, entity, second)
    world.tick()
    assert_differs_until_balanced(history, "updated", entity, first, second)


def test_every_removal_stays_with_the_last_balanced_value(world, take_away, sort):
    entity = world.spawn(sort[0])
    history = balanced(world, type(sort[0]))
    world.set(entity, sort[1])
    take_away(world, entity, type(sort[0]))
    world.tick()
    world.spawn_batch(3, Frozen)
    assert_differs_until_balanced(history, "removed", entity, sort[0], None)


@pytest.mark.parametrize("pair", VALUE_SORTS.values(), ids=VALUE_SORTS)
def test_a_value_that_went_away_and_came_back_is_unchanged(world, pair):
    rewritten, readded = spawn_many(world, 2, pair[0])
    history = balanced(world, type(pair[0]))
    world.set(rewritten, pair[1])
    world.remove(readded, type(pair[0]))
    assert len(history.diff_all()) == 2
    world.set_batch([rewritten, readded], pair[0])
    assert told(history.diff(readded)) == ("same", readded, pair[0], pair[0])
    assert list(history.diff_all()) == []


def test_nan_written_over_nan_and_moving_tables_are_no_change(world, write):
    entity = world.spawn(Position(math.nan))
    history = balanced(world, Position)
    write(world, entity, Position(math.nan))
    world.add(entity, Disabled)
    assert list(history.diff_all()) == []


def test_balancing_one_history_leaves_another(world, rewrite):
    write, first, second = rewrite
    entity = world.spawn(first)
    for history in [balanced(world, type(first)), balanced(world, type(first))]:
        write(world, entity, second)
        assert_differs_until_balanced(history, "updated", entity, first, second)


def test_balancing_one_entity_leaves_the_others(world):
    ids = spawn_many(world, 3, Position())
    history = world.history(Position)
    history.balance(ids[1])
    assert sorted(diff.entity for diff in history.balance_all()) == [ids[0], ids[2]]


def test_a_despawned_entity_and_its_successor_are_told_apart(world, despawn):
    old = world.spawn(Position(1))
    history = balanced(world, Position)
    despawn(world, old)
    despawn(world, world.spawn(Position(2)))
    new = world.spawn(Position(1))
    assert told(history.balance(new)) == ("added", new, None, Position(1))
    assert_differs_until_balanced(history, "removed", old, Position(1), None)


def test_one_system_diffs_and_a_later_one_balances(world):
    entity, seen = world.spawn(Position()), []
    history = balanced(world, Position)

    def push(world, time):
        world.get(entity, Position).x += 1

    for _ in range(3):
        world.add_system(lambda *given: push(*given), run_if=lambda _, time: time.step == 0)
    world.add_system(lambda *_: seen.append(told(history.diff(entity))))
    world.add_system(lambda *_: seen.append(told(history.balance(entity))))
    world.run(2, 1)
    assert seen[:2] == [("updated", entity, Position(0), Position(3))] * 2
    assert seen[2:] == [("same", entity, Position(3), Position(3))] * 2


def test_a_tag_has_a_history_without_values(world, give, take_away):
    history = world.history(Frozen)
    entity = give(world, Frozen)
    assert_differs_until_balanced(history, "added", entity, None, None)
    take_away(world, entity, Frozen)
    assert_differs_until_balanced(history, "removed", entity, None, None)


def test_a_touch_goes_with_a_component_that_is_removed(world):
    entity = world.spawn(Position(1, 2))
    history = world.history(Position)
    history.balance_all()
    world.touch(entity, Position)
    world.remove(entity, Position)
    world.add(entity, Position(1, 2))
    assert history.diff_all() == []


def test_a_touch_is_an_update_until_balanced(world):
    entity = world.spawn(Inventory())
    history = balanced(world, Inventory)
    world.touch(entity, Inventory)
    world.tick()
    assert_differs_until_balanced(history, "updated", entity, Inventory(), Inventory())


def test_the_values_of_a_diff_are_detached_and_read_only(world):
    entity = world.spawn(Position(1))
    diff = world.history(Position).balance(entity)
    world.set(entity, Position(2))
    with pytest.raises(AttributeError):
        diff.value.x = 3
    assert diff.value == Position(1)


@pytest.mark.parametrize("absent", [0, -1, 12345, 2**53, 2**70])
def test_an_id_that_was_never_seen_is_unchanged(world, absent):
    history = world.history(Position)
    assert told(history.diff(absent)) == told(history.balance(absent))
    assert told(history.diff(absent)) == ("same", absent, None, None)


@pytest.mark.parametrize("bad", [None, True, 1.0, "1"])
@pytest.mark.parametrize("method", ["diff", "balance"])
def test_an_id_must_be_an_int(world, refused, method, bad):
    with refused(TypeError):
        getattr(world.history(Position), method)(bad)


@pytest.mark.parametrize("bad", [Targeting, Damaged, Position(), None, "Position"])
def test_a_history_takes_a_component_or_a_tag(world, refused, bad):
    with refused(TypeError):
        world.history(bad)


def test_balancing_in_a_callback_is_immediate(world, inside):
    history, entity = world.history(Position), world.spawn(Position())
    assert inside(lambda: (history.balance(entity).is_added, len(history.diff_all()))) == (True, 0)
