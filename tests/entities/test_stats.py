"""`world.stats()`, and the costs that the contract states through it."""

import gc

import pytest

from components import Frozen, Health, Position
from probes import stats_growth


def test_a_new_world_has_done_no_work(world):
    stats = world.stats()
    counts = ["entities", "scans_run", "rows_scanned", "undrained_changes"]
    assert set(stats) == {*counts, "tables", "memory", "tracked_types", "system_seconds"}
    assert [stats[key] for key in counts] == [0, 0, 0, 0]
    assert (stats["tracked_types"], stats["system_seconds"]) == ((), {})


def test_entities_tables_and_memory_follow_spawns(world):
    grown = stats_growth(world, lambda: world.spawn_batch(10_000, Position(), Frozen))
    assert grown["entities"] == 10_000
    assert grown["tables"] >= 1
    assert grown["memory"] >= 10_000 * 16
    assert stats_growth(world, lambda: world.spawn(Frozen, Position()))["tables"] == 0


@pytest.mark.parametrize("subscribers", [0, 1, 20])
def test_a_tick_scans_a_tracked_type_once_and_a_drain_never(world, subscribers):
    ids = world.spawn_batch(100, Health(), Position())
    feeds = [world.subscribe(Health) for _ in range(subscribers)]
    world.set_batch(ids, Health(1), Position(1))
    assert stats_growth(world, world.tick)["scans_run"] == min(subscribers, 1)
    assert world.stats()["undrained_changes"] == 100 * subscribers
    world.set_batch(ids, Health(2))
    drained = stats_growth(world, lambda: [feed.drain() for feed in feeds])
    assert (drained["scans_run"], drained["rows_scanned"]) == (0, 0)
    assert world.stats()["undrained_changes"] == 0


def test_a_scan_skips_quiet_rows(world):
    ids = world.spawn_batch(100_000, Health())
    with world.subscribe(Health):
        assert stats_growth(world, world.tick)["rows_scanned"] == 0
        world.set(ids[50_000], Health(1))
        assert 1 <= stats_growth(world, world.tick)["rows_scanned"] <= 1000


@pytest.mark.parametrize("end", [lambda feeds: feeds[0].close(), list.clear], ids=["close", "drop"])
def test_tracking_lasts_from_the_first_subscription_to_the_last(world, end):
    ids = world.spawn_batch(10_000, Health())
    untracked = world.stats()["memory"]
    first, feeds = world.subscribe(Health), [world.subscribe(Health)]
    world.set_batch(ids, Health(1))
    world.tick()
    first.close()
    assert world.stats()["tracked_types"] == (Health,)
    assert world.stats()["memory"] > untracked
    end(feeds)
    gc.collect()
    stats = world.stats()
    assert (stats["tracked_types"], stats["undrained_changes"]) == ((), 0)
    assert stats["memory"] == untracked


def test_each_system_has_its_own_time_in_running_order(world):
    def idle(world, time):
        raise AssertionError("its run_if is false")

    for _ in range(3):
        world.add_system(lambda world, time: sum(range(10_000)))
    world.add_system(idle, run_if=lambda: False)
    names = ["<lambda>", "<lambda> (2)", "<lambda> (3)"]
    assert world.stats()["system_seconds"] == dict.fromkeys([*names, "idle"], 0)
    world.remove_system(idle)
    world.step(1)
    first = world.stats()["system_seconds"]
    world.step(1)
    assert list(first) == names
    assert all(0 < first[name] < now for name, now in world.stats()["system_seconds"].items())
