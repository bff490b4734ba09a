"""What stubtest compares `world.pyi` with."""

from .._core import WorldBase as WorldBase
from .._core import add_fast_methods as add_fast_methods
