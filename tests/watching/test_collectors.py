"""Collectors: who entered, changed or exited since the last drain."""

import numpy as np
import pytest

from components import Burning, Frozen, Health, Position, Targeting, Velocity
from ecsreact import Abstract, Collected, Collector, Disabled, World, arrays, col
from probes import add_through
from scenes import NOTHING, drained, spawn_many


def following(world, what, **options):
    collector = world.collector(what, **options)
    collector.drain()
    return collector


def test_at_first_all_that_match_have_entered(world):
    ids = spawn_many(world, 3, Position(1), Health(2))
    world.spawn(Position())
    collector = world.collector(world.query(Position, Health), changed=Position)
    found = collector.drain()
    assert isinstance(collector, Collector)
    assert isinstance(found, Collected)
    assert list(found) == [(entity, Position(1), Health(2)) for entity in ids]
    assert (found.entered.tolist(), len(found), bool(found)) == (ids, 3, True)
    assert {each.dtype for each in (found.entered, found.changed, found.exited)} == {np.dtype("i8")}
    assert not collector.drain()


def test_every_way_to_gain_a_component_enters(world, give, sort):
    collector = following(world, type(sort[0]), changed=type(sort[0]))
    entity = give(world, sort[0])
    world.set(entity, sort[1])
    assert drained(collector) == ([entity], [], [])


def test_every_way_to_lose_a_component_exits(world, take_away, sort):
    entity, kind = world.spawn(sort[0]), type(sort[0])
    collector = following(world, kind, changed=kind)
    world.set(entity, sort[1])
    take_away(world, entity, kind)
    found = collector.drain()
    assert (bool(found), len(found), list(found)) == (True, 0, [])
    assert found.exited.tolist() == [entity]
    assert drained(collector) == NOTHING


def test_every_write_is_a_change_once(world, rewrite):
    write, first, second = rewrite
    _, entity, _ = spawn_many(world, 3, first)
    collector = following(world, type(first), changed=type(first))
    membership_only = following(world, type(first))
    write(world, entity, second)
    write(world, entity, second)
    assert drained(collector) == ([], [entity], [])
    assert drained(collector) == drained(membership_only) == NOTHING


def test_add_remove_add_enters_once(world, sort):
    entity, kind = world.spawn(), type(sort[0])
    collector = following(world, kind, changed=kind)
    world.add(entity, sort[0])
    world.remove(entity, kind)
    world.add(entity, sort[1])
    assert drained(collector) == ([entity], [], [])


def test_entering_and_leaving_between_drains_is_in_no_list(world, give, take_away):
    collector = following(world, Position, changed=Position)
    take_away(world, give(world, Position()), Position)
    assert drained(collector) == NOTHING


def test_leaving_and_returning_with_another_value_is_a_change(world):
    entity = world.spawn(Position(1))
    collector = following(world, Position, changed=Position)
    world.remove(entity, Position)
    world.add(entity, Position(2))
    assert drained(collector) == ([], [entity], [])


def test_a_spawn_in_a_despawned_entitys_place_is_another_entity(world, despawn):
    old = world.spawn(Position())
    collector = following(world, Position, changed=Position)
    despawn(world, old)
    new = world.spawn(Position())
    assert drained(collector) == ([new], [], [old])


def test_a_change_follows_its_row_and_moving_is_no_change(world):
    first, second, third, last = spawn_many(world, 4, Position())
    collector = following(world, Position, changed=Position)
    world.set_batch([second, last], Position(1))
    world.despawn(first)
    world.set_batch([second, third], Frozen)
    assert drained(collector) == ([], [second, last], [first])


def test_ticks_and_other_watchers_take_nothing_from_a_collector(world):
    entity = world.spawn(Position())
    one, other = (following(world, Position, changed=Position) for _ in range(2))
    with world.subscribe(Position):
        world.touch(entity, Position)
        world.tick()
    assert drained(one) == ([], [entity], [])
    world.tick()
    assert drained(other) == ([], [entity], [])


def test_only_the_types_named_count_and_they_need_not_be_required(world):
    a, b, c, d = spawn_many(world, 4, Position(), Velocity(), Health())
    collector = following(world, world.query(Position, Velocity), changed=[Position, Health])
    world.set(a, Position(1), Health(1))
    world.set(b, Velocity(1))
    world.set(c, Health(1))
    world.remove(d, Health)
    world.spawn(Health())
    assert drained(collector) == ([], [a, c, d], [])


@pytest.mark.parametrize("tag", [Frozen, Disabled, Abstract])
def test_an_excluded_tag_exits_and_losing_it_enters(world, tag):
    entity = world.spawn(Position())
    collector = following(world, world.query(Position).without(Frozen), changed=Position)
    world.add(entity, tag)
    assert drained(collector) == ([], [], [entity])
    world.set(entity, Position(1))
    assert drained(collector) == NOTHING
    world.remove(entity, tag)
    assert drained(collector) == ([entity], [], [])


def test_a_tag_or_an_empty_query_can_be_collected(world, give):
    tagged, everyone = following(world, Burning), following(world, world.query())
    entity = give(world, Burning)
    assert drained(tagged) == drained(everyone) == ([entity], [], [])
    world.despawn(entity)
    assert drained(tagged) == drained(everyone) == ([], [], [entity])


