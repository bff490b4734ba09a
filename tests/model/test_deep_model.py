"""Edits inside objects, against a deep copy of everything at every tick; see `model.deep`.

For a longer search, set ECSREACT_MODEL_RUNS to a number of seeds.
"""

import os

import pytest

from model.deep.program import Program
from model.deep.watchers import WATCHERS

SEEDS = range(int(os.environ.get("ECSREACT_MODEL_RUNS", "2")))
MOVES = 150


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("watcher", WATCHERS)
def test_one_sort_of_watcher_alone_hears_every_edit_and_nothing_else(watcher, seed, tmp_path):
    Program(f"{watcher.__name__} {seed}", tmp_path, [watcher]).run(MOVES)


@pytest.mark.parametrize("seed", SEEDS)
def test_watchers_together_hear_every_edit_and_nothing_else(seed, tmp_path):
    Program(seed, tmp_path, WATCHERS).run(3 * MOVES)
