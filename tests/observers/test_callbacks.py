"""What a callback's own calls and assignments do: at once, or from the queue."""

from itertools import pairwise

import pytest

from components import Damaged, Frozen, Health, Position, Velocity
from ecsreact import (
    ChangeKind,
    ChildOf,
    ComponentExistsError,
    DeadEntityError,
    EcsError,
    OnAdd,
    OnChanged,
    OnRemove,
    OnSet,
    World,
    arrays,
)
from scenes import VALUE_EVENTS, chain, spawn_many


def currents(heard):
    return [value.current for *_, value in heard]


def test_a_component_added_in_on_add_is_there_when_spawn_returns(world, hear, give):
    seen, heard = [], hear(Velocity, OnAdd)

    @world.on(OnAdd, Position)
    def complete(event):
        world.add(event.entity, Velocity(1, 1))
        seen.append(world.has(event.entity, Velocity))

    entity = give(world, Position())
    assert (seen, heard) == ([False], [(OnAdd, entity, None, Velocity(1, 1))])
    assert world.get(entity, Velocity) == Velocity(1, 1)


def test_additions_and_removals_wait_for_the_callback_to_end(world, inside, give, take_away):
    old, healthy = world.spawn(Health(1)), world.query(Health)

    def act():
        take_away(world, old, Health)
        return give(world, Health(2)), healthy.entities().tolist()

    new, seen = inside(act)
    assert (seen, list(healthy)) == ([old], [(new, Health(2))])


def test_edges_and_ticks_wait_too(world, inside):
    (root, middle, leaf), edges = chain(world, 3), world.subscribe_relation(ChildOf)

    def act():
        world.relate(leaf, ChildOf, root)
        world.tick()
        world.unrelate(middle, ChildOf)
        return world.ancestors(leaf, ChildOf), world.current_tick, len(edges.drain())

    assert inside(act) == ([middle, root], 0, 0)
    assert (world.sources(ChildOf, root), world.current_tick) == ([leaf], 1)
    assert edges.drain().entities.tolist() == [leaf, leaf]


def test_the_queue_is_first_in_first_out(world, hear):
    heard = hear(Health, OnAdd)

    @world.on(OnAdd, Health)
    def branch(event):
        if event.value.current < 4:
            world.spawn(Health(2 * event.value.current))
            world.spawn(Health(2 * event.value.current + 1))

    world.spawn(Health(1))
    assert currents(heard) == list(range(1, 8))


def test_a_queued_spawn_has_its_id_at_once_and_says_that_it_is_queued(world, inside):
    def act():
        value = Health(1)
        entity = world.spawn(value)
        value.current = 2
        assert entity not in world and not world.has(entity, Health)
        assert world.try_get(entity, Health) is None
        for read in (lambda: world.get(entity, Health), lambda: world.targets(entity, ChildOf)):
            with pytest.raises(DeadEntityError, match="queued"):
                read()
        return entity

    assert world.get(inside(act), Health) == Health(1)


def test_spawning_during_spawn_batch_leaves_the_batch_intact(world):
    world.observe(OnAdd, Frozen, lambda _: world.spawn(Health(-1)))
    ids = world.spawn_batch(100, arrays(Health, current=range(100)), Frozen)
    assert world.get_batch(ids, Health).current.tolist() == list(range(100))
    assert len(set(world)) == 200


@pytest.mark.parametrize("again", ["remove", "despawn"])
def test_on_remove_may_take_away_what_is_going(world, hear, take_away, again):
    entity, heard = world.spawn(Health()), hear(Health, OnRemove)
    types = [Health] if again == "remove" else []
    world.observe(OnRemove, Health, lambda _: getattr(world, again)(entity, *types))
    take_away(world, entity, Health)
    assert len(heard) == 1 and not world.has(entity, Health)


def test_an_unrelated_assignment_is_stored_and_observed_at_once(world, hear, write):
    entity, seen = world.spawn(Position(), Health(1)), []
    heard = hear(Health, OnChanged)

    @world.on(OnSet, Position)
    def hurt(_):
        world.get(entity, Health).current = 2
        seen.extend([currents(heard), world.get_batch([entity], Health).current.tolist()])

    write(world, entity, Position(1, 0))
    assert seen == [[2], [2]]


def test_an_assignment_in_on_add_follows_the_first_value(world, hear, give):
    world.observe(OnAdd, Health, lambda event: setattr(event.row[0], "current", 2))
    heard = hear(Health, OnChanged)
    entity = give(world, Health(1))
    assert (currents(heard), world.get(entity, Health)) == ([1, 2], Health(2))


def test_a_clamp_in_on_changed_is_seen_after_the_value_that_it_clamps(world, hear, write):
    entity = world.spawn(Health(50))
    earlier, changes = hear(Health, OnChanged), world.subscribe(Health)

    @world.on(OnChanged, Health)
    def clamp(event):
        event.row[0].current = min(event.value.current, 100)

    later = hear(Health, OnChanged)
    write(world, entity, Health(150))
    assert currents(earlier) == currents(later) == [150, 100]
    world.tick()
    (change,) = changes.drain().of(ChangeKind.VALUE_CHANGED)
    assert (change.old, change.value) == (Health(50), Health(100))


