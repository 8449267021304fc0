"""The imagery in a page: a pyramid of bounded size, which spends its pixels where the objects are.

Level k has one pixel for 2**k of the image's, and is cut into cells. A cell's urgency is the size, relative to what is
wanted, at which the smallest thing on it (an object, or the scene itself) would appear without it. Cells of all scenes
are taken by urgency until the budget is spent. A cell is always less urgent than the coarser one beneath it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookdown.geometry import Boxes, Flags, Floats
from lookdown.imagery import Raster
from lookdown.inference.windows import Rect
from lookdown.report.html import data_uri
from lookdown.report.picture import as_rgb

MOST_PIXELS, MOST_BYTES = 150_000_000, 75_000_000
QUALITIES = (85, 65, 40, 20, 10)
"""A piece that would take more than its share of the bytes, such as one of radar speckle, gets a lower one."""
CELL, CELLS_A_PIECE = 128, 16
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


class Piece(NamedTuple):
    """One picture, and its place in the image's pixels."""

    step: int
    x: int
    y: int
    width: int
    height: int
    address: str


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


def cut_pieces(raster: Raster, window: Rect, level: Level) -> Iterator[Piece]:
    """A level's cells as JPEG pictures, each a run of cells in a row. Those of nothing but nodata are left out."""
    (x0, y0, x1, y1), step = level.window, level.step
    full_width, full_height = raster.scaled_size(1 / step)
    x1, y1 = min(x1, full_width), min(y1, full_height)
    for y, row in zip(range(y0, y1, CELL), level.cells, strict=False):
        for start, end in (
            (x0 + CELL * np.flatnonzero(np.diff(row, prepend=False, append=False))).reshape(-1, 2).tolist()
        ):
            for x in range(start, min(end, x1), CELL * CELLS_A_PIECE):
                width, height = min(end - x, x1 - x, CELL * CELLS_A_PIECE), min(y1 - y, CELL)
                patch = raster.read(x, y, width, height, 1 / step)
                if patch.valid is None or patch.valid.any():
                    # A coarse pixel may reach past the window, where no finer one would cover it.
                    left, top = max(x * step, window[0]), max(y * step, window[1])
                    right, bottom = min((x + width) * step, window[2]), min((y + height) * step, window[3])
                    address = _encode(as_rgb(patch.pixels), level.bytes_per_pixel * width * height)
                    yield Piece(step, left, top, right - left, bottom - top, address)


def _encode(pixels: NDArray[np.uint8], most_bytes: float) -> str:
    for quality in QUALITIES:
        address = data_uri(pixels, quality=quality)
        if len(address) <= most_bytes + 1000:  # JPEG's tables
            break
    return address
