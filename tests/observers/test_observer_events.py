"""Which events fire for components and edges, in what order, and what they carry."""

import copy
import math

import pytest

from components import Box, Frozen, GroupOf, Health, Inventory, Position, Targeting, Velocity
from ecsreact import (
    Abstract,
    ChildOf,
    Disabled,
    ObserverEvent,
    OnAdd,
    OnChanged,
    OnEnter,
    OnExit,
    OnRelationRemove,
    OnRelationSet,
    OnRemove,
    OnSet,
    StructuralObserver,
    arrays,
    col,
)
from scenes import EDGE_EVENTS, VALUE_EVENTS, Recorder, arrival, chain, replacement, spawn_many


def test_a_new_component_fires_add_set_and_changed(world, hear, give, sort):
    heard = hear(type(sort[0]), *reversed(VALUE_EVENTS))
    entity = give(world, sort[0])
    assert heard == arrival(entity, sort[0])


def test_a_write_fires_set_before_the_store_and_changed_after(world, hear, write):
    entity, shown = world.spawn(Health(1)), []
    heard = hear(Health, *VALUE_EVENTS)
    for event in (OnSet, OnChanged):
        world.observe(event, Health, lambda each: shown.append(each.row[0].current))
    write(world, entity, Health(2))
    assert (heard, shown) == (replacement(entity, Health(1), Health(2)), [1, 2])


def test_the_changes_of_a_write_lead_from_the_old_value_to_the_new(world, hear, rewrite):
    write, first, second = rewrite
    entity = world.spawn(first)
    before, after = hear(type(first), OnSet), hear(type(first), OnChanged)
    write(world, entity, second)
    assert [each[1:] for each in before] == [each[1:] for each in after]
    assert [first, *(each[3] for each in after)] == [*(each[2] for each in after), second]


def test_each_field_assignment_is_one_change_and_set_is_one(world, hear):
    entity = world.spawn(Position(0, 0))
    heard, position = hear(Position, OnChanged), world.get(entity, Position)
    position.x, position.y = 1, 2
    world.set(entity, Position(3, 4))
    assert [each[3] for each in heard] == [Position(1, 0), Position(1, 2), Position(3, 4)]


def test_a_removal_fires_while_the_value_is_still_there(world, hear, take_away, sort):
    kind, entity, shown = type(sort[0]), world.spawn(sort[0]), []
    heard = hear(kind, *VALUE_EVENTS)
    world.observe(OnRemove, kind, lambda _: shown.append(copy.copy(world.get(entity, kind))))
    take_away(world, entity, kind)
    assert (heard, shown) == ([(OnRemove, entity, sort[0], None)], [sort[0]])


def test_a_tag_fires_when_it_really_comes_or_goes(world, hear, give, take_away):
    heard = hear(Frozen, OnAdd, OnRemove)
    world.remove(world.spawn(), Frozen)
    entity = give(world, Frozen)
    world.add(entity, Frozen)
    take_away(world, entity, Frozen)
    assert heard == [(OnAdd, entity, None, None), (OnRemove, entity, None, None)]


def test_an_equal_write_another_type_and_a_table_move_fire_nothing(world, hear, write):
    entity = world.spawn(Position(math.nan, 1), Velocity())
    heard = hear(Position, *VALUE_EVENTS)
    write(world, entity, Position(math.nan, 1))
    write(world, entity, Velocity(1, 1))
    world.add(entity, Frozen)
    world.remove(entity, Velocity)
    assert heard == []


def test_the_same_object_again_and_touch_are_changes(world, hear, assign):
    value = Inventory(None, ["key"])
    entity = world.spawn(value)
    heard = hear(Inventory, *VALUE_EVENTS)
    assign(world, entity, value)
    world.touch(entity, Inventory)
    assert heard == replacement(entity, value, value) * 2


def test_selected_types_fire_and_the_other_terms_filter(world, hear):
    query = world.query(Position, Velocity).having(Health).without(Frozen).optional(Box)
    heard = hear(query, OnAdd, OnRemove)
    world.spawn(Position(), Velocity())
    world.spawn(Position(), Velocity(), Health(), Frozen)
    entity = world.spawn(Position(), Health())
    world.add(entity, Velocity(1, 1), Box())
    world.remove(entity, Box)
    world.remove(entity, Position)
    world.despawn(entity)
    assert heard == [(OnAdd, entity, None, Velocity(1, 1)), (OnRemove, entity, Position(), None)]


