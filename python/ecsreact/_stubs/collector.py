"""What stubtest compares `collector.pyi` with."""

from .._core import Collected as Collected
from .._core import Collector as Collector
