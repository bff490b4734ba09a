"""`restore` rewinds a world, and its watchers hear only what differs."""

import copy
import random

import pytest

from components import Box, Burning, Frozen, GroupOf, Health, Inventory, Label, Position, Targeting
from ecsreact import ChangeKind as Kind
from ecsreact import (
    ChildOf,
    Disabled,
    EcsError,
    OnAdd,
    OnChanged,
    OnEnter,
    OnExit,
    OnRelationSet,
    OnRemove,
    World,
    col,
)
from isolated import isolated
from probes import SLACK, count_alive, growth
from round_trips import Dice, play, populate, view
from scenes import (
    EDGE_EVENTS,
    LINKED,
    MATCH_EVENTS,
    NOTHING,
    UNLINKED,
    VALUE_EVENTS,
    Recorder,
    arrival,
    drained,
    edge_changes,
    raising,
    replacement,
    spawn_many,
)


@pytest.fixture(params=["unwatched", "subscribed", "observed"])
def watched(request, world, hear):
    """A restore takes a different path for each."""
    if request.param == "observed":
        hear(Position, *VALUE_EVENTS, *MATCH_EVENTS)
    yield request.param == "subscribed" and world.subscribe(Position)


def test_a_replay_gives_the_same_ids_values_and_order(world, watched):
    populate(world)
    before, checkpoint = view(world), world.checkpoint()
    first = play(world)
    for _ in range(2):
        world.clear()
        world.restore(checkpoint)
        assert view(world) == before
        assert play(world) == first


def test_tables_and_types_met_meanwhile_do_not_alter_a_replay(world, watched):
    def make(*extras):
        return [world.spawn(Position(), *each) for each in extras], view(world)

    world.spawn(Position())
    checkpoint, twin = world.checkpoint(), copy.deepcopy(world)
    query = world.query(Position)
    make([Burning], [Frozen])
    list(query)
    world.restore(checkpoint)
    ids, _ = make([Frozen], [Burning])
    assert ids == [twin.spawn(Position(), tag) for tag in (Frozen, Burning)]
    assert [e for e, _ in query] == [e for e, _ in twin.query(Position)]
    assert view(world) == view(twin)


@pytest.mark.parametrize("seed", range(5))
def test_branches_are_restored_in_any_order_and_mirrors_follow(world, watched, seed):
    populate(world)
    dice, branches, mirror = random.Random(seed), [], {}
    changes, index = world.subscribe(Health, existing=True), world.index(col(Health).current)
    for _ in range(25):
        branches.append((world.checkpoint(), view(world)))
        for entity in dice.sample(list(world), 3):
            if entity in world:
                world.set(entity, dice.choice([Health(dice.randrange(3)), Label("a")]))
                world.relate(world.spawn(Health(1)), dice.choice([ChildOf, Targeting]), entity)
        world.despawn(dice.choice(list(world)[-3:]))
        checkpoint, expected = dice.choice(branches)
        if dice.random() < 0.6:
            world.restore(checkpoint)
            assert view(world) == expected
        world.tick()
        for change in changes.drain():
            assert mirror.pop(change.entity, None) == change.old
            mirror |= {} if change.value is None else {change.entity: change.value}
        assert mirror == {e: world.get(e, Health) for e in world if world.has(e, Health)}
        assert sorted(index[1]) == sorted(e for e, h in world.query(Health) if h.current == 1)


def test_the_clock_rewinds_and_the_tick_keeps_counting(world):
    times = []
    world.add_system(lambda world, time: times.append((time.step, time.elapsed)), interval=0.25)
    world.run(4, 0.1)
    checkpoint = world.checkpoint()
    times.clear()
    world.run(6, 0.1)
    world.restore(checkpoint)
    assert world.current_tick == 10
    world.run(6, 0.1)
    assert times[:3] == times[3:] != []


