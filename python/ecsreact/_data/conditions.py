"""`col()`, and the conditions that comparing one of its fields gives."""

import enum
import math
import numbers
from typing import Any, NoReturn

import numpy as np

from .._errors import EcsTypeError, EcsValueError, shown
from .._schema import annotations as _annotations
from .._schema.layout import FieldLayout, Layout, component_schema

MAX_DEPTH = 64
MAX_COMPARISONS = 100_000

# The results of comparing the field with the constant that each operator accepts.
_SIGNS = {"==": (0,), "<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}


class Condition:
    """A test of fields against constants, for `Query.where`. Combine with `&`, `|` and `~`."""

    __slots__ = ("_depth", "_node", "_size", "_text")
    __ecs_not_a_component__ = "a condition is not a component; pass it to where()"

    def __init__(self, node: tuple[Any, ...], text: str, depth: int = 1, size: int = 1) -> None:
        if depth > MAX_DEPTH or size > MAX_COMPARISONS:
            raise EcsValueError(
                f"a condition is limited to {MAX_DEPTH} levels and {MAX_COMPARISONS} comparisons; "
                "test the values in a columns() block instead"
            )
        self._node, self._depth, self._size = node, depth, size
        self._text = text if len(text) < 200 else f"{text[:200]}..."

    def _join(self, other: object, kind: str, sign: str) -> "Condition":
        if not isinstance(other, Condition):
            raise EcsTypeError(
                f"{sign} joins two conditions, not {shown(other)}; "
                f"put each comparison in parentheses: (a > 1) {sign} (b < 2)"
            )
        parts: tuple[Any, ...] = ()
        depth = 0
        for side in self, other:
            is_flat = side._node[0] == kind
            parts += side._node[1] if is_flat else (side._node,)
            depth = max(depth, side._depth + (not is_flat))
        text = f"({self._text}) {sign} ({other._text})"
        return Condition((kind, parts), text, depth, self._size + other._size)

    def __and__(self, other: "Condition") -> "Condition":
        return self._join(other, "all", "&")

    def __or__(self, other: "Condition") -> "Condition":
        return self._join(other, "any", "|")

    def __invert__(self) -> "Condition":
        if self._node[0] == "not":
            return Condition(self._node[1], f"~({self._text})", self._depth - 1, self._size)
        return Condition(("not", self._node), f"~({self._text})", self._depth + 1, self._size)

    def __bool__(self) -> NoReturn:
        raise EcsTypeError(
            "a condition has no truth value, so `and`, `or`, `not` and a < x < b cannot work; "
            "write (a < x) & (x < b), with &, | and ~"
        )

    def __repr__(self) -> str:
        return self._text


class Column:
    """One field of `col(T)`. Compare it with a constant."""

    __slots__ = ("_field", "_layout")
    __array_ufunc__ = None  # So that `np.float64(1) < column` comes here.

    def __init__(self, layout: Layout, field: FieldLayout) -> None:
        self._layout, self._field = layout, field

    def _compare(self, operator: str, constant: Any) -> Condition:
        field = self._field
        if field.storage == "object":
            kind, *test = "object", _comparable(field, operator, constant), _SIGNS[operator]
        elif constant is None and field.storage == "entity?" and operator == "==":
            kind, *test = "integer", 0, 0
        elif field.dtype.kind == "f":
            kind, *test = "float", *_float_range(field, operator, _number(field, constant))
        else:
            kind, *test = "integer", *_integer_range(field, operator, _number(field, constant))
        text = f"{field.label} {operator} {shown(constant)}"
        return Condition((kind, self._layout.cls, field.index, *test), text)

    def __eq__(self, constant: object) -> Condition:  # type: ignore[override]
        return self._compare("==", constant)

    def __ne__(self, constant: object) -> Condition:  # type: ignore[override]
        return ~self._compare("==", constant)

    def __lt__(self, constant: object) -> Condition:
        return self._compare("<", constant)

    def __le__(self, constant: object) -> Condition:
        return self._compare("<=", constant)

    def __gt__(self, constant: object) -> Condition:
        return self._compare(">", constant)

    def __ge__(self, constant: object) -> Condition:
        return self._compare(">=", constant)

    def __bool__(self) -> NoReturn:
        raise EcsTypeError(f"{self!r} has no truth value; compare it, as in {self!r} == True")

    def __repr__(self) -> str:
        return f"col({self._layout.cls.__name__}).{self._field.name}"


class _Fields:
    __slots__ = ("__layout",)

    def __init__(self, layout: Layout) -> None:
        self.__layout = layout

    def __getattr__(self, name: str) -> Column:
        if name.startswith(("__", "_Fields__")):
            raise AttributeError(name)
        return Column(self.__layout, self.__layout.field(name))


def col(type: type, /) -> _Fields:
    """Name a component's field for a condition: `query.where(col(Health).current <= 0)`."""
    return _Fields(component_schema(type, "col()").layout)


def _number(field: FieldLayout, constant: Any) -> Any:
    if isinstance(constant, np.generic) and constant.dtype.kind in "biuf":
        return constant.item()
    if not isinstance(constant, numbers.Real):
        raise EcsTypeError(f"{field.label} is compared with a number, not {shown(constant)}")
    return constant


def _integer_range(field: FieldLayout, operator: str, constant: Any) -> tuple[int, int]:
    """The closed range of the field's values that pass, which may be empty."""
    dtype, signs = field.dtype, _SIGNS[operator]
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if constant != constant:
        return 1, 0
    constant = min(max(constant, least - 1), most + 1)
    low = least if -1 in signs else math.ceil(constant) if 0 in signs else math.floor(constant) + 1
    high = most if 1 in signs else math.floor(constant) if 0 in signs else math.ceil(constant) - 1
    return max(low, least), min(high, most)


def _float_range(field: FieldLayout, operator: str, constant: Any) -> tuple[float, float]:
    """The closed range of the floats that pass, which may be empty."""
    signs = _SIGNS[operator]
    try:
        nearest = float(constant)
    except OverflowError:
        nearest = math.inf if constant > 0 else -math.inf
    if math.isnan(nearest):
        return 1.0, 0.0
    sign = (nearest > constant) - (nearest < constant)
    if sign not in signs and math.isinf(nearest) and (1 if nearest < 0 else -1) not in signs:
        return 1.0, 0.0
    low = high = nearest
    if sign not in signs:
        low, high = math.nextafter(nearest, math.inf), math.nextafter(nearest, -math.inf)
    return -math.inf if -1 in signs else low, math.inf if 1 in signs else high


def _comparable(field: FieldLayout, operator: str, constant: Any) -> Any:
    kind = _annotations.optional_part(field.annotation) or field.annotation
    if not isinstance(kind, type) or not issubclass(kind, str | enum.Enum):
        raise EcsTypeError(
            f"{field.label} holds objects, and a condition takes a native, enum or str field; "
            "test it in a loop instead"
        )
    is_text = issubclass(kind, str)
    if is_text and isinstance(constant, str):
        return constant
    if not (isinstance(constant, kind) or (constant is None and kind is not field.annotation)):
        raise EcsTypeError(
            f"{field.label} is compared with a {kind.__name__}, not {shown(constant)}"
        )
    if operator != "==":
        raise EcsTypeError(f"{shown(constant)} has no order; compare {field.label} with == or !=")
    return constant
