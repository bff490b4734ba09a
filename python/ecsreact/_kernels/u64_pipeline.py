"""Compiles a function so that its `u64` values never silently become signed, or floats.

Before types are inferred, each operand and argument is passed through a conversion that chooses by
type. A `u64` that meets a signed integer becomes a mixed one, and a mixed one becomes an ordinary
number again where it is handed to code that knows only those. Any other value is left as it is.
"""

import math
import operator
import weakref
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, ir, ir_utils, types
from numba.core.compiler_machinery import register_pass
from numba.core.registry import CPUDispatcher
from numba.core.typed_passes import NopythonTypeInference
from numba.extending import intrinsic

from .._errors import EcsOverflowError
from .._schema.vectors import axes_of
from . import pipeline
from .mixed_integers import (
    COMPARISONS,
    MIXED,
    SHIFTS,
    UNCHANGING,
    can_search,
    is_integer,
    plain_type,
)
from .naming import is_declared
from .running import Kernel

_U64_OR_MIXED = (types.uint64, MIXED)
_TOO_LARGE = (
    "a value computed from a u64 is too large to be used as an index or a signed argument; "
    "convert it with np.uint64() or float()"
)


def _conversion(choose: Callable[[Any, Any], Any], *, is_checked: bool = False) -> Any:
    """Make a compiled function of two values, which converts the first.

    `choose` takes both types and gives the one to convert to, or `None` for no conversion. With
    `is_checked`, a value too large for a signed integer raises.
    """

    @intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
    def convert(typing_context: Any, value: Any, other: Any) -> Any:
        wanted = choose(plain_type(value), plain_type(other)) or value

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result = context.cast(builder, values[0], value, wanted)
            if is_checked and wanted == types.int64 and plain_type(value) in _U64_OR_MIXED:
                exact = context.cast(builder, values[0], value, MIXED)
                is_cut = builder.icmp_signed("!=", builder.sext(result, exact.type), exact)
                with cgutils.if_unlikely(builder, is_cut):
                    context.call_conv.return_user_exc(builder, EcsOverflowError, (_TOO_LARGE,))
            context.nrt.incref(builder, wanted, result)
            return result

        return wanted(value, other), generate

    return convert


def _is_unsigned(numba_type: Any) -> bool:
    return isinstance(numba_type, types.Integer) and not numba_type.signed


def _operand_type(value: Any, other: Any) -> Any:
    """The type for an operand of arithmetic, given the other operand's."""
    if value not in _U64_OR_MIXED or (value == types.uint64 and _is_unsigned(other)):
        return None
    if is_integer(other):
        return MIXED
    if value == MIXED:
        is_real = isinstance(getattr(other, "dtype", other), types.Float | types.Complex)
        return types.float64 if is_real else types.int64
    return None


def _compared_type(value: Any, other: Any) -> Any:
    is_exact = value in _U64_OR_MIXED and isinstance(other, types.Float)
    return MIXED if is_exact else _operand_type(value, other)


def _shift_count_type(value: Any, other: Any) -> Any:
    return MIXED if value in _U64_OR_MIXED and is_integer(other) else _operand_type(value, other)


def _sought_type(value: Any, items: Any) -> Any:
    """The type for the `value` of `value in items`."""
    if is_integer(value) and can_search(items):
        return MIXED
    return _operand_type(value, items)


def _item_type(value: Any, items: Any) -> Any:
    """The type for the `value` of `items[index] = value`."""
    if value in _U64_OR_MIXED and isinstance(items, types.Array):
        return types.int64 if is_integer(items.dtype) else types.float64
    return None


_as_operand = _conversion(_operand_type, is_checked=True)
_as_compared = _conversion(_compared_type, is_checked=True)
_as_shift_count = _conversion(_shift_count_type, is_checked=True)
_as_sought = _conversion(_sought_type, is_checked=True)
_as_item = _conversion(_item_type)
_as_exact = _conversion(lambda value, _: MIXED if value in _U64_OR_MIXED else None)
_as_float = _conversion(lambda value, _: types.float64 if value in _U64_OR_MIXED else None)
_as_bits = _conversion(lambda value, _: types.int64 if value in _U64_OR_MIXED else None)
_as_present = _conversion(lambda value, _: MIXED if value == MIXED else None)
_as_signed = _conversion(lambda value, _: types.int64 if value == MIXED else None, is_checked=True)


def _takes_mixed(function: Any) -> bool:
    """Whether this is a kernel, or the class of a vector or a component."""
    return isinstance(function, Kernel) or bool(axes_of(function)) or is_declared(function)


