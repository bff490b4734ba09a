from typing import final

@final
class ReentrantLock:
    """Like `threading.RLock` in a `with` statement, but a wait that can never end raises.

    That is a wait in a cycle of threads, across these locks and the gates of worlds and entity
    sets, or for a thread that was lost in a fork or stopped at exit.
    """

    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, traceback: object, /) -> None: ...
