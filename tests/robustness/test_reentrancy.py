"""User code that runs in the middle of a call, and uses the world, neither hangs nor crashes."""

import contextlib
import gc
import signal
import threading

import numpy as np
import pytest

from ecsreact import Component, DeadEntityError, Tag, World, arrays, col
from isolated import isolated


class Body(Component):
    mass: float = 0.0
    count: int = 0


class Holder(Component):
    item: object = None


class Marked(Tag): ...


class Scene:
    """A world with a mirror, and a way to shake it so that any location held goes stale."""

    def __init__(self):
        self.world = World()
        self.subscription = self.world.subscribe(Body)
        self.mirror = {}
        self.shakes = 0
        self.crowd = self.world.spawn_batch(4, Body(), Holder())
        self.entity = self.world.spawn(Body(), Holder())

    def shake(self):
        world = self.world
        crowd, self.crowd = self.crowd, world.spawn_batch(40, Body(1.0, 1), Holder())
        world.despawn_batch(crowd)
        if self.entity in world:
            (world.remove if world.has(self.entity, Marked) else world.add)(self.entity, Marked)
        world.tick()
        self.shakes += 1

    def check(self):
        self.world.tick()
        for change in self.subscription.drain():
            assert self.mirror.pop(change.entity, None) == change.old
            if change.value is not None:
                self.mirror[change.entity] = change.value
        assert self.mirror == dict(iter(self.world.query(Body)))


class Finalizer:
    def __init__(self, action):
        self.action = action

    def __del__(self):
        self.action()


class Number:
    """A 7 that acts while it is being converted."""

    def __init__(self, action):
        self.action = action

    def __float__(self):
        self.action()
        return 7.0

    def __index__(self):
        self.action()
        return 7


def assign_in_a_block(world, cls, name, value):
    with world.query(cls).columns() as (_, columns):
        setattr(columns, name, value)


DISPLACEMENTS = {
    "field": lambda world, e: setattr(world.get(e, Holder), "item", None),
    "set": lambda world, e: world.set(e, Holder()),
    "remove": lambda world, e: world.remove(e, Holder),
    "despawn": lambda world, e: world.despawn(e),
    "clear": lambda world, e: world.clear(),
    "set_batch": lambda world, e: world.set_batch([e], arrays(Holder, item=[None])),
    "remove_batch": lambda world, e: world.remove_batch([e], Holder),
    "despawn_batch": lambda world, e: world.despawn_batch([e]),
    "block": lambda world, e: assign_in_a_block(world, Holder, "item", None),
}


@isolated
def test_a_displaced_objects_finalizer_may_use_the_world():
    for name, displace in DISPLACEMENTS.items():
        scene = Scene()
        scene.world.set(scene.entity, Holder(Finalizer(scene.shake)))
        displace(scene.world, scene.entity)
        assert scene.shakes == 1, name
        scene.check()


@isolated
def test_a_plain_components_finalizer_sees_the_finished_call():
    world, seen = World(), []
    entity = world.spawn(Body(), Finalizer(lambda: seen.append((entity in world, len(world)))))
    world.despawn(entity)
    assert seen == [(False, 0)]


@pytest.mark.parametrize("release", ["drain", "close", "drop", "overflow", "coalesce"])
@isolated
def test_a_finalizer_may_use_the_world_when_a_subscription_lets_go(release):
    scene = Scene()
    world = scene.world
    limit = 3 if release == "overflow" else None
    holders = world.subscribe(Holder, coalesce=release == "coalesce", limit=limit)
    entity = world.spawn(Holder(Finalizer(scene.shake)))
    world.tick()
    world.despawn(entity)
    if release == "overflow":
        world.spawn_batch(10, Holder())
    world.tick()
    if release == "close":
        holders.close()
    elif release == "drop":
        del holders
    elif release != "overflow":
        holders.drain()
    world.tick()
    assert scene.shakes == 1
    scene.check()


@isolated
def test_a_finalizer_may_drain_and_close_the_subscription_that_held_it():
    world, drained = World(), []
    holders = world.subscribe(Holder, coalesce=True)

    def finish():
        drained.append(len(holders.drain()))
        holders.close()

    world.despawn(world.spawn(Holder(Finalizer(finish))))
    world.tick()
    holders.drain()
    world.tick()
    assert drained == [0]
    assert world.stats()["tracked_types"] == ()


@isolated
def test_a_chain_of_finalizers_that_despawn_runs_to_its_end():
    world = World()
    entity = world.spawn()
    for _ in range(100):
        entity = world.spawn(Finalizer(lambda previous=entity: world.despawn(previous)))
    world.despawn(entity)
    assert len(world) == 0


CONVERSIONS = {
    "field": lambda world, e, name, n: setattr(world.get(e, Body), name, n),
    "set": lambda world, e, name, n: world.set(e, Body(**{name: n})),
    "set_batch": lambda world, e, name, n: world.set_batch([e], arrays(Body, **{name: [n]})),
    "broadcast": lambda world, e, name, n: world.set_batch([e], arrays(Body, **{name: n})),
    "block": lambda world, e, name, n: assign_in_a_block(world, Body, name, n),
}


@pytest.mark.parametrize("field", ["mass", "count"])
@isolated
def test_a_number_that_moves_rows_while_converted_lands_on_the_right_entity(field):
    for name, write in CONVERSIONS.items():
        scene = Scene()
        write(scene.world, scene.entity, field, Number(scene.shake))
        assert scene.shakes > 0, name
        sevens = scene.world.query().where(getattr(col(Body), field) == 7)
        assert sevens.entities().tolist() == [scene.entity], name
        scene.check()


