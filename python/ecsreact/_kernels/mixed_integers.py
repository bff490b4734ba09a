"""Teaches Numba an integer that can hold any `u64` and any `int`, for arithmetic that mixes them.

Numba would make such a result signed, or a float. This one is exact while its magnitude is below
2**64, and beyond that it wraps to unsigned 64 bits. It is held in 128 bits.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, lower_cast, models, overload, register_model

_WIDE = llvm.IntType(128)
_WORD = llvm.IntType(64)
_DOUBLE = llvm.DoubleType()

COMPARISONS = {
    operator.eq: "==",
    operator.ne: "!=",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
}
SHIFTS = (operator.lshift, operator.rshift, operator.ilshift, operator.irshift)


class MixedType(types.Type):  # type: ignore[misc]
    """Numba's type for the result of mixing a `u64` with a signed integer."""

    def unify(self, context: Any, other: Any) -> Any:
        if isinstance(other, types.Float):
            return types.float64
        return self if is_integer(other) and not isinstance(other, types.Optional) else None


MIXED = MixedType("u64 or int")


@register_model(MixedType)
class _MixedModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: MixedType) -> None:
        super().__init__(manager, numba_type, _WIDE)


def plain_type(numba_type: Any) -> Any:
    """The type without its `Optional` or `Literal` wrapper."""
    return types.unliteral(
        numba_type.type if isinstance(numba_type, types.Optional) else numba_type
    )


def is_integer(numba_type: Any) -> bool:
    return isinstance(
        plain_type(numba_type), types.Integer | types.Boolean | types.IntEnumMember | MixedType
    )


