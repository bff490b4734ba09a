"""Edge values in subscriptions, observers, collectors, commands, clones and checkpoints."""

import gc
import weakref
from dataclasses import field

import pytest

from ecsreact import (
    ChangeKind,
    ChildOf,
    CodecRegistry,
    Component,
    DeltaStream,
    EcsError,
    Entity,
    OnChanged,
    OnRelationSet,
    OnSet,
    ReactiveSystem,
    Relation,
    Replica,
    Vec2,
    World,
)

LINKED = ChangeKind.RELATION_LINKED
CHANGED = ChangeKind.VALUE_CHANGED
UNLINKED = ChangeKind.RELATION_UNLINKED


class Road(Relation):
    length: float = 1.0
    lanes: int = 1


class Owner(Relation, exclusive=True):
    share: int = 1


class Part(Relation, on_target_despawn="despawn"):
    share: int = 1


class Contact(Relation, symmetric=True):
    weight: float = 1.0


class Joint(Relation):
    anchor: Entity
    offset: Vec2 = Vec2(0, 0)
    notes: list = field(default_factory=list)


class Plain(Relation): ...


class Mass(Component):
    kilos: float = 0.0


@pytest.fixture
def world():
    return World()


@pytest.fixture
def ids(world):
    return [world.spawn() for _ in range(3)]


def heard(world, subscription):
    world.tick()
    return [(c.kind, c.entity, c.related, c.old, c.value) for c in subscription.drain()]


def record(world, what, **options):
    events = []

    def note(event):
        events.append((event.entity, event.new_target, event.old, event.value))

    world.observe(OnChanged, what, note, **options)
    return events


def test_a_subscription_has_the_values_of_a_link_a_write_and_an_unlink(world, ids):
    a, b, _ = ids
    roads = world.subscribe(Road)
    world.relate(a, Road(2), b)
    assert heard(world, roads) == [(LINKED, a, b, None, Road(2))]
    world.edge(a, Road, b).length = 3
    world.relate(a, Road(4), b)
    assert heard(world, roads) == [(CHANGED, a, b, Road(2), Road(4))]
    world.edge(a, Road, b).length = 5
    world.unrelate(a, Road, b)
    assert heard(world, roads) == [
        (CHANGED, a, b, Road(4), Road(5)),
        (UNLINKED, a, b, Road(5), None),
    ]


def test_an_equal_value_a_value_put_back_and_the_class_alone_are_no_change(world, ids):
    a, b, _ = ids
    world.relate(a, Road(2), b)
    roads = world.subscribe(Road)
    world.relate(a, Road(2), b)
    world.relate(a, Road, b)
    world.edge(a, Road, b).length = 9
    world.edge(a, Road, b).length = 2
    assert heard(world, roads) == []


def test_an_edge_that_takes_the_place_of_a_written_one_inherits_no_change(world, ids):
    a, b, c = ids
    world.relate(a, Road(2), b)
    roads = world.subscribe(Road, coalesce=True)
    world.edge(a, Road, b).length = 3
    world.unrelate(a, Road, b)
    world.relate(a, Road(7), c)
    assert heard(world, roads) == [(UNLINKED, a, b, Road(2), None), (LINKED, a, c, None, Road(7))]


@pytest.mark.parametrize("length", [2, 3])
def test_coalescing_makes_an_unlink_and_a_relink_a_value_change_or_nothing(world, ids, length):
    a, b, _ = ids
    world.relate(a, Road(2), b)
    roads = world.subscribe(Road, coalesce=True)
    world.unrelate(a, Road, b)
    world.tick()
    world.relate(a, Road(length), b)
    assert heard(world, roads) == ([] if length == 2 else [(CHANGED, a, b, Road(2), Road(3))])


def test_fields_keeps_only_the_value_changes_of_those_fields(world, ids):
    a, b, c = ids
    world.relate(a, Road, b)
    world.relate(a, Road, c)
    lanes = world.subscribe(Road, fields=["lanes"])
    world.edge(a, Road, b).length = 3
    world.edge(a, Road, c).lanes = 2
    assert heard(world, lanes) == [(CHANGED, a, c, Road(1, 1), Road(1, 2))]


def test_a_retarget_reports_the_old_edge_with_its_value_and_the_new_with_its_own(world, ids):
    a, b, c = ids
    world.relate(a, Owner(5), b)
    owners = world.subscribe(Owner)
    world.relate(a, Owner, c)
    assert heard(world, owners) == [
        (UNLINKED, a, b, Owner(5), None),
        (LINKED, a, c, None, Owner(1)),
    ]


