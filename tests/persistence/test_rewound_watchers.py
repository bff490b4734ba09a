"""`checkpoint(watchers=...)` gives those named what they had waiting; and `event.restoring`.

`tests/model/rewinds` holds them to that over random runs. These are the cases that it leaves out.
"""

import asyncio
import contextlib
import gc
import threading
import weakref

import pytest

import probes
from components import Box, Damaged, Frozen, Health, Position
from ecsreact import (
    ClosedError,
    CodecRegistry,
    DeltaStream,
    EcsError,
    OnAdd,
    OnChanged,
    OnEnter,
    OnExit,
    OnRelationRemove,
    OnRelationSet,
    OnRemove,
    OnSet,
    ReactiveEntitySet,
    ReactiveSystem,
    Relation,
    Replica,
    SubscriptionOverflowError,
    World,
    arrays,
    col,
)
from interrupts import at_each_point
from scenes import raising


class Carries(Relation):
    load: object = None


class Healer(ReactiveSystem):
    changed = Health

    def __init__(self, then=lambda: None):
        self.then, self.runs = then, []

    def define_query(self, world):
        return world.query(Health)

    def execute(self, found, time):
        self.runs.append(lists(found))
        self.then()


def lists(found):
    return found.entered.tolist(), found.changed.tolist(), found.exited.tolist()


def healths(changes):
    return [(c.old and c.old.current, c.value and c.value.current) for c in changes]


def space_of(world):
    return world.space(col(Position).x, col(Position).y, cell=4)


MAKERS = {
    "subscription": lambda world: world.subscribe(Health),
    "lifecycle": lambda world: world.subscribe_entity_lifecycle(),
    "collector": lambda world: world.collector(Health, changed=Health),
    "history": lambda world: world.history(Health),
    "contacts": lambda world: space_of(world).contacts(1),
    "reader": lambda world: world.events(Damaged),
}
each_sort = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


def drain(watcher):
    return watcher.balance_all() if hasattr(watcher, "balance_all") else watcher.drain()


def stir(world):
    """Give a watcher of any sort something to report."""
    world.spawn_batch(2, Health(), Position())
    world.emit(Damaged(1))
    world.tick()


# What comes back


@each_sort
def test_a_watcher_has_again_what_it_had_waiting_at_each_restore(make):
    world = World()
    watcher = make(world)
    stir(world)
    checkpoint = world.checkpoint(watchers=watcher)
    first = repr(drain(watcher))
    for _ in range(3):
        stir(world)
        world.restore(checkpoint)
        world.tick()
        found = drain(watcher)
        assert found
        assert repr(found) == first
        assert not drain(watcher)


def test_published_changes_keep_their_ticks_and_the_others_get_the_next():
    world = World()
    hero, named, unnamed = world.spawn(Health(1)), world.subscribe(Health), world.subscribe(Health)
    world.set(hero, Health(2))
    world.tick()
    world.set(hero, Health(3))
    checkpoint = world.checkpoint(watchers=[named])
    world.set(hero, Health(4))
    world.run(5, 1)
    unnamed.drain()

    world.restore(checkpoint)
    world.tick()
    changes = named.drain()
    assert (healths(changes), changes.ticks.tolist()) == ([(1, 2), (2, 3)], [0, 6])
    assert healths(unnamed.drain()) == [(4, 3)]


def test_a_history_has_again_the_touches_that_waited_and_no_others():
    world = World()
    early, late, renewed = world.spawn_batch(3, Box()).tolist()
    named, unnamed = world.history(Box), world.history(Box)
    named.balance_all()
    for entity in early, renewed:
        world.touch(entity, Box)
    checkpoint = world.checkpoint(watchers=[named])
    named.balance_all()
    world.touch(late, Box)
    unnamed.balance_all()

    world.restore(checkpoint)
    world.remove(renewed, Box)
    world.add(renewed, Box())
    for history, expected in (named, [True, False, False]), (unnamed, [False] * 3):
        assert [history.diff(entity).is_changed for entity in (early, late, renewed)] == expected


def test_a_write_through_a_drained_array_does_not_reach_the_checkpoint():
    world = World()
    named = world.subscribe(Health)
    world.spawn(Health(1))
    world.tick()
    checkpoint = world.checkpoint(watchers=[named])
    probes.add_through(named.drain().values.current, [0], 5)
    world.restore(checkpoint)
    assert healths(named.drain()) == [(None, 1)]