@lower_cast(types.Integer, MixedType)  # type: ignore[untyped-decorator]
@lower_cast(types.Boolean, MixedType)  # type: ignore[untyped-decorator]
@lower_cast(types.IntEnumMember, MixedType)  # type: ignore[untyped-decorator]
def _from_integer(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    if isinstance(given, types.Literal):
        return _WIDE(int(given.literal_value))
    is_signed = getattr(getattr(given, "dtype", given), "signed", False)
    return builder.sext(value, _WIDE) if is_signed else builder.zext(value, _WIDE)


@lower_cast(MixedType, types.Integer)  # type: ignore[untyped-decorator]
def _to_integer(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    return builder.trunc(value, llvm.IntType(wanted.bitwidth))


@lower_cast(MixedType, types.Float)  # type: ignore[untyped-decorator]
def _to_float(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    size = builder.uitofp(_magnitude(builder, value), context.get_value_type(wanted))
    return builder.select(_is_negative(builder, value), builder.fneg(size), size)


@lower_builtin(bool, MixedType)  # type: ignore[untyped-decorator]
def _is_true(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return cgutils.is_not_null(builder, values[0])


def _is_negative(builder: Any, value: Any) -> Any:
    return builder.icmp_signed("<", value, _WIDE(0))


def _magnitude(builder: Any, value: Any) -> Any:
    word = builder.trunc(value, _WORD)
    return builder.select(_is_negative(builder, value), builder.neg(word), word)


def _with_sign(builder: Any, is_negative: Any, magnitude: Any) -> Any:
    wide = builder.zext(magnitude, _WIDE)
    return builder.select(is_negative, builder.neg(wide), wide)


def _wrapped(builder: Any, exact: Any) -> Any:
    """Keep a negative result above -2**64, and wrap any other to unsigned 64 bits."""
    is_small_negative = builder.icmp_unsigned(">", exact, _WIDE(-(2**64)))
    return builder.select(
        is_small_negative, exact, builder.zext(builder.trunc(exact, _WORD), _WIDE)
    )


def _refuse_if(context: Any, builder: Any, condition: Any, error: type, message: str) -> None:
    with cgutils.if_unlikely(builder, condition):
        context.call_conv.return_user_exc(builder, error, (message,))


def _divide(context: Any, builder: Any, left: Any, right: Any) -> tuple[Any, Any]:
    """Python's `divmod`. It divides the magnitudes, as 128-bit division needs a library."""
    is_zero = cgutils.is_null(builder, right)
    _refuse_if(context, builder, is_zero, ZeroDivisionError, "integer division or modulo by zero")
    dividend = _magnitude(builder, left)
    divisor = _magnitude(builder, right)
    signs_differ = _is_negative(builder, builder.xor(left, right))
    quotient = _with_sign(builder, signs_differ, builder.udiv(dividend, divisor))
    remainder = _with_sign(builder, _is_negative(builder, left), builder.urem(dividend, divisor))
    rounds_down = builder.and_(signs_differ, cgutils.is_not_null(builder, remainder))
    return (
        builder.sub(quotient, builder.zext(rounds_down, _WIDE)),
        builder.select(rounds_down, builder.add(remainder, right), remainder),
    )


def _shift_count(context: Any, builder: Any, count: Any) -> Any:
    """Refuse a negative count, and cap it at 64, past which the result is the same."""
    _refuse_if(context, builder, _is_negative(builder, count), ValueError, "negative shift count")
    return builder.select(builder.icmp_signed(">", count, _WIDE(64)), _WIDE(64), count)


def _compute(name: str, context: Any, builder: Any, left: Any, right: Any) -> Any:
    match name:
        case "floordiv":
            return _divide(context, builder, left, right)[0]
        case "mod":
            return _divide(context, builder, left, right)[1]
        case "lshift":
            return builder.shl(left, _shift_count(context, builder, right))
        case "rshift":
            return builder.ashr(left, _shift_count(context, builder, right))
        case _:
            return getattr(builder, name)(left, right)


def _are_mixed(*numba_types: Any) -> bool:
    """Whether all are integers, and at least one is mixed."""
    return MIXED in numba_types and all(map(is_integer, numba_types))


def _define_arithmetic(name: str) -> None:
    """Define `operator.<name>`, and its in-place form, for mixed integers."""

    @intrinsic  # type: ignore[untyped-decorator]
    def compute(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result = _wrapped(builder, _compute(name, context, builder, *values))
            return context.cast(builder, result, MIXED, signature.return_type)

        # Only the count was widened, so that shifting one `u64` by another gives a `u64`.
        is_unsigned = name.endswith("shift") and left == types.uint64
        return (types.uint64 if is_unsigned else MIXED)(MIXED, MIXED), generate

    for function in (getattr(operator, name), getattr(operator, f"i{name.rstrip('_')}")):

        @overload(function, strict=False)  # type: ignore[untyped-decorator]
        def choose(left: Any, right: Any) -> Any:
            return (lambda left, right: compute(left, right)) if _are_mixed(left, right) else None


def _whole_part(builder: Any, number: Any) -> Any:
    """A float from -2**64 to 2**64, as an integer."""
    is_negative = builder.fcmp_ordered("<", number, _DOUBLE(0))
    size = builder.select(is_negative, builder.fneg(number), number)
    is_limit = builder.fcmp_ordered("==", size, _DOUBLE(2.0**64))
    whole = builder.select(is_limit, _WIDE(2**64), builder.zext(builder.fptoui(size, _WORD), _WIDE))
    return builder.select(is_negative, builder.neg(whole), whole)


def _define_comparison(function: Callable[..., Any], symbol: str) -> None:
    """Define an exact comparison of a mixed integer with an integer or a float."""

    @intrinsic  # type: ignore[untyped-decorator]
    def compare(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            if types.float64 not in signature.args:
                return builder.icmp_signed(symbol, *values)
            # Where the integer rounds to the float, the float is whole, and they compare as such.
            sides = list(zip(values, signature.args, strict=True))
            rounded = [context.cast(builder, *side, types.float64) for side in sides]
            exact = [
                side if numba_type == MIXED else _whole_part(builder, side)
                for side, numba_type in sides
            ]
            roughly = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
            return builder.select(
                builder.fcmp_ordered("==", *rounded),
                builder.icmp_signed(symbol, *exact),
                roughly(symbol, *rounded),
            )

        numba_types = (
            MIXED if is_integer(numba_type) else types.float64 for numba_type in (left, right)
        )
        return types.boolean(*numba_types), generate

    @overload(function, strict=False)  # type: ignore[untyped-decorator]
    def choose(left: Any, right: Any) -> Any:
        others = [
            numba_type
            for numba_type in (left, right)
            if not isinstance(plain_type(numba_type), types.Float)
        ]
        return (lambda left, right: compare(left, right)) if _are_mixed(*others) else None


@intrinsic  # type: ignore[untyped-decorator]
def _as_mixed(typing_context: Any, value: Any) -> Any:
    return MIXED(MIXED), lambda context, builder, signature, values: values[0]


@intrinsic  # type: ignore[untyped-decorator]
def _as_float(typing_context: Any, value: Any) -> Any:
    return types.float64(types.float64), lambda context, builder, signature, values: values[0]


@intrinsic  # type: ignore[untyped-decorator]
def _each_as_mixed(typing_context: Any, items: Any) -> Any:
    numba_type = types.UniTuple(MIXED, len(items))
    return numba_type(numba_type), lambda context, builder, signature, values: values[0]


def _power(base: Any, exponent: Any) -> Any:
    factor = _as_mixed(base)
    remaining = _as_mixed(exponent)
    result = _as_mixed(1)
    if remaining < 0:
        raise ValueError("a u64 cannot be raised to a negative power; convert it with float()")
    while remaining != 0:
        if remaining & 1 != 0:
            result = result * factor
        factor = factor * factor
        remaining = remaining >> 1
    return result


def _least(*values: Any) -> Any:
    least = _as_mixed(values[0])
    for value in _each_as_mixed(values):
        if value < least:
            least = value
    return least


def _greatest(*values: Any) -> Any:
    greatest = _as_mixed(values[0])
    for value in _each_as_mixed(values):
        if value > greatest:
            greatest = value
    return greatest


def _is_in_array(items: Any, item: Any) -> Any:
    for candidate in items.flat:  # noqa: SIM110 (Numba cannot compile a generator here)
        if candidate == item:
            return True
    return False


def _is_in_tuple(items: Any, item: Any) -> Any:
    for candidate in _each_as_mixed(items):  # noqa: SIM110
        if candidate == item:
            return True
    return False


def can_search(items: Any) -> bool:
    """Whether `in` can look for a mixed integer among these."""
    if isinstance(items, types.BaseTuple):
        return len(items) > 0 and all(map(is_integer, items))
    return isinstance(items, types.Array) and is_integer(items.dtype)


@overload(operator.contains, strict=False)  # type: ignore[untyped-decorator]
def _choose_search(items: Any, item: Any) -> Any:
    if item == MIXED and can_search(items):
        return _is_in_array if isinstance(items, types.Array) else _is_in_tuple
    return None


def _define(functions: tuple[Any, ...], implementation: Any) -> None:
    """Give functions an implementation for integers, of which one or more are mixed."""
    code = implementation.__code__

    def choose(*numba_types: Any) -> Any:
        has_right_count = (
            len(numba_types) == code.co_argcount if code.co_argcount else len(numba_types) > 1
        )
        return implementation if has_right_count and _are_mixed(*numba_types) else None

    choose.__wrapped__ = implementation  # type: ignore[attr-defined]  # Numba binds arguments by it.
    for function in functions:
        overload(function)(choose)


UNCHANGING = (int, round, math.ceil, math.floor, math.trunc, operator.pos)
"""The functions that give back the integer that they are given."""

for _name in ("add", "sub", "mul", "floordiv", "mod", "lshift", "rshift", "and_", "or_", "xor"):
    _define_arithmetic(_name)
for _function, _symbol in COMPARISONS.items():
    _define_comparison(_function, _symbol)
_define((operator.truediv, operator.itruediv), lambda a, b: _as_float(a) / _as_float(b))
_define((operator.pow, operator.ipow, pow), _power)
_define((divmod,), lambda a, b: (a // b, a % b))
_define((min,), _least)
_define((max,), _greatest)
_define((abs,), lambda a: 0 - a if a < 0 else a)
_define((operator.neg,), lambda a: 0 - a)
_define((operator.invert,), lambda a: -1 - a)
_define((operator.not_,), lambda a: a == 0)
_define((operator.truth,), lambda a: a != 0)
_define(UNCHANGING, lambda a: a)
