"""A look into a deep type runs the user's code, which may raise or call the world."""

import contextlib
import dataclasses
import gc
import sys
import weakref

import pytest

from ecsreact import Component, EcsError, OnChanged, ReactionLimitError, World, arrays, deep


class TrapError(Exception):
    """What the user's code raises."""


@deep
class Box(Component):
    content: object = None


class Score(Component):
    points: int = 0


class Trap:
    """A value that calls `Trap.spring` whenever it is compared, taken apart or rebuilt."""

    spring = None

    def __init__(self, amount=0):
        self.amount = amount

    def __eq__(self, other):
        _spring("__eq__")
        return isinstance(other, Trap) and self.amount == other.amount

    def __reduce__(self):
        _spring("__reduce__")
        return Trap, (), {"amount": self.amount}

    def __setstate__(self, state):
        _spring("__setstate__")
        self.amount = state["amount"]


class Dying(Trap):
    def __reduce__(self):
        return Dying, (), {"amount": self.amount}

    def __del__(self):
        _spring("__del__")


def _spring(method):
    if Trap.spring is not None:
        Trap.spring(method)


@contextlib.contextmanager
def armed(method, action):
    """Do `action` in each call of `method`, but not within itself. Gives a list of the calls."""
    calls = []

    def spring(called):
        if called == method:
            calls.append(called)
            Trap.spring = None
            try:
                action()
            finally:
                Trap.spring = spring if is_armed else None

    is_armed, Trap.spring = True, spring
    try:
        yield calls
    finally:
        is_armed, Trap.spring = False, None


def fail():
    raise TrapError


def amount_in(box):
    return box.content.amount if isinstance(box.content, Trap) else box.content


class Scene:
    """A trap between two lists, all of them edited since a checkpoint, and a mirror."""

    def __init__(self, trap_class=Trap):
        self.world = world = World()
        self.first = world.spawn(Box([]), Score())
        self.trapped = world.spawn(Box(trap_class()), Score())
        self.last = world.spawn(Box([]), Score())
        self.subscription, self.mirror = world.subscribe(Box, existing=True), {}
        self.start = world.checkpoint()
        self.catch_up()
        world.get(self.first, Box).content.append(1)
        world.get(self.trapped, Box).content.amount = 2
        world.get(self.last, Box).content.append(3)
        self.before = {self.first: [], self.trapped: 0, self.last: []}
        self.edited = {self.first: [1], self.trapped: 2, self.last: [3]}

    def contents(self):
        return {entity: amount_in(box) for entity, box in self.world.query(Box)}

    def catch_up(self):
        """Return what the subscription has told, which must be what the world holds."""
        self.world.tick()
        for change in self.subscription.drain():
            assert self.mirror.pop(change.entity, None) == (change.old and amount_in(change.old))
            if change.value is not None:
                self.mirror[change.entity] = amount_in(change.value)
        assert self.mirror == self.contents()
        return self.mirror

    def check_that_it_rewinds(self):
        self.world.restore(self.start)
        assert self.catch_up() == self.before


LOOKS = {
    "tick": lambda scene: scene.world.tick(),
    "checkpoint": lambda scene: scene.world.checkpoint(),
    "touch": lambda scene: scene.world.touch(scene.trapped, Box),
    "restore": lambda scene: scene.world.restore(scene.start),
}
CALLS = {
    "read": lambda scene: scene.contents(),
    "write": lambda scene: scene.world.set(scene.first, Score(1)),
    "edit another": lambda scene: scene.world.get(scene.first, Box).content.append(4),
    "replace it": lambda scene: scene.world.set(scene.trapped, Box([5])),
    "remove it": lambda scene: scene.world.remove(scene.trapped, Box),
    "despawn it": lambda scene: scene.world.despawn(scene.trapped),
    "move another": lambda scene: scene.world.remove(scene.first, Score),
    "spawn": lambda scene: scene.world.spawn_batch(100, Box([6]), Score()),
    "watch": lambda scene: scene.world.history(Box).balance_all(),
    "collect": lambda scene: gc.collect(0),
    **LOOKS,
}


