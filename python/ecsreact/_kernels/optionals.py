"""Truth and equality of values that may be `None`, as Python has them."""

import operator
from typing import Any

from numba.core import cgutils, types

from .methods import Resolved, emit_call, function
from .rows import RowType


def is_true(value: Any) -> bool:
    return bool(value)


def is_false(value: Any) -> bool:
    return not value


def are_equal(left: Any, right: Any) -> Any:
    return left == right


def are_unequal(left: Any, right: Any) -> Any:
    return left != right


def _unwrapped(context: Any, builder: Any, value: Any, given: Any) -> tuple[Any, tuple[Any, Any]]:
    """Emit the test of whether a value is there. Also gives that value, with its type."""
    if not isinstance(given, types.Optional):
        return cgutils.false_bit if given == types.none else cgutils.true_bit, (value, given)
    optional = context.make_helper(builder, given, value)
    return cgutils.as_bool_bit(builder, optional.valid), (optional.data, given.type)


def _truth(context: Any, builder: Any, value: Any, given: Any) -> Any:
    is_there, present = _unwrapped(context, builder, value, given)
    if isinstance(present[1], RowType):
        return is_there
    result = cgutils.alloca_once_value(builder, cgutils.false_bit)
    with builder.if_then(is_there):
        builder.store(emit_call(context, builder, bool, present), result)
    return builder.load(result)


@function(is_true, bool)
def _resolve_truth(given: Any) -> Resolved | None:
    if not isinstance(given, types.Optional | RowType):
        return None
    return types.boolean, lambda context, builder, value: _truth(context, builder, value, given)


@function(is_false, operator.not_)
def _resolve_falsehood(given: Any) -> Resolved | None:
    def generate(context: Any, builder: Any, value: Any) -> Any:
        return builder.not_(_truth(context, builder, value, given))

    is_ours = isinstance(given, types.Optional | types.NoneType | RowType)
    return (types.boolean, generate) if is_ours else None


def _equality(context: Any, builder: Any, *sides: tuple[Any, Any]) -> Any:
    (has_left, left), (has_right, right) = (_unwrapped(context, builder, *side) for side in sides)
    result = cgutils.alloca_once_value(builder, builder.not_(builder.or_(has_left, has_right)))
    if types.none not in (left[1], right[1]):
        with builder.if_then(builder.and_(has_left, has_right)):
            builder.store(emit_call(context, builder, operator.eq, left, right), result)
    return builder.load(result)


@function(are_equal)
def _resolve_equality(left: Any, right: Any) -> Resolved:
    def generate(context: Any, builder: Any, first: Any, second: Any) -> Any:
        return _equality(context, builder, (first, left), (second, right))

    return types.boolean, generate


@function(are_unequal)
def _resolve_inequality(left: Any, right: Any) -> Resolved:
    def generate(context: Any, builder: Any, first: Any, second: Any) -> Any:
        return builder.not_(_equality(context, builder, (first, left), (second, right)))

    return types.boolean, generate
