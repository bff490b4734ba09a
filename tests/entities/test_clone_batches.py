"""`clone_batch` gives what that many calls of `clone` give, and is checked as a whole."""

import copy
from dataclasses import field

import numpy as np
import pytest

from components import Box, Cell, Damaged, Frozen, Health, Inventory, Label, Position, Sprite
from ecsreact import (
    Abstract,
    ChildOf,
    Component,
    ComponentExistsError,
    DeadEntityError,
    EcsWarning,
    Entity,
    OnAdd,
    OnEnter,
    OnRelationSet,
    ReactionLimitError,
    Tag,
    World,
    arrays,
    deep,
)
from scenes import chain, raising
from valued_edges import Road, Treaty, edges_of


@deep
class Squad(Component):
    members: list[Entity] = field(default_factory=list)


@deep
class Order(Component):
    target: Entity | str = "none"


class Aim(Component):
    at: Entity | None = None


KINDS = (Position, Health, Label, Inventory, Sprite, Squad, Order, Aim, Frozen)


def flat(world):
    return world.spawn(Position(1, 2), Label("orc"), Aim(world.spawn()), Frozen, Abstract)


def with_objects(world):
    return world.spawn(Inventory(items=["rope"]), Sprite("orc.png"))


def aimed_at_itself(world):
    root = world.spawn()
    world.set(root, Aim(root))
    return root


def with_its_id_as_an_object(world):
    root = world.spawn()
    world.set(root, Order(root))
    return root


def with_a_parent(world):
    return chain(world, 2, Health())[1]


def with_a_child(world):
    return chain(world, 2, Health())[0]


def tangled(world):
    outside, root, child, grandchild = chain(world, 4, Health(3))
    world.set(root, Squad([child, outside]), Abstract)
    world.set(grandchild, Aim(root))
    world.relate(root, Road(2.0, via=grandchild), child)
    world.relate(child, Treaty(0.5, ["peace"]), outside)
    world.relate(child, Treaty(), grandchild)
    return root


class Scene:
    """A world that notes all that can be seen of it."""

    def __init__(self, prefab, watchers):
        self.world = world = World()
        self.root = prefab(world)
        self.host = world.spawn()
        world.despawn_batch(world.spawn_batch(2))  # Some ids are used again, and some are new.
        self.heard = []
        self.subscriptions = [world.subscribe(kind) for kind in (*KINDS, ChildOf, Road, Treaty)]
        self.subscriptions.append(world.subscribe_entity_lifecycle())
        self.collector = world.collector(world.query(Health))
        if watchers != "subscriptions":
            world.observe(OnAdd, Health, self.hear)
            world.observe(OnEnter, world.query(Position), self.hear)
            world.observe(OnRelationSet, ChildOf, self.hear)
        if watchers == "reactions":
            world.observe(OnAdd, Health, self.react)

    def hear(self, event):
        self.heard.append((event.event, event.entity, len(self.world)))

    def react(self, event):
        self.world.spawn(Position())
        self.world.set(self.root, Label(f"after {event.entity}"))

    def in_a_callback(self, action):
        results = []
        with self.world.observe(Damaged, None, lambda _: results.append(action())):
            self.world.trigger(self.host, Damaged(0))
        return results[0]

    def value(self, entity, kind):
        return None if issubclass(kind, Tag) else copy.copy(self.world.get(entity, kind))

    def state(self):
        world = self.world
        world.tick()
        return (
            [(e, {kind: self.value(e, kind) for kind in world.types_of(e)}) for e in world],
            [world.sources(ChildOf, entity) for entity in world],
            edges_of(world),
            self.heard,
            [
                [(c.kind, c.entity, c.related, c.value) for c in subscription.drain()]
                for subscription in self.subscriptions
            ],
            self.collector.drain().entered.tolist(),
            world.spawn(),
        )


@pytest.mark.parametrize("is_inside", [False, True])
@pytest.mark.parametrize("watchers", ["subscriptions", "observers", "reactions"])
@pytest.mark.parametrize(
    "prefab",
    [
        *(flat, with_objects, aimed_at_itself, with_its_id_as_an_object),
        *(with_a_parent, with_a_child, tangled),
    ],
)
def test_a_batch_is_its_single_calls(prefab, watchers, is_inside):
    points = [5, 6, 7, 8]

    def by_batch(world, root):
        return world.clone_batch(root, 4, arrays(Health, current=points), Position(9, 9)).tolist()

    def singly(world, root):
        return [world.clone(root, Health(current), Position(9, 9)) for current in points]

    def outcome(make):
        scene = Scene(prefab, watchers)

        def action():
            return make(scene.world, scene.root)

        return scene.in_a_callback(action) if is_inside else action(), scene.state()

    assert outcome(by_batch) == outcome(singly)


