"""The state that `pickle` and `copy` carry. Old pickles must keep loading, as files must."""

from collections.abc import Callable
from types import MemberDescriptorType
from typing import Any

from ..._core import Query, WorldBase
from ..._schema.layout import layout_of
from ..._systems.clock import Clock
from ..formats import envelope
from . import enum_numbers, snapshots, type_order, world_arrays
from .symmetry import Pairs

_PRIVATE_PREFIX = "_ecs_"


def state_of(world: Any) -> dict[str, Any]:
    """A world's entities, clock and resources, and the attributes that a subclass has added."""
    arrays, order = world._exclusively(
        lambda: (world_arrays.capture(world, lambda cls: True), type_order.for_pickle(world))
    )
    attributes: Any = object.__getstate__(world)
    if isinstance(attributes, tuple):  # A subclass has __slots__.
        attributes = attributes[0] | attributes[1]
    return {
        "format": envelope.VERSION,
        "tick": arrays.tick,
        "clock": tuple(arrays.clock),
        "order": order,
        "spare": arrays.spare,
        "tables": arrays.tables,
        "values": arrays.values,
        "members": enum_numbers.numbers_in(arrays.values),
        "edges": arrays.edges,
        "symmetric": [cls for cls in arrays.edges if layout_of(cls).is_symmetric],
        "resources": dict(world.resources),
        "reaction_limit": world._reaction_limit(),
        "attributes": {
            name: value
            for name, value in attributes.items()
            if not name.startswith(_PRIVATE_PREFIX)
        },
    }


def _pair_edges(saved: dict[str, Any]) -> None:
    """Checks the edges of each relation that has become symmetric since it was pickled."""
    for cls, ends in saved["edges"].items():
        if layout_of(cls).is_symmetric and cls not in saved.get("symmetric", ()):
            columns = saved["values"].get(cls, {})
            pairs = Pairs(cls.__name__, *ends, was_symmetric=False)
            pairs.check_complete()
            pairs.check_values(columns.values())
            saved["values"][cls] = pairs.shared(columns)


def _order_in(saved: dict[str, Any]) -> list[type]:
    if "order" in saved:
        return type_order.from_pickle(saved["order"])
    return type_order.agreeing_with(types for types, _ in saved["tables"])


def set_state(world: Any, saved: dict[str, Any], initialise: Callable[[Any], None]) -> None:
    """Fills a blank world from what `state_of` gave. `initialise` is `World.__init__`."""
    envelope.check_version(saved["format"], "a pickled world")
    enum_numbers.renumber(saved["values"], saved.get("members", {}))
    _pair_edges(saved)
    initialise(world)
    world._set_reaction_limit(saved["reaction_limit"])
    parts = (saved[name] for name in ("spare", "tables", "values", "edges"))
    with snapshots.as_format_errors():
        type_order.meet(world, _order_in(saved))
        world_arrays.build(
            world, world_arrays.WorldArrays(saved["tick"], Clock(*saved["clock"]), *parts)
        )
    world.resources.update(saved["resources"])
    for name, value in saved["attributes"].items():
        if isinstance(getattr(type(world), name, None), MemberDescriptorType):
            object.__setattr__(world, name, value)
        else:
            vars(world)[name] = value


def reduce_query(query: Any) -> tuple[Any, ...]:
    """`Query.__reduce__`: a query is copied as its world and the calls that would build it."""
    world = query._world()
    return Query._rebuilt, (world, type_order.for_pickle(world), query._calls())


def rebuilt_query(world: WorldBase, order: list[Any], calls: list[tuple[str, list[Any]]]) -> Any:
    """`Query._rebuilt`: the reverse of `reduce_query`."""
    # A query that its own world holds is rebuilt first, and must not meet its types out of turn.
    type_order.meet(world, type_order.from_pickle(order))
    (_, selected), *refinements = calls
    query = WorldBase.query(world, *selected)
    for method, arguments in refinements:
        query = getattr(Query, method)(query, *arguments)
    return query
