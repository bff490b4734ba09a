"""An entity-component-system in which the world tells you what changed."""

from ._checkpoints import Checkpoint
from ._core import (
    Changes,
    Collected,
    Collector,
    Commands,
    Contacts,
    History,
    Index,
    IVec2,
    IVec3,
    Observer,
    Query,
    Rows,
    Space,
    Subscription,
    Vec2,
    Vec3,
)
from ._data.arrays import arrays
from ._data.columns import Columns
from ._data.conditions import col
from ._data.edges import Edges
from ._errors import (
    ClosedError,
    ComponentExistsError,
    DeadEntityError,
    EcsError,
    FormatError,
    MissingComponentError,
    ReactionLimitError,
    RelationError,
    SubscriptionOverflowError,
)
from ._kernels import This, kernel
from ._persistence.journals.journal import Journal
from ._persistence.replication.replica import Replica
from ._persistence.replication.stream import DeltaStream
from ._persistence.saving.codecs import Codec, CodecRegistry
from ._schema.bases import Abstract, ChangeKind, ChildOf, Component, Disabled, Event, Relation, Tag
from ._schema.deep import deep
from ._schema.kinds import Entity, f32, i8, i16, i32, u8, u16, u32, u64
from ._systems.bases import QuerySystem, ReactiveSystem, Time
from ._systems.groups import SystemGroup
from ._warnings import EcsWarning
from ._watching.change import Change
from ._watching.diff import Diff
from ._watching.emitting import EventReader
from ._watching.entity_set import ReactiveEntitySet
from ._watching.event_kinds import (
    OnAdd,
    OnChanged,
    OnEnter,
    OnExit,
    OnRelationRemove,
    OnRelationSet,
    OnRemove,
    OnSet,
)
from ._watching.events import ObserverEvent
from ._watching.structural import StructuralObserver
from ._watching.tracing import Trace, TraceEntry
from ._world import World

__all__ = [
    "Abstract",
    "Change",
    "ChangeKind",
    "Changes",
    "Checkpoint",
    "ChildOf",
    "ClosedError",
    "Codec",
    "CodecRegistry",
    "Collected",
    "Collector",
    "Columns",
    "Commands",
    "Component",
    "ComponentExistsError",
    "Contacts",
    "DeadEntityError",
    "DeltaStream",
    "Diff",
    "Disabled",
    "EcsError",
    "EcsWarning",
    "Edges",
    "Entity",
    "Event",
    "EventReader",
    "FormatError",
    "History",
    "IVec2",
    "IVec3",
    "Index",
    "Journal",
    "MissingComponentError",
    "Observer",
    "ObserverEvent",
    "OnAdd",
    "OnChanged",
    "OnEnter",
    "OnExit",
    "OnRelationRemove",
    "OnRelationSet",
    "OnRemove",
    "OnSet",
    "Query",
    "QuerySystem",
    "ReactionLimitError",
    "ReactiveEntitySet",
    "ReactiveSystem",
    "Relation",
    "RelationError",
    "Replica",
    "Rows",
    "Space",
    "StructuralObserver",
    "Subscription",
    "SubscriptionOverflowError",
    "SystemGroup",
    "Tag",
    "This",
    "Time",
    "Trace",
    "TraceEntry",
    "Vec2",
    "Vec3",
    "World",
    "arrays",
    "col",
    "deep",
    "f32",
    "i8",
    "i16",
    "i32",
    "kernel",
    "u8",
    "u16",
    "u32",
    "u64",
]

# Pickles and tracebacks then name the public home of a class, which will not move.
for _name in __all__:
    if getattr(globals()[_name], "__module__", "").startswith("ecsreact._"):
        globals()[_name].__module__ = __name__
del _name