def test_a_watcher_may_be_named_twice_and_by_any_iterable():
    world = World()
    watchers = [make(world) for make in MAKERS.values()]
    stir(world)
    checkpoint = world.checkpoint(watchers=iter(watchers * 2))
    first = [repr(drain(watcher)) for watcher in watchers]
    world.restore(checkpoint)
    assert [repr(drain(watcher)) for watcher in watchers] == first


def test_a_group_stands_for_its_reactive_members():
    world = World()
    group = world.system_group()
    healer = group.add_system(Healer())
    group.add_system(lambda world, time: None)
    hero = world.spawn(Health())
    checkpoint = world.checkpoint(watchers=[group])
    world.step(1)
    world.restore(checkpoint)
    world.step(1)
    assert healer.runs == [([hero], [], [])] * 2


def test_a_stream_that_starts_after_a_restore_is_right_about_what_was_not_yet_ticked():
    world, codecs = World(), CodecRegistry()
    codecs.register(Health)
    hero, named = world.spawn(Health(1)), world.subscribe(Health)
    world.set(hero, Health(2))
    checkpoint = world.checkpoint(watchers=[named])
    world.tick()
    world.restore(checkpoint)

    stream = DeltaStream(world, codecs, query=world.query(Health))
    replica = Replica(copy := World(), codecs)
    replica.apply(stream.drain())
    world.set(hero, Health(1))
    world.tick()
    replica.apply(stream.drain())
    assert [health.current for _, health in copy.query(Health)] == [1]
    assert not named.drain()


def test_a_restore_does_not_count_against_the_limit_of_a_subscription_that_it_rewinds():
    world = World()
    ids = world.spawn_batch(10, Health())
    named, unnamed = world.subscribe(Health, limit=5), world.subscribe(Health, limit=5)
    checkpoint = world.checkpoint(watchers=[named])
    for half in ids[:5], ids[5:]:
        world.set_batch(half, Health(1))
        world.tick()
        assert len(named.drain()) == len(unnamed.drain()) == 5
    world.restore(checkpoint)
    world.tick()
    assert not named.drain()
    with pytest.raises(SubscriptionOverflowError):
        unnamed.drain()


def test_what_came_back_counts_against_the_limit():
    world = World()
    named = world.subscribe(Health, coalesce=True, limit=3)
    world.spawn_batch(3, Health())
    world.tick()
    checkpoint = world.checkpoint(watchers=[named])
    named.drain()
    world.restore(checkpoint)
    assert world.stats()["undrained_changes"] == 3
    world.spawn(Health())
    world.tick()
    world.restore(checkpoint)
    with pytest.raises(SubscriptionOverflowError):
        named.drain()


# Closing and dropping


@each_sort
@pytest.mark.parametrize("closes_first", [False, True])
def test_one_that_was_closed_stays_closed(make, closes_first):
    world = World()
    watcher = make(world)
    stir(world)
    if closes_first:
        watcher.close()
    checkpoint = world.checkpoint(watchers=[watcher])
    watcher.close()
    world.restore(checkpoint)
    with pytest.raises(ClosedError):
        drain(watcher)
    assert not world.stats()["tracked_types"]


@each_sort
def test_a_checkpoint_does_not_keep_a_watcher_alive(make):
    world = World()
    watcher = make(world)
    stir(world)
    checkpoint, reference = world.checkpoint(watchers=[watcher]), weakref.ref(watcher)
    del watcher
    assert reference() is None
    world.restore(checkpoint)
    assert not world.stats()["tracked_types"]


def test_a_system_that_was_removed_stays_so_and_one_added_again_starts_afresh():
    world = World()
    hero, healer = world.spawn(Health()), world.add_system(Healer())
    world.step(1)
    checkpoint = world.checkpoint(watchers=[healer])
    world.remove_system(healer)
    world.restore(world.checkpoint(watchers=[healer]))
    world.restore(checkpoint)
    world.step(1)
    assert len(healer.runs) == 1
    world.add_system(healer)
    world.restore(checkpoint)
    world.step(1)
    assert healer.runs == [([hero], [], [])] * 2


def test_a_cycle_through_anything_that_waited_is_collected():
    def make_cycles():
        world, boxes = World(), [probes.Box() for _ in range(5)]
        watchers = [world.subscribe(Box), world.subscribe(Carries), world.history(Box)]
        hero = world.spawn(Box(boxes[0]))
        watchers[2].balance_all()
        world.set(hero, Box(boxes[1]))
        world.relate(hero, Carries(boxes[2]), hero)
        world.tick()
        world.despawn(world.spawn(Box(boxes[3])))
        world.set(hero, Box())
        world.edge(hero, Carries, hero).load = None
        world.emit(Damaged(1))
        checkpoint = world.checkpoint(watchers=watchers)
        world.restore(checkpoint)
        for box in boxes:
            box.content = checkpoint, watchers
        gc.collect()
        world.tick()
        assert watchers[0].drain()[-1].old.content.content == (checkpoint, watchers)

    before = probes.count_alive(probes.Box)
    make_cycles()
    assert probes.count_alive(probes.Box) == before