def test_the_roots_come_as_an_array_of_ids(world):
    prefab = world.spawn(Health(3), Abstract)
    ids = world.clone_batch(prefab, np.int32(3))
    assert (ids.dtype, ids.tolist()) == (np.int64, world.query(Health).entities().tolist())
    assert world.clone_batch(prefab, 0, Frozen).shape == (0,)
    assert len(world) == 4


def test_an_override_replaces_the_whole_component(world):
    ids = world.clone_batch(world.spawn(Position(1, 2)), 2, arrays(Position, x=[3, 4]))
    assert [world.get(entity, Position) for entity in ids] == [Position(3, 0), Position(4, 0)]


def test_each_clone_has_objects_of_its_own(world):
    prefab = world.spawn(Inventory(items=["rope"]), Sprite("orc.png"))
    entities = [prefab, *world.clone_batch(prefab, 2, Squad([prefab]))]
    assert len({id(world.get(entity, Inventory).items) for entity in entities}) == 3
    assert len({id(world.get(entity, Sprite)) for entity in entities}) == 3
    world.get(entities[1], Squad).members.clear()
    assert world.get(entities[2], Squad).members == [prefab]


def test_an_override_that_shares_a_list_warns_as_in_spawn_batch(world):
    class Pockets(Component):
        items: list[str]

    with pytest.warns(EcsWarning, match="gives one list"):
        world.clone_batch(world.spawn(), 2, Pockets([]))


@pytest.mark.parametrize("prefab", [flat, tangled])
@pytest.mark.parametrize(
    ("count", "overrides", "error", "message"),
    [
        (-1, [], ValueError, r"clone_batch\(\)'s count"),
        (2.0, [], TypeError, r"clone_batch\(\)'s count"),
        (2**31, [], MemoryError, "limit"),
        (10**30, [Position()], MemoryError, "limit"),
        (2, [arrays(Health, current=[1, 2, 3])], ValueError, "Health.current"),
        (2, [arrays(Health, current=[1, "two"])], TypeError, "Health.current"),
        (2, [arrays(Cell, row=[1, 2])], TypeError, "Cell.column has no default"),
        (2, [Health(1), Health(2)], ComponentExistsError, "given twice"),
        (2, [ChildOf], TypeError, "is a relation"),
    ],
)
def test_a_refused_batch_changes_nothing(world, refused, prefab, count, overrides, error, message):
    root = prefab(world)
    next_id = copy.deepcopy(world).spawn()
    with refused(error, message):
        world.clone_batch(root, count, *overrides)
    assert world.spawn() == next_id


def test_the_limit_on_entities_counts_the_subtrees(world, refused):
    root = chain(world, 64)[0]
    with refused(MemoryError, f"{2**32} more entities"):
        world.clone_batch(root, 2**26)


def test_an_absurd_count_is_refused_at_once_in_a_callback(world, inside):
    root = world.spawn()
    with pytest.raises(MemoryError):
        inside(lambda: world.clone_batch(root, 2**40))
    assert len(world) == 1


@pytest.mark.parametrize("count", [0, 2])
def test_a_dead_original_is_refused(world, refused, count):
    with refused(DeadEntityError):
        world.clone_batch(12345, count)


def test_a_callback_may_clone_what_it_has_just_spawned(world, inside):
    ids = inside(lambda: world.clone_batch(world.spawn(Health(4)), 2))
    assert world.get_batch(ids, Health).current.tolist() == [4, 4]


def test_queued_clones_of_an_original_that_has_died_are_dropped(world, inside):
    root = world.spawn(Health())
    ids = inside(lambda: (world.despawn(root), world.clone_batch(root, 2))[1])
    assert (len(ids), len(world)) == (2, 0)


def test_an_object_that_cannot_be_copied_raises_once_and_leaves_no_clone(world):
    root = world.spawn(Box(item for item in ()))
    with pytest.raises(TypeError, match="generator"):
        world.clone_batch(root, 3)
    assert list(world) == [root]


def test_a_failing_callback_does_not_stop_the_batch(world):
    root = world.spawn(Health())
    world.observe(OnAdd, Health, raising(KeyError("no")))
    with pytest.raises(ExceptionGroup) as caught:
        world.clone_batch(root, 3)
    assert (len(caught.value.exceptions), len(world)) == (3, 4)


def test_the_batch_ends_if_a_callback_despawns_the_original(world):
    root = world.spawn(Health())
    world.observe(OnAdd, Health, lambda _: world.despawn(root))
    with pytest.raises(DeadEntityError):
        world.clone_batch(root, 3)
    assert len(world) == 1


def test_each_clone_has_the_whole_reaction_limit():
    world = World(reaction_limit=40)
    root = world.spawn(Health())
    world.observe(OnAdd, Health, lambda _: [world.spawn() for _ in range(40)])
    world.clone_batch(root, 5)
    assert len(world) == 1 + 5 * 41
    world.observe(OnAdd, Frozen, lambda _: world.spawn(Frozen))
    with pytest.raises(ReactionLimitError):
        world.clone_batch(root, 5, Frozen)
