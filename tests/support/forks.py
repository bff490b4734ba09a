"""Runs a check in the child of a fork."""

import os
import signal

import pytest

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")


def passes_in_a_fork(check):
    """Return whether `check()` finishes without raising, in a child of this process."""
    child = os.fork()
    if child == 0:
        status = 1
        try:
            # The watchdog thread is lost in a fork, so a hang needs an alarm to end it.
            signal.alarm(20)
            check()
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0
