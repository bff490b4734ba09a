"""Lands Ctrl-C inside a call: at each point in turn, or wherever a real timer happens to fire.

    for interrupt in at_each_point():
        world = ...
        interrupt(world.tick)
        assert ...

`interrupt(call)` catches the `KeyboardInterrupt` and returns whether there was one. It fails if
the call swallows it, or raises another error in its place. Both ways need the main thread.
"""

import _thread
import gc
import itertools
import random
import signal
import sys
import time
from contextlib import contextmanager


class _Signals:
    """`_PENDING[number]` makes a signal pending. After a call, Python would handle it at once."""

    __getitem__ = staticmethod(_thread.interrupt_main)


_PENDING = _Signals()


class _Interrupt:
    """Runs one call with a handler that lets `spared` signals pass and raises at the next."""

    def __init__(self, spared=0, delay=None):
        self.spared = spared
        self.delay = delay
        self.is_armed = False
        self.has_landed = False
        self.was_ignored = False

    def __repr__(self):
        where = f"at point {self.spared}" if self.delay is None else f"after {self.delay:.6f} s"
        return f"<Ctrl-C {where}>"

    def __call__(self, call, *arguments, **options):
        self.to_spare = self.spared
        self.has_landed = False
        self.was_ignored = False
        with self._handling():
            try:
                try:
                    self.is_armed = True
                    if self.delay is None:
                        _PENDING[signal.SIGALRM]
                    else:
                        signal.setitimer(signal.ITIMER_REAL, self.delay)
                    call(*arguments, **options)
                finally:
                    self.is_armed = False
            except KeyboardInterrupt:
                assert self.has_landed, "this Ctrl-C is not the test's"
                return True
        assert self.was_ignored or not self.has_landed, f"{self} was swallowed"
        return False

    def _handle(self, number, _frame):
        if not self.is_armed:
            return
        if not self.to_spare:
            self.has_landed = True
            raise KeyboardInterrupt(self)
        self.to_spare -= 1
        # This comes last, so that the signal is next noticed in the code under test.
        _PENDING[number]

    @contextmanager
    def _handling(self):
        def note(report):
            # Python ignores any exception in a finalizer, a real Ctrl-C too.
            if report.exc_type is KeyboardInterrupt:
                self.was_ignored = True
            else:
                hook(report)

        hook = sys.unraisablehook
        sys.unraisablehook = note
        handler = signal.signal(signal.SIGALRM, self._handle)
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if self.delay is not None:
                signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, handler)
            sys.unraisablehook = hook
            if was_collecting:
                gc.enable()


def at_each_point(every=1):
    """Gives an `interrupt` for each point at which Python handles signals, until a call finishes.

    A signal is kept pending throughout the call, so the points are the interpreter's own, on any
    version, with those where compiled code checks for signals. `every=7` takes each seventh.
    """
    for point in itertools.count(0, every):
        interrupt = _Interrupt(spared=point)
        yield interrupt
        if not interrupt.has_landed:
            assert point > 0, "nothing was interrupted"
            return


def at_random_times(count, within, seed=0):
    """Gives `interrupt`s whose timers fire at most `within` seconds in, until `count` have landed.

    The signals are real, and so also break into system calls. Use this in an `isolated` test.
    """
    dice = random.Random(seed)
    deadline = time.monotonic() + 30
    while count:
        assert time.monotonic() < deadline, "the calls end before the timer; lower `within`"
        interrupt = _Interrupt(delay=dice.uniform(1e-6, within))
        yield interrupt
        if interrupt.has_landed:
            count -= 1
