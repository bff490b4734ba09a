"""Spares a kernel the counting of references to `run`'s arrays, which outlive its loop anyway.

Numba counts them at each call of a function that may raise. That is two atomic instructions for
each row and each array, and costs more than most rows do. It skips an array that has no owner.
"""

from collections.abc import Sequence
from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

# Numba's function that makes a Python object of an array.
_BOXING = "NRT_adapt_ndarray_to_python"
_LENT = (types.Array, types.NumPyRandomGeneratorType)


def lender(body: Any, given: Sequence[Any]) -> Any:
    """A compiled function that gives an argument for `body` without its owner, where that is safe.

    `given` are the types of all of `run`'s arguments. A view of a lent array has no owner either,
    so it must not be able to outlast the run: in a container, or as a Python object.
    """

    def may_escape(context: Any) -> bool:
        has_container = any(_is_container(context, argument) for argument in given)
        codes = (compiled.library.get_llvm_str() for compiled in body.overloads.values())
        return has_container or any(_BOXING in code for code in codes)

    @intrinsic  # type: ignore[untyped-decorator]
    def lend(typing_context: Any, argument: Any) -> Any:
        # By the time that the loop's code is emitted, the body has been compiled.
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            if _is_counted(context, argument) and not may_escape(context):
                return _without_owner(context, builder, argument, values[0])
            context.nrt.incref(builder, argument, values[0])
            return values[0]

        return argument(argument), generate

    return lend


def _is_counted(context: Any, argument: Any) -> bool:
    return bool(context.data_model_manager[argument].contains_nrt_meminfo())


def _is_container(context: Any, argument: Any) -> bool:
    if isinstance(argument, types.BaseTuple):
        return any(_is_container(context, item) for item in argument)
    return _is_counted(context, argument) and not isinstance(argument, _LENT)


def _without_owner(context: Any, builder: Any, argument: Any, value: Any) -> Any:
    if isinstance(argument, types.BaseTuple):
        items = zip(argument, cgutils.unpack_tuple(builder, value), strict=True)
        lent = [_without_owner(context, builder, *item) for item in items]
        return context.make_tuple(builder, argument, lent)
    if not isinstance(argument, _LENT):
        return value
    struct = context.make_helper(builder, argument, value)
    struct.meminfo = cgutils.get_null_value(struct.meminfo.type)
    return struct._getvalue()
