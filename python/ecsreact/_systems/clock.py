"""The systems' clock."""

import math
from typing import NamedTuple

# Six steps of 1/60 must reach an interval of 0.1, though as floats they fall just short. So a count
# of intervals is raised by a part of itself, and by a part of one interval, before it is floored.
_RELATIVE_TOLERANCE = 1e-15
_ABSOLUTE_TOLERANCE = 1e-9
# A tiny interval can make the count infinite, which `math.floor` refuses.
_MOST_INTERVALS = 1e300


class Clock(NamedTuple):
    """All the time that systems depend on, so that saving or restoring it is enough to replay."""

    step: int = 0
    elapsed: float = 0.0
    residue: float = 0.0
    """What rounding left out of `elapsed`, which keeps a long run from drifting."""

    def after(self, dt: float) -> "Clock":
        """Return the clock one step of `dt` seconds later."""
        elapsed = self.elapsed + (dt + self.residue)
        if math.isinf(elapsed):
            return Clock(self.step + 1, elapsed)
        return Clock(self.step + 1, elapsed, math.fsum((self.elapsed, dt, self.residue, -elapsed)))

    def intervals(self, interval: float) -> int:
        """How many whole intervals have passed."""
        count = self.elapsed / interval * (1 + _RELATIVE_TOLERANCE) + _ABSOLUTE_TOLERANCE
        return math.floor(min(count, _MOST_INTERVALS))

    def fraction(self, interval: float) -> float:
        """How much of the next interval has passed, from 0 up to but not including 1."""
        rest = self.elapsed / interval - self.intervals(interval)
        # The tolerance can make it just negative, and past `_MOST_INTERVALS` it means nothing.
        return rest if 0 < rest < 1 else 0.0
