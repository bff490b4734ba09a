"""Turns the arrays and sequences that programs give into what the core copies."""

from collections.abc import Callable, Mapping, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import length
from .._core import Schema, can_hold
from .._errors import EcsMemoryError, EcsTypeError, EcsValueError, shown
from .._schema.layout import FieldLayout, component_schema, schema_of
from .._schema.mistakes import warn_of_skipped_post_init
from .._schema.vectors import VectorLayout
from .converting import as_given, convert
from .series import reader_of
from .vectors import convert_vectors

_Converter = Callable[[Schema, FieldLayout, Any, int], tuple[bool, Any]]


class Arrays:
    """The result of `arrays()`. Loading makes these too, and then no value is converted."""

    __slots__ = ("_cls", "_converter", "_given", "_schema")
    __ecs_not_a_component__ = "arrays() is for spawn_batch() and set_batch(); pass an instance here"

    def __init__(
        self, cls: type, given: Mapping[str, Any], converter: _Converter = as_given
    ) -> None:
        self._converter = converter
        self._cls = cls
        self._schema = schema_of(cls)
        if self._schema.layout.role != "relation" or not self._schema.layout.fields:
            self._schema = component_schema(cls, "arrays()")
        layout = self._schema.layout
        self._given: list[tuple[FieldLayout | VectorLayout, Any]] = []
        for name, value in given.items():
            field = layout.vector(name) or layout.field(name)
            if isinstance(field, FieldLayout) and field.vector and field.vector.name in given:
                raise EcsValueError(
                    f"{field.label} was given twice, as part of {field.vector.name} too; "
                    "give the vector or its axes"
                )
            self._given.append((field, value))

    def _convert(self, count: int) -> list[tuple[int, bool, Any]]:
        """For the core: each field's index, whether it has a value for each row, and the values."""
        converted = []
        for field, value in self._given:
            if isinstance(field, VectorLayout):
                converted += convert_vectors(self._schema, field, value, count)
            else:
                converted.append((field.index, *self._converter(self._schema, field, value, count)))
        return converted

    def __repr__(self) -> str:
        given = "".join(f", {field.name}={shown(value)}" for field, value in self._given)
        return f"arrays({self._cls.__name__}{given})"


def arrays(type: type, /, **fields: Any) -> Arrays:
    """Give each entity of a batch its own values: an array, series or list for each field named.

    A scalar goes to every row. A vector field takes a row of numbers for each entity, or one flat
    sequence for all. Fields not named keep their values, or take their defaults where the
    component is new. The arrays of a relation are for `relate_batch`, a value for each edge.

    Examples:
        >>> from ecsreact import Component, World, arrays
        >>> class Position(Component):
        ...     x: float = 0.0
        ...     y: float = 0.0
        >>> world = World()
        >>> ids = world.spawn_batch(3, arrays(Position, x=[1.0, 2.0, 3.0], y=5.0))
        >>> world.get(ids[1], Position)
        Position(x=2.0, y=5.0)
    """
    given = Arrays(type, fields, convert)
    warn_of_skipped_post_init(given._schema.layout, fields)
    return given


def id_sequence(ids: Any) -> Any:
    """Ids as a contiguous `int64` array, or as a list of which the core checks each."""
    if hasattr(ids, "__array__"):
        ids = _id_array(ids)
    elif not isinstance(ids, Sized) or isinstance(ids, str | bytes | bytearray):
        raise EcsTypeError(f"ids are an integer array or a sequence of ints, not {shown(ids)}")
    is_native = isinstance(ids, np.ndarray) and ids.dtype != object
    bytes_per_id = 16 if is_native else 48
    if not can_hold(min(length(ids) * bytes_per_id, 2**62)):
        raise EcsMemoryError(
            f"{length(ids)} ids need more memory than is free; pass fewer at a time"
        )
    return np.ascontiguousarray(ids, np.int64) if is_native else list(ids)


def _id_array(given: Any) -> NDArray[Any]:
    read = None if type(given) is np.ndarray else reader_of(given)
    if read is None or getattr(given, "ndim", 1) != 1:
        ids = np.asarray(given)
    else:
        series = read(given)
        if (gap := series.first_gap()) is not None:
            raise _missing_id(gap)
        ids = series.values if series.codes is None else series.values[series.codes]
    if ids.ndim != 1:
        error = EcsValueError if ids.ndim else EcsTypeError
        raise error(f"ids have shape {ids.shape}; give them in one dimension")
    if not len(ids):
        return np.empty(0, np.int64)
    kind = ids.dtype.kind
    if kind in "iuO":
        return ids
    if kind == "f" and np.isnan(ids).any():
        raise _missing_id(int(np.isnan(ids).argmax()))
    remedy = "to apply a mask, use ids[mask]" if kind == "b" else "keep them in an integer column"
    raise EcsTypeError(f"ids are integers, not an array of {ids.dtype}; {remedy}")


def _missing_id(row: int) -> EcsTypeError:
    return EcsTypeError(f"the ids have no value in row {row}; drop the rows that have no id")