def test_having_types_fire_when_nothing_is_selected(world, hear):
    heard = hear(world.query().having(Health).without(Frozen), OnChanged)
    world.spawn(Health(), Frozen)
    entity = world.spawn(Health())
    assert heard == [(OnChanged, entity, None, Health())]


def test_a_condition_filters_changes(world, hear, write):
    entity = world.spawn(Health(5))
    heard = hear(world.query(Health).where(col(Health).current <= 0), OnChanged)
    for current in (3, 0, 7):
        write(world, entity, Health(current))
    assert heard == [(OnChanged, entity, Health(3), Health(0))]


@pytest.mark.parametrize("tag", [Disabled, Abstract])
def test_a_hidden_entity_fires_only_for_a_query_that_names_the_tag(world, hear, tag):
    plain = hear(Health, *VALUE_EVENTS)
    paired = hear(world.query(Health).including(Disabled, Abstract), OnAdd, OnRemove)
    named, of_the_tag = hear(world.query(Health).having(tag), OnAdd), hear(tag, OnAdd)
    entity = world.spawn(Health(1), tag)
    world.set(entity, Health(2))
    world.despawn(entity)
    assert (plain, named, of_the_tag) == ([], paired[:1], [(OnAdd, entity, None, None)])
    assert paired == [(OnAdd, entity, None, Health(1)), (OnRemove, entity, Health(2), None)]


def test_an_event_may_be_kept_with_fixed_values_and_a_live_row(world):
    entity, kept, data = world.spawn(Health(1), Position()), [], object()
    query = world.query(Health, Position).optional(Velocity)
    world.observe(OnChanged, query, kept.append, user_data=data)
    world.set(entity, Health(2))
    world.set(entity, Health(3))
    event = kept[0]
    assert isinstance(event, ObserverEvent) and event.world is world and event.user_data is data
    assert (event.type, event.old, event.value) == (Health, Health(1), Health(2))
    assert {event.relation, event.old_target, event.new_target, event.payload} == {None}
    assert event.row == (Health(3), Position(), None)
    event.row[1].x = 9
    assert world.get(entity, Position).x == 9
    for value in (event.old, event.value):
        with pytest.raises(AttributeError, match=r"world\.get"):
            value.current = 0


def test_a_retarget_is_one_set_and_no_remove(world, hear):
    unit, red, blue = spawn_many(world, 3)
    heard = hear(GroupOf, *EDGE_EVENTS)
    of_red, of_blue = (hear(world.query().related(GroupOf, t), *EDGE_EVENTS) for t in (red, blue))
    for target in (red, red, blue):
        world.relate(unit, GroupOf, target)
    world.relate(unit, Targeting, red)
    world.unrelate(unit, GroupOf)
    assert of_red == [(OnRelationSet, unit, None, red)]
    assert of_blue == [(OnRelationSet, unit, red, blue), (OnRelationRemove, unit, blue, None)]
    assert heard == of_red + of_blue


def test_an_observer_of_one_target_ignores_the_other_edges_of_its_sources(world, hear):
    target, source = chain(world, 2, relation=Targeting)
    heard = hear(world.query().related(Targeting, target), *EDGE_EVENTS)
    world.relate(source, Targeting, source)
    world.despawn(source)
    assert heard == [(OnRelationRemove, source, target, None)]


def test_an_edge_is_there_for_both_of_its_events_and_other_terms_filter(world):
    unit, bare, seen = world.spawn(Health()), world.spawn(), []

    def look(event):
        seen.append((event.relation, event.row, world.targets(event.entity, Targeting)))

    for event in EDGE_EVENTS:
        world.observe(event, world.query(Health).related(Targeting), look)
    for source in (unit, bare):
        world.relate(source, Targeting, bare)
        world.unrelate(source, Targeting, bare)
    assert seen == [(Targeting, (Health(),), [bare])] * 2


def test_a_spawn_fires_structural_observers_then_each_argument_then_enter(world, hear):
    world.spawn(Position(), Health())
    heard = hear(Health, OnEnter, *VALUE_EVENTS, into=hear(Position, *VALUE_EVENTS))
    world.observe_structural_changes(Recorder(heard))
    entity = world.spawn(Health(), Frozen, Position())
    assert heard == [
        ("entity_created", entity),
        ("component_added", entity, world.type_index(Health)),
        ("tag_added", entity, world.type_index(Frozen)),
        ("component_added", entity, world.type_index(Position)),
        *arrival(entity, Health()),
        *arrival(entity, Position()),
        (OnEnter, entity),
    ]


