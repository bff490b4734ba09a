"""Numbers in emitted code, with Python's operators, so that a formula can be written as one."""

import operator
from dataclasses import dataclass
from typing import Any

from numba.core import cgutils, types

from .._errors import EcsOverflowError
from .methods import emit_call
from .mixed_integers import MIXED, is_integer, plain_type


def is_number(numba_type: Any) -> bool:
    return is_integer(numba_type) or is_float(numba_type)


def is_float(numba_type: Any) -> bool:
    return isinstance(plain_type(numba_type), types.Float)


@dataclass(frozen=True)
class Scalar:
    """An integer or a float of any width. Arithmetic on it has 64 bits."""

    context: Any
    builder: Any
    value: Any
    type: Any

    @classmethod
    def of(cls, context: Any, builder: Any, value: Any, given: Any) -> "Scalar":
        """From a value of a type for which `is_number` holds. One that is `None` raises."""
        plain = plain_type(given)
        value = context.cast(builder, value, given, plain)
        return cls(context, builder, value, getattr(plain, "dtype", plain))

    def like(self, value: Any, numba_type: Any = types.float64) -> "Scalar":
        """Another number in the same code."""
        return Scalar(self.context, self.builder, value, numba_type)

    def as_float(self) -> Any:
        return self.context.cast(self.builder, self.value, self.type, types.float64)

    def as_int(self) -> Any:
        """An integer as 64 signed bits. A `u64` that is too large for them raises."""
        context, builder = self.context, self.builder
        signed = context.cast(builder, self.value, self.type, types.int64)
        if self.type in (types.uint64, MIXED):
            exact = context.cast(builder, self.value, self.type, MIXED)
            is_cut = builder.icmp_signed("!=", builder.sext(signed, exact.type), exact)
            with cgutils.if_unlikely(builder, is_cut):
                message = "a u64 is too large for a signed integer; convert it with float()"
                context.call_conv.return_user_exc(builder, EcsOverflowError, (message,))
        return signed

    def to_float(self) -> "Scalar":
        return self.like(self.as_float())

    def apply(self, operation: Any, other: "Scalar") -> "Scalar":
        """A binary operator, which gives a float where Python's does."""
        if operation is operator.truediv or is_float(self.type) or is_float(other.type):
            kind, left, right = types.float64, self.as_float(), other.as_float()
        else:
            kind, left, right = types.int64, self.as_int(), other.as_int()
        if operation is operator.mod:
            return self.like(self._remainder(kind, left, right), kind)
        result = emit_call(self.context, self.builder, operation, (left, kind), (right, kind))
        return self.like(result, kind)

    def _remainder(self, kind: Any, left: Any, right: Any) -> Any:
        """Division is slow, and a position that is wrapped is nearly always in range already."""
        builder = self.builder
        compare = builder.fcmp_ordered if kind == types.float64 else builder.icmp_signed
        is_in_range = builder.and_(compare(">", left, left.type(0)), compare("<", left, right))
        result = cgutils.alloca_once_value(builder, left)
        with builder.if_then(builder.not_(is_in_range)):
            remainder = emit_call(self.context, builder, operator.mod, (left, kind), (right, kind))
            builder.store(remainder, result)
        return builder.load(result)

    def __add__(self, other: "Scalar") -> "Scalar":
        return self.apply(operator.add, other)

    def __sub__(self, other: "Scalar") -> "Scalar":
        return self.apply(operator.sub, other)

    def __mul__(self, other: "Scalar") -> "Scalar":
        return self.apply(operator.mul, other)

    def __neg__(self) -> "Scalar":
        if is_float(self.type):
            return self.like(self.builder.fneg(self.as_float()))
        return self.like(self.builder.neg(self.as_int()), types.int64)

    def call(self, function: Any, *others: "Scalar") -> "Scalar":
        """A function of floats, such as `math.sqrt`, of this number and any others."""
        arguments = [(number.as_float(), types.float64) for number in (self, *others)]
        return self.like(emit_call(self.context, self.builder, function, *arguments))
