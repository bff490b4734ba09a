"""The machine, joined from one mixin for each feature."""

from .batches import BatchRules
from .blocks import BlockRules
from .entities import EntityRules
from .queries import QueryRules
from .refusals import RefusalRules
from .subscriptions import SubscriptionRules


class WorldMachine(
    EntityRules, BatchRules, BlockRules, QueryRules, RefusalRules, SubscriptionRules
):
    """Every rule acts on the world and on the model; every invariant compares them."""
