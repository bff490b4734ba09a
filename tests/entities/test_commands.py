"""Command buffers: order, merging, dead entities and failures."""

import pytest

from components import Damaged, Frozen, GroupOf, Health, Position, Targeting
from ecsreact import (
    ChildOf,
    Commands,
    ComponentExistsError,
    DeadEntityError,
    OnAdd,
    OnChanged,
    OnRelationSet,
    OnRemove,
    ReactionLimitError,
    RelationError,
    World,
)
from scenes import EDGE_EVENTS, VALUE_EVENTS, chain, edge_changes, raising, replacement, spawn_many


@pytest.fixture
def commands(world):
    return world.commands()


def test_nothing_happens_until_the_buffer_is_applied(world, hear, commands):
    ship, value = world.spawn(), Position(1, 2)
    heard = hear(None, Damaged, into=hear(ChildOf, *EDGE_EVENTS, into=hear(Position, OnAdd)))
    bullet = commands.spawn(value)
    value.x = 9
    commands.relate(bullet, ChildOf, ship)
    commands.trigger(bullet, Damaged(1))
    commands.unrelate(bullet, ChildOf)
    assert isinstance(commands, Commands) and (len(commands), heard, list(world)) == (4, [], [ship])
    with pytest.raises(DeadEntityError, match="queued"):
        world.set(bullet, Frozen)
    commands.apply()
    details = [(None, Position(1, 2)), (None, ship), (Damaged(1),), (ship, None)]
    assert [each[1:] for each in heard] == [(bullet, *each) for each in details]


def test_an_applied_buffer_is_empty_and_reusable(world, commands):
    for count in (1, 2):
        commands.spawn()
        commands.apply()
        commands.apply()
        assert (len(world), len(commands)) == (count, 0)


def test_an_exception_in_the_block_discards_the_buffer_and_its_ids(world, commands):
    with pytest.raises(ZeroDivisionError), commands:
        never = commands.spawn(Health())
        raise ZeroDivisionError
    commands.apply()
    assert len(world) == 0 and never not in spawn_many(world, 10)


def test_the_reactions_of_a_command_finish_before_the_next(world, hear, commands):
    heard = hear(Health, OnAdd, into=hear(Position, OnAdd))
    world.observe(OnAdd, Health, lambda event: world.add(event.entity, Position()))
    with commands:
        ids = [commands.spawn(Health()), commands.spawn(Health())]
    assert [each[1::2] for each in heard] == [(e, v) for e in ids for v in (Health(), Position())]


def test_sets_merge_into_the_last_across_commands_on_other_entities(world, hear, commands):
    entity, other = spawn_many(world, 2, Health(0))
    heard = hear(Health, *VALUE_EVENTS)
    with commands:
        for current in (1, 2, 3):
            commands.set(entity, Health(current))
            commands.set(other, Health(3 - current))
    assert heard == replacement(entity, Health(0), Health(3))


def test_merging_keeps_the_other_components_of_a_set(world, commands):
    entity = world.spawn()
    with commands:
        commands.set(entity, Health(1), Position(1, 1))
        commands.set(entity, Health(2))
    assert world.query(Health, Position).single() == (entity, Health(2), Position(1, 1))


@pytest.mark.parametrize("between", [("add", Frozen), ("remove", Frozen), ("trigger", Damaged(1))])
def test_another_command_on_the_entity_keeps_sets_apart(world, hear, commands, between):
    entity = world.spawn(Health(0))
    heard = hear(Health, OnChanged)
    with commands:
        commands.set(entity, Health(1))
        getattr(commands, between[0])(entity, between[1])
        commands.set(entity, Health(2))
    assert [each[3] for each in heard] == [Health(1), Health(2)]


@pytest.mark.parametrize(("relation", "kept"), [(GroupOf, 1), (ChildOf, 1), (Targeting, 2)])
def test_relates_merge_only_for_an_exclusive_relation(world, hear, commands, relation, kept):
    unit, *targets = spawn_many(world, 3)
    heard = hear(relation, *EDGE_EVENTS)
    with commands:
        for target in targets:
            commands.relate(unit, relation, target)
    assert heard == [(OnRelationSet, unit, None, target) for target in targets[-kept:]]


def test_ending_on_the_same_target_gives_no_event(world, hear, commands):
    (parent, child), other = chain(world, 2), world.spawn()
    heard, edges = hear(ChildOf, *EDGE_EVENTS), world.subscribe_relation(ChildOf)
    with commands:
        commands.relate(child, ChildOf, other)
        commands.relate(child, ChildOf, parent)
    assert heard == edge_changes(world, edges) == []


def test_a_child_moved_before_its_old_parent_is_despawned_lives(world, commands):
    (old, child), (first, second) = chain(world, 2), spawn_many(world, 2)
    with commands:
        commands.relate(child, ChildOf, first)
        commands.despawn(old)
        commands.relate(child, ChildOf, second)
    assert world.target(child, ChildOf) == second


def test_a_relate_is_not_merged_into_one_that_fails(world, commands):
    (child, grandchild), parent = chain(world, 2), world.spawn()
    commands.relate(child, ChildOf, parent)
    commands.relate(child, ChildOf, grandchild)
    with pytest.raises(RelationError):
        commands.apply()
    assert world.target(child, ChildOf) == parent


