"""`col()`, and the conditions that comparing one of its fields gives."""

import enum
import math
import numbers
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from .._core import Query
from .._errors import EcsAttributeError, EcsTypeError, EcsValueError, shown
from .._schema.annotations import optional_part
from .._schema.layout import FieldLayout, Layout, component_schema
from .._schema.vectors import VectorLayout, axes_of, vector_items

MAX_DEPTH = 64
MAX_COMPARISONS = 100_000

# How a field's value can compare with a constant, and the outcomes that each operator accepts.
_LESS, _EQUAL, _GREATER = -1, 0, 1
_OUTCOMES = {
    "==": (_EQUAL,),
    "<": (_LESS,),
    "<=": (_LESS, _EQUAL),
    ">": (_GREATER,),
    ">=": (_EQUAL, _GREATER),
}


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
        # The core reads the node: ("all" or "any", nodes), ("not", node), or a test of one field.
        # A test ends with the comparison as it was written, which is for pickling.
        self._node = node
        self._depth = depth
        self._size = size
        self._text = text if len(text) < 200 else f"{text[:200]}..."

    def _join(self, other: object, junction: str, sign: str) -> "Condition":
        if not isinstance(other, Condition):
            raise EcsTypeError(
                f"{sign} joins two conditions, not {shown(other)}; "
                f"put each comparison in parentheses: (a > 1) {sign} (b < 2)"
            )
        parts: tuple[Any, ...] = ()
        depth = 0
        for side in self, other:
            if side._node[0] == junction:
                # `(a & b) & c` is one junction of three parts, and so is no deeper.
                parts += side._node[1]
                depth = max(depth, side._depth)
            else:
                parts += (side._node,)
                depth = max(depth, side._depth + 1)
        text = f"({self._text}) {sign} ({other._text})"
        return Condition((junction, parts), text, depth, self._size + other._size)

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

    def __reduce__(self) -> tuple[Any, ...]:
        parts = _as_written(self._node), self._text, self._depth, self._size
        return Query._rebuilt_condition, parts


class Column:
    """One field of `col(T)`. Compare it with a constant. A vector has a `Column` for each axis."""

    __slots__ = ("_field", "_layout")
    __array_ufunc__ = None  # So that `np.float64(1) < column` comes here.

    def __init__(self, layout: Layout, field: FieldLayout | VectorLayout) -> None:
        self._layout = layout
        self._field = field

    @property
    def x(self) -> "Column":
        """The first axis of a vector field."""
        return self._axis("x")

    @property
    def y(self) -> "Column":
        """The second axis of a vector field."""
        return self._axis("y")

    @property
    def z(self) -> "Column":
        """The third axis of a vector field."""
        return self._axis("z")

    def _axis(self, name: str) -> "Column":
        field = self._field
        if not isinstance(field, VectorLayout):
            raise EcsAttributeError(f"{field.label} is no vector field, so it has no axis {name}")
        if name not in axes_of(field.cls):
            raise EcsAttributeError(f"{field.label} has no axis {name}; its axes are x and y")
        return Column(self._layout, self._layout.field(f"{field.name}.{name}"))

    def _compare_vector(self, vector: VectorLayout, operator: str, constant: Any) -> Condition:
        if operator != "==":
            raise EcsTypeError(
                f"{vector.label} is a vector, which has no order; "
                f"compare one axis, as in {self!r}.x {operator} 0"
            )
        items = vector_items(constant, len(vector.axes), vector.label)
        axes = zip(axes_of(vector.cls), items, strict=True)
        nodes = tuple((self._axis(name) == item)._node for name, item in axes)
        return Condition(("all", nodes), f"{vector.label} == {shown(constant)}", 2, len(nodes))

    def _compare(self, operator: str, constant: Any) -> Condition:
        field = self._field
        if isinstance(field, VectorLayout):
            return self._compare_vector(field, operator, constant)
        place = self._layout.cls, field.index
        node: tuple[Any, ...]
        if field.kind.is_object:
            node = "object", *place, _comparable(field, operator, constant), _OUTCOMES[operator]
        elif constant is None and field.kind.is_optional_entity and operator == "==":
            node = "integer", *place, 0, 0
        elif field.kind.limits is None:
            node = "float", *place, *_float_range(operator, _number(field, constant))
        else:
            passing = _integer_range(field.kind.limits, operator, _number(field, constant))
            node = "integer", *place, *passing
        written = field.name, operator, constant
        return Condition((*node, written), f"{field.label} {operator} {shown(constant)}")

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
    """The result of `col(T)`, which has a `Column` for each field as an attribute."""

    __slots__ = ("__layout",)

    def __init__(self, layout: Layout) -> None:
        self.__layout = layout

    def __getattr__(self, name: str) -> Column:
        if name.startswith(("__", "_Fields__")):
            raise AttributeError(name)
        layout = self.__layout
        return Column(layout, layout.vector(name) or layout.field(name))


