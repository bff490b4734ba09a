"""Results depend on the state of a world: not on its past, its watchers or the frame rate."""

import copy
import random
from dataclasses import dataclass

import pytest

from components import SORTS, Cell, Frozen, Health, Position, Sprite, cells_of
from ecsreact import OnAdd, OnChanged, OnRemove, World, arrays, col, kernel


@pytest.mark.parametrize("size", [5, 1000])
def test_an_index_lists_ids_in_ascending_order_through_any_changes(world, size):
    dice, index = random.Random(size), world.index(col(Health).current)
    start = world.checkpoint()
    for turn in range(40):
        for entity in dice.sample(list(world), len(world) // dice.choice([2, 20])):
            world.set(entity, Health(dice.randrange(3)))
            if dice.random() < 0.3:
                world.despawn(entity)
            elif dice.random() < 0.1:
                assert entity in index[world.get(entity, Health).current]
        count = size - len(world)
        world.spawn_batch(count, arrays(Health, current=dice.choices(range(3), k=count)))
        if turn % 7 == 0:
            world.restore(start)
        elif turn % 7 == 3:
            start = world.checkpoint()
        expected = {}
        for entity in sorted(world):
            expected.setdefault(world.get(entity, Health).current, []).append(entity)
        for each in index, copy.deepcopy(world).index(col(Health).current):
            assert [(key, each[key]) for key in each] == list(expected.items())


def log_of_systems(intervals, steps):
    world, log = World(), []
    for name, interval in zip("abcd", intervals, strict=False):
        world.add_system(lambda _, time, name=name: log.append(name), interval=interval)
    for dt in steps:
        world.step(dt)
    return "".join(log)


@pytest.mark.parametrize("rate", [1, 24, 30, 60, 144])
def test_neighbours_with_one_interval_take_turns_at_any_frame_rate(rate):
    assert log_of_systems([1 / 60] * 3, [1 / rate] * rate) == "abc" * 60


@pytest.mark.parametrize(
    ("intervals", "expected"),
    [([1, 1, None, 1], "ababcdd"), ([1, 2, 1], "aabcc"), ([None, None, 1, 1], "abcdcd")],
)
def test_another_interval_ends_the_taking_of_turns(intervals, expected):
    assert log_of_systems(intervals, [2]) == expected


def test_systems_that_take_turns_see_one_time(world):
    times = []
    for _ in range(2):
        world.add_system(lambda _, time: times.append(time.elapsed), interval=0.5)
    world.step(1)
    assert times == [0, 0, 0.5, 0.5]


def test_a_checkpoint_in_a_system_has_the_clock_of_the_start_of_its_step(world):
    past = {}
    world.add_system(lambda _, time: past.update({time.elapsed: world.checkpoint()}), interval=1)
    world.run(2, dt=2)
    world.restore(past.pop(3))
    past.clear()
    world.step(1)
    assert list(past) == [2]


def test_a_step_that_restores_makes_its_runs_and_then_advances_the_restored_clock(world):
    start, times = world.checkpoint(), []
    world.step(10)
    world.add_system(lambda _, time: (times.append(time.elapsed), world.restore(start)), interval=1)
    world.step(2)
    world.step(1)
    assert times == [10, 11, 2]


@dataclass
class Score:
    kills: int = 0


@pytest.mark.parametrize("fails", [False, True])
def test_a_named_resource_is_put_back_after_the_callbacks_of_a_restore(world, fails):
    world.resources[Score], seen = Score(5), []
    checkpoint = world.checkpoint(resources=Score)

    @world.on(OnRemove, Frozen)
    def count(_):
        seen.append(world.resources[Score].kills)
        world.resources[Score].kills += 1
        if fails and len(seen) == 2:
            del world.resources[Score]
            raise ZeroDivisionError

    world.spawn_batch(2, Frozen)
    world.resources[Score].kills = 90
    if fails:
        with pytest.raises(ZeroDivisionError):
            world.restore(checkpoint)
    else:
        world.restore(checkpoint)
    assert (seen, world.resources[Score]) == ([5, 6], Score(5))


@kernel
def there_and_back(position: Position):
    position.x += 1.0
    position.x -= 1.0
    if position.y == 1:
        position.y = 2.0


@pytest.mark.parametrize("way", ["kernel", "observed kernel", "kernel in a callback", "row loop"])
def test_a_value_that_is_put_back_is_reported_alike_on_every_path(world, inside, way):
    back, moved = world.spawn(Position()), world.spawn(Position(y=1))
    collector, changes = world.collector(Position, changed=Position), world.subscribe(Position)
    collector.drain()
    query = world.query(Position)
    if way == "observed kernel":
        world.observe(OnChanged, query.having(Frozen), pytest.fail)
    if way == "row loop":
        for _, position in query:
            there_and_back(position)
    elif way == "kernel in a callback":
        inside(lambda: query.run(there_and_back))
    else:
        query.run(there_and_back)
    world.tick()
    assert collector.drain().changed.tolist() == [back, moved]
    assert changes.drain().entities.tolist() == [moved]


def in_an_event_row(world, entity, cls):
    rows = []
    with world.observe(
        OnAdd, cls, lambda event: rows.append(event.row), entity=entity, existing=True
    ):
        return rows[0][0]


READS = {
    "get": World.get,
    "try_get": World.try_get,
    "row": lambda world, entity, cls: dict(world.query(cls))[entity],
    "single": lambda world, entity, cls: world.query(cls).single()[1],
    "event row": in_an_event_row,
}
WRITES = {
    "set": World.set,
    "set_batch": lambda world, entity, value: world.set_batch([entity], value),
    "remove and add": lambda world, entity, value: (
        world.remove(entity, type(value)),
        world.add(entity, value),
    ),
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
@pytest.mark.parametrize("queue", WRITES.values(), ids=WRITES)
def test_a_callback_reads_the_newest_queued_value_of_every_sort(world, inside, sort, read, queue):
    first, second = sort
    entity = world.spawn(first)

    def act():
        queue(world, entity, second)
        return cells_of(read(world, entity, type(first)))

    assert inside(act) == cells_of(second)


@pytest.mark.parametrize("pair", SORTS.values(), ids=SORTS)
def test_a_queued_add_that_will_be_refused_is_not_read(world, inside, pair):
    first, second = pair
    entity, seen = world.spawn(first), []

    def act():
        world.add(entity, second)
        seen.append(cells_of(world.get(entity, type(first))))

    with pytest.raises(ValueError, match="already has"):
        inside(act)
    assert seen == [cells_of(first)]


def test_no_update_of_a_frozen_or_plain_component_is_lost_in_callbacks(world):
    player = world.spawn(Cell(0, 0), Sprite(""))

    @world.on(OnRemove, Frozen)
    def reward(_):
        world.set(player, Cell(world.get(player, Cell).row + 10, 0))
        world.set(player, Sprite(world.get(player, Sprite).path + "*"))

    world.despawn_batch(world.spawn_batch(5, Frozen))
    assert (world.get(player, Cell).row, world.get(player, Sprite).path) == (50, "*****")
