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

TILE = 2048
"""The longest side of a tile, less the margin that one at the scene's edge does without. Larger tiles have fewer seams
and spend less on margins, but more on memory."""
HEAVY_TILE = 1280
"""The same for the papers' networks, whose feature maps are many times larger."""
MARGIN = 96
"""The least context around a tile. With 64, scores at a seam move three times as far; they move much less only from
192 on. Objects too long for the margin get a second look."""
LOOK_MARGIN = 64
"""The least context around such an object's box."""
LARGEST_LOOK = 1280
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
    tile: int

    @classmethod
    def over(cls, width: int, height: int, spec: ModelSpec, *, tile: int | None = None) -> "Grid":
        """The grid of a scene of this size in model pixels."""
        stride, light = spec.stride, all(pyramid.kind == "light" for pyramid in spec.pyramids)
        right, bottom = (stride * math.ceil(side / stride) for side in (width, height))
        return cls((0, 0, right, bottom), right, bottom, stride, tile or (TILE if light else HEAVY_TILE))

    def reaching(self, bounds: Bounds) -> "Grid":
        """The same tiles, with windows that may also reach into these rectangles."""
        corners = np.vstack([bounds, self.extent]).round().reshape(-1, 2)
        return replace(self, extent=self._aligned(np.hstack([corners.min(axis=0), corners.max(axis=0)])))

    def tiles(self) -> Iterator[Rect]:
        """Row by row. Their windows have one size, but for the last row and column."""
        for (y0, y1), (x0, x1) in product(pairwise(self._cuts(self.height)), pairwise(self._cuts(self.width))):
            yield x0, y0, x1, y1

    def around(self, bounds: Bounds) -> Rect:
        """The smallest window around a rectangle, within the extent."""
        return self._aligned(np.clip(bounds, *_limits(self.extent)))

    def window(self, tile: Rect) -> Rect:
        return self.around(np.add(tile, OUTWARD * MARGIN))

    def cut(self, bounds: Bounds, window: Rect) -> NDArray[np.bool_]:
        """(N, 4) the sides on which each box may have been cut short by the window."""
        guard = np.minimum(GUARD + _length(bounds) / 16, LOOK_MARGIN * 0.75)
        return np.asarray(((window - bounds) * OUTWARD < guard) & np.not_equal(window, self.extent))

    def second_looks(self, bounds: Bounds, window: Rect) -> list[tuple[Rect, list[int]]]:
        """Windows with room for the rest of each cut box, and the indices of the boxes that each is for.

        Neighbours share a window where that is less work than one each.
        """
        # The tile that holds an object's centre sees half of it and a margin, so the rest is two margins shorter.
        beyond = np.clip(np.tile(bounds[:, 2:] - bounds[:, :2], 2) - LOOK_MARGIN, LOOK_MARGIN, LARGEST_LOOK / 2)
        reach = np.where(self.cut(bounds, window), beyond, LOOK_MARGIN)
        wanted = np.clip(bounds, *_limits(window)) + OUTWARD * reach
        looks: list[tuple[Rect, list[int]]] = []
        for index in np.lexsort(wanted.T[:2]).tolist():
            own = self.around(wanted[index])
            for place, (other, members) in enumerate(looks):
                both = min(own[0], other[0]), min(own[1], other[1]), max(own[2], other[2]), max(own[3], other[3])
                if both == other or _area(both) <= min(_area(own) + _area(other), LARGEST_LOOK**2):
                    members.append(index)
                    looks[place] = both, members
                    break
            else:
                looks.append((own, [index]))
        return [(self._common(look), members) for look, members in looks]

    def _common(self, window: Rect) -> Rect:
        """The window grown to one of a few sizes: preparing for a new size costs a runtime more than a look."""
        start, end, first, last = np.reshape([*window, *self.extent], (4, 2))
        size = np.minimum(end - start + (start - end) % max(SIZE_STEP, self.stride), last - first)
        start = np.clip(start - (size - (end - start)) // (2 * self.stride) * self.stride, first, last - size)
        return self._aligned(np.hstack([start, start + size]))

    def _cuts(self, side: int) -> list[int]:
        # The outer tiles need one margin only, so they are longer by the other.
        margin = self.stride * math.ceil(MARGIN / self.stride)
        inner = max(side - 2 * margin, 1)
        step = self.stride * math.ceil(inner / math.ceil(inner / self.tile) / self.stride)
        return [0, *range(margin + step, side - margin, step), side]

    def _aligned(self, bounds: Bounds) -> Rect:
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
