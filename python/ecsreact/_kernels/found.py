"""Teaches Numba the result of a lookup: a read-only sequence of ids.

A result is a copy, so nothing that a kernel does later can alter it. The results of one row go
into an arena, which the next row uses again. Those that do not fit there are allocated, and freed
with their last reference, so a row may make any number of lookups.
"""

import operator
from typing import Any

from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, types
from numba.core.imputils import RefType, impl_ret_borrowed, iternext_impl
from numba.cpython import slicing
from numba.extending import lower_builtin, models, overload, register_model

from .._errors import EcsIndexError
from .methods import Resolved, function
from .mixed_integers import is_integer, plain_type
from .refusals import Refusal
from .scalars import Scalar

_WORD = llvm.IntType(64)
_ID_BYTES = _WORD(8)
# How many ids are copied at once. Most results are no longer, so their length takes no branch.
_BLOCK = 16
# The next free id of an arena, and its end.
_ARENA = llvm.LiteralStructType([_WORD.as_pointer()] * 2)


class FoundType(types.IterableType):  # type: ignore[misc]
    """Numba's type for the ids that a lookup gives."""

    dtype = types.int64

    @property
    def iterator_type(self) -> Any:
        return _ITERATOR


class _IteratorType(types.SimpleIteratorType): ...  # type: ignore[misc]


FOUND = FoundType("lookup result")
_ITERATOR = _IteratorType("iterator of a lookup result", types.int64)


@register_model(FoundType)
class _FoundModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, found: FoundType) -> None:
        members = [
            ("meminfo", types.MemInfoPointer(types.int64)),  # Null for ids in the arena.
            ("data", types.CPointer(types.int64)),
            ("length", types.int64),
        ]
        super().__init__(manager, found, members)


@register_model(_IteratorType)
class _IteratorModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, iterator: _IteratorType) -> None:
        members = [("found", FOUND), ("position", types.EphemeralPointer(types.int64))]
        super().__init__(manager, iterator, members)


def keep(
    context: Any, builder: Any, arena: Any, data: Any, count: Any, *, is_padded: bool = False
) -> Any:
    """Emit the making of a result from a copy of `count` ids. The caller owns the reference.

    `is_padded` says that a block may be read beyond the last id, which makes the copy quicker.
    """
    arena = builder.bitcast(arena, _ARENA.as_pointer())
    next_pointer = cgutils.gep_inbounds(builder, arena, 0, 0)
    start = builder.load(next_pointer)
    limit = builder.load(cgutils.gep_inbounds(builder, arena, 0, 1))
    needed = builder.add(count, _WORD(_BLOCK))
    has_room = builder.icmp_unsigned("<=", builder.gep(start, [needed]), limit)
    found = context.make_helper(builder, FOUND)
    found.length = count
    with builder.if_else(has_room, likely=True) as (in_arena, otherwise):
        with in_arena:
            builder.store(builder.gep(start, [count]), next_pointer)
            found.data = start
        with otherwise:
            found.meminfo = context.nrt.meminfo_alloc(builder, builder.mul(needed, _ID_BYTES))
            allocated = context.nrt.meminfo_data(builder, found.meminfo)
            found.data = builder.bitcast(allocated, start.type)
    if is_padded:
        _copy_blocks(builder, found.data, data, count)
    else:
        cgutils.raw_memcpy(builder, found.data, data, count, _ID_BYTES)
    return found._getvalue()


def _copy_blocks(builder: Any, target: Any, source: Any, count: Any) -> None:
    """Emit a copy of one block, and of as many more as it takes to cover `count` ids."""
    before = builder.basic_block
    copying, done = builder.append_basic_block("copying"), builder.append_basic_block("copied")
    builder.branch(copying)
    builder.position_at_end(copying)
    position = builder.phi(_WORD)
    ends = builder.gep(target, [position]), builder.gep(source, [position])
    cgutils.raw_memcpy(builder, *ends, _WORD(_BLOCK), _ID_BYTES)
    following = builder.add(position, _WORD(_BLOCK))
    position.add_incoming(_WORD(0), before)
    position.add_incoming(following, copying)
    builder.cbranch(builder.icmp_unsigned("<", following, count), copying, done)
    builder.position_at_end(done)


