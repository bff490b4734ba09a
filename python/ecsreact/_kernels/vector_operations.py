"""The vectors' constructors, operators and methods in compiled code.

Each formula is that of `src/bindings/vector/`, step for step, so that both give the same bits.
"""

import functools
import math
import operator
import sys
from typing import Any

import numpy as np
from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, ir, types
from numba.core.imputils import impl_ret_borrowed
from numba.core.rewrites import Rewrite, register_rewrite
from numba.extending import lower_builtin, overload

from .methods import ABSENT, Resolved, function, method
from .mixed_integers import plain_type
from .refusals import Refusal
from .scalars import Scalar, is_float, is_number
from .vectors import VECTOR_TYPES, VectorType, axes, has_floats, is_point, pack, vector_type

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod")
_ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)


def _formula(result: Any, count: int, given: tuple[Any, ...], compute: Any) -> Resolved:
    """Resolve a call to `compute`, which gets a list for each point and a `Scalar` for a number."""

    def generate(context: Any, builder: Any, *values: Any) -> Any:
        def read(value: Any, numba_type: Any) -> Any:
            if is_point(numba_type, count):
                return axes(context, builder, value, numba_type, count)
            return None if numba_type == ABSENT else Scalar.of(context, builder, value, numba_type)

        outcome = compute(*map(read, values, given))
        return pack(result, outcome) if isinstance(result, VectorType) else outcome.value

    return result, generate


def _vector_among(*numba_types: Any) -> VectorType | None:
    found = [each for each in map(plain_type, numba_types) if isinstance(each, VectorType)]
    return found[0] if found else None


def _check_point(vector: VectorType, other: Any) -> None:
    if not is_point(other, vector.count):
        raise Refusal(f"{vector} needs a sequence of {vector.count} numbers, not a {other}")


def _check_axes(vector: VectorType, given: Any) -> None:
    for axis, number in zip(vector.fields, given, strict=False):
        if number != ABSENT and not is_number(number):
            raise Refusal(f"{vector} takes a real number for {axis}, not a {number}")
        if is_float(number) and not has_floats(vector):
            raise Refusal(
                f"{vector} takes an int for {axis}, not a float; "
                f"convert it with round() or int(), or use {vector_type(vector.count, True)}"
            )


def _define_constructor(cls: type, vector: VectorType) -> None:
    count = vector.count

    @function(cls)
    def construct(x: Any = ..., y: Any = ..., z: Any = ...) -> Resolved:
        given = (x, y, z)
        if given == (ABSENT,) * 3:
            return vector, lambda context, *_: context.get_constant_null(vector)
        if (y, z) == (ABSENT, ABSENT) and is_point(x, count):
            _check_axes(vector, [types.float64] if has_floats(x) else [])
            return _formula(vector, count, given, lambda point, *_: point)
        if ABSENT in given[:count] or given[count:] not in ((), (ABSENT,)):
            raise Refusal(
                f"{vector} takes one number for each axis, as in "
                f"{vector}({', '.join(vector.fields)}), or one sequence of {count} numbers"
            )
        _check_axes(vector, given)
        return _formula(vector, count, given, lambda *numbers: numbers[:count])


def _define_arithmetic(operation: Any, in_place: Any) -> None:
    @function(operation, in_place)
    def combine(left: Any, right: Any) -> Resolved | None:
        vector = _vector_among(left, right)
        if vector is None or any(isinstance(side, types.Array) for side in (left, right)):
            return None
        count = vector.count
        for side in (left, right):
            if not is_number(side):
                _check_point(vector, side)

        def compute(*sides: Any) -> list[Scalar]:
            lefts, rights = (side if isinstance(side, list) else [side] * count for side in sides)
            return [a.apply(operation, b) for a, b in zip(lefts, rights, strict=True)]

        result = vector_type(count, operation is operator.truediv or has_floats(left, right))
        return _formula(result, count, (left, right), compute)


def _define_with_array(form: Any, operation: Any) -> None:
    """A vector and an array give an array. `form` is the operation or its in-place form."""

    @overload(form, strict=False)  # type: ignore[untyped-decorator]
    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, VectorType) and isinstance(right, types.Array):
            return lambda left, right: operation(np.array(left), right)
        if isinstance(left, types.Array) and isinstance(right, VectorType):
            return lambda left, right: form(left, np.array(right))
        return None


