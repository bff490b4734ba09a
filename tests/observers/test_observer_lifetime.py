"""Registering, pausing and closing observers, and what they keep alive."""

import gc
import weakref

import pytest

from components import Damaged, Frozen, Health, Position
from ecsreact import (
    ChildOf,
    ClosedError,
    DeadEntityError,
    Disabled,
    Observer,
    OnAdd,
    OnChanged,
    OnEnter,
    OnExit,
    OnRelationRemove,
    OnRelationSet,
    OnRemove,
    OnSet,
    World,
)
from isolated import isolated
from probes import SLACK, Box, count_alive, growth
from scenes import Recorder, chain, raising, spawn_many


def test_an_observer_stays_until_closed_and_may_pause(world):
    heard = []
    world.observe(OnAdd, Frozen, heard.append)
    gc.collect()
    with world.observe(OnAdd, Health, heard.append) as observer:
        observer.disable()
        world.spawn(Health(1), Frozen)
        observer.enable()
        world.spawn(Health(2))
    observer.close()
    world.spawn(Health(3))
    assert [(event.type, event.value) for event in heard] == [(Frozen, None), (Health, Health(2))]
    for use in (observer.enable, observer.disable):
        with pytest.raises(ClosedError):
            use()


def test_the_decorator_gives_an_observer_that_calls_like_the_function(world):
    @world.on(OnAdd, Health)
    def wrapped(event):
        return [event]

    assert isinstance(wrapped, Observer) and wrapped(7) == [7]


def test_an_observer_of_one_entity_hears_it_die_and_closes(world, despawn):
    (watched, other), heard = spawn_many(world, 2, Health()), []
    observer = world.observe(OnRemove, Health, lambda e: heard.append(e.entity), entity=watched)
    despawn(world, other)
    despawn(world, watched)
    despawn(world, world.spawn(Health()))
    assert heard == [watched]
    with pytest.raises(ClosedError):
        observer.enable()


@pytest.mark.parametrize("event", [OnAdd, OnSet, OnChanged, OnEnter, OnRelationSet])
def test_existing_first_fires_as_if_what_is_there_had_just_come(world, hear, event):
    what = ChildOf if event is OnRelationSet else Health
    early = hear(what, event)
    chain(world, 2, Health(), Disabled)
    _, _, leaf = chain(world, 3, Health(7))
    of_leaf = hear(what, event, existing=True, entity=leaf)
    late = hear(what, event, existing=True)
    chain(world, 2, Health(8))
    assert early and sorted(late, key=repr) == sorted(early, key=repr)
    assert of_leaf == [each for each in early if each[1] == leaf]


def test_calls_made_for_existing_entities_are_applied_before_observe_returns(world):
    ids = spawn_many(world, 3, Health())
    world.observe(OnAdd, Health, lambda event: world.add(event.entity, Frozen), existing=True)
    assert [world.has(entity, Frozen) for entity in ids] == [True] * 3


def test_an_observer_that_raises_for_an_existing_entity_is_closed(world):
    world.spawn(Health())
    with pytest.raises(ZeroDivisionError):
        world.observe(OnAdd, Health, raising(ZeroDivisionError()), existing=True)
    assert world.spawn(Health()) in world


@pytest.mark.parametrize("stop", ["close", "disable"])
def test_an_observer_stopped_or_added_in_a_dispatch_does_not_run_in_it(world, hear, stop):
    stopped, added = [], []

    @world.on(OnAdd, Health)
    def first(_):
        first.close()
        getattr(later, stop)()
        hear(Health, OnAdd, into=added)

    later = world.observe(OnAdd, Health, stopped.append)
    _, second = spawn_many(world, 2, Health())
    assert (stopped, added) == ([], [(OnAdd, second, None, Health())])


def test_an_observer_added_before_the_store_hears_the_next_event(world, hear, write):
    entity, heard = world.spawn(Health(1)), []
    world.observe(OnSet, Health, lambda _: hear(Health, OnChanged, into=heard))
    write(world, entity, Health(2))
    assert heard == [(OnChanged, entity, Health(1), Health(2))]


