"""Random scripts give the same results compiled and plain; see the `model.kernels` package.

For a longer search, with new seeds each time, set ECSREACT_MODEL_RUNS to a number of runs.
"""

import os
import random

import pytest

from model.kernels.program import play

pytestmark = pytest.mark.filterwarnings("ignore:kernel .* runs row by row")


def seeds():
    runs = os.environ.get("ECSREACT_MODEL_RUNS")
    return [random.getrandbits(48) for _ in range(int(runs))] if runs else range(80)


def test_a_kernel_that_sees_the_world_does_the_same_compiled_and_plain():
    for seed in seeds():
        reports = zip(play(seed, is_compiled=True), play(seed, is_compiled=False), strict=True)
        for run, (compiled, plain) in enumerate(reports):
            for name, expected in plain.items():
                assert compiled[name] == expected, f"{name}, in run {run} of seed {seed}"
