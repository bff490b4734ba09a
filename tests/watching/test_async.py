"""`async for` over subscriptions and streams."""

import asyncio
import gc
import weakref

import pytest

from components import Health
from ecsreact import DeltaStream, Replica, SubscriptionOverflowError, World
from replication import CODECS


@pytest.fixture(params=["subscription", "stream"])
def feed(request, world):
    """Return something to iterate, and a function that gives the healths that a drain adds."""
    if request.param == "subscription":
        return world.subscribe(Health), lambda changes: [each.value.current for each in changes]
    mirror = World()
    replica, healths = Replica(mirror, CODECS), mirror.subscribe(Health)

    def read(delta):
        replica.apply(delta)
        mirror.tick()
        return [each.value.current for each in healths.drain()]

    return DeltaStream(world, CODECS), read


def run(coroutine):
    """The limit turns a hang into a failure. Debug mode refuses calls that are not thread-safe."""
    return asyncio.run(asyncio.wait_for(coroutine, 20), debug=True)


def publish(world, *healths):
    for health in healths:
        world.spawn(Health(health))
        world.tick()


async def settle():
    for _ in range(5):
        await asyncio.sleep(0)


async def gather(source, read, heard):
    async for drained in source:
        heard.append(read(drained))


def test_what_is_waiting_comes_first_and_quiet_ticks_give_nothing(world, feed):
    async def main():
        publish(world, 1, 2)
        task = asyncio.create_task(gather(*feed, heard))
        for act in world.tick, lambda: publish(world, 3), world.tick, feed[0].close:
            await settle()
            act()
        await task

    heard = []
    run(main())
    assert heard == [[1, 2], [3]]


def test_ticks_from_another_thread_lose_and_repeat_nothing(world, feed):
    async def main():
        writing, heard = asyncio.create_task(asyncio.to_thread(publish, world, *range(1000))), []
        async for drained in source:
            heard += read(drained)
            if len(heard) >= 1000:
                break
        await writing
        return heard

    source, read = feed
    assert run(main()) == list(range(1000))


@pytest.mark.parametrize("turns", range(5))
def test_cancelling_at_any_turn_of_the_loop_loses_nothing(world, feed, turns):
    async def main():
        task = asyncio.create_task(gather(source, read, heard))
        await settle()
        for health in range(turns + 1):
            await asyncio.sleep(0)
            publish(world, health)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    (source, read), heard = feed, []
    run(main())
    heard.append(read(source.drain()))
    assert [health for batch in heard for health in batch] == list(range(turns + 1))


def test_an_iterator_goes_on_after_a_timeout(world, feed):
    async def main():
        drains = aiter(source)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(drains), 0.01)
        publish(world, 1)
        return read(await anext(drains))

    source, read = feed
    assert run(main()) == [1]


@pytest.mark.parametrize("when", ["before", "waiting", "thread"])
def test_closing_ends_every_loop(feed, when):
    async def main():
        tasks = [asyncio.create_task(gather(*feed, heard)) for _ in range(2)]
        if when != "before":
            await settle()
        if when == "thread":
            await asyncio.to_thread(feed[0].close)
        else:
            feed[0].close()
        await asyncio.gather(*tasks)

    heard = []
    run(main())
    assert heard == []


def test_a_loop_that_always_has_changes_lets_other_tasks_run(world, feed):
    async def main():
        other = asyncio.create_task(settle())
        publish(world, 0)
        async for _ in feed[0]:
            if other.done() or len(world) > 100:
                break
            publish(world, 0)

    run(main())
    assert len(world) < 100


def test_an_overflow_is_raised_and_does_not_look_like_an_end(world):
    async def main():
        task = asyncio.create_task(gather(world.subscribe(Health, limit=2), len, []))
        await settle()
        publish(world, 1, 2, 3)
        await task

    with pytest.raises(SubscriptionOverflowError):
        run(main())


def test_a_world_keeps_no_event_loop_once_the_wait_is_over(world, feed):
    async def main():
        task = asyncio.create_task(gather(*feed, []))
        await settle()
        assert not task.done()
        return weakref.ref(asyncio.get_running_loop())

    loop = run(main())
    publish(world, 1)
    gc.collect()
    assert loop() is None
