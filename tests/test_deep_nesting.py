"""Values nested far deeper than the stack are freed, compared and hashed without a crash."""

import weakref

import pytest

from ecsreact import Component, World
from isolated import isolated
from probes import Box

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


@isolated
def test_comparing_or_hashing_a_long_chain_is_a_recursion_error():
    one = other = None
    for _ in range(DEPTH * 5):
        one, other = Link(one), Link(other)
    with pytest.raises(RecursionError):
        one == other
    with pytest.raises(RecursionError):
        hash(one)
