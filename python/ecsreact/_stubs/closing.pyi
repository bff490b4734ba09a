"""What the native classes that close at the end of a `with` block share."""

from types import TracebackType
from typing import Self, type_check_only

@type_check_only
class _ClosesOnExit:
    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...
