"""A journal has one writer, a forked child is not it, and reading writes nothing."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from components import Label, Position
from ecsreact import ChangeKind, ClosedError, Journal, World
from ecsreact._inspector.history import history_of
from ecsreact._inspector.source import Source
from ecsreact._persistence.formats import envelope, journal_reader
from forks import needs_fork
from isolated import isolated
from specimens import CODECS, churned, content

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "v1" / "journal.db"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


def all_ticks(path):
    ticks = [tick for tick, _ in journal_reader.JournalReader(path).change_counts()]
    return {tick: content(Journal.load(path, CODECS, tick=tick)) for tick in ticks}


def pragma(path, name):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(f"PRAGMA {name}").fetchone()[0]


def in_another_process(program, path):
    prelude = "import os, sqlite3, sys; path = sys.argv[1]\n"
    command = [sys.executable, "-c", prelude + program, path]
    subprocess.run(command, cwd=Path(__file__).parent, check=True)


def fork(work):
    """Runs `work` in a child. Returns a function that waits for it to succeed."""
    if not (child := os.fork()):
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def wait():
        assert os.waitpid(child, 0)[1] == 0

    return wait


def assert_is_refused(world):
    for _ in range(2):
        with pytest.raises(RuntimeError, match="another writer"):
            world.tick()


@pytest.mark.parametrize("rewritten", [0, 1, 3])
def test_a_writer_whose_place_was_taken_is_refused(world, path, rewritten):
    with Journal(world, path, CODECS) as first:
        published = churned(world, 6)
        branch = Journal.load(path, CODECS, tick=max(published) - rewritten)
        with Journal(branch, path, CODECS, overwrite=True):
            published |= churned(branch, max(rewritten, 1), seed=1)
            assert_is_refused(world)
            with pytest.raises(RuntimeError, match="another writer"):
                first.drop_before(10**6)
            published |= churned(branch, 3)
        assert_is_refused(world)
    assert all_ticks(path) == published


def test_another_process_that_rewrites_the_last_tick_is_noticed(world, path):
    rewrite = """
from ecsreact import Journal
from specimens import CODECS, Label
branch = Journal.load(path, CODECS, tick=0)
with Journal(branch, path, CODECS, overwrite=True):
    branch.spawn(Label("theirs"))
    branch.tick()
"""
    with Journal(world, path, CODECS):
        world.tick()
        world.spawn(Label("ours"))
        world.tick()
        in_another_process(rewrite, path)
        assert_is_refused(world)
    assert list(all_ticks(path)) == [0, 1]
    assert [label.text for _, label in Journal.load(path, CODECS).query(Label)] == ["theirs"]


def test_a_latecomer_is_refused_if_the_writer_has_gone_on_since_it_opened(world, path):
    with Journal(world, path, CODECS):
        published = churned(world, 3)
        other = Journal.load(path, CODECS)
        with Journal(other, path, CODECS, overwrite=True):
            published |= churned(world, 1)
            assert_is_refused(other)
        published |= churned(world, 3)
    assert all_ticks(path) == published


def test_of_two_that_rewrite_the_last_tick_the_later_is_refused(world, path):
    with Journal(world, path, CODECS):
        published = churned(world, 3)
    one, other = (Journal.load(path, CODECS, tick=max(published) - 1) for _ in range(2))
    with Journal(one, path, CODECS, overwrite=True), Journal(other, path, CODECS, overwrite=True):
        published |= churned(one, 1, seed=1)
        assert_is_refused(other)
    assert all_ticks(path) == published


@pytest.mark.parametrize("upkeep", ["PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM"])
def test_upkeep_of_the_database_is_not_taken_for_a_writer(world, path, upkeep):
    with Journal(world, path, CODECS):
        published = churned(world, 3)
        with closing(sqlite3.connect(path)) as database:
            database.execute(upkeep)
        published |= churned(world, 3)
    assert all_ticks(path) == published


def test_a_journal_that_the_program_has_let_go_records_until_it_is_opened_again(world, path):
    Journal(world, path, CODECS)
    published = churned(world, 3)
    with Journal(world, path, CODECS):
        published |= churned(world, 3)
    assert all_ticks(path) == published
    assert list(path.parent.iterdir()) == [path]


@needs_fork
@isolated
def test_a_forked_child_ticks_unrecorded_and_is_warned_once(path):
    def roll_out():
        with pytest.raises(ClosedError, match="forked child"):
            journal.drop_before(10**6)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            churned(world, 5, seed=7)
        assert ["forked child" in str(each.message) for each in caught] == [True]
        journal.close()
        assert all_ticks(path) == published

    world, published = World(), {}
    with Journal(world, path, CODECS, frame_every=2) as journal:
        for _ in range(3):
            published |= churned(world, 3)
            fork(roll_out)()
        published |= churned(world, 3)
    assert all_ticks(path) == published


@needs_fork
def test_a_child_that_outlives_its_killed_parent_leaves_the_journal_whole(path):
    program = """