for _cls, _vector in VECTOR_TYPES.items():
    _define_constructor(_cls, _vector)
for _name in _ARITHMETIC:
    _operation, _in_place = getattr(operator, _name), getattr(operator, f"i{_name}")
    _define_arithmetic(_operation, _in_place)
    _define_with_array(_operation, _operation)
    _define_with_array(_in_place, _operation)


@function(operator.neg)
def _negate(vector: Any) -> Resolved | None:
    if not isinstance(vector, VectorType):
        return None
    return _formula(vector, vector.count, (vector,), lambda numbers: [-item for item in numbers])


def as_tuple(items: Any) -> tuple[Any, ...]:
    """Stands for `tuple`, of which Numba's would leave a vector a vector."""
    return tuple(items)


@function(as_tuple)
def _resolve_as_tuple(items: Any) -> Resolved:
    if not isinstance(items, types.BaseTuple):
        raise Refusal(f"in a kernel, tuple() takes only a vector or a tuple, not a {items}")
    result = types.UniTuple(items.dtype, items.count) if isinstance(items, VectorType) else items
    return result, lambda context, builder, value: impl_ret_borrowed(
        context, builder, result, value
    )


def _is_nonzero(builder: Any, vector: Any) -> Any:
    items = cgutils.unpack_tuple(builder, vector)
    is_real = isinstance(items[0].type, llvm.DoubleType)
    compare = builder.fcmp_unordered if is_real else builder.icmp_signed
    return functools.reduce(builder.or_, [compare("!=", item, item.type(0)) for item in items])


