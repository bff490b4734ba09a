"""Teaches Numba a handle: a component of any entity, or the value on an edge.

A kernel that sees the world takes its own row's components as handles too. As in Python, the
handle of a frozen class is a copy, and any other raises once its entity has died.
"""

import functools
from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types
from numba.extending import models, register_model

from .._schema.layout import layout_of
from .native import WORD, call_checked, refuse, word_at
from .rows import RowType, differs
from .session import (
    Location,
    Session,
    Word,
    columns_in,
    fixed,
    is_dead,
    locate,
    locate_or_else,
    needs_note,
    run_of,
)

# The positions of a handle's members. Those of a frozen one's values follow.
_COLUMNS, _ROW, _ENTITY, _TARGET = range(1, 5)


class HandleType(RowType):
    """Numba's type for a handle of one class."""

    def __init__(self, session: Session, cls: type) -> None:
        layout = layout_of(cls)
        self.session = session
        self.number = session.number(cls)
        self.is_edge = layout.role == "relation"
        super().__init__(layout, layout.role == "frozen" or layout.is_frozen)

    @property
    def key(self) -> tuple[object, ...]:
        return self.session, self.cls

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.session.mangled(f"handle {self.number}")

    def read(self, context: Any, builder: Any, value: Any, position: int) -> Any:
        if self.is_frozen:
            return builder.extract_value(value, _TARGET + position)
        self._check_life(context, builder, value)
        return builder.load(self.pointer(context, builder, value, position))

    def write(self, context: Any, builder: Any, value: Any, stored: dict[int, Any]) -> None:
        """Emit the storing of fields by position. The run is told before any bit changes."""
        self._check_life(context, builder, value)
        stores = [(new, self.pointer(context, builder, value, at)) for at, new in stored.items()]
        changes = (differs(builder, builder.load(pointer), new) for new, pointer in stores)
        is_change = functools.reduce(builder.or_, changes, cgutils.false_bit)
        run, ends = run_of(builder, value), self._ends(builder, value)
        row = builder.extract_value(value, _ROW)
        if self.is_edge:
            with builder.if_then(is_change):
                call_checked(context, builder, "note_edge_write", run, self.number, *ends, row)
        else:
            is_unnoted = needs_note(builder, self.session, run, self.cls, *ends)
            with builder.if_then(builder.and_(is_change, is_unnoted)):
                store = word_at(builder, builder.extract_value(value, _COLUMNS), -1, is_fixed=True)
                call_checked(context, builder, "note_write", run, self.number, *ends, store, row)
        for new, pointer in stores:
            builder.store(new, pointer)

    def pointer(self, context: Any, builder: Any, value: Any, position: int) -> Any:
        """Emit the finding of a native field in its column."""
        stored_type = context.get_value_type(self.fields[position - 1].stored_type)
        columns = builder.extract_value(value, _COLUMNS)
        address = word_at(builder, columns, position - 1, is_fixed=True)
        column = builder.inttoptr(address, stored_type.as_pointer())
        return builder.gep(column, [builder.extract_value(value, _ROW)])

    def _ends(self, builder: Any, value: Any) -> list[Any]:
        """The entity, or the two ends of the edge."""
        members = (_ENTITY, _TARGET) if self.is_edge else (_ENTITY,)
        return [builder.extract_value(value, member) for member in members]

    def _check_life(self, context: Any, builder: Any, value: Any) -> None:
        if self.session.despawns:
            run, ends = run_of(builder, value), self._ends(builder, value)
            has_died = functools.reduce(builder.or_, (is_dead(builder, run, end) for end in ends))
            with cgutils.if_unlikely(builder, has_died):
                check = "find_edge" if self.is_edge else "check_component"
                refuse(context, builder, check, run, self.number, *ends)