from ecsreact import Journal, World
from specimens import CODECS
world, (readable, writable) = World(), os.pipe()
with Journal(world, path, CODECS):
    world.run(2, 0.1)
    if os.fork():
        world.run(3, 0.1)
        os.kill(os.getpid(), 9)
    os.close(writable)
    os.read(readable, 1)
print("the child left as programs do")
"""
    command = [sys.executable, "-c", f"import os, sys; path = sys.argv[1]\n{program}", path]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, check=False)
    assert (done.returncode, done.stdout) == (-signal.SIGKILL, b"the child left as programs do\n")
    assert list(all_ticks(path)) == [0, 1, 2, 3, 4]


@needs_fork
@isolated
def test_a_child_can_resume_the_journal_that_its_parent_has_closed(path):
    def resume():
        os.read(readable, 1)
        resumed = Journal.load(path, CODECS)
        Journal(resumed, path, CODECS)
        churned(resumed, 3, seed=2)

    world, (readable, writable) = World(), os.pipe()
    with Journal(world, path, CODECS):
        published = churned(world, 3)
        wait = fork(resume)
        published |= churned(world, 3, seed=1)
    os.write(writable, b".")
    wait()
    assert all_ticks(path) == published | churned(world, 3, seed=2)


@needs_fork
@isolated
def test_forks_and_reads_in_one_thread_do_not_disturb_the_ticks_of_another(path):
    world, published = World(), {}
    with Journal(world, path, CODECS):
        published |= churned(world, 1)
        ticking = threading.Thread(target=lambda: published.update(churned(world, 30)))
        ticking.start()
        while ticking.is_alive():
            fork(lambda: None)()
            Journal.load(path, CODECS)
    assert len(published) == 31
    assert all_ticks(path) == published


def files_in(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}


def left_behind(state, path):
    """Makes a journal that nobody has open, and returns what its ticks published."""
    if state == "version 1":
        return all_ticks(shutil.copy(VERSION_1, path))
    world = World()
    with tempfile.TemporaryDirectory() as folder:
        live = path if state == "closed" else Path(folder) / path.name
        with Journal(world, live, CODECS):
            published = churned(world, 3)
        with Journal(world, live, CODECS):
            if state != "killed before a tick":
                published |= churned(world, 3)
            # These are the files that a kill would leave.
            endings = {"closed": [], "log without index": ["", "-wal"]}
            for ending in endings.get(state, ["", "-wal", "-shm"]):
                shutil.copy(f"{live}{ending}", f"{path}{ending}")
    if state == "killed in the log's header":
        os.truncate(f"{path}-wal", 32)
        return dict(list(published.items())[:3])
    return published


STATES = [
    "closed",
    "version 1",
    "killed",
    "killed before a tick",
    "killed in the log's header",
    "log without index",
]


def read_in_every_way(path, published):
    assert all_ticks(path) == published
    source = Source(path)
    source.state(max(published))
    assert history_of(source, 1, max(published), 1, lambda: True).is_complete
    added = Journal.changes(path, CODECS, Position).of(ChangeKind.COMPONENT_ADDED)
    assert set(Journal.load(path, CODECS).query(Position).entities()) <= set(added.entities)


@pytest.mark.parametrize("state", STATES)
def test_reading_changes_and_makes_no_file(path, state):
    published = left_behind(state, path)
    before = files_in(path.parent)
    read_in_every_way(path, published)
    assert files_in(path.parent) == before
    assert (list(before) == [path.name]) == (state in ("closed", "version 1"))


@contextmanager
def unable_to_write(folder):
    for file in folder.iterdir():
        file.chmod(0o444)
    folder.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # The superuser may write anywhere.
    try:
        with pytest.raises(PermissionError):
            (folder / "probe").touch()
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)


@isolated
def test_a_journal_is_read_in_a_read_only_folder():
    for state in STATES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "run.db"
            published = left_behind(state, path)
            read_in_every_way(path, published)
            with unable_to_write(path.parent):
                read_in_every_way(path, published)


def test_a_link_to_an_open_journal_gives_its_latest_ticks(world, path):
    with Journal(world, path, CODECS):
        published = churned(world, 3)
        (link := path.with_name("latest")).symlink_to(path)
        assert all_ticks(link) == published


def test_reading_in_the_writers_process_leaves_it_its_locks(world, path):
    # A connection that finds no locks takes itself for the last, and deletes the log.
    visit = "db = sqlite3.connect(path); db.execute('SELECT * FROM ticks').fetchall(); db.close()"
    with Journal(world, path, CODECS):
        published = churned(world, 3)
        read_in_every_way(path, published)
        in_another_process(visit, path)
        assert Path(f"{path}-wal").exists()
        published |= churned(world, 3)
        assert all_ticks(path) == published


def test_a_read_starts_again_if_a_writer_changes_the_closed_file_under_it(path, monkeypatch):
    def overwrite_then_replay(frame, steps):
        monkeypatch.undo()
        with Journal(branch, path, CODECS, overwrite=True):
            branch.spawn_batch(2000, Label("new"))
            branch.tick()
        return journal_reader.replay(frame, steps)

    branch = Journal.load(path, CODECS, tick=min(left_behind("closed", path)))
    monkeypatch.setattr(journal_reader, "replay", overwrite_then_replay)
    assert content(Journal.load(path, CODECS)) == content(branch)


def test_changes_are_read_anew_when_the_journal_is_resumed_meanwhile(path, monkeypatch):
    def resume_then_step(journal, tick):
        monkeypatch.undo()
        with Journal(world, path, CODECS):
            world.spawn_batch(2000, Label("new"))
            world.tick()
        return journal.step(tick)

    left_behind("closed", path)
    world = Journal.load(path, CODECS)
    before = list(Journal.changes(path, CODECS, Label))
    monkeypatch.setattr(journal_reader.JournalRecords, "step", resume_then_step)
    after = list(Journal.changes(path, CODECS, Label))
    assert after[: len(before)] == before
    assert [change.value for change in after[len(before) :]] == [Label("new")] * 2000


def test_resuming_waits_for_a_thread_that_is_reading_what_a_killed_writer_left(path):
    published = left_behind("killed", path)
    world = Journal.load(path, CODECS)
    is_reading = threading.Event()

    def read_slowly(journal):
        journal.step(max(published))
        is_reading.set()
        time.sleep(0.05)

    reader = journal_reader.JournalReader(path)
    (finishing := threading.Thread(target=reader.read, args=[read_slowly])).start()
    assert is_reading.wait(10)
    with Journal(world, path, CODECS):
        published |= churned(world, 3)
    finishing.join()
    assert all_ticks(path) == published


def test_a_closed_journal_is_whole_in_one_file_though_a_reader_was_connected(world, path):
    with closing(sqlite3.connect(path)) as reader:
        with Journal(world, path, CODECS):
            published = churned(world, 3)
            reader.execute("SELECT * FROM ticks").fetchall()
        assert all_ticks(shutil.copy(path, path.with_name("copy.db"))) == published


@pytest.mark.parametrize(
    ("durability", "setting"), [("process", "checkpoint_fullfsync"), ("power", "fullfsync")]
)
def test_sqlite_is_asked_to_wait_for_the_disk_itself_on_macos(world, path, durability, setting):
    with Journal(world, path, CODECS, durability=durability) as journal:
        connection = journal._recorder.writer._connection
        assert connection.execute(f"PRAGMA {setting}").fetchone() == (1,)


def test_a_version_1_journal_takes_the_new_version_with_its_first_new_tick(path):
    published = left_behind("version 1", path)
    world = Journal.load(path, CODECS)
    with pytest.raises(ValueError, match="overwrite=True"):
        Journal(World(), path, CODECS)
    Journal(world, path, CODECS).close()
    assert path.read_bytes() == VERSION_1.read_bytes()
    with Journal(world, path, CODECS):
        published |= churned(world, 5)
    assert list(published) == list(range(8))
    assert all_ticks(path) == published
    # A library that reads version 1 checks this first, and asks to be upgraded.
    assert pragma(path, "user_version") == envelope.VERSION > 1
