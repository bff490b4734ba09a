"""`Edges`: some edges of one relation as arrays."""

from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._errors import EcsTypeError
from .columns import Columns, edges_to_arrow

if TYPE_CHECKING:
    import pyarrow  # type: ignore[import-untyped, import-not-found, unused-ignore]

_R_co = TypeVar("_R_co", covariant=True)


class Edges(Generic[_R_co]):
    """The result of `world.edges()`: a row for each edge, in read-only arrays.

    It is a copy, which later changes to the world leave as it is.

    Examples:
        >>> from ecsreact import Relation, World
        >>> class Follows(Relation): ...
        >>> world = World()
        >>> ann, bob, cy = world.spawn_batch(3).tolist()
        >>> world.relate_batch([cy, bob], Follows, ann)
        >>> found = world.edges(Follows)
        >>> found
        <Edges of Follows: 2 edges>
        >>> found.sources.tolist() == [bob, cy]
        True
    """

    __slots__ = ("_relation", "_sources", "_targets", "_values")
    _relation: type
    _sources: NDArray[np.int64]
    _targets: NDArray[np.int64]
    _values: Columns[_R_co]

    def __init__(self) -> None:
        raise EcsTypeError("Edges come from world.edges()")

    @property
    def sources(self) -> NDArray[np.int64]:
        """The entity at which each edge starts."""
        return self._sources

    @property
    def targets(self) -> NDArray[np.int64]:
        """The entity at which each edge ends."""
        return self._targets

    @property
    def values(self) -> Columns[_R_co]:
        """An array for each field of the relation: `found.values.weight`."""
        return self._values

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """Return the arrays as for a data frame: `source`, `target`, and `value.<field>`."""
        values = {f"value.{name}": array for name, array in Columns.to_dict(self._values).items()}
        return {"source": self._sources, "target": self._targets} | values

    def to_arrow(self) -> "pyarrow.Table":
        """Return a `pyarrow.Table` with the names of `to_dict()`. It needs the `arrow` extra."""
        return edges_to_arrow(self._sources, self._targets, self._values)

    def __len__(self) -> int:
        return len(self._sources)

    def __reduce__(self) -> NoReturn:
        raise EcsTypeError("Edges cannot be copied or pickled; use to_dict() for their arrays")

    def __repr__(self) -> str:
        count = "1 edge" if len(self) == 1 else f"{len(self):,} edges"
        return f"<Edges of {self._relation.__name__}: {count}>"


def of_arrays(
    relation: type, sources: NDArray[np.int64], targets: NDArray[np.int64], values: Columns[Any]
) -> Edges[Any]:
    """Make the result of `world.edges()` from its read-only arrays."""
    edges: Edges[Any] = object.__new__(Edges)
    edges._relation = relation
    edges._sources = sources
    edges._targets = targets
    edges._values = values
    return edges


def is_one_id(given: Any) -> bool:
    """Whether one side of a batch of edges is a lone value, and no collection of ids."""
    if hasattr(given, "__array__"):
        return getattr(given, "ndim", 1) == 0
    return given is None or hasattr(given, "__index__")
