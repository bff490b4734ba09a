"""Values nested far deeper than the stack are freed, compared and hashed without a crash."""

import gc
import types
import weakref

import pytest

from components import Health, Label
from ecsreact import Component, Event, OnAdd, ReactiveEntitySet, World, col
from isolated import isolated
from probes import Box, on_a_stack_of

DEPTH = 100_000


class Link(Component, frozen=True):
    next: object = None


def wrapped(how, inner, world, subscription):
    if how == "component":
        return Link(inner)
    world.despawn(world.spawn(Link(inner)))
    world.tick()
    changes = subscription.drain()
    return changes if how == "changes" else changes[0]


@pytest.mark.parametrize("how", ["component", "changes", "change"])
@isolated
def test_a_long_chain_is_freed_to_its_end(how):
    world, chain = World(), Box()
    subscription, end = world.subscribe(Link), weakref.ref(chain)
    for _ in range(DEPTH):
        chain = wrapped(how, chain, world, subscription)
    assert end() is not None
    del chain
    assert end() is None


class Ping(Event):
    content: object = None


class Text(str):
    """Can hold an object, and be the constant of a condition."""


def holding(inner):
    """A callable that holds `inner` with no container between, as those limit their own depth."""
    return types.MethodType(print, inner)


def holder_of(kind, inner, shared):
    if kind == "observer":
        with shared.observe(OnAdd, Health, inner if callable(inner) else holding(inner)) as own:
            return own
    if kind == "query":
        text = Text()
        text.content = inner
        return shared.query(Label).where(col(Label).text == text)
    if kind == "commands":
        commands = shared.commands()
        commands.spawn(Link(inner))
        return commands
    if kind == "event":
        return Ping(inner)
    if kind == "connection":
        return ReactiveEntitySet(Link).on_item_added.connect(holding(inner))
    if kind == "index":
        return World().index(Health, key=holding(inner))
    world = World()
    if kind == "subscription":
        subscription = world.subscribe(Link)
        world.spawn(Link(inner))
        world.tick()
        return subscription
    world.spawn(Link(inner))
    return world.checkpoint() if kind == "checkpoint" else world


@pytest.mark.parametrize(
    "kind",
    [
        "observer",
        "query",
        "commands",
        "event",
        "connection",
        "index",
        "subscription",
        "checkpoint",
        "world",
    ],
)
@isolated
def test_a_chain_of_any_class_is_freed_on_a_small_stack(kind):
    shared, chain = World(), [Box()]
    end = weakref.ref(chain[0])
    for _ in range(5_000):
        chain[0] = holder_of(kind, chain[0], shared)
    assert end() is not None
    on_a_stack_of(128, lambda: (chain.clear(), gc.collect()))
    assert end() is None


@isolated
def test_a_long_chain_of_observers_can_be_called_and_freed():
    world, chain = World(), len
    for _ in range(DEPTH):
        chain = holder_of("observer", chain, world)
    assert chain("abc") == 3
    del chain


@isolated
def test_a_collection_in_the_middle_of_freeing_a_chain_releases_nothing():
    freed = []

    class Collects:
        def __del__(self):
            gc.collect()
            freed.append(1)

    world, last = World(), None
    links = world.subscribe(Link)
    for _ in range(40):
        last = wrapped("change", (last, Collects()), world, links)
    del last
    assert len(freed) == 40


@isolated
def test_comparing_or_hashing_a_long_chain_is_a_recursion_error():
    one = other = None
    for _ in range(DEPTH * 5):
        one, other = Link(one), Link(other)
    with pytest.raises(RecursionError):
        one == other
    with pytest.raises(RecursionError):
        hash(one)
