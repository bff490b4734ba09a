"""Checks that the saved edges of a symmetric relation come in pairs, each with one value."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import FormatError
from ..formats import column_bytes, records
from ..formats.damage import damaged, printable
from ..formats.edge_keys import keys_of
from ..formats.records import Ids
from .equality import same
from .world_arrays import rows_of


class Pairs:
    """Matches each edge of a relation that is symmetric now with its reverse."""

    def __init__(self, name: str, sources: Ids, targets: Ids, *, was_symmetric: bool) -> None:
        self._name = printable(name)
        self._sources = sources
        self._targets = targets
        self._was_symmetric = was_symmetric
        forward, backward = keys_of((sources, targets), (targets, sources))
        order = np.argsort(forward, kind="stable")
        reverses = order[np.searchsorted(forward, backward, "right", order) - 1]
        self._is_alone = forward[reverses] != backward
        rows = np.arange(len(sources))
        # For each edge, the row of whichever of its pair comes first.
        self._firsts = np.where(self._is_alone, rows, np.minimum(rows, reverses))

    def check_complete(self) -> None:
        """Raises `FormatError` if an edge lacks its reverse."""
        self._refuse_any(self._is_alone, "has no reverse")

    def check_values(self, columns: Iterable[NDArray[Any]]) -> None:
        """Raises `FormatError` if an edge's value is not that of its reverse."""
        for column in columns:
            firsts = column[self._firsts]
            if column.dtype == object:
                is_equal = np.fromiter(map(same, column, firsts), bool, len(column))
            else:
                bits = f"u{column.itemsize}"
                is_equal = column.view(bits) == firsts.view(bits)
            self._refuse_any(~is_equal, "differs in value from its reverse")

    def check_saved_values(self, info: records.TypeInfo, columns: list[memoryview]) -> None:
        # An encode= need not give the same result twice.
        if not (info.is_encoded and info.is_symmetric):
            arrays = column_bytes.split(info, columns, len(self._sources))
            self.check_values(
                np.fromiter(map(bytes, array), object) if array.dtype == object else array
                for array in arrays
            )

    def shared(self, columns: dict[str, Any]) -> dict[str, Any]:
        """The columns with one value for each pair, so that its edges share their objects."""
        return rows_of(columns, self._firsts)

    def _refuse_any(self, is_wrong: NDArray[np.bool_], fault: str) -> None:
        if not is_wrong.any():
            return
        row = is_wrong.argmax()
        edge = f"the edge from {self._sources[row]} to {self._targets[row]} {fault}"
        if self._was_symmetric:
            raise damaged(f"{self._name} is symmetric, and {edge}")
        raise FormatError(
            f"{self._name} has become symmetric since it was saved, and {edge}; read the data "
            "without symmetric=True, give each edge an equal reverse, and save it again"
        )
