"""What a despawn does to edges and to their sources, at any size."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from components import BoundTo, Clicked, GroupOf, Health, Targeting
from ecsreact import ChildOf, OnRelationRemove, OnRemove, RelationError, World
from isolated import isolated
from scenes import UNLINKED, chain, edge_changes, spawn_many

MILLION = 1_000_000


@pytest.fixture
def dying(world):
    """The entities that lose their `Health`, in order."""
    order = []
    world.observe(OnRemove, Health, lambda event: order.append(event.entity))
    return order


@pytest.mark.parametrize("end", [0, 1], ids=["target", "source"])
@pytest.mark.parametrize("relation", [Targeting, GroupOf, BoundTo, ChildOf])
def test_despawning_either_end_unlinks_the_edge_once(world, hear, despawn, relation, end):
    target, source = ends = chain(world, 2, relation=relation)
    edges, heard = world.subscribe_relation(relation), hear(relation, OnRelationRemove)
    despawn(world, ends[end])
    assert heard == [(OnRelationRemove, source, target, None)]
    assert edge_changes(world, edges) == [(UNLINKED, source, target)]
    cascades = end == 0 and relation in (BoundTo, ChildOf)
    assert list(world) == ([] if cascades else [ends[1 - end]])
    for survivor in world:
        assert (world.has(survivor, relation), world.sources(relation, survivor)) == (False, [])


@pytest.mark.parametrize("relation", [Targeting, BoundTo])
@pytest.mark.parametrize("way", ["one by one", "batch", "clear"])
def test_edges_between_dying_entities_are_each_reported_once(world, hear, dying, relation, way):
    ids = spawn_many(world, 3, Health())
    pairs = sorted((source, target) for source in ids for target in ids)
    for source, target in pairs:
        world.relate(source, relation, target)
    edges, heard = world.subscribe_relation(relation), hear(relation, OnRelationRemove)
    if way == "clear":
        world.clear()
    for batch in [ids + ids] if way == "batch" else [[entity] for entity in ids]:
        world.despawn_batch(batch)
    assert sorted(each[1:3] for each in heard) == pairs
    assert sorted(edge_changes(world, edges)) == [(UNLINKED, *pair) for pair in pairs]
    assert (sorted(dying), len(world)) == (sorted(ids), 0)


def test_a_chain_goes_deepest_first_and_stays_linked_for_its_callbacks(world, despawn):
    ids, seen = chain(world, 4, Health()), []

    @world.on(OnRemove, Health)
    def look(event):
        seen.append((event.entity, world.ancestors(event.entity, ChildOf), len(world)))

    despawn(world, ids[0])
    assert seen == [(ids[depth], ids[:depth][::-1], 4) for depth in (3, 2, 1, 0)]
    assert len(world) == 0


def test_depth_is_the_longest_path_over_all_cascading_relations(world, dying, despawn):
    root, middle, leaf = chain(world, 3, Health())
    shortcut, bystander = spawn_many(world, 2, Health())
    world.relate(shortcut, ChildOf, root)
    world.relate(shortcut, BoundTo, leaf)
    world.relate(bystander, Targeting, leaf)
    despawn(world, root)
    assert (dying, list(world)) == ([shortcut, leaf, middle, root], [bystander])


@pytest.mark.parametrize("start", range(3))
def test_in_a_cycle_the_entity_asked_for_goes_last(world, dying, despawn, start):
    ids = chain(world, 3, Health(), relation=BoundTo)
    world.relate(ids[0], BoundTo, ids[-1])
    despawn(world, ids[start])
    assert dying == (ids[start:] + ids[:start])[::-1]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0), (0, 2)])
def test_a_batch_that_names_a_parent_and_its_child_takes_the_child_first(world, dying, order):
    ids = chain(world, 3, Health())
    world.despawn_batch([ids[index] for index in order])
    assert dying == ids[::-1]


@pytest.mark.parametrize("relation", [Targeting, ChildOf])
def test_an_unlink_callback_may_despawn_the_dying_target(world, dying, despawn, relation):
    target, _ = chain(world, 2, Health(), relation=relation)
    world.observe(OnRelationRemove, relation, lambda event: world.despawn(event.old_target))
    despawn(world, target)
    assert dying.count(target) == 1


@pytest.mark.parametrize(("relation", "lives"), [(ChildOf, False), (GroupOf, True)])
def test_a_child_given_to_a_dying_parent_leaves_no_orphan_edge(world, despawn, relation, lives):
    parent = world.spawn(Health())
    world.observe(OnRemove, Health, lambda _: world.relate(world.spawn(), relation, parent))
    despawn(world, parent)
    assert (len(world), len(world.query().related(relation))) == (lives, 0)


def test_an_entity_in_a_freed_slot_inherits_no_edge(world):
    chain(world, 3, relation=Targeting)
    world.clear()
    for entity in spawn_many(world, 3):
        assert world.targets(entity, Targeting) == world.sources(Targeting, entity) == []


def on_a_small_stack(work):
    threading.stack_size(512 * 1024)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()


@pytest.mark.parametrize("linked", ["root first", "leaf first"])
@isolated
def test_a_chain_of_a_million_is_walked_cloned_and_despawned_without_recursion(linked):
    def work():
        world, order = World(), []
        ids = spawn_many(world, MILLION, Health())
        depths = range(1, MILLION)
        for depth in depths if linked == "root first" else reversed(depths):
            world.relate(ids[depth], ChildOf, ids[depth - 1])
        assert world.descendants(ids[0], ChildOf) == ids[1:]
        assert world.ancestors(ids[-1], ChildOf) == ids[-2::-1]
        with pytest.raises(RelationError):
            world.relate(ids[0], ChildOf, ids[-1])
        with world.observe(Clicked, None, lambda event: order.append(event.origin), entity=ids[0]):
            world.trigger(ids[-1], Clicked())
        assert order.pop() == ids[-1]
        twin = world.clone(ids[0])
        assert len(world) == 2 * MILLION
        world.despawn(twin)
        world.observe(OnRemove, Health, lambda event: order.append(event.entity))
        world.despawn(ids[0])
        assert (order, len(world)) == (ids[::-1], 0)

    on_a_small_stack(work)


@isolated
def test_a_million_children_leave_one_by_one_or_go_with_their_parent():
    def work():
        world = World()
        parent, *children = spawn_many(world, MILLION + 1)
        for child in children:
            world.relate(child, ChildOf, parent)
        for child in children[1::2]:
            world.unrelate(child, ChildOf, parent)
        assert world.sources(ChildOf, parent) == children[::2]
        edges = world.subscribe_relation(ChildOf)
        world.despawn(parent)
        world.tick()
        assert sorted(edges.drain().of(UNLINKED).entities.tolist()) == sorted(children[::2])
        assert sorted(world) == sorted(children[1::2])

    on_a_small_stack(work)
