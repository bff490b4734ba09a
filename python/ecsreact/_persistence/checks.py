"""The check that journals and replication share."""

from .._core import WorldBase
from .._errors import EcsTypeError, shown


def check_world(world: object) -> None:
    if not isinstance(world, WorldBase):
        raise EcsTypeError(f"a World is needed first, not {shown(world)}")