@lower_builtin(bool, VectorType)  # type: ignore[untyped-decorator]
@lower_builtin(operator.truth, VectorType)  # type: ignore[untyped-decorator]
def _is_true(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _is_nonzero(builder, values[0])


@function(operator.not_)
def _is_false(vector: Any) -> Resolved | None:
    if not isinstance(vector, VectorType):
        return None
    return types.boolean, lambda context, builder, value: builder.not_(_is_nonzero(builder, value))


def _dot(lefts: list[Scalar], rights: list[Scalar]) -> Scalar:
    products: list[Scalar] = list(map(operator.mul, lefts, rights))
    return sum(products[1:], products[0])


def _length(numbers: list[Scalar]) -> Scalar:
    floats = [number.to_float() for number in numbers]
    return _dot(floats, floats).call(math.sqrt)


@method(VectorType, "length")
def _resolve_length(vector: VectorType) -> Resolved:
    return _formula(types.float64, vector.count, (vector,), _length)


@method(VectorType, "length_squared")
def _resolve_length_squared(vector: VectorType) -> Resolved:
    return _formula(vector.dtype, vector.count, (vector,), lambda numbers: _dot(numbers, numbers))


@method(VectorType, "distance_to")
def _resolve_distance_to(vector: VectorType, other: Any, /) -> Resolved:
    def compute(start: list[Scalar], end: list[Scalar]) -> Scalar:
        return _length(list(map(operator.sub, start, end)))

    _check_point(vector, other)
    return _formula(types.float64, vector.count, (vector, other), compute)


@method(VectorType, "dot")
def _resolve_dot(vector: VectorType, other: Any, /) -> Resolved:
    _check_point(vector, other)
    result = types.float64 if has_floats(vector, other) else types.int64
    return _formula(result, vector.count, (vector, other), _dot)


def _normalized(numbers: list[Scalar]) -> list[Scalar]:
    floats = [number.to_float() for number in numbers]
    first, builder = floats[0], floats[0].builder
    double = first.value.type

    def divided(items: list[Scalar], divisor: Any) -> list[Scalar]:
        return [first.like(builder.fdiv(item.value, divisor)) for item in items]

    def store_unit(items: list[Scalar]) -> None:
        builder.store(pack(vector, divided(items, _length(items).value)), result)

    vector = vector_type(len(floats), True)
    result = cgutils.alloca_once_value(builder, pack(vector, floats))
    squares = _dot(floats, floats).value
    is_in_range = builder.and_(
        builder.fcmp_ordered(">=", squares, double(sys.float_info.min)),
        builder.fcmp_ordered("<=", squares, double(sys.float_info.max)),
    )
    with builder.if_else(is_in_range, likely=True) as (usual, extreme):
        with usual:
            store_unit(floats)
        # A very short or very long vector has a direction, although its squares are out of range.
        with extreme, builder.if_then(_is_nonzero(builder, builder.load(result))):
            largest = double(0)
            for item in floats:
                size = item.call(math.fabs).value
                largest = builder.select(builder.fcmp_ordered(">", size, largest), size, largest)
            store_unit(divided(floats, largest))
    return [first.like(item) for item in cgutils.unpack_tuple(builder, builder.load(result))]


@method(VectorType, "normalized")
def _resolve_normalized(vector: VectorType) -> Resolved:
    return _formula(vector_type(vector.count, True), vector.count, (vector,), _normalized)


@method(VectorType, "replace")
def _resolve_replace(vector: VectorType, *, x: Any = ..., y: Any = ..., z: Any = ...) -> Resolved:
    def compute(numbers: list[Scalar], *new: Scalar | None) -> list[Scalar]:
        return [given or old for old, given in zip(numbers, new, strict=False)]

    if vector.count == 2 and z != ABSENT:
        raise Refusal(f"{vector} has no axis 'z'; its axes are x, y")
    _check_axes(vector, (x, y, z))
    return _formula(vector, vector.count, (vector, x, y, z), compute)


def _check_count(vector: VectorType, name: str, count: int) -> None:
    if vector.count != count:
        raise Refusal(f"{vector} has no {name}(), which is for vectors of {count} axes")


@method(VectorType, "angle")
def _resolve_angle(vector: VectorType) -> Resolved:
    _check_count(vector, "angle", 2)
    return _formula(types.float64, 2, (vector,), lambda xy: xy[1].call(math.atan2, xy[0]))


@method(VectorType, "rotated")
def _resolve_rotated(vector: VectorType, radians: Any) -> Resolved:
    def compute(numbers: list[Scalar], angle: Scalar) -> list[Scalar]:
        (x, y), sin, cos = numbers, angle.call(math.sin), angle.call(math.cos)
        return [x * cos - y * sin, x * sin + y * cos]

    _check_count(vector, "rotated", 2)
    if not is_number(radians):
        raise Refusal(f"an angle is a number of radians, not a {radians}")
    return _formula(vector_type(2, True), 2, (vector, radians), compute)


@method(VectorType, "cross")
def _resolve_cross(vector: VectorType, other: Any, /) -> Resolved:
    def compute(left: list[Scalar], right: list[Scalar]) -> list[Scalar]:
        return [left[a] * right[b] - left[b] * right[a] for a, b in ((1, 2), (2, 0), (0, 1))]

    _check_count(vector, "cross", 3)
    _check_point(vector, other)
    return _formula(vector_type(3, has_floats(vector, other)), 3, (vector, other), compute)


def _immutable(vector: VectorType, axis: str, loc: Any = None) -> Refusal:
    example = f"body.pos = body.pos.replace({axis}=1)"
    return Refusal(f"{vector} is immutable; assign a new vector, as in {example}", loc)


def _unordered(vector: VectorType, loc: Any = None) -> Refusal:
    return Refusal(
        f"{vector} has no order; compare v.length(), one axis such as v.x, or tuple(v)", loc
    )


@function(operator.setitem)
def _refuse_item(vector: Any, index: Any, value: Any) -> None:
    if isinstance(vector, VectorType):
        raise _immutable(vector, "x")


@function(*_ORDERINGS)
def _refuse_order(left: Any, right: Any) -> None:
    if vector := _vector_among(left, right):
        raise _unordered(vector)


@register_rewrite("after-inference")
class _RefuseAsTuple(Rewrite):  # type: ignore[misc]
    """Refuses what Numba's typing lets through, as it takes a vector for a tuple."""

    def match(self, function: Any, block: Any, typemap: Any, calltypes: Any) -> bool:
        for assignment in block.find_insts(ir.SetAttr):
            if vector := _vector_among(typemap[assignment.target.name]):
                raise _immutable(vector, assignment.attr, assignment.loc)
        for expression in block.find_exprs("binop"):
            if expression.fn in _ORDERINGS and (
                vector := _vector_among(typemap[expression.lhs.name], typemap[expression.rhs.name])
            ):
                raise _unordered(vector, expression.loc)
        return False
