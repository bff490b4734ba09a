"""What stubtest compares `entity_set.pyi` with."""

from .._core import Connection as Connection
from .._core import SetBase as SetBase
