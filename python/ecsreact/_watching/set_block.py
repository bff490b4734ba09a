"""The `columns()` block of an entity set.

Reading, converting and assigning fields is the work of `Columns`, as in a world's block. This
holds the working copies, and finds the cells that differ when the block ends.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import SetBase
from .._data.columns import Block, Columns, array_named, of_block
from .._errors import ClosedError, EcsValueError
from .._schema.vectors import VectorLayout

# A world's block tells its types apart by a key. A set has one type, so any key will do.
_ONLY_KEY = (0, 0)


class SetBlock(Block):
    """A set's values as they were when the block opened, and a copy of each field used since."""

    def __init__(self, entity_set: SetBase[Any]) -> None:
        self._set = entity_set
        self.ids, values = entity_set._snapshot()
        self._values = values
        self._start = list(Columns.to_dict(values).values())
        self._working: dict[int, NDArray[Any]] = {}
        self.is_open = True

    def columns(self) -> Columns[Any]:
        return of_block(self._set._schema, self, _ONLY_KEY, True)

    def check_open(self, key: tuple[int, int]) -> None:
        if not self.is_open:
            raise ClosedError("this columns() block has ended; use its fields inside the `with`")

    def column(self, key: tuple[int, int], field: int) -> NDArray[Any]:
        self.check_open(key)
        return self._working.setdefault(field, self._start_of(field).copy())

    def _vector(self, field: int) -> VectorLayout | None:
        """The vector with this number, if it is not that of a field."""
        beyond = field - len(self._start)
        return self._set._schema.layout.vectors[beyond] if beyond >= 0 else None

    def _start_of(self, field: int) -> NDArray[Any]:
        vector = self._vector(field)
        return array_named(self._values, vector.name) if vector else self._start[field]

    def write_back(self) -> None:
        """Store the cells that differ, once every field has passed its checks."""
        schema = self._set._schema
        patches = []
        for field, values in sorted(self._working.items()):
            start = self._start_of(field)
            vector = self._vector(field)
            if values.shape != start.shape or values.dtype != start.dtype:
                label = (vector or schema.layout.fields[field]).label
                raise EcsValueError(f"the array of {label} was reshaped; leave it as it was given")
            differs = _differing(start, values)
            if vector:
                # A vector that differs in any axis is written whole.
                rows = np.asarray(differs.any(axis=1))
                axes = zip(vector.axes, np.ascontiguousarray(values.T), strict=True)
                patches += [(axis, rows, numbers) for axis, numbers in axes]
                continue
            if start.dtype == object:
                for value in values[differs]:
                    schema.coerce(field, value)  # Raises if the field does not take the value.
            patches.append((field, differs, values))
        self._set._patch(self.ids, patches)


def _differing(start: NDArray[Any], values: NDArray[Any]) -> NDArray[np.bool_]:
    """A mask of the cells that differ: objects by identity, and numbers by their bits."""
    if start.dtype == object:
        return np.array([old is not new for old, new in zip(start, values, strict=True)], bool)
    bits = f"u{start.itemsize}"
    differs: NDArray[np.bool_] = start.view(bits) != values.view(bits)
    return differs
