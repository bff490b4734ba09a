"""The run of a kernel that sees the world, as its compiled code knows it.

That code holds a pointer to the run, whose first words `src/world/bulk/session/context.rs` lays
out. Through them it finds any entity's row, and the columns of any class that the kernel names.
"""

import enum
import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, types
from numba.extending import models, register_model

from .._errors import EcsTypeError
from .._schema.layout import layout_of
from .mixed_integers import plain_type
from .native import WORD, WORDS, word_at
from .refusals import Refusal
from .rows import RowType

_BYTE = llvm.IntType(8)
_HALF = llvm.IntType(32)
# A generation, a table and a row.
_SLOT = llvm.ArrayType(_HALF, 3)


class Word(enum.IntEnum):
    """The words at the start of a run."""

    SLOTS = 0
    SLOT_COUNT = 1
    TABLE_COUNT = 2
    DIRECTORY = 3
    MARKS = 4
    ARENA_START = 5
    ARENA = 6
    BATCH = 8
    LAST_UNSIGNED_ID = 9
    WRAP_SIZES = 10


@dataclass(frozen=True)
class Session:
    """What is settled about a run when its loop is compiled."""

    classes: tuple[type, ...]
    """Compiled code knows a class by its position here."""
    despawns: bool
    """Whether an entity may die during the run. If none may, the code does not test for that."""
    is_parallel: bool
    """Whether the kernel may only read the world."""

    def number(self, cls: type) -> int:
        if cls not in self.classes:
            raise Refusal(
                f"the kernel reaches {cls.__name__} in a way that cannot be followed; "
                "name the class in the kernel's own code"
            )
        return self.classes.index(cls)

    @functools.cached_property
    def description(self) -> str:
        """All that compiled code depends on, in words that are the same in every process."""
        layouts = map(layout_of, self.classes)
        classes = [(RowType.of(one).name, one.role, one.is_frozen) for one in layouts]
        return repr((classes, self.despawns, self.is_parallel))

    def mangled(self, name: str) -> tuple[str, tuple[()]]:
        """A type's part in the names of symbols, which must differ between sessions that do."""
        return f"{name} {hashlib.sha256(self.description.encode()).hexdigest()[:16]}", ()


class SessionArgument(types.Type):  # type: ignore[misc]
    """Numba's type for an argument that the loop makes from the run: the world, or a space."""

    def __init__(self, name: str, session: Session) -> None:
        self.session = session
        super().__init__(name)

    @property
    def key(self) -> tuple[object, ...]:
        return self.name, self.session

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.session.mangled(self.name)


class SessionArgumentModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, argument: SessionArgument) -> None:
        members = [("run", types.CPointer(types.int64)), ("index", types.int64)]
        super().__init__(manager, argument, members)


class WorldType(SessionArgument):
    def __init__(self, session: Session) -> None:
        super().__init__("World", session)


register_model(WorldType)(SessionArgumentModel)


def run_of(builder: Any, value: Any) -> Any:
    """The pointer to the run of a world, a space or a handle."""
    return builder.extract_value(value, 0)


def index_of(builder: Any, space: Any) -> Any:
    """The position of a space among those of its run."""
    return builder.extract_value(space, 1)


def arena_of(builder: Any, run: Any) -> Any:
    """The pointer to the arena for the results of lookups."""
    return builder.gep(run, [WORD(int(Word.ARENA))])


def fixed(builder: Any, run: Any, word: Word) -> Any:
    """Emit the reading of a word that stays as it is during the run."""
    return word_at(builder, run, int(word), is_fixed=True)


def is_entity(given: Any) -> bool:
    """Whether a value of this Numba type is an integer, as an id is, or else `None`."""
    return isinstance(plain_type(given), types.Integer | types.IntEnumMember | types.NoneType)


def expect_entity(given: Any) -> None:
    if not is_entity(given):
        raise Refusal(f"an entity is the int that spawn() returned, not a {plain_type(given)}")


def entity_value(
    context: Any, builder: Any, run: Any, given: Any, value: Any, is_target: bool = False
) -> Any:
    """Emit the conversion of a value of the type `given` to an id. `None` raises."""
    if isinstance(given, types.Optional | types.NoneType):
        is_none, value = split_optional(context, builder, given, value)
        message = (
            "None is no target, and never means any; give an entity, or leave the target out"
            if is_target
            else "an entity is the int that spawn() returned, not None"
        )
        with cgutils.if_unlikely(builder, is_none):
            context.call_conv.return_user_exc(builder, EcsTypeError, (message,))
    integer = plain_type(given)
    if isinstance(integer, types.NoneType):
        return value
    entity = context.cast(builder, value, getattr(integer, "dtype", integer), types.int64)
    if integer == types.uint64:
        builder.store(entity, builder.gep(run, [WORD(int(Word.LAST_UNSIGNED_ID))]))
    return entity


