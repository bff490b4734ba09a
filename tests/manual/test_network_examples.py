"""The examples that span processes give the same answers as one world does."""

import importlib
import re
import sys

import psutil
import pytest
from distributed import Client

from example_programs import EXAMPLES, run_example

REPORT = re.compile(
    r"post (\d+), from tick (\d+): (\d+) arrived, (\d+) left, (\d+) in sight, ([\d.]+) away in all"
)


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


def output_of(name, *arguments):
    result = run_example(name, *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_each_client_ends_with_just_the_boats_near_it(example):
    replicate = example("replicate")
    output = output_of("replicate.py", "--boats", "300", "--steps", "60")
    reports = [[float(figure) for figure in report] for report in REPORT.findall(output)]
    assert [post for post, *_ in reports] == [*replicate.EARLY_POSTS, replicate.LATE_POST]
    assert [first_tick >= 30 for _, first_tick, *_ in reports] == [False, False, True]
    world = replicate.lake(300)
    world.run(60, replicate.DT)
    for post, _, arrived, left, in_sight, away in reports:
        distances = [abs(position.x - post) for _, position in world.query(replicate.Position)]
        near = [distance for distance in distances if distance < replicate.SIGHT]
        assert arrived - left == in_sight == len(near)
        assert away == pytest.approx(sum(near), abs=1e-3)
        assert left > 0
    # Only the first client is dropped. It may not have heard of the last steps before that.
    (known,) = re.findall(r"^post 200,.*; reconnected, and still knows (\d+)$", output, re.M)
    assert output.count("reconnected") == 1
    world, sights = replicate.lake(300), []
    for steps in 0, 60:
        world.run(steps, replicate.DT)
        boats = world.query(replicate.Position)
        sights.append({boat for boat, position in boats if abs(position.x - 200) < replicate.SIGHT})
    # Boats sail straight, so one that is in sight at both ends always was.
    assert 0 < len(sights[0] & sights[1]) <= int(known) < len(sights[1])


def test_a_run_of_no_steps_still_drops_and_reconnects_a_client():
    output = output_of("replicate.py", "--boats", "0", "--steps", "0")
    assert output.count("0 in sight") == 3
    assert output.count("reconnected") == 1


def test_the_cluster_example_starts_its_own_cluster(example):
    cluster = example("cluster")
    single = cluster.fireworks(range(5))
    single.run(35, cluster.DT)
    output = output_of("cluster.py", "--shards", "3", "--launchers", "5", "--steps", "35")
    sparks = len(single.query(cluster.Spark))
    assert 0 < sparks < 5 * 35 * cluster.SPARKS
    assert output == f"{sparks} sparks from 3 worlds, the same as in one process\n"


def test_a_given_scheduler_runs_the_shards_on_workers_that_lack_the_example(example, monkeypatch):
    cluster = example("cluster")
    monkeypatch.undo()  # Workers inherit this process's sys.path.
    with cluster.local_cluster() as local, Client(local) as client:
        output = output_of("cluster.py", local.scheduler_address, "--steps", "15")
        workers = client.run(lambda: psutil.Process().pid)
        listening = {
            connection.laddr.ip
            for pid in [None, *workers.values()]
            for connection in psutil.Process(pid).net_connections()
            if connection.status == psutil.CONN_LISTEN
        }
        assert all(client.run(lambda: "cluster" in sys.modules).values())
    assert "the same as in one process" in output
    assert listening == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("name", "option"), [("replicate.py", "--boats"), ("cluster.py", "--shards")]
)
def test_a_negative_count_is_refused_by_name(name, option):
    result = run_example(name, option, "-1")
    assert result.returncode == 2
    assert option in result.stderr.splitlines()[-1]
