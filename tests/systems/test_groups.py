"""Groups of systems: their runs, their order, `alpha`, and closing them."""

import copy
import gc
import io
import math
import pickle
import weakref

import pytest

from components import Position
from ecsreact import ClosedError, CodecRegistry, ReactiveSystem, SystemGroup, Time, World
from interrupts import at_each_point
from scenes import raising


@pytest.fixture
def log():
    return []


def noting(log, names):
    """A system for each letter, which has that name and writes it in the log."""

    def make(name):
        def system(world, time):
            log.append(name)

        system.__name__ = name
        return system

    return [make(name) for name in names]


def group_of(world, *members, **options):
    group = world.system_group(**options)
    for member in members:
        assert group.add_system(member) is member
    return group


class Reacting(ReactiveSystem):
    changed = Position

    def __init__(self, log, name="r"):
        self.log, self.name = log, name

    def define_query(self, world):
        return world.query(Position)

    def setup(self, world):
        self.log.append(f"+{self.name}")

    def execute(self, found, time):
        self.log.append(self.name)

    def teardown(self):
        self.log.append(f"-{self.name}")


def test_each_run_of_a_group_runs_its_members_in_their_order(world, log):
    a, b, c = noting(log, "abc")
    group = world.system_group(interval=0.5)
    assert group.system(after=b)(a) is a
    assert group.system(b) is b
    group.add_system(c, before=b)
    world.step(1)
    assert "".join(log) == "cba" * 2
    assert repr(group) == "<SystemGroup: c, b, a>"


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        (None, [Time(0.25, 0, 0), Time(1, 0.25, 1)]),
        (0.5, [Time(0.5, 0, 1), Time(0.5, 0.5, 1)]),
    ],
)
def test_members_have_the_time_of_their_group(world, log, interval, expected):
    group_of(world, lambda _, time: log.append(time), interval=interval)
    world.step(0.25)
    world.step(1)
    assert log == expected


def test_a_group_has_one_place_in_the_order(world, log):
    a, b, c, d, e, f = noting(log, "abcdef")
    world.add_system(f, after=SystemGroup)
    late = group_of(world, d, e, after=c)
    group_of(world, a, before=[late, b])
    world.add_system(b, before=late)
    world.add_system(c, after=b)
    world.step(1)
    assert "".join(log) == "abcdef"


def test_a_group_takes_turns_with_neighbours_of_its_interval(world, log):
    a, b, c, d, e = noting(log, "abcde")
    group_of(world, a, b, interval=1)
    world.add_system(c, interval=1)
    group_of(world, d, interval=1)
    group_of(world, e, interval=2)
    world.step(2)
    assert "".join(log) == "abcd" * 2 + "e"


def test_run_if_is_judged_once_for_each_run_and_skipped_runs_are_not_made_up(world, log):
    answers = [True, False, False, True]
    group = world.system_group(interval=1, run_if=lambda: answers.pop(0))
    group.add_system(lambda _, time: log.append(time.elapsed))
    group.add_system(lambda *_: log.append("late"), run_if=lambda _, time: time.elapsed > 0)
    world.run(2, dt=2)
    assert (log, answers) == ([0, 3, "late"], [])


def test_a_reactive_member_keeps_what_happened_during_a_pause(world, log):
    group_of(world, Reacting(log), run_if=lambda _, time: time.step >= 2)
    world.spawn(Position())
    world.run(2, 1)
    assert log == ["+r"]
    world.run(2, 1)
    assert log == ["+r", "r"]


def test_a_function_may_be_in_several_groups_and_is_ordered_in_each(world, log):
    a, b = noting(log, "ab")
    for group in world.system_group(), world.system_group(), world:
        group.add_system(b)
        group.add_system(a, before=b)
    world.step(1)
    assert "".join(log) == "ab" * 3


def test_a_system_object_is_in_one_world_or_group_at_a_time(world, log, refused):
    system, other_world = Reacting(log), World()
    group = group_of(world, system)
    for place in group, world.system_group(), world, other_world, other_world.system_group():
        with refused(ValueError, "already a system"):
            place.add_system(system)
    group.remove_system(system)
    assert other_world.add_system(system).world is other_world
    with refused(ValueError, "another world"):
        group.add_system(system)
    assert log == ["+r", "-r", "+r"]


