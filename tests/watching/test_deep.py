"""Edits made inside the objects of deep types."""

import copy
import ctypes
import gc
import heapq
import pickle
import weakref
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pytest

from ecsreact import (
    ChangeKind,
    ChildOf,
    Component,
    EcsError,
    Entity,
    MissingComponentError,
    OnChanged,
    OnRemove,
    OnSet,
    Tag,
    World,
    arrays,
    col,
    deep,
)


@deep
class Bag(Component):
    items: Any = field(default_factory=list)
    extra: Any = None
    name: str = ""
    weight: int = 0


@deep
@dataclass
class Party:
    members: list[Entity]


@deep
class Sprite:
    def __init__(self, image=None):
        self.image = image
        self.rect = [0, 0]


@deep
class Frozen(Component, frozen=True):
    items: list[int]


class Marked(Tag): ...


class Probe:
    """A value that calls `Probe.hook` whenever it is copied or compared."""

    hook = None

    def __init__(self, number=0):
        self.number = number

    def __eq__(self, other):
        return isinstance(other, Probe) and self.number == other.number

    def __reduce__(self):
        if Probe.hook:
            Probe.hook()
        return Probe, (self.number,)


@pytest.fixture(autouse=True)
def _no_hook():
    yield
    Probe.hook = None


def watched(*components):
    """A world, an entity that has these components, and a drained subscription to the first."""
    world = World()
    entity = world.spawn(*components)
    subscription = world.subscribe(type(components[0]))
    world.tick()
    subscription.drain()
    return world, entity, subscription


def edits(world, subscription, name="items"):
    """Tick, and return the old and the new value of one attribute in each change."""
    world.tick()
    changes = list(subscription.drain())
    assert all(change.kind is ChangeKind.VALUE_CHANGED for change in changes)
    return [(getattr(change.old, name), getattr(change.value, name)) for change in changes]


def test_subclasses_of_a_deep_class_are_deep():
    class Sack(Bag): ...

    world, entity, subscription = watched(Sack())
    world.get(entity, Sack).items.append(1)
    assert edits(world, subscription) == [([], [1])]


def test_a_class_stays_deep_when_a_decorator_makes_it_again():
    @dataclass(slots=True)
    @deep
    class Slotted:
        items: list[int]

    world, entity, subscription = watched(Slotted([]))
    world.get(entity, Slotted).items.append(1)
    assert edits(world, subscription) == [([], [1])]


def test_a_class_that_a_world_has_used_cannot_become_deep():
    class Base: ...

    class Derived(Base): ...

    World().spawn(Derived())
    for cls in (Base, Derived):
        with pytest.raises(RuntimeError, match="already used Derived"):
            deep(cls)
    assert deep(Bag) is Bag


@pytest.mark.parametrize("given", [Marked, ChildOf, Bag()])
def test_deep_takes_only_a_component_class(given):
    with pytest.raises(TypeError, match="component class"):
        deep(given)


def test_the_world_keeps_the_very_object():
    items = []
    world, entity, subscription = watched(Bag(items))
    for number in range(3):
        assert world.get(entity, Bag).items is items
        heapq.heappush(items, -number)
        assert len(edits(world, subscription)) == 1


def test_a_reference_kept_for_long_is_still_followed():
    world, entity, subscription = watched(Bag([[1]]))
    inner = world.get(entity, Bag).items[0]
    for _ in range(1000):
        world.tick()
    inner.append(2)
    del inner
    assert edits(world, subscription) == [([[1]], [[1, 2]])]


def test_edits_through_a_view_or_a_weak_reference_are_found():
    world, entity, subscription = watched(Bag(np.zeros(2), {1}))
    view = world.get(entity, Bag).items[1:]
    reference = weakref.ref(world.get(entity, Bag).extra)
    assert edits(world, subscription) == []
    view[0] = 5
    [(old, new)] = edits(world, subscription)
    assert (old.tolist(), new.tolist()) == ([0, 0], [0, 5])
    reference().add(2)
    assert edits(world, subscription, "extra") == [({1}, {1, 2})]


