"""Fixtures: a world, what it reports, refusals, and every way to write or remove a component."""

import copy
import os
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from components import SORTS, Cell, Damaged, Sprite, cells_of
from ecsreact import EcsError, Tag, World, arrays
from scenes import put, summary


def pytest_configure():
    """Lets the processes that tests start import the modules in `support`."""
    paths = [str(Path(__file__).with_name("support")), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


@pytest.fixture
def world():
    return World()


@pytest.fixture
def published(world):
    """Return a function that ticks and drains, to a list of `(kind, entity, old, value)`."""

    def tick_and_drain(subscription):
        world.tick()
        return [(each.kind, each.entity, each.old, each.value) for each in subscription.drain()]

    return tick_and_drain


@pytest.fixture
def hear(world):
    """Return a function that observes `what`, and gives the list that the summaries go to."""

    def observe(what, *events, into=None, **options):
        heard = [] if into is None else into
        for event in events:
            world.observe(event, what, lambda each: heard.append(summary(each)), **options)
        return heard

    return observe


@pytest.fixture
def inside(world):
    """Return a function that runs `action()` in a callback, and gives its result."""

    def run(action):
        results = []
        host = world.spawn()
        try:
            world.observe(Damaged, None, lambda _: results.append(action()), entity=host)
            world.trigger(host, Damaged(0))
        finally:
            world.despawn(host)
        (result,) = results
        return result

    return run


def state_of(world):
    """Return each entity with a detached copy of its components, by class."""

    def value_of(entity, kind):
        return None if issubclass(kind, Tag) else copy.copy(world.get(entity, kind))

    return [
        (entity, {kind: value_of(entity, kind) for kind in world.types_of(entity)})
        for entity in world
    ]


@pytest.fixture
def refused(world):
    """Return a `pytest.raises` that also requires an `EcsError` and an untouched world."""

    @contextmanager
    def expect(error, match=None):
        world.tick()
        before = state_of(world)
        with ExitStack() as stack:
            kinds = {kind for _, components in before for kind in components}
            watchers = [world.subscribe(kind) for kind in kinds]
            watchers.append(world.subscribe_entity_lifecycle())
            for watcher in watchers:
                stack.enter_context(watcher)
            with pytest.raises(error, match=match) as caught:
                yield caught
            assert isinstance(caught.value, EcsError)
            assert state_of(world) == before
            world.tick()
            assert [change for watcher in watchers for change in watcher.drain()] == []

    return expect


def by_handle(world, entity, value):
    handle = world.get(entity, type(value))
    for name, cell in cells_of(value).items():
        setattr(handle, name, cell)


def by_row(world, entity, value):
    for visited, handle in world.query(type(value)):
        if visited == entity:
            for name, cell in cells_of(value).items():
                setattr(handle, name, cell)


def by_set(world, entity, value):
    world.set(entity, value)


def by_batch_instance(world, entity, value):
    world.set_batch([entity], value)


def by_batch_arrays(world, entity, value):
    named = {name: [cell] for name, cell in cells_of(value).items()}
    world.set_batch([entity], arrays(type(value), **named))


def commanded(name):
    """Return a function that makes one call through a command buffer."""

    def by_command(world, *arguments):
        with world.commands() as commands:
            return getattr(commands, name)(*arguments)

    return by_command


def by_block_in_place(world, entity, value):
    with world.query(type(value)).columns() as (ids, columns):
        for name, cell in cells_of(value).items():
            put(getattr(columns, name), ids.tolist().index(entity), cell)


def by_block_assignment(world, entity, value):
    with world.query(type(value)).columns() as (ids, columns):
        for name, cell in cells_of(value).items():
            column = getattr(columns, name).copy()
            setattr(columns, name, put(column, ids.tolist().index(entity), cell))


FIELD_PATHS = [by_handle, by_row]
CALL_PATHS = [by_set, by_batch_instance, by_batch_arrays, commanded("set")]
BLOCK_PATHS = [by_block_in_place, by_block_assignment]
WRITE_PATHS = FIELD_PATHS + CALL_PATHS + BLOCK_PATHS


@pytest.fixture(params=WRITE_PATHS)
def write(request):
    """Each way to replace a mutable component, as `write(world, entity, value)`."""
    return request.param


@pytest.fixture(params=FIELD_PATHS + CALL_PATHS)
def assign(request):
    """The write paths that assign every field; a block writes only the cells that differ."""
    return request.param


@pytest.fixture(params=SORTS.values(), ids=SORTS)
def sort(request):
    """Two different values of each sort of component."""
    return request.param


@pytest.fixture(
    params=[
        pytest.param((path, *pair), id=f"{name}-{path.__name__}")
        for name, pair in SORTS.items()
        for path in WRITE_PATHS
        # Frozen components and plain objects have no handles.
        if not (path in FIELD_PATHS and isinstance(pair[0], Cell | Sprite))
    ]
)
def rewrite(request):
    """`(write, first, second)` for each sort of component and each write path that it has."""
    return request.param


REMOVALS = {
    "remove": lambda world, entity, kind: world.remove(entity, kind),
    "remove_batch": lambda world, entity, kind: world.remove_batch([entity], kind),
    "despawn": lambda world, entity, kind: world.despawn(entity),
    "despawn_batch": lambda world, entity, kind: world.despawn_batch([entity]),
    "clear": lambda world, entity, kind: world.clear(),
    "commands.remove": commanded("remove"),
    "commands.despawn": lambda world, entity, kind: commanded("despawn")(world, entity),
}


@pytest.fixture(params=REMOVALS.values(), ids=REMOVALS)
def take_away(request):
    """Each way to make an entity lose a type, as `take_away(world, entity, type)`."""
    return request.param


@pytest.fixture(params=[name for name in REMOVALS if "despawn" in name])
def despawn(request):
    """Each way to despawn one entity, as `despawn(world, entity)`."""
    return lambda world, entity: REMOVALS[request.param](world, entity, None)


def onto_a_new_entity(add):
    """Return a function that spawns an empty entity, and gives it a value through `add`."""

    def give(world, value):
        entity = world.spawn()
        add(world, entity, value)
        return entity

    return give


ADDITIONS = {
    "spawn": lambda world, value: world.spawn(value),
    "spawn_batch": lambda world, value: int(world.spawn_batch(1, value)[0]),
    "add": onto_a_new_entity(World.add),
    "set": onto_a_new_entity(by_set),
    "set_batch": onto_a_new_entity(by_batch_instance),
    "commands.spawn": commanded("spawn"),
    "commands.add": onto_a_new_entity(commanded("add")),
}


@pytest.fixture(params=ADDITIONS.values(), ids=ADDITIONS)
def give(request):
    """Each way to get a new entity with a component or tag, as `give(world, value)`."""
    return request.param
