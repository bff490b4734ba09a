"""The systems' clock."""

import math
from typing import NamedTuple

# In intervals. Six steps of 1/60 must reach 0.1, though as floats they fall just short.
_TOLERANCE = 1e-9


class Clock(NamedTuple):
    """All the time that systems depend on, so that saving or restoring it is enough to replay."""

    step: int = 0
    elapsed: float = 0.0
    residue: float = 0.0
    """What rounding left out of `elapsed`, which keeps a long run from drifting."""

    def after(self, dt: float) -> "Clock":
        elapsed = self.elapsed + (dt + self.residue)
        if math.isinf(elapsed):
            return Clock(self.step + 1, elapsed)
        return Clock(self.step + 1, elapsed, math.fsum((self.elapsed, dt, self.residue, -elapsed)))

    def intervals(self, interval: float) -> int:
        """How many whole intervals have passed."""
        return math.floor(min(self.elapsed / interval * (1 + 1e-15) + _TOLERANCE, 1e300))
