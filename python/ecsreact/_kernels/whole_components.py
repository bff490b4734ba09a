"""What a kernel may do with a component as a whole: compare it, and copy it."""

import copy
import functools
import operator
from typing import Any

from numba.core import cgutils, types
from numba.extending import lower_cast

from .._core import Instance
from .._errors import EcsAttributeError
from .._schema.layout import layout_of
from .constructors import ValueType, stored_values
from .methods import Resolved, function
from .refusals import Refusal
from .rows import RowType


def _check_native(row: RowType, method: str, action: str, remedy: str) -> None:
    """Refuse a class for which Python would run a method of its own, or look into objects."""
    if getattr(row.cls, method) is not getattr(Instance, method):
        raise Refusal(f"a kernel cannot {action} a {row}, which has its own {method}; {remedy}")
    if any(field.kind.is_object for field in row.fields):
        raise Refusal(f"a kernel cannot {action} a {row}, which holds objects; {remedy}")


def _define_comparison(operation: Any) -> None:
    @function(operation)
    def compare(left: Any, right: Any) -> Resolved | None:
        if not isinstance(left, RowType) or not isinstance(right, RowType):
            return None
        for side in (left, right):
            for method in ("__eq__", "__ne__"):
                _check_native(side, method, "compare", "compare it field by field")

        def generate(context: Any, builder: Any, first: Any, second: Any) -> Any:
            is_equal = cgutils.false_bit
            if left.cls is right.cls:
                lefts = stored_values(context, builder, left, first)
                rights = stored_values(context, builder, right, second)
                pairs = map(functools.partial(_are_equal, builder), left.fields, lefts, rights)
                is_equal = functools.reduce(builder.and_, pairs, cgutils.true_bit)
            return is_equal if operation is operator.eq else builder.not_(is_equal)

        return types.boolean, generate


def _are_equal(builder: Any, field: Any, left: Any, right: Any) -> Any:
    """In a component, NaN equals NaN."""
    if not field.kind.is_float:
        return builder.icmp_unsigned("==", left, right)
    are_nan = [builder.fcmp_unordered("uno", side, side) for side in (left, right)]
    return builder.or_(builder.fcmp_ordered("==", left, right), builder.and_(*are_nan))


_define_comparison(operator.eq)
_define_comparison(operator.ne)


@function(copy.copy)
def _copy(x: Any) -> Resolved | None:
    if not isinstance(x, RowType):
        return None
    _check_native(x, "__copy__", "copy", "keep the fields that are needed in variables")
    made = ValueType(layout_of(x.cls), ())

    def generate(context: Any, builder: Any, value: Any) -> Any:
        stored = stored_values(context, builder, x, value)
        return cgutils.make_anonymous_struct(builder, stored, context.get_value_type(made))

    return made, generate


@lower_cast(types.Optional, RowType)  # type: ignore[untyped-decorator]
def _present(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    """Numba converts so to reach a field, and would raise a `TypeError` for `None`."""
    optional = context.make_helper(builder, given, value)
    with cgutils.if_unlikely(builder, builder.not_(cgutils.as_bool_bit(builder, optional.valid))):
        message = f"'NoneType' object has none of the attributes of {wanted}; test for None first"
        context.call_conv.return_user_exc(builder, EcsAttributeError, (message,))
    return context.cast(builder, optional.data, given.type, wanted)