@pytest.fixture
def unraisable(monkeypatch):
    """The classes of the errors that Python could not raise, such as those of a `__del__`."""
    errors = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: errors.append(report.exc_type))
    return errors


@pytest.mark.parametrize("look", LOOKS)
def test_an_eq_that_raises_does_not_hide_an_edit(look):
    scene = Scene()
    with armed("__eq__", fail):
        LOOKS[look](scene)
    assert scene.catch_up() == (scene.before if look == "restore" else scene.edited)


@pytest.mark.parametrize("error", [TrapError, KeyboardInterrupt])
@pytest.mark.parametrize("look", ["tick", "checkpoint", "touch"])
def test_a_reduce_that_raises_in_a_look_loses_no_edit(look, error):
    def interrupt():
        raise error

    scene = Scene()
    with armed("__reduce__", interrupt), pytest.raises(error):
        LOOKS[look](scene)
    assert scene.catch_up() == scene.edited
    scene.check_that_it_rewinds()


@pytest.mark.parametrize("method", ["__reduce__", "__setstate__"])
def test_a_restore_in_which_user_code_raises_is_whole_or_changes_nothing(method):
    scene = Scene()
    with armed(method, fail) as calls, contextlib.suppress(TrapError):
        scene.world.restore(scene.start)
        scene.contents()  # a copy may be made only when it is first read
    assert calls
    assert scene.catch_up() in (scene.before, scene.edited)
    scene.check_that_it_rewinds()


def test_a_change_that_could_not_be_rebuilt_can_be_read_later():
    scene = Scene()
    scene.world.tick()
    (change,) = [each for each in scene.subscription.drain() if each.entity == scene.trapped]
    with armed("__setstate__", fail), contextlib.suppress(TrapError):
        amount_in(change.old)
    assert (amount_in(change.old), amount_in(change.value)) == (0, 2)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("method", "look"), [*(("__reduce__", look) for look in LOOKS), ("__setstate__", "restore")]
)
def test_user_code_that_calls_the_world_in_a_look_loses_no_edit(method, look, call):
    def call_the_world():
        with contextlib.suppress(EcsError):
            CALLS[call](scene)

    scene = Scene()
    with armed(method, call_the_world) as calls, contextlib.suppress(EcsError):
        LOOKS[look](scene)
        scene.contents()
    assert calls
    rewound = "restore" in (look, call)
    assert scene.catch_up()[scene.last] in ([[3], []] if rewound else [[3]])
    scene.check_that_it_rewinds()


@pytest.mark.parametrize("call", ["tick", "touch"])
@pytest.mark.parametrize("look", ["tick", "checkpoint", "touch"])
def test_a_reduce_that_always_asks_for_a_look_is_soon_refused(look, call):
    scene = Scene()
    for _ in range(2):
        with (
            armed("__reduce__", lambda: CALLS[call](scene)) as calls,
            pytest.raises(ReactionLimitError, match="take the call out of its __reduce__"),
        ):
            LOOKS[look](scene)
        assert 1 < len(calls) < 40
    scene.world.get(scene.last, Box).content.append(4)
    assert scene.catch_up() == {**scene.edited, scene.last: [3, 4]}


def test_many_objects_may_each_ask_for_one_look():
    world = World()
    world.spawn_batch(50, arrays(Box, content=[Trap() for _ in range(50)]))
    with world.subscribe(Box):
        with armed("__reduce__", lambda: len(calls) > 50 or world.tick()) as calls:
            before = world.current_tick
            world.tick()
        assert world.current_tick == before + 51


def test_an_error_from_user_code_has_a_note_that_names_the_field():
    scene = Scene()
    with armed("__reduce__", fail), pytest.raises(TrapError) as caught:
        scene.world.tick()
    note = f"while ecsreact looked into Box.content of entity {scene.trapped}"
    assert note in caught.value.__notes__


