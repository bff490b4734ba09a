"""What stubtest compares `locking.pyi` with."""

from .._core import ReentrantLock as ReentrantLock
