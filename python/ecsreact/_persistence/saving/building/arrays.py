"""Builds a NumPy array from nested lists."""

import typing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._errors import shown
from .leaves import item_for
from .misfits import Misfit, WrongSort

_FOR_ABSTRACT: dict[Any, type] = {
    np.floating: np.float64,
    np.complexfloating: np.complex128,
    np.integer: np.int64,
    np.signedinteger: np.int64,
    np.unsignedinteger: np.uint64,
}


def build_array(annotation: Any, value: Any, path: str) -> NDArray[Any]:
    """Its type is the one that the annotation names, or else that of its items."""
    if not isinstance(value, list):
        raise WrongSort(path, "a list", value)
    shape_annotation, dtype_annotation = typing.get_args(annotation) or (Any, Any)
    shape = _shape_of(value)
    axes = typing.get_args(shape_annotation)
    if axes and ... not in axes and len(axes) != len(shape):
        raise Misfit(path, f"expected an array of {len(axes)} dimensions, not of {len(shape)}")
    items = _flattened(value, shape, path)
    dtype = _named_dtype(dtype_annotation) or _inferred_dtype([item for item, _ in items])
    build_item = item_for(np.dtype(dtype))
    if build_item is None:
        raise Misfit(path, f"no plain data makes an array of {dtype.__name__}; use decode=")
    return np.array([build_item(*item) for item in items], dtype).reshape(shape)


def _shape_of(value: Any) -> list[int]:
    """The shape that the array has if every list is like the first at its level."""
    shape = []
    while isinstance(value, list):
        shape.append(len(value))
        value = value[0] if value else None
    return shape


def _flattened(value: Any, shape: list[int], path: str) -> list[tuple[Any, str]]:
    """Each item with its path."""
    items = [(value, path)]
    for length in shape:
        for row, row_path in items:
            if not isinstance(row, list) or len(row) != length:
                raise Misfit(
                    row_path, f"expected a list of {length}, like the first row, not {shown(row)}"
                )
        items = [(item, f"{at}[{index}]") for row, at in items for index, item in enumerate(row)]
    return items


def _named_dtype(annotation: Any) -> type | None:
    (scalar,) = typing.get_args(annotation) or (Any,)
    scalar = typing.get_origin(scalar) or scalar
    return scalar if scalar in np.sctypeDict.values() else _FOR_ABSTRACT.get(scalar)


def _inferred_dtype(items: list[Any]) -> type:
    """NumPy's choice, but it never makes text of a number, or a number of a bool."""
    if items and type(items[0]) in (bool, str):
        return type(items[0])
    has_only_integers = bool(items) and all(type(item) in (int, bool) for item in items)
    return np.int64 if has_only_integers else np.float64