def test_edits_of_two_fields_are_one_change_that_observers_hear_afterwards():
    world, entity, _ = watched(Bag([], {}))
    heard = []
    for kind in (OnSet, OnChanged):
        world.observe(kind, Bag, lambda event: heard.append((event.old, event.value)))
    bag = world.get(entity, Bag)
    bag.items.append(1)
    bag.extra["a"] = 2
    assert heard == []
    world.tick()
    assert heard == [(Bag([], {}), Bag([1], {"a": 2}))] * 2


def test_an_undone_edit_an_equal_value_and_an_idle_touch_are_no_change():
    world, entity, subscription = watched(Bag([1]))
    heard = []
    world.observe(OnChanged, Bag, heard.append)
    bag = world.get(entity, Bag)
    bag.items.append(2)
    bag.items.pop()
    world.touch(entity, Bag)
    bag.items = [1]
    world.set(entity, Bag([1]))
    assert (edits(world, subscription), heard) == ([], [])


def by_handle(world, entity, items):
    world.get(entity, Bag).items = items


def by_set(world, entity, items):
    world.set(entity, Bag(items))


def by_commands(world, entity, items):
    with world.commands() as commands:
        commands.set(entity, Bag(items))


def by_batch(world, entity, items):
    values = np.empty(1, object)
    values[0] = items
    world.set_batch([entity], arrays(Bag, items=values))


def by_block(world, entity, items):
    with world.query(Bag).columns() as (_, bag):
        bag.items[0] = items


@pytest.mark.parametrize("is_observed", [False, True])
@pytest.mark.parametrize("store", [by_handle, by_set, by_commands, by_batch, by_block])
def test_an_equal_object_is_stored_and_followed(store, is_observed):
    first, second = [1], [1]
    world, entity, subscription = watched(Bag(first))
    if is_observed:
        world.observe(OnSet, Bag, lambda event: None)
    store(world, entity, second)
    first.append(9)
    assert edits(world, subscription) == []
    second.append(2)
    assert edits(world, subscription) == [([1], [1, 2])]
    assert world.get(entity, Bag).items is second


def test_commands_store_an_object_as_it_is_when_they_are_applied():
    world, _, subscription = watched(Bag())
    items = []
    with world.commands() as commands:
        commands.spawn(Bag(items))
        items.append(1)
    world.tick()
    [change] = subscription.drain()
    assert (change.kind, change.value.items) == (ChangeKind.COMPONENT_ADDED, [1])


def test_an_augmented_assignment_has_a_true_old_value():
    world, entity, subscription = watched(Bag([1]))
    world.get(entity, Bag).items += [2]
    assert edits(world, subscription) == [([1], [1, 2])]


def test_an_object_that_two_entities_share_changes_both():
    world, first, subscription = watched(Bag())
    world.spawn(Bag(world.get(first, Bag).items))
    world.tick()
    subscription.drain()
    world.tick()
    world.get(first, Bag).items.append(1)
    assert edits(world, subscription) == [([], [1])] * 2


def test_touch_looks_at_once_and_checks_its_entity():
    world, entity, _ = watched(Bag())
    index = world.index(Bag, key=lambda bag: len(bag.items))
    world.get(entity, Bag).items.append(1)
    world.touch(entity, Bag)
    assert list(index[1]) == [entity]
    with pytest.raises(MissingComponentError):
        world.touch(world.spawn(), Bag)