def test_only_named_resources_rewind_and_they_are_copied_each_time(world):
    world.resources.update({random.Random: random.Random(1), Dice: Dice([])})
    checkpoint, rolls = world.checkpoint(resources=[random.Random]), world.resources[Dice].rolls
    for _ in range(3):
        rolls.append(world.resources.pop(random.Random).random())
        world.restore(checkpoint)
    assert world.resources[Dice].rolls == [rolls[0]] * 3


def test_an_edit_inside_an_object_is_not_undone_but_a_replacement_is(world, watched):
    entity = world.spawn(Inventory(None, ["key"]))
    checkpoint, inventory = world.checkpoint(), world.get(entity, Inventory)
    inventory.items.append("map")
    inventory.items = []
    world.restore(checkpoint)
    assert inventory.items == ["key", "map"]


def test_three_changes_in_ten_thousand_are_heard_as_three(world, hear, published):
    ids = spawn_many(world, 10_000, Health(), Label("a"))[::4_000]
    checkpoint = world.checkpoint()
    world.set_batch(ids, Health(1))
    changes, lifecycle = world.subscribe(Health), world.subscribe_entity_lifecycle()
    heard = hear(world.query(Health, Label), OnAdd, OnChanged, OnRemove, *MATCH_EVENTS)
    collector, history = world.collector(Health, changed=Health), world.history(Health)
    collector.drain()
    history.balance_all()
    world.restore(checkpoint)
    assert published(changes) == [(Kind.VALUE_CHANGED, e, Health(1), Health()) for e in ids]
    assert heard == [(OnChanged, e, Health(1), Health()) for e in ids]
    assert (published(lifecycle), drained(collector)) == ([], ([], ids, []))
    assert [diff.entity for diff in history.diff_all()] == ids


def test_a_change_of_order_alone_is_not_heard(world, hear, published):
    first, *_ = (world.spawn(Health(n)) for n in range(4))
    before, checkpoint = view(world), world.checkpoint()
    world.add(first, Frozen)
    world.remove(first, Frozen)
    changes, collector = world.subscribe(Health), world.collector(Health, changed=Health)
    heard = hear(Health, *VALUE_EVENTS, *MATCH_EVENTS)
    world.observe_structural_changes(Recorder(heard))
    collector.drain()
    world.restore(checkpoint)
    assert (published(changes), heard, drained(collector)) == ([], [], NOTHING)
    assert view(world) == before


def test_each_write_is_undone(world, rewrite, hear, published):
    write, first, second = rewrite
    entity, checkpoint = world.spawn(first), world.checkpoint()
    write(world, entity, second)
    changes, heard = world.subscribe(type(first)), hear(type(first), *VALUE_EVENTS)
    world.restore(checkpoint)
    assert heard == replacement(entity, second, first)
    assert published(changes) == [(Kind.VALUE_CHANGED, entity, second, first)]


def test_each_removal_is_undone(world, take_away, hear, published):
    entity, checkpoint = world.spawn(Health(3)), world.checkpoint()
    take_away(world, entity, Health)
    changes, heard = world.subscribe(Health), hear(Health, *VALUE_EVENTS, *MATCH_EVENTS)
    world.restore(checkpoint)
    assert heard == [*arrival(entity, Health(3)), (OnEnter, entity)]
    assert published(changes) == [(Kind.COMPONENT_ADDED, entity, None, Health(3))]


def test_each_addition_is_undone(world, give, hear, published):
    checkpoint = world.checkpoint()
    entity = give(world, Health(3))
    changes, heard = world.subscribe(Health), hear(Health, *VALUE_EVENTS, *MATCH_EVENTS)
    world.restore(checkpoint)
    assert sorted(heard, key=len) == [(OnExit, entity), (OnRemove, entity, Health(3), None)]
    assert published(changes) == [(Kind.COMPONENT_REMOVED, entity, Health(3), None)]


def test_conditions_and_tags_decide_who_enters_and_exits(world, hear):
    weak, strong = world.spawn(Health(1)), world.spawn(Health(99))
    checkpoint, query = world.checkpoint(), world.query(Health).where(col(Health).current < 9)
    world.add(weak, Disabled)
    world.set(strong, Health(2))
    heard, collector = hear(query, *MATCH_EVENTS), world.collector(query)
    collector.drain()
    world.restore(checkpoint)
    assert set(heard) == {(OnEnter, weak), (OnExit, strong)}
    assert drained(collector) == ([weak], [], [strong])


