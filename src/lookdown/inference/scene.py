"""Detection in one scene of any size: tile by tile, with a second look at whatever a window's edge cuts."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from lookdown.geometry import Boxes
from lookdown.inference.merge import suppress, vote
from lookdown.inference.plan import Plan
from lookdown.inference.runtime import Runtime
from lookdown.inference.scale import match_scale
from lookdown.inference.windows import Grid, Rect, touching

if TYPE_CHECKING:
    import shapely

    from lookdown.imagery import Patch, Raster

LOOKS = 5
"""How often a cut object is looked at again, each time with room for nearly twice its length."""
UNREACHED = 2.0
"""A threshold at which a branch has no candidates."""
VOTING_HEADS = ("sparse-points", "light-gfl")
"""The papers' heads keep the papers' plain suppression."""


class Pixels(Protocol):
    """What a scan needs of a raster."""

    def read(self, x: int, y: int, width: int, height: int, scale: float = 1.0) -> "Patch": ...


@dataclass(frozen=True)
class Scan:
    """The search of one scene. Tiles are independent of each other: any order, thread or machine gives one result."""

    runtime: Runtime
    raster: Pixels
    plan: Plan
    alone: bool = False
    """Whether this is the runtime's only work."""

    @property
    def owners(self) -> NDArray[np.int64]:
        """The branch of each class."""
        counts = [len(branch.classes) for branch in self.runtime.spec.branches]
        return np.repeat(np.arange(len(counts)), counts)

    def search(self, tile: Rect) -> Boxes:
        """The objects of a tile, in model pixels. The next tile may also report those on the seam."""
        window = self.plan.grid.window(tile)
        found = self._look(window, self.owners)
        found = self._whole(found[_centred_in(found, tile)], window, tile, LOOKS)
        return found[found.scores >= (self.plan.score or 0)]

    def _look(self, window: Rect, branches: NDArray[np.int64]) -> Boxes:
        """One box for each of these branches' objects in a window, none of them in the void."""
        x0, y0, x1, y1 = window
        patch = self.raster.read(x0, y0, x1 - x0, y1 - y0, self.plan.scale)
        if patch.valid is not None and not patch.valid.any():
            return Boxes.empty()
        # A part scores less than the whole, so a score above the model's own is asked only of the whole.
        most = 1 if self.plan.score is None else self.plan.score
        thresholds = [
            min(branch.threshold, most) if index in branches else UNREACHED
            for index, branch in enumerate(self.runtime.spec.branches)
        ]
        found = self.runtime.predict(patch.pixels, thresholds, self.alone)
        candidates = found[np.isfinite(found.xywha).all(axis=1) & (found.xywha[:, 2:4] > 0).all(axis=1)]
        found = suppress(candidates, self.plan.oriented)
        if all(branch.head.kind in VOTING_HEADS for branch in self.runtime.spec.branches):
            found = vote(found, candidates)
        if patch.valid is not None:
            found = found[_on_data(found, patch.valid)]
        return Boxes(np.add(found.xywha, [x0, y0, 0, 0, 0]), found.labels, found.scores)

    def _whole(self, found: Boxes, window: Rect, tile: Rect, looks: int) -> Boxes:
        """Replace the boxes that `window` cut by what their branches see in larger windows around them."""
        cut = self.plan.grid.cut(found.bounds, window).any(axis=1)
        if not looks or not cut.any():
            return found
        parts, found = [found[~cut]], found[cut]
        for look, members in self.plan.grid.second_looks(found.bounds, window):
            seen, fragments = self._look(look, self.owners[found.labels[members]]), found[members].bounds
            bounds, centres = seen.bounds, np.tile(fragments[:, :2] + fragments[:, 2:], 2) / 2
            # A box that is cut here as well is followed up only if it may be the rest of a fragment.
            cut = self.plan.grid.cut(bounds, look).any(axis=1)
            wanted = np.where(cut, touching(bounds, centres), touching(bounds, fragments))
            parts.append(self._whole(seen[wanted & _centred_in(seen, tile)], look, tile, looks - 1))
        return Boxes.concatenate(parts)


def _centred_in(boxes: Boxes, tile: Rect) -> NDArray[np.bool_]:
    """Two windows never quite agree on a centre, so each tile keeps what is near: no object falls between them."""
    centres, slack = boxes.xywha[:, :2], 4 + boxes.xywha[:, 2:4].max(axis=1, keepdims=True) / 8
    return touching(np.hstack([centres - slack, centres + slack]), np.array([tile], float))


def _on_data(boxes: Boxes, valid: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which boxes lie on data, by five points of each: one stray nodata pixel loses no object, nor does an edge."""
    centres = boxes.xywha[:, None, :2]
    points = np.concatenate([centres, (centres + boxes.corners) / 2], axis=1)
    x, y = np.clip(points, 0, np.subtract(valid.shape[::-1], 1)).astype(int).T
    return np.asarray(valid[y, x].sum(axis=0) >= 2)


def detect_raster(
    runtime: Runtime,
    raster: "Raster",
    *,
    score: float | None = None,
    scale: float | None = None,
    resolution: float | None = None,
    area: "shapely.Geometry | None" = None,
    exclusive: bool | None = None,
    tile: int | None = None,
) -> Boxes:
    """All objects of a raster, in image pixels, by falling score.

    `resolution` replaces the raster's; `Plan` describes the other options.
    """
    scale = match_scale(runtime.spec, raster.name, scale, raster.resolution if resolution is None else resolution)
    grid = Grid.over(*raster.scaled_size(scale), runtime.spec, tile=tile)
    plan = Plan((raster.width, raster.height), grid, scale, runtime.spec.oriented, score, area, exclusive)
    tiles = plan.tiles()
    if len(tiles) < 2:
        return plan.merge(map(Scan(runtime, raster, plan, alone=True).search, tiles))
    with ThreadPoolExecutor(runtime.feeders) as pool:
        return plan.merge(pool.map(Scan(runtime, raster, plan).search, tiles))
