"""The methods of `World` that register observers, as type checkers see them."""

from collections.abc import Callable
from typing import Any, Never, TypeAlias, TypeVar, overload

from .._core import Observer, Query, WorldBase
from .._schema.bases import Event
from .._stubs.ids import _Id
from .events import ObserverEvent, _Kind

_T = TypeVar("_T")
_K = TypeVar("_K", bound=_Kind)
_Own = TypeVar("_Own", bound=Event)

_Callback: TypeAlias = Callable[[ObserverEvent[_K, _T]], object]
# A query that selects no component, or several, does not tell which one an event is about.
_Mixed: TypeAlias = Query[()] | Query[Any, Any, *tuple[Any, ...]]

def as_query(world: WorldBase, what: object) -> Query[*tuple[Any, ...]]: ...

class Observing(WorldBase):
    @overload
    def observe(
        self,
        event: type[_K],
        what: type[_T] | Query[_T],
        callback: _Callback[_K, _T],
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Observer:
        """Call `callback(event)` at the moment of a change, until the observer is closed.

        `entity=` limits it to one entity, and `existing=True` first fires for what is there.
        """
    @overload
    def observe(
        self,
        event: type[_K],
        what: _Mixed,
        callback: _Callback[_K, Never],
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Observer:
        """Call `callback(event)` at the moment of a change, until the observer is closed.

        `entity=` limits it to one entity, and `existing=True` first fires for what is there.
        """
    @overload
    def observe(
        self,
        event: type[_Own],
        what: None,
        callback: _Callback[_Own, Never],
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Observer:
        """Call `callback(event)` at the moment of a change, until the observer is closed.

        `entity=` limits it to one entity, and `existing=True` first fires for what is there.
        """
    @overload
    def on(
        self,
        event: type[_K],
        what: type[_T] | Query[_T],
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Callable[[_Callback[_K, _T]], Observer]:
        """`observe` as a decorator. The name then holds the `Observer`."""
    @overload
    def on(
        self,
        event: type[_K],
        what: _Mixed,
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Callable[[_Callback[_K, Never]], Observer]:
        """`observe` as a decorator. The name then holds the `Observer`."""
    @overload
    def on(
        self,
        event: type[_Own],
        what: None = None,
        *,
        entity: _Id | None = None,
        user_data: object = None,
        existing: bool = False,
    ) -> Callable[[_Callback[_Own, Never]], Observer]:
        """`observe` as a decorator. The name then holds the `Observer`."""
    def observe_structural_changes(self, obj: object) -> Observer:
        """Call those methods of `StructuralObserver` that `obj` has, right after each change."""
