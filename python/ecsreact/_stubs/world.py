"""What stubtest compares `world.pyi` with."""

from .._core import WorldBase as WorldBase
from .._core import add_fast_methods as add_fast_methods
from .._core import note_fork as note_fork
