"""One reported change. The core fills its slots; type checkers read `change.pyi`."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import GenericAlias
from typing import Any

from .._core import Changes


@dataclass(frozen=True, slots=True)
class Change:
    """One reported change. Test `kind` to learn which of `value` and `old` it has."""

    entity: Any
    kind: Any
    value: Any
    old: Any
    related: Any
    type: Any
    type_index: Any
    tick: Any

    __class_getitem__ = classmethod(GenericAlias)


Sequence.register(Changes)