def test_a_despawn_fires_exit_then_edges_then_remove_then_structural(world, hear, despawn):
    target, entity, source = chain(world, 3, Health(), relation=Targeting)
    heard = hear(Targeting, OnRelationRemove, into=hear(Health, OnRemove, OnExit))
    world.observe_structural_changes(Recorder(heard))
    despawn(world, entity)
    assert heard[:4] == [
        (OnExit, entity),
        (OnRelationRemove, source, entity, None),
        (OnRelationRemove, entity, target, None),
        (OnRemove, entity, Health(), None),
    ]
    assert set(heard[4:-1]) == {
        ("relation_unlinked", source, world.type_index(Targeting), entity),
        ("relation_unlinked", entity, world.type_index(Targeting), target),
        ("component_removed", entity, world.type_index(Health)),
    }
    assert heard[7:] == [("entity_destroyed", entity)]


@pytest.mark.parametrize("way", ["batch", "block"])
def test_many_rows_are_stored_at_once_between_their_callbacks(world, way):
    ids, seen = spawn_many(world, 3, Health(0)), []

    def look(event):
        seen.append((event.event, event.entity, world.get_batch(ids, Health).current.tolist()))

    for event in (OnSet, OnChanged):
        world.observe(event, Health, look)
    if way == "batch":
        world.set_batch(ids, arrays(Health, current=[1, 0, 3]))
    else:
        with world.query(Health).columns() as (_, health):
            health.current = [1, 0, 3]
    phases = [(OnSet, [0, 0, 0]), (OnChanged, [1, 0, 3])]
    assert seen == [(event, entity, shown) for event, shown in phases for entity in ids[::2]]


def test_a_repeated_id_in_a_batch_fires_once_with_its_last_value(world, hear):
    entity, heard = world.spawn(), hear(Health, *VALUE_EVENTS)
    world.set_batch([entity] * 2, arrays(Health, current=[1, 2]))
    world.set_batch([entity] * 2, arrays(Health, current=[3, 4]))
    world.set_batch([entity] * 2, arrays(Health, current=[5, 4]))
    world.remove_batch([entity] * 2, Health)
    changes = arrival(entity, Health(2)) + replacement(entity, Health(2), Health(4))
    assert heard == [*changes, (OnRemove, entity, Health(4), None)]


def test_observers_of_one_event_run_in_the_order_registered(world):
    entity, order = world.spawn(Health(), Frozen), []
    plain, narrow = world.query(Health), world.query(Health).having(Frozen)
    ways = [(narrow, None), (plain, entity), (plain, None), (narrow, entity), (narrow, None)]
    for number, (what, only) in enumerate(ways):
        world.observe(
            OnSet, what, lambda e: order.append(e.user_data), entity=only, user_data=number
        )
    world.set(entity, Health(1))
    assert order == list(range(len(ways)))


def test_structural_observers_see_hidden_entities_and_no_values(world):
    entity, first, second = spawn_many(world, 3, Disabled, Health())
    world.relate(entity, ChildOf, first)
    heard = []
    with world.observe_structural_changes(Recorder(heard)):
        world.set(entity, Health(1), Disabled)
        world.relate(entity, ChildOf, second)
        world.remove(entity, Disabled)
    world.clear()
    assert heard == [
        ("relation_unlinked", entity, world.type_index(ChildOf), first),
        ("relation_linked", entity, world.type_index(ChildOf), second),
        ("tag_removed", entity, world.type_index(Disabled)),
    ]


@pytest.mark.parametrize("base", [object, StructuralObserver])
def test_a_structural_observer_needs_only_some_methods_and_runs_after(world, base, give, take_away):
    seen = []

    class Some(base):
        def on_component_added(self, entity, type_index):
            seen.append(world.has(entity, world.type_of(type_index)))

        on_component_removed = on_component_added

    world.observe_structural_changes(Some())
    take_away(world, give(world, Health()), Health)
    assert seen == [True, False]


@pytest.mark.parametrize("linked_first", [True, False])
def test_a_target_observer_hears_a_field_write_whenever_the_edge_was_made(world, linked_first):
    squad, other, unit = world.spawn(), world.spawn(), world.spawn(Position())
    world.relate(unit, GroupOf, squad if linked_first else other)
    heard = []
    query = world.query(Position).related(GroupOf, squad)
    world.observe(OnChanged, query, lambda event: heard.append(event.value.x))
    position = world.get(unit, Position)
    position.x = 1.0
    world.relate(unit, GroupOf, squad)
    position.x = 2.0
    position.x = 3.0
    assert heard == ([1, 2, 3] if linked_first else [2, 3])
