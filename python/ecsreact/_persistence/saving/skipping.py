"""`skip=` when loading: the saved types to leave out."""

from collections.abc import Iterable
from typing import TypeAlias

import msgspec

from ..._errors import EcsTypeError, shown
from ..formats import records
from .codecs import CodecRegistry, check_registry

Skip: TypeAlias = type | str | Iterable[type | str]


def skipped_names(codecs: CodecRegistry, skip: Skip) -> frozenset[str]:
    """The saved names that `skip=` stands for. A class gives its codec's name, or else its own."""
    check_registry(codecs)
    is_several = isinstance(skip, Iterable) and not isinstance(skip, type | str | bytes)
    names = set()
    for each in skip if is_several else [skip]:  # type: ignore[union-attr]
        if isinstance(each, str):
            names.add(each)
        elif isinstance(each, type):
            names.add(codecs[each].name if each in codecs else each.__name__)
        else:
            raise EcsTypeError(
                f"skip= takes a type, a saved type's name, or several of them, not {shown(each)}"
            )
    return frozenset(names)


def without(snapshot: records.Snapshot, names: frozenset[str]) -> records.Snapshot:
    """The snapshot as if these types had been skipped when it was saved."""
    skipped = {number for number, info in enumerate(snapshot.types) if info.name in names}
    if not skipped:
        return snapshot

    def kept(numbers: list[int]) -> list[int]:
        return [number for number in numbers if number not in skipped]

    return msgspec.structs.replace(
        snapshot,
        tables=[
            records.Table(table.types and kept(table.types), table.ids) for table in snapshot.tables
        ],
        values=[values for values in snapshot.values if values.type not in skipped],
        edges=[edges for edges in snapshot.edges if edges.type not in skipped],
        resources=[values for values in snapshot.resources if values.type not in skipped],
        order=kept(snapshot.order),
    )
