"""How far along a run is, by its steps or by the clock."""

import math
import statistics
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from lookdown.formats.dataset import Dataset
from lookdown.messages import say
from lookdown.training import ranks
from lookdown.training.checkpoint import Progress
from lookdown.training.options import Options
from lookdown.training.recipe import Preset
from lookdown.training.sample import model_pixels
from lookdown.training.sources import Source
from lookdown.training.validation import Validation

T = TypeVar("T")
CLOSING_SECONDS = 3.5
"""Kept for writing the model and leaving Python."""
VALIDATION_SHARE = 0.25
"""The most of a timed run that validation may take."""
CALIBRATION_SHARE = 0.08
GROUND_STEPS = 4
"""Kept for describing the ground of the training images."""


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

    @property
    def pace(self) -> float:
        """Seconds a step. The first steps also compile kernels, so they say little of it."""
        return statistics.median_low(self._recent) if len(self._recent) > 2 else 0.0

    def affords(self, steps: float, share: float) -> float:
        """The part of some work, which costs as much as these steps, that fits into a share of the run."""
        return min(share * (self.seconds or math.inf) / max(self.pace * steps, 1e-9), 1)

    @property
    def affordable(self) -> float:
        """The share of the validation data that there is time for."""
        return self.affords(self.closing_steps, VALIDATION_SHARE)

    def allowing(self, work: Iterable[T], share: float) -> Iterator[T]:
        """The items, of which there is at least one, until they have taken a share of a timed run."""
        end = time.monotonic() + share * (self.seconds or math.inf)
        for item in work:
            yield item
            if time.monotonic() > end:
                return

    def advance(self, progress: Progress, duration: float) -> None:
        """Count a step that took `duration` seconds."""
        progress.step += 1
        progress.seconds = time.monotonic() - self.started
        if self.steps is not None:
            progress.done = progress.step / self.steps
            return
        assert self.seconds is not None
        # What is left of the schedule is spread over the time that is left, so a pause skips none of it.
        self._recent.append(duration)
        pace, closing = self.pace, GROUND_STEPS + self.closing_steps * self.affordable
        left = self.seconds - CLOSING_SECONDS - pace * closing - progress.seconds
        progress.done = 1.0 if left <= pace else progress.done + (1 - progress.done) * pace / (left + pace)


def search_cost(data: Dataset, scales: Mapping[str, float], preset: Preset) -> float:
    """In training steps. Detection costs well under a step for the same pixels, and something for each image."""
    return 0.5 * model_pixels(data, scales) / (preset.crops.batch * preset.crops.size**2) + 0.05 * len(data.images)


def plan_budget(sources: list[Source], preset: Preset, options: Options, val: Validation | None, passes: int) -> Budget:
    """`passes` is the number of models that the validation data will be searched with."""
    per_step = preset.crops.batch * preset.crops.size**2
    ground = sum(source.ground for source in sources)
    epoch = math.ceil(ground / per_step / ranks.count())
    epochs = options.epochs or (None if options.minutes else preset.epochs)
    if epochs:
        say(f"The budget is {epochs} epochs of {epoch} steps.")
        return Budget(epoch, epochs * epoch, None, options.started)
    minutes = options.minutes
    if minutes is None:
        minutes = min(max(math.isqrt(sum(len(source.boxes) for source in sources)) // 4, 3), 120)
        say(f"No budget was given, so this takes {minutes} minutes. Choose another with --minutes or --epochs.")
    closing = passes * search_cost(val.data, val.scales, preset) if val else 0
    return Budget(epoch, None, 60 * minutes, options.started, closing)
