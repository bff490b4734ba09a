"""The machines, each joined from one mixin for each feature."""

from .batches import BatchRules
from .blocks import BlockRules
from .clones import CloneRules
from .commands import CommandRules
from .contacts import ContactRules
from .edge_batches import EdgeBatchRules
from .entities import EntityRules
from .kernels import KernelRules
from .mirrors import MirrorRules
from .persistence import PersistenceRules
from .queries import QueryRules
from .reactions import ReactionRules
from .refusals import RefusalRules
from .relations import RelationRules
from .replays import ReplayRules
from .subscriptions import SubscriptionRules
from .watchers import WatcherRules
from .world_kernels import WorldKernelRules


class WorldMachine(
    PersistenceRules,
    EntityRules,
    BatchRules,
    BlockRules,
    KernelRules,
    WorldKernelRules,
    ReplayRules,
    QueryRules,
    RefusalRules,
    SubscriptionRules,
    RelationRules,
    EdgeBatchRules,
    CloneRules,
    CommandRules,
    MirrorRules,
    ContactRules,
    WatcherRules,
):
    """Every rule acts on the world and on the model; every invariant compares them."""


class ReactionMachine(ReactionRules):
    """Observers change the world as it changes; all that follows the world must keep up."""
