"""The methods of `World` that register observers. Type checkers read `_observing.pyi`."""

from collections.abc import Callable
from typing import Any

from .._checks import check_callback
from .._core import Observer, Query, WorldBase
from .._errors import EcsTypeError, EcsValueError, shown
from .._schema.bases import Abstract, ChangeKind, Disabled, Event
from .._schema.layout import layout_of
from . import events

_ARRIVALS = (
    events.OnAdd,
    events.OnSet,
    events.OnChanged,
    events.OnRelationSet,
    events.OnEnter,
)
_DEPARTURES = (events.OnRemove, events.OnRelationRemove, events.OnExit)


def as_query(world: WorldBase, what: Any) -> Any:
    """The query that a query or a type stands for."""
    if isinstance(what, Query):
        world._check_own(what)
        return what
    if not isinstance(what, type):
        raise EcsTypeError(f"a query or a type is needed, not {shown(what)}")
    match layout_of(what).role:
        case "tag":
            return world.query().having(what)
        case "relation":
            return world.query().related(what)
        case _:
            return world.query(what)


class Observing(WorldBase):
    def observe(
        self,
        event: Any,
        what: Any,
        callback: Callable[[Any], object],
        *,
        entity: Any = None,
        user_data: Any = None,
        existing: bool = False,
    ) -> Observer:
        """Call `callback(event)` at the moment of a change, until the observer is closed.

        Args:
            event: `OnAdd` or another built-in event, or an `Event` class.
            what: A query, or a type that stands for one. With an `Event` class, `None` means any.
            entity: Observe this entity alone, and close when it dies.
            user_data: Given back as `event.user_data`.
            existing: First fire for what is already there.
        """
        is_class = isinstance(event, type)
        is_own = is_class and issubclass(event, Event)
        if not is_own and not (is_class and event in _ARRIVALS + _DEPARTURES):
            raise EcsTypeError(
                f"observe() takes OnAdd or its like, or an Event class, first; not {shown(event)}"
            )
        check_callback(callback, "an observer's callback")
        if existing and event not in _ARRIVALS:
            raise EcsValueError(f"{event.__name__} never fires for what is there; drop existing=")
        if is_own and what is None:
            what = self.query().including(Disabled, Abstract)
        named = ("triggered" if is_own else event.__name__, event)
        return as_query(self, what)._observe(named, callback, entity, user_data, bool(existing))

    def on(
        self,
        event: Any,
        what: Any = None,
        *,
        entity: Any = None,
        user_data: Any = None,
        existing: bool = False,
    ) -> Callable[[Callable[[Any], object]], Observer]:
        """`observe` as a decorator. The name then holds the `Observer`, which is callable."""
        options = {"entity": entity, "user_data": user_data, "existing": existing}
        return lambda callback: self.observe(event, what, callback, **options)

    def observe_structural_changes(self, obj: object) -> Observer:
        """Call those methods of `StructuralObserver` that `obj` has, right after each change."""
        methods = tuple(
            None
            if kind is ChangeKind.VALUE_CHANGED
            else getattr(obj, f"on_{kind.name.lower()}", None)
            for kind in ChangeKind
        )
        if isinstance(obj, type) or all(method is None for method in methods):
            raise EcsTypeError(
                f"{shown(obj)} is no object with a method such as on_entity_created; "
                "pass an instance of a subclass of StructuralObserver"
            )
        for kind, method in zip(ChangeKind, methods, strict=True):
            if method is not None:
                check_callback(method, f"on_{kind.name.lower()}")
        return self.query()._observe(("structural", None), methods, None, None, False)
