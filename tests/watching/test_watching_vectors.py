"""Every watcher hears of a write to a vector field once, with all its axes."""

import pytest

from ecsreact import (
    Component,
    EcsError,
    Event,
    IVec2,
    OnSet,
    ReactiveEntitySet,
    Vec2,
    World,
    arrays,
    col,
)


class Body(Component):
    team: int = 0
    pos: Vec2 = Vec2(1, 2)
    cell: IVec2 = IVec2(0, 0)


def by_attribute(world, entity, pos):
    world.get(entity, Body).pos = pos


def by_set(world, entity, pos):
    world.set(entity, Body(pos=pos))


def by_commands(world, entity, pos):
    with world.commands() as commands:
        commands.set(entity, Body(pos=pos))


def by_batch(world, entity, pos):
    world.set_batch([entity], arrays(Body, pos=[pos]))


def by_block(world, entity, pos):
    with world.query(Body).columns() as (_, body):
        body.pos = pos


each_way = pytest.mark.parametrize("write", [by_attribute, by_set, by_commands, by_batch, by_block])


@pytest.fixture
def world():
    return World()


@pytest.fixture
def entity(world):
    entity = world.spawn(Body())
    world.tick()
    return entity


@each_way
@pytest.mark.parametrize("pos", [(3, 4), (1, 4), (3, 2)])
def test_a_subscription_and_a_history_see_one_change(world, entity, write, pos):
    subscription = world.subscribe(Body)
    history = world.history(Body)
    history.balance_all()
    write(world, entity, pos)
    world.tick()
    changes = subscription.drain()
    assert [(change.old, change.value) for change in changes] == [(Body(), Body(pos=pos))]
    assert (changes.old.pos.tolist(), changes.values.pos.tolist()) == ([[1, 2]], [list(pos)])
    assert changes.to_dict()["value.pos.y"].tolist() == [pos[1]]
    assert [(diff.old.pos, diff.value.pos) for diff in history.diff_all()] == [((1, 2), pos)]


@each_way
def test_an_observer_is_called_once_and_only_for_a_different_vector(world, entity, write):
    heard = []
    with world.observe(OnSet, Body, lambda event: heard.append((event.old.pos, event.value.pos))):
        for pos in (1, 2), (3, 4), (3, 4), (3, 5):
            write(world, entity, pos)
    assert heard == [((1, 2), (3, 4)), ((3, 4), (3, 5))]


@each_way
def test_a_restore_undoes_a_write(world, entity, write):
    checkpoint = world.checkpoint()
    write(world, entity, (3, 4))
    world.restore(checkpoint)
    assert world.get(entity, Body) == Body()


def test_a_callback_reads_back_the_vector_that_it_assigned(world, entity):
    seen = []

    def follow(event):
        body = world.get(entity, Body)
        if body.pos == (1, 2):
            body.pos += (1, 1)
            body.pos += (1, 1)
            seen.append(body.pos)

    with world.observe(OnSet, Body, follow):
        world.get(entity, Body).team = 1
    assert seen == [(3, 4)]
    assert world.get(entity, Body) == Body(1, (3, 4))


def test_a_reported_vector_is_read_only(world, entity):
    with pytest.raises(EcsError, match=r"cannot assign to Body\.pos:"):
        world.history(Body).diff(entity).value.pos = (3, 4)


@each_way
def test_an_index_follows_a_vector_or_an_axis(world, entity, write):
    by_pos = world.index(col(Body).pos)
    by_axis = world.index(col(Body).pos.y)
    by_several = world.index(col(Body).pos, col(Body).team, col(Body).cell)
    by_function = world.index(Body, key=lambda body: body.pos * 2)
    assert by_pos[1, 2] == [entity]
    write(world, entity, (1, 4))
    assert [(type(key), key) for key in by_pos] == [(Vec2, (1, 4))]
    assert by_axis[4] == by_several[(1, 4), 0, (0, 0)] == by_function[2, 8] == [entity]


def test_a_set_reports_one_change_for_a_vector():
    bodies = ReactiveEntitySet(Body)
    bodies[1] = Body()
    heard = []
    with bodies.watch(1, lambda value, old: heard.append((old.pos, value.pos))):
        bodies[1].pos += (1, 1)
        bodies[1].pos = (2, 3)
        with bodies.columns() as (_, body):
            body.pos *= 2
    assert heard == [((1, 2), (2, 3)), ((2, 3), (4, 6))]


def test_an_event_can_have_a_vector_field():
    class Hit(Event):
        at: Vec2

    assert Hit([1, 2]).at == Vec2(1, 2)


@pytest.mark.parametrize(("name", "count"), [("pos", 1), ("pos.y", 1), ("pos.x", 0), ("cell", 0)])
def test_a_subscription_can_be_narrowed_to_a_vector_or_an_axis(world, entity, name, count):
    subscription = world.subscribe(Body, fields=[name])
    world.get(entity, Body).pos = (1, 4)
    world.tick()
    assert len(subscription.drain()) == count
