"""What an observer's callback is given. `events.pyi` types and documents its fields."""

from types import GenericAlias
from typing import Any, NoReturn

from .._errors import EcsAttributeError, EcsTypeError

_COMMON = ("entity", "event", "restoring", "user_data", "world")
# The fields that only some kinds of event have.
_DETAILS = ("type", "value", "old", "relation", "old_target", "new_target", "payload", "origin")


class ObserverEvent:
    """What an observer's callback is given. It may be kept. Fields that do not apply are `None`.

    Annotate it with the event and the component, as in `ObserverEvent[OnChanged, Position]`, or
    with an `Event` class alone, as in `ObserverEvent[Damaged]`.
    """

    # The core fills these.
    __slots__ = ("_query", "_stopped", *_COMMON, *_DETAILS)
    __class_getitem__ = classmethod(GenericAlias)

    def __init__(self) -> None:
        raise EcsTypeError("an ObserverEvent is made by a world, for an observer's callback")

    @property
    def row(self: Any) -> tuple[Any, ...]:
        """The components that the observer's query selects, live."""
        return tuple(self._query._row(self.entity))

    def stop(self) -> None:
        """Keep a bubbling event from going on to further ancestors."""
        object.__setattr__(self, "_stopped", True)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise EcsAttributeError(
            f"cannot change {name}: an event is a read-only record; use world.get() or world.set()"
        )

    __delattr__ = __setattr__

    def __repr__(self: Any) -> str:
        text = f"{self.event.__name__} of entity {self.entity}"
        for name in _DETAILS:
            value = getattr(self, name)
            if value is not None:
                text += f", {name}={value.__name__ if isinstance(value, type) else repr(value)}"
        return f"<{text}, restoring>" if self.restoring else f"<{text}>"