def test_restores_without_ticks_leave_nothing_behind():
    world = World()
    ids = world.spawn_batch(100, Health())
    named, _unnamed = world.subscribe(Health), world.subscribe(Health)
    world.set_batch(ids, arrays(Health, current=range(100)))
    checkpoint = world.checkpoint(watchers=[named])
    plain = world.stats()["memory"]
    world.restore(checkpoint)
    rewound = world.stats()["memory"]
    for _ in range(5):
        world.restore(checkpoint)
    assert world.stats()["memory"] == rewound
    world.tick()
    assert world.stats()["memory"] <= plain


# Systems, callbacks and threads


def test_a_system_can_try_a_move_and_if_it_then_raises_its_changes_come_again():
    def try_a_move():
        checkpoint = world.checkpoint(watchers=[healer])
        world.despawn(hero)
        world.restore(checkpoint)
        if len(healer.runs) == 1:
            raise KeyError

    world = World()
    hero, healer = world.spawn(Health()), world.add_system(Healer(try_a_move))
    with pytest.raises(KeyError):
        world.step(1)
    world.run(2, 1)
    assert healer.runs == [([hero], [], [])] * 2


def test_a_system_that_goes_back_and_then_raises_has_only_what_it_had_waiting():
    def go_back():
        if len(healer.runs) == 2:
            world.restore(checkpoint)
            raise KeyError

    world = World()
    (hero, orc), healer = world.spawn_batch(2, Health()).tolist(), world.add_system(Healer(go_back))
    world.step(1)
    world.set(hero, Health(1))
    checkpoint = world.checkpoint(watchers=[healer])
    world.despawn(orc)
    with pytest.raises(KeyError):
        world.step(1)
    world.step(1)
    assert healer.runs[1:] == [([], [hero], [orc]), ([], [hero], [])]


@each_sort
@pytest.mark.parametrize("error", [None, KeyError, KeyboardInterrupt])
def test_a_watcher_is_rewound_whatever_the_callbacks_of_the_restore_do(make, error):
    def meddle(event):
        drain(watcher)
        world.emit(Damaged(2))
        if error:
            raise error

    world = World()
    watcher = make(world)
    stir(world)
    checkpoint = world.checkpoint(watchers=[watcher])
    first = repr(drain(watcher))
    world.despawn(next(iter(world)))
    world.observe(OnEnter, Health, meddle)
    with pytest.raises(error) if error else contextlib.nullcontext():
        world.restore(checkpoint)
    world.tick()
    assert repr(drain(watcher)) == first


def test_ctrl_c_rewinds_the_world_and_all_its_watchers_or_none():
    for interrupt in at_each_point():
        world = World()
        watchers = [make(world) for make in (*MAKERS.values(), MAKERS["reader"])]
        stir(world)
        world.resources[list] = [True]
        checkpoint = world.checkpoint(list, watchers=watchers)
        for watcher in watchers:
            drain(watcher)
        world.spawn()
        world.resources[list] = [False]
        interrupt(world.restore, checkpoint)
        assert world.resources[list] == [len(world) == 2]
        assert {bool(drain(watcher)) for watcher in watchers} == {len(world) == 2}


def test_an_event_from_a_thread_that_waited_for_the_restore_is_kept():
    def spawn_and_emit():
        world.emit(Damaged(world.spawn()))

    def start_the_thread(event):
        thread.start()
        thread.join(0.02)

    world, thread = World(), threading.Thread(target=spawn_and_emit)
    reader = world.events(Damaged)
    checkpoint = world.checkpoint(watchers=[reader])
    world.spawn(Health())
    world.observe(OnRemove, Health, start_the_thread)
    world.restore(checkpoint)
    thread.join()
    assert [event.amount for event in reader.drain()] == list(world)


def waiting_checkpoint():
    world = World()
    named = world.subscribe(Health)
    world.spawn(Health(1))
    world.tick()
    checkpoint = world.checkpoint(watchers=[named])
    named.drain()
    return world, named, checkpoint


