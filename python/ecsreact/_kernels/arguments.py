"""The Numba type of each argument of `run`, and a quicker key that settles it."""

from collections.abc import Callable, Hashable
from typing import Any, Final, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError

from .._core import IVec2, IVec3, Space, Vec2, Vec3, WorldBase
from .generators import GENERATOR
from .places import SpaceType
from .session import Session, WorldType

IN_SESSION: Final = (WorldBase, Space)
"""The arguments that make a kernel see the world."""


class Kind(NamedTuple):
    """How the arguments of one Python class are passed."""

    key: Callable[[Any], Hashable]
    """Gives the same for two arguments only if they have one type. Every run calls it."""
    numba_type: Callable[[Any, Session], Any]


def _numbas_type(argument: Any, session: Session | None = None) -> Any:
    """Numba's own type for an argument, or `pyobject` if it has none."""
    try:
        return numba.typeof(argument)
    except (ValueError, NumbaError):
        return numba.types.pyobject


def _type_of_tuple(items: tuple[Any, ...], session: Session) -> Any:
    """Numba's type, but with the kernels' own for a generator among the items."""
    known = _numbas_type(items)
    if known == numba.types.pyobject:
        return known
    return numba.types.BaseTuple.from_types([type_of(item, session) for item in items])


def _key_of_int(integer: int) -> Hashable:
    return int if -(1 << 63) < integer < 1 << 63 else _numbas_type(integer)


def _key_of_array(array: Any) -> Hashable:
    return np.ndarray, array.dtype, array.ndim, array.flags.num


def _key_of_other(argument: Any) -> Hashable:
    return WorldBase if isinstance(argument, WorldBase) else _numbas_type(argument)


def key_of(arguments: tuple[Any, ...]) -> Hashable:
    """What is the same for two lists of arguments only if they have the same types."""
    return tuple([KINDS.get(type(argument), _OTHER).key(argument) for argument in arguments])


def type_of(argument: Any, session: Session) -> Any:
    """Numba's type for an argument, or `pyobject` if it has none."""
    if isinstance(argument, WorldBase):
        return WorldType(session)
    return KINDS.get(type(argument), _OTHER).numba_type(argument, session)


_OTHER: Final = Kind(_key_of_other, _numbas_type)
_HAVE_ONE_TYPE: Final = (float, bool, type(None), np.float64, np.int64, Vec2, Vec3, IVec2, IVec3)

KINDS: Final[dict[type, Kind]] = {
    **dict.fromkeys(_HAVE_ONE_TYPE, Kind(type, _numbas_type)),
    int: Kind(_key_of_int, _numbas_type),
    tuple: Kind(key_of, _type_of_tuple),
    np.ndarray: Kind(_key_of_array, _numbas_type),
    Space: Kind(Space._geometry, SpaceType),
    np.random.Generator: Kind(type, lambda generator, session: GENERATOR),
}
