"""Entity ids as the core takes and returns them."""

from collections.abc import Sequence
from typing import (
    Any,
    Protocol,
    TypeAlias,
)

import numpy as np
from numpy.typing import NDArray

_Id: TypeAlias = int | np.integer[Any]
_Ids: TypeAlias = NDArray[np.int64]

class _Series(Protocol):
    """A pandas or Polars series, or an Arrow array."""

    def to_numpy(self) -> Any: ...

_IdsLike: TypeAlias = NDArray[np.integer[Any]] | Sequence[_Id] | _Series