@pytest.mark.parametrize("field", ["mass", "count"])
@isolated
def test_a_number_that_despawns_its_entity_while_converted_writes_to_no_other(field):
    for name, write in CONVERSIONS.items():
        scene = Scene()

        def replace(world=scene.world, entity=scene.entity):
            world.clear()
            world.spawn_batch(10, Body(), Holder())
            assert entity not in world

        # A block skips the rows that are gone.
        with contextlib.nullcontext() if name == "block" else pytest.raises(DeadEntityError):
            write(scene.world, scene.entity, field, Number(replace))
        assert [body for _, body in scene.world.query(Body)] == [Body()] * 10, name
        scene.check()


@isolated
def test_a_count_or_a_sequence_of_ids_may_use_the_world_while_it_is_read():
    scene = Scene()

    class Ids(list):
        def __iter__(self):
            scene.shake()
            return super().__iter__()

    ids = scene.world.spawn_batch(Number(scene.shake), Body(2.0, 2))
    scene.world.set_batch(Ids(ids.tolist()), Body(3.0, 3))
    assert scene.world.get_batch(ids, Body).count.tolist() == [3] * 7
    scene.check()


@isolated
def test_an_objects_own_comparison_never_decides_a_change():
    scene = Scene()
    world = scene.world

    class Agreeable(str):
        def __eq__(self, other):
            scene.shake()
            return True

        def __hash__(self):
            scene.shake()
            return 0

    holders = world.subscribe(Holder)
    for item in [Agreeable(), Agreeable(), (Agreeable(),), (Agreeable(),)]:
        world.get(scene.entity, Holder).item = item
        world.tick()
        (change,) = [change for change in holders.drain() if change.entity == scene.entity]
        assert change.value.item is item
    scene.check()


@isolated
def test_comparing_or_printing_a_handle_may_run_code_that_uses_the_world():
    scene = Scene()

    class Meddler:
        def __eq__(self, other):
            scene.shake()
            return True

        def __repr__(self):
            scene.shake()
            return "meddler"

    scene.world.set(scene.entity, Holder(Meddler()))
    handle = scene.world.get(scene.entity, Holder)
    assert handle == Holder(Meddler())
    assert "meddler" in repr(handle)
    assert scene.shakes == 2
    scene.check()


def use_everything(world, turn):
    """Make one of each sort of call that allocates, and check what each returns."""
    with world.subscribe(Holder, existing=True, coalesce=turn % 2 == 0) as holders:
        entity = world.spawn(Body(0.5, turn), Holder([turn]))
        ids = world.spawn_batch(3, arrays(Holder, item=[[turn], (turn,), None]))
        assert {Body, Holder} == set(world.types_of(entity))
        assert world.get_batch(ids, Holder).item.tolist() == [[turn], (turn,), None]
        rows = world.query(Holder).optional(Body)
        assert {row[0]: row[1].item for row in rows}[entity] == [turn]
        with world.query(Body, Holder).columns() as (found, body, holder):
            body.mass[found == entity] = 2.0
            assert holder.item[found == entity].tolist() == [[turn]]
        assert world.get(entity, Body) == Body(2.0, turn)
        assert entity in world.query(Holder).to_dict()["entity"]
        world.tick()
        changes = holders.drain()
        assert [c.value.item for c in changes if c.entity == entity] == [[turn]]
        assert len(changes.to_dict()["value.item"]) == len(changes)
        assert Holder in world.stats()["tracked_types"]
        world.despawn_batch(np.append(ids, entity))
        with pytest.raises(DeadEntityError):
            world.get(entity, Body)


@isolated
def test_a_collection_at_any_allocation_may_use_the_world():
    scene = Scene()
    world, visitors = scene.world, []

    def meddle(phase, info):
        if phase == "stop":
            visitors.append(world.spawn(Body(), Marked))
            if len(visitors) > 5:
                world.despawn(visitors.pop(0))
            world.tick()

    gc.freeze()
    gc.callbacks.append(meddle)
    for turn in range(60):
        gc.set_threshold(1 + turn % 5, 1, 1)
        use_everything(world, turn)
    gc.callbacks.remove(meddle)
    assert visitors
    scene.check()


@isolated
def test_collections_never_clear_an_object_that_only_the_library_holds():
    world = World()
    subscriptions = [world.subscribe(Holder) for _ in range(3)]
    entity = world.spawn(Holder(["first"]))
    world.tick()
    world.set(entity, Holder(["second"]))
    world.tick()
    changes = subscriptions.pop().drain()
    garbage = [world, subscriptions.pop(), changes[:1]]
    garbage.append(garbage)
    del world, garbage
    gc.collect()
    for drained in (changes, subscriptions.pop().drain()):
        gc.collect()
        assert [change.value.item for change in drained] == [["first"], ["second"]]
        assert drained[1].old.item == ["first"]


@isolated
def test_a_finalizer_may_use_a_world_that_is_being_collected():
    sizes = []

    def abandon():
        world = World()
        world.spawn(Finalizer(lambda: sizes.append(len(world.spawn_batch(3, Body())))))

    abandon()
    gc.collect()
    assert sizes == [3]


@pytest.mark.parametrize("timeout", [3600, float("inf")])
@isolated
def test_ctrl_c_ends_a_waiting_drain_and_the_subscription_goes_on(timeout):
    # A process started in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    scene = Scene()
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        scene.subscription.drain(timeout=timeout)
    scene.check()


@isolated
def test_a_signal_handler_may_publish_to_the_drain_that_it_interrupts():
    scene = Scene()
    signal.signal(signal.SIGINT, lambda *_: scene.world.tick())
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    assert scene.entity in scene.subscription.drain(timeout=3600).entities
