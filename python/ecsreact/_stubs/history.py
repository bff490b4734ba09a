"""What stubtest compares `history.pyi` with."""

from .._core import History as History
