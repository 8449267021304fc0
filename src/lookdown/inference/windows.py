"""Where the network looks: rectangles (x0, y0, x1, y1) in model pixels, whose sides lie on multiples of its stride."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from lookdown.model.spec import ModelSpec

Rect = tuple[int, int, int, int]
Bounds = NDArray[np.float64]
"""(N, 4) rectangles, anywhere."""

TILE = 1280
"""The longest side of a tile. Larger ones spend less on margins, but more on memory and on cache misses."""
MARGIN = 64
"""The least context around a tile. Objects too long for the margin get a second look."""
WIDE_MARGIN = 96
"""For models of objects over two margins long, for which this costs less than all those looks."""
GUARD = 16
"""A box this near to a window's inner edge may go on beyond it."""
SIZE_STEP = 128
OUTWARD = np.array([-1, -1, 1, 1])


@dataclass(frozen=True)
class Grid:
    """The windows over one scene. Tiles share out the scene; a tile's window adds a margin."""

    extent: Rect
    """All that can be read: the scene, and ground around it that other files show."""
    width: int
    height: int
    stride: int
    margin: int
    tile: int

    @classmethod
    def over(cls, width: int, height: int, spec: ModelSpec, *, tile: int = TILE) -> "Grid":
        """The grid of a scene of this size in model pixels."""
        stride, margin = spec.stride, WIDE_MARGIN if spec.longest > 2 * MARGIN else MARGIN
        right, bottom = (stride * math.ceil(side / stride) for side in (width, height))
        return cls((0, 0, right, bottom), right, bottom, stride, margin, tile)

    def reaching(self, bounds: Bounds) -> "Grid":
        """The same tiles, with windows that may also reach into these rectangles."""
        corners = np.vstack([bounds, self.extent]).round().reshape(-1, 2)
        return replace(self, extent=self._around(np.hstack([corners.min(axis=0), corners.max(axis=0)])))

    def tiles(self) -> Iterator[Rect]:
        """Tiles of nearly one size, row by row."""
        for (y0, y1), (x0, x1) in product(pairwise(self._cuts(self.height)), pairwise(self._cuts(self.width))):
            yield x0, y0, x1, y1

    def window(self, tile: Rect) -> Rect:
        return self._snap(np.add(tile, OUTWARD * self.margin))

    def inner_edges(self, window: Rect) -> NDArray[np.bool_]:
        """(4,) which sides of a window have more ground behind them."""
        return np.not_equal(window, self.extent)

    def cut(self, bounds: Bounds, window: Rect) -> NDArray[np.bool_]:
        """(N, 4) the sides on which each box may have been cut short by the window."""
        guard = np.minimum(GUARD + _length(bounds) / 16, MARGIN * 0.75)
        return np.asarray(((window - bounds) * OUTWARD < guard) & self.inner_edges(window))

    def second_looks(self, bounds: Bounds, window: Rect) -> list[tuple[Rect, Bounds]]:
        """Windows with room for the rest of each cut box, and the boxes that each is for.

        Neighbours share a window where that is less work than one each.
        """
        # The tile that holds an object's centre sees half of it and a margin, so the rest is two margins shorter.
        beyond = np.clip(_length(bounds) - MARGIN, MARGIN, TILE / 2)
        reach = np.where(self.cut(bounds, window), beyond, MARGIN)
        wanted = np.clip(bounds, *_limits(window)) + OUTWARD * reach
        looks: list[tuple[Rect, list[int]]] = []
        for index in np.lexsort(wanted.T[:2]).tolist():
            own = self._snap(wanted[index])
            for place, (other, members) in enumerate(looks):
                both = min(own[0], other[0]), min(own[1], other[1]), max(own[2], other[2]), max(own[3], other[3])
                if both == other or _area(both) <= min(_area(own) + _area(other), TILE**2):
                    members.append(index)
                    looks[place] = both, members
                    break
            else:
                looks.append((own, [index]))
        return [(self._common(look), bounds[members]) for look, members in looks]

    def _common(self, window: Rect) -> Rect:
        """The window grown to one of a few sizes: preparing for a new size costs a runtime more than a look."""
        start, end, first, last = np.reshape([*window, *self.extent], (4, 2))
        size = np.minimum(end - start + (start - end) % max(SIZE_STEP, self.stride), last - first)
        start = np.clip(start - (size - (end - start)) // (2 * self.stride) * self.stride, first, last - size)
        return self._around(np.hstack([start, start + size]))

    def _cuts(self, side: int) -> list[int]:
        step = self.stride * math.ceil(side / math.ceil(side / self.tile) / self.stride)
        return [*range(0, side, step), side]

    def _snap(self, bounds: Bounds) -> Rect:
        """The smallest window around a rectangle, within the extent."""
        return self._around(np.clip(bounds, *_limits(self.extent)))

    def _around(self, bounds: Bounds) -> Rect:
        x0, y0, x1, y1 = (OUTWARD * np.ceil(OUTWARD * bounds / self.stride) * self.stride).astype(int).tolist()
        return x0, y0, x1, y1


def touching(bounds: Bounds, others: Bounds) -> NDArray[np.bool_]:
    """(N,) which rectangles meet any of the (few) others."""
    first, second = bounds[:, None], others[None]
    meet = (first[..., :2] <= second[..., 2:]) & (second[..., :2] <= first[..., 2:])
    return np.asarray(meet.all(axis=2).any(axis=-1))


def _limits(rect: Rect) -> tuple[Rect, Rect]:
    return rect[:2] + rect[:2], rect[2:] + rect[2:]


def _length(bounds: Bounds) -> Bounds:
    return np.asarray((bounds[:, 2:] - bounds[:, :2]).max(axis=1, keepdims=True))


def _area(rect: Rect) -> int:
    return (rect[2] - rect[0]) * (rect[3] - rect[1])
