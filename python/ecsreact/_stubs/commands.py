"""What stubtest compares `commands.pyi` with."""

from .._core import Commands as Commands
