"""Wherever Ctrl-C lands in a journal's calls, no tick is lost and the next call works."""

import itertools

import pytest

from components import Label, Position, Targeting
from ecsreact import CodecRegistry, Journal, World
from ecsreact._persistence.formats.journal_reader import JournalReader
from interrupts import at_each_point, at_random_times
from isolated import isolated

CODECS = CodecRegistry(Position, Label, Targeting)


def summary(world):
    return (
        [(entity, position.x) for entity, position in world.query(Position)],
        [(entity, label.text) for entity, label in world.query(Label)],
        [list(world.targets(entity, Targeting)) for entity in world],
    )


class Run:
    """A world that changes in several ways at each tick, and what each tick published."""

    def __init__(self):
        self.world, self.published = World(), {}
        self.hero = self.world.spawn(Position())
        self.target = self.world.spawn(Label("first"))

    def tick(self, through=lambda tick: tick()):
        world, tick = self.world, self.world.current_tick
        world.get(self.hero, Position).x += 1
        world.despawn(self.target)
        self.target = world.spawn(Label(str(tick)))
        world.relate(self.hero, Targeting, self.target)
        through(world.tick)
        if world.current_tick > tick:
            self.published[tick] = summary(world)

    def check(self, path, since=0):
        wanted = {tick: state for tick, state in self.published.items() if tick >= since}
        listed = [tick for tick, _ in JournalReader(path).change_counts(since - 1)]
        assert listed == list(wanted)
        assert {tick: summary(Journal.load(path, CODECS, tick=tick)) for tick in listed} == wanted


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


@pytest.mark.parametrize("frame_every", [1, 256])
def test_every_tick_that_the_world_published_is_recorded(path, frame_every):
    run = Run()
    with Journal(run.world, path, CODECS, frame_every=frame_every):
        for interrupt in at_each_point():
            run.tick()
            run.tick(interrupt)
    run.check(path)


def test_an_interrupted_tick_keeps_its_changes(path):
    run = Run()
    with Journal(run.world, path, CODECS):
        run.tick()
        run.tick()
        for interrupt in at_each_point():
            run.tick(interrupt)
            run.tick()
    steps = JournalReader(path).read(
        lambda journal: list(map(journal.step, journal.ticks(1, run.world.current_tick)))
    )
    assert all(len(step.net.spawned) == 8 and len(step.net.changes) == 3 for step in steps)
    assert len(steps) == run.world.current_tick - 1


def test_the_first_tick_after_opening_is_recorded(path):
    run = Run()
    for interrupt in at_each_point(every=7):
        with Journal(run.world, path, CODECS):
            run.tick(interrupt)
            run.tick()
    run.check(path)


def test_a_tick_that_is_interrupted_in_one_journal_reaches_the_other(tmp_path):
    run, paths = Run(), [tmp_path / "one.db", tmp_path / "other.db"]
    with Journal(run.world, paths[0], CODECS), Journal(run.world, paths[1], CODECS):
        for interrupt in at_each_point(every=11):
            run.tick(interrupt)
    for path in paths:
        run.check(path)


@pytest.mark.parametrize("is_new", [True, False])
def test_a_journal_opens_after_an_interrupted_opening(tmp_path, is_new):
    run, names = Run(), itertools.count() if is_new else itertools.repeat(0)
    for interrupt, name in zip(at_each_point(every=3), names, strict=False):
        path, since = tmp_path / f"{name}.db", run.world.current_tick
        interrupt(Journal, run.world, path, CODECS)
        with Journal(run.world, path, CODECS):
            run.tick()
        run.check(path, since)
    assert all(file.suffix == ".db" for file in tmp_path.iterdir())


def test_an_interrupted_close_can_be_repeated(path):
    run = Run()
    for interrupt in at_each_point():
        journal = Journal(run.world, path, CODECS)
        run.tick()
        interrupt(journal.close)
        journal.close()
        run.world.tick()
        assert list(path.parent.iterdir()) == [path]
    run.check(path)


def test_a_journal_opens_after_an_interrupted_close(path):
    run = Run()
    for interrupt in at_each_point():
        journal = Journal(run.world, path, CODECS)
        run.tick()
        interrupt(journal.close)
        del journal
    run.check(path)


def test_an_interrupted_drop_leaves_all_or_drops_all(path):
    run = Run()
    with Journal(run.world, path, CODECS, frame_every=1) as journal:
        for interrupt in at_each_point():
            first = run.world.current_tick
            run.tick()
            journal.drop_before(first)
            run.tick()
            interrupt(journal.drop_before, first + 1)
            run.tick()
            ((oldest, _), *_) = JournalReader(path).change_counts()
            assert oldest in (first, first + 1)
            run.check(path, oldest)


def test_an_interrupted_load_leaves_the_writer_and_the_next_load_alone(path):
    run = Run()
    with Journal(run.world, path, CODECS):
        run.tick()
        for interrupt in at_each_point(every=13):
            interrupt(Journal.load, path, CODECS, tick=0)
            run.tick()
    assert list(path.parent.iterdir()) == [path]
    run.check(path)


@isolated
def test_real_signals_lose_no_tick(path):
    run = Run()
    with Journal(run.world, path, CODECS):
        for interrupt in at_random_times(200, within=4e-4):
            run.tick(interrupt)
        run.tick()
    run.check(path)
