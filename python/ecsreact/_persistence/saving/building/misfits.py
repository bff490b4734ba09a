"""The wording of what is wrong with a value, and of where it stands in the data."""

import difflib
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from ...._errors import FormatError, shown


class Misfit(Exception):
    """A value does not suit an annotation. Another member of a union may still take it."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path}: {problem}")
        self.path = path


class WrongSort(Misfit):
    """A value is not even of the sort that an annotation takes, as text is no number."""

    def __init__(self, path: str, expected: str, value: Any) -> None:
        found = f"the text {shown(value)}" if isinstance(value, str) else shown(value)
        super().__init__(path, f"expected {expected}, not {found}")
        self.expected = expected


def refusal(path: str, problem: str) -> FormatError:
    """An error that ends the build, whatever else a union could try."""
    return FormatError(f"{path}: {problem}" if path else problem)


def path_to(path: str, key: Any) -> str:
    """The path of an item of a list or a table: `Bag.items[2].name`."""
    if isinstance(key, str) and not path:
        return key if key.isprintable() and key.strip() == key != "" else shown(key)
    if isinstance(key, str) and key.isidentifier():
        return f"{path}.{key}"
    return f"{path}[{shown(key)}]"


def nearest(name: Any, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    by_folded = {_folded(each): each for each in known}
    text = name if isinstance(name, str) else shown(name)
    matches = difflib.get_close_matches(_folded(text), by_folded, n=1, cutoff=0)
    return f"the nearest is {by_folded[matches[0]]!r}" if matches else "there are none"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def call(path: str, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Runs a constructor or a `decode=`, and gives its error the path."""
    try:
        return function(*arguments, **keywords)
    except (MemoryError, RecursionError):
        raise
    except Exception as error:
        raise Misfit(path, f"building it raises {type(error).__name__}: {error}") from error