def test_rows_and_blocks_give_the_live_objects():
    world = World()
    world.spawn_batch(5, Bag(), Sprite(), Frozen([]))
    subscriptions = [world.subscribe(cls) for cls in (Bag, Sprite, Frozen)]
    query = world.query(Bag, Sprite, Frozen)

    def by_rows():
        for _, bag, sprite, frozen in query:
            for items in (bag.items, sprite.rect, frozen.items):
                items.append(1)

    def by_columns():
        with query.columns(write=Bag) as (_, bags, sprites, frozens):
            for items in (*bags.items, *(each.rect for each in sprites.object), *frozens.items):
                items.append(1)

    for edit in (by_rows, by_columns):
        world.tick()
        world.tick()
        for subscription in subscriptions:
            subscription.drain()
        edit()
        world.tick()
        assert [len(subscription.drain()) for subscription in subscriptions] == [5, 5, 5]


def test_a_plain_class_is_looked_into_and_keeps_its_references():
    image = object()
    sprite = Sprite(image)
    world, entity, subscription = watched(sprite)
    assert world.get(entity, Sprite) is sprite
    sprite.rect[0] = 4
    assert edits(world, subscription, "rect") == [([0, 0], [4, 0])]
    sprite.image = None
    assert edits(world, subscription, "image") == [(image, None)]


def test_what_is_detached_holds_copies():
    world, entity, subscription = watched(Bag([1]))
    history = world.history(Bag)
    events = []
    world.observe(OnRemove, Bag, lambda event: events.append(event.old))
    items = world.get(entity, Bag).items
    items.append(2)
    copies = [world.get_batch([entity], Bag).items[0], world.query(Bag).to_dict()["Bag.items"][0]]
    world.tick()
    changes = subscription.drain()
    diff = history.diff(entity)
    world.remove(entity, Bag)
    items.append(3)
    copies += [changes[0].value.items, changes.values.items[0], diff.value.items, events[0].items]
    assert copies == [[1, 2]] * 6


def test_a_batch_and_a_clone_give_each_entity_its_own_copy():
    world = World()
    shared = [[1]]
    ids = [
        *world.spawn_batch(2, Bag(shared)),
        *world.spawn_batch(2, arrays(Bag, items=[shared] * 2)),
    ]
    ids.append(world.clone(ids[0]))
    inner = [world.get(entity, Bag).items[0] for entity in ids]
    assert inner == [[1]] * 5
    assert len({id(each) for each in inner}) == 5


def test_a_clone_maps_the_ids_of_its_tree_and_has_the_latest_edits():
    world, root, _ = watched(Party([]))
    child, outsider = world.spawn(), world.spawn()
    world.relate(child, ChildOf, root)
    world.get(root, Party).members += [child, outsider]
    twin = world.clone(root)
    assert world.get(twin, Party).members == [*world.sources(ChildOf, twin), outsider]
    assert world.get(root, Party).members == [child, outsider]


@pytest.mark.parametrize("is_subscribed", [False, True])
def test_restore_replaces_only_the_objects_that_differ(is_subscribed):
    world = World()
    edited, untouched = [1], [2]
    entity = world.spawn(Bag(edited, untouched))
    gone = world.spawn(Bag([3]))
    subscription = world.subscribe(Bag) if is_subscribed else None
    edited.append(5)
    checkpoint = world.checkpoint()
    for _ in range(3):
        world.get(entity, Bag).items.append(6)
        world.get(gone, Bag).items.append(6)
        world.despawn(gone)
        world.restore(checkpoint)
        assert world.get(entity, Bag).items == [1, 5]
        assert world.get(entity, Bag).extra is untouched
        assert world.get(gone, Bag).items == [3]
    assert edited == [1, 5, 6]
    if subscription is not None:
        world.tick()
        subscription.drain()
        untouched.append(3)
        assert edits(world, subscription, "extra") == [([2], [2, 3])]


def test_a_later_watcher_hears_nothing_of_earlier_edits():
    items = []
    world, _, subscription = watched(Bag(items))
    subscription.close()
    items.append(1)
    subscription = world.subscribe(Bag)
    assert edits(world, subscription) == []
    items.append(2)
    assert edits(world, subscription) == [([1], [1, 2])]


