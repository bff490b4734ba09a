"""A killed writer, a full disk and a reader in another process all see whole states only."""

import errno
import random
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from components import Label, Position
from ecsreact import Journal, World
from isolated import isolated
from specimens import CODECS, churned, content

COUNT = 5000


def advance(world):
    """Leaves a world whose every part tells its tick, so that a mix of two ticks shows."""
    if not len(world):
        world.spawn_batch(COUNT, Position())
    world.despawn_batch([entity for entity, _ in world.query(Label)])
    world.spawn(Label(str(world.current_tick)))
    with world.query(Position).columns() as (_, positions):
        positions.x[:] = world.current_tick
    world.tick()


def checked_tick(world):
    tick = world.current_tick - 1
    assert [label.text for _, label in world.query(Label)] == [str(tick)]
    with world.query(Position).columns() as (_, positions):
        assert positions.x.tolist() == [tick] * COUNT
    return tick


def save_for_ever(path):
    world = World.load(path, CODECS) if Path(path).exists() else World()
    while True:
        advance(world)
        world.save(path, CODECS)
        print(world.current_tick - 1, flush=True)


def journal_for_ever(path):
    world = Journal.load(path, CODECS) if Path(path).exists() else World()
    with Journal(world, path, CODECS, frame_every=3, keep=20):
        while True:
            advance(world)
            print(world.current_tick - 1, flush=True)


@contextmanager
def writing(writer, path):
    """Runs a writer in a child, and kills it. Gives the list of ticks that it reported as done."""
    program = f"import sys, {__name__} as tests; tests.{writer.__name__}(sys.argv[1])"
    command = [sys.executable, "-c", program, path]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE) as child:
        try:
            reported = [int(child.stdout.readline())]
            yield reported
        finally:
            child.kill()
        reported.extend(int(line) for line in child.stdout if line.endswith(b"\n"))
    assert child.returncode == -signal.SIGKILL


@pytest.mark.parametrize(
    ("writer", "load"), [(save_for_ever, World.load), (journal_for_ever, Journal.load)]
)
def test_a_killed_writer_leaves_its_last_whole_state_and_resumes(tmp_path, writer, load):
    path, dice, last = tmp_path / "world", random.Random(0), World().current_tick - 1
    for _ in range(5):
        with writing(writer, path) as reported:
            time.sleep(dice.uniform(0, 0.03))
        assert reported[0] == last + 1
        last = checked_tick(load(path, CODECS))
        assert last - reported[-1] in (0, 1)


@pytest.mark.parametrize(
    ("writer", "load"), [(save_for_ever, World.load), (journal_for_ever, Journal.load)]
)
def test_another_process_reads_whole_states_while_they_are_written(tmp_path, writer, load):
    path, seen = tmp_path / "world", []
    with writing(writer, path):
        for _ in range(5000):
            seen.append(checked_tick(load(path, CODECS)))
            if len(set(seen)) == 40:
                break
    assert seen == sorted(seen)
    assert seen[0] < seen[-1]


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@isolated
def test_a_save_to_a_full_disk_leaves_the_old_file_and_no_other(tmp_path):
    world, path = World(), tmp_path / "world.ecs"
    advance(world)
    world.save(path, CODECS)
    before = path.read_bytes()
    advance(world)
    for room in 0, 10, 5000, len(before) - 1:
        with files_limited_to(room), pytest.raises(OSError, match=r"world\.ecs") as caught:
            world.save(path, CODECS)
        assert caught.value.errno == errno.EFBIG
        assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


@isolated
def test_a_journal_on_a_full_disk_keeps_its_ticks_and_goes_on_when_there_is_room(tmp_path):
    world, path, published = World(), tmp_path / "run.db", {}
    with Journal(world, path, CODECS), world.subscribe(Label) as labels:
        for room in 0, 100, 5000:
            published |= churned(world, 4, room)
            world.tick()
            labels.drain()
            good = published[world.current_tick - 1] = content(world)
            entity = world.spawn(Label("x" * 20_000))
            size = path.with_name("run.db-wal").stat().st_size
            with files_limited_to(size + room), pytest.raises(OSError, match=r"run\.db"):
                world.tick()
            assert [change.entity for change in labels.drain()] == [entity]
            assert content(Journal.load(path, CODECS)) == good
        published |= churned(world, 4)
    assert {t: content(Journal.load(path, CODECS, tick=t)) for t in published} == published


@isolated
def test_a_journal_that_could_not_be_made_on_a_full_disk_can_be_made_later(tmp_path):
    for room in 0, 100, 4096, 10_000:
        world, path = World(), tmp_path / f"{room}.db"
        with files_limited_to(room), pytest.raises(OSError, match="disk"):
            Journal(world, path, CODECS)
        with Journal(world, path, CODECS):
            advance(world)
        assert checked_tick(Journal.load(path, CODECS)) == world.current_tick - 1