def test_a_retarget_is_undone_as_a_retarget(world, hear):
    unit, old, new = spawn_many(world, 3)
    world.relate(unit, GroupOf, old)
    checkpoint = world.checkpoint()
    world.relate(unit, GroupOf, new)
    heard, edges = hear(GroupOf, *EDGE_EVENTS), world.subscribe_relation(GroupOf)
    world.restore(checkpoint)
    assert heard == [(OnRelationSet, unit, new, old)]
    assert edge_changes(world, edges) == [(UNLINKED, unit, new), (LINKED, unit, old)]


def test_no_cascade_or_cycle_check_stops_a_restore(world, watched):
    upper, lower = spawn_many(world, 2, Position())
    world.relate(lower, ChildOf, upper)
    before, checkpoint = view(world), world.checkpoint()
    world.relate(lower, ChildOf, world.spawn())
    world.relate(upper, ChildOf, lower)
    world.restore(checkpoint)
    assert view(world) == before


def test_a_ship_whose_arrival_spawns_a_turret_gets_one_turret(world):
    world.observe(OnAdd, Health, lambda e: world.relate(world.spawn(Label()), ChildOf, e.entity))
    ship = world.spawn(Health())
    before, checkpoint, following = view(world), world.checkpoint(), world.spawn()
    world.despawn(ship)
    world.restore(checkpoint)
    assert view(world) == before
    assert (len(world.query(Label)), world.spawn()) == (1, following)


@pytest.mark.parametrize("event", [OnRemove, OnChanged])
def test_a_failing_callback_does_not_stop_a_restore(world, event):
    entity = world.spawn(Health())
    before, checkpoint = view(world), world.checkpoint()
    world.set(entity, Health(1))
    world.spawn(Health())
    world.observe(event, Health, raising(ZeroDivisionError()))
    with pytest.raises(ZeroDivisionError):
        world.restore(checkpoint)
    assert view(world) == before


def test_an_id_that_returns_is_a_removal_and_an_addition(world, published):
    entity, checkpoint = world.spawn(Health()), world.checkpoint()
    plain, net = world.subscribe(Health), world.subscribe(Health, coalesce=True)
    collector, history = world.collector(Health), world.history(Health)
    collector.drain()
    history.balance_all()
    world.despawn(entity)
    world.restore(checkpoint)
    assert [kind for kind, *_ in published(plain)] == [Kind.COMPONENT_REMOVED, Kind.COMPONENT_ADDED]
    assert drained(collector) == ([entity], [], [entity])
    assert (published(net), list(history.diff_all())) == ([], [])


def test_an_id_issued_again_is_another_entity(world, watched):
    checkpoint = world.checkpoint()
    entity = world.spawn(Health(1))
    handle, branch, collector = (
        world.get(entity, Health),
        world.checkpoint(),
        world.collector(Health),
    )
    world.restore(checkpoint)
    assert world.spawn(Health(2)) == entity
    other = world.get(entity, Health)
    collector.drain()
    world.restore(branch)
    assert world.get(entity, Health) == Health(1)
    assert drained(collector) == ([entity], [], [entity])
    for dead in handle, other:
        with pytest.raises(KeyError):
            dead.current = 5


def test_a_survivors_handle_follows_it_and_one_to_the_revived_stays_dead(world, watched):
    gone, survivor = world.spawn(Health(1)), world.spawn(Health(2))
    checkpoint, dead, live = world.checkpoint(), *(world.get(e, Health) for e in (gone, survivor))
    world.despawn(gone)
    live.current = 7
    world.restore(checkpoint)
    assert (live.current, world.get(gone, Health).current) == (2, 1)
    with pytest.raises(KeyError):
        _ = dead.current


