"""What stubtest compares `subscription.pyi` with."""

from .._core import Changes as Changes
from .._core import Subscription as Subscription
from .._core import SubscriptionGroup as SubscriptionGroup
