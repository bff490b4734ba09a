"""Edges: linking, looking up, querying, and what subscriptions hear of them."""

import pytest

from components import BoundTo, Frozen, GroupOf, Needs, Position, Targeting
from ecsreact import ChildOf, DeadEntityError, EcsError, Relation, RelationError
from scenes import LINKED, UNLINKED, chain, edge_changes, spawn_many

RELATIONS = [Targeting, GroupOf, Needs, BoundTo, ChildOf]


@pytest.mark.parametrize("relation", RELATIONS)
def test_an_edge_is_seen_from_both_ends_until_it_is_unlinked(world, relation):
    def seen():
        ends = world.targets(source, relation), world.sources(relation, target)
        return world.has(source, relation), world.target(source, relation), *ends

    source, target = spawn_many(world, 2)
    world.relate(source, relation, target)
    assert seen() == (True, target, [target], [source])
    assert (world.types_of(source), world.has(target, relation)) == ((), False)
    world.unrelate(source, relation, target)
    assert seen() == (False, None, [], [])


@pytest.mark.parametrize("relation", RELATIONS)
def test_only_a_real_link_or_unlink_is_reported(world, relation):
    source, target, other, dead = spawn_many(world, 4)
    world.despawn(dead)
    edges = world.subscribe_relation(relation)
    world.unrelate(source, relation)
    for _ in range(2):
        world.relate(source, relation, target)
    world.unrelate(source, relation, other)
    world.unrelate(source, relation, dead)
    assert edge_changes(world, edges) == [(LINKED, source, target)]
    for _ in range(2):
        world.unrelate(source, relation, target)
    assert edge_changes(world, edges) == [(UNLINKED, source, target)]


