"""What the Python half declares types and reaches columns with."""

from types import TracebackType
from typing import (
    Any,
    Self,
    TypeVar,
    final,
)

from numpy.typing import NDArray
from typing_extensions import disjoint_base

from .._schema.layout import Layout

_T = TypeVar("_T")

@final
class Schema:
    """What the core knows of a class."""

    def __new__(cls, layout: Layout) -> Self: ...
    @property
    def layout(self) -> Layout: ...
    def coerce(self, index: int, value: object) -> Any:
        """Return a value as the field would hold it, or raise if the field does not take it."""

    def track(self, value: object) -> None:
        """Show an instance to the garbage collector."""

    def track_new_instances(self) -> None:
        """Show each instance made from now on to the garbage collector."""

    def seal(self, value: _T) -> _T:
        """Return a read-only copy of an instance."""

    def check(self, index: int, values: NDArray[Any]) -> None:
        """Refuse an array, of the field's own type, that holds a value the field does not take."""

# Declaring `__getattribute__` or `__setattr__` here would make checkers accept a misspelt field.
@disjoint_base
class Instance:
    """The native base of components and events: detached values, or a live handle."""

    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def __copy__(self) -> Self:
        """Return a detached copy."""

@final
class Block:
    """The working copy behind `Query.columns`."""

    def __enter__(self) -> tuple[Any, ...]: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...
    def check_open(self, key: tuple[int, int]) -> None:
        """Raise `ClosedError` unless the block that `key` came from is still open."""

    def column(self, key: tuple[int, int], field: int) -> NDArray[Any]:
        """Return a new array of one field's starting values."""

def add_field(cls: type[Instance], name: str) -> None:
    """Give the class a descriptor for one field."""

def set_allocator(cls: type) -> None:
    """Make instances of the class usable even when they are allocated without `__new__`."""

def use_python_constructor(cls: type) -> None:
    """Make calls of the class go through `__new__` and `__init__`."""

def can_hold(bytes: int) -> bool:
    """Tell whether that much memory is free."""