def test_a_thread_that_waits_gets_what_comes_back():
    world, named, checkpoint = waiting_checkpoint()
    restoring = threading.Timer(0.02, world.restore, [checkpoint])
    restoring.start()
    assert healths(named.drain(timeout=30)) == [(None, 1)]
    restoring.join()


def test_a_task_that_waits_gets_what_comes_back():
    world, named, checkpoint = waiting_checkpoint()

    async def main():
        asyncio.get_running_loop().call_later(0.02, world.restore, checkpoint)
        return await asyncio.wait_for(anext(aiter(named)), 30)

    assert healths(asyncio.run(main())) == [(None, 1)]


# Refusals


def refusal(world, watchers, error):
    with pytest.raises(error) as caught:
        world.checkpoint(watchers=watchers)
    assert isinstance(caught.value, EcsError)
    return str(caught.value)


@pytest.mark.parametrize(
    "make", [*MAKERS.values(), World.system_group, lambda world: world.add_system(Healer())]
)
def test_a_watcher_of_another_world_is_refused(make):
    other = World()
    assert "checkpoint of its own world" in refusal(World(), [make(other)], ValueError)


def test_a_system_that_was_never_added_is_refused():
    world, healer = World(), Healer()
    assert "add_system() it first" in refusal(world, [healer], ValueError)
    healer.world = world  # As its own `__init__` may.
    assert "add_system() it first" in refusal(world, [healer], ValueError)


@pytest.mark.parametrize(
    ("make", "remedy"),
    [
        (lambda world: world.index(col(Health).current), "right after a restore"),
        (space_of, "right after a restore"),
        (lambda world: world.observe(OnAdd, Health, print), "event.restoring"),
        (lambda world: DeltaStream(world, CodecRegistry()), "hear the restore"),
        (lambda world: world.add_system(lambda world, time: None), "only reactive systems"),
        (lambda world: world.query(Health), "only reactive systems"),
        (lambda world: world.query(Health).among([]), "only reactive systems"),
        (lambda world: type("Game", (World,), {})(), "only reactive systems"),
        (lambda world: world.trace(world.spawn(), Health), "only reactive systems"),
        (lambda world: ReactiveEntitySet(Health), "only reactive systems"),
        (lambda world: world.collector(Health).drain(), "the watcher itself"),
        (lambda world: world.subscribe(Health).drain(), "the watcher itself"),
        (lambda world: Healer, "the instance"),
        (lambda world: "healer", "only reactive systems"),
        (lambda world: None, "only reactive systems"),
    ],
)
def test_what_cannot_be_rewound_is_refused_alone_or_in_a_list(make, remedy):
    world = World()
    watcher = make(world)
    assert remedy in refusal(world, watcher, TypeError)
    assert remedy in refusal(world, [world.subscribe(Health), watcher], TypeError)


# event.restoring


@pytest.mark.parametrize(
    ("kind", "what"),
    [
        *((kind, Health) for kind in (OnAdd, OnSet, OnChanged, OnRemove, OnEnter, OnExit)),
        *((kind, Frozen) for kind in (OnAdd, OnRemove)),
        *((kind, Carries) for kind in (OnRelationSet, OnChanged, OnRelationRemove)),
    ],
)
@pytest.mark.parametrize("keeps_events", [False, True])
def test_an_event_says_whether_a_restore_caused_it(kind, what, keeps_events):
    def replace_the_hero():
        world.clear()
        hero = world.spawn(Health(), Frozen)
        world.relate(hero, Carries(), hero)

    world, heard = World(), []
    replace_the_hero()
    checkpoint = world.checkpoint()
    world.observe(
        kind, what, lambda event: heard.append(event if keeps_events else event.restoring)
    )
    for call in replace_the_hero, lambda: world.restore(checkpoint), replace_the_hero:
        call()
    assert [each.restoring if keeps_events else each for each in heard] == [False, True, False]


def test_only_the_callbacks_of_the_restore_itself_are_restoring():
    world, other, heard = World(), World(), []
    hero = world.spawn(Health(1))
    checkpoint = world.checkpoint()
    world.set(hero, Health(2))
    world.observe(OnChanged, Health, lambda event: other.spawn(Health()))
    for each in world, other:
        each.observe(OnChanged, Health, heard.append)
    world.observe(Damaged, None, heard.append)
    with world.observe(OnChanged, Health, raising(KeyError())), pytest.raises(KeyError):
        world.restore(checkpoint)
    world.trigger(hero, Damaged(1))
    assert [event.restoring for event in heard] == [False, True, False]
    assert ["restoring" in repr(event) for event in heard] == [False, True, False]