REFUSALS = {
    "no event": (TypeError, lambda world: world.observe(Health, Health, print)),
    "event instance": (TypeError, lambda world: world.observe(Damaged(1), None, print)),
    "no subject": (TypeError, lambda world: world.observe(OnAdd, None, print)),
    "instance as subject": (TypeError, lambda world: world.observe(OnAdd, Health(), print)),
    "no callback": (TypeError, lambda world: world.observe(OnAdd, Health, None)),
    "value of a tag": (TypeError, lambda world: world.observe(OnChanged, Frozen, print)),
    "nothing to fire": (TypeError, lambda world: world.observe(OnAdd, world.query(), print)),
    "no relation": (TypeError, lambda world: world.observe(OnRelationSet, Health, print)),
    "other world": (ValueError, lambda world: world.observe(OnAdd, World().query(Health), print)),
    "dead entity": (DeadEntityError, lambda world: world.observe(OnAdd, Health, print, entity=7)),
    "no id": (TypeError, lambda world: world.observe(OnAdd, Health, print, entity="7")),
    "no methods": (TypeError, lambda world: world.observe_structural_changes(object())),
}


@pytest.mark.parametrize(("error", "register"), REFUSALS.values(), ids=REFUSALS)
def test_an_observer_that_could_not_work_is_refused(world, refused, error, register):
    with refused(error):
        register(world)


@pytest.mark.parametrize("event", [OnRemove, OnExit, OnRelationRemove, Damaged])
def test_existing_is_refused_where_nothing_that_exists_fires(world, refused, event):
    with refused(ValueError, match="existing"):
        world.observe(event, world.query(Health).related(ChildOf), print, existing=True)


def keep_an_event(world, box):
    world.observe(OnAdd, Health, lambda event: setattr(box, "content", event))
    world.spawn(Health())


def keep_a_buffer(world, box):
    box.content = world.commands()
    box.content.spawn(box)


CYCLES = {
    "callback": lambda world, box: world.observe(OnAdd, Health, lambda _: (world, box)),
    "user_data": lambda world, box: world.observe(OnExit, Health, print, user_data=(world, box)),
    "one entity": lambda w, box: w.observe(Damaged, None, lambda _: (w, box), entity=w.spawn()),
    "structural": lambda world, box: world.observe_structural_changes(Recorder([world, box])),
    "observer": lambda w, box: setattr(box, "content", w.observe(OnAdd, Health, lambda _: box)),
    "kept event": keep_an_event,
    "command buffer": keep_a_buffer,
}


@pytest.mark.parametrize("through", CYCLES)
def test_a_world_that_its_observers_refer_to_is_collected(through):
    CYCLES[through](World(), Box())
    assert count_alive(Box) == 0


@pytest.mark.parametrize("ending", ["close", "despawn"])
def test_a_closed_observer_lets_go_of_its_user_data(world, ending):
    entity, box = world.spawn(), Box()
    observer = world.observe(OnAdd, Health, print, entity=entity, user_data=box)
    watched = weakref.ref(box)
    observer.close() if ending == "close" else world.despawn(entity)
    del box, observer
    assert watched() is None


@pytest.mark.parametrize("scope", ["type", "entity", "target"])
@isolated
def test_memory_is_flat_over_100_000_observers_and_none_still_runs(scope):
    world, heard = World(), []
    entity = world.spawn(Position())

    def come_and_go():
        other = world.spawn()
        if scope == "entity":
            world.observe(OnChanged, Position, heard.append, entity=other)
        elif scope == "target":
            world.observe(
                OnRelationSet, world.query().related(ChildOf, other), heard.append
            ).close()
        else:
            world.observe(OnChanged, Position, heard.append).close()
            world.observe(OnExit, Position, heard.append).close()
        world.despawn(other)

    assert growth(come_and_go, 100_000) < SLACK
    world.get(entity, Position).x = 1
    world.despawn(entity)
    assert (heard, world.stats()["tracked_types"]) == ([], ())
