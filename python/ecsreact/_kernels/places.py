"""Numba's type for a space, and how compiled code finds where a point or an entity is in one."""

import functools
from collections.abc import Callable
from typing import Any, Final, NamedTuple

from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, types
from numba.extending import register_model

from .._errors import EcsTypeError
from .handles import HandleType, handle_or_else
from .mixed_integers import MIXED, is_integer, plain_type
from .native import WORD, call_checked, refuse
from .refusals import Refusal
from .scalars import Scalar
from .session import (
    Session,
    SessionArgument,
    SessionArgumentModel,
    entity_value,
    index_of,
    run_of,
    split_optional,
)
from .vectors import axes, is_point

DOUBLE: Final = llvm.DoubleType()
# Up to here, floats hold every integer.
_LARGEST_SURE = 2**53
_WIDE = (types.uint64, MIXED)


class SpaceType(SessionArgument):
    """Numba's type for the spaces that have one `Space._geometry`."""

    def __init__(self, space: Any, session: Session) -> None:
        columns, self.wraps, self.has_whole_offsets = space._geometry()
        self.axes = [(HandleType(session, cls), column + 1) for cls, column in columns]
        """The class of each axis, and the position of its field."""
        self.dimensions = len(columns)
        labels = ", ".join(f"{handle.number}.{position}" for handle, position in self.axes)
        wrap = ", wrapped" if self.wraps else ""
        whole = ", whole" if self.has_whole_offsets else ""
        super().__init__(f"Space({labels}{wrap}{whole})", session)


register_model(SpaceType)(SessionArgumentModel)


def classes_of(space: Any) -> list[type]:
    """The classes that hold a space's axes. Compiled code reads them, named or not."""
    return [cls for cls, _ in space._geometry()[0]]


class Place(NamedTuple):
    """Where a point or an entity is."""

    numbers: list[Scalar]
    entity: Any
    """The id that a lookup around the place leaves out, which is 0 for a point."""

    @property
    def floats(self) -> list[Any]:
        return [number.as_float() for number in self.numbers]

    @property
    def is_signed(self) -> bool:
        """Whether every coordinate is an integer that fits 64 signed bits."""
        return all(is_integer(it.type) and it.type not in _WIDE for it in self.numbers)

    @property
    def integers(self) -> list[Any]:
        """The low word of each coordinate, all of which are integers."""
        return [halves(number)[0] for number in self.numbers]


def _is_id(given: Any) -> bool:
    plain = plain_type(given)
    return plain == types.none or (is_integer(plain) and not isinstance(plain, types.Boolean))


def expect_point(space: SpaceType, given: Any) -> None:
    if not is_point(given, space.dimensions):
        raise Refusal(
            f"a point of this space takes a vector or a sequence of {space.dimensions} numbers, "
            f"not a {plain_type(given)}"
        )


def expect_place(space: SpaceType, given: Any) -> None:
    if not _is_id(given):
        expect_point(space, given)


def halves(integer: Scalar) -> tuple[Any, Any]:
    """Emit the splitting of any integer into the low and the high word of 128 bits."""
    builder = integer.builder
    wide = integer.context.cast(builder, integer.value, integer.type, MIXED)
    return builder.trunc(wide, WORD), builder.trunc(builder.lshr(wide, wide.type(64)), WORD)


def _may_be_inexact(number: Scalar) -> Any:
    """Emit the test of whether a number is an integer so large that no float may equal it."""
    builder = number.builder
    if not is_integer(number.type):
        return cgutils.false_bit
    held = MIXED if number.type in _WIDE else types.int64
    integer = number.context.cast(builder, number.value, number.type, held)
    from_least = builder.add(integer, integer.type(_LARGEST_SURE))
    return builder.icmp_unsigned(">", from_least, integer.type(2 * _LARGEST_SURE))


def place_of(
    context: Any, builder: Any, space: SpaceType, this: Any, given: Any, value: Any
) -> Callable[..., Place]:
    """Emit the reading of an argument, and give a function that emits the finding of its place.

    As in Python, a call reads all its arguments before it looks for any entity.
    """
    run, index = run_of(builder, this), index_of(builder, this)
    if _is_id(given):
        if isinstance(given, types.Optional | types.NoneType):
            value = _refuse_none(context, builder, space, given, value)
            given = types.int64 if given == types.none else given.type
        entity = entity_value(context, builder, run, given, value)
        return functools.partial(_place_of_entity, context, builder, space, this, entity)
    numbers = axes(context, builder, value, given, space.dimensions)
    for axis, (number, (handle, position)) in enumerate(zip(numbers, space.axes, strict=True)):
        # A float field would round the integer in the same way.
        if is_integer(number.type) and not handle.fields[position - 1].kind.is_float:
            with cgutils.if_unlikely(builder, _may_be_inexact(number)):
                call_checked(
                    context, builder, "check_coordinate", run, index, axis, *halves(number)
                )
    return lambda is_lookup: Place(numbers, WORD(0))


def _refuse_none(context: Any, builder: Any, space: SpaceType, given: Any, value: Any) -> Any:
    """Emit the taking of an id from a value that may be `None`."""
    is_none, held = split_optional(context, builder, given, value)
    with cgutils.if_unlikely(builder, is_none):
        message = (
            f"a point of this space takes a vector or a sequence of {space.dimensions} numbers, "
            "not None"
        )
        context.call_conv.return_user_exc(builder, EcsTypeError, (message,))
    return held


def _place_of_entity(
    context: Any, builder: Any, space: SpaceType, this: Any, entity: Any, is_lookup: bool
) -> Place:
    run = run_of(builder, this)
    check = "check_place", run, index_of(builder, this), entity, int(is_lookup)
    fail = functools.partial(refuse, context, builder, *check)
    handles = {}
    for handle, _ in space.axes:
        if handle not in handles:
            handles[handle] = handle_or_else(context, builder, handle, run, entity, fail)
    numbers = []
    for handle, position in space.axes:
        stored = builder.load(handle.pointer(context, builder, handles[handle], position))
        numbers.append(Scalar(context, builder, stored, handle.fields[position - 1].stored_type))
    with cgutils.if_unlikely(builder, functools.reduce(builder.or_, map(_may_be_inexact, numbers))):
        call_checked(context, builder, *check)
    return Place(numbers, entity)
