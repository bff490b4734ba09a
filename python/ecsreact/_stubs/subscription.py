"""What stubtest compares `subscription.pyi` with."""

from .._core import Changes as Changes
from .._core import Scope as Scope
from .._core import Subscription as Subscription
