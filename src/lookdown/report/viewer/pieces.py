"""A pyramid's levels as pictures."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookdown.imagery import Patch, Raster, open_raster
from lookdown.inference.windows import Rect
from lookdown.report.html import data_uri
from lookdown.report.picture import as_rgb
from lookdown.report.viewer.pyramid import CELL, Level

LONGEST_PIECE = 16 * CELL
QUALITIES = (85, 65, 40, 20, 10)
"""A piece that would take more than its share of the bytes, such as one of radar speckle, gets a lower one."""
HELD_PIXELS = 2**23
"""Levels up to this size are made from one pass over the raster."""

Reader = Callable[[int, int, int, int, int], Patch]
"""Takes x, y, width and height in a level's pixels, and the level's step."""


class Piece(NamedTuple):
    """One picture, and its place in the image's pixels."""

    step: int
    x: int
    y: int
    width: int
    height: int
    address: str


def cut_pieces(raster: Raster, window: Rect, levels: Sequence[Level]) -> Iterator[Piece]:
    """The levels' cells as JPEG pictures, coarsest first. Those of nothing but nodata are left out."""
    read = _reader(raster, levels)
    for level in levels:
        step = level.step
        for x, y, width, height in _runs(level, *raster.scaled_size(1 / step)):
            patch = read(x, y, width, height, step)
            if patch.valid is None or patch.valid.any():
                # A coarse pixel may reach past the window, where no finer one would cover it.
                left, top = max(x * step, window[0]), max(y * step, window[1])
                right, bottom = min((x + width) * step, window[2]), min((y + height) * step, window[3])
                address = _encode(as_rgb(patch.pixels), level.bytes_per_pixel * width * height)
                yield Piece(step, left, top, right - left, bottom - top, address)


def _runs(level: Level, width: int, height: int) -> Iterator[tuple[int, int, int, int]]:
    """Each run of cells in a row as x, y, width and height, within an image of that size."""
    x0, y0, x1, y1 = level.window
    x1, y1 = min(x1, width), min(y1, height)
    for y, row in zip(range(y0, y1, CELL), level.cells, strict=False):
        edges = x0 + CELL * np.flatnonzero(np.diff(row, prepend=False, append=False))
        for start, end in edges.clip(max=x1).reshape(-1, 2).tolist():
            for x in range(start, end, LONGEST_PIECE):
                yield x, y, min(end - x, LONGEST_PIECE), min(y1 - y, CELL)


def _reader(raster: Raster, levels: Sequence[Level]) -> Reader:
    top = levels[0]
    x0, y0, x1, y1 = top.window
    held_step = min(one.step for one in levels if (x1 - x0) * (y1 - y0) * (top.step // one.step) ** 2 <= HELD_PIXELS)
    factor = top.step // held_step
    patch = raster.read(x0 * factor, y0 * factor, (x1 - x0) * factor, (y1 - y0) * factor, 1 / held_step)
    pixels = as_rgb(patch.pixels)
    held = open_raster(pixels if patch.valid is None else np.dstack([pixels, patch.valid * np.uint8(255)]))

    def read(x: int, y: int, width: int, height: int, step: int) -> Patch:
        if step < held_step:
            return raster.read(x, y, width, height, 1 / step)
        return held.read(x - x0 * top.step // step, y - y0 * top.step // step, width, height, held_step / step)

    return read


def _encode(pixels: NDArray[np.uint8], most_bytes: float) -> str:
    for quality in QUALITIES:
        address = data_uri(pixels, quality=quality)
        if len(address) <= most_bytes + 1000:  # JPEG's tables
            break
    return address