def test_a_relate_merges_into_one_whose_target_the_buffer_spawns(world, hear, commands):
    (child, first), heard = spawn_many(world, 2), hear(ChildOf, OnRelationSet)
    with commands:
        commands.relate(child, ChildOf, first)
        second = commands.spawn()
        commands.relate(child, ChildOf, second)
    assert heard == [(OnRelationSet, child, None, second)]


def test_merging_does_not_make_a_cycle_of_a_valid_sequence(world, commands):
    (parent, child), (first, second) = chain(world, 2), spawn_many(world, 2)
    with commands:
        commands.relate(child, ChildOf, first)
        commands.relate(parent, ChildOf, child)
        commands.relate(child, ChildOf, second)
    assert world.ancestors(parent, ChildOf) == [child, second]


def test_remove_then_despawn_is_reported_once(world, hear, published, commands):
    entity = world.spawn(Health())
    heard, changes = hear(Health, OnRemove), world.subscribe(Health)
    with commands:
        commands.remove(entity, Health)
        commands.despawn(entity)
    assert (len(heard), len(published(changes)), len(world)) == (1, 1, 0)


@pytest.mark.parametrize("died", ["before", "in the buffer"])
def test_commands_on_a_dead_entity_are_dropped_and_spare_its_slot(world, hear, commands, died):
    entity, target = world.spawn(Health(1)), world.spawn()
    heard = hear(None, Damaged, into=hear(Health, *VALUE_EVENTS))
    (world if died == "before" else commands).despawn(entity)
    with commands:
        heir = commands.spawn(Frozen)
        commands.set(entity, Health(2))
        commands.add(entity, Position())
        commands.remove(entity, Frozen)
        commands.relate(entity, ChildOf, target)
        commands.unrelate(entity, ChildOf)
        commands.trigger(entity, Damaged(1))
        commands.despawn(entity)
    assert heard == [(OnRemove, entity, Health(1), None)]
    assert (world.types_of(heir), world.sources(ChildOf, target)) == ((Frozen,), [])


@pytest.mark.parametrize("relation", [ChildOf, GroupOf, Targeting])
def test_a_relate_to_a_dead_target_applies_the_despawn_policy(world, commands, relation):
    (old, source), target = chain(world, 2, relation=relation), world.spawn()
    with commands:
        commands.relate(source, relation, target)
        world.despawn(target)
    assert (source in world) == (relation is not ChildOf)
    assert world.sources(relation, old) == ([source] if relation is Targeting else [])


@pytest.mark.parametrize(("failures", "error"), [(1, ComponentExistsError), (2, ExceptionGroup)])
def test_a_failed_command_stops_no_other_and_is_not_left_over(world, commands, failures, error):
    entity = world.spawn(Health(1))
    for _ in range(failures):
        commands.add(entity, Health(2), Position())
    commands.add(entity, Frozen)
    with pytest.raises(error):
        commands.apply()
    world.remove(entity, Health)
    commands.apply()
    assert (len(commands), world.types_of(entity)) == (0, (Frozen,))


def test_a_callback_that_raises_stops_no_later_command(world, commands):
    world.observe(OnAdd, Health, raising(ZeroDivisionError()))
    with pytest.raises(ZeroDivisionError), commands:
        ids = [commands.spawn(Health()), commands.spawn()]
    assert sorted(world) == sorted(ids)


def test_an_interrupt_discards_the_rest_of_the_buffer(world, commands):
    world.observe(OnAdd, Health, raising(KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt), commands:
        first = commands.spawn(Health())
        commands.spawn()
    assert (list(world), len(commands)) == ([first], 0)


def test_the_rest_of_a_buffer_outlasts_an_endless_reaction():
    world = World(reaction_limit=100)
    world.observe(OnAdd, Health, lambda _: world.spawn(Health()))
    with pytest.raises(ReactionLimitError), world.commands() as commands:
        ids = [commands.spawn(Health()), commands.spawn(Health()), commands.spawn()]
    assert all(entity in world for entity in ids)


def test_a_buffer_applied_in_a_callback_takes_its_place_in_the_queue(world, hear, inside, commands):
    heard = hear(Health, OnAdd)

    def act():
        buffered, before = commands.spawn(Health()), world.spawn(Health())
        commands.apply()
        assert (heard, len(commands)) == ([], 0)
        return [before, buffered, world.spawn(Health())]

    order = inside(act)
    assert [each[1] for each in heard] == order


def test_a_command_recorded_while_its_buffer_is_applied_is_not_lost(world, commands):
    world.observe(OnAdd, Health, lambda event: commands.add(event.entity, Frozen))
    with commands:
        entity = commands.spawn(Health())
    commands.apply()
    assert world.has(entity, Frozen)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("spawn", [Health]),
        ("despawn", ["1"]),
        ("add", [1, Frozen, None]),
        ("set", [1, Damaged(1)]),
        ("remove", [1, Health()]),
        ("relate", [1, Frozen, 1]),
        ("unrelate", [1, Health]),
        ("trigger", [1, Damaged]),
    ],
)
def test_a_wrong_type_is_refused_when_it_is_recorded(refused, commands, name, arguments):
    with refused(TypeError):
        getattr(commands, name)(*arguments)
    assert len(commands) == 0