DROPS = {
    "assign": lambda scene: setattr(scene.world.get(scene.trapped, Box), "content", [7]),
    "despawn": lambda scene: scene.world.despawn(scene.trapped),
    "restore": LOOKS["restore"],
}


@pytest.mark.parametrize("drop", DROPS)
def test_a_del_that_raises_loses_no_edit(drop, unraisable):
    scene = Scene(Dying)
    with armed("__del__", fail):
        DROPS[drop](scene)
        scene.world.tick()
    assert set(unraisable) == {TrapError}
    assert scene.catch_up()[scene.last] == ([] if drop == "restore" else [3])
    scene.check_that_it_rewinds()


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("drop", DROPS)
def test_a_del_that_calls_the_world_loses_no_edit(drop, call, unraisable):
    scene = Scene(Dying)
    with armed("__del__", lambda: CALLS[call](scene)) as calls:
        DROPS[drop](scene)
        scene.world.tick()
    assert calls
    assert all(issubclass(error, EcsError) for error in unraisable)
    rewound = "restore" in (drop, call)
    assert scene.catch_up()[scene.last] in ([[3], []] if rewound else [[3]])
    scene.check_that_it_rewinds()


def test_a_reduce_that_empties_the_container_being_read_crashes_nothing():
    for container in [Trap() for _ in range(50)], {number: Trap() for number in range(50)}:
        world = World()
        entity, subscription = world.spawn(Box(container)), world.subscribe(Box)
        with armed("__reduce__", container.clear) as calls, contextlib.suppress(RuntimeError):
            world.touch(entity, Box)
        assert calls
        world.tick()
        assert len(subscription.drain()[-1].value.content) == 0


# The limit on nesting

LIMIT = 1000


@dataclasses.dataclass
class Link:
    inner: object


WRAPPERS = [lambda inner: [inner], lambda inner: (inner,), lambda inner: {0: inner}, Link]


def nest(core, wrap, depth):
    for _ in range(depth):
        core = wrap(core)
    return core


def core_of(nested):
    """`==` would pass Python's own limit on recursion."""
    for _ in range(LIMIT - 1):
        nested = nested.inner if isinstance(nested, Link) else nested[0]
    return nested


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_an_edit_at_the_deepest_level_is_reported_and_rewound(wrap):
    world, core = World(), []
    entity = world.spawn(Box(nest(core, wrap, LIMIT - 1)))
    subscription, start = world.subscribe(Box), world.checkpoint()
    core.append(1)
    world.tick()
    (change,) = subscription.drain()
    assert core_of(change.value.content) == [1]
    world.restore(start)
    assert core_of(world.get(entity, Box).content) == core_of(change.old.content) == []


@pytest.mark.parametrize("depth", [LIMIT, 20_000])
@pytest.mark.parametrize("wrap", WRAPPERS)
def test_deeper_nesting_is_refused_and_loses_no_edit(wrap, depth):
    scene = Scene()
    scene.world.get(scene.first, Box).content.append(nest([], wrap, depth - 1))
    with pytest.raises(EcsError, match="more than 1000 levels deep; flatten it"):
        scene.world.tick()
    scene.world.get(scene.first, Box).content.pop()
    assert scene.catch_up() == scene.edited


def by_block(world, entity, value):
    with world.query(Box).columns() as (ids, boxes):
        boxes.content[ids.tolist().index(entity)] = value


def by_commands(world, entity, value):
    content = []
    with world.commands() as commands:
        commands.set(entity, Box(content))
        content.append(value)


@pytest.mark.parametrize(
    "write",
    [
        lambda world, entity, value: setattr(world.get(entity, Box), "content", value),
        lambda world, entity, value: world.set(entity, Box(value)),
        lambda world, entity, value: world.set_batch([entity], arrays(Box, content=[value])),
        by_block,
        by_commands,
    ],
)
def test_a_write_that_is_nested_too_deeply_names_the_field_and_the_entity(write):
    scene = Scene()
    with pytest.raises(ValueError, match=f"^Box.content of entity {scene.last} is nested more"):
        write(scene.world, scene.last, nest([], Link, LIMIT))
    assert scene.catch_up() == scene.edited


