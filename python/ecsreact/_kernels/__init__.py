"""Kernels: functions of one entity that run as one compiled loop."""

from .parameters import This
from .running import Kernel, kernel

__all__ = ["Kernel", "This", "kernel"]
