"""A NumPy `Generator` in compiled code, with NumPy's own draws and errors.

It is Numba's generator, so all of Numba's distributions work. But it is far cheaper to pass, its
`integers` takes one bound and allocates nothing, it has `choice`, and it checks its arguments.
"""

import math
from typing import Any, Final

import numba
import numpy as np
from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, types
from numba.core.typeconv import Conversion
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_cast,
    overload_method,
    register_model,
    unbox,
)
from numba.np.numpy_support import is_nonelike
from numba.np.random.generator_core import NumPyRandomGeneratorTypeModel

from .._errors import EcsOverflowError, EcsValueError
from .found import FOUND
from .mixed_integers import is_integer
from .refusals import Refusal
from .scalars import Scalar, is_number

_NUMBAS_GENERATOR = numba.typeof(np.random.default_rng(0))
_WORD = llvm.IntType(64)
# The first members of NumPy's `bitgen_t`, by the names that Numba gives them.
_BIT_GENERATOR = ("state", "fnptr_next_uint64", "fnptr_next_uint32", "fnptr_next_double")


class GeneratorType(types.NumPyRandomGeneratorType):  # type: ignore[misc]
    """Numba's type for a generator that is given to `run`, which keeps it alive."""

    def __init__(self) -> None:
        types.Type.__init__(self, "Generator")

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return Conversion.safe if other == _NUMBAS_GENERATOR else None


GENERATOR: Final = GeneratorType()
register_model(GeneratorType)(NumPyRandomGeneratorTypeModel)
lower_cast(GeneratorType, types.NumPyRandomGeneratorType)(lambda *arguments: arguments[-1])


@unbox(GeneratorType)  # type: ignore[untyped-decorator]
def _unbox(generator_type: GeneratorType, given: Any, c: Any) -> Any:
    """Read the addresses from the bit generator's capsule, where Numba would go through ctypes."""
    builder, python = c.builder, c.pyapi
    generator = c.context.make_helper(builder, generator_type)
    bits = c.context.make_helper(builder, types.NumPyRandomBitGeneratorType("bit_generator"))
    source = python.object_getattr_string(given, "bit_generator")
    with builder.if_then(cgutils.is_not_null(builder, source)):
        capsule = python.object_getattr_string(source, "capsule")
        with builder.if_then(cgutils.is_not_null(builder, capsule)):
            pointer_type = llvm.FunctionType(_WORD.as_pointer(), [python.pyobj, python.cstring])
            get = cgutils.get_or_insert_function(
                builder.module, pointer_type, "PyCapsule_GetPointer"
            )
            name = c.context.insert_const_string(builder.module, "BitGenerator")
            words = builder.call(get, [capsule, name])
            with builder.if_then(cgutils.is_not_null(builder, words)):
                for index, member in enumerate(_BIT_GENERATOR):
                    setattr(bits, member, builder.load(builder.gep(words, [_WORD(index)])))
                bits.state_address = bits.state
                bits.bit_generator = builder.ptrtoint(words, _WORD)
        python.decref(capsule)
    python.decref(source)
    bits.parent = source
    generator.bit_generator = bits._getvalue()
    generator.parent = given
    return NativeValue(generator._getvalue(), is_error=python.c_api_error())


@intrinsic  # type: ignore[untyped-decorator]
def _numbas(typing_context: Any, generator: Any) -> Any:
    """The same generator, with Numba's own methods."""
    return _NUMBAS_GENERATOR(generator), lambda context, builder, call, values: values[0]


def _draw_below(builder: Any, bits: Any, width: int, count: Any) -> Any:
    """Emit a draw from 0 up to `count` with words of this width, by Lemire's method as in NumPy."""
    word, double_word = llvm.IntType(width), llvm.IntType(2 * width)
    next_type = llvm.FunctionType(word, [_WORD]).as_pointer()
    next_word = builder.inttoptr(getattr(bits, f"fnptr_next_uint{width}"), next_type)
    again, doubtful, done = (builder.append_basic_block() for _ in range(3))
    builder.branch(again)

    builder.position_at_end(again)
    drawn = builder.zext(builder.call(next_word, [bits.state]), double_word)
    product = builder.mul(drawn, builder.zext(count, double_word))
    leftover = builder.trunc(product, word)
    # A count of 2**32 becomes 0 here, so that any word is taken as it is.
    bound = builder.trunc(count, word)
    builder.cbranch(builder.icmp_unsigned("<", leftover, bound), doubtful, done).set_weights(
        [1, 99]
    )

    builder.position_at_end(doubtful)
    threshold = builder.urem(builder.neg(bound), bound)
    builder.cbranch(builder.icmp_unsigned("<", leftover, threshold), again, done)

    builder.position_at_end(done)
    return builder.trunc(builder.lshr(product, double_word(width)), _WORD)


