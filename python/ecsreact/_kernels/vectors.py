"""Teaches Numba the four vector classes, and what may stand for one.

To Numba a vector is a named tuple, so it unpacks, iterates, tests equal and indexes an array as
one. `vector_operations.py` has the rest.
"""

import operator
from typing import Any, Final

from numba.core import cgutils, types
from numba.core.datamodel.models import UniTupleModel
from numba.extending import lower_cast, register_model, typeof_impl

from .._core import IVec2, IVec3, Vec2, Vec3
from .._errors import EcsValueError
from .._schema.kinds import INT64
from .._schema.vectors import axes_of
from .methods import emit_call
from .mixed_integers import plain_type
from .scalars import Scalar, is_float, is_number


class VectorType(types.NamedUniTuple):  # type: ignore[misc]
    """Numba's type for one of the vector classes. Its value is an array of `count` numbers."""

    def __init__(self, cls: type) -> None:
        axes = axes_of(cls)
        self.dtype = types.float64 if axes["x"] is float else types.int64
        self.count = len(axes)
        self.fields = tuple(axes)
        self.instance_class = cls
        types.Type.__init__(self, cls.__name__)

    def unify(self, context: Any, other: Any) -> Any:
        """A variable that is given two kinds of vector, or a tuple too, holds a vector."""
        if isinstance(other, VectorType | types.BaseAnonymousTuple) and is_point(other, self.count):
            return vector_type(self.count, has_floats(self, other))
        return None


register_model(VectorType)(UniTupleModel)

VECTOR_TYPES: Final = {cls: VectorType(cls) for cls in (Vec2, Vec3, IVec2, IVec3)}


def vector_type(count: int, holds_floats: bool) -> VectorType:
    classes = (Vec2, Vec3) if holds_floats else (IVec2, IVec3)
    return VECTOR_TYPES[classes[count - 2]]


def _type_of_vector(vector: Any, context: Any) -> VectorType | None:
    numba_type = VECTOR_TYPES[type(vector)]
    fits = numba_type.dtype == types.float64 or INT64.holds(min(vector), max(vector))
    return numba_type if fits else None


for _cls in VECTOR_TYPES:
    typeof_impl.register(_cls, _type_of_vector)


def item_types(numba_type: Any, count: int) -> list[Any] | None:
    """The types of a sequence's items, unless it is no sequence or cannot have `count` of them."""
    sequence = plain_type(numba_type)
    if isinstance(sequence, types.BaseTuple):
        return list(sequence) if len(sequence) == count else None
    is_flat_array = isinstance(sequence, types.Array) and sequence.ndim == 1
    return [sequence.dtype] * count if is_flat_array or isinstance(sequence, types.List) else None


def is_point(numba_type: Any, count: int) -> bool:
    """Whether this is a vector, a tuple, a list or an array that may hold `count` numbers."""
    items = item_types(numba_type, count)
    return items is not None and all(map(is_number, items))


def has_floats(*numba_types: Any) -> bool:
    """Whether any of these numbers and points is a float, or holds one."""
    for numba_type in map(plain_type, numba_types):
        if isinstance(numba_type, types.BaseTuple):
            if has_floats(*numba_type):
                return True
        elif is_float(getattr(numba_type, "dtype", numba_type)):
            return True
    return False


def axes(context: Any, builder: Any, value: Any, given: Any, count: int) -> list[Scalar]:
    """The numbers of a point. A list or an array of another length raises."""
    point = given.type if isinstance(given, types.Optional) else given
    value = context.cast(builder, value, given, point)
    if isinstance(point, types.BaseTuple):
        items = zip(cgutils.unpack_tuple(builder, value, count), point, strict=True)
        return [Scalar.of(context, builder, *item) for item in items]
    length = emit_call(context, builder, len, (value, point))
    with cgutils.if_unlikely(builder, builder.icmp_signed("!=", length, length.type(count))):
        message = f"the vector has {count} axes, so it needs a sequence of {count} numbers"
        context.call_conv.return_user_exc(builder, EcsValueError, (message,))
    indices = [(length.type(axis), types.intp) for axis in range(count)]
    read = [emit_call(context, builder, operator.getitem, (value, point), at) for at in indices]
    return [Scalar.of(context, builder, item, point.dtype) for item in read]


def pack(vector: VectorType, numbers: list[Scalar]) -> Any:
    """The value of a vector of this type."""
    convert = Scalar.as_float if vector.dtype == types.float64 else Scalar.as_int
    return cgutils.pack_array(numbers[0].builder, [convert(number) for number in numbers])


@lower_cast(VectorType, VectorType)  # type: ignore[untyped-decorator]
@lower_cast(types.BaseAnonymousTuple, VectorType)  # type: ignore[untyped-decorator]
def _to_vector(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    return pack(wanted, axes(context, builder, value, given, wanted.count))


@lower_cast(VectorType, types.BaseAnonymousTuple)  # type: ignore[untyped-decorator]
def _to_tuple(context: Any, builder: Any, given: Any, wanted: Any, value: Any) -> Any:
    return context.cast(builder, value, types.UniTuple(given.dtype, given.count), wanted)
