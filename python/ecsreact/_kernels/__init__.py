"""Kernels: functions of one entity that run as one compiled loop."""

from .running import Kernel, kernel

__all__ = ["Kernel", "kernel"]