@intrinsic  # type: ignore[untyped-decorator]
def _between(typing_context: Any, generator: Any, low: Any, high: Any) -> Any:
    """An integer from `low` up to, but not including, `high`."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        whole = context.make_helper(builder, generator, values[0])
        bits = context.make_helper(
            builder, types.NumPyRandomBitGeneratorType("bit_generator"), whole.bit_generator
        )
        start = Scalar.of(context, builder, values[1], low).as_int()
        end = Scalar.of(context, builder, values[2], high).as_int()
        with cgutils.if_unlikely(builder, builder.icmp_signed(">=", start, end)):
            with builder.if_then(cgutils.is_null(builder, start)):
                context.call_conv.return_user_exc(builder, EcsValueError, ("high <= 0",))
            context.call_conv.return_user_exc(builder, EcsValueError, ("low >= high",))
        count = builder.sub(end, start)
        result = cgutils.alloca_once_value(builder, _WORD(0))
        is_narrow = builder.icmp_unsigned("<=", count, _WORD(2**32))
        with builder.if_else(is_narrow, likely=True) as (narrow, wide):
            with narrow, builder.if_then(builder.icmp_unsigned("!=", count, _WORD(1))):
                builder.store(_draw_below(builder, bits, 32, count), result)
            with wide:
                builder.store(_draw_below(builder, bits, 64, count), result)
        return builder.add(start, builder.load(result))

    return types.int64(generator, low, high), generate


def _is_left_out(argument: Any) -> bool:
    return isinstance(argument, types.Omitted) or not isinstance(argument, types.Type)


@overload_method(GeneratorType, "integers", forceinline=True)  # type: ignore[untyped-decorator]
def _integers(
    rng: Any,
    low: Any,
    high: Any = None,
    size: Any = None,
    dtype: Any = np.int64,
    endpoint: Any = False,
) -> Any:
    has_one_bound = _is_left_out(high) or is_nonelike(high)
    bounds = [low] if has_one_bound else [low, high]
    if not all(map(is_integer, bounds)):
        raise Refusal("integers() takes integer bounds; convert them with int()")
    is_usual = all(map(_is_left_out, (size, dtype, endpoint))) and types.uint64 not in bounds

    def draw(
        rng: Any,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: Any = False,
    ) -> Any:
        start, end = (0, low) if high is None else (low, high)
        return _between(rng, start, end)

    def as_numba(
        rng: Any,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: Any = False,
    ) -> Any:
        start, end = (0, low) if high is None else (low, high)
        return _numbas(rng).integers(start, end, size, dtype, endpoint)

    return draw if is_usual else as_numba


@overload_method(GeneratorType, "choice", forceinline=True)  # type: ignore[untyped-decorator]
def _choice(rng: Any, a: Any) -> Any:
    def of_items(rng: Any, a: Any) -> Any:
        if len(a) == 0:
            raise EcsValueError("a cannot be empty unless no samples are taken")
        return a[_between(rng, 0, len(a))]

    def of_range(rng: Any, a: Any) -> Any:
        if a <= 0:
            raise EcsValueError("a must be a positive integer unless no samples are taken")
        return _between(rng, 0, a)

    if isinstance(a, types.Integer):
        return of_range
    is_flat = isinstance(a, types.UniTuple | types.List) or getattr(a, "ndim", 0) == 1
    if a == FOUND or (is_flat and is_number(a.dtype)):
        return of_items
    raise Refusal(
        f"choice() takes a lookup's result or a flat sequence of numbers, not a {a}; "
        "write items[rng.integers(len(items))]"
    )


@overload_method(GeneratorType, "uniform", forceinline=True)  # type: ignore[untyped-decorator]
def _uniform(rng: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    def draw(rng: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        extent = float(high) - float(low)
        if not math.isfinite(extent):
            raise EcsOverflowError("high - low range exceeds valid bounds")
        if math.copysign(1.0, extent) < 0:
            raise EcsValueError("high - low < 0")
        return _numbas(rng).uniform(float(low), float(high), size)

    return draw


@overload_method(GeneratorType, "normal", forceinline=True)  # type: ignore[untyped-decorator]
def _normal(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    def draw(rng: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        if math.copysign(1.0, scale) < 0 and not math.isnan(scale):
            raise EcsValueError("scale < 0")
        return _numbas(rng).normal(float(loc), float(scale), size)

    return draw
