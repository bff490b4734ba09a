"""Runs slow reads away from the screen's thread."""

import contextlib
import threading
from collections.abc import Callable
from typing import Any

from textual.message import Message
from textual.message_pump import MessagePump


class Finished(Message):
    """A job's result or error, for the screen's thread."""

    def __init__(self, show: Callable[[Any], None], result: Any, error: Exception | None) -> None:
        super().__init__()
        self.show = show
        self.result = result
        self.error = error


class Worker:
    """Runs one job at a time, and of those that arrive meanwhile only the newest.

    Textual's thread workers would start a load for each repeat of a held key, and make quitting
    wait for them.
    """

    def __init__(self, owner: MessagePump, show: Callable[[Any], None]) -> None:
        self._owner = owner
        self._show = show
        self._lock = threading.Lock()
        self._next: Callable[[], Any] | None = None
        self._is_running = False

    def submit(self, job: Callable[[], Any]) -> None:
        with self._lock:
            self._next = job
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._work, daemon=True).start()

    def _take(self) -> Callable[[], Any] | None:
        with self._lock:
            job, self._next = self._next, None
            self._is_running = job is not None
            return job

    def _work(self) -> None:
        while job := self._take():
            try:
                finished = Finished(self._show, job(), None)
            except Exception as error:
                finished = Finished(self._show, None, error)
            # The event loop is closed once the user has quit.
            with contextlib.suppress(RuntimeError):
                self._owner.post_message(finished)
