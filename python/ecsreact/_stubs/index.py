"""What stubtest compares `index.pyi` with."""

from .._core import Index as Index
