"""`OnEnter` and `OnExit` follow who matches a query, and strictly alternate."""

import pytest

from components import Burning, Frozen, GroupOf, Health, Position, Targeting
from ecsreact import Abstract, Disabled, OnAdd, OnChanged, OnEnter, OnExit, OnRemove, col
from scenes import MATCH_EVENTS, chain, spawn_many


def visit(entity):
    return [(OnEnter, entity), (OnExit, entity)]


@pytest.fixture
def dead(world):
    return world.query(Health).where(col(Health).current <= 0)


def test_gaining_and_losing_a_type_is_an_enter_and_an_exit(world, hear, give, take_away):
    heard = hear(Health, *MATCH_EVENTS)
    entity = give(world, Health())
    take_away(world, entity, Health)
    assert heard == visit(entity)


@pytest.mark.parametrize("tag", [Disabled, Abstract])
def test_hiding_is_an_exit_and_showing_an_enter(world, hear, tag):
    heard = hear(Health, *MATCH_EVENTS)
    unmoved = hear(world.query(Health).including(tag), *MATCH_EVENTS)
    entity = world.spawn(Health())
    world.add(entity, tag)
    world.remove(entity, tag)
    world.despawn(entity)
    assert (heard, unmoved) == (visit(entity) * 2, visit(entity))


def test_losing_an_excluded_type_is_an_enter_but_not_by_dying(world, hear, despawn):
    freed, doomed = spawn_many(world, 2, Position(), Health())
    heard = hear(world.query(Health).without(Position), *MATCH_EVENTS)
    despawn(world, doomed)
    world.remove(freed, Position)
    world.add(freed, Position())
    assert heard == visit(freed)


def test_replacing_a_component_is_neither(world, hear, rewrite):
    write, first, second = rewrite
    entity = world.spawn(first)
    heard = hear(type(first), *MATCH_EVENTS)
    write(world, entity, second)
    assert heard == []


def test_a_condition_is_followed_through_every_write(world, hear, write, dead):
    entity, heard = world.spawn(Health(5)), hear(dead, *MATCH_EVENTS)
    for current in (3, 0, -1, 2, 4):
        write(world, entity, Health(current))
    assert heard == visit(entity)


def test_any_of_enters_with_the_first_type_and_exits_with_the_last(world, hear):
    heard = hear(world.query().any_of(Frozen, Burning), *MATCH_EVENTS)
    entity = world.spawn(Frozen)
    world.add(entity, Burning)
    world.remove(entity, Frozen)
    assert heard == [(OnEnter, entity)]
    world.remove(entity, Burning)
    assert heard == visit(entity)


def test_related_enters_with_the_first_edge_and_exits_with_the_last(world, hear, despawn):
    source, first, second = spawn_many(world, 3)
    heard = hear(Targeting, *MATCH_EVENTS)
    free = hear(world.query().without(Targeting), *MATCH_EVENTS, entity=source)
    world.relate(source, Targeting, first)
    world.relate(source, Targeting, second)
    world.unrelate(source, Targeting, first)
    assert heard == [(OnEnter, source)]
    despawn(world, second)
    assert (heard, free) == (visit(source), visit(source)[::-1])


def test_a_retarget_exits_the_old_target_before_it_enters_the_new(world, hear):
    red, unit = chain(world, 2, relation=GroupOf)
    blue, heard = world.spawn(), hear(GroupOf, *MATCH_EVENTS)
    for target in (blue, red):
        hear(world.query().related(GroupOf, target), *MATCH_EVENTS, into=heard)
    world.relate(unit, GroupOf, blue)
    assert heard == [(OnExit, unit), (OnEnter, unit)]


def test_an_exit_comes_after_a_removal_and_before_a_despawn(world):
    (stripped, doomed), seen = spawn_many(world, 2, Health()), []
    world.observe(OnExit, Health, lambda event: seen.append(world.has(event.entity, Health)))
    world.remove(stripped, Health)
    world.despawn(doomed)
    assert seen == [False, True]


def test_states_within_one_operation_do_not_count(world, hear, dead):
    heard = hear(world.query(Health).without(Frozen), *MATCH_EVENTS, into=hear(dead, *MATCH_EVENTS))
    entity = world.spawn(Health(), Frozen)
    world.set(entity, Health(1))
    world.remove(entity, Frozen, Health)
    world.add(entity, Health(), Frozen)
    assert heard == []


def test_states_between_nested_assignments_do_not_count(world, hear, write, dead):
    entity = world.spawn(Position(), Health(5))
    heard = hear(dead, *MATCH_EVENTS)

    @world.on(OnChanged, Position)
    def dip(_):
        health = world.get(entity, Health)
        health.current = 0
        health.current = 5

    write(world, entity, Position(1, 0))
    assert heard == []


def test_an_enter_is_judged_before_the_queue_is_applied(world, hear):
    heard = hear(Health, *MATCH_EVENTS)
    world.observe(OnAdd, Health, lambda event: world.remove(event.entity, Health))
    entity = world.spawn(Health())
    assert heard == visit(entity)


@pytest.mark.parametrize("event", [OnExit, OnRemove])
def test_a_dying_entity_does_not_enter_again(world, hear, despawn, dead, event):
    entity = world.spawn(Position(), Health(5), Frozen)
    heard = hear(world.query(Health).without(Frozen), OnEnter, into=hear(dead, *MATCH_EVENTS))

    @world.on(event, Position)
    def revive(_):
        world.get(entity, Health).current = 0
        world.remove(entity, Frozen)

    despawn(world, entity)
    assert heard == []


def test_a_disabled_observer_keeps_following_who_matches(world):
    left, heard = world.spawn(Health()), []
    observer = world.observe(OnExit, Health, lambda event: heard.append(event.entity))
    observer.disable()
    came = world.spawn(Health())
    world.remove(left, Health)
    observer.enable()
    world.clear()
    assert heard == [came]


def test_an_observer_registered_in_a_callback_follows_later_matches(world, hear):
    entity, heard = world.spawn(Health()), []
    with world.on(OnRemove, Health)(lambda _: hear(Position, *MATCH_EVENTS, into=heard)):
        world.remove(entity, Health)
    world.add(entity, Position())
    world.despawn(entity)
    assert heard == visit(entity)
