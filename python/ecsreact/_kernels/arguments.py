"""The Numba type of each argument of `run`."""

from collections.abc import Hashable
from typing import Any, Final

import numba
import numpy as np
from numba.core.errors import NumbaError

from .._core import Space, WorldBase
from .generators import GENERATOR
from .places import SpaceType
from .session import Session, WorldType

IN_SESSION: Final = (WorldBase, Space)
"""The arguments that make a kernel see the world."""


def _numbas_type(argument: Any) -> Any:
    """Numba's own type for an argument, or `pyobject` if it has none."""
    try:
        return numba.typeof(argument)
    except (ValueError, NumbaError):
        return numba.types.pyobject


def type_of(argument: Any, session: Session) -> Any:
    """The type by which a kernel takes an argument, or `pyobject` if it cannot."""
    if isinstance(argument, WorldBase):
        return WorldType(session)
    if isinstance(argument, Space):
        return SpaceType(argument, session)
    if type(argument) is np.random.Generator:
        return GENERATOR
    known = _numbas_type(argument)
    if type(argument) is tuple and known != numba.types.pyobject:
        return numba.types.BaseTuple.from_types([type_of(item, session) for item in argument])
    return known


def key_of(arguments: tuple[Any, ...]) -> Hashable:
    """What two lists of arguments share only if they have the same types. It needs no session."""
    return tuple(map(_key_of_one, arguments))


def _key_of_one(argument: Any) -> Hashable:
    if isinstance(argument, WorldBase):
        return WorldBase
    if isinstance(argument, Space):
        return argument._geometry()
    if type(argument) is tuple:
        return tuple, key_of(argument)
    return type(argument) is np.random.Generator or _numbas_type(argument)