def test_an_observer_of_one_entity_lasts_as_long_as_that_entity(world, hear):
    gone, survivor = spawn_many(world, 2, Health())
    checkpoint, heard = world.checkpoint(), []
    for entity in gone, survivor:
        hear(Health, OnChanged, entity=entity, into=heard)
    world.despawn(gone)
    world.restore(checkpoint)
    world.set_batch([gone, survivor], Health(1))
    assert [each[1] for each in heard] == [survivor]


def test_a_buffer_filled_before_a_restore_is_refused_and_can_be_filled_again(world, refused):
    checkpoint, filled, empty = world.checkpoint(), world.commands(), world.commands()
    filled.spawn(Health())
    world.restore(checkpoint)
    with refused(RuntimeError, "restore"):
        filled.apply()
    for commands in filled, empty:
        commands.spawn(Position())
        commands.apply()
    assert (len(world), len(world.query(Position))) == (2, 2)


def test_a_restore_in_a_loop_visits_no_entity_twice_and_none_that_is_gone(world, watched):
    kept = spawn_many(world, 4, Position())
    checkpoint, visited = world.checkpoint(), []
    spawn_many(world, 4, Position())
    world.despawn(kept.pop(0))
    for entity, position in world.query(Position):
        visited.append(entity)
        position.x = 1
        if len(visited) == 2:
            world.restore(checkpoint)
    assert sorted(visited[1:]) == sorted(set(visited[1:]))
    assert set(kept) <= set(visited)
    assert all(entity in world for entity in visited[2:])


def test_a_block_that_is_open_across_a_restore_writes_to_its_own_entities(world, watched):
    checkpoint = world.checkpoint()
    entity = world.spawn(Position())
    with world.query(Position).columns() as (_, columns):
        columns.x += 1
        world.restore(checkpoint)
        assert world.spawn(Position(5)) == entity
    assert world.get(entity, Position) == Position(5)


def test_bad_arguments_are_refused(world, refused):
    world.spawn(Health())
    with refused(TypeError, "checkpoint"):
        world.restore(None)
    with refused(ValueError, "another world"):
        world.restore(World().checkpoint())
    with refused(KeyError, "Dice"):
        world.checkpoint(resources=[Dice])
    with pytest.raises(EcsError, match="resources="):
        world.checkpoint(resources=[Dice([])])


@isolated
def test_checkpoints_are_freed_even_in_a_cycle():
    world = World()
    world.spawn_batch(2_000, Position(), Label("a"))
    with world.subscribe(Position):
        assert growth(lambda: world.restore(world.checkpoint()), 500) < SLACK
    holder = []
    world.spawn(Box(holder))
    holder.append(world.checkpoint())
    world = holder = None
    assert count_alive(World) == 0


def test_an_id_held_by_unapplied_commands_does_not_change_the_ids_that_follow(world):
    commands = world.commands()
    commands.spawn()
    checkpoint, copied = world.checkpoint(), copy.deepcopy(world)
    following = [world.spawn() for _ in range(3)]
    world.restore(checkpoint)
    assert [world.spawn() for _ in range(3)] == following
    assert [copied.spawn() for _ in range(3)] == following


def test_commands_recorded_while_a_restore_runs_are_stale_too(world):
    ship = world.spawn(Position())
    checkpoint, commands = world.checkpoint(), world.commands()
    world.despawn(ship)
    world.observe(OnAdd, Position, lambda event: commands.spawn(Health()))
    world.restore(checkpoint)
    with pytest.raises(RuntimeError, match="restore"):
        commands.apply()
    assert list(world) == [ship]
    assert world.spawn() == ship + 1


def test_a_branch_that_only_issued_an_id_is_not_taken_for_one_that_despawned(world):
    entity, commands = world.spawn(Position()), world.commands()
    alive = world.checkpoint()
    world.despawn(entity)
    gone, changes = world.checkpoint(), world.subscribe(Position)
    world.restore(alive)
    commands.spawn()
    world.restore(gone)
    world.tick()
    assert [c.kind for c in changes.drain()] == [Kind.COMPONENT_ADDED, Kind.COMPONENT_REMOVED]