def test_an_assignment_in_on_set_replaces_one_field_of_the_incoming_value(world, hear):
    entity, heard = world.spawn(Health(1, 1)), []
    hear(Health, OnChanged, into=heard)

    @world.on(OnSet, Health)
    def overrule(event):
        overrule.close()
        event.row[0].current = 9

    world.set(entity, Health(2, 2))
    assert [each[3] for each in heard] == [Health(2, 2), Health(9, 2)]


@pytest.mark.parametrize("way", ["batch", "block"])
def test_two_callbacks_that_subtract_from_a_third_row_both_count(world, way):
    *attackers, victim = ids = spawn_many(world, 3, Health(0))
    for attacker in attackers:

        @world.on(OnChanged, Health, entity=attacker)
        def attack(_):
            world.get(victim, Health).current -= 5

    if way == "batch":
        world.set_batch(ids, Health(50))
    else:
        with world.query(Health).columns() as (_, health):
            health.current = 50
    assert world.get_batch(ids, Health).current.tolist() == [50, 50, 40]


def test_handles_read_the_newest_queued_value_and_other_reads_the_stored(world, inside, write):
    entity = world.spawn(Health(1))

    def act():
        world.set(entity, Health(5))
        write(world, entity, Health(10))
        world.get(entity, Health).current += 1
        ((_, row),) = world.query(Health)
        return row.current, world.get_batch([entity], Health).current.tolist()

    assert inside(act) == (11, [1])
    assert world.get(entity, Health) == Health(11)


def test_queued_writes_skip_rows_that_died_first(world, inside, write):
    doomed, spared = spawn_many(world, 2, Health(1))

    def act():
        world.despawn(doomed)
        write(world, doomed, Health(2))
        world.set_batch([doomed, spared], arrays(Health, current=[3, 4]))
        world.remove_batch([doomed, spared], Frozen)
        return world.spawn(Health(5))

    new = inside(act)
    assert dict(iter(world.query(Health))) == {spared: Health(4), new: Health(5)}


def test_a_queued_assignment_skips_a_removed_component(world, hear, inside):
    entity = world.spawn(Health(1))
    heard = hear(Health, *VALUE_EVENTS)

    def act():
        world.remove(entity, Health)
        world.get(entity, Health).current = 2

    inside(act)
    assert (heard, world.has(entity, Health)) == ([(OnRemove, entity, Health(1), None)], False)


def test_a_queued_call_fails_when_applied_and_the_rest_go_on(world, inside):
    entity = world.spawn(Health(1))

    def act():
        world.add(entity, Health(2))
        world.add(entity, Frozen)

    with pytest.raises(ComponentExistsError):
        inside(act)
    assert (world.get(entity, Health), world.has(entity, Frozen)) == (Health(1), True)


def test_a_wrong_argument_is_refused_in_the_callback(world, inside):
    entity = world.spawn(Health(1))

    def act():
        world.set(entity, Health(2))
        with pytest.raises(TypeError):
            world.get(entity, Health).current = "many"
        with pytest.raises(TypeError):
            world.spawn(Health)

    inside(act)
    assert list(world.query(Health)) == [(entity, Health(2))]


def test_a_callback_may_drain_but_not_wait(world, inside):
    changes = world.subscribe(Health)
    entity = world.spawn(Health())
    world.tick()
    assert inside(lambda: changes.drain(timeout=0)).entities.tolist() == [entity]
    with pytest.raises(RuntimeError) as caught:
        inside(lambda: changes.drain(timeout=5))
    assert isinstance(caught.value, EcsError)


@pytest.mark.parametrize("length", [100, 5000])
def test_a_chain_of_assignments_completes_with_bounded_nesting(world, length):
    ids, running, depths = spawn_many(world, length, Health(0)), [], []
    following = dict(pairwise(ids))

    @world.on(OnChanged, Health)
    def pass_on(event):
        running.append(event)
        depths.append(len(running))
        if event.entity in following:
            world.get(following[event.entity], Health).current = event.value.current + 1
        running.pop()

    world.get(ids[0], Health).current = 1
    assert world.get_batch(ids, Health).current.tolist() == list(range(1, length + 1))
    assert max(depths) == 64


def test_a_callback_changes_another_world_at_once(world, inside):
    other = World()
    assert inside(lambda: other.spawn(Health()) in other)


def test_a_loop_skips_entities_that_its_callbacks_despawn(world):
    ids, visited = spawn_many(world, 4, Health()), []
    world.observe(Damaged, None, lambda _: world.despawn_batch(ids[1::2]))
    for entity, _ in world.query(Health):
        visited.append(entity)
        world.trigger(entity, Damaged(1))
    assert visited == ids[::2]
