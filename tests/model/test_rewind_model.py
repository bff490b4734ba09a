"""Checkpoints that name watchers, against worlds that name none; see `model.rewinds`.

For a longer search, set ECSREACT_MODEL_RUNS to a number of seeds.
"""

import os

import pytest

from model.rewinds.program import Program

SEEDS = range(int(os.environ.get("ECSREACT_MODEL_RUNS", "8")))
MOVES = 200


@pytest.mark.parametrize("seed", SEEDS)
def test_named_watchers_never_went_back_and_the_others_hear_every_restore(seed):
    Program(seed).run(MOVES)
