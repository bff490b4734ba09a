"""The types of the Rust extension, gathered from `_stubs`. Import public names from `ecsreact`."""

from ._stubs.collector import Collected, Collector
from ._stubs.commands import Commands
from ._stubs.entity_set import Connection, SetBase
from ._stubs.history import History
from ._stubs.index import Index
from ._stubs.locking import ReentrantLock
from ._stubs.observer import Observer
from ._stubs.query import Query
from ._stubs.storage import (
    Block,
    Instance,
    Schema,
    add_field,
    can_hold,
    set_allocator,
    use_python_constructor,
)
from ._stubs.subscription import Changes, Subscription, SubscriptionGroup
from ._stubs.transfer import IdMap, StorageCopy
from ._stubs.world import WorldBase, add_fast_methods, note_fork

__all__ = [
    "Block",
    "Changes",
    "Collected",
    "Collector",
    "Commands",
    "Connection",
    "History",
    "IdMap",
    "Index",
    "Instance",
    "Observer",
    "Query",
    "ReentrantLock",
    "Schema",
    "SetBase",
    "StorageCopy",
    "Subscription",
    "SubscriptionGroup",
    "WorldBase",
    "add_fast_methods",
    "add_field",
    "can_hold",
    "note_fork",
    "set_allocator",
    "use_python_constructor",
]