@pytest.mark.parametrize("count", [3, 100])
def test_link_order_survives_unlinking_from_the_middle(world, count):
    hub, others = world.spawn(), spawn_many(world, count)[::-1]
    for other in others:
        world.relate(hub, Targeting, other)
        world.relate(other, GroupOf, hub)
    middle = others.pop(count // 2)
    world.unrelate(hub, Targeting, middle)
    world.unrelate(middle, GroupOf, hub)
    assert world.targets(hub, Targeting) == world.sources(GroupOf, hub) == others
    world.relate(hub, Targeting, middle)
    world.relate(hub, Targeting, others[0])
    assert world.targets(hub, Targeting) == [*others, middle]
    assert world.target(hub, Targeting) == others[0]


def test_unrelate_without_a_target_unlinks_all_of_that_relation(world):
    source, *targets = spawn_many(world, 4)
    for target in targets:
        world.relate(source, Targeting, target)
    world.relate(source, GroupOf, targets[0])
    edges = world.subscribe_relation(Targeting)
    world.unrelate(source, Targeting)
    assert edge_changes(world, edges) == [(UNLINKED, source, target) for target in targets]
    assert (world.has(source, Targeting), world.has(source, GroupOf)) == (False, True)


@pytest.mark.parametrize("relation", [GroupOf, ChildOf])
def test_a_retarget_is_published_as_an_unlink_and_a_link(world, relation):
    source, first, second = spawn_many(world, 3)
    world.relate(source, relation, first)
    edges = world.subscribe(relation)
    world.relate(source, relation, second)
    assert edge_changes(world, edges) == [(UNLINKED, source, first), (LINKED, source, second)]
    assert (world.targets(source, relation), world.sources(relation, first)) == ([second], [])


def test_a_change_of_an_edge_names_its_relation_and_has_no_values(world):
    edges = world.subscribe_relation(ChildOf)
    parent, child = chain(world, 2)
    world.tick()
    changes = edges.drain()
    (change,) = changes
    assert (change.type, change.value, change.old, change.tick) == (ChildOf, None, None, 0)
    assert world.type_of(change.type_index) is ChildOf
    assert (changes.entities.tolist(), changes.related.tolist()) == ([child], [parent])


def test_existing_reports_the_edges_as_of_the_first_tick(world):
    root, middle, leaf = chain(world, 3)
    edges = world.subscribe_relation(ChildOf, existing=True)
    world.relate(leaf, ChildOf, root)
    assert sorted(edge_changes(world, edges)) == [(LINKED, middle, root), (LINKED, leaf, root)]


def test_coalescing_gives_the_net_change_of_each_edge(world):
    source, restored, passing, gained, lost = spawn_many(world, 5)
    for target in (restored, lost):
        world.relate(source, Targeting, target)
    edges = world.subscribe_relation(Targeting, coalesce=True)
    world.relate(source, Targeting, passing)
    world.tick()
    world.unrelate(source, Targeting)
    for target in (restored, gained):
        world.relate(source, Targeting, target)
    net = sorted(edge_changes(world, edges))
    assert net == [(LINKED, source, gained), (UNLINKED, source, lost)]


@pytest.mark.parametrize("length", [1, 2, 50])
@pytest.mark.parametrize("relation", [Needs, ChildOf])
def test_an_acyclic_relation_refuses_a_cycle_and_keeps_its_edges(world, refused, relation, length):
    top, *ids = chain(world, length + 1, relation=relation)
    edges = world.subscribe_relation(relation)
    with refused(RelationError, match=relation.__name__):
        world.relate(ids[0], relation, ids[-1])
    assert (world.targets(ids[0], relation), edge_changes(world, edges)) == ([top], [])


def test_a_cycle_through_a_later_target_is_refused(world, refused):
    top, bottom, decoy = spawn_many(world, 3)
    world.relate(bottom, Needs, decoy)
    world.relate(bottom, Needs, top)
    with refused(RelationError):
        world.relate(top, Needs, bottom)


def test_walks_are_nearest_first_and_name_each_entity_once(world):
    top, left, right, bottom = spawn_many(world, 4)
    for source, target in [(left, top), (right, top), (bottom, right), (bottom, left)]:
        world.relate(source, Needs, target)
    assert world.descendants(top, Needs) == [left, right, bottom]
    assert world.ancestors(bottom, Needs) == [right, left, top]
    assert world.ancestors(top, Needs) == world.descendants(top, ChildOf) == []


def test_a_walk_round_a_cycle_ends_and_leaves_out_its_start(world):
    first, second, third = chain(world, 3, relation=Targeting)
    world.relate(first, Targeting, third)
    world.relate(first, Targeting, first)
    assert world.descendants(first, Targeting) == [second, third]
    assert world.ancestors(first, Targeting) == [third, second]


def test_queries_follow_edges(world):
    def matching():
        for query in queries:
            ids = query.entities().tolist()
            assert [row[0] for row in query] == ids == [e for e in ids if e in query]
            assert len(query) == len(ids)
        return [sorted(query.entities().tolist()) for query in queries]

    red, blue = spawn_many(world, 2)
    first, second = spawn_many(world, 2, Position())
    placed = world.query(Position)
    queries = [placed.related(GroupOf), placed.related(GroupOf, red), placed.without(GroupOf)]
    assert matching() == [[], [], [first, second]]
    world.relate(first, GroupOf, red)
    world.relate(second, GroupOf, blue)
    world.relate(blue, GroupOf, red)
    assert matching() == [[first, second], [first], []]
    world.despawn(red)
    assert matching() == [[second], [], [first]]


def test_a_block_over_one_target_writes_its_sources_alone(world):
    ids = chain(world, 4, Position())
    with world.query(Position).related(ChildOf, ids[1]).columns() as (_, position):
        position.x += 1
    assert world.get_batch(ids, Position).x.tolist() == [0, 0, 1, 0]


def test_a_loop_skips_a_source_that_was_retargeted_before_its_turn(world):
    red, blue, *units = spawn_many(world, 5)
    for unit in units:
        world.relate(unit, GroupOf, red)
    visited = []
    for (unit,) in world.query().related(GroupOf, red):
        visited.append(unit)
        for each in units:
            world.relate(each, GroupOf, blue)
    assert len(visited) == 1


def test_targets_do_not_split_tables(world):
    chain(world, 2, Position())
    tables = world.stats()["tables"]
    chain(world, 100, Position())
    assert world.stats()["tables"] == tables


ON_A_TARGET = {
    "relate": lambda world, live, target: world.relate(live, Targeting, target),
    "sources": lambda world, live, target: world.sources(Targeting, target),
    "unrelate": lambda world, live, target: world.unrelate(live, Targeting, target),
    "related": lambda world, live, target: world.query().related(Targeting, target),
    "commands.relate": lambda world, live, target: world.commands().relate(live, Targeting, target),
    "commands.unrelate": lambda world, e, target: world.commands().unrelate(e, Targeting, target),
}
ON_A_SOURCE = {
    "relate": lambda world, source, relation: world.relate(source, relation, next(iter(world))),
    "unrelate": lambda world, source, relation: world.unrelate(source, relation),
    "target": lambda world, source, relation: world.target(source, relation),
    "targets": lambda world, source, relation: world.targets(source, relation),
    "sources": lambda world, source, relation: world.sources(relation, source),
    "ancestors": lambda world, source, relation: world.ancestors(source, relation),
    "descendants": lambda world, source, relation: world.descendants(source, relation),
}


@pytest.mark.parametrize("target", [None, True, 1.0, "1"])
@pytest.mark.parametrize("call", ON_A_TARGET)
def test_a_target_that_is_no_id_is_refused(world, refused, call, target):
    other, live = chain(world, 2, relation=Targeting)
    with refused(TypeError):
        ON_A_TARGET[call](world, live, target)
    assert world.targets(live, Targeting) == [other]


@pytest.mark.parametrize("call", ON_A_SOURCE)
def test_a_dead_entity_is_named(world, refused, call):
    _, dead = spawn_many(world, 2)
    world.despawn(dead)
    with refused(DeadEntityError, match=str(dead)):
        ON_A_SOURCE[call](world, dead, Targeting)


def test_a_retarget_to_a_dead_entity_keeps_the_old_edge(world, refused):
    parent, child, dead = chain(world, 3)
    world.despawn(dead)
    with refused(DeadEntityError, match=str(dead)):
        world.relate(child, ChildOf, dead)
    assert world.target(child, ChildOf) == parent


@pytest.mark.parametrize("wrong", [Position, Frozen, Relation, None, "ChildOf"])
@pytest.mark.parametrize("call", ON_A_SOURCE)
def test_only_a_relation_class_names_edges(world, refused, call, wrong):
    entity = world.spawn()
    with refused(TypeError):
        ON_A_SOURCE[call](world, entity, wrong)


def test_a_relation_is_no_component(world, refused):
    _, child = chain(world, 2)
    with refused(TypeError, match="unrelate"):
        world.remove(child, ChildOf)
    with refused(TypeError, match="relate"):
        world.add(child, Targeting)
    with refused(TypeError):
        world.subscribe_relation(Position)


def test_an_unknown_despawn_policy_is_refused_with_the_choices():
    with pytest.raises(ValueError, match="unlink") as caught:

        class Wrong(Relation, on_target_despawn="delete"): ...

    assert isinstance(caught.value, EcsError)


@pytest.mark.parametrize("sizes", [(900, 3), (3, 900), (900, 600), (300, 300), (900, 0)])
@pytest.mark.parametrize("tagged", [2, 280, 1000])
def test_related_terms_match_the_same_rows_whichever_term_is_the_rarest(world, sizes, tagged):
    ids = world.spawn_batch(1000, Position())
    parent, target = world.spawn(), world.spawn()
    children, hunters = ids[: sizes[0]], ids[::-1][100 : 100 + sizes[1]]
    world.relate_batch(children[::-1], ChildOf, parent)
    world.relate_batch(ids[sizes[0] :], ChildOf, target)
    world.relate_batch(hunters, Targeting, target)
    world.set_batch(ids[::-1][-tagged:], Frozen)
    frozen = world.query().having(Frozen)
    both = set(children.tolist()) & set(hunters.tolist())
    expected = [entity for entity in frozen.entities().tolist() if entity in both]
    for query in (
        frozen.related(ChildOf, parent).related(Targeting, target),
        frozen.related(Targeting, target).related(ChildOf, parent),
    ):
        assert query.entities().tolist() == expected
    of_parent = [entity for entity in frozen.entities().tolist() if entity <= children[-1]]
    assert frozen.related(ChildOf, parent).entities().tolist() == of_parent
