"""Ctrl-C, other threads and forks in the middle of a drain or an apply."""

import _thread
import asyncio
import dataclasses
import itertools
import operator
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from components import Frozen, Health, Inventory, Position
from ecsreact import ChildOf, CodecRegistry, DeltaStream, FormatError, OnAdd, Replica, World
from forks import needs_fork
from interrupts import at_each_point
from isolated import isolated
from replication import CODECS, Link, contents
from scenes import chain


@pytest.mark.parametrize("timeout", [None, 5])
def test_an_interrupted_stream_has_it_all_in_its_next_delta(timeout):
    for interrupt in at_each_point():
        link, deltas = Link(World()), []
        parent, _ = chain(link.source, 2, Inventory(None, ["key"]))
        link.source.tick()

        def drain(link=link, deltas=deltas):
            deltas.append(link.stream.drain(timeout))

        interrupt(drain)
        link.source.add(parent, Position(1, 2))
        for delta in [*deltas, link.delta()]:
            link.replica.apply(delta)
        link.assert_mirrored()


def test_an_interrupted_wait_leaves_the_stream_open():
    for interrupt in itertools.islice(at_each_point(), 30):
        link = Link(World())
        interrupt(link.stream.drain, 0.001)
        link.source.spawn(Position())
        link.sync().assert_mirrored()


@pytest.mark.parametrize("coalesce", [False, True])
def test_a_signal_during_a_drain_leaves_the_changes_in_the_subscription(world, coalesce):
    healths = world.subscribe(Health, coalesce=coalesce)
    entity = world.spawn(Health(1))
    world.tick()
    # A process started in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Nothing between these two looks for signals, so this one is pending as the drain starts.
    steps = [_thread.interrupt_main, healths.drain]
    with pytest.raises(KeyboardInterrupt):
        list(map(operator.call, steps))
    world.set(entity, Health(2))
    world.tick()
    assert healths.drain().values.current.tolist() == ([2] if coalesce else [1, 2])


@pytest.mark.parametrize("kind", ["subscription", "stream"])
def test_an_interrupted_async_for_loses_nothing(kind):
    async def take(source, heard):
        async for drained in source:
            heard.append(drained)
            return

    async def main():
        for interrupt in at_each_point():
            world, heard = World(), []
            source = DeltaStream(world, CODECS) if kind == "stream" else world.subscribe(Health)
            world.spawn(Health(1))
            world.tick()
            # It is driven by hand, so that each point is the library's and not the event loop's.
            taking = take(source, heard)
            taking.send(None)
            interrupt(finish, taking)
            taking.close()
            assert [bool(each) for each in (*heard, source.drain())].count(True) == 1

    def finish(coroutine):
        with suppress(StopIteration):
            coroutine.send(None)

    asyncio.run(main())


def eventful_link():
    """A link, and a delta that spawns, despawns, links, and points in and out of the query."""
    source = World()
    owner, hidden = source.spawn(), source.spawn(Frozen)
    bags = [source.spawn(Inventory(target)) for target in (owner, hidden, owner)]
    link = Link(source, query=source.query().without(Frozen)).sync()
    source.add(owner, Frozen)
    source.remove(hidden, Frozen)
    source.set(bags[2], Inventory(source.spawn(Frozen)))
    source.relate(source.spawn(Position()), ChildOf, bags[0])
    return link, link.delta()


def held_by(link):
    return contents(link.world, set(link.world), link.replica.source), link.replica.tick


@pytest.mark.parametrize("observed", [False, True])
def test_an_interrupted_apply_is_whole_or_not_at_all_and_can_be_repeated(observed):
    outcomes = set()
    for interrupt in at_each_point():
        link, delta = eventful_link()
        if observed:
            link.world.observe(OnAdd, Position, lambda _: None)
        before = held_by(link)
        if interrupt(link.replica.apply, delta) and held_by(link) == before:
            outcomes.add("not at all")
            link.replica.apply(delta)
        else:
            outcomes.add("whole")
            link.assert_mirrored()
            # A signal that is handled after the return is no longer the replica's to know of.
            with suppress(FormatError):
                link.replica.apply(delta)
        link.assert_mirrored()
        link.source.remove_batch(list(link.source), Frozen)
        link.sync().assert_mirrored()
    assert outcomes == {"whole", "not at all"}


