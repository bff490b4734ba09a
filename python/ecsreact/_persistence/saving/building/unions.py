"""Chooses which member of a union a value is meant for."""

import typing
from collections.abc import Callable
from types import NoneType
from typing import Annotated, Any

from ...._errors import shown
from .. import equality
from .leaves import NUMBERS
from .misfits import Misfit, WrongSort, path_to, refusal

Build = Callable[[Any, Any, str], Any]
"""Builds a value, given one alternative, the data and its path."""


def build_either(build: Build, alternatives: list[Any], value: Any, path: str) -> Any:
    """A value that could mean two things must name its class, as in `{"Sword": {"damage": 3}}`."""
    if value is None and NoneType in alternatives:
        return None
    alternatives = [each for each in alternatives if each is not NoneType]
    if Any in alternatives or object in alternatives:
        return build(Any, value, path)
    if len(alternatives) == 1:
        return build(alternatives[0], value, path)
    attempts = [(each, value, path) for each in alternatives]
    if isinstance(value, dict) and len(value) == 1:
        ((name, inner),) = value.items()
        named = [each for each in alternatives if _name_of(each) == name]
        attempts += [(each, inner, path_to(path, name)) for each in named]
    fitting = []
    misfits = []
    for attempt in attempts:
        try:
            fitting.append((_name_of(attempt[0]), build(*attempt)))
        except Misfit as misfit:
            misfits.append(misfit)
    if not fitting:
        raise _most_telling(misfits, value, path)
    return _only_meaning(fitting, value, path)


def _name_of(alternative: Any) -> str:
    if typing.get_origin(alternative) is Annotated:
        alternative = typing.get_args(alternative)[0]
    return str(getattr(alternative, "__name__", alternative))


def _only_meaning(fitting: list[tuple[str, Any]], value: Any, path: str) -> Any:
    (name, first), *others = fitting
    rivals = [other_name for other_name, other in others if not equality.same(first, other)]
    if not rivals:
        return first
    # Between equals, as in `list[int] | list[float]`, the data stays as it is. So does any number.
    if type(value) in NUMBERS or all(_are_equal(built, value) for _, built in fitting):
        for _, built in fitting:
            if equality.same(built, value):
                return built
    if name in rivals:
        problem = f"fits two sorts of {name}; annotate one {name}, with the union inside it"
    else:
        problem = f"fits both {name} and {rivals[0]}; say which, as in {shown({name: value})}"
    raise refusal(path, f"{shown(value)} {problem}")


def _are_equal(first: Any, second: Any) -> bool:
    try:
        return (first == second) is True
    except ValueError:  # Arrays have no one answer.
        return False


def _most_telling(misfits: list[Misfit], value: Any, path: str) -> Misfit:
    """The complaint of the alternative that the value came nearest to fitting."""
    sorts = [each for each in misfits if isinstance(each, WrongSort) and each.path == path]
    others = [each for each in misfits if each not in sorts]
    if not others:
        return WrongSort(path, " or ".join(dict.fromkeys(each.expected for each in sorts)), value)
    if len(others) == 1:
        return others[0]
    reasons = " ".join(f"({reason})" for reason in dict.fromkeys(map(str, others)))
    return Misfit(path, f"it fits no member of the union {reasons}")
