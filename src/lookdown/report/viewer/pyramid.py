"""The imagery in a page: a pyramid of bounded size, which spends its pixels where the objects are.

Level k has one pixel for 2**k of the image's, and is cut into cells. A cell's urgency is the size, relative to what is
wanted, at which the smallest thing on it (an object, or the scene itself) would appear without it. Cells of all scenes
are taken by urgency until the budget is spent. A cell is always less urgent than the coarser one beneath it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lookdown.geometry import Boxes, Flags, Floats
from lookdown.inference.windows import Rect

MOST_PIXELS, MOST_BYTES = 150_000_000, 75_000_000
CELL = 128
OBJECT_PIXELS, SCENE_PIXELS = 48, 1024
"""How long an object and a whole scene should be, at least, to be recognised."""
CONTEXT = 16
"""Pixels around an object that are as sharp as it is."""


@dataclass(frozen=True)
class Level:
    step: int
    """Image pixels per pixel."""
    window: Rect
    """In the level's pixels."""
    cells: Flags
    """(rows, columns) from the window's corner: those that the page holds."""
    bytes_per_pixel: float

    @property
    def pixels(self) -> int:
        return int(_cell_pixels(self.window)[self.cells].sum())


def plan_levels(scenes: Sequence[tuple[Rect, Boxes]]) -> list[list[Level]]:
    """For each window and its objects, the levels from the coarsest to the image's own pixels, some of them empty."""
    overview = MOST_PIXELS / 6 / len(scenes)
    wishes = [list(_urgencies(window, boxes, overview)) for window, boxes in scenes]
    urgency = np.concatenate([cells.ravel() for levels in wishes for _, _, cells in levels])
    cost = np.concatenate([_cell_pixels(window).ravel() for levels in wishes for _, window, _ in levels])
    order = np.argsort(urgency)
    left_out = urgency[order[np.cumsum(cost[order]) > MOST_PIXELS]]
    cut = left_out[0] if len(left_out) else np.inf  # equally urgent cells go together, so a background is even
    share = MOST_BYTES / int(cost[urgency < cut].sum())
    return [[Level(step, window, cells < cut, share) for step, window, cells in levels] for levels in wishes]


def _urgencies(window: Rect, boxes: Boxes, overview: float) -> Iterator[tuple[int, Rect, Floats]]:
    """Each level's step, window and cells; the lower the more urgent. Levels of up to `overview` pixels come first."""
    width, height = window[2] - window[0], window[3] - window[1]
    top = max(0, math.ceil(math.log2(max(width, height) / (2 * CELL))))
    bounds, lengths = boxes.bounds, boxes.xywha[:, 2:4].max(axis=1).clip(1)
    for level in range(top, -1, -1):
        step = 2**level
        x0, y0, x1, y1 = window[0] // step, window[1] // step, -(-window[2] // step), -(-window[3] // step)
        needed = level == top or width * height / step**2 <= overview
        shape = -((y0 - y1) // CELL), -((x0 - x1) // CELL)
        cells = np.full(shape, 0.0 if needed else max(width, height) / step / SCENE_PIXELS)
        reach = (bounds / step - (x0, y0, x0, y0) + np.multiply(CONTEXT, (-1, -1, 1, 1))) // CELL
        left, upper, right, lower = reach.clip(0, (shape[1] - 1, shape[0] - 1) * 2).astype(int).T
        urgency = lengths / step / OBJECT_PIXELS
        small = (right - left <= 1) & (lower - upper <= 1)
        for rows, columns in (upper, left), (upper, right), (lower, left), (lower, right):
            np.minimum.at(cells, (rows[small], columns[small]), urgency[small])
        for index in np.flatnonzero(~small):
            covered = cells[upper[index] : lower[index] + 1, left[index] : right[index] + 1]
            np.minimum(covered, urgency[index], out=covered)
        yield step, (x0, y0, x1, y1), cells


def _cell_pixels(window: Rect) -> NDArray[np.int64]:
    x0, y0, x1, y1 = window
    return np.outer((y1 - np.arange(y0, y1, CELL)).clip(max=CELL), (x1 - np.arange(x0, x1, CELL)).clip(max=CELL))