def col(type: type, /) -> _Fields:
    """Name a component's field for a condition: `query.where(col(Health).current <= 0)`.

    Examples:
        >>> from ecsreact import Component, World, arrays, col
        >>> class Health(Component):
        ...     current: int = 100
        >>> world = World()
        >>> ids = world.spawn_batch(3, arrays(Health, current=[0, 40, 90]))
        >>> current = col(Health).current
        >>> len(world.query(Health).where((current > 0) & (current < 50)))
        1
    """
    return _Fields(component_schema(type, "col()").layout)


def _with_tests(node: tuple[Any, ...], convert: Callable[..., tuple[Any, ...]]) -> tuple[Any, ...]:
    """The same junctions, around what `convert` makes of the items of each test."""
    if node[0] == "not":
        return "not", _with_tests(node[1], convert)
    if node[0] in ("all", "any"):
        return node[0], tuple(_with_tests(part, convert) for part in node[1])
    return convert(*node[1:])


def _as_written(node: tuple[Any, ...]) -> tuple[Any, ...]:
    """A node that has names for fields and members, as their numbers may change in a new run."""

    def named(cls: type, *items: Any) -> tuple[Any, ...]:
        field, operator, constant = items[-1]
        if isinstance(constant, enum.Enum) and constant.name in type(constant).__members__:
            return "test", cls, field, operator, type(constant), constant.name
        return "test", cls, field, operator, constant, None

    return _with_tests(node, named)


def rebuilt_condition(written: tuple[Any, ...], text: str, depth: int, size: int) -> Condition:
    """`Query._rebuilt_condition`: the reverse of `Condition.__reduce__`."""

    def test(cls: type, field: str, operator: str, constant: Any, member: str | None) -> Any:
        layout = component_schema(cls, "col()").layout
        column = Column(layout, layout.field(field))
        return column._compare(operator, constant if member is None else constant[member])._node

    return Condition(_with_tests(written, test), text, depth, size)


def _number(field: FieldLayout, constant: Any) -> Any:
    if isinstance(constant, np.generic) and constant.dtype.kind in "biuf":
        return constant.item()
    if not isinstance(constant, numbers.Real):
        raise EcsTypeError(f"{field.label} is compared with a number, not {shown(constant)}")
    return constant


def _integer_range(limits: tuple[int, int], operator: str, constant: Any) -> tuple[int, int]:
    """The closed range of the integers within `limits` that pass, which may be empty."""
    if constant != constant:  # Nothing compares with NaN.
        return 1, 0
    outcomes = _OUTCOMES[operator]
    low, high = limits
    constant = min(max(constant, low - 1), high + 1)  # An infinity cannot be rounded.
    if _LESS not in outcomes:
        low = max(low, math.ceil(constant) if _EQUAL in outcomes else math.floor(constant) + 1)
    if _GREATER not in outcomes:
        high = min(high, math.floor(constant) if _EQUAL in outcomes else math.ceil(constant) - 1)
    return low, high


def _float_range(operator: str, constant: Any) -> tuple[float, float]:
    """The closed range of the floats that pass, which may be empty."""
    outcomes = _OUTCOMES[operator]
    try:
        nearest = float(constant)
    except OverflowError:
        nearest = math.inf if constant > 0 else -math.inf
    if math.isnan(nearest):
        return 1.0, 0.0
    # The constant may be no float, so the float nearest to it may lie on either side.
    outcome_of_nearest = (nearest > constant) - (nearest < constant)
    low = high = nearest
    if outcome_of_nearest not in outcomes:
        # All other floats lie on one side of an infinity.
        if math.isinf(nearest) and (_GREATER if nearest < 0 else _LESS) not in outcomes:
            return 1.0, 0.0
        low = math.nextafter(nearest, math.inf)
        high = math.nextafter(nearest, -math.inf)
    if _LESS in outcomes:
        low = -math.inf
    if _GREATER in outcomes:
        high = math.inf
    return low, high


def _comparable(field: FieldLayout, operator: str, constant: Any) -> Any:
    """Check that an object field can be compared with this constant, and return the constant."""
    cls = optional_part(field.annotation) or field.annotation
    if not isinstance(cls, type) or not issubclass(cls, str | enum.Enum):
        raise EcsTypeError(
            f"{field.label} holds objects, and a condition takes a native, enum or str field; "
            "test it in a loop instead"
        )
    is_text = issubclass(cls, str)
    if is_text and isinstance(constant, str):
        return constant
    if not (isinstance(constant, cls) or (constant is None and cls is not field.annotation)):
        raise EcsTypeError(
            f"{field.label} is compared with a {cls.__name__}, not {shown(constant)}"
        )
    if operator != "==":
        raise EcsTypeError(f"{shown(constant)} has no order; compare {field.label} with == or !=")
    return constant
