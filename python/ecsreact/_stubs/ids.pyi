"""Entity ids as the core takes and returns them."""

from collections.abc import Sequence
from typing import (
    Any,
    TypeAlias,
)

import numpy as np
from numpy.typing import NDArray

_Id: TypeAlias = int | np.integer[Any]
_Ids: TypeAlias = NDArray[np.int64]
_IdsLike: TypeAlias = NDArray[np.integer[Any]] | Sequence[_Id]
