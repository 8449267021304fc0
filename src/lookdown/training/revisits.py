"""Hard negatives: the ground on which the network raised a false alarm is soon shown to it again."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookdown.geometry import Floats
from lookdown.model.targets import Alarms

KEPT = 50
"""The places of this many steps' worth of revisits wait their turn. Older ones were of another network."""
LONGEST = 320.0


class Place(NamedTuple):
    """A false alarm, in the stored pixels of a source."""

    path: str
    x: float
    y: float
    zoom: float
    """The model pixels per stored pixel at which it was seen."""
    length: float
    """In model pixels."""
    score: float


class Cell(NamedTuple):
    """One window of a batch."""

    crop: int
    bounds: tuple[int, int, int, int]
    path: str
    matrix: Floats
    """(2, 3), from the source to the window."""


def locate(alarms: Alarms, cells: Sequence[Cell]) -> list[Place]:
    """The worst alarm of each window."""
    places, centres = [], alarms.boxes.xywha[:, :2]
    for crop, bounds, path, matrix in cells:
        inside = (alarms.image == crop) & (centres >= bounds[:2]).all(1) & (centres < bounds[2:]).all(1)
        if inside.any():
            worst = (alarms.boxes.scores * inside).argmax()
            x, y = np.linalg.solve(matrix[:, :2], centres[worst] - bounds[:2] - matrix[:, 2])
            length = min(alarms.boxes.xywha[worst, 2:4].max(), LONGEST)
            zoom, score = np.hypot(*matrix[0, :2]), alarms.boxes.scores[worst]
            places.append(Place(path, *map(float, (x, y, zoom, length, score))))
    return places


def take(waiting: list[Place], count: int, step: int) -> list[Place]:
    """Remove up to `count` places from the list, most likely those of high scores.

    Were the highest always taken, objects that the labels leave out would come back at every step.
    """
    del waiting[: max(len(waiting) - KEPT * count, 0)]
    delays = np.random.default_rng(step).exponential(size=len(waiting)) / [place.score**3 for place in waiting]
    return [waiting.pop(index) for index in sorted(delays.argsort()[:count], reverse=True)]