def length(context: Any, builder: Any, found: Any) -> Any:
    """Emit the reading of how many ids a result has."""
    return context.make_helper(builder, FOUND, found).length


def item(context: Any, builder: Any, found: Any, position: Any) -> Any:
    """Emit the reading of one id, at a position that is known to be within the result."""
    return builder.load(builder.gep(context.make_helper(builder, FOUND, found).data, [position]))


@function(len)
def _len(found: Any) -> Resolved | None:
    return (types.int64, length) if found == FOUND else None


@function(bool)
def _has_any(found: Any) -> Resolved | None:
    def generate(context: Any, builder: Any, value: Any) -> Any:
        return cgutils.is_not_null(builder, length(context, builder, value))

    return (types.boolean, generate) if found == FOUND else None


@function(operator.not_)
def _is_empty(found: Any) -> Resolved | None:
    def generate(context: Any, builder: Any, value: Any) -> Any:
        return cgutils.is_null(builder, length(context, builder, value))

    return (types.boolean, generate) if found == FOUND else None


@function(operator.getitem)
def _subscript(found: Any, index: Any) -> Resolved | None:
    if found != FOUND:
        return None
    if isinstance(index, types.SliceType) and not index.has_step:
        return FOUND, _slice
    if not is_integer(index):
        raise Refusal(
            f"a lookup's result takes an integer or a slice with no step, not a {plain_type(index)}"
        )

    def generate(context: Any, builder: Any, value: Any, number: Any) -> Any:
        count = length(context, builder, value)
        position = Scalar.of(context, builder, number, index).as_int()
        position = slicing.fix_index(builder, position, count)
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", position, count)):
            message = "the index is out of range for a lookup's result; check its len() first"
            context.call_conv.return_user_exc(builder, EcsIndexError, (message,))
        return item(context, builder, value, position)

    return types.int64, generate


def _slice(context: Any, builder: Any, value: Any, given: Any) -> Any:
    found = context.make_helper(builder, FOUND, value)
    bounds = context.make_helper(builder, types.slice2_type, given)
    slicing.fix_slice(builder, bounds, found.length)
    found.data = builder.gep(found.data, [bounds.start])
    found.length = slicing.get_slice_length(builder, bounds)
    return impl_ret_borrowed(context, builder, FOUND, found._getvalue())


@function(operator.setitem)
def _assign(found: Any, index: Any, value: Any) -> None:
    if found == FOUND:
        raise Refusal("a lookup's result is read-only; change a copy, made with list()")


@overload(operator.contains)  # type: ignore[untyped-decorator]
def _contains(found: Any, wanted: Any) -> Any:
    def search(found: Any, wanted: Any) -> bool:
        if wanted is not None:
            for entity in found:
                if entity == wanted:
                    return True
        return False

    return search if found == FOUND else None


@lower_builtin("getiter", FoundType)  # type: ignore[untyped-decorator]
def _iterate(context: Any, builder: Any, call: Any, values: Any) -> Any:
    iterator = context.make_helper(builder, _ITERATOR)
    iterator.found = values[0]
    iterator.position = cgutils.alloca_once_value(builder, _WORD(0))
    return impl_ret_borrowed(context, builder, _ITERATOR, iterator._getvalue())


@lower_builtin("iternext", _IteratorType)  # type: ignore[untyped-decorator]
@iternext_impl(RefType.UNTRACKED)  # type: ignore[untyped-decorator]
def _next(context: Any, builder: Any, call: Any, values: Any, result: Any) -> None:
    iterator = context.make_helper(builder, _ITERATOR, values[0])
    position = builder.load(iterator.position)
    has_more = builder.icmp_unsigned("<", position, length(context, builder, iterator.found))
    result.set_valid(has_more)
    with builder.if_then(has_more):
        result.yield_(item(context, builder, iterator.found, position))
        builder.store(builder.add(position, _WORD(1)), iterator.position)
