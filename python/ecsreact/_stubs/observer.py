"""What stubtest compares `observer.pyi` with."""

from .._core import Observer as Observer
