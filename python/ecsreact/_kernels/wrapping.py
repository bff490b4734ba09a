"""Emits the offset between two points of a space that wraps, for all axes side by side.

It takes the steps of `Metric::offset` in `src/views/space/metric.rs`, so it rounds in the same way.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils

_INDEX = llvm.IntType(32)
_Finder = Callable[[], list[Any]]
"""Emits the finding of a point, and gives its coordinates."""


def offset_around(
    builder: Any, sizes: list[Any], find_start: _Finder, find_end: _Finder
) -> list[Any]:
    """Emit the shortest step along each axis. All the numbers are floats.

    The start is reduced before the end is looked for, so that a loop over ends does that only once.
    """
    size = _side_by_side(builder, sizes)
    start = _reduced(builder, _side_by_side(builder, find_start()), size)
    end = _reduced(builder, _side_by_side(builder, find_end()), size)
    direct = builder.fsub(end, start)
    length = _call(builder, "fabs", direct)
    goes_around = builder.fcmp_ordered("<", builder.fsub(size, length), length)
    turn = builder.select(goes_around, _call(builder, "copysign", size, direct), size.type(None))
    steps = builder.fsub(direct, turn)
    return [builder.extract_element(steps, _INDEX(axis)) for axis in range(len(sizes))]


def _side_by_side(builder: Any, numbers: list[Any]) -> Any:
    vector = llvm.VectorType(numbers[0].type, len(numbers))(None)
    for axis, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, _INDEX(axis))
    return vector


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    """Emit a call of one of LLVM's functions of floats."""
    kind = vectors[0].type
    function = cgutils.get_or_insert_function(
        builder.module,
        llvm.FunctionType(kind, [kind] * len(vectors)),
        f"llvm.{name}.v{kind.count}f64",
    )
    return builder.call(function, vectors)


def _is_inside(builder: Any, point: Any, size: Any) -> Any:
    """Emit the test of whether every coordinate is from zero up to its size."""
    is_above = builder.fcmp_ordered(">=", point, point.type(None))
    each = builder.and_(is_above, builder.fcmp_ordered("<", point, size))
    mask = builder.bitcast(each, llvm.IntType(point.type.count))
    return builder.icmp_signed("==", mask, mask.type(-1))


def _reduced(builder: Any, point: Any, size: Any) -> Any:
    zero, result = point.type(None), cgutils.alloca_once_value(builder, point)
    with cgutils.if_unlikely(builder, builder.not_(_is_inside(builder, point, size))):
        signed = builder.frem(point, size)
        is_negative = builder.fcmp_ordered("<", signed, zero)
        remainder = builder.select(is_negative, builder.fadd(signed, size), signed)
        # The remainder of a tiny negative number rounds to the size itself.
        is_whole_turn = builder.fcmp_ordered("==", remainder, size)
        builder.store(builder.select(is_whole_turn, zero, remainder), result)
    return builder.load(result)