def split_optional(context: Any, builder: Any, given: Any, value: Any) -> tuple[Any, Any]:
    """Emit the test of whether a value is `None`, and give what it holds if it is not."""
    if isinstance(given, types.NoneType):
        return cgutils.true_bit, WORD(0)
    if isinstance(given, types.Optional):
        optional = context.make_helper(builder, given, value)
        return builder.not_(cgutils.as_bool_bit(builder, optional.valid)), optional.data
    return cgutils.false_bit, value


class Location(NamedTuple):
    """Where an entity's row is. Unless it is alive, the table is 0 and the row means nothing."""

    is_alive: Any
    table: Any
    row: Any


def _slot_of(builder: Any, entity: Any) -> Any:
    return builder.and_(entity, WORD(0xFFFF_FFFF))


def _read_slot(builder: Any, run: Any, slot: Any) -> list[Any]:
    slots = builder.inttoptr(fixed(builder, run, Word.SLOTS), _SLOT.as_pointer())
    parts = [builder.load(builder.gep(slots, [slot, _HALF(part)])) for part in range(_SLOT.count)]
    return [builder.zext(part, WORD) for part in parts]


def locate_turn(builder: Any, run: Any, entity: Any) -> Location:
    """Emit the finding of an entity that is known to be alive."""
    _, table, row = _read_slot(builder, run, _slot_of(builder, entity))
    return Location(cgutils.true_bit, table, row)


def locate(builder: Any, session: Session, run: Any, entity: Any) -> Location:
    """Emit the finding of the entity that any word may or may not name."""
    slot = _slot_of(builder, entity)
    has_slot = builder.icmp_unsigned("<", slot, fixed(builder, run, Word.SLOT_COUNT))
    # No entity ever has slot 0.
    slot = builder.select(has_slot, slot, WORD(0))
    generation, table, row = _read_slot(builder, run, slot)
    is_alive = builder.and_(
        builder.icmp_unsigned("==", generation, builder.lshr(entity, WORD(32))),
        builder.icmp_unsigned("<", table, fixed(builder, run, Word.TABLE_COUNT)),
    )
    if session.despawns:
        is_alive = builder.and_(is_alive, builder.not_(is_dead(builder, run, slot)))
    return Location(is_alive, builder.select(is_alive, table, WORD(0)), row)


def locate_or_else(
    builder: Any, session: Session, run: Any, entity: Any, require: Callable[[Any], None]
) -> Location:
    """`locate` with a branch for each test. `require` emits one, and leaves if it fails."""
    slot = _slot_of(builder, entity)
    require(builder.icmp_unsigned("<", slot, fixed(builder, run, Word.SLOT_COUNT)))
    generation, table, row = _read_slot(builder, run, slot)
    require(builder.icmp_unsigned("==", generation, builder.lshr(entity, WORD(32))))
    require(builder.icmp_unsigned("<", table, fixed(builder, run, Word.TABLE_COUNT)))
    if session.despawns:
        require(builder.not_(is_dead(builder, run, slot)))
    return Location(cgutils.true_bit, table, row)


def _directory_entry(builder: Any, session: Session, run: Any, table: Any, cls: type) -> Any:
    directory = builder.inttoptr(fixed(builder, run, Word.DIRECTORY), WORDS)
    entry = builder.add(builder.mul(table, WORD(len(session.classes))), WORD(session.number(cls)))
    return word_at(builder, directory, entry, is_fixed=True)


def columns_in(builder: Any, session: Session, run: Any, table: Any, cls: type) -> Any:
    """Emit the finding of the addresses of a class's columns in a table. Null if it has none."""
    return builder.inttoptr(_directory_entry(builder, session, run, table, cls), WORDS)


def needs_note(builder: Any, session: Session, run: Any, cls: type, entity: Any) -> Any:
    """Emit the test of whether the run must be told before a component changes."""
    last_row = builder.add(fixed(builder, run, Word.TABLE_COUNT), WORD(1))
    needs_none = _directory_entry(builder, session, run, last_row, cls)
    mark = _mark_of(builder, run, 1 + session.number(cls), entity)
    return builder.icmp_unsigned("<", builder.zext(mark, WORD), needs_none)


def _mark_of(builder: Any, run: Any, region: int, entity: Any) -> Any:
    """Emit the reading of one of the marks of an entity that was alive before the run."""
    marks = builder.inttoptr(fixed(builder, run, Word.MARKS), _BYTE.as_pointer())
    start = builder.mul(fixed(builder, run, Word.SLOT_COUNT), WORD(region))
    return builder.load(builder.gep(marks, [builder.add(start, _slot_of(builder, entity))]))


def is_dead(builder: Any, run: Any, entity: Any) -> Any:
    """Emit the test of whether an entity that was alive before the run has been despawned."""
    return cgutils.is_not_null(builder, _mark_of(builder, run, 0, entity))
