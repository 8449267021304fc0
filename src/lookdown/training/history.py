"""The course of a run, kept short enough for a checkpoint's header."""

from collections.abc import Mapping
from dataclasses import dataclass, field

MARKS = 200
"""A run leaves a mark each time another of this many equal shares of it is over."""


@dataclass(frozen=True)
class Mark:
    step: int
    seconds: float
    rate: float
    """The learning rate."""
    losses: dict[str, float]
    """By term, the mean over the steps since the last mark."""


@dataclass
class History:
    marks: list[Mark] = field(default_factory=list)
    sums: dict[str, float] = field(default_factory=dict)
    share: int = 0

    def add(self, step: int, done: float, seconds: float, rate: float, losses: Mapping[str, float]) -> None:
        """Count a step, after which `done` of the run is over."""
        self.sums = {name: self.sums.get(name, 0) + losses.get(name, 0) for name in {**self.sums, **losses}}
        if int(done * MARKS) > self.share:
            steps = step - (self.marks[-1].step if self.marks else 0)
            self.marks.append(Mark(step, seconds, rate, {name: total / steps for name, total in self.sums.items()}))
            self.sums, self.share = {}, int(done * MARKS)
