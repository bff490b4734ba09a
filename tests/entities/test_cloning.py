"""`clone` copies an entity with its edges and its subtree, which instantiates a prefab."""

import pytest

from components import Box, Frozen, Health, Inventory, Natives, Position, Sprite, Targeting
from ecsreact import Abstract, ChildOf, DeadEntityError, Disabled, OnAdd, OnEnter, OnRelationSet
from scenes import LINKED, VALUE_EVENTS, arrival, chain, edge_changes, raising, spawn_many


def test_a_clone_has_equal_values_of_its_own(world, hear, sort):
    first, second = sort
    world.spawn()  # Takes the id in `Natives.target`, which a clone of that entity would remap.
    original = world.spawn(first, Frozen, Disabled)
    heard = hear(world.query(type(first)).including(Disabled), *VALUE_EVENTS)
    twin = world.clone(original)
    assert heard == arrival(twin, first)
    assert set(world.types_of(twin)) == set(world.types_of(original))
    world.set(twin, second)
    assert world.get(original, type(first)) == first


def test_objects_are_copied_one_level_deep(world):
    nested, sprite = [["inner"]], Sprite("ship.png")
    twin = world.clone(world.spawn(Box(nested), sprite))
    content = world.get(twin, Box).content
    assert content is not nested and content[0] is nested[0]
    assert world.get(twin, Sprite) is not sprite


def test_overrides_replace_or_add_on_the_root_alone(world, hear):
    root, _ = chain(world, 2, Health(1))
    heard = hear(Health, *VALUE_EVENTS)
    twin = world.clone(root, Health(2), Position(3, 4), Frozen)
    (child,) = world.sources(ChildOf, twin)
    assert heard == arrival(twin, Health(2)) + arrival(child, Health(1))
    assert (world.has(twin, Position, Frozen), world.types_of(child)) == (True, (Health,))
    assert world.get(root, Health) == Health(1)


def test_a_prefab_is_instantiated_without_abstract(world, hear):
    prefab = chain(world, 3, Health(), Abstract)
    heard = hear(Health, OnEnter)
    twin = world.clone(prefab[0])
    copies = [twin, *world.descendants(twin, ChildOf)]
    assert heard == [(OnEnter, copy) for copy in copies]
    assert sorted(world.query(Health).entities().tolist()) == sorted(copies)
    assert len(copies) == 3 and all(world.has(entity, Abstract) for entity in prefab)


def test_links_inside_the_subtree_point_to_the_copies(world):
    outside, root, child = chain(world, 3)
    world.set(root, Natives(target=child, owner=outside, whole=child))
    world.set(child, Inventory(root))
    for target in (child, outside, root):
        world.relate(root, Targeting, target)
    world.relate(outside, Targeting, root)
    twin = world.clone(root)
    (twin_child,) = world.sources(ChildOf, twin)
    assert world.get(twin, Natives) == Natives(target=twin_child, owner=outside, whole=child)
    assert world.get(twin_child, Inventory).owner == twin
    assert world.targets(twin, Targeting) == [twin_child, outside, twin]
    assert world.targets(outside, Targeting) == [root]
    assert world.sources(ChildOf, outside) == [root, twin]


def test_copied_children_keep_their_order(world):
    root = world.spawn()
    for number, child in reversed(list(enumerate(spawn_many(world, 3)))):
        world.set(child, Health(number))
        world.relate(child, ChildOf, root)
    copies = world.sources(ChildOf, world.clone(root))
    assert world.get_batch(copies, Health).current.tolist() == [2, 1, 0]


def test_watchers_hear_of_a_clone_once_it_is_whole(world, hear):
    root, _ = chain(world, 2, Health())
    edges, heard, sizes = world.subscribe_relation(ChildOf), hear(ChildOf, OnRelationSet), []
    world.observe(OnAdd, Health, lambda _: sizes.append(len(world.query().related(ChildOf))))
    twin = world.clone(root)
    (child,) = world.sources(ChildOf, twin)
    assert (heard, sizes) == ([(OnRelationSet, child, None, twin)], [2, 2])
    assert edge_changes(world, edges) == [(LINKED, child, twin)]


def test_a_refused_clone_makes_nothing(world, refused):
    root, dead = chain(world, 2, Health())
    world.despawn(dead)
    with refused(DeadEntityError, match=str(dead)):
        world.clone(dead)
    with refused(TypeError):
        world.clone(root, Health)


def test_an_object_that_cannot_be_copied_leaves_no_half_made_clone(world):
    class Unique:
        __copy__ = raising(ZeroDivisionError())

    root, child = chain(world, 2, Health())
    world.add(child, Box(Unique()))
    with pytest.raises(ZeroDivisionError):
        world.clone(root)
    assert sorted(world) == sorted([root, child])


def test_a_queued_clone_copies_what_earlier_calls_left(world, inside):
    root, _ = chain(world, 2, Health(1))

    def act():
        world.set(root, Health(2), Box([]))
        twin = world.clone(root, Frozen)
        world.add(twin, Position())
        return twin, twin in world

    twin, existed = inside(act)
    assert not existed and world.has(twin, Frozen, Position)
    assert (world.get(twin, Health), len(world.sources(ChildOf, twin))) == (Health(2), 1)
    assert world.get(twin, Box).content is not world.get(root, Box).content
