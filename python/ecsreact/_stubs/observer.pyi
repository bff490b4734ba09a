"""The handle of a registered callback."""

from typing import Any, final

from .closing import _ClosesOnExit

@final
class Observer(_ClosesOnExit):
    """A registered callback. It stays until it is closed, whether or not this object is kept."""

    def enable(self) -> None:
        """Call the callback again from now on. Events in between are not made up for."""

    def disable(self) -> None:
        """Stop calling the callback until `enable()`."""

    def close(self) -> None:
        """Stop calling the callback for good. Closing again does nothing."""

    @property
    def _id(self) -> int: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the callback itself, so that a function decorated with `World.on` stays usable."""