@register_model(HandleType)
class _HandleModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, handle: HandleType) -> None:
        words = types.CPointer(types.int64)
        members = [("run", words), ("columns", words)]
        members += [(name, types.int64) for name in ("row", "entity", "target")]
        if handle.is_frozen:
            members += [(f"value{at}", field.stored_type) for at, field in enumerate(handle.fields)]
        super().__init__(manager, handle, members)


def entity_of(builder: Any, handle: Any) -> Any:
    """The entity of a handle, or the source of its edge."""
    return builder.extract_value(handle, _ENTITY)


def _make(context: Any, builder: Any, handle: HandleType, is_found: Any, *members: Any) -> Any:
    """Emit the making of a handle, which may be used only if it `is_found`."""
    value = context.get_constant_null(handle)
    for position, member in enumerate(members):
        value = builder.insert_value(value, member, position)
    if not handle.is_frozen:
        return value
    result = cgutils.alloca_once_value(builder, value)
    with builder.if_then(is_found, likely=True):
        for position, field in enumerate(handle.fields, 1):
            if not field.kind.is_object:
                stored = builder.load(handle.pointer(context, builder, value, position))
                value = builder.insert_value(value, stored, _TARGET + position)
        builder.store(value, result)
    return builder.load(result)


def handle_at(
    context: Any, builder: Any, handle: HandleType, run: Any, entity: Any, location: Location
) -> tuple[Any, Any]:
    """Emit the finding of a component in a row. Gives whether it is there, and its handle."""
    columns = columns_in(builder, handle.session, run, location.table, handle.cls)
    is_found = builder.and_(location.is_alive, cgutils.is_not_null(builder, columns))
    return is_found, _make(context, builder, handle, is_found, run, columns, location.row, entity)


def find_handle(
    context: Any, builder: Any, handle: HandleType, run: Any, entity: Any
) -> tuple[Any, Any]:
    """`handle_at` for the entity that any word may or may not name. It never raises."""
    location = locate(builder, handle.session, run, entity)
    return handle_at(context, builder, handle, run, entity, location)


def handle_or_else(
    context: Any, builder: Any, handle: HandleType, run: Any, entity: Any, fail: Callable[[], None]
) -> Any:
    """`find_handle` where a miss is an error, which `fail` emits. That makes a hit quicker."""
    missed = builder.append_basic_block("missed")
    with builder.goto_block(missed):
        fail()

    def require(condition: Any) -> None:
        passed = builder.append_basic_block("passed")
        builder.cbranch(condition, passed, missed).set_weights([999, 1])
        builder.position_at_end(passed)

    _, table, row = locate_or_else(builder, handle.session, run, entity, require)
    columns = columns_in(builder, handle.session, run, table, handle.cls)
    require(cgutils.is_not_null(builder, columns))
    return _make(context, builder, handle, cgutils.true_bit, run, columns, row, entity)


def get_handle(context: Any, builder: Any, handle: HandleType, run: Any, entity: Any) -> Any:
    """Emit `world.get`, with its errors."""

    def fail() -> None:
        refuse(context, builder, "check_component", run, handle.number, entity)

    return handle_or_else(context, builder, handle, run, entity, fail)


def edge_handle(
    context: Any, builder: Any, handle: HandleType, run: Any, ends: list[Any], slot: Any
) -> tuple[Any, Any]:
    """`handle_at` for the value on an edge, which is absent if its slot is negative."""
    after_tables = fixed(builder, run, Word.TABLE_COUNT)
    columns = columns_in(builder, handle.session, run, after_tables, handle.cls)
    is_found = builder.icmp_signed(">=", slot, WORD(0))
    return is_found, _make(context, builder, handle, is_found, run, columns, slot, *ends)


def optional(context: Any, builder: Any, held: Any, is_present: Any, value: Any) -> Any:
    """Emit the making of a value of the type `Optional(held)`."""
    some = context.make_optional_value(builder, held, value)
    return builder.select(is_present, some, context.make_optional_none(builder, held))
