"""Files that show the same or adjoining ground. Each lends the others context, so that borders cut no object."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock

import numpy as np
from numpy.typing import ArrayLike

from lookdown.errors import LookdownError
from lookdown.geometry import Boxes, Floats, bounds_pairs, min_area_boxes
from lookdown.imagery import Georeference, Patch, Raster
from lookdown.inference.survey.inputs import Source

_OUTLINE = np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1)])


@dataclass(frozen=True, eq=False)
class Sheet:
    """One scene's file, its place, and the scale at which the model sees it."""

    name: str
    """Unique in the survey."""
    source: Source
    width: int
    height: int
    georeference: Georeference | None
    scale: float

    def outline(self, reach: float = 0) -> Floats:
        """Pixels that span the sheet, and `reach` model pixels around it."""
        return np.asarray(_OUTLINE * (self.width, self.height) + (2 * _OUTLINE - 1) * reach / self.scale)

    def into(self, other: "Sheet", pixels: ArrayLike) -> Floats:
        """Where this sheet's pixels (..., 2) lie in the other's."""
        assert self.georeference and other.georeference
        return other.georeference.from_crs(self.georeference.to_map(pixels), self.georeference.crs)

    def boxes_in(self, other: "Sheet", boxes: Boxes) -> Boxes:
        return Boxes(min_area_boxes(self.into(other, boxes.corners)), boxes.labels, boxes.scores)


@dataclass(frozen=True)
class Neighbour:
    sheet: Sheet
    bounds: tuple[float, ...]
    """Where it lies, in the model pixels of the sheet that it adjoins."""


def find_neighbours(sheets: Sequence[Sheet], reach: float) -> list[list[Neighbour]]:
    """For each sheet, the others within `reach` model pixels. A sheet without a CRS has none."""
    neighbours: list[list[Neighbour]] = [[] for _ in sheets]
    spans = {}
    for index, sheet in enumerate(sheets):
        if sheet.georeference and sheet.georeference.crs:
            with suppress(LookdownError):  # off the globe
                spans[index] = _bounds(sheet.georeference.to_lonlat(sheet.outline(reach)))
    if len(spans) < 2:
        return neighbours
    indices, bounds = np.array(list(spans)), np.array(list(spans.values()))
    for ours, theirs in sorted(indices[np.array(bounds_pairs(bounds, bounds))].T.tolist()):
        sheet, other = sheets[ours], sheets[theirs]
        with suppress(LookdownError):  # so far away that it has no place in this CRS
            place = _bounds(other.into(sheet, other.outline()) * sheet.scale)
            if ours != theirs and _meet(place, _bounds(sheet.outline(reach) * sheet.scale)):
                neighbours[ours].append(Neighbour(other, place))
    return neighbours


@dataclass
class Mosaic:
    """A sheet's pixels, with its neighbours' where it has none. Files open at their first read."""

    sheet: Sheet
    neighbours: Sequence[Neighbour]
    open: Callable[[Source], Raster]
    _rasters: dict[Sheet, Raster] = field(default_factory=dict)
    _opening: Lock = field(default_factory=Lock)

    def read(self, x: int, y: int, width: int, height: int, scale: float = 1.0) -> Patch:
        patch = self._raster(self.sheet).read(x, y, width, height, scale)
        if not self.neighbours or patch.valid is None or not patch.valid.any():
            return patch
        pixels, valid = patch.pixels.copy(), patch.valid.copy()
        for neighbour in self.neighbours:
            place = np.subtract(neighbour.bounds, (x, y, x, y)).round()
            x0, y0, x1, y1 = place.clip(0, (width, height) * 2).astype(int).tolist()
            if not (seen := valid[y0:y1, x0:x1]).all():
                with suppress(LookdownError):  # a damaged neighbour is reported in its own turn
                    lent, shown = self._borrow(neighbour.sheet, x + x0, y + y0, x1 - x0, y1 - y0)
                    np.copyto(pixels[y0:y1, x0:x1], lent, where=(shown & ~seen)[..., None])
                    seen |= shown
        return Patch(pixels, valid)

    def close(self) -> None:
        for raster in list(self._rasters.values()):
            raster.close()

    def _raster(self, sheet: Sheet) -> Raster:
        with self._opening:
            if sheet not in self._rasters:
                self._rasters[sheet] = self.open(sheet.source)
            return self._rasters[sheet]

    def _borrow(self, other: Sheet, x: int, y: int, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
        """The other sheet's pixels under one of our windows, and where it has any."""
        import cv2

        ours = _OUTLINE * (width, height)
        theirs = self.sheet.into(other, np.add(ours, (x, y)) / self.sheet.scale)
        # Read it at our ground resolution. Over one window, any change of grid or CRS is close to affine.
        fit = np.linalg.lstsq(np.column_stack([ours, np.ones(len(ours))]), theirs)[0].T
        scale = round(float(abs(np.linalg.det(fit[:, :2])) ** -0.5), 6)
        start, end = np.floor(theirs.min(axis=0) * scale) - 2, np.ceil(theirs.max(axis=0) * scale) + 2
        left, top, wide, high = map(int, (*start, *(end - start)))
        patch = self._raster(other).read(left, top, wide, high, scale)
        fit *= scale
        fit[:, 2] += fit[:, :2].sum(axis=1) / 2 - 0.5 - start  # OpenCV counts from pixel centres

        def warp(planes: np.ndarray) -> np.ndarray:
            return np.atleast_3d(
                cv2.warpAffine(planes, fit, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
            )

        share = warp(np.ones(patch.pixels.shape[:2], np.float32) if patch.valid is None else patch.valid.astype("f4"))
        # Void pixels are black, which dividing by the valid share takes out of the border again.
        pixels = (warp(patch.pixels) / share.clip(0.4)).round().clip(0, 255).astype(np.uint8)
        return pixels, share[..., 0] > 0.4


def _bounds(points: Floats) -> tuple[float, ...]:
    return (*points.min(axis=0).tolist(), *points.max(axis=0).tolist())


def _meet(first: Sequence[float], second: Sequence[float]) -> bool:
    return all(first[axis] < second[axis + 2] and second[axis] < first[axis + 2] for axis in (0, 1))