def test_every_write_moves_an_entity_across_a_condition(world, write):
    entity = world.spawn(Health(5))
    collector = following(world, world.query().where(col(Health).current <= 0))
    write(world, entity, Health(0))
    assert drained(collector) == ([entity], [], [])
    write(world, entity, Health(5))
    write(world, entity, Health(-1))
    assert drained(collector) == NOTHING
    write(world, entity, Health(5))
    assert drained(collector) == ([], [], [entity])


@pytest.mark.parametrize("share_written", [0.05, 0.6, 1.0])
@pytest.mark.parametrize("is_related", [False, True])
def test_many_rows_cross_a_condition_at_once(world, share_written, is_related):
    rng, target = np.random.default_rng(0), world.spawn()
    ids = world.spawn_batch(300, Position(), Health(1))
    x = col(Position).x
    query = world.query().where(((x < -1) | (x > 0.5)) & (col(Health).current > 0))
    query = query.related(Targeting, target) if is_related else query
    collector, before = following(world, query, changed=Position), set()
    for _ in range(10):
        moved, hurt = (ids[rng.random(len(ids)) < share_written] for _ in range(2))
        world.set_batch(moved, arrays(Position, x=rng.normal(size=len(moved))))
        world.set_batch(hurt, arrays(Health, current=rng.integers(4, size=len(hurt))))
        for entity in rng.choice(ids, 30):
            rng.choice([world.relate, world.relate, world.unrelate])(entity, Targeting, target)
        now = {
            entity
            for entity, position, health in world.query(Position, Health)
            if not -1 <= position.x <= 0.5 and health.current > 0
            if not is_related or world.target(entity, Targeting) == target
        }
        expected = now - before, now & before & set(moved), before - now
        assert [*map(sorted, drained(collector))] == [*map(sorted, expected)]
        before = now


def test_edges_enter_change_and_exit(world):
    source, first, second = spawn_many(world, 3, Position())
    collector = following(world, world.query(Position).related(Targeting), changed=Targeting)
    aimed = following(world, world.query(Position).related(Targeting, second))
    world.relate(source, Targeting, first)
    assert (drained(collector), drained(aimed)) == (([source], [], []), NOTHING)
    world.relate(source, Targeting, second)
    assert (drained(collector), drained(aimed)) == (([], [source], []), ([source], [], []))
    world.despawn_batch([first, second])
    assert drained(collector) == drained(aimed) == ([], [], [source])


def test_writes_made_while_processing_show_in_the_next_result(world):
    ids = spawn_many(world, 3, Position())
    collector = world.collector(Position, changed=Position)
    found = collector.drain()
    for _, position in found:
        position.x += 1
    assert found.changed.tolist() == []
    assert drained(collector) == ([], ids, [])


def test_iterating_skips_rows_that_no_longer_match(world):
    dead, stripped, healed, kept = spawn_many(world, 4, Health(0))
    found = world.collector(world.query(Health).where(col(Health).current <= 0)).drain()
    world.despawn(dead)
    world.remove(stripped, Health)
    world.set(healed, Health(1))
    assert list(found) == [(kept, Health(0))]
    with found.columns() as (ids, _):
        assert ids.tolist() == [kept]


def test_columns_cover_the_entered_and_changed_rows_alone(world):
    quiet, moved = spawn_many(world, 2, Position(), Velocity(5))
    collector = following(world, world.query(Position, Velocity), changed=Position)
    world.set(moved, Position(1))
    new = world.spawn(Position(2), Velocity(5), Frozen)
    with collector.drain().columns(write=Position) as (_, position, velocity):
        position.x += velocity.x
        assert not velocity.x.flags.writeable
    assert world.get_batch([quiet, moved, new], Position).x.tolist() == [0, 6, 7]
    assert drained(collector) == ([], [moved, new], [])


def test_a_drain_inside_a_block_does_not_hide_the_blocks_writes(world):
    ids = spawn_many(world, 3, Position())
    collector = following(world, Position, changed=Position)
    with world.query(Position).columns() as (_, position):
        position.x[1] = 1
        assert drained(collector) == NOTHING
    assert drained(collector) == ([], [ids[1]], [])


def test_a_drain_in_a_callback_is_immediate(world, inside):
    collector = following(world, Position)
    entity = world.spawn(Position())
    assert inside(lambda: drained(collector)) == ([entity], [], [])


def test_editing_the_ids_of_a_result_does_not_redirect_it(world):
    ids = spawn_many(world, 2, Position())
    found = world.collector(Position).drain()
    add_through(found.entered, [0], ids[1] - ids[0])
    assert [entity for entity, _ in found] == ids


@pytest.mark.parametrize("what", [None, 3, "Position", Position()])
def test_a_collector_needs_a_query_or_a_type(world, refused, what):
    with refused(TypeError):
        world.collector(what)


@pytest.mark.parametrize("changed", [Frozen, 3, "Position", Position(), [Position, None]])
def test_changed_takes_components_and_relations(world, refused, changed):
    with refused(TypeError):
        world.collector(Position, changed=changed)
    assert world.stats()["tracked_types"] == ()


def test_a_query_of_another_world_is_refused(world, refused):
    with refused(ValueError):
        world.collector(World().query(Position))
    with refused(ValueError):
        world.index(col(Health).current, query=World().query(Position))