class _Rewriter:
    """Puts the conversions into one function."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self._body: list[Any] = []

    def rewrite(self) -> None:
        self._function._definitions = ir_utils.build_definitions(self._function.blocks)
        for block in self._function.blocks.values():
            self._body = []
            self._scope = block.scope
            for statement in block.body:
                self._location = statement.loc
                self._rewrite_statement(statement)
                self._body.append(statement)
            block.body = self._body
        self._function._definitions = ir_utils.build_definitions(self._function.blocks)

    def _add(self, value: Any) -> Any:
        """Assign a value to a new variable before the current statement, and return it."""
        variable = self._scope.redefine("$converted", self._location)
        self._body.append(ir.Assign(value, variable, self._location))
        return variable

    def _convert(self, conversion: Any, value: Any, other: Any = None) -> Any:
        function = self._add(ir.Global("convert", conversion, self._location))
        return self._add(ir.Expr.call(function, [value, other or value], (), self._location))

    def _definition(self, variable: Any) -> Any:
        return ir_utils.guard(ir_utils.get_definition, self._function, variable)

    def _items_of(self, variable: Any) -> list[Any] | None:
        """The items of a tuple that is written out in the function."""
        definition = self._definition(variable)
        return definition.items if getattr(definition, "op", "") == "build_tuple" else None

    def _constant(self, variable: Any) -> Any:
        """What a global, or an attribute of one, holds."""
        definition = self._definition(variable)
        if isinstance(definition, ir.Global | ir.FreeVar):
            return definition.value
        if getattr(definition, "op", "") == "getattr":
            return getattr(self._constant(definition.value), definition.attr, None)
        return None

    def _signed(self, variable: Any) -> Any:
        """Convert an index or an argument, or each item of a tuple, from mixed to signed."""
        if items := self._items_of(variable):
            return self._add(ir.Expr.build_tuple(list(map(self._signed, items)), self._location))
        if isinstance(self._definition(variable), ir.Const | ir.Global | ir.FreeVar):
            return variable  # Numba needs to see that some arguments are constants.
        return self._convert(_as_signed, variable)

    def _rewrite_statement(self, statement: Any) -> None:
        if isinstance(statement, ir.SetItem):
            statement.index = self._signed(statement.index)
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            statement.value = self._convert(_as_item, statement.value, statement.target)
        if not isinstance(statement, ir.Assign) or not isinstance(statement.value, ir.Expr):
            return
        expression = statement.value
        match expression.op:
            case "binop" | "inplace_binop":
                sides = self._operands(expression.fn, expression.lhs, expression.rhs)
                expression.lhs, expression.rhs = sides
            case "unary":
                conversion = _as_exact if expression.fn is operator.neg else _as_present
                expression.value = self._convert(conversion, expression.value)
            case "getitem":
                expression.index = self._signed(expression.index)
            case "call":
                self._rewrite_call(expression)

    def _operands(self, function: Any, left: Any, right: Any) -> list[Any]:
        if function in (operator.is_, operator.is_not):
            return [left, right]
        if function is operator.contains:
            return [left, self._convert(_as_sought, right, left)]
        conversion = _as_compared if function in COMPARISONS else _as_operand
        return [
            self._convert(conversion, left, right),
            self._convert(_as_shift_count if function in SHIFTS else conversion, right, left),
        ]

    def _rewrite_call(self, call: Any) -> None:
        function = self._constant(call.func)
        if isinstance(function, CPUDispatcher) and (recompiled := _recompiled(function)):
            call.func = self._add(ir.Global(function.__name__, recompiled, self._location))
        elif not _takes_mixed(function):
            call.args = self._arguments(function, list(call.args))
            call.kws = [(name, self._signed(value)) for name, value in call.kws]

    def _arguments(self, function: Any, given: list[Any]) -> list[Any]:
        """Convert a call's positional arguments to what this function needs."""

        def is_among(*functions: Any) -> bool:
            return any(function is candidate for candidate in functions)

        module = getattr(function, "__module__", None)
        if module == "_operator" and len(given) == 2:
            return self._operands(function, *given)
        if is_among(min, max) and len(given) == 1:
            given = self._items_of(given[0]) or given
        if is_among(min, max, divmod, pow, range, math.gcd):
            for other in list(given):
                given = [self._convert(_as_operand, argument, other) for argument in given]
            return list(map(self._signed, given)) if is_among(range, math.gcd) else given
        if is_among(*UNCHANGING, operator.neg) and len(given) == 1:
            return [self._convert(_as_exact, given[0])]
        if is_among(abs, bool):
            return [self._convert(_as_present, argument) for argument in given]
        if is_among(float) or module == "math":
            return [self._convert(_as_float, argument) for argument in given]
        if isinstance(function, type) and issubclass(function, np.number):
            parameter_types = [numba.from_dtype(np.dtype(function))]
        elif isinstance(function, types.Number):
            parameter_types = [function]
        elif isinstance(function, CPUDispatcher) and len(function.signatures) == 1:
            parameter_types = function.signatures[0]
        else:
            parameter_types = []
        if len(parameter_types) != len(given):
            return list(map(self._signed, given))
        return [
            self._convert(_as_bits if is_integer(numba_type) else _as_float, argument)
            for argument, numba_type in zip(given, parameter_types, strict=True)
        ]


class _MixingContext(pipeline.TypingContext):
    """Types a variable that is given both a `u64` and an `int`."""

    def unify_pairs(self, first: Any, second: Any) -> Any:
        unified = super().unify_pairs(first, second)
        is_lossy = isinstance(unified, types.Float) and is_integer(first) and is_integer(second)
        return MIXED if is_lossy else unified


@register_pass(mutates_CFG=True, analysis_only=False)
class _Inference(pipeline.Inference):
    _name = "ecsreact_u64_inference"
    typing_context = _MixingContext

    def run_pass(self, state: Any) -> Any:
        _Rewriter(state.func_ir).rewrite()
        return super().run_pass(state)


class Compiler(pipeline.Compiler):
    """A kernel's usual pipeline, with the conversions put in before types are inferred."""

    replacements = pipeline.Compiler.replacements | {NopythonTypeInference: _Inference}


_recompiled_helpers: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def _recompiled(helper: Any) -> Any:
    """A compiled helper under these rules too, or `None` if it has fixed types or is parallel."""
    if not helper._can_compile or helper.locals or helper.targetoptions.get("parallel"):
        return None
    if helper not in _recompiled_helpers:
        # Python never calls it, and could not be given a mixed integer.
        options = helper.targetoptions | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        _recompiled_helpers[helper] = numba.jit(pipeline_class=Compiler, **options)(helper.py_func)
    return _recompiled_helpers[helper]
