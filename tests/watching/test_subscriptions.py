"""Ticks, drains, the options of a subscription, and closing."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest

from components import Burning, Frozen, Health, Inventory, Position
from ecsreact import Abstract, ChangeKind, ClosedError, Disabled, SubscriptionOverflowError, World

ADDED = ChangeKind.COMPONENT_ADDED
CHANGED = ChangeKind.VALUE_CHANGED
REMOVED = ChangeKind.COMPONENT_REMOVED

# How to subscribe, then the kinds that spawning and despawning a `Health(), Frozen` report.
FEEDS = {
    "component": (lambda world, **options: world.subscribe(Health, **options), ADDED, REMOVED),
    "tag": (
        lambda world, **options: world.subscribe_tag(Frozen, **options),
        ChangeKind.TAG_ADDED,
        ChangeKind.TAG_REMOVED,
    ),
    "tag-by-subscribe": (
        lambda world, **options: world.subscribe(Frozen, **options),
        ChangeKind.TAG_ADDED,
        ChangeKind.TAG_REMOVED,
    ),
    "lifecycle": (
        World.subscribe_entity_lifecycle,
        ChangeKind.ENTITY_CREATED,
        ChangeKind.ENTITY_DESTROYED,
    ),
}


@pytest.fixture(params=FEEDS.values(), ids=FEEDS)
def feed(request):
    return request.param


@pytest.fixture
def subscribe(feed):
    return feed[0]


def spawn(world, *extras):
    return world.spawn(Health(), Frozen, *extras)


def events(subscription):
    return [(change.kind, change.entity) for change in subscription.drain()]


def test_changes_wait_for_the_tick_and_carry_its_number(world, subscribe):
    changes = subscribe(world)
    assert world.current_tick == 0
    spawn(world)
    assert len(changes.drain()) == 0
    world.tick()
    world.tick()
    spawn(world)
    world.tick()
    spawn(world)
    assert (world.current_tick, changes.drain().ticks.tolist()) == (3, [0, 2])


def test_a_drain_empties_only_its_own_subscription(world, feed):
    subscribe, came, went = feed
    eager, lazy = subscribe(world), subscribe(world)
    entity = spawn(world)
    world.tick()
    assert (events(eager), events(eager)) == ([(came, entity)], [])
    world.despawn(entity)
    world.despawn(entity)
    world.tick()
    assert events(lazy) == [(came, entity), (went, entity)]


@pytest.mark.parametrize("hiding", [Disabled, Abstract])
def test_subscriptions_see_hidden_entities(world, feed, hiding):
    subscribe, came, went = feed
    early = spawn(world, hiding)
    changes = subscribe(world, existing=True)
    world.tick()
    late = spawn(world, hiding)
    world.remove(late, hiding)
    world.add(late, hiding)
    world.despawn(early)
    world.tick()
    assert events(changes) == [(came, early), (came, late), (went, early)]


def test_a_tag_is_reported_when_it_really_comes_or_goes(world, published, give, take_away):
    changes = world.subscribe_tag(Frozen)
    entity = give(world, Frozen)
    world.add(entity, Frozen, Burning)
    world.set_batch([entity], Frozen)
    world.remove(world.spawn(), Frozen)
    take_away(world, entity, Frozen)
    assert published(changes) == [
        (ChangeKind.TAG_ADDED, entity, None, None),
        (ChangeKind.TAG_REMOVED, entity, None, None),
    ]


def test_the_lifecycle_reports_batches_and_clear(world):
    changes = world.subscribe_entity_lifecycle()
    ids = world.spawn_batch(3).tolist()
    world.despawn_batch([ids[1], ids[1]])
    world.clear()
    world.tick()
    drained = changes.drain()
    assert drained.of(ChangeKind.ENTITY_CREATED).entities.tolist() == ids
    assert sorted(drained.of(ChangeKind.ENTITY_DESTROYED).entities) == sorted(ids)


def test_a_timed_drain_gives_what_is_there_or_nothing(world, subscribe):
    changes = subscribe(world)
    assert len(changes.drain(timeout=0)) == len(changes.drain(timeout=0.01)) == 0
    entity = spawn(world)
    world.tick()
    assert changes.drain(timeout=float("inf")).entities.tolist() == [entity]


def test_a_timed_drain_waits_through_quiet_ticks(world, subscribe):
    changes = subscribe(world)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(changes.drain, timeout=30)
        world.tick()
        with pytest.raises(TimeoutError):
            waiting.result(timeout=0.05)
        entity = spawn(world)
        world.tick()
        assert waiting.result().entities.tolist() == [entity]


def test_what_was_there_before_is_reported_only_with_existing(world, feed):
    subscribe, came, _ = feed
    kept, doomed = spawn(world), spawn(world)
    world.tick()
    plain, existing = subscribe(world), subscribe(world, existing=True)
    assert events(existing) == []
    world.despawn(doomed)
    late = spawn(world)
    world.tick()
    assert sorted(events(existing)) == sorted([(came, kept), (came, late)])
    assert (came, kept) not in events(plain)
    world.tick()
    assert events(existing) == []


@pytest.mark.parametrize("coalesce", [False, True])
@pytest.mark.parametrize("tracked", [False, True])
def test_existing_reports_the_state_at_the_first_tick(world, published, sort, tracked, coalesce):
    first, second = sort
    entity = world.spawn(first)
    earlier = world.subscribe(type(first) if tracked else Health)
    changes = world.subscribe(type(first), existing=True, coalesce=coalesce)
    world.set(entity, second)
    assert published(changes) == [(ADDED, entity, None, second)]
    assert len(earlier.drain()) == tracked
    world.set(entity, first)
    assert published(changes) == [(CHANGED, entity, second, first)]


@pytest.mark.parametrize("tick_between", [False, True])
@pytest.mark.parametrize(
    ("states", "net"),
    [
        ([None, 1, None], None),
        ([None, 1, 2], ADDED),
        ([None, 1, None, 2], ADDED),
        ([1, 2, 3], CHANGED),
        ([1, 2, 1], None),
        ([1, 2, None], REMOVED),
        ([1, None, 2], CHANGED),
        ([1, None, 1], None),
        ([1, None, 2, None], REMOVED),
    ],
    ids=str,
)
def test_coalesce_gives_the_net_change(world, published, states, net, tick_between):
    start, *steps = [state and Health(state) for state in states]
    entity = world.spawn(start or Frozen)
    changes = world.subscribe(Health, coalesce=True)
    for step in steps:
        if step is None:
            world.remove(entity, Health)
        else:
            world.set(entity, step)
        if tick_between:
            world.tick()
    assert published(changes) == ([] if net is None else [(net, entity, start, steps[-1])])


def test_coalesce_nets_since_the_last_drain(world, feed):
    subscribe, came, went = feed
    changes = subscribe(world, coalesce=True)
    stays, passes = spawn(world), spawn(world)
    world.tick()
    world.despawn(passes)
    world.remove(stays, Health, Frozen)
    world.add(stays, Health(), Frozen)
    world.tick()
    assert events(changes) == [(came, stays)]
    world.despawn(stays)
    world.tick()
    assert events(changes) == [(went, stays)]


def test_coalesce_bounds_what_is_kept(world):
    ids = world.spawn_batch(10, Health(0))
    changes = world.subscribe(Health, coalesce=True, limit=10)
    for current in range(1, 200):
        world.set_batch(ids, Health(current))
        world.despawn(world.spawn(Health()))
        world.tick()
    assert world.stats()["undrained_changes"] == len(changes.drain()) == 10


@pytest.mark.parametrize("coalesce", [False, True])
def test_fields_drops_changes_of_the_other_fields(world, published, write, coalesce):
    second = world.subscribe(Health, fields=["maximum"], coalesce=coalesce)
    every = world.subscribe(Health)
    entity = world.spawn(Health(1, 10))
    assert published(second) == [(ADDED, entity, None, Health(1, 10))]
    write(world, entity, Health(2, 10))
    assert published(second) == []
    write(world, entity, Health(2, 20))
    [(kind, _, old, value)] = published(second)
    assert (kind, old.maximum, value) == (CHANGED, 10, Health(2, 20))
    write(world, entity, Health(3, 20))
    world.despawn(entity)
    assert [(kind, old.maximum) for kind, _, old, _ in published(second)] == [(REMOVED, 20)]
    assert len(every.drain()) == 5


def test_fields_tells_an_object_field_from_a_native_one(world):
    entity = world.spawn(Inventory())
    owners, items = (world.subscribe(Inventory, fields=[name]) for name in ("owner", "items"))
    inventory = world.get(entity, Inventory)
    for edit in [
        lambda: setattr(inventory, "owner", 7),
        lambda: setattr(inventory, "items", []),
        lambda: world.touch(entity, Inventory),
    ]:
        edit()
        world.tick()
    assert items.drain().ticks.tolist() == [1, 2]
    assert [tick for tick in owners.drain().ticks if tick < 2] == [0]


def test_past_its_limit_a_subscription_overflows_and_closes(world, subscribe):
    limited, unlimited = subscribe(world, limit=3), subscribe(world)
    for _ in range(2):
        world.spawn_batch(3, Health(), Frozen)
        world.tick()
        assert len(limited.drain()) == 3
    for _ in range(4):
        spawn(world)
        world.tick()
    with pytest.raises(SubscriptionOverflowError, match="3"):
        limited.drain()
    with pytest.raises(ClosedError):
        limited.drain()
    assert len(unlimited.drain()) == 10


def test_a_closed_subscription_raises_and_leaves_the_others(world, subscribe, refused):
    other = subscribe(world)
    with subscribe(world) as changes:
        spawn(world)
    changes.close()
    with refused(ClosedError):
        changes.drain()
    with refused(ClosedError):
        changes.drain(timeout=30)
    assert len(other.drain()) == 1


def test_an_exception_closes_a_subscription_and_passes(world, subscribe):
    with pytest.raises(ZeroDivisionError), subscribe(world) as changes:
        1 / 0
    with pytest.raises(ClosedError):
        changes.drain()


def test_a_subscription_can_be_drained_after_its_world_is_dropped():
    world = World()
    changes = world.subscribe(Position)
    world.spawn(Position(1, 2))
    world.tick()
    del world
    gc.collect()
    assert [change.value for change in changes.drain()] == [Position(1, 2)]
