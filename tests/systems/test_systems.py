"""Systems, their order and their clock; buffered events; resources."""

import math
import sys

import pytest

from components import Clicked, Damaged, Health, Position, Sprite
from ecsreact import ClosedError, EcsError, QuerySystem, ReactiveSystem, Time, World
from scenes import id_lists, raising, spawn_many


def noting(log, name):
    def system(world, time):
        log.append(name)

    return system


def times_of(world, **options):
    times = []
    world.add_system(lambda _, time: times.append(time), **options)
    return times


class Logging:
    def __init__(self, action=lambda found: None):
        self.log, self.action = [], action

    def define_query(self, world):
        return world.query(Position)


class Counting(Logging, QuerySystem):
    def setup(self, world):
        self.log.append(("setup", self.world is world, len(self.query)))

    def update(self, time):
        self.log.append((time.step, len(self.query)))

    def teardown(self):
        self.log.append("teardown")


class Reacting(Logging, ReactiveSystem):
    changed = (Position,)

    def execute(self, found, time):
        self.log.append(id_lists(found))
        self.action(found)


def test_a_step_runs_each_system_in_order_and_then_ticks(world):
    feed, seen = world.subscribe(Position), []

    @world.system
    def spawn(world, time):
        world.spawn(Position())

    @world.system()
    def look(world, time):
        seen.append((time, len(world.query(Position)), len(feed.drain())))

    world.run(steps=2, dt=0.5)
    assert seen == [(Time(0.5, 0, 0), 1, 0), (Time(0.5, 0.5, 1), 2, 1)]
    assert (spawn.__name__, look.__name__) == ("spawn", "look")


def test_before_and_after_name_systems_added_now_or_later(world):
    log = []
    a, b, c, d = (noting(log, name) for name in "abcd")
    world.add_system(a, after=[b, Reacting])
    world.add_system(b)
    world.add_system(c, before=b)
    world.system(after=a)(d)
    world.add_system(Reacting(lambda _: log.append("r")))
    world.spawn(Position())
    world.step(1)
    assert "".join(log) == "cbrad"


def test_a_cycle_a_repeat_and_a_stranger_are_refused(world, refused):
    log = []
    a, b = (noting(log, name) for name in "ab")
    world.add_system(a, after=b)
    with refused(ValueError, "cycle"):
        world.add_system(b, after=a)
    with refused(ValueError, "already"):
        world.add_system(a)
    with refused(ValueError, "not a system"):
        world.remove_system(b)
    world.step(1)
    assert log == ["a"]


def test_removing_a_system_drops_the_order_that_it_gave_until_it_returns(world):
    log = []
    a, b, c = (noting(log, name) for name in "abc")
    world.add_system(a, after=c)
    world.add_system(b)
    world.add_system(c, after=b)
    world.step(1)
    world.remove_system(c)
    world.step(1)
    world.add_system(c)
    world.step(1)
    assert "".join(log) == "bca" + "ab" + "cab"


def test_a_cycle_is_named_without_the_systems_that_lead_to_it(world, refused):
    a, b, c = (noting([], name) for name in "abc")
    for system, name in zip((a, b, c), "abc", strict=True):
        system.__name__ = name
    world.add_system(a, after=b)
    world.add_system(b, after=c)
    with refused(ValueError, "cycle, b after c after b;"):
        world.add_system(c, after=b)
    with refused(ValueError, "cycle, Counting after Counting;"):
        world.add_system(Counting(), after=Counting)


def test_an_interval_is_a_fixed_time_step(world):
    times = times_of(world, interval=0.1)
    world.run(5, 1 / 60)
    assert times == []
    world.step(1 / 60)
    world.step(0.25)
    assert times == [Time(0.1, 0, 5), Time(0.1, 0.1, 6), Time(0.1, 0.2, 6)]
    world.run(6000, 1 / 60)
    assert len(times) == 1003


def test_run_if_takes_the_world_the_time_or_nothing(world):
    conditions = [len, lambda _, time: time.step == 0, lambda: False]
    logs = [times_of(world, run_if=condition) for condition in conditions]
    world.step(1)
    world.spawn()
    world.step(1)
    assert [[time.step for time in log] for log in logs] == [[1], [0], []]


def test_a_query_system_is_set_up_updated_and_torn_down(world):
    world.spawn(Position())
    system = world.add_system(Counting())
    world.run(2, 1)
    world.remove_system(system)
    world.step(1)
    assert system.log == [("setup", True, 1), (0, 1), (1, 1), "teardown"]


def test_a_reactive_system_runs_only_when_something_happened(world):
    system, entity = world.add_system(Reacting()), world.spawn(Position())
    world.run(2, 1)
    world.set(entity, Position(1))
    world.run(2, 1)
    world.despawn(entity)
    world.run(2, 1)
    assert system.log == [([entity], [], []), ([], [entity], []), ([], [], [entity])]
    world.remove_system(system)
    assert world.stats()["tracked_types"] == ()


def test_a_reactive_system_that_writes_its_trigger_runs_again_at_the_next_step(world, write):
    entity = world.spawn(Position())
    system = Reacting(lambda _: write(world, entity, Position(len(system.log))))
    world.add_system(system)
    world.run(3, 1)
    assert system.log == [([entity], [], []), ([], [entity], []), ([], [entity], [])]


