"""Hands the components, tags, events and edge values that a kernel gives to a call to the core.

They go as a row of words, which `src/bindings/kernels/given.rs` describes and reads.
"""

import enum
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from llvmlite import ir as llvm  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, types

from .._errors import EcsTypeError
from .._schema.layout import Layout, layout_of
from .classes import ClassType
from .constructors import ValueType, stored_values
from .handles import HandleType, entity_of
from .native import WORD, WORDS
from .refusals import Refusal
from .session import Session, split_optional

# The words of an object field that has its default, and of one that is `None`.
_DEFAULT, _NONE = 0, 1


class _Form(enum.IntEnum):
    TAG = 0
    NATIVE = 1
    CONSTANTS = 2
    HANDLE = 3


class Given(NamedTuple):
    """An argument that is a class, a new value or a handle."""

    numba_type: Any
    """It may be optional, as what `try_get` gives is."""
    layout: Layout
    is_class: bool

    @classmethod
    def of(cls, numba_type: Any, wanted: str) -> "Given":
        """`wanted` says what the call takes, for the refusal of anything else."""
        held = _held(numba_type)
        if not isinstance(held, ClassType | ValueType | HandleType):
            raise Refusal(f"{wanted}, not a {types.unliteral(held)}")
        given = cls(numba_type, layout_of(held.cls), isinstance(held, ClassType))
        if isinstance(held, HandleType) and held.is_edge and given.has_objects:
            raise Refusal(
                f"a kernel cannot pass on an edge of {given.name}, which holds objects; "
                f"pass {given.name}(...) instead"
            )
        return given

    @property
    def name(self) -> str:
        return self.layout.cls.__name__

    @property
    def has_objects(self) -> bool:
        return any(field.kind.is_object for field in self.layout.fields)

    def words(self, context: Any, builder: Any, session: Session, value: Any) -> list[Any]:
        """Emit the reading of the value as it is now."""
        held = _held(self.numba_type)
        if held is not self.numba_type:
            is_none, value = split_optional(context, builder, self.numba_type, value)
            with cgutils.if_unlikely(builder, is_none):
                message = f"None is no {self.name}; test for it first"
                context.call_conv.return_user_exc(builder, EcsTypeError, (message,))
        stored = [] if self.is_class else stored_values(context, builder, held, value)
        fields = [None if one is None else _bits(builder, one) for one in stored]
        if self.is_class or not self.has_objects:
            form = _Form.TAG if self.is_class else _Form.NATIVE
        elif isinstance(held, HandleType):
            form = _Form.HANDLE
            fields = [entity_of(builder, value) if bits is None else bits for bits in fields]
        else:
            form = _Form.CONSTANTS
            self._name_constants(held, fields)
        head = (session.number(self.layout.cls), int(form), len(fields))
        return [*map(WORD, head), *fields]

    def _name_constants(self, made: ValueType, words: list[Any]) -> None:
        """Fill in the words of the object fields, and append the text of each string."""
        for index, constant in made.objects:
            if constant is self.layout.fields[index].default:
                words[index] = WORD(_DEFAULT)
            elif constant is None:
                words[index] = WORD(_NONE)
            else:
                text = constant.encode()
                words[index] = WORD(len(words) << 32 | len(text))
                pieces = [text[at : at + 8].ljust(8, b"\0") for at in range(0, len(text), 8)]
                words += [WORD(int.from_bytes(piece, sys.byteorder)) for piece in pieces]


def _held(numba_type: Any) -> Any:
    return numba_type.type if isinstance(numba_type, types.Optional) else numba_type


def _bits(builder: Any, stored: Any) -> Any:
    """Emit the widening of what a column holds to a word."""
    if isinstance(stored.type, llvm.DoubleType):
        return builder.bitcast(stored, WORD)
    if isinstance(stored.type, llvm.FloatType):
        stored = builder.bitcast(stored, llvm.IntType(32))
    return builder.zext(stored, WORD)


def pack(builder: Any, values: Iterable[list[Any]]) -> Any:
    """Emit the storing of the words of some values on the stack, and give their address."""
    words = [word for value in values for word in value]
    packed = cgutils.pack_array(builder, [WORD(len(words)), *words])
    return builder.bitcast(cgutils.alloca_once_value(builder, packed), WORDS)
