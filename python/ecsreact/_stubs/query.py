"""What stubtest compares `query.pyi` with."""

from .._core import Query as Query