def test_a_copy_of_the_world_needs_no_look():
    world, entity, _ = watched(Bag())
    world.get(entity, Bag).items.append(1)
    for twin in (copy.deepcopy(world), pickle.loads(pickle.dumps(world))):
        assert twin.get(entity, Bag).items == [1]
        assert twin.get(entity, Bag).items is not world.get(entity, Bag).items


def test_conditions_still_compare_text():
    world = World()
    entity = world.spawn(Bag(name=np.str_("a")))
    assert list(world.query(Bag).where(col(Bag).name == "a").entities()) == [entity]


def test_nothing_is_copied_while_nothing_watches():
    calls = []
    Probe.hook = lambda: calls.append(1)
    world = World()
    ids = [world.spawn(Bag(Probe())) for _ in range(50)]
    world.tick()
    assert calls == []
    checkpoint = world.checkpoint()
    assert len(calls) == 50
    del checkpoint
    world.get(ids[0], Bag).items.number = 1
    world.tick()
    assert len(calls) == 50


def test_a_look_passes_over_what_was_neither_read_nor_held():
    world, entity, subscription = watched(Bag())
    address = id(world.get(entity, Bag).items)
    world.tick()
    # An address is the one way to an object that its world cannot know of.
    ctypes.cast(address, ctypes.py_object).value.append(1)
    assert edits(world, subscription) == []
    assert world.get(entity, Bag).items == [1]
    assert edits(world, subscription) == [([], [1])]


def test_an_object_that_raises_loses_no_edit():
    world, entity, subscription = watched(Bag(Probe()))
    other = world.spawn(Bag())
    world.tick()
    subscription.drain()
    world.get(entity, Bag).items.number = 1
    world.get(other, Bag).items.append(1)
    Probe.hook = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        world.tick()
    assert [change.entity for change in subscription.drain()] == [other]
    Probe.hook = None
    assert edits(world, subscription) == [(Probe(0), Probe(1))]


def test_calls_that_an_object_makes_during_a_look_come_after_it():
    world, entity, subscription = watched(Bag([], Probe()))
    bag = world.get(entity, Bag)
    bag.items.append(1)
    bag.extra.number = 1

    def assign():
        Probe.hook = None
        bag.items = ["assigned"]
        world.add(entity, Marked)

    Probe.hook = assign
    assert edits(world, subscription) == [([], ["assigned"])]
    assert world.has(entity, Marked)


def test_a_tick_from_a_callback_looks_after_the_calls_before_it():
    world, entity, subscription = watched(Bag())

    def edit(event):
        world.get(entity, Bag).items.append(1)
        world.set(entity, Bag([2]))
        world.get(entity, Bag).items.append(3)
        world.tick()

    world.observe(OnRemove, Marked, edit)
    world.despawn(world.spawn(Marked))
    assert [change.value.items for change in subscription.drain()] == [[2, 3]]


def test_a_value_nested_too_deeply_is_refused_and_changes_nothing():
    world, entity, subscription = watched(Bag([1]))
    nested = []
    for _ in range(5000):
        nested = [nested]
    with pytest.raises(EcsError, match="nested"):
        world.get(entity, Bag).items = nested
    assert edits(world, subscription) == []
    assert world.get(entity, Bag).items == [1]


def test_a_checkpoint_does_not_keep_an_object_alive():
    world = World()
    entity = world.spawn(Bag({1}))
    checkpoint = world.checkpoint()
    reference = weakref.ref(world.get(entity, Bag).items)
    world.despawn(entity)
    assert reference() is None
    world.restore(checkpoint)
    assert world.get(entity, Bag).items == {1}


def test_a_world_that_its_own_objects_refer_to_is_collected():
    world, entity, subscription = watched(Bag())
    world.get(entity, Bag).items.append(world)
    world.tick()
    reference = weakref.ref(world)
    del world, subscription
    gc.collect()
    assert reference() is None
