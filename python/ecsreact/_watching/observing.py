"""Checks the arguments of `World.observe` and its variants, and has the core add the observer."""

from collections.abc import Callable
from typing import Any

from .._checks import check_callback
from .._core import Observer, Query, Rows, WorldBase
from .._errors import EcsTypeError, EcsValueError, shown
from .._schema.bases import Abstract, ChangeKind, Disabled, Event
from .._schema.layout import layout_of
from .event_kinds import ARRIVALS, DEPARTURES


def as_query(world: WorldBase, what: object) -> "Query[*tuple[Any, ...]]":
    """The query that a query or a type stands for."""
    if isinstance(what, Query):
        world._check_own(what)
        return what
    if isinstance(what, Rows):
        raise EcsTypeError(
            f"a watcher cannot follow the Rows {shown(what)}; "
            "give it the query, without among(), shuffled() or by_depth()"
        )
    if not isinstance(what, type):
        raise EcsTypeError(f"a query or a type is needed, not {shown(what)}")
    match layout_of(what).role:
        case "tag":
            return world.query().having(what)
        case "relation":
            return world.query().related(what)
        case _:
            return world.query(what)


def observe(
    world: WorldBase,
    event: Any,
    what: object,
    callback: Callable[[Any], object],
    entity: Any,
    user_data: object,
    existing: bool,
) -> Observer:
    """Carry out `World.observe`."""
    is_custom = isinstance(event, type) and issubclass(event, Event)
    is_built_in = isinstance(event, type) and event in ARRIVALS + DEPARTURES
    if not is_custom and not is_built_in:
        raise EcsTypeError(
            f"observe() takes OnAdd or its like, or an Event class, first; not {shown(event)}"
        )
    check_callback(callback, "an observer's callback")
    if existing and event not in ARRIVALS:
        raise EcsValueError(f"{event.__name__} never fires for what is there; drop existing=")
    if is_custom and what is None:
        what = world.query().including(Disabled, Abstract)
    # The core knows each kind of observer by a name.
    kind = "triggered" if is_custom else event.__name__
    query = as_query(world, what)
    return query._observe((kind, event), callback, entity, user_data, bool(existing))


def observe_structural_changes(world: WorldBase, listener: object) -> Observer:
    """Carry out `World.observe_structural_changes`."""
    # The core takes a method, or `None`, for each `ChangeKind` in order.
    methods = tuple(_method_for(listener, kind) for kind in ChangeKind)
    if isinstance(listener, type) or all(method is None for method in methods):
        raise EcsTypeError(
            f"{shown(listener)} is no object with a method such as on_entity_created; "
            "pass an instance of a subclass of StructuralObserver"
        )
    for kind, method in zip(ChangeKind, methods, strict=True):
        if method is not None:
            check_callback(method, _method_name(kind))
    return world.query()._observe(("structural", None), methods, None, None, False)


def _method_name(kind: ChangeKind) -> str:
    return f"on_{kind.name.lower()}"


def _method_for(listener: object, kind: ChangeKind) -> Any:
    if kind is ChangeKind.VALUE_CHANGED:
        return None  # A change of value is not structural.
    return getattr(listener, _method_name(kind), None)
