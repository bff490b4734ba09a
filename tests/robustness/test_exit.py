"""Python exits cleanly whatever a daemon thread is doing, and what runs at exit never hangs."""

import subprocess
import sys

import pytest

import daemons

HOLD_THE_WORLD = {
    "callback",
    "callback_on_a_new_stack",
    "checkpoint",
    "journal",
    "replica",
    "restore",
    "save",
    "wait_at_the_gate",
}


@pytest.mark.parametrize("call", daemons.CALLS)
def test_exit_is_clean_with_a_daemon_thread_inside(call, tmp_path):
    if call == "callback_on_a_new_stack" and sys.version_info >= (3, 14):
        pytest.skip("a call cannot move to a new stack")
    child = subprocess.run(
        [sys.executable, daemons.__file__, call, tmp_path],
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert (child.returncode, child.stderr) == (0, "")
    said = dict(line.split(": ", 1) for line in child.stdout.splitlines())
    assert "is not alive" in said["handle"]
    assert ("exiting" if call == "callback_of_a_set" else "works") in said["set"]
    if call in HOLD_THE_WORLD:
        assert "exiting" in said["world"]
    else:
        assert said["world"] == "works" or "exiting" in said["world"]
