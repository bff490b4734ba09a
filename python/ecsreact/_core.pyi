"""The types of the Rust extension, gathered from `_stubs`. Import public names from `ecsreact`."""

from ._stubs.query import Query
from ._stubs.storage import Block, Instance, Schema, add_field, can_hold, use_python_constructor
from ._stubs.subscription import Changes, Subscription
from ._stubs.world import WorldBase, add_fast_methods

__all__ = [
    "Block",
    "Changes",
    "Instance",
    "Query",
    "Schema",
    "Subscription",
    "WorldBase",
    "add_fast_methods",
    "add_field",
    "can_hold",
    "use_python_constructor",
]
