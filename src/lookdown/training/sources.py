"""Labelled images as crops read them: near model scale, from memory while it lasts, else window by window."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import shapely
from numpy.typing import NDArray

from lookdown.formats.dataset import LabelledImage
from lookdown.geometry import Boxes
from lookdown.imagery import Patch, Raster, open_for
from lookdown.model.points.saliency import PEAKS, saliency_peaks

CACHE_BYTES = 2 << 30
LARGEST_CACHED = 64 << 20
HEADROOM = 1.3
"""Images are kept this much sharper than model scale, so that enlarging and turning them does not blur them."""


@dataclass
class Source:
    """One image. Coordinates are those of the image read at `level`."""

    path: str
    band_names: tuple[str, ...]
    bands: Sequence[int] | None
    level: float
    """Stored pixels per image pixel."""
    zoom: float
    """Model pixels per stored pixel."""
    size: tuple[int, int]
    boxes: Boxes
    area: shapely.Geometry | None
    cached: bool = False
    _whole: list[Patch] = field(default_factory=list)
    _peaks: dict[bytes, NDArray[np.float32]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        image: LabelledImage,
        size: tuple[int, int],
        scale: float,
        names: tuple[str, ...],
        bands: Sequence[int] | None,
    ) -> "Source":
        assert image.path is not None
        level = min(1.0, scale * HEADROOM)
        stored = max(round(size[0] * level), 1), max(round(size[1] * level), 1)
        return cls(image.path, names, bands, level, scale / level, stored, Boxes.empty(), None).showing(image)

    def showing(self, image: LabelledImage) -> "Source":
        """The same pixels, and their cache, with the objects and the labelled ground of `image`."""
        boxes = image.boxes.transformed(np.eye(2, 3) * self.level)
        area = None if image.area is None else shapely.transform(image.area, lambda points: points * self.level)
        return replace(self, boxes=boxes, area=area)

    @property
    def ground(self) -> float:
        """The labelled area in model pixels."""
        return float((self.size[0] * self.size[1] if self.area is None else self.area.area) * self.zoom**2)

    def _open(self) -> Raster:
        return open_for(self.path, self.band_names, self.bands)

    def around(self, points: NDArray[np.float64]) -> tuple[Patch, NDArray[np.float64]]:
        """Pixels that cover the (N, 2) points, and the position of their top-left corner."""
        if self.cached:
            if not self._whole:
                with self._open() as raster:
                    self._whole.append(raster.read(0, 0, *self.size, self.level))
            return self._whole[0], np.zeros(2)
        low, high = np.floor(points.min(0)) - 2, np.ceil(points.max(0)) + 2
        (x, y), (width, height) = map(int, low), map(int, high - low)
        with self._open() as raster:
            return raster.read(x, y, width, height, self.level), low

    def peaks(self, objects: NDArray[np.int64], patch: Patch, origin: NDArray[np.float64]) -> NDArray[np.float64]:
        """(N, 9, 2) saliency peaks of some objects, which lie in the patch."""
        boxes = self.boxes.xywha[objects]
        found = self._peaks if self.cached else {}  # a window may cut the object, so its peaks are not kept
        for box in boxes:
            if box.tobytes() not in found:
                found[box.tobytes()] = saliency_peaks(patch.pixels, box - (*origin, 0, 0, 0))
        shares = np.array([found[box.tobytes()] for box in boxes]).reshape(-1, PEAKS, 2) * boxes[:, None, 2:4]
        turned = (shares[..., 0] + 1j * shares[..., 1]) * np.exp(1j * boxes[:, 4:])
        return np.asarray(np.stack([turned.real, turned.imag], 2) + boxes[:, None, :2])


def keep_in_memory(sources: Sequence[Source], budget: int = CACHE_BYTES) -> None:
    """Mark as many images as fit for caching, those with most objects first, since they are read most."""
    for source in sorted(sources, key=lambda source: -len(source.boxes)):
        size = source.size[0] * source.size[1] * len(source.band_names)
        source.cached = size <= min(budget, LARGEST_CACHED)
        budget -= size * source.cached
