"""What stubtest compares `storage.pyi` with."""

from .._core import Block as Block
from .._core import Instance as Instance
from .._core import Schema as Schema
from .._core import add_field as add_field
from .._core import can_hold as can_hold
from .._core import set_allocator as set_allocator
from .._core import use_python_constructor as use_python_constructor
