"""Values on edges, against a dict of edges; see `model.edge_values`.

For a longer search, set ECSREACT_MODEL_RUNS to a number of seeds.
"""

import os

import pytest

from model.edge_values.program import Program, ReactingProgram
from model.edge_values.watchers import WATCHERS

SEEDS = range(int(os.environ.get("ECSREACT_MODEL_RUNS", "2")))
MOVES = 400


@pytest.mark.parametrize("seed", SEEDS)
def test_a_world_that_nothing_watches_holds_the_edges_of_the_dict(seed, tmp_path):
    Program(f"unwatched {seed}", tmp_path, []).run(MOVES)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("watcher", WATCHERS)
def test_one_sort_of_watcher_alone_keeps_up_with_the_edges(watcher, seed, tmp_path):
    Program(f"{watcher.__name__} {seed}", tmp_path, [watcher]).run(MOVES)


@pytest.mark.parametrize("seed", SEEDS)
def test_watchers_together_keep_up_with_the_edges(seed, tmp_path):
    Program(seed, tmp_path, WATCHERS).run(2 * MOVES)


@pytest.mark.parametrize("seed", SEEDS)
def test_watchers_keep_up_with_edges_that_observers_change(seed, tmp_path):
    ReactingProgram(seed, tmp_path, WATCHERS).run(2 * MOVES)