def test_an_exception_stops_the_step_before_its_tick_and_names_the_system(world):
    feed, earlier = world.subscribe(Position), times_of(world)
    system, later = world.add_system(Reacting(raising(OSError()))), times_of(world)
    world.spawn(Position())
    with pytest.raises(OSError, match="in system Reacting"):
        world.step(1)
    assert (len(feed.drain()), later) == (0, [])
    world.remove_system(system)
    world.step(1)
    assert (len(feed.drain()), earlier) == (1, [Time(1, 0, 0)] * 2)


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_what_a_failed_execute_was_given_is_merged_into_the_next(world, error):
    changed, exited, doomed, later = spawn_many(world, 4, Position())
    system = world.add_system(Reacting())
    world.step(1)
    world.set_batch([changed, doomed], Position(1))
    world.despawn(exited)
    entered, fleeting = spawn_many(world, 2, Position())
    system.action = raising(error())
    with pytest.raises(error):
        world.step(1)
    world.despawn_batch([doomed, fleeting])
    world.set_batch([entered, later], Position(2))
    system.action = len
    world.run(2, 1)
    assert system.log[2:] == [([entered], [changed, later], [exited, doomed])]


def test_a_system_may_add_and_remove_systems(world):
    log = []
    removed, added = noting(log, "removed"), noting(log, "added")

    @world.system
    def once(world, time):
        world.remove_system(once)
        world.remove_system(removed)
        world.add_system(added)

    world.add_system(removed)
    world.run(2, 1)
    assert log == ["added"]


def test_a_system_object_serves_one_world_at_a_time(world):
    system, other = world.add_system(Reacting()), World()
    with pytest.raises(ValueError, match="already"):
        other.add_system(system)
    assert system.world is world
    world.remove_system(system)
    assert other.add_system(system).world is other


def test_a_define_query_that_gives_no_query_is_refused(world, refused):
    system = Counting()
    system.define_query = lambda world: None
    with refused(TypeError, "define_query"):
        world.add_system(system)
    world.step(1)
    assert system.log == []


@pytest.mark.parametrize("advance", [lambda w: w.step(1), lambda w: w.run(1, 1)])
def test_stepping_inside_a_callback_or_a_system_is_refused(world, inside, advance):
    times = times_of(world)
    with pytest.raises(RuntimeError, match="step") as caught:
        inside(lambda: advance(world))
    assert isinstance(caught.value, EcsError)
    assert times == []
    world.add_system(lambda world, _: advance(world))
    with pytest.raises(RuntimeError, match="from a system"):
        world.step(1)
    assert len(times) == 1


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (TypeError, lambda w: w.add_system(3)),
        (TypeError, lambda w: w.add_system(Counting)),
        (TypeError, lambda w: w.add_system(lambda world: None)),
        (TypeError, lambda w: w.add_system(Counting(), after="move")),
        (TypeError, lambda w: w.add_system(Counting(), run_if=True)),
        (ValueError, lambda w: w.add_system(Counting(), interval=0)),
        (ValueError, lambda w: w.add_system(Counting(), interval=math.nan)),
        (TypeError, lambda w: w.step("1")),
        (ValueError, lambda w: w.step(-1)),
        (ValueError, lambda w: w.step(math.nan)),
        (ValueError, lambda w: w.step(math.inf)),
        (ValueError, lambda w: (times_of(w, interval=1e-9), w.step(1))),
        (TypeError, lambda w: w.run(1.5, 1)),
        (ValueError, lambda w: w.run(-1, 1)),
        (TypeError, lambda w: w.emit(Damaged)),
        (TypeError, lambda w: w.emit(Health())),
        (TypeError, lambda w: w.events(Health)),
        (TypeError, lambda w: w.events(Damaged(1))),
        (KeyError, lambda w: w.resources[Sprite]),
        (TypeError, lambda w: w.resources.update({Sprite: 3})),
        (TypeError, lambda w: w.resources.update({"wind": 3})),
    ],
)
def test_bad_input_is_refused(world, refused, error, call):
    with refused(error):
        call(world)


def test_a_progress_bar_shows_only_when_asked_for(world, capsys):
    world.run(3, 1)
    assert capsys.readouterr() == ("", "")
    world.run(3, 1, progress=True)
    assert "3/3" in capsys.readouterr().err


def test_each_reader_gets_every_event_since_it_was_made(world, inside):
    early, other = world.events(Damaged), world.events(Clicked)
    world.emit(Damaged(1))
    late = world.events(Damaged)
    assert inside(lambda: (world.emit(Damaged(2)), late.drain())[1]) == [Damaged(2)]
    world.run(5, 1)
    assert early.drain() == [Damaged(1), Damaged(2)]
    assert early.drain() == late.drain() == other.drain() == []


def test_an_emitted_event_is_a_read_only_copy(world):
    with world.events(Damaged) as reader:
        world.emit(sent := Damaged(1))
        (got,) = reader.drain()
    assert got is not sent
    with pytest.raises(AttributeError):
        got.amount = 2
    world.emit(sent)
    with pytest.raises(ClosedError):
        reader.drain()


def test_resources_hold_one_object_for_each_class(world):
    world.resources[Sprite] = sprite = Sprite("a.png")
    world.clear()
    assert world.resources[Sprite] is sprite
    assert (dict(world.resources), dict(World().resources)) == ({Sprite: sprite}, {})
    del world.resources[Sprite]
    assert Sprite not in world.resources


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_a_system_may_be_annotated_with_a_name_that_is_not_defined(world):
    steps = []

    @world.system
    def count(world: OnlyForTypeCheckers, time):  # noqa: F821
        steps.append(time.step)

    world.step(1)
    assert steps == [0]
