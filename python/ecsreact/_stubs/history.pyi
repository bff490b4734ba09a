"""Histories."""

from types import GenericAlias
from typing import Any, Generic, TypeVar, final

from .._watching.diff import Diff
from .closing import _ClosesOnExit
from .ids import _Id

_T_co = TypeVar("_T_co", covariant=True)

@final
class History(_ClosesOnExit, Generic[_T_co]):
    """Compares a type's values with those that were last balanced. Made by `World.history`."""

    def diff(self, entity: _Id) -> Diff[_T_co]:
        """Compare the entity's value with the one last balanced. This changes nothing."""

    def balance(self, entity: _Id) -> Diff[_T_co]:
        """Return what `diff` would, and accept the current value."""

    def diff_all(self) -> list[Diff[_T_co]]:
        """Return every `Diff` that is a change."""

    def balance_all(self) -> list[Diff[_T_co]]:
        """Return what `diff_all` would, and accept every current value."""

    def close(self) -> None:
        """Forget the balanced values. Closing again does nothing."""

    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...
