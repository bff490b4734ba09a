"""Runs a test in a process of its own, so that a hang or a crash fails that test alone."""

import functools
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

TIMEOUT = 60

# faulthandler's watchdog needs no GIL, so it shows each thread's stack even in a deadlock.
_CHILD = """
import faulthandler, importlib, os, pickle, sys, threading, traceback

def fail(report):
    traceback.print_exception(report.exc_value)
    sys.stderr.flush()
    os._exit(1)

faulthandler.enable()
faulthandler.dump_traceback_later(float(sys.argv[3]), exit=True)
sys.unraisablehook = threading.excepthook = fail
test = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])
test.__wrapped__(**pickle.load(sys.stdin.buffer))
"""


def isolated(test):
    """Decorate a module-level test, below any `parametrize`. Its arguments must pickle.

    An exception in a finalizer or in a thread fails it too.
    """

    @functools.wraps(test)
    def run(**arguments):
        paths = [str(Path(test.__code__.co_filename).parent), os.environ.get("PYTHONPATH")]
        # The debug allocator makes a use after free crash at once.
        env = {"PYTHONMALLOC": "debug", **os.environ}
        env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        child = subprocess.run(
            [sys.executable, "-c", _CHILD, test.__module__, test.__name__, str(TIMEOUT)],
            input=pickle.dumps(arguments),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            timeout=TIMEOUT + 30,
            check=False,
        )
        if child.returncode != 0:
            output = child.stdout.decode(errors="replace")
            pytest.fail(f"exit status {child.returncode}\n{output}", pytrace=False)

    return run
