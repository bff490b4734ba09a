"""Events of the user's own, sent with `trigger`."""

import pytest

from components import Clicked, Damaged, Frozen, Health, Targeting
from ecsreact import DeadEntityError, Disabled, Event, OnAdd, col
from scenes import chain, spawn_many


def test_a_trigger_reaches_the_observers_whose_query_matches_now(world, hear):
    entity, hidden = world.spawn(Health(1)), world.spawn(Health(1), Disabled)
    living = hear(world.query(Health).where(col(Health).current > 0), Damaged)
    everyone, of_hidden = hear(None, Damaged), hear(None, Damaged, entity=hidden)
    others = hear(Frozen, Damaged, into=hear(None, Clicked))
    world.trigger(entity, Damaged(1))
    world.trigger(hidden, Damaged(2))
    world.set(entity, Health(0))
    world.trigger(entity, Damaged(3))
    sent = [(Damaged, e, Damaged(amount)) for amount, e in enumerate([entity, hidden, entity], 1)]
    assert (everyone, living, of_hidden, others) == (sent, sent[:1], sent[1:2], [])


def test_the_payload_is_a_read_only_copy(world):
    entity, payload, kept = world.spawn(Health()), Damaged(1), []
    world.observe(Damaged, Health, kept.append)
    world.trigger(entity, payload)
    payload.amount = 2
    (event,) = kept
    assert (event.payload, event.origin, event.row) == (Damaged(1), entity, (Health(),))
    with pytest.raises(AttributeError):
        event.payload.amount = 3


def test_only_a_bubbling_event_goes_on_to_the_matching_ancestors(world):
    (root, bare, middle, leaf, _), heard = chain(world, 5, Health()), []
    world.remove(bare, Health)
    for event in (Clicked, Damaged):
        world.observe(event, Health, lambda each: heard.append((each.entity, each.origin)))
    world.trigger(leaf, Clicked())
    world.trigger(middle, Damaged(1))
    assert heard == [(leaf, leaf), (middle, leaf), (root, leaf), (middle, middle)]


def test_stop_ends_the_bubbling_after_the_current_entity(world, hear):
    _, middle, leaf = chain(world, 3)
    world.observe(Clicked, None, lambda event: event.stop(), entity=middle)
    heard = hear(None, Clicked)
    for _ in range(2):
        world.trigger(leaf, Clicked())
    assert [each[1] for each in heard] == [leaf, middle] * 2


def test_bubbling_round_a_cycle_visits_each_entity_once(world, hear):
    class Alarm(Event, bubble=Targeting): ...

    ids, heard = chain(world, 3, relation=Targeting), hear(None, Alarm)
    world.relate(ids[0], Targeting, ids[-1])
    world.trigger(ids[-1], Alarm())
    assert [each[1] for each in heard] == ids[::-1]


def test_a_trigger_queued_after_a_despawn_is_dropped(world, hear, inside):
    (doomed, spared), heard = spawn_many(world, 2), hear(None, Clicked)

    def act():
        world.despawn(doomed)
        world.trigger(doomed, Clicked())
        world.trigger(spared, Clicked())
        return list(heard)

    assert inside(act) == []
    assert heard == [(Clicked, spared, Clicked())]


@pytest.mark.parametrize("wrong", [Damaged, Health(), OnAdd, None])
def test_only_an_event_instance_is_triggered(world, refused, wrong):
    entity = world.spawn()
    with refused(TypeError):
        world.trigger(entity, wrong)


def test_a_trigger_on_a_dead_entity_is_refused_even_unobserved(world, refused):
    dead = world.spawn()
    world.despawn(dead)
    with refused(DeadEntityError, match=str(dead)):
        world.trigger(dead, Damaged(1))
