"""The other libraries, by the names that the table shows."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from benches.contenders.library import Library
from benches.contenders.with_esper import Esper
from benches.contenders.with_snecs import Snecs
from benches.contenders.with_tcod import Tcod
from benches.sides import Side, SideFactory

PEERS: dict[str, type[Library]] = {"esper": Esper, "snecs": Snecs, "tcod-ecs": Tcod}

# These move whole columns, and have only 32-bit floats. The conditions are those in
# pyproject.toml's `bench` extra.
COLUMN_PEERS: dict[str, type[Any]] = {}
# These also have a call that spawns a batch.
BATCH_PEERS: dict[str, type[Any]] = {}
if sys.version_info >= (3, 12):
    from benches.contenders.with_microecs import Microecs

    COLUMN_PEERS["microecs"] = Microecs
if sys.version_info < (3, 13):
    from benches.contenders.with_xecs import Xecs

    COLUMN_PEERS["xecs"] = BATCH_PEERS["xecs"] = Xecs


def on_each(
    libraries: Mapping[str, type[Any]], work: Callable[[Any, int], Side], size: int
) -> dict[str, SideFactory]:
    """The rivals that do `work` on each of these libraries."""
    return {name: partial(work, library, size) for name, library in libraries.items()}