@pytest.mark.parametrize("option", ["before", "after"])
@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("places", [(0, 1), (1, 0), (1, 2)], ids=["in", "out", "between"])
def test_an_order_across_the_bounds_of_a_group_is_refused(world, refused, option, by_class, places):
    homes, log = (world, world.system_group(), world.system_group()), []
    here, there = (homes[place] for place in places)
    [naming], named = noting(log, "a"), Reacting(log)
    order = {option: Reacting if by_class else named}
    message = f"the {option}= of a names Reacting, but members"

    here.add_system(naming, **order)
    with refused(ValueError, message):
        there.add_system(named)
    here.remove_system(naming)
    there.add_system(named)
    with refused(ValueError, message):
        here.add_system(naming, **order)
    world.step(1)
    assert log == ["+r"]


def test_a_group_and_its_member_cannot_name_each_other(world, log, refused):
    a, b, c = noting(log, "abc")
    group = group_of(world, c, before=a)
    with refused(ValueError, r"the before= of group\(c\) names a"):
        group.add_system(a)
    with refused(ValueError, r"the after= of b names group\(c\)"):
        group.add_system(b, after=group)
    with refused(ValueError, r"cycle, group\(c\) after a after group\(c\)"):
        world.add_system(a, before=group)


def test_removing_from_the_wrong_place_says_where_to(world, log, refused):
    a, b, c = noting(log, "abc")
    group = group_of(world, a)
    world.add_system(b)
    with refused(ValueError, "a is not a system of this world; use the .* of the group"):
        world.remove_system(a)
    with refused(ValueError, "b is not a member of this group; use the world's"):
        group.remove_system(b)
    with refused(ValueError, "c is not a member of this group; pass what"):
        group.remove_system(c)
    world.step(1)
    assert log == ["a", "b"]


def test_a_change_of_members_during_a_step_holds_from_the_next_run(world, log):
    removed, added = noting(log, "ra")
    group = world.system_group(interval=1)

    @group.system
    def once(world, time):
        group.remove_system(once)
        group.remove_system(removed)
        group.add_system(added)

    group.add_system(removed)
    world.step(3)
    assert log == ["a", "a"]


def test_a_member_may_close_its_group(world, log):
    a, b, c = noting(log, "abc")
    group = group_of(world, a, lambda *_: group.close(), b, interval=1)
    world.add_system(c)
    world.step(3)
    assert log == ["a", "c"]


@pytest.mark.parametrize("close", [lambda _, group: group.close(), World.remove_system])
def test_closing_tears_the_members_down_in_reverse_and_is_for_good(world, log, refused, close):
    first, second = Reacting(log, "a"), Reacting(log, "b")
    with group_of(world, first, second) as group:
        close(world, group)
    world.spawn(Position())
    world.step(1)
    assert log == ["+a", "+b", "-b", "-a"]
    assert (world.stats()["tracked_types"], repr(group)) == ((), "<SystemGroup: closed>")
    for use in group.add_system, group.remove_system, lambda _: group.alpha:
        with refused(ClosedError, "group is closed"):
            use(first)
    with refused(ValueError, "not a system"):
        world.remove_system(group)
    assert world.add_system(first) is first


def test_a_teardown_that_raises_does_not_stop_the_others(world, log):
    failing = Reacting(log, "b")
    failing.teardown = raising(OSError())
    with pytest.raises(OSError), group_of(world, Reacting(log, "a"), failing):
        pass
    assert (log, world.stats()["tracked_types"]) == (["+a", "+b", "-a"], ())


def test_a_member_whose_setup_closes_the_group_is_not_added(world, log):
    group, system = world.system_group(), Reacting(log)
    system.setup = lambda _: group.close()
    with pytest.raises(ClosedError):
        group.add_system(system)
    assert world.stats()["tracked_types"] == ()


def test_an_interrupted_close_can_be_repeated(world, log):
    for interrupt in at_each_point():
        group = group_of(world, *noting(log, "ab"))
        interrupt(group.close)
        group.close()
        world.step(1)
        assert (log, repr(group)) == ([], "<SystemGroup: closed>")


def test_a_group_outlives_its_name_and_does_not_keep_its_world(log):
    world = World()
    group_of(world, *noting(log, "a"))
    kept = world.system_group()
    gc.collect()
    world.step(1)
    reference = weakref.ref(world)
    del world
    assert (log, reference()) == (["a"], None)
    with pytest.raises(ClosedError, match="world is gone"):
        kept.add_system(max)
    kept.close()