@pytest.mark.parametrize(
    "read",
    [
        lambda world, entity: world.tick(),
        lambda world, entity: world.checkpoint(),
        lambda world, entity: world.clone(entity),
        lambda world, entity: world.get_batch([entity], Box),
        lambda world, entity: world.query(Box).to_dict(),
    ],
)
def test_an_edit_that_is_nested_too_deeply_names_the_field_and_the_entity(read):
    scene = Scene()
    scene.world.get(scene.last, Box).content.append(nest([], Link, LIMIT))
    with pytest.raises(ValueError, match=f"^Box.content of entity {scene.last} is nested more"):
        read(scene.world, scene.last)


def test_a_new_entity_that_is_nested_too_deeply_names_the_field():
    world, too_deep = Scene().world, Box(nest([], Link, LIMIT))
    for spawn in world.spawn, lambda box: world.spawn_batch(2, box):
        with pytest.raises(ValueError, match=r"^Box\.content is nested more"):
            spawn(too_deep)


def test_a_restore_that_meets_too_deep_an_object_changes_nothing():
    scene = Scene()
    scene.world.get(scene.first, Box).content.append(nest([], WRAPPERS[0], LIMIT))
    with pytest.raises(EcsError, match="levels deep"):
        scene.world.restore(scene.start)
    scene.world.get(scene.first, Box).content.pop()
    assert scene.catch_up() == scene.edited
    scene.check_that_it_rewinds()


# Cycles through the world


class Witness:
    """Compared by identity, so that snapshots refer to it, and to whatever it refers to."""


@deep
@dataclasses.dataclass
class Crate:
    content: object


HOLDERS = {
    "nothing": lambda world, cls: None,
    "subscription": lambda world, cls: world.subscribe(cls, existing=True),
    "coalescing": lambda world, cls: world.subscribe(cls, existing=True, coalesce=True),
    "history": lambda world, cls: world.history(cls),
    "collector": lambda world, cls: world.collector(cls, changed=cls),
    "observer": lambda world, cls: world.observe(OnChanged, cls, lambda event: None),
    "checkpoint": lambda world, cls: world.checkpoint(),
}


def count_witnesses():
    """A weak reference would not do: the collector clears it even if it then frees nothing."""
    gc.collect()
    return sum(type(each) is Witness for each in gc.get_objects())


@pytest.mark.parametrize("cls", [Box, Crate])
@pytest.mark.parametrize("holder", HOLDERS)
def test_a_world_in_a_cycle_through_a_deep_object_is_freed(holder, cls):
    before = count_witnesses()
    world, witness = World(), Witness()
    entities = [world.spawn(cls([witness, Link(world)])) for _ in range(2)]
    witness.world, witness.holder = world, HOLDERS[holder](world, cls)
    for entity in entities:
        world.get(entity, cls).content.append(witness)
        world.tick()
    if holder == "history":
        witness.holder.balance_all()
    assert count_witnesses() == before + 1
    assert witness.world is world
    del world, witness
    assert count_witnesses() == before


def test_a_cycle_through_a_drained_change_is_freed():
    before = count_witnesses()
    world, witness = World(), Witness()
    entity, subscription = world.spawn(Box([witness])), world.subscribe(Box)
    world.get(entity, Box).content.clear()
    world.tick()
    witness.changes = subscription.drain()
    witness.change = witness.changes[0]
    del world, witness, subscription
    assert count_witnesses() == before


def test_an_object_that_was_taken_out_is_let_go_once_its_change_is_drained():
    world, witness = World(), Witness()
    entity, subscription = world.spawn(Box([witness])), world.subscribe(Box)
    alive = weakref.ref(witness)
    del witness
    world.get(entity, Box).content.clear()
    world.tick()
    assert subscription.drain()[0].old.content == [alive()] != [None]
    world.tick()
    assert alive() is None
