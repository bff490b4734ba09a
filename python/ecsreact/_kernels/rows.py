"""Teaches Numba a component of one row: a pointer to each field, and one to a "changed" flag."""

from typing import Any

from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import ir, types
from numba.core.rewrites import Rewrite, register_rewrite
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import (
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from .._schema.layout import Layout
from .fields import Attribute, Field
from .mixed_integers import plain_type
from .refusals import Refusal


class RowType(types.Type):  # type: ignore[misc]
    """Numba's type for one component of one row."""

    def __init__(self, layout: Layout, is_frozen: bool) -> None:
        self.cls = layout.cls
        self.component = layout.cls.__name__
        self.fields = tuple(map(Field.of, layout.fields))
        self.is_frozen = is_frozen
        # The name goes into the fingerprint, so it spells out the whole layout.
        members = ", ".join(
            f"{field.name}: {list(field.enum) if field.enum else field.kind.name}"
            for field in self.fields
        )
        prefix = "frozen " if is_frozen else ""
        super().__init__(f"{prefix}{self.component}({members})")

    def __str__(self) -> str:
        return self.component

    @property
    def key(self) -> tuple[object, ...]:
        return self.cls, self.is_frozen

    @classmethod
    def of(cls, layout: Layout) -> "RowType":
        return cls(layout, layout.role == "frozen")

    def find(self, name: str) -> Attribute:
        return Attribute.find(self.component, self.fields, name)

    def check_assignable(self, attribute: Attribute, loc: Any) -> None:
        """Refuse an assignment to a component that cannot be changed in place."""
        if self.is_frozen:
            raise Refusal(
                f"cannot assign to {attribute.label}: it is frozen; replace it with world.set()",
                loc,
            )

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
        return row.find(name).read_type


@register_rewrite("after-inference")
class _CheckAssignments(Rewrite):  # type: ignore[misc]
    """Numba would cast whatever is assigned to the field's type, cutting a float short."""

    def match(self, function: Any, block: Any, typemap: Any, calltypes: Any) -> bool:
        for assignment in block.find_insts(ir.SetAttr):
            target = typemap[assignment.target.name]
            row = plain_type(target)
            if not isinstance(row, RowType):
                continue
            attribute = row.find(assignment.attr)
            value = types.unliteral(typemap[assignment.value.name])
            row.check_assignable(attribute, assignment.loc)
            attribute.check_given(value, assignment.loc)
            # Numba's table refuses to overwrite an entry.
            del calltypes[assignment]
            calltypes[assignment] = signature(types.none, target, value)
        return False


@lower_getattr_generic(RowType)  # type: ignore[untyped-decorator]
def _load(context: Any, builder: Any, row: RowType, value: Any, name: str) -> Any:
    attribute = row.find(name)
    stored = [row.read(context, builder, value, position) for position in attribute.positions]
    return attribute.from_stored(context, builder, stored)


@lower_setattr_generic(RowType)  # type: ignore[untyped-decorator]
def _store(context: Any, builder: Any, call_signature: Any, values: Any, name: str) -> None:
    row, given = call_signature.args
    attribute = row.find(name)
    stored = attribute.to_stored(context, builder, values[1], given)
    row.write(context, builder, values[0], dict(zip(attribute.positions, stored, strict=True)))