def test_a_cascade_reports_the_last_value_of_each_edge(world, ids):
    a, b, c = ids
    world.relate(b, Part(2), a)
    world.relate(c, Part(3), b)
    parts = world.subscribe(Part)
    world.despawn(a)
    assert heard(world, parts) == [(UNLINKED, c, b, Part(3), None), (UNLINKED, b, a, Part(2), None)]


def test_a_symmetric_edge_is_reported_in_both_directions_and_a_loop_once(world, ids):
    a, b, c = ids
    world.relate(a, Contact(1), b)
    world.relate(c, Contact(1), c)
    contacts, events = world.subscribe(Contact), record(world, Contact)
    world.edge(b, Contact, a).weight = 2
    world.edge(c, Contact, c).weight = 2
    expected = [(*ends, Contact(1), Contact(2)) for ends in [(b, a), (a, b), (c, c)]]
    assert events == expected
    assert heard(world, contacts) == [(CHANGED, *each) for each in expected]


def test_changes_give_edge_values_as_arrays_and_tables(world, ids):
    a, b, c = ids
    world.relate(a, Road(2), b)
    roads = world.subscribe(Road)
    world.relate(a, Road(7), c)
    world.edge(a, Road, b).length = 3
    world.tick()
    changes = roads.drain()
    assert changes.related.tolist() == [c, b]
    assert changes.values.length.tolist() == [7, 3]
    assert changes.to_dict()["old.length"].tolist() == [0, 2]
    pytest.importorskip("pyarrow")
    assert changes.to_arrow()["old.length"].to_pylist() == [None, 2]


def test_on_changed_follows_on_relation_set_and_fires_again_for_a_new_value(world, ids):
    a, b, _ = ids
    events = record(world, Road)
    world.observe(OnRelationSet, Road, lambda event: events.append("set"))
    world.relate(a, Road(2), b)
    world.relate(a, Road(2), b)
    world.relate(a, Road, b)
    world.edge(a, Road, b).length = 3
    assert events == ["set", (a, b, None, Road(2)), (a, b, Road(2), Road(3))]


def test_on_changed_sees_the_value_stored_in_both_directions(world, ids):
    a, b, _ = ids
    world.relate(a, Contact(1), b)
    seen = []

    def look_back(event):
        seen.append(world.edge(event.new_target, Contact, event.entity).weight)

    world.observe(OnChanged, Contact, look_back)
    world.edge(a, Contact, b).weight = 2
    assert seen == [2, 2]


def test_on_changed_can_name_a_target_or_a_source_and_hear_of_what_exists(world, ids):
    a, b, c = ids
    world.relate(a, Road(2), b)
    world.relate(a, Road(3), c)
    to_c = record(world, world.query().related(Road, c), existing=True)
    from_b = record(world, Road, entity=b)
    world.edge(a, Road, b).length = 4
    world.edge(a, Road, c).length = 5
    world.relate(b, Road(6), a)
    assert to_c == [(a, c, None, Road(3)), (a, c, Road(3), Road(5))]
    assert from_b == [(b, a, None, Road(6))]


def test_an_event_about_a_component_has_nothing_left_of_one_about_an_edge(world, ids):
    a, b, _ = ids
    world.set(a, Mass(1))
    events = record(world, world.query().having(Mass).related(Road))
    world.relate(a, Road(2), b)
    world.set(a, Mass(2))
    assert events == [(a, b, None, Road(2)), (a, None, Mass(1), Mass(2))]


def test_an_observer_can_clamp_the_value_that_it_hears_of(world, ids):
    a, b, _ = ids

    def clamp(event):
        if event.value.weight > 1:
            world.edge(event.entity, Contact, event.new_target).weight = 1

    world.observe(OnChanged, Contact, clamp)
    world.relate(a, Contact(5), b)
    assert world.edge(a, Contact, b).weight == world.edge(b, Contact, a).weight == 1


@pytest.mark.parametrize(("event", "relation"), [(OnChanged, Plain), (OnSet, Road)])
def test_an_observer_that_no_edge_could_fire_is_refused(world, event, relation):
    with pytest.raises(EcsError, match="nothing here could fire"):
        world.observe(event, relation, print)


def test_a_collector_has_the_sources_of_the_edges_whose_values_changed(world, ids):
    a, b, c = ids
    world.relate(a, Road(2), b)
    world.relate(c, Road(2), b)
    collector = world.collector(Road, changed=[Road])
    collector.drain()
    world.edge(a, Road, b).length = 3
    world.edge(c, Road, b).length = 2
    assert collector.drain().changed.tolist() == [a]


