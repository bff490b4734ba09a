"""What stubtest compares `transfer.pyi` with."""

from .._core import IdMap as IdMap
from .._core import StorageCopy as StorageCopy