def test_an_error_has_one_note_which_names_the_member_or_the_group(world, log):
    def crash(world, time):
        raise OSError

    group = group_of(world, crash, *noting(log, "a"), run_if=lambda: 1 / len(world))
    with pytest.raises(ZeroDivisionError) as caught:
        world.step(1)
    assert caught.value.__notes__ == ["in system group(crash, a), at step 0"]
    world.spawn()
    with pytest.raises(OSError) as caught:
        world.step(1)
    assert (caught.value.__notes__, log) == (["in system crash, at step 0"], [])
    group.remove_system(crash)
    world.step(1)
    assert log == ["a"]


def test_stats_list_the_members_in_the_place_of_their_group(world, log):
    a, b, c = noting(log, "abc")
    world.add_system(c)
    group_of(world, a, b, before=c)
    group_of(world, a, run_if=lambda: False)
    world.step(1)
    assert list(world.stats()["system_seconds"]) == ["a", "b", "c", "a (2)"]


def test_alpha_is_that_of_the_end_of_the_step_wherever_it_is_read(world, log):
    def look(world, time):
        log.append(group.alpha)

    group = group_of(world, look, interval=1)
    world.add_system(look, before=group)
    assert group.alpha == 0
    world.step(0.25)
    assert group.alpha == 0.25
    world.step(2.5)
    assert (log, group.alpha) == ([0.25, 0.75, 0.75, 0.75], 0.75)


@pytest.mark.parametrize("rate", [30, 60, 144, 59.94])
def test_alpha_and_the_runs_add_up_to_the_time(world, log, rate):
    group = group_of(world, *noting(log, "a"), interval=1 / 60)
    for frame in range(1, 1000):
        world.step(1 / rate)
        assert 0 <= group.alpha < 1
        assert len(log) + group.alpha == pytest.approx(60 * frame / rate, abs=1e-8)


def test_alpha_goes_on_during_a_pause_and_is_one_with_no_interval(world):
    paused, plain = world.system_group(interval=1, run_if=lambda: False), world.system_group()
    world.step(0.5)
    assert (paused.alpha, plain.alpha) == (0.5, 1)


def test_alpha_follows_the_clock_through_a_failure_a_restore_and_a_load(world, log):
    group, file = world.system_group(interval=1), io.BytesIO()
    world.step(0.25)
    checkpoint = world.checkpoint()
    world.save(file, CodecRegistry())
    world.step(0.5)

    failing = world.add_system(raising(OSError()))
    with pytest.raises(OSError):
        world.step(0.125)
    world.remove_system(failing)
    assert group.alpha == 0.75

    world.restore(checkpoint)
    loaded = World.load(io.BytesIO(file.getvalue()), CodecRegistry())
    assert group.alpha == loaded.system_group(interval=1).alpha == 0.25

    world.step(0.5)
    world.add_system(lambda *_: (world.restore(checkpoint), log.append(group.alpha)))
    world.step(0.125)
    assert log == [group.alpha] == [0.375]


def test_alpha_stays_in_range_for_an_interval_too_small_to_count(world):
    world.step(1e10)
    assert world.system_group(interval=5e-324).alpha == 0


@pytest.mark.parametrize(
    ("error", "match", "call"),
    [
        (ValueError, "interval=", lambda w, g: w.system_group(interval=0)),
        (ValueError, "interval=", lambda w, g: w.system_group(interval=math.inf)),
        (TypeError, "run_if=", lambda w, g: w.system_group(run_if=True)),
        (TypeError, "before=", lambda w, g: w.system_group(before="draw")),
        (TypeError, "no interval=", lambda w, g: g.add_system(max, interval=1)),
        (TypeError, "no interval=", lambda w, g: g.system(interval=1)(max)),
        (TypeError, "callable", lambda w, g: g.add_system(3)),
        (TypeError, "added once", lambda w, g: g.add_system(g)),
        (TypeError, "added once", lambda w, g: w.add_system(g)),
        (TypeError, "cannot be copied", lambda w, g: copy.deepcopy(g)),
        (TypeError, "cannot be copied", lambda w, g: pickle.dumps(g)),
        (ValueError, r"run group\(\) over", lambda w, g: w.step(1)),
    ],
)
def test_bad_input_is_refused(world, refused, error, match, call):
    group = world.system_group(interval=1e-9)
    with refused(error, match):
        call(world, group)
    assert repr(group) == "<SystemGroup: empty>"


def test_a_group_calls_no_method_that_a_subclass_may_have_replaced(log):
    class Own(World):
        add_system = remove_system = system = None

    world = Own()
    with world.system_group() as group:
        group.system(*noting(log, "a"))
        world.step(1)
    assert log == ["a"]
