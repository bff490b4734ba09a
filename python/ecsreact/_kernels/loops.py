"""The steps of the loop around a kernel."""

from typing import Any

from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, types
from numba.extending import intrinsic

from .rows import RowType


def first_row(row: RowType) -> Any:
    """A function that reads a row's addresses from the plan."""

    @intrinsic  # type: ignore[untyped-decorator]
    def read(typing_context: Any, plan: Any, start: Any) -> Any:
        def generate(context: Any, builder: Any, call_signature: Any, values: Any) -> Any:
            words = context.make_array(call_signature.args[0])(context, builder, values[0]).data
            struct = context.get_value_type(row)
            result = llvm.Constant(struct, llvm.Undefined)
            for position, pointer in enumerate(struct.elements):
                index = builder.add(values[1], values[1].type(position))
                address = builder.load(builder.gep(words, [index]))
                result = builder.insert_value(result, builder.inttoptr(address, pointer), position)
            return result

        return row(plan, types.intp), generate

    return read


@intrinsic  # type: ignore[untyped-decorator]
def advance(typing_context: Any, first: Any, rows: Any, flags: Any) -> Any:
    """Move a row's field pointers on by a number of rows, and its flag by a number of flags."""

    def generate(context: Any, builder: Any, call_signature: Any, values: Any) -> Any:
        result = values[0]
        for position in range(len(result.type.elements)):
            steps = values[1] if position else values[2]
            pointer = builder.gep(builder.extract_value(result, position), [steps])
            result = builder.insert_value(result, pointer, position)
        return result

    return first(first, types.intp, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(typing_context: Any, mask: Any) -> Any:
    """The position of the lowest set bit of a mask that is not 0."""

    def generate(context: Any, builder: Any, call_signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), generate