def test_a_reactive_system_runs_for_a_new_edge_value(world, ids):
    a, b, _ = ids
    runs = []

    class Reroute(ReactiveSystem):
        changed = Road

        def define_query(self, world):
            return world.query().related(Road)

        def execute(self, found, time):
            runs.append(found.changed.tolist())

    world.relate(a, Road(2), b)
    world.add_system(Reroute())
    world.step(1)
    world.edge(a, Road, b).length = 3
    world.run(2, dt=1)
    assert runs == [[], [a]]


def test_a_reported_edge_value_is_read_only_and_names_the_way_to_the_edge(world, ids):
    events = record(world, Road)
    world.relate(ids[0], Road(2), ids[1])
    with pytest.raises(AttributeError, match=r"use world\.edge\("):
        events[0][-1].length = 3


def test_a_history_a_trace_and_a_touch_of_a_relation_are_refused(world, ids):
    with pytest.raises(EcsError, match="give the edge a new object"):
        world.touch(ids[0], Road)
    with pytest.raises(EcsError, match="subscribe_relation"):
        world.history(Road)
    with pytest.raises(EcsError, match="takes a component or a tag"):
        world.trace(ids[0], Road)


def test_commands_leave_the_values_that_their_calls_would(world, ids):
    a, b, c = ids
    world.relate(b, Owner(5), a)
    with world.commands() as commands:
        commands.relate(a, Owner(7), b)
        commands.relate(a, Owner, b)
        commands.relate(b, Owner, c)
        commands.relate(b, Owner, a)
    assert (world.edge(a, Owner, b).share, world.edge(b, Owner, a).share) == (7, 1)


def test_a_clone_has_its_own_values_with_ids_that_point_into_the_copy(world, ids):
    root, child, outside = ids
    world.relate(child, ChildOf, root)
    world.relate(root, Joint(child, Vec2(1, 2), ["oiled"]), outside)
    world.relate(child, Joint(outside), root)
    copy = world.clone(root)
    [copied_child] = world.sources(ChildOf, copy)
    joint = world.edge(copy, Joint, outside)
    assert (joint.anchor, joint.offset, joint.notes) == (copied_child, (1, 2), ["oiled"])
    assert joint.notes is not world.edge(root, Joint, outside).notes
    assert world.edge(copied_child, Joint, copy).anchor == outside


def test_a_clone_keeps_symmetric_edges_whole_and_reports_each_direction_once(world, ids):
    root, child, outside = ids
    world.relate(child, ChildOf, root)
    world.relate(child, Contact(2), root)
    world.relate(outside, Contact(3), root)
    events = record(world, Contact)
    copy = world.clone(root)
    [inner] = world.sources(ChildOf, copy)
    assert sorted((source, target, value.weight) for source, target, _, value in events) == sorted(
        [(inner, copy, 2), (copy, inner, 2), (outside, copy, 3), (copy, outside, 3)]
    )
    assert world.targets(copy, Contact) == [inner, outside]


def test_a_restore_rewinds_values_and_reports_only_those_that_differ(world, ids):
    a, b, c = ids
    world.relate(a, Road(2), b)
    world.relate(a, Road(2), c)
    checkpoint = world.checkpoint()
    world.edge(a, Road, b).length = 3
    roads, events = world.subscribe(Road), record(world, Road)
    world.restore(checkpoint)
    assert world.edge(a, Road, b).length == 2
    assert events == [(a, b, Road(3), Road(2))]
    assert heard(world, roads) == [(CHANGED, a, b, Road(3), Road(2))]


def test_a_stream_sends_a_value_that_was_put_back_just_after_it_started(world, ids):
    a, b, _ = ids
    codecs, copy = CodecRegistry(Road), World()
    world.relate(a, Road(2), b)
    with world.subscribe(Road):
        world.edge(a, Road, b).length = 3
        stream, replica = DeltaStream(world, codecs), Replica(copy, codecs)
        replica.apply(stream.drain())
        world.edge(a, Road, b).length = 2
        world.tick()
    replica.apply(stream.drain())
    assert copy.edge(replica.local(a), Road, replica.local(b)).length == 2


def test_a_cycle_through_an_old_edge_value_is_collected():
    world = World()
    a = world.spawn()
    roads = world.subscribe(Joint)
    world.relate(a, Joint(a, notes=[world, roads]), a)
    world.edge(a, Joint, a).notes = []
    alive = weakref.ref(world)
    del world, roads
    gc.collect()
    assert alive() is None
