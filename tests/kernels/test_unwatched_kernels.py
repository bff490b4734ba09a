"""A kernel notes no changes while nothing watches its types, and misses none once anything does."""

import contextlib
import io

import numpy as np
import pytest

from ecsreact import Component, World, arrays, kernel


class Counter(Component):
    value: int = 0


class Step(Component):
    size: int = 0


@kernel
def count(counter: Counter, step: Step, loud_at: int) -> None:
    if counter.value == loud_at:
        print("here")
    counter.value += step.size


def counters(world, rows):
    """Every third counter stands still."""
    numbers = np.arange(rows)
    ids = world.spawn_batch(rows, arrays(Counter, value=numbers), arrays(Step, size=numbers % 3))
    return ids, world.query(Counter, Step)


@pytest.mark.parametrize("rows", [1, 9, 64, 73, 5000, 20_001])
def test_every_row_runs_once_whether_or_not_it_is_watched(world, rows):
    ids, query = counters(world, rows)
    query.run(count, -1)
    collector = world.collector(query, changed=Counter)
    collector.drain()
    query.run(count, -1)
    assert sorted(collector.drain().changed) == [id for at, id in enumerate(ids) if at % 3]
    collector.close()
    query.run(count, -1)
    assert world.get_batch(ids, Counter).value.tolist() == [at + 3 * (at % 3) for at in range(rows)]


def test_a_subscription_that_starts_during_the_loop_hears_the_rest_of_it():
    world, subscriptions = World(), []
    ids, query = counters(world, 300)
    # Earlier rows stand still: a loop that works on copies would store them after the subscription.
    world.set_batch(ids[:100], Step(0))

    class Subscriber(io.StringIO):
        def write(self, text):
            if not subscriptions:
                subscriptions.append(world.subscribe(Counter))
            return len(text)

    with contextlib.redirect_stdout(Subscriber()):
        query.run(count, 100)
    world.tick()
    later = [id for at, id in enumerate(ids) if at >= 100 and at % 3]
    assert subscriptions[0].drain().entities.tolist() == later
