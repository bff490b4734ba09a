"""What a kernel reads from a field and may store in it, and how each is converted."""

from typing import Any, NamedTuple

from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, types

from .._errors import EcsOverflowError, EcsValueError
from .._schema.kinds import MAX_ID, UINT64, FieldKind
from .._schema.layout import FieldLayout
from .mixed_integers import is_integer
from .refusals import Refusal
from .vectors import axes, has_floats, is_point, pack, vector_type


class Field(NamedTuple):
    """What the compiled code depends on in a field, or in one axis of a vector field."""

    name: str
    label: str
    kind: FieldKind
    enum: Any
    """The class of an enum field, and otherwise `None`."""
    vector: str | None
    """The name of the vector field of which this is an axis."""

    @classmethod
    def of(cls, field: FieldLayout) -> "Field":
        enum = field.annotation if field.kind.is_enum else None
        return cls(
            field.name, field.label, field.kind, enum, field.vector.name if field.vector else None
        )

    @property
    def stored_type(self) -> Any:
        """What the field's pointer points to. An object field's pointer is never followed."""
        if self.kind.is_bool or self.kind.is_object:
            return types.uint8
        return getattr(types, self.kind.dtype.name)

    @property
    def read_type(self) -> Any:
        """What a kernel reads. Narrow numbers are widened, so arithmetic is as Python's."""
        if self.kind.is_bool:
            return types.boolean
        if self.kind.is_enum:
            return types.IntEnumMember(self.enum, types.int64)
        if self.kind.is_optional_entity:
            return types.Optional(types.int64)
        if self.kind == UINT64:
            return types.uint64
        return types.float64 if self.kind.is_float else types.int64


class Attribute(NamedTuple):
    """A field as its class declares it: one column, or one for each axis of a vector."""

    label: str
    positions: range
    """Where its columns are among those of the component, counting from 1."""
    fields: tuple[Field, ...]

    @classmethod
    def find(cls, component: str, fields: tuple[Field, ...], name: str) -> "Attribute":
        declared = [field.vector or field.name for field in fields]
        if name not in declared:
            names = ", ".join(dict.fromkeys(declared)) or "none"
            raise Refusal(
                f"{component} has no field {name!r}, and a kernel cannot use its methods or "
                f"properties; its fields are: {names}"
            )
        first, count = declared.index(name), declared.count(name)
        positions = range(first + 1, first + 1 + count)
        return cls(f"{component}.{name}", positions, fields[first : first + count])

    @property
    def is_vector(self) -> bool:
        return len(self.fields) > 1

    @property
    def read_type(self) -> Any:
        first = self.fields[0]
        if first.kind.is_object:
            raise Refusal(
                f"{self.label} holds objects, and a kernel uses native fields; "
                "keep it as a number, a bool, an IntEnum, an Entity or a vector"
            )
        if self.is_vector:
            return vector_type(len(self.fields), first.kind.is_float)
        return first.read_type

    def check_given(self, given: Any, loc: Any = None) -> None:
        """Refuse a type of value that the field does not take."""
        wanted, count = self.read_type, len(self.fields)
        if not self.is_vector:
            if not _accepts(self.fields[0], given):
                remedy = "with int() or round()" if has_floats(given) else "first"
                raise Refusal(f"{self.label} cannot take a {given}; convert it {remedy}", loc)
        elif not is_point(given, count):
            raise Refusal(
                f"{self.label} takes a vector or a sequence of {count} numbers, not a {given}", loc
            )
        elif has_floats(given) and not has_floats(wanted):
            raise Refusal(
                f"{self.label} holds ints, so it cannot take the floats of a {given}; "
                "divide with //, or convert each axis with int() or round()",
                loc,
            )

    def from_stored(self, context: Any, builder: Any, stored: list[Any]) -> Any:
        """Emit the conversion of what the columns hold to what a kernel reads."""
        if self.is_vector:
            return cgutils.pack_array(builder, stored)
        return _from_stored(context, builder, self.fields[0], stored[0])

    def to_stored(self, context: Any, builder: Any, value: Any, given: Any) -> list[Any]:
        """Emit the check of a value of type `given`, and its conversion for each column."""
        if self.is_vector:
            vector = pack(self.read_type, axes(context, builder, value, given, len(self.fields)))
            return list(cgutils.unpack_tuple(builder, vector))
        (field,) = self.fields
        stored = _to_stored(context, builder, field, value, given)
        _check(context, builder, field, stored)
        return [builder.trunc(stored, llvm.IntType(8)) if field.kind.is_bool else stored]


def _accepts(field: Field, value: Any) -> bool:
    """Whether a value of this Numba type can be assigned to the field."""
    if isinstance(value, types.Optional):
        return _accepts(field, value.type)
    if isinstance(value, types.NoneType):
        return field.kind.is_optional_entity
    if isinstance(value, types.Float):
        return field.kind.is_float
    return is_integer(value)


def _from_stored(context: Any, builder: Any, field: Field, stored: Any) -> Any:
    if field.kind.is_enum:
        return stored
    if field.kind.is_optional_entity:
        some = context.make_optional_value(builder, types.int64, stored)
        none = context.make_optional_none(builder, types.int64)
        return builder.select(cgutils.is_null(builder, stored), none, some)
    return context.cast(builder, stored, field.stored_type, field.read_type)


def _to_stored(context: Any, builder: Any, field: Field, value: Any, given: Any) -> Any:
    """Emit the conversion of an assigned value, of type `given`, to what the column holds."""
    if isinstance(given, types.NoneType):
        return context.get_constant(types.int64, 0)
    if isinstance(given, types.Optional) and field.kind.is_optional_entity:
        optional = context.make_helper(builder, given, value)
        entity = _to_stored(context, builder, field, optional.data, given.type)
        return builder.select(cgutils.as_bool_bit(builder, optional.valid), entity, entity.type(0))
    if isinstance(given, types.Optional):
        present = context.cast(builder, value, given, given.type)
        return _to_stored(context, builder, field, present, given.type)
    if isinstance(given, types.IntEnumMember):
        given = given.dtype
    # A bool stays wide until it has been checked, or 256 would pass for 0.
    wanted = types.int64 if field.kind.is_bool else field.stored_type
    return context.cast(builder, value, given, wanted)


def _check(context: Any, builder: Any, field: Field, value: Any) -> None:
    """Emit code that raises for a value that fits the column and would make no sense in it."""
    error: type[Exception]
    if field.kind.is_enum:
        error = EcsValueError
        message = f"{field.label} takes only members of {field.enum.__name__}"
        is_valid = cgutils.false_bit
        for member in field.enum:
            is_valid = builder.or_(
                is_valid, builder.icmp_signed("==", value, value.type(int(member)))
            )
    elif field.kind.is_bool or field.kind.is_entity:
        most = 1 if field.kind.is_bool else MAX_ID
        error = EcsOverflowError
        message = f"a value is out of range for {field.label}; give 0 to {most}"
        is_valid = builder.icmp_unsigned("<=", value, value.type(most))
    else:
        return
    with builder.if_then(builder.not_(is_valid), likely=False):
        context.call_conv.return_user_exc(builder, error, (message,))
