"""The data that every contender starts from, and the form in which results are compared."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# With this step and whole starting values, every sum is exact even in xecs's 32-bit floats.
DT = 0.5
# The entities in a world where the cost of a call decides.
SMALL = 200

Start = tuple[float, float, float, float]
Floats = NDArray[np.float64]


def _start(index: Any) -> tuple[Any, Any, Any, Any]:
    return 0.0 + index % 4096, 0.0 + index // 4096, 1.0 + index % 3, -1.0 - index % 5


def starts(size: int) -> Iterator[Start]:
    """Each entity's x, y, vx and vy; no two share a position, and all of them move."""
    return map(_start, range(size))


def start_columns(size: int) -> Floats:
    """The same values as four contiguous arrays."""
    return np.array(_start(np.arange(size)))


def picks(size: int, count: int) -> Iterator[list[int]]:
    """Endless random choices of `count` different indexes, the same for every contender."""
    random = np.random.default_rng(0)
    while True:
        yield random.choice(size, count, replace=False).tolist()


def sorted_rows(rows: ArrayLike) -> Floats:
    """Rows in an order that does not depend on how a contender stores them."""
    table = np.asarray(rows, np.float64)
    return table[np.lexsort(table.T[::-1])]


def sorted_columns(columns: Iterable[ArrayLike]) -> Floats:
    """`sorted_rows` for a table given as its columns."""
    return sorted_rows(np.column_stack(list(columns)))
