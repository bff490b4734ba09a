"""Warnings about what is allowed, but is almost surely a mistake."""

import sys
import warnings
import weakref
from types import FrameType

# Besides this library, those that stand between a program's line and the library's code.
_NOT_THE_PROGRAM = frozenset(
    {"ecsreact", "abc", "contextlib", "copy", "dataclasses", "functools", "pickle", "types"}
)

_causes_given: weakref.WeakKeyDictionary[type, set[str]] = weakref.WeakKeyDictionary()


class EcsWarning(UserWarning):
    """Something is allowed, but is almost surely a mistake. Each is given once for a type."""


def has_warned(cls: type, cause: str) -> bool:
    """Whether this warning has been given, so that a costly check for it can be left out."""
    return cause in _causes_given.get(cls, ())


def warn_once(cls: type, cause: str, message: str) -> None:
    """Warn at the program's line, once in a process for each class and cause.

    Call it before anything changes, since a filter may turn the warning into an error. Such a
    warning does not count as given, so the same call is refused again.
    """
    if not has_warned(cls, cause):
        warnings.warn(message, EcsWarning, stacklevel=_level_of_the_program())
        _causes_given.setdefault(cls, set()).add(cause)


def _level_of_the_program() -> int:
    """The `stacklevel` with which the caller of this function names the program's own line."""
    level = 1
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and _package_of(frame) in _NOT_THE_PROGRAM:
        frame = frame.f_back
        level += 1
    return level


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]
