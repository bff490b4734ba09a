"""What a replica knows about the entities that it has made."""

from dataclasses import dataclass, field
from typing import Self

from ..._core import IdMap
from .references import References


@dataclass(eq=False, slots=True)
class Ledger:
    """A replica's records as of one delta. They are true of its world until that is restored."""

    ids: IdMap = field(default_factory=IdMap)
    references: References = field(default_factory=References)
    number: int = 0
    """How many deltas the replica had applied, of all its streams."""

    def for_new_stream(self) -> Self:
        """A copy of all that a stream's first delta does not say again."""
        references = References()
        references.stand_ins = self.references.stand_ins.copy()
        return type(self)(self.ids.copy(), references, self.number)