def test_a_delta_whose_observer_was_interrupted_may_be_applied_once_more():
    def press_ctrl_c(_):
        raise KeyboardInterrupt

    link, delta = eventful_link()
    link.world.observe(OnAdd, Position, press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        link.replica.apply(delta)
    link.replica.apply(delta)
    link.assert_mirrored()
    with pytest.raises(FormatError, match="repeated"):
        link.replica.apply(delta)


class Pause:
    """A codec's function that stops the first thread to call it, until `go` is set."""

    def __init__(self, then):
        self.then, self.reached, self.go = then, threading.Event(), threading.Event()

    def __call__(self, value):
        if not self.reached.is_set():
            self.reached.set()
            self.go.wait()
        return self.then(value)


def health_codecs(encode=lambda health: health.current, decode=Health):
    codecs = CodecRegistry()
    codecs.register(Health, encode=encode, decode=decode)
    return codecs


def test_a_drain_that_runs_out_of_memory_can_be_repeated(world):
    def encode(health):
        if shortages:
            raise shortages.pop()
        return health.current

    shortages, mirror = [MemoryError()], World()
    entity, codecs = world.spawn(Health(7)), health_codecs(encode)
    stream, replica = DeltaStream(world, codecs), Replica(mirror, codecs)
    with pytest.raises(MemoryError):
        stream.drain()
    replica.apply(stream.drain())
    assert mirror.get(replica.local(entity), Health) == Health(7)


@isolated
def test_a_callback_can_drain_while_another_thread_encodes_and_waits_for_the_world():
    world, deltas = World(), []
    pause = Pause(lambda _: len(world))
    world.spawn(Health())
    stream = DeltaStream(world, health_codecs(encode=pause))

    def drain(_):
        pause.go.set()
        deltas.append(stream.drain())

    world.observe(OnAdd, Position, drain)
    with ThreadPoolExecutor() as pool:
        other = pool.submit(stream.drain)
        pause.reached.wait()
        world.spawn(Position())
    assert [bool(delta) for delta in (*deltas, other.result())] == [True, False]


@isolated
def test_of_two_threads_that_apply_one_delta_the_second_is_refused():
    source, world, pause = World(), World(), Pause(Health)
    source.spawn(Health())
    delta = DeltaStream(source, health_codecs()).drain()
    replica = Replica(world, health_codecs(decode=pause))
    with ThreadPoolExecutor() as pool:
        other = pool.submit(replica.apply, delta)
        pause.reached.wait()
        replica.apply(delta)
        pause.go.set()
        with pytest.raises(FormatError, match="repeated"):
            other.result()
    assert len(world) == 1


@needs_fork
@pytest.mark.parametrize("call", ["drain", "apply"])
@isolated
def test_a_forked_child_goes_on_with_a_delta_that_a_lost_thread_had_begun(call):
    source, world = World(), World()
    source.spawn(Health(7))
    if call == "drain":
        codecs = health_codecs(encode=(pause := Pause(lambda health: health.current)))
    else:
        codecs = health_codecs(decode=(pause := Pause(Health)))
    stream, replica = DeltaStream(source, codecs), Replica(world, codecs)
    delta = stream.drain() if call == "apply" else None

    def send():
        replica.apply(delta or stream.drain())

    with ThreadPoolExecutor() as pool:
        pool.submit(send)
        pause.reached.wait()
        if not (child := os.fork()):
            try:
                signal.alarm(20)
                send()
            finally:
                os._exit(len(world) != 1)
        pause.go.set()
    assert os.waitpid(child, 0)[1] == 0


def test_worlds_that_are_equal_and_unhashable_are_waited_on_apart():
    @dataclasses.dataclass
    class Game(World):
        level: int = 0

    async def count(source):
        return len([drained async for drained in source])

    async def main():
        games = Game(), Game()
        sources = games[0].subscribe(Health), DeltaStream(games[1], CODECS)
        tasks = [asyncio.create_task(count(source)) for source in sources]
        for game, source, task in zip(games, sources, tasks, strict=True):
            game.spawn(Health())
            game.tick()
            for _ in range(10):
                await asyncio.sleep(0)
            assert not task.done()
            source.close()
            assert await asyncio.wait_for(task, 20) == 1

    asyncio.run(main())
