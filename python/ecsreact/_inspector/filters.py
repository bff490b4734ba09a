"""Finds the entities that a line of filter terms asks for, a column at a time."""

import contextlib
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import EcsValueError
from .._persistence.formats import records
from .._persistence.formats.records import Ids
from .._persistence.formats.scalars import VECTORS
from .state import State
from .values import decoded

_QUOTED = r""""[^"]*"|'[^']*'"""
# An optional "!", a subject, and then optionally a sign and the word to compare with.
_TERM = re.compile(
    rf"""(!?)((?:{_QUOTED}|[^\s<>=!~"'])+)(?:\s*([<>=!]=|[<>=~])\s*({_QUOTED}|[^\s"']+))?(?:\s+|$)"""
)
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_AXES = ("x", "y", "z")
_WORDS = {"true": True, "false": False, "none": None}
# Objects are decoded in batches, between which other threads can run.
_BATCH = 16_384


def matching(state: State, text: str, chosen: str | None = None) -> Ids:
    """The places that satisfy every term and have the chosen type, in the order of their ids."""
    mask = np.full(len(state.ids), chosen is None or chosen in state.numbers)
    if chosen in state.numbers:
        mask &= state.having(state.numbers[chosen])
    rest = text.strip()
    while rest:
        if (term := _TERM.match(rest)) is None:
            raise EcsValueError(
                f"cannot read {rest!r}; a term is like Health, !Dead, 42 or Health.hp<5"
            )
        negated, subject, sign, word = term.groups()
        found = _term(state, re.sub(_QUOTED, lambda quoted: quoted[0][1:-1], subject), sign, word)
        mask &= ~found if negated else found
        rest = rest[term.end() :]
    places: Ids = state.by_id[mask[state.by_id]]
    return places


def saved_name(state: State, name: str) -> str:
    """What the file calls a type that the user has named."""
    if (number := _type_number(state, name)) is None:
        raise EcsValueError(f"there is no type {name}; the types are {', '.join(state.numbers)}")
    return state.types[number].name


def _type_number(state: State, name: str) -> int | None:
    return state.numbers.get(name, state.numbers.get(f"ecsreact.{name}"))


def _term(state: State, subject: str, sign: str | None, word: str) -> NDArray[np.bool_]:
    """For each place, whether it satisfies one term."""
    number = _type_number(state, subject)
    if sign is None and number is not None:
        return state.having(number)
    if sign is None and subject.isdecimal():
        subject, sign, word = "id", "=", subject
    if sign is not None and subject == "id":
        return _numbers(state.ids, sign, _literal(word), subject)
    if sign is not None and number is not None:
        if state.types[number].role != "relation":
            raise EcsValueError(f"compare a field of {subject}; {_fields(state.types[number])}")
        links = state.links.get(number)
        if links is None:
            return state.having(number)
        found = _numbers(links.targets, sign, _literal(word), subject)
        return np.isin(state.ids, links.sources[found])
    type_name, _, name = subject.rpartition(".")
    if _type_number(state, type_name) is None and name in _AXES and "." in type_name:
        type_name, _, vector = type_name.rpartition(".")
        name = f"{vector}.{name}"
    if (number := _type_number(state, type_name)) is None:
        raise EcsValueError(f"there is no type {type_name or name}; see the list of types")
    return _field_term(state, number, name, sign, word)


def _fields(info: records.TypeInfo) -> str:
    names = info.attributes or [field.name for field in info.fields]
    return f"it has {', '.join(names) or 'none'}"


def _field_term(
    state: State, number: int, name: str, sign: str | None, word: str
) -> NDArray[np.bool_]:
    info = state.types[number]
    names = [field.name for field in info.fields]
    label = f"{info.name}.{name}"
    axis = None
    objects = info.attributes or [field.name for field in info.fields if field.kind.is_object]
    holder, _, last = name.partition(".")
    if holder in objects and last in _AXES:
        name, axis = holder, last
    attribute = name if names and name in info.attributes else None
    if attribute is None and name not in names:
        raise EcsValueError(f"{info.name} has no field {name}; {_fields(info)}")
    if sign is None:
        raise EcsValueError(f"compare {label} with a value, as in {label}>0")
    mask = state.having(number)
    if number in state.columns:
        at = 0 if attribute else names.index(name)
        field = info.fields[at]
        column = state.columns[number][at]
        if field.kind.is_object:
            mask[mask] = _objects(field, column, attribute, axis, sign, _literal(word))
        else:
            mask[mask] = _numbers(column, sign, _stored(field, word, label), label)
    return mask


def _literal(word: str) -> Any:
    if word[0] in "\"'":
        return word[1:-1]
    for kind in int, float:
        with contextlib.suppress(ValueError):
            return kind(word)
    return _WORDS.get(word.lower(), word)


def _stored(field: records.FieldInfo, word: str, label: str) -> Any:
    """A word as the number that a native column would hold for it."""
    value = _literal(word)
    if field.kind.is_enum and type(value) is not int:
        if (name := word.strip("\"'")) not in field.members:
            raise EcsValueError(f"{label} is one of {', '.join(field.members)}, not {name}")
        return field.members[name]
    return 0 if value is None and field.kind.is_optional_entity else value


def _numbers(column: NDArray[Any], sign: str, value: Any, label: str) -> NDArray[np.bool_]:
    if sign == "~" or not isinstance(value, int | float):
        raise EcsValueError(f"{label} holds numbers; compare it with one, by =, !=, <, <=, > or >=")
    if value != value:
        # As between components, NaN equals NaN.
        column, value = np.where(np.isnan(column), 0.0, np.nan), 0.0
    try:
        with np.errstate(over="ignore"):
            return np.asarray(_COMPARISONS[sign](column, value))
    except OverflowError:
        raise EcsValueError(f"that number is too large for {label}") from None


def _axis_of(value: Any, axis: str) -> Any:
    """An axis of a vector, or the field of that name in a dataclass. Other objects have none."""
    if isinstance(value, dict):
        return value.get(axis)
    return getattr(value, axis, None) if type(value) in VECTORS else None


def _objects(
    field: records.FieldInfo,
    column: NDArray[Any],
    attribute: str | None,
    axis: str | None,
    sign: str,
    wanted: Any,
) -> list[bool]:
    compare = _COMPARISONS.get(sign)
    needle = str(wanted).casefold()

    def holds(value: Any) -> bool:
        if attribute is not None and isinstance(value, dict):
            value = value.get(attribute)
        if axis is not None and (value := _axis_of(value, axis)) is None:
            return False
        try:
            if compare is None:
                return needle in str(value).casefold()
            return sign == "!=" if isinstance(value, np.ndarray) else bool(compare(value, wanted))
        except (TypeError, RecursionError):
            return False

    batches = (column[start : start + _BATCH] for start in range(0, len(column), _BATCH))
    return [holds(value) for batch in batches for value in decoded(field, batch)]
