"""The built-in events, which a program names in order to observe them."""

from typing import TypeAlias

from .._schema.bases import Event


class OnAdd:
    """Fires after a component or tag is added, by a spawn too."""


class OnSet:
    """Fires before a different value is stored; for a new component, after `OnAdd`."""


class OnChanged:
    """Fires after a different value is stored; for a new component, after `OnSet`.

    For a relation with fields it fires for each edge, and for a new one after `OnRelationSet`.
    """


class OnRemove:
    """Fires before a component or tag is removed, by a despawn too."""


class OnRelationSet:
    """Fires after a link or a retarget."""


class OnRelationRemove:
    """Fires before an unlink, and not on a retarget."""


class OnEnter:
    """Fires after an entity starts to match a query."""


class OnExit:
    """Fires after an entity stops matching a query; on a despawn, before."""


# Only the arrivals can fire for what is already there.
ARRIVALS = (OnAdd, OnSet, OnChanged, OnRelationSet, OnEnter)
DEPARTURES = (OnRemove, OnRelationRemove, OnExit)

# The groups by which type checkers tell which fields an `ObserverEvent` has.
WriteKind: TypeAlias = OnSet | OnChanged
ComponentKind: TypeAlias = OnAdd | WriteKind | OnRemove
EdgeKind: TypeAlias = OnRelationSet | OnRelationRemove
MatchKind: TypeAlias = OnEnter | OnExit
AnyKind: TypeAlias = ComponentKind | EdgeKind | MatchKind | Event
