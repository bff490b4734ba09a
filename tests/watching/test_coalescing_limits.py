"""A coalescing subscription overflows when its net change passes its limit, and no sooner."""

import random

import pytest

from components import Box, Health, Targeting
from ecsreact import SubscriptionOverflowError, World


def change_health(world, rng, entity):
    if rng.random() < 0.3 and world.has(entity, Health):
        world.remove(entity, Health)
    else:
        world.set(entity, Health(rng.randrange(2), rng.randrange(2)))


def change_box(world, rng, entity):
    if not world.has(entity, Box):
        world.add(entity, Box())
    elif rng.random() < 0.3:
        world.touch(entity, Box)
    else:
        world.remove(entity, Box)


def change_edge(world, rng, entity):
    change = rng.choice([world.relate, world.unrelate])
    change(entity, Targeting, rng.choice(sorted(world)[:2]))


SUBJECTS = {
    "values": (change_health, lambda world, **options: world.subscribe(Health, **options)),
    "one field": (
        change_health,
        lambda world, **options: world.subscribe(Health, fields=["current"], **options),
    ),
    "touches": (change_box, lambda world, **options: world.subscribe(Box, **options)),
    "edges": (change_edge, lambda world, **options: world.subscribe_relation(Targeting, **options)),
}
TICKS = 60


@pytest.mark.parametrize("subject", SUBJECTS)
@pytest.mark.parametrize("seed", range(3))
def test_the_limit_is_on_the_net_change_at_each_tick(subject, seed):
    change, subscribe = SUBJECTS[subject]
    world, rng = World(), random.Random(seed)
    ids = world.spawn_batch(30, Health(0, 0), Box()).tolist()
    # Each of these is drained once, and so gives the net length by another way.
    witnesses = [subscribe(world, coalesce=True) for _ in range(TICKS)]
    limited = {limit: subscribe(world, coalesce=True, limit=limit) for limit in range(1, 61)}
    lengths = []
    for witness in witnesses:
        for _ in range(12):
            change(world, rng, rng.choice(ids))
        world.tick()
        last = witness.drain()
        lengths.append(len(last))
    assert 1 < max(lengths) < 60
    for limit, subscription in limited.items():
        if limit < max(lengths):
            with pytest.raises(SubscriptionOverflowError):
                subscription.drain()
        else:
            assert subscription.drain().entities.tolist() == last.entities.tolist()


def test_the_count_starts_again_after_a_drain(world):
    first, second, third = world.spawn_batch(3, Health(0)).tolist()
    subscription = world.subscribe(Health, coalesce=True, limit=2)
    for pair in (first, second), (second, third), (third, first):
        for _ in range(3):
            for entity in pair:
                world.get(entity, Health).current += 1
            world.tick()
        assert world.stats()["undrained_changes"] == 2
        assert sorted(subscription.drain().entities.tolist()) == sorted(pair)
