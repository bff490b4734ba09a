"""Says in a sentence why a kernel cannot be compiled, and at which line."""

from typing import Any

from numba.core.errors import TypingError

# Numba passes on only the text of an error, among pages of its own. This marks ours.
MARK = "ecsreact: "

READ_ONLY = (
    "this array is read-only, as is a global one and any that a parallel kernel is given; "
    "pass a writable one to run(), and leave out parallel=True"
)


class Refusal(TypingError):  # type: ignore[misc]
    """What a kernel may not do, in one line that names the remedy. The user sees only this."""

    def __init__(self, sentence: str, loc: Any = None) -> None:
        super().__init__(MARK + sentence, loc, highlighting=False)
