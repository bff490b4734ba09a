"""Teaches Numba a component of one row: a pointer to each field, and one to a "changed" flag."""

from typing import Any, NamedTuple

from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, ir, types
from numba.core.errors import TypingError
from numba.core.rewrites import Rewrite, register_rewrite
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import (
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from .._errors import EcsOverflowError, EcsValueError
from .._schema.kinds import MAX_ID, UINT64, FieldKind
from .._schema.layout import FieldLayout, Layout
from .mixed_integers import is_integer


class Field(NamedTuple):
    """What the compiled code depends on in a field."""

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


class RowType(types.Type):  # type: ignore[misc]
    """Numba's type for one component of one row."""

    def __init__(self, component: str, fields: tuple[Field, ...], is_frozen: bool) -> None:
        self.component = component
        self.fields = fields
        self.is_frozen = is_frozen
        # The name goes into the fingerprint, so it spells out the whole layout.
        members = ", ".join(
            f"{field.name}: {list(field.enum) if field.enum else field.kind.name}"
            for field in fields
        )
        prefix = "frozen " if is_frozen else ""
        super().__init__(f"{prefix}{component}({members})")

    @property
    def key(self) -> tuple[object, ...]:
        return self.component, self.fields, self.is_frozen

    @classmethod
    def of(cls, layout: Layout) -> "RowType":
        fields = tuple(Field.of(field) for field in layout.fields)
        return cls(layout.cls.__name__, fields, layout.role == "frozen")

    def find(self, name: str) -> tuple[int, Field]:
        """The position of a field's pointer, and the field."""
        for position, field in enumerate(self.fields, 1):
            if field.name == name and field.kind.is_object:
                raise TypingError(f"{field.label} holds objects, and a kernel uses native fields")
            if field.vector == name:
                raise TypingError(
                    f"{self.component}.{name} is a vector field, which a kernel cannot use; "
                    "use a columns() block, or a number field for each axis"
                )
            if field.name == name:
                return position, field
        names = ", ".join(field.name for field in self.fields if not field.vector) or "none"
        raise TypingError(f"{self.component} has no field {name!r}; a kernel can use: {names}")

    def read(self, context: Any, builder: Any, value: Any, position: int) -> Any:
        """Emit the reading of a field, as its column holds it."""
        return builder.load(builder.extract_value(value, position))

    def write(self, context: Any, builder: Any, value: Any, stored: dict[int, Any]) -> None:
        """Emit the storing of fields by position, which sets the row's flag if any bit changes."""
        flag = builder.extract_value(value, 0)
        for position, new in stored.items():
            pointer = builder.extract_value(value, position)
            is_changed = builder.zext(differs(builder, builder.load(pointer), new), llvm.IntType(8))
            builder.store(builder.or_(builder.load(flag), is_changed), flag)
            builder.store(new, pointer)


def differs(builder: Any, old: Any, new: Any) -> Any:
    """Emit the test of whether two stored values differ in any bit."""
    if isinstance(old.type, llvm.IntType):
        return builder.icmp_unsigned("!=", old, new)
    bits = llvm.IntType(32 if isinstance(old.type, llvm.FloatType) else 64)
    return builder.icmp_unsigned("!=", builder.bitcast(old, bits), builder.bitcast(new, bits))


@register_model(RowType)
class _RowModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, row: RowType) -> None:
        pointed = [types.uint8, *(field.stored_type for field in row.fields)]
        members = [
            (f"pointer{position}", types.CPointer(target))
            for position, target in enumerate(pointed)
        ]
        super().__init__(manager, row, members)


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = RowType

    def generic_resolve(self, row: RowType, name: str) -> Any:  # type: ignore[override, unused-ignore]
        return row.find(name)[1].read_type


def _accepts(field: Field, value: Any) -> bool:
    """Whether a value of this Numba type can be assigned to the field."""
    if isinstance(value, types.Optional):
        return _accepts(field, value.type)
    if isinstance(value, types.NoneType):
        return field.kind.is_optional_entity
    if isinstance(value, types.Float):
        return field.kind.is_float
    return is_integer(value)


@register_rewrite("after-inference")
class _CheckAssignments(Rewrite):  # type: ignore[misc]
    """Numba would cast whatever is assigned to the field's type, cutting a float short."""

    def match(self, function: Any, block: Any, typemap: Any, calltypes: Any) -> bool:
        for assignment in block.find_insts(ir.SetAttr):
            target = typemap[assignment.target.name]
            row = target.type if isinstance(target, types.Optional) else target
            if not isinstance(row, RowType):
                continue
            _, field = row.find(assignment.attr)
            value = types.unliteral(typemap[assignment.value.name])
            if row.is_frozen:
                raise TypingError(f"cannot assign to {field.label}: it is frozen", assignment.loc)
            if not _accepts(field, value):
                raise TypingError(
                    f"{field.label} cannot take a {value}; convert it first", assignment.loc
                )
            # Numba's table refuses to overwrite an entry.
            del calltypes[assignment]
            calltypes[assignment] = signature(types.none, target, value)
        return False


@lower_getattr_generic(RowType)  # type: ignore[untyped-decorator]
def _load(context: Any, builder: Any, row: RowType, value: Any, name: str) -> Any:
    position, field = row.find(name)
    stored = row.read(context, builder, value, position)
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


@lower_setattr_generic(RowType)  # type: ignore[untyped-decorator]
def _store(context: Any, builder: Any, call_signature: Any, values: Any, name: str) -> None:
    """Emit an assignment to a field."""
    position, field = call_signature.args[0].find(name)
    new = _to_stored(context, builder, field, values[1], call_signature.args[1])
    _check(context, builder, field, new)
    if field.kind.is_bool:
        new = builder.trunc(new, llvm.IntType(8))
    call_signature.args[0].write(context, builder, values[0], {position: new})
