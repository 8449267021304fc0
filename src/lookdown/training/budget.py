"""How far along a run is, by its steps or by the clock."""

import statistics
import time
from collections import deque
from dataclasses import dataclass, field

from lookdown.training.checkpoint import Progress

CLOSING_SECONDS = 3.0
"""Kept for writing the model and leaving Python."""


@dataclass
class Budget:
    epoch: int
    """The steps that show as many pixels as the labelled ground has."""
    steps: int | None
    seconds: float | None
    started: float
    """On the monotonic clock, less what the run had spent before it was resumed."""
    closing_steps: float = 0.0
    """The cost of the final validation, in training steps."""
    _recent: deque[float] = field(default_factory=lambda: deque(maxlen=15))

    def advance(self, progress: Progress, duration: float) -> None:
        """Count a step that took `duration` seconds."""
        progress.step += 1
        progress.seconds = time.monotonic() - self.started
        if self.steps is not None:
            progress.done = progress.step / self.steps
            return
        assert self.seconds is not None
        # What is left of the schedule is spread over the time that is left, so a pause skips none of it.
        # The first steps also compile kernels and read images, so they say little of the pace.
        self._recent.append(duration)
        pace = statistics.median_low(self._recent) if len(self._recent) > 2 else 0.0
        left = self.seconds - CLOSING_SECONDS - pace * self.closing_steps - progress.seconds
        progress.done = 1.0 if left <= pace else progress.done + (1 - progress.done) * pace / (left + pace)
