"""Random operations on a world and on a model of plain dicts; see the `model` package.

For a longer search, with a new seed each time, set ECSREACT_MODEL_RUNS to a number of runs.
"""

import os

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.stateful import run_state_machine_as_test

from model.rules import ReactionMachine, WorldMachine

# The model gives one list to many entities on purpose, and never edits it.
pytestmark = pytest.mark.filterwarnings("ignore:this batch gives one list")


def run(machine, examples, steps):
    runs = os.environ.get("ECSREACT_MODEL_RUNS")
    search = settings(
        max_examples=int(runs or examples),
        stateful_step_count=steps,
        derandomize=not runs,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=search)


def test_the_world_and_every_mirror_equal_a_model_of_dicts():
    run(WorldMachine, examples=50, steps=50)


def test_every_mirror_equals_a_world_that_its_observers_change():
    run(ReactionMachine, examples=70, steps=25)
